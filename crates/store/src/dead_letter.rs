//! Dead letters: the document changes and the external records that a cursor has failed to process.
//!
//! Both kinds are one type, [`DeadLetter`]. This module converts it to and from their two row layouts. A cursor's gap
//! is listed and discarded as a dead letter too, but is stored in the cursor's row.

use chrono::{DateTime, Utc};
use docflume_common::ChangeVector;
use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use crate::codec::{decode_row, encode_row};
use crate::error::{Error, Result};
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CursorId, VersionKey};
use crate::format::rows::{DocumentDeadLetterRow, Gap, RecordDeadLetter, RecordDeadLetterPrefix};

/// Precedes the number that makes a record's id unique. No id from a source contains it, because a URL escapes it.
pub const DUPLICATE_ID_SEPARATOR: char = '#';
/// The id of the dead letter that reports a gap.
pub const GAP_ID: &str = "@gap";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeadLetter {
    pub key: DeadLetterKey,
    /// The id of the document or of the record. If another dead letter of the cursor has the id of a record, as after
    /// a file rotation, the store appends `#` and a number.
    pub id: String,
    pub reason: String,
    pub created_at: DateTime<Utc>,
    /// The sequence number in the retry queue, if a retry is pending.
    pub retry_sequence: Option<u64>,
    /// Whether the document has a later version or has been deleted.
    pub is_superseded: bool,
    pub payload: DeadLetterPayload,
}

/// Identifies a dead letter among those of its cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DeadLetterKey {
    Document(VersionKey),
    /// A sequence number, which the store assigns in order of creation.
    Record(u64),
    Gap,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DeadLetterPayload {
    /// A version of a document, or its deletion if `is_deleted`.
    Document {
        change_vector: ChangeVector,
        is_deleted: bool,
    },
    /// The bytes that were passed to [`RecordDeadLetter::new`].
    Record(Vec<u8>),
    /// The retention limit has removed at most `skipped_version_count` unconfirmed versions, or the previous versions
    /// of changes, between these etags.
    Gap {
        skipped_version_count: u64,
        first_etag: u64,
        last_etag: u64,
    },
}

/// The fields that are needed to retry or discard a [`DeadLetter`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeadLetterSummary {
    pub key: DeadLetterKey,
    pub created_at: DateTime<Utc>,
    pub retry_sequence: Option<u64>,
    /// Whether a new retry would follow a later change of the document, which is delivered, staged or being retried.
    pub is_overtaken: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DeadLetterSelection {
    All,
    /// Document ids are matched case-insensitively, and record ids exactly.
    Ids(Vec<String>),
}

impl DeadLetter {
    /// Returns `id` without the suffix that the store may have appended to make it unique.
    pub fn get_source_id(&self) -> &str {
        match (self.key, self.id.split_once(DUPLICATE_ID_SEPARATOR)) {
            (DeadLetterKey::Record(_), Some((source_id, _suffix))) => source_id,
            _ => &self.id,
        }
    }

    pub(crate) fn is_deletion(&self) -> bool {
        matches!(self.payload, DeadLetterPayload::Document { is_deleted: true, .. })
    }

    pub(crate) fn from_record_row(sequence: u64, row: RecordDeadLetter) -> Self {
        Self {
            key: DeadLetterKey::Record(sequence),
            id: row.id,
            reason: row.reason,
            created_at: row.created_at,
            retry_sequence: row.retry_sequence,
            is_superseded: false,
            payload: DeadLetterPayload::Record(row.record_bytes),
        }
    }

    pub(crate) fn from_gap(gap: Gap) -> Self {
        let Gap {
            skipped_version_count,
            first_etag,
            last_etag,
            updated_at,
        } = gap;
        let reason = format!(
            "the retained versions exceeded their limit, so up to {skipped_version_count} of the versions from etag \
             {first_etag} to {last_etag} were skipped, and getPrevious() may have returned null for those that \
             followed them. The latest state of each document is still published"
        );
        Self {
            key: DeadLetterKey::Gap,
            id: GAP_ID.into(),
            reason,
            created_at: updated_at,
            retry_sequence: None,
            is_superseded: false,
            payload: DeadLetterPayload::Gap {
                skipped_version_count,
                first_etag,
                last_etag,
            },
        }
    }

    /// Decodes `bytes`, the row that is stored under `key`. The row does not hold `is_superseded`.
    pub(crate) fn decode(key: DeadLetterKey, bytes: &[u8]) -> Result<Self> {
        if let DeadLetterKey::Record(sequence) = key {
            return Ok(Self::from_record_row(sequence, decode_row(bytes)?));
        }
        let row: DocumentDeadLetterRow = decode_row(bytes)?;
        Ok(Self {
            key,
            id: row.id,
            reason: row.reason,
            created_at: row.created_at,
            retry_sequence: row.retry_sequence,
            is_superseded: false,
            payload: DeadLetterPayload::Document {
                change_vector: row.change_vector,
                is_deleted: row.is_deleted,
            },
        })
    }

    pub(crate) fn encode(self) -> Result<Vec<u8>> {
        match self.payload {
            DeadLetterPayload::Document {
                change_vector,
                is_deleted,
            } => encode_row(&DocumentDeadLetterRow {
                id: self.id,
                change_vector,
                is_deleted,
                reason: self.reason,
                created_at: self.created_at,
                retry_sequence: self.retry_sequence,
            }),
            DeadLetterPayload::Record(record_bytes) => encode_row(&RecordDeadLetter {
                id: self.id,
                reason: self.reason,
                created_at: self.created_at,
                retry_sequence: self.retry_sequence,
                record_bytes,
            }),
            DeadLetterPayload::Gap { .. } => Err(Error::Internal("a gap has no row of its own".into())),
        }
    }
}

impl From<&DeadLetter> for DeadLetterSummary {
    fn from(dead_letter: &DeadLetter) -> Self {
        Self {
            key: dead_letter.key,
            created_at: dead_letter.created_at,
            retry_sequence: dead_letter.retry_sequence,
            is_overtaken: false,
        }
    }
}

impl DeadLetterSummary {
    /// `sequence` is the key of `row`.
    pub(crate) fn from_record_prefix(sequence: u64, row: &RecordDeadLetterPrefix) -> Self {
        Self {
            key: DeadLetterKey::Record(sequence),
            created_at: row.created_at,
            retry_sequence: row.retry_sequence,
            is_overtaken: false,
        }
    }
}

/// Returns whether any of `cursors` has a dead letter for the version at `key`.
pub fn has_dead_letter(
    document_dead_letters: &impl ReadableTable<(CursorId, VersionKey), &'static [u8]>,
    cursors: &[CollectionCursor],
    key: VersionKey,
) -> Result<bool> {
    for cursor in cursors.iter().filter(|cursor| cursor.dead_letter_count > 0) {
        if document_dead_letters.get((cursor.cursor_id, key))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
