//! A document as readers see it.

use chrono::{DateTime, Utc};
use docflume_common::{ChangeVector, fold_case, format_timestamp};
use redb::ReadableTable;
use uuid::Uuid;

use crate::body::Body;
use crate::codec::{decode_document, decode_unverified_id};
use crate::error::Result;
use crate::format::keys::VersionKey;
use crate::format::rows::DocumentRow;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    /// The id, in the letter case of the document's first write.
    pub id: String,
    pub change_vector: ChangeVector,
    pub modified: DateTime<Utc>,
    /// The JSON as written, without whitespace between tokens and without the metadata that the store sets.
    pub json: String,
    /// The offset of the value of `@metadata` in `json`, or 0 if there is none.
    metadata_offset: usize,
}

impl Document {
    /// Returns `json` with `@id`, `@change-vector` and `@last-modified` added to its `@metadata`.
    pub fn to_json_with_metadata(&self) -> String {
        let metadata_json = self.to_metadata_json();
        if self.metadata_offset != 0 {
            return [&self.json[..self.metadata_offset], &metadata_json, "}"].concat();
        }
        let unclosed_json = &self.json[..self.json.len() - "}".len()];
        let separator = if unclosed_json == "{" { "" } else { "," };
        [unclosed_json, separator, "\"@metadata\":", &metadata_json, "}"].concat()
    }

    /// Returns the value of `@metadata`, with `@id`, `@change-vector` and `@last-modified` added.
    pub fn to_metadata_json(&self) -> String {
        let stored_members = match self.metadata_offset {
            0 => "",
            offset => &self.json[offset + "{".len()..self.json.len() - "}}".len()],
        };
        let separator = if stored_members.is_empty() { "" } else { "," };
        format!(
            r#"{{{stored_members}{separator}"@change-vector":"{}","@id":{},"@last-modified":"{}"}}"#,
            self.change_vector,
            serde_json::Value::from(self.id.as_str()),
            format_timestamp(self.modified),
        )
    }

    /// Returns a document with the id, the change vector and the time of this one, and the contents of `body`.
    pub fn with_body(&self, body: Body) -> Self {
        Self {
            id: self.id.clone(),
            change_vector: self.change_vector.clone(),
            modified: self.modified,
            metadata_offset: body.metadata_offset as usize,
            json: body.into_json(),
        }
    }

    /// Decodes `bytes`, the row of the version at `etag`.
    pub(crate) fn decode(etag: u64, bytes: &[u8]) -> Result<Self> {
        Ok(Self::from_row(etag, &decode_document(bytes)?))
    }

    pub(crate) fn from_row(etag: u64, row: &DocumentRow) -> Self {
        Self {
            id: row.id.into(),
            change_vector: ChangeVector::new(etag, &row.incarnation_id),
            modified: get_modified_time(row),
            json: row.json.into(),
            metadata_offset: row.metadata_offset as usize,
        }
    }

    /// Returns an empty document that stands for the corrupted row `bytes` at `key`. Its id comes from `document_ids`,
    /// so that the version can become a dead letter and be overwritten.
    pub(crate) fn from_corrupted_row(
        document_ids: &impl ReadableTable<&'static [u8], VersionKey>,
        key: VersionKey,
        bytes: &[u8],
    ) -> Result<Self> {
        let indexed_id = find_indexed_id(document_ids, key, bytes)?;
        Ok(Self {
            id: indexed_id.unwrap_or_else(|| format!("(deleted or replaced document, etag {})", key.etag)),
            change_vector: build_corrupted_change_vector(key.etag),
            modified: DateTime::UNIX_EPOCH,
            json: "{}".into(),
            metadata_offset: 0,
        })
    }
}

pub fn get_modified_time(row: &DocumentRow) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(row.modified_micros).unwrap_or_default()
}

/// Returns the change vector that is reported for a corrupted version, whose incarnation id is unknown.
pub fn build_corrupted_change_vector(etag: u64) -> ChangeVector {
    ChangeVector::new(etag, &Uuid::nil())
}

/// Finds the id of the corrupted row `bytes`. It scans `document_ids` only if the id in the row is corrupted too.
fn find_indexed_id(
    document_ids: &impl ReadableTable<&'static [u8], VersionKey>,
    key: VersionKey,
    bytes: &[u8],
) -> Result<Option<String>> {
    if let Some(id) = decode_unverified_id(bytes)
        && let Some(indexed_key) = document_ids.get(fold_case(id).as_bytes())?
        && indexed_key.value() == key
    {
        return Ok(Some(id.into()));
    }
    for entry in document_ids.iter()? {
        let (folded_id, indexed_key) = entry?;
        if indexed_key.value() == key {
            return Ok(Some(String::from_utf8_lossy(folded_id.value()).into()));
        }
    }
    Ok(None)
}
