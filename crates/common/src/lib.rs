//! Definitions on which the store, the scripts, the connectors and the clients must agree.

mod attributes;
mod change_vector;
pub mod json;
mod names;
mod position;
mod timestamp;
mod topic;

pub use attributes::Attributes;
pub use change_vector::{ChangeVector, Precondition};
pub use names::{fold_case, is_same_name};
pub use position::Position;
pub use timestamp::format_timestamp;
pub use topic::{TopicError, check_topic};
