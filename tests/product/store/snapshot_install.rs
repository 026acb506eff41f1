//! Installs a snapshot into an open database.

use std::fs;

use docflume::ErrorCode;
use docflume_pipeline::DurableStore;
use docflume_store::Operation;
use fastrand::Rng;

use super::model::{read_snapshot, read_store};
use super::{build_put, commit_write, create_disk_store, get_document};
use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, UNREACHABLE_ADDRESS, extract_sorted_numbers};

/// Returns a store in which the collection `C` has another id than in a store that has only `C`.
fn create_source() -> DurableStore {
    let source = DurableStore::create_in_memory().unwrap();
    commit_write(&source, [build_put("other", "Other", 1)]);
    commit_write(&source, [Operation::delete("other"), build_put("new", "C", 2)]);
    source
}

#[test]
fn install_replaces_the_contents_and_the_id_and_keeps_open_snapshots() {
    let source = create_source();
    let (store, _storage) = create_disk_store();
    commit_write(&store, [build_put("old", "C", 1)]);
    let old_model = read_store(&store);
    let old_snapshot = store.take_snapshot().unwrap();
    store.install_snapshot(&source.take_snapshot().unwrap()).unwrap();

    assert_eq!(read_snapshot(&old_snapshot), old_model);
    assert_eq!(read_store(&store), read_store(&source));
    assert_eq!(store.get_database_id(), source.get_database_id());
    for store in [&store, &source] {
        commit_write(store, [build_put("later/", "C", 3)]);
    }
    assert_eq!(read_store(&store), read_store(&source));
}

#[test]
fn change_vectors_do_not_repeat_after_an_older_snapshot_is_installed() {
    let (store, _storage) = create_disk_store();
    let empty_source = DurableStore::create_in_memory().unwrap();
    let first_results = commit_write(&store, [build_put("a", "C", 1)]);
    store.install_snapshot(&empty_source.take_snapshot().unwrap()).unwrap();
    assert_eq!(get_document(&store, "a"), None);
    let second_results = commit_write(&store, [build_put("a", "C", 2)]);
    assert_ne!(
        first_results[0].get_change_vector(),
        second_results[0].get_change_vector()
    );
}

#[test]
fn install_that_fails_at_any_write_or_sync_leaves_the_old_contents_or_the_new() {
    let source = create_source();
    let new_model = read_store(&source);
    for operation_count in 0.. {
        let (store, storage) = create_disk_store();
        commit_write(&store, [build_put("old", "C", 1)]);
        let old_model = read_store(&store);
        storage.fail_after(operation_count);
        let result = store.install_snapshot(&source.take_snapshot().unwrap());
        storage.clear_faults();
        let mut rng = Rng::with_seed(operation_count);
        let restarted_store = storage.simulate_power_loss(&mut rng).open_store().unwrap();
        for actual in [read_store(&restarted_store), read_store(&store)] {
            assert!(
                actual == new_model || (result.is_err() && actual == old_model),
                "{operation_count}: {actual:?}"
            );
        }

        commit_write(&store, [build_put("later", "C", 3)]);
        let restarted_store = storage.simulate_power_loss(&mut rng).open_store().unwrap();
        assert_eq!(read_store(&restarted_store), read_store(&store), "{operation_count}");
        if result.is_ok() {
            assert!(operation_count > 4);
            return;
        }
    }
}

#[test]
fn installed_tasks_run_from_their_positions() {
    let original = TestDatabase::new();
    let task_id = original.start_etl_task(COPY_NUMBER_SCRIPT);
    original.put_orders(0..3);
    original.wait_until_drained(task_id);
    let backup_path = original.directory.path().join("backup");
    original.back_up(&backup_path).unwrap();
    original.close();
    let backup_bytes = fs::read(&backup_path).unwrap();

    let mut target = TestDatabase::new();
    target.start_etl_task(COPY_NUMBER_SCRIPT);
    target.put_orders([100]);
    target.install_snapshot(&backup_path).unwrap();
    assert!(
        fs::read(&backup_path).unwrap() == backup_bytes,
        "the backup was modified"
    );
    assert_eq!(target.get_id(), original.get_id());
    assert_eq!(target.get("orders/100").unwrap(), None);
    target.topic = original.topic.clone();
    target.put_orders(3..5);
    assert_eq!(
        extract_sorted_numbers(&target.read_published_events(task_id)),
        [0, 1, 2, 3, 4]
    );
}

#[test]
fn corrupted_backup_is_rejected_and_changes_nothing() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    database.put_orders([1]);
    let backup_path = database.directory.path().join("backup");
    fs::write(&backup_path, "junk").unwrap();
    let diagnostic = database.install_snapshot(&backup_path).unwrap_err().to_diagnostic();
    assert_eq!(diagnostic.code, ErrorCode::Corrupted);
    assert!(
        diagnostic.message.contains(backup_path.to_str().unwrap()),
        "{}",
        diagnostic.message
    );
    assert!(database.get("orders/1").unwrap().is_some());
}
