//! The task type that publishes changed documents to Kafka.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::definition::{TaskDefinition, define_task};
use super::guarantee::Guarantee;
use crate::choice::choice;
use crate::connection::{BrokerType, ConnectionType};
use crate::parse::NullAsDefault;

define_task! {
    /// Runs scripts on changed documents, and publishes their output to Kafka.
    EtlTask {
        #[serde(with = "NullAsDefault")]
        transforms: Vec<Transform>,
        #[serde(with = "NullAsDefault")]
        queues: Vec<Queue>,
        #[serde(with = "NullAsDefault")]
        guarantee: Guarantee,
        /// Whether documents wait behind a parked one that has the same `PartitionKey`. If null, they do in a task with
        /// delete-after-push.
        keep_key_order: Option<bool>,
        /// Which versions of a document the scripts run on. Null keeps the saved value, or else is `EveryVersion`.
        changes: Option<Changes>,
        /// Whether a script sends the documents that exist when it starts to read a collection. Null keeps the saved
        /// value, or else is `Beginning`.
        start_from: Option<EtlStartFrom>,
        #[serde(with = "NullAsDefault")]
        etl_type: ConnectionType,
        #[serde(with = "NullAsDefault")]
        broker_type: BrokerType,
        /// Accepted from RavenDB's clients, and has no effect: there is one node.
        mentor_node: Option<String>,
        /// Accepted from RavenDB's clients, and has no effect.
        #[serde(with = "NullAsDefault")]
        pin_to_mentor_node: bool,
        /// Accepted from RavenDB's clients, and has no effect.
        #[serde(with = "NullAsDefault")]
        allow_etl_on_non_encrypted_channel: bool,
        /// Accepted from RavenDB's clients, and has no effect.
        #[serde(with = "NullAsDefault")]
        skip_automatic_queue_declaration: bool,
    }
}

choice! {
    /// Which versions of a document a script runs on.
    Changes {
        /// Every committed version and deletion, in commit order.
        #[default]
        EveryVersion,
        /// Only the state that the document has when the script reads it. Unread versions are merged.
        LatestState,
    }
}

choice! {
    /// Where a script starts in a collection in which it has no position. A reset always starts from the beginning.
    EtlStartFrom {
        /// The current state of each existing document, and then every later change.
        #[default]
        Beginning,
        /// Only the changes that are committed after the task is saved.
        Now,
    }
}

impl TaskDefinition for EtlTask {
    const DEFAULT_NAME_PREFIX: &str = "Queue ETL to";
    const READS_KAFKA: bool = false;

    fn list_script_names(&self) -> Vec<&str> {
        self.transforms
            .iter()
            .map(|transform| transform.name.as_str())
            .collect()
    }
}

impl EtlTask {
    /// Appends `script` to the task's scripts.
    pub fn script(mut self, script: Transform) -> Self {
        self.transforms.push(script);
        self
    }

    /// Deletes each document once its messages to `topic` are committed. A `*` in `topic` matches any characters.
    pub fn delete_after_push(mut self, topic: impl Into<String>) -> Self {
        self.queues.push(Queue {
            name: topic.into(),
            delete_processed_documents: true,
        });
        self
    }

    /// [`Guarantee::AtLeastOnce`] may repeat a batch after a crash, and also works on brokers without transactions.
    pub fn with_guarantee(self, guarantee: Guarantee) -> Self {
        Self { guarantee, ..self }
    }

    pub fn with_changes(mut self, changes: Changes) -> Self {
        self.changes = Some(changes);
        self
    }

    pub fn with_start_from(mut self, start_from: EtlStartFrom) -> Self {
        self.start_from = Some(start_from);
        self
    }
}

/// One script of a task, and the collections that it runs on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct Transform {
    /// `Script_1`, `Script_2`, ... if empty. A script under a new name is a new script.
    #[serde(with = "NullAsDefault")]
    pub name: String,
    #[serde(with = "NullAsDefault")]
    pub script: String,
    #[serde(with = "NullAsDefault")]
    pub collections: Vec<String>,
    #[serde(with = "NullAsDefault")]
    pub apply_to_all_documents: bool,
    #[serde(with = "NullAsDefault")]
    pub disabled: bool,
    /// Accepted from RavenDB's clients, and has no effect.
    pub document_id_postfix: Option<String>,
}

impl Transform {
    /// Creates a transform that runs `script` on the documents of `collections`.
    pub fn on<S: Into<String>>(collections: impl IntoIterator<Item = S>, script: impl Into<String>) -> Self {
        let collections = collections.into_iter().map(Into::into).collect();
        Self {
            collections,
            script: script.into(),
            ..Self::default()
        }
    }

    pub fn for_all_documents(script: impl Into<String>) -> Self {
        Self {
            apply_to_all_documents: true,
            script: script.into(),
            ..Self::default()
        }
    }

    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }
}

/// The options of one topic. `Name` matches a script's topic in any letter case, and is the name that Kafka receives.
/// A `Name` that contains `*` is a pattern, which applies to each matching topic that has no entry of its own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct Queue {
    #[serde(with = "NullAsDefault")]
    pub name: String,
    #[serde(with = "NullAsDefault")]
    pub delete_processed_documents: bool,
}
