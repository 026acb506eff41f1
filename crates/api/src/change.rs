//! A change to a task, and the preview of its effects.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::tasks::Task;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "Action", deny_unknown_fields)]
pub enum TaskChange {
    /// Replaces the task `TaskId`, or adds one if that is null. Each script in `Reset` starts from the beginning again.
    #[serde(rename_all = "PascalCase")]
    Save {
        task_id: Option<u64>,
        task: Box<Task>,
        #[serde(default)]
        reset: Vec<String>,
    },
    /// Resets `Script`, or every script if that is null.
    #[serde(rename_all = "PascalCase")]
    Reset { task_id: u64, script: Option<String> },
    #[serde(rename_all = "PascalCase")]
    Delete { task_id: u64 },
}

/// What a change would resend, discard and delete if it were made now.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ChangePreview {
    /// The scripts that the change affects.
    pub scripts: Vec<ScriptChange>,
    /// Documents that delete-after-push has published, and whose delete waits only for what the change removes.
    pub deleted_documents: u64,
    /// Published documents whose waiting delete is cancelled, so that they stay in the database.
    pub cancelled_deletes: u64,
    /// All of these effects, as sentences.
    pub notices: Vec<String>,
    /// Whether some effect is not evident from the change: documents are deleted, a save discards parked entries or
    /// merges pending versions, or it replaces a script with one that starts from the beginning.
    pub needs_confirmation: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ScriptChange {
    pub name: String,
    /// Documents that the script has delivered and will send again.
    pub resent_documents: u64,
    /// Existing documents in the collections that are new to the script.
    pub backfilled_documents: u64,
    /// Existing documents in those collections that the script will not send, because its `StartFrom` is `Now`.
    pub skipped_documents: u64,
    /// The topics, directories and streams that the script will read from its start position.
    pub restarted_inputs: Vec<String>,
    /// Pending changes that the script will never send, including the versions that `LatestState` merges.
    pub discarded_changes: u64,
    /// Parked documents and records that the script will never send.
    pub discarded_parked: u64,
}
