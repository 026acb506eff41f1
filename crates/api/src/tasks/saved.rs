//! The result of saving a task.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::task::TaskType;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct SavedTask {
    pub task_id: u64,
    pub name: String,
    /// The task's revision after this save.
    pub revision: u64,
    /// The number of changes to the database's tasks and connection strings so far.
    pub raft_command_index: u64,
    pub scripts: Vec<ScriptId>,
    /// Valid settings that probably do not have the intended effect, as sentences.
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// The identity of one script in Kafka. A task type without a list of scripts has one script, named `main`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ScriptId {
    pub name: String,
    /// Empty if the script reads from Kafka.
    pub transactional_id: String,
    /// Null if the script writes to Kafka.
    pub consumer_group: Option<String>,
}

impl ScriptId {
    /// `kafka_id` is the consumer group if `task_type` reads Kafka, and otherwise the transactional ID.
    pub fn new(task_type: TaskType, name: &str, kafka_id: &str) -> Self {
        if task_type.reads_kafka() {
            Self {
                name: name.into(),
                transactional_id: String::new(),
                consumer_group: Some(kafka_id.into()),
            }
        } else {
            Self {
                name: name.into(),
                transactional_id: kafka_id.into(),
                consumer_group: None,
            }
        }
    }
}
