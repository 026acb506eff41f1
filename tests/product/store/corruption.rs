//! Writes to, and publishes, a document whose stored row fails its checksum.

use std::sync::Arc;

use docflume::{ConnectionString, Database, Options};
use docflume_common::Precondition;
use docflume_pipeline::DurableStore;
use docflume_store::{Command, Error, Operation, Progress, StagedBatch};
use docflume_tests::{Broker, generate_topic_name, wait_until};
use fastrand::Rng;
use tempfile::TempDir;

use super::{
    build_precondition, build_put, commit_command, commit_write, create_cursor, create_store_with_cold_cache,
    get_document, get_document_count, read_changes,
};
use crate::faulty_disk::FaultyStorage;
use crate::test_database::build_etl_task;

/// Occurs only in the JSON of `Orders/250`.
const JSON_PATTERN: &str = "value 250.";

fn create_store_with_orders() -> (DurableStore, FaultyStorage) {
    let build_order = |number| build_put(&format!("Orders/{number}"), "Orders", format!("\"value {number}.\""));
    create_store_with_cold_cache((0..500).map(build_order).collect())
}

/// Returns a store in which `Orders/250` is corrupted by a change to the last byte of `pattern`.
fn create_store_with_corrupted_document(pattern: &str) -> DurableStore {
    let (store, storage) = create_store_with_orders();
    storage.data.corrupt_occurrences(pattern.as_bytes(), 1);
    let result = store.take_snapshot().unwrap().get_document("orders/250");
    assert!(matches!(result, Err(Error::Corrupted(_))), "{result:?}");
    store
}

#[test]
fn corrupted_document_can_be_overwritten() {
    // The id keeps its first letter case unless the corruption is in the id.
    for (pattern, expected_id) in [(JSON_PATTERN, "Orders/250"), ("Orders/250", "ORDERS/250")] {
        let store = create_store_with_corrupted_document(pattern);
        let handles = ["before", "ORDERS/250", "after"].map(|id| store.write(vec![build_put(id, "Orders", 7)]));
        assert_eq!(handles.map(|handle| handle.wait().err()), [None, None, None]);
        let document = get_document(&store, "orders/250").unwrap();
        assert_eq!(document.id, expected_id);
        assert_eq!(document.json, r#"{"V":7,"@metadata":{"@collection":"Orders"}}"#);
        assert_eq!(get_document_count(&store), 502);
    }
}

#[test]
fn corrupted_document_can_be_deleted_and_its_deletion_is_read() {
    let store = create_store_with_corrupted_document(JSON_PATTERN);
    create_cursor(&store, 1);
    commit_write(&store, [Operation::delete("orders/250")]);
    assert_eq!(get_document(&store, "orders/250"), None);
    let deletion = read_changes(&store, 1, usize::MAX).pop().unwrap();
    assert!(deletion.is_deleted);
    assert_eq!(deletion.document.id, "Orders/250");
    assert_eq!(deletion.document.json, r#"{"@metadata":{"@collection":"Orders"}}"#);
}

#[test]
fn conditional_write_to_a_corrupted_document_compares_the_etag() {
    let store = create_store_with_corrupted_document(JSON_PATTERN);
    let other_change_vector = get_document(&store, "orders/0").unwrap().change_vector;
    let own_change_vector = other_change_vector.as_str().replacen("A:1-", "A:251-", 1);
    let write_with_precondition = |precondition| {
        let operation = build_put("orders/250", "Orders", 7).with_precondition(precondition);
        store.write(vec![operation]).wait()
    };
    for precondition in [Precondition::Absent, Precondition::Matches(other_change_vector)] {
        assert!(matches!(
            write_with_precondition(precondition),
            Err(Error::Conflict { .. })
        ));
    }
    write_with_precondition(build_precondition(&own_change_vector)).unwrap();
}

#[test]
fn command_that_reads_a_corrupted_row_fails_alone_and_is_not_replayed() {
    let (store, storage) = create_store_with_orders();
    create_cursor(&store, 1);
    let lease = store.claim_cursor(1).unwrap();
    // The receipt is long enough for a page of its own, which no opening caches.
    let batch = StagedBatch {
        id: 1,
        receipt: Some("receipt.".repeat(1000)),
        progress: Progress::default(),
    };
    commit_command(&store, Command::Stage(lease, batch));
    drop(store);
    let store = storage.open_store().unwrap();
    // The receipt becomes invalid UTF-8.
    storage.data.corrupt_occurrences(b"receipt.", 0x80);

    let sync_guard = storage.log.block_syncs();
    let write_document = |id| store.write(vec![build_put(id, "Orders", 7)]);
    let earlier_handles = ["a", "b", "c"].map(write_document);
    let failing_handle = store.submit(Command::Confirm(lease, 1));
    let later_handles = ["d", "e"].map(write_document);
    drop(sync_guard);
    assert!(matches!(failing_handle.wait(), Err(Error::Corrupted(_))));
    for handle in earlier_handles.into_iter().chain(later_handles) {
        handle.wait().unwrap();
    }
    assert_eq!(get_document_count(&store), 505);

    // Without the corruption, a replay of the failed command would remove the staged batch.
    let restarted_storage = storage.simulate_power_loss(&mut Rng::with_seed(1));
    restarted_storage.data.corrupt_occurrences(b"receipt\xae", 0x80);
    let restarted_store = restarted_storage.open_store().unwrap();
    assert_eq!(get_document_count(&restarted_store), 505);
    assert!(
        restarted_store
            .take_snapshot()
            .unwrap()
            .get_staged_batch(1)
            .unwrap()
            .is_some()
    );
}

#[test]
fn corrupted_document_becomes_a_dead_letter_and_the_others_are_published() {
    let (store, storage) = create_store_with_orders();
    // The corrupted document will be the oldest pending change, which the task's status reads.
    commit_write(
        &store,
        (0..250).map(|number| Operation::delete(format!("orders/{number}"))),
    );
    drop(store);
    let store = storage.open_store().unwrap();
    storage.data.corrupt_occurrences(JSON_PATTERN.as_bytes(), 1);
    let result = store.take_snapshot().unwrap().get_document("orders/250");
    assert!(matches!(result, Err(Error::Corrupted(_))), "{result:?}");

    let directory = TempDir::new().unwrap();
    let registry = Options::default().build_registry(directory.path()).unwrap();
    let database = Database::from_store("Shop", store, Arc::new(registry)).unwrap();
    let broker = Broker::get_shared();
    database
        .put_connection_string(ConnectionString::kafka("main", broker.get_address()))
        .unwrap();
    let topic = generate_topic_name("Orders");
    let task = build_etl_task(&topic, "loadToTOPIC(this)").into_disabled();
    let task_id = database.add_task(task).unwrap().task_id;
    assert_eq!(database.list_task_statuses().unwrap()[0].scripts[0].pending, 250);

    database.set_task_enabled(task_id, true).unwrap();
    assert_eq!(broker.wait_for_events(&topic, 249).len(), 249);
    let dead_letter = wait_until("a dead letter", || {
        database
            .list_dead_letters(task_id, None, 0, 10)
            .unwrap()
            .pop()
            .ok_or("the list is empty")
    });
    assert_eq!(dead_letter.document_id, "Orders/250");
    assert!(dead_letter.error.contains("checksum"), "{}", dead_letter.error);
}
