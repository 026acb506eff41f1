//! Reads changed documents and runs the script on them, ahead of their delivery.

use docflume_common::ChangeVector;
use docflume_connector::Item;
use docflume_script::{ChangeInfo, Document, Script, ScriptResult};
use docflume_store::{Change, ChangeOrigin, CursorId, ReadPosition, Snapshot};

use crate::batch_buffer::BatchBuffer;
use crate::durable_store::DurableStore;
use crate::error::Result;
use crate::script_input::{SnapshotLoader, to_change_input};
use crate::transaction_assembler::TransactionAssembler;
use crate::transformer::Transformer;
use crate::work_item::{KeyFailure, Origin, PartitionKeys, WorkItem};

const MAX_CHUNK_DOCUMENTS: usize = 2048;
const MAX_CHUNK_BYTES: usize = 2 << 20;
/// The versions of a transaction become dead letters once the messages of the earlier ones have this size.
const MAX_TRANSACTION_BYTES: usize = 1 << 30;

pub struct ChangeReader<'a> {
    pub store: &'a DurableStore,
    pub cursor_id: CursorId,
    pub buffer: &'a BatchBuffer,
    pub script: &'a Script,
    pub transformer: Transformer<'a>,
    /// The first etag of the transaction that the next change continues, if it does.
    pub open_transaction_etag: Option<u64>,
}

/// The fields of a [`Change`] that are not part of a script's input.
struct ChangeHeader {
    origin: ChangeOrigin,
    /// `None` for backfill, which a batch may divide anywhere.
    transaction_etag: Option<u64>,
    is_corrupted: bool,
}

impl ChangeReader<'_> {
    /// Adds only whole transactions to the buffer, so that no batch ends inside one. Returns when the buffer is closed.
    pub fn read_changes(&mut self) -> Result<()> {
        let mut read_position = ReadPosition::default();
        let mut assembler = TransactionAssembler::new(MAX_TRANSACTION_BYTES);
        while self.buffer.wait_for_changes() {
            let chunk = self.read_chunk(&mut read_position)?;
            let is_drained = chunk.is_empty();
            let is_open = chunk.last().is_some_and(may_transaction_continue);
            let items = assembler.add_chunk(chunk, is_open);
            if !items.is_empty() {
                self.buffer.add_items(items);
            }
            if !is_drained {
                self.buffer.notify_unread_changes();
            }
        }
        Ok(())
    }

    /// [`Script::run`] stops at a time or output limit, so the items may cover only a prefix of the changes that are
    /// read. `read_position` advances over that prefix, and the remainder is read again from a new snapshot.
    fn read_chunk(&mut self, read_position: &mut ReadPosition) -> Result<Vec<WorkItem>> {
        let snapshot = self.store.take_snapshot()?;
        let changes = snapshot.read_changes(self.cursor_id, read_position, MAX_CHUNK_DOCUMENTS, MAX_CHUNK_BYTES)?;
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let headers: Vec<_> = changes.iter().map(ChangeHeader::from_change).collect();
        let to_input = |change| to_change_input(self.script, change);
        let documents: Vec<_> = changes.into_iter().map(to_input).collect();
        let script_results = self.script.run(&documents, &SnapshotLoader(&snapshot))?;
        let mut items = Vec::with_capacity(script_results.len());
        for ((header, document), script_result) in headers.into_iter().zip(documents).zip(script_results) {
            read_position.advance_past(header.origin);
            items.push(self.build_item(header, document, script_result, &snapshot)?);
        }
        Ok(items)
    }

    fn build_item(
        &mut self,
        header: ChangeHeader,
        mut document: Document,
        script_result: ScriptResult,
        snapshot: &Snapshot,
    ) -> Result<WorkItem> {
        let json = std::mem::take(&mut document.json);
        let change = document.change.take();
        let mut work_item = WorkItem::from_document(document, Origin::Change(header.origin));
        work_item.transaction_etag = self.track_transaction(&header);
        if header.is_corrupted {
            work_item.set_error("the stored document fails its checksum: write it again, or delete it".into());
        } else {
            self.transformer.apply_script_result(&mut work_item, script_result)?;
        }
        let needs_keys = self.transformer.context.plan.keeps_key_order && self.script.sets_partition_key();
        if needs_keys && work_item.error.is_some() {
            let keys = if header.is_corrupted {
                None
            } else {
                self.evaluate_keys(&work_item.item, json, change, snapshot)?
            };
            work_item.key_failure = Some(KeyFailure { keys, is_held: false }.into());
        }
        Ok(work_item)
    }

    /// Returns the transaction of the change. Backfill and a corrupted row name none, so they join the one that is open.
    fn track_transaction(&mut self, header: &ChangeHeader) -> Option<u64> {
        let joins_open_transaction = header.is_corrupted || header.transaction_etag.is_none();
        let inherited_etag = self.open_transaction_etag.filter(|_| joins_open_transaction);
        let transaction_etag = inherited_etag.or(header.transaction_etag);
        self.open_transaction_etag = transaction_etag.filter(|_| header.origin.is_transaction_open());
        transaction_etag
    }

    /// Returns the keys that the failed `item`, whose input has `json` and `change`, would have been published with.
    fn evaluate_keys(
        &self,
        item: &Item,
        json: String,
        change: Option<Box<ChangeInfo>>,
        snapshot: &Snapshot,
    ) -> Result<PartitionKeys> {
        let document = Document {
            id: item.id.clone(),
            change_vector: ChangeVector::parse(&item.version),
            modified: item.modified,
            is_deleted: item.is_deleted,
            json,
            envelope: None,
            change,
        };
        let mut keys_by_document = self
            .script
            .evaluate_partition_keys(&[document], &SnapshotLoader(snapshot))?;
        Ok(keys_by_document.pop().flatten())
    }
}

impl ChangeHeader {
    fn from_change(change: &Change) -> Self {
        Self {
            origin: change.origin,
            transaction_etag: (!change.is_backfill).then_some(change.transaction_etag),
            is_corrupted: change.is_corrupted,
        }
    }
}

/// For a retry, only the next read shows whether another version of its transaction is queued.
fn may_transaction_continue(work_item: &WorkItem) -> bool {
    matches!(work_item.origin, Origin::Change(origin) if origin.is_transaction_open() || origin.is_retry())
}
