//! A seeded campaign of faults against a real server and a real broker, under concurrent writes.

mod campaign;
mod checker;
mod connectors;
mod deployment;
mod documents;
mod faults;
mod history;
mod message;
mod report;
mod scripts;
mod status;
mod violations;
mod workload;

pub use campaign::Campaign;
pub use checker::{Coverage, Expectation};
pub use history::{DocumentStates, History, Mutation, Version, Write};
pub use message::{ChangeInfo, ObservedMessage};
pub use report::Report;
pub use violations::{ViolationKind, Violations};
