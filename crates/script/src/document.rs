//! The input of a script.

use chrono::{DateTime, Utc};
use docflume_common::{ChangeVector, json};
use serde::{Deserialize, Serialize};

use crate::error::HostError;

const MICROS_PER_MILLI: f64 = 1000.0;
/// The typical size of the result of [`ChangeInfo::to_json`].
const CHANGE_JSON_BYTES: usize = 128;

/// One version of a stored document, or a record from an external source.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// Empty for a record.
    pub id: String,
    /// `None` for a record.
    pub change_vector: Option<ChangeVector>,
    #[serde(with = "chrono::serde::ts_microseconds")]
    pub modified: DateTime<Utc>,
    /// A valid, compact JSON object, at most 128 levels deep. Its `@metadata`, if any, is its last member and contains
    /// no `@id`, `@change-vector` or `@last-modified`.
    pub json: String,
    /// The document was deleted at `modified`, and `json` is its last version.
    pub is_deleted: bool,
    /// For a record, the JSON object that `getMessage()` returns.
    pub envelope: Option<String>,
    /// The source of `getChange()` and `getPrevious()`. If it is `None`, both return null.
    pub change: Option<Box<ChangeInfo>>,
}

/// The change that produced a version or a deletion.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeInfo {
    pub operation: ChangeOperation,
    pub is_backfill: bool,
    /// `None` for backfill.
    pub transaction_id: Option<String>,
    /// The version that the change replaced or deleted. Its own `change` is ignored.
    pub previous: Option<Document>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeOperation {
    Insert,
    Update,
    Delete,
}

impl Document {
    /// Returns the result of `lastModified()`.
    pub(crate) fn get_modified_millis(&self) -> f64 {
        self.modified.timestamp_micros() as f64 / MICROS_PER_MILLI
    }

    /// Returns the source of `getPrevious()`.
    pub(crate) fn get_previous(&self) -> Option<&Self> {
        self.change.as_ref()?.previous.as_ref()
    }

    /// Includes the envelope and the previous version.
    pub(crate) fn estimate_size_bytes(&self) -> usize {
        let envelope_bytes = self.envelope.as_ref().map_or(0, String::len);
        let previous_bytes = self.get_previous().map_or(0, Self::estimate_size_bytes);
        self.json.len() + envelope_bytes + previous_bytes
    }
}

impl ChangeInfo {
    /// Returns the object that `getChange()` returns.
    pub(crate) fn to_json(&self) -> String {
        let mut output = String::with_capacity(CHANGE_JSON_BYTES);
        output.push('{');
        json::push_name(&mut output, "Operation");
        json::push_string(&mut output, self.operation.as_str());
        json::push_name(&mut output, "IsBackfill");
        output.push_str(if self.is_backfill { "true" } else { "false" });
        json::push_name(&mut output, "TransactionId");
        match &self.transaction_id {
            Some(transaction_id) => json::push_string(&mut output, transaction_id),
            None => output.push_str("null"),
        }
        output.push('}');
        output
    }
}

impl ChangeOperation {
    fn as_str(self) -> &'static str {
        match self {
            Self::Insert => "Insert",
            Self::Update => "Update",
            Self::Delete => "Delete",
        }
    }
}

/// Provides the documents that a script reads with `load()`.
pub trait Loader: Sync {
    /// An error aborts the whole batch, because the document that the script is running on has not caused it.
    fn load_document(&self, id: &str) -> Result<Option<Document>, HostError>;
}
