//! The invariants that each parser must satisfy on any input. A check panics if one is violated.

mod check_dump;
mod check_json;
mod check_kcql;
mod check_lines;
mod chunked_reader;
mod parsers;

pub type Check = fn(&[u8]);

/// The name of a target is also that of its directory in `corpus`.
pub const TARGETS: [(&str, Check); 4] = [
    ("dump", check_dump::check_dump),
    ("json", check_json::check_json),
    ("kcql", check_kcql::check_kcql),
    ("lines", check_lines::check_lines),
];
