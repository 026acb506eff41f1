//! Dry runs of a script, which the API calls tests.

use std::collections::BTreeMap;

use chrono::{DateTime, FixedOffset, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::parse::NullAsDefault;
use crate::tasks::{EtlTask, Task};

/// A request for the messages that a script would publish for one document.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct ScriptTest {
    pub document_id: String,
    /// Runs the script as if the document had been deleted.
    #[serde(with = "NullAsDefault")]
    pub is_delete: bool,
    /// The document that `getPrevious()` returns, which makes the change an update. If null, the change is an insert,
    /// and the previous version of a deletion is the stored document.
    #[schema(value_type = Option<Object>)]
    pub previous: Option<Box<RawValue>>,
    /// A task with exactly one script.
    pub configuration: EtlTask,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ScriptTestResult {
    pub summary: Vec<TestedQueue>,
    pub transformation_errors: Vec<TestedError>,
    pub debug_output: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TestedQueue {
    pub queue_name: String,
    pub messages: Vec<TestedMessage>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TestedMessage {
    /// JSON text, or null for a tombstone.
    pub body: Option<String>,
    /// The attributes that the script has set, without the defaults.
    pub attributes: Option<TestedAttributes>,
    /// The record's key, as it would be sent.
    pub key: String,
    /// The record's headers, as they would be sent.
    pub headers: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TestedAttributes {
    pub id: Option<String>,
    #[serde(rename = "Type")]
    pub event_type: Option<String>,
    pub source: Option<String>,
    pub partition_key: Option<String>,
    pub data_schema: Option<String>,
    pub subject: Option<String>,
    pub time: Option<DateTime<FixedOffset>>,
    pub headers: Option<BTreeMap<String, String>>,
    pub extensions: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TestedError {
    pub date: DateTime<Utc>,
    pub document_id: String,
    pub error: String,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

/// A request for the output of a script for one message, line or Kinesis record. Nothing is stored or published.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct RecordTest {
    /// A task with exactly one script.
    pub configuration: Task,
    /// The value as text; for Avro, as JSON. Null is a tombstone.
    pub message: Option<String>,
    pub key: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

impl RecordTest {
    pub fn new(task: impl Into<Task>, message: impl Into<String>) -> Self {
        Self {
            configuration: task.into(),
            message: Some(message.into()),
            key: None,
            headers: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct RecordTestResult {
    pub actions: TestedActions,
    pub summary: Vec<TestedQueue>,
    pub transformation_errors: Vec<TestedError>,
    pub debug_output: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TestedActions {
    pub put_document: Vec<TestedPut>,
    pub delete_document: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TestedPut {
    pub id: String,
    #[schema(value_type = Object)]
    pub data: Box<RawValue>,
}
