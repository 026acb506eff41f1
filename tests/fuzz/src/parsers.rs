//! The parsers under test. They are private to their crates, and compiling them here avoids instrumenting Boa and the
//! connectors' clients.
#![allow(dead_code)]

#[path = "../../../crates/cli/src/import/dump.rs"]
pub mod dump;
#[path = "../../../crates/connectors/cassandra/src/kcql.rs"]
pub mod kcql;
#[path = "../../../crates/connectors/files/src/lines.rs"]
pub mod lines;
#[path = "../../../crates/cli/src/import/members.rs"]
pub mod members;
