//! Tests of the store behind its log, on real files and on a faulty disk.

mod bulk_insert;
mod corruption;
mod crashes;
mod database_file;
mod disk_faults;
mod documents;
mod maintenance;
mod model;
mod snapshot_install;
mod write_ahead_log;
mod write_queue;

use std::fmt::Display;
use std::path::PathBuf;

use docflume_common::{ChangeVector, Precondition};
use docflume_pipeline::DurableStore;
use docflume_store::{
    Change, Command, Configuration, CursorId, DEFAULT_MAX_RETAINED_BYTES, Document, Operation, Progress, ReadPosition,
    Scope, StagedBatch, Subscription, WriteResult,
};
use tempfile::TempDir;

use crate::faulty_disk::FaultyStorage;

/// The offset of the least significant byte of the format version in a database file.
const FORMAT_VERSION_OFFSET: usize = 8;

fn get_file_path(directory: &TempDir) -> PathBuf {
    directory.path().join("data")
}

fn open_file_store(directory: &TempDir) -> DurableStore {
    DurableStore::open(&get_file_path(directory), DEFAULT_MAX_RETAINED_BYTES).unwrap()
}

fn create_file_store() -> (DurableStore, TempDir) {
    let directory = TempDir::new().unwrap();
    (open_file_store(&directory), directory)
}

fn create_disk_store() -> (DurableStore, FaultyStorage) {
    let storage = FaultyStorage::create();
    (storage.open_store().unwrap(), storage)
}

/// Applies `operations` to a new store and reopens it, so that the next read of a document reaches the disk.
fn create_store_with_cold_cache(operations: Vec<Operation>) -> (DurableStore, FaultyStorage) {
    let (store, storage) = create_disk_store();
    commit_write(&store, operations);
    drop(store);
    (storage.open_store().unwrap(), storage)
}

/// Returns a document of `collection` whose property `V` is the JSON text `value`.
fn build_json(collection: &str, value: impl Display) -> String {
    format!(r#"{{"V":{value},"@metadata":{{"@collection":"{collection}"}}}}"#)
}

fn build_put(id: &str, collection: &str, value: impl Display) -> Operation {
    Operation::put(id, &build_json(collection, value)).unwrap()
}

/// Returns a JSON string of `length` characters.
fn build_padding(length: usize) -> String {
    format!("\"{}\"", "x".repeat(length))
}

fn build_precondition(change_vector: &str) -> Precondition {
    Precondition::Matches(ChangeVector::parse(change_vector).unwrap())
}

#[track_caller]
fn commit_write(store: &DurableStore, operations: impl IntoIterator<Item = Operation>) -> Vec<WriteResult> {
    store.write(operations.into_iter().collect()).wait().unwrap()
}

#[track_caller]
fn commit_command(store: &DurableStore, command: Command) {
    store.submit(command).wait().unwrap();
}

/// Returns a configuration whose cursors read every version of every collection, including deletions.
fn build_configuration(cursor_ids: &[CursorId], reset_count: u64) -> Configuration {
    let subscription = Subscription {
        scope: Scope::All,
        reads_deletions: true,
        reset_count,
        reads_every_version: true,
        reads_previous: false,
        starts_at_end: false,
    };
    Configuration {
        cursors: cursor_ids
            .iter()
            .map(|cursor_id| (*cursor_id, subscription.clone()))
            .collect(),
        ..Configuration::default()
    }
}

/// Commits `configuration` as the successor of the current one.
#[track_caller]
fn commit_configuration(store: &DurableStore, mut configuration: Configuration) {
    configuration.expected_revision = store.take_snapshot().unwrap().get_configuration_revision().unwrap();
    commit_command(store, Command::Configure(configuration));
}

fn create_cursor(store: &DurableStore, cursor_id: CursorId) {
    commit_configuration(store, build_configuration(&[cursor_id], 0));
}

/// Claims the cursor, and stages and confirms one batch.
fn confirm_progress(store: &DurableStore, cursor_id: CursorId, progress: Progress) {
    let lease = store.claim_cursor(cursor_id).unwrap();
    let batch = StagedBatch {
        id: 1,
        receipt: None,
        progress,
    };
    commit_command(store, Command::Stage(lease, batch));
    commit_command(store, Command::Confirm(lease, 1));
}

#[track_caller]
fn get_document(store: &DurableStore, id: &str) -> Option<Document> {
    store.take_snapshot().unwrap().get_document(id).unwrap()
}

fn get_document_count(store: &DurableStore) -> u64 {
    store.take_snapshot().unwrap().get_document_count().unwrap()
}

fn get_last_etag(store: &DurableStore) -> u64 {
    store.take_snapshot().unwrap().get_last_etag().unwrap()
}

fn read_changes(store: &DurableStore, cursor_id: CursorId, max_count: usize) -> Vec<Change> {
    let snapshot = store.take_snapshot().unwrap();
    snapshot
        .read_changes(cursor_id, &ReadPosition::default(), max_count, usize::MAX)
        .unwrap()
}
