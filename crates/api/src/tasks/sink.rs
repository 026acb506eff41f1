//! The task type that stores Kafka's messages as documents.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::definition::{TaskDefinition, define_task};
use super::start_from::StartFrom;
use crate::connection::BrokerType;
use crate::parse::NullAsDefault;

define_task! {
    /// Runs scripts on Kafka's messages, and stores the documents that they put. It is RavenDB's Queue Sink.
    SinkTask {
        #[serde(with = "NullAsDefault")]
        scripts: Vec<SinkScript>,
        #[serde(with = "NullAsDefault")]
        broker_type: BrokerType,
        /// Accepted from RavenDB's clients, and has no effect: there is one node.
        mentor_node: Option<String>,
        /// Accepted from RavenDB's clients, and has no effect.
        #[serde(with = "NullAsDefault")]
        pin_to_mentor_node: bool,
    }
}

impl TaskDefinition for SinkTask {
    const DEFAULT_NAME_PREFIX: &str = "Queue Sink to";
    const READS_KAFKA: bool = true;

    fn list_script_names(&self) -> Vec<&str> {
        self.scripts.iter().map(|script| script.name.as_str()).collect()
    }
}

impl SinkTask {
    /// Appends `script` to the task's scripts.
    pub fn script(mut self, script: SinkScript) -> Self {
        self.scripts.push(script);
        self
    }
}

/// One script of a sink, and the topics that it reads.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct SinkScript {
    /// `Script_1`, `Script_2`, ... if empty. A script under a new name is a new script.
    #[serde(with = "NullAsDefault")]
    pub name: String,
    #[serde(with = "NullAsDefault")]
    pub script: String,
    /// The topics to read.
    #[serde(with = "NullAsDefault")]
    pub queues: Vec<String>,
    #[serde(with = "NullAsDefault")]
    pub disabled: bool,
    /// Where the script starts in a topic in which it has no position. Null keeps the saved value, or else is
    /// `Beginning`.
    pub start_from: Option<StartFrom>,
}

impl SinkScript {
    /// Creates a sink script that runs `script` on the messages of `topics`.
    pub fn on<S: Into<String>>(topics: impl IntoIterator<Item = S>, script: impl Into<String>) -> Self {
        let queues = topics.into_iter().map(Into::into).collect();
        Self {
            queues,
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

    pub fn with_start_from(self, start_from: StartFrom) -> Self {
        Self {
            start_from: Some(start_from),
            ..self
        }
    }
}
