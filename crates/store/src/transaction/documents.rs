//! Validates and applies puts and deletes.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use docflume_common::{ChangeVector, Precondition, fold_case, is_same_name};
use redb::ReadableTable;
use serde_json::json;

use super::id_generation::collect_reserved_ids;
use super::state::Transaction;
use crate::body::Body;
use crate::codec::{decode_document, decode_unverified_id, encode_document};
use crate::dead_letter::DeadLetterKey;
use crate::document::build_corrupted_change_vector;
use crate::error::{Result, build_dangling_index_error};
use crate::format::keys::VersionKey;
use crate::format::rows::{DocumentRow, Lineage, Successor};
use crate::format::tables::BACKDATED_WRITES;
use crate::operation::{Operation, WriteResult};
use crate::validation::validate_write_lazily;

/// The version of a document that an operation is validated against.
#[derive(Clone, Copy)]
enum CurrentVersion<'a> {
    Absent,
    Stored(VersionKey),
    /// An earlier operation of the same write has put the document.
    Uncommitted {
        operation_index: usize,
        collection: &'a str,
    },
}

/// The unit of a write that cursors see as one transaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Atomicity {
    Batch,
    Operation,
}

/// The first etag of a transaction, once it has made a change.
#[derive(Default)]
struct TransactionStart(Option<u64>);

impl TransactionStart {
    /// Returns the `Lineage::transaction_offset` of the transaction's change at `etag`.
    fn add_change(&mut self, etag: u64) -> u64 {
        etag - *self.0.get_or_insert(etag)
    }
}

