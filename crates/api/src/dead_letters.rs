//! Dead letters, which the API calls parked documents.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A document or record that could not be transformed, or that its destination has rejected. One document
/// has an entry for each of its parked versions. An entry with `Gap` reports skipped versions instead.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ParkedDocument {
    pub script: String,
    pub document_id: String,
    /// Empty for a record.
    pub change_vector: String,
    /// Whether the parked change is the deletion of the document.
    pub deleted: bool,
    /// Whether a later version or the deletion of the document exists.
    pub superseded: bool,
    pub error: String,
    pub parked_at: DateTime<Utc>,
    pub retrying: bool,
    /// Null for a document.
    pub record: Option<ParkedRecord>,
    /// Set only in the entry whose `DocumentId` is `@gap`, which can be dismissed but not retried.
    pub gap: Option<ParkedGap>,
}

/// The versions that a script has skipped because the database exceeded its retention limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ParkedGap {
    pub skipped_versions: u64,
    pub first_etag: u64,
    pub last_etag: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ParkedRecord {
    pub key_base64: Option<String>,
    pub value_base64: Option<String>,
    pub headers: Vec<(String, String)>,
}

/// Selects the parked documents of a task to retry or dismiss. The default selects all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default, deny_unknown_fields)]
pub struct ParkedSelection {
    pub script: Option<String>,
    /// Selects every parked version of these documents.
    pub document_ids: Option<Vec<String>>,
    /// Selects only these versions, which excludes records and the gap.
    pub change_vectors: Option<Vec<String>>,
    /// Excludes the entries that were parked after this time.
    pub parked_until: Option<DateTime<Utc>>,
    /// Lets a retry publish a version although a later change of its document has been published. `DocumentIds` and
    /// `ChangeVectors` imply it.
    pub include_superseded: bool,
}

impl ParkedSelection {
    pub fn for_all_documents() -> Self {
        Self::default()
    }

    pub fn for_documents<S: Into<String>>(ids: impl IntoIterator<Item = S>) -> Self {
        let document_ids = ids.into_iter().map(Into::into).collect();
        Self {
            document_ids: Some(document_ids),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ParkedCount {
    pub count: u64,
    /// Pass this as the `ParkedUntil` of a selection to limit it to the entries that were counted.
    pub parked_until: DateTime<Utc>,
    /// Those of the selection's `DocumentIds` that match no entry.
    pub missing_ids: Vec<String>,
}

/// The result of a retry.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ParkedRetry {
    /// The number of entries that were queued to run through their script again.
    pub count: u64,
    /// The number of entries that stay parked because a later change of their document has been published.
    pub skipped_superseded: u64,
    /// Why some selected entries were not retried, as sentences.
    pub notices: Vec<String>,
}
