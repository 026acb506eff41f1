//! The status of a task and of its scripts.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::ErrorCode;
use crate::tasks::{Guarantee, TaskType};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TaskStatus {
    pub task_id: u64,
    pub revision: u64,
    pub task_type: TaskType,
    pub name: String,
    pub connection_string_name: String,
    pub state: TaskState,
    /// The worst health among `Scripts`.
    pub health: Health,
    pub scripts: Vec<ScriptStatus>,
    /// The retained versions of the whole database, for all of its tasks.
    pub retention: Retention,
}

/// The size of the replaced versions that a database keeps until its scripts have read them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Retention {
    pub retained_bytes: u64,
    /// Above this limit the oldest versions are dropped, and each script that needed them reports a gap.
    pub max_retained_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum TaskState {
    Enabled,
    Disabled,
    /// Some of the task's scripts are disabled.
    PartiallyEnabled,
}

/// The health of a script, ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub enum Health {
    Disabled,
    Healthy,
    Connecting,
    /// The script runs, but has parked documents or a weaker guarantee than configured.
    Impaired,
    /// Documents have waited for five seconds without any being committed.
    Stalled,
    /// The last attempt failed, and the script will retry.
    Failing,
    /// The script has stopped on an error that a retry would not fix. Enabling or saving the task restarts it.
    Stopped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Tier {
    Native,
    Boa,
}

/// The counts of documents, messages and errors start from zero when the database is opened. For a task that does
/// not read documents, a "document" here is one record of its source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ScriptStatus {
    pub name: String,
    /// Empty if the script reads from Kafka.
    pub transactional_id: String,
    /// Null if the script writes to Kafka.
    pub consumer_group: Option<String>,
    pub health: Health,
    pub guarantee: Guarantee,
    /// Why the guarantee is at least once.
    pub guarantee_reason: Option<String>,
    /// Null if there is no JavaScript to run.
    pub tier: Option<Tier>,
    /// The construct that keeps the script on Boa.
    pub tier_reason: Option<String>,
    /// The number of undelivered changes. For files and Kinesis, it counts only the input discovered so far.
    pub pending: u64,
    pub oldest_pending_seconds: Option<f64>,
    /// The size of the replaced versions that are kept because the script has not read them.
    pub retained_bytes: u64,
    pub parked: u64,
    /// The number of documents in the script's collections.
    pub total_documents: u64,
    pub last_processed_etag: u64,
    pub documents_processed: u64,
    pub documents_failed: u64,
    pub messages_published: u64,
    pub delivery_errors: u64,
    /// A moving average over the last few seconds.
    pub documents_per_second: f64,
    pub last_commit_at: Option<DateTime<Utc>>,
    /// Remains set after the script has recovered; `Health` shows whether the error persists.
    pub last_error: Option<Fault>,
    pub next_retry_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Fault {
    #[serde(default)]
    pub code: ErrorCode,
    pub message: String,
    pub at: DateTime<Utc>,
}
