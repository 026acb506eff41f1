//! Checkpoints bound the log, and make the data file of an idle database complete.

use std::time::Duration;

use docflume_log::ALLOCATION_BYTES;
use docflume_store::{DataFile, Operation, Progress};
use docflume_tests::wait_until;
use fastrand::Rng;

use super::model::{build_model, build_puts, read_store};
use super::{
    build_padding, build_put, commit_write, confirm_progress, create_cursor, get_document_count, read_changes,
};
use crate::faulty_disk::{Fault, FaultyStorage};

/// Returns the index of the last entry in the data file, or `None` if the file needs no log.
fn read_checkpoint_index(storage: &FaultyStorage) -> Option<u64> {
    let copy = FaultyStorage::from_bytes(storage.data.copy_bytes(), Vec::new());
    let log_position = DataFile::open_on(copy.data).unwrap().get_log_position();
    log_position.map(|position| position.checkpoint_index)
}

#[test]
fn idle_database_needs_no_log_until_its_next_write() {
    let mut storage = FaultyStorage::create();
    storage.policy.idle_timeout = Duration::from_millis(20);
    let store = storage.open_store().unwrap();
    for round in 0..3 {
        commit_write(&store, build_puts(round));
        wait_until("a truncated log", || match storage.log.copy_bytes().len() as u64 {
            ALLOCATION_BYTES => Ok(()),
            log_bytes => Err(log_bytes),
        });
        let data_bytes = storage.simulate_power_loss(&mut Rng::with_seed(1)).data.copy_bytes();
        let copied_store = FaultyStorage::from_bytes(data_bytes, Vec::new()).open_store().unwrap();
        assert!(read_store(&copied_store) == build_model(round), "round {round}");
    }
}

#[test]
fn failed_checkpoint_of_an_idle_database_is_repeated() {
    let mut storage = FaultyStorage::create();
    let store = storage.open_store().unwrap();
    commit_write(&store, build_puts(0));
    storage = storage.simulate_power_loss(&mut Rng::with_seed(1));
    storage.policy.idle_timeout = Duration::from_millis(200);
    let _store = storage.open_store().unwrap();
    storage.data.inject_fault(Fault::SingleSync(0));
    wait_until("a truncated log", || match storage.log.copy_bytes().len() as u64 {
        ALLOCATION_BYTES => Ok(()),
        log_bytes => Err(log_bytes),
    });
    assert_eq!(read_checkpoint_index(&storage), None);
}

#[test]
fn checkpoint_is_written_at_the_limit_on_log_bytes_or_on_apply_time() {
    // The first entry assigns the database's id, and has one sector.
    for (max_log_bytes, max_apply_time, expected_index) in [
        (u64::MAX, Duration::MAX, 0),
        (25_000, Duration::MAX, 4),
        (u64::MAX, Duration::from_nanos(1), 5),
    ] {
        let mut storage = FaultyStorage::create();
        storage.policy.max_log_bytes = max_log_bytes;
        storage.policy.max_apply_time = max_apply_time;
        let store = storage.open_store().unwrap();
        for _ in 0..5 {
            commit_write(&store, [build_put("a", "C", build_padding(10_000))]);
        }
        assert_eq!(read_checkpoint_index(&storage), Some(expected_index));
    }
}

#[test]
fn files_stop_growing_under_an_outbox_load() {
    let mut storage = FaultyStorage::create();
    storage.policy.max_log_bytes = 400_000;
    let store = storage.open_store().unwrap();
    create_cursor(&store, 1);
    let run_round = |_| {
        commit_write(&store, vec![build_put("events/", "C", build_padding(2000)); 20]);
        let mut progress = Progress::default();
        for change in read_changes(&store, 1, usize::MAX) {
            progress.record_change_and_delete(change.origin);
        }
        confirm_progress(&store, 1, progress);
        store.get_file_bytes().unwrap()
    };
    let file_sizes = Vec::from_iter((0..200).map(run_round));
    assert_eq!(get_document_count(&store), 0);
    let (early_sizes, late_sizes) = file_sizes.split_at(50);
    assert!(late_sizes.iter().max() <= early_sizes.iter().max(), "{file_sizes:?}");
}

#[test]
fn closed_store_does_not_touch_the_log_of_its_successor() {
    let storage = FaultyStorage::create();
    let closed_store = storage.open_store().unwrap();
    closed_store.close();
    let store = storage.open_store().unwrap();
    commit_write(&store, build_puts(0));
    commit_write(&store, [Operation::delete("d/0")]);
    assert!(closed_store.compact().is_err());
    drop(closed_store);
    let restarted_store = storage
        .simulate_power_loss(&mut Rng::with_seed(1))
        .open_store()
        .unwrap();
    assert_eq!(get_document_count(&restarted_store), 499);
}
