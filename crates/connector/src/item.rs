//! The unit of input that a source reads and a destination delivers.

use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use docflume_common::{Attributes, Position};

use crate::record::Record;

/// A changed document, a record, or only a position update.
#[derive(Debug, Clone, Default)]
pub struct Item {
    /// The id of the document, or a readable name for the record.
    pub id: String,
    /// Distinguishes the item from all other items of its script where `id` does not. For a document, it is the text of
    /// the change vector.
    pub version: String,
    pub modified: DateTime<Utc>,
    /// Whether the item is the deletion of a document.
    pub is_deleted: bool,
    pub record: Option<Box<Record>>,
    /// Set by the pipeline. Empty if the item has failed.
    pub messages: Vec<Message>,
    /// Applied when the item is confirmed. `None` for a document and for the retry of a dead letter.
    pub position_update: Option<PositionUpdate>,
}

#[derive(Debug, Clone)]
pub struct Message {
    pub topic: String,
    /// Encoded in the task's output format. `None` is a tombstone.
    pub body: Option<Bytes>,
    pub attributes: Option<Box<Attributes>>,
}

/// A change to the stored position of one stream of a source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PositionUpdate {
    pub stream: Arc<str>,
    /// `None` removes the position.
    pub position: Option<Position>,
}

impl PositionUpdate {
    pub fn new(stream: impl Into<Arc<str>>, offset: u64, detail: impl Into<Arc<str>>) -> Self {
        Self {
            stream: stream.into(),
            position: Some(Position {
                offset,
                detail: detail.into(),
            }),
        }
    }

    pub fn for_removal(stream: impl Into<Arc<str>>) -> Self {
        Self {
            stream: stream.into(),
            position: None,
        }
    }
}

impl From<PositionUpdate> for Item {
    fn from(position_update: PositionUpdate) -> Self {
        Self {
            position_update: Some(position_update),
            ..Self::default()
        }
    }
}

impl Item {
    /// `position_update` holds the position at which the stream resumes after `record`.
    pub fn new(id: String, record: Record, position_update: PositionUpdate) -> Self {
        Self {
            position_update: Some(position_update),
            ..Self::from_record(id, record)
        }
    }

    /// Creates an item that changes no position.
    pub fn from_record(id: String, record: Record) -> Self {
        Self {
            id,
            modified: record.timestamp,
            record: Some(record.into()),
            ..Self::default()
        }
    }

    /// Creates a placeholder for input that cannot be read at all. It becomes a dead letter with `reason`.
    pub fn for_missing_input(id: String, reason: String, position_update: PositionUpdate) -> Self {
        let record = Record {
            timestamp: Utc::now(),
            read_error: Some(reason),
            ..Record::default()
        };
        Self::new(id, record, position_update)
    }

    pub fn is_position_only(&self) -> bool {
        self.record.is_none() && self.position_update.is_some()
    }
}
