//! An item in the pipeline, with the state that connectors do not see.

use std::collections::BTreeSet;

use bytes::Bytes;
use docflume_common::Attributes;
use docflume_connector::{Item, Message, Record};
use docflume_script::Document;
use docflume_store::{ChangeOrigin, Operation};

/// The estimated size of the key and the headers of a message.
const MESSAGE_OVERHEAD_BYTES: usize = 256;

#[derive(Debug, Clone)]
pub struct WorkItem {
    pub item: Item,
    pub origin: Origin,
    /// The first etag of the transaction that has written the version. `None` for backfill and for a record.
    pub transaction_etag: Option<u64>,
    /// Set if the output is documents, unless the item has failed or is skipped.
    pub ingestion: Option<Box<Ingestion>>,
    /// Set if the item has failed. It is the reason of its dead letter.
    pub error: Option<String>,
    /// Set if the item has failed and may have a `PartitionKey`.
    pub key_failure: Option<Box<KeyFailure>>,
}

#[derive(Debug, Clone, Copy)]
pub enum Origin {
    Change(ChangeOrigin),
    Source,
    /// The retry of a record's dead letter, with its sequence number in the retry queue.
    Retry(u64),
}

/// `None` if the script failed before the keys could be evaluated, so that the document may have any key.
pub type PartitionKeys = Option<Vec<String>>;

/// The Kafka keys that a failed item blocks.
#[derive(Debug, Clone)]
pub struct KeyFailure {
    pub keys: PartitionKeys,
    /// Whether the item has failed only because it waits behind another.
    pub is_held: bool,
}

/// The input of a sink's script.
#[derive(Debug, Clone)]
pub struct Ingestion {
    pub input: Document,
    /// The script's output, if it reads no documents and has therefore run in the reader.
    pub operations: Option<Vec<Operation>>,
}

impl WorkItem {
    pub fn new(item: Item, origin: Origin) -> Self {
        Self {
            item,
            origin,
            transaction_etag: None,
            ingestion: None,
            error: None,
            key_failure: None,
        }
    }

    pub fn from_source(item: Item) -> Self {
        Self::new(item, Origin::Source)
    }

    pub fn from_document(document: Document, origin: Origin) -> Self {
        let item = Item {
            id: document.id,
            version: document.change_vector.map(String::from).unwrap_or_default(),
            modified: document.modified,
            is_deleted: document.is_deleted,
            ..Item::default()
        };
        Self::new(item, origin)
    }

    /// Marks the item as failed, and drops its output.
    pub fn set_error(&mut self, reason: String) {
        let keys = self.list_partition_keys();
        if !keys.is_empty() {
            self.key_failure = Some(
                KeyFailure {
                    keys: Some(keys),
                    is_held: false,
                }
                .into(),
            );
        }
        self.item.messages = Vec::new();
        self.ingestion = None;
        self.error = Some(reason);
    }

    /// Marks the item as failed because it must wait behind another.
    pub fn set_held(&mut self, reason: String) {
        let keys = Some(self.list_partition_keys());
        self.set_error(reason);
        self.key_failure = Some(KeyFailure { keys, is_held: true }.into());
    }

    /// Whether both items come from one transaction, so that they must be committed in one batch.
    pub fn shares_transaction_with(&self, other: &Self) -> bool {
        self.transaction_etag.is_some() && self.transaction_etag == other.transaction_etag
    }

    /// Returns the distinct `PartitionKey` attributes of the messages.
    pub fn list_partition_keys(&self) -> Vec<String> {
        let attributes = self
            .item
            .messages
            .iter()
            .filter_map(|message| message.attributes.as_deref());
        let keys: BTreeSet<String> = attributes
            .filter_map(|attributes| attributes.partition_key.clone())
            .collect();
        keys.into_iter().collect()
    }

    pub fn estimate_size_bytes(&self) -> usize {
        let message_bytes: usize = self
            .item
            .messages
            .iter()
            .map(|message| self.estimate_message_bytes(message))
            .sum();
        let record_bytes = self.item.record.as_deref().map_or(0, Record::estimate_size_bytes);
        let ingestion_bytes = self.ingestion.as_deref().map_or(0, Ingestion::estimate_size_bytes);
        let error_bytes = self.error.as_ref().map_or(0, String::len);
        // Without this, a batch could hold any number of position updates.
        let position_bytes = if self.item.is_position_only() {
            2 * size_of::<Self>()
        } else {
            0
        };
        message_bytes + record_bytes + ingestion_bytes + error_bytes + position_bytes
    }

    /// Excludes a body that shares its allocation with the record's value.
    fn estimate_message_bytes(&self, message: &Message) -> usize {
        let record_value = self.item.record.as_ref().and_then(|record| record.value.as_ref());
        let is_shared = |body: &Bytes| record_value.is_some_and(|value| value.as_ptr() == body.as_ptr());
        let body_bytes = message
            .body
            .as_ref()
            .filter(|body| !is_shared(body))
            .map_or(0, Bytes::len);
        let attribute_bytes = message.attributes.as_deref().map_or(0, Attributes::estimate_size_bytes);
        MESSAGE_OVERHEAD_BYTES + body_bytes + attribute_bytes
    }
}

impl Ingestion {
    fn estimate_size_bytes(&self) -> usize {
        let operation_bytes: usize = self
            .operations
            .iter()
            .flatten()
            .map(Operation::estimate_size_bytes)
            .sum();
        self.input.json.len() + operation_bytes
    }
}

/// Counts the documents and records in `items`, without the items that only update a position.
pub fn count_inputs(items: &[WorkItem]) -> usize {
    items
        .iter()
        .filter(|work_item| !work_item.item.is_position_only())
        .count()
}