impl Transaction<'_> {
    /// Validates all of `operations` before it applies the first.
    pub fn apply_write(&mut self, operations: &[Operation], atomicity: Atomicity) -> Result<Vec<WriteResult>> {
        self.validate_operations(operations)?;
        if operations.iter().any(|operation| operation.modified.is_some()) {
            self.open_table(BACKDATED_WRITES)?
                .insert(self.catalog.last_etag + 1, self.context.now.timestamp_micros())?;
        }
        let reserved_ids = collect_reserved_ids(operations);
        let mut results = Vec::with_capacity(operations.len());
        let mut start = TransactionStart::default();
        for operation in operations {
            if atomicity == Atomicity::Operation {
                start = TransactionStart::default();
            }
            let id = if operation.has_id_prefix() {
                self.generate_id(&operation.id, &reserved_ids)?
            } else {
                operation.id.clone()
            };
            let modified = operation.modified.unwrap_or(self.context.now);
            let result = match &operation.body {
                Some(body) => self.put_document(id, body, modified, &mut start)?,
                None => self.delete_document(id, &mut start)?,
            };
            results.push(result);
        }
        Ok(results)
    }

    pub fn validate_read_set(&self, read_set: &[(String, Precondition)]) -> Result<()> {
        for (id, precondition) in read_set {
            let current = self.find_stored_version(&fold_case(id))?;
            self.validate_against(current, id, precondition, None)?;
        }
        Ok(())
    }

    /// Removes the version at `key` from the current documents, and returns its encoded row. It stays pending, or a dead
    /// letter, only for the cursors that read every version.
    fn supersede_version(&mut self, key: VersionKey, successor: Successor) -> Result<Vec<u8>> {
        let row_bytes = self
            .documents
            .remove(key)?
            .ok_or_else(build_dangling_index_error)?
            .value()
            .to_vec();
        self.retain_version(key, &row_bytes, successor)?;
        let collection = self.catalog.get_collection_mut(key.collection_id);
        collection.document_count -= 1;
        let mut is_merged = false;
        let mut passed_cursors = Vec::new();
        for cursor in &mut collection.cursors {
            if key.etag <= cursor.confirmed_etag {
                if cursor.has_version_rows() {
                    passed_cursors.push(*cursor);
                }
            } else if !cursor.reads_every_version() {
                cursor.pending_count -= 1;
                is_merged = true;
            }
        }
        if is_merged {
            self.catalog.record_pending_removal(key.collection_id);
        }
        for cursor in passed_cursors {
            if cursor.backfill_count > 0 {
                self.dequeue_backfill(cursor.cursor_id, &[key])?;
            }
            self.remove_discarded_version(cursor.cursor_id, key)?;
            if cursor.reads_every_version() {
                self.retain_failed_version(cursor.cursor_id, key, &row_bytes, successor)?;
            } else {
                self.remove_dead_letter(cursor.cursor_id, DeadLetterKey::Document(key))?;
            }
        }
        Ok(row_bytes)
    }

    fn validate_operations(&self, operations: &[Operation]) -> Result<()> {
        // The version that the operations so far have left, by case-folded id.
        let mut uncommitted_versions = HashMap::with_capacity(operations.len());
        for (operation_index, operation) in operations.iter().enumerate() {
            let new_collection = operation.get_body().map(Body::get_collection);
            if operation.has_id_prefix() {
                self.validate_against(
                    CurrentVersion::Absent,
                    &operation.id,
                    &operation.precondition,
                    new_collection,
                )?;
                continue;
            }
            let folded_id = fold_case(&operation.id);
            let current = match uncommitted_versions.get(&folded_id) {
                Some(&version) => version,
                None => self.find_stored_version(&folded_id)?,
            };
            self.validate_against(current, &operation.id, &operation.precondition, new_collection)?;
            let new_version = match new_collection {
                Some(collection) => CurrentVersion::Uncommitted {
                    operation_index,
                    collection,
                },
                None => CurrentVersion::Absent,
            };
            uncommitted_versions.insert(folded_id, new_version);
        }
        Ok(())
    }

    fn find_stored_version(&self, folded_id: &str) -> Result<CurrentVersion<'static>> {
        let key = self.find_version_key(folded_id)?;
        Ok(key.map_or(CurrentVersion::Absent, CurrentVersion::Stored))
    }

    fn validate_against(
        &self,
        current: CurrentVersion,
        id: &str,
        precondition: &Precondition,
        new_collection: Option<&str>,
    ) -> Result<()> {
        let current_collection = match current {
            CurrentVersion::Absent => None,
            CurrentVersion::Stored(key) => Some(self.catalog.get_collection(key.collection_id).name.as_str()),
            CurrentVersion::Uncommitted { collection, .. } => Some(collection),
        };
        let read_change_vector = || match current {
            CurrentVersion::Absent => Ok(None),
            CurrentVersion::Stored(key) => self.read_change_vector(key, precondition).map(Some),
            CurrentVersion::Uncommitted { operation_index, .. } => {
                Ok(Some(ChangeVector::for_uncommitted_write(operation_index)))
            }
        };
        validate_write_lazily(id, precondition, new_collection, current_collection, read_change_vector)
    }

    /// Only the etag of a corrupted version is known, so it matches any `precondition` that expects that etag.
    fn read_change_vector(&self, key: VersionKey, precondition: &Precondition) -> Result<ChangeVector> {
        let bytes = self.documents.get(key)?.ok_or_else(build_dangling_index_error)?;
        if let Ok(row) = decode_document(bytes.value()) {
            return Ok(ChangeVector::new(key.etag, &row.incarnation_id));
        }
        match precondition {
            Precondition::Matches(expected) if expected.has_etag(key.etag) => Ok(expected.clone()),
            _ => Ok(build_corrupted_change_vector(key.etag)),
        }
    }

    fn put_document(
        &mut self,
        mut id: String,
        body: &Body,
        modified: DateTime<Utc>,
        start: &mut TransactionStart,
    ) -> Result<WriteResult> {
        let collection_id = self.catalog.find_or_create_collection(body.get_collection());
        let key = VersionKey::new(collection_id, self.catalog.allocate_etag());
        let previous_key = self
            .document_ids
            .insert(fold_case(&id).as_bytes(), key)?
            .map(|key| key.value());
        if let Some(previous_key) = previous_key {
            let successor = Successor {
                etag: key.etag,
                is_deletion: false,
            };
            let previous_row_bytes = self.supersede_version(previous_key, successor)?;
            // The id is the default Kafka key, so keeping its first letter case keeps its partition.
            id = get_stored_id(&previous_row_bytes, &id).into();
        }
        let row = DocumentRow {
            incarnation_id: self.context.incarnation_id,
            modified_micros: modified.timestamp_micros(),
            id: &id,
            metadata_offset: body.metadata_offset,
            json: body.as_json(),
            lineage: Lineage {
                is_update: previous_key.is_some(),
                transaction_offset: start.add_change(key.etag),
            },
        };
        self.documents.insert(key, encode_document(&row)?.as_slice())?;
        self.appended_collection_ids.insert(collection_id);
        let collection = self.catalog.get_collection_mut(collection_id);
        collection.document_count += 1;
        for cursor in &mut collection.cursors {
            cursor.pending_count += 1;
        }
        Ok(WriteResult::Put {
            id,
            collection: collection.name.clone(),
            change_vector: ChangeVector::new(key.etag, &self.context.incarnation_id),
            modified,
        })
    }

    fn delete_document(&mut self, id: String, start: &mut TransactionStart) -> Result<WriteResult> {
        let Some(key) = self
            .document_ids
            .remove(fold_case(&id).as_bytes())?
            .map(|key| key.value())
        else {
            return Ok(WriteResult::Delete {
                id,
                change_vector: None,
            });
        };
        let deletion_key = VersionKey::new(key.collection_id, self.catalog.allocate_etag());
        let successor = Successor {
            etag: deletion_key.etag,
            is_deletion: true,
        };
        let last_row_bytes = self.supersede_version(key, successor)?;
        let lineage = Lineage {
            is_update: false,
            transaction_offset: start.add_change(deletion_key.etag),
        };
        let mut has_deletion_readers = false;
        for cursor in &mut self.catalog.get_collection_mut(key.collection_id).cursors {
            if cursor.reads_deletions {
                cursor.pending_count += 1;
                has_deletion_readers = true;
            }
        }
        if has_deletion_readers {
            self.insert_deletion(deletion_key, &id, &last_row_bytes, lineage)?;
        }
        let change_vector = Some(ChangeVector::new(deletion_key.etag, &self.context.incarnation_id));
        Ok(WriteResult::Delete { id, change_vector })
    }

    /// Stores the last version of the document `id` under `key`, with the time and the incarnation id of this commit.
    fn insert_deletion(&mut self, key: VersionKey, id: &str, last_row_bytes: &[u8], lineage: Lineage) -> Result<()> {
        let incarnation_id = self.context.incarnation_id;
        let modified_micros = self.context.now.timestamp_micros();
        let row_bytes = if let Ok(last_row) = decode_document(last_row_bytes) {
            encode_document(&DocumentRow {
                incarnation_id,
                modified_micros,
                lineage,
                ..last_row
            })?
        } else {
            // The fields of a corrupted version are lost, but the cursors must still read its deletion.
            let collection_name = &self.catalog.get_collection(key.collection_id).name;
            let empty_body = Body::parse(&json!({ "@metadata": { "@collection": collection_name } }).to_string())?;
            encode_document(&DocumentRow {
                incarnation_id,
                modified_micros,
                id: get_stored_id(last_row_bytes, id),
                metadata_offset: empty_body.metadata_offset,
                json: empty_body.as_json(),
                lineage,
            })?
        };
        self.deletions.insert(key, row_bytes.as_slice())?;
        self.appended_collection_ids.insert(key.collection_id);
        Ok(())
    }
}

/// Returns `id` in the letter case that it has in `row_bytes`, or `id` itself if that part of the row is corrupted.
fn get_stored_id<'a>(row_bytes: &'a [u8], id: &'a str) -> &'a str {
    decode_unverified_id(row_bytes)
        .filter(|stored_id| *stored_id == id || is_same_name(stored_id, id))
        .unwrap_or(id)
}
