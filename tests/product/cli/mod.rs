//! The commands of the `docflume` binary.

mod backfill;
mod csv_import;
mod dead_letters;
mod definitions;
mod dump_import;
mod export;
mod fixture;
mod import;
mod startup;
mod task_changes;
mod tasks;

pub use fixture::{build_docflume_command, run_successfully};
