//! Parses and analyzes a script, and generates the program that Boa runs.

mod analysis;
pub mod chain;
mod inventory;
mod long_integers;
mod parse;
mod partition_keys;
mod position;
mod print;
mod usage;

pub use analysis::{Analysis, analyze_script};
pub use parse::{get_script_body, parse_script};
pub use partition_keys::{PartitionKeys, derive_key_script};
pub use position::{find_line_position, find_variable_position, get_source_position};
pub use print::print_script;
