//! Injects failed writes, torn writes and read errors below the store, and compares its contents with a map.

use std::io::{self, ErrorKind};
use std::sync::mpsc;

use docflume_store::{Error, Operation};
use fastrand::Rng;

use super::model::{
    Model, build_model, build_puts, collect_collection_scan, generate_operations, read_snapshot, read_store,
};
use super::{
    build_padding, build_put, commit_write, create_cursor, create_disk_store, create_store_with_cold_cache,
    get_document,
};
use crate::faulty_disk::{Fault, FaultyStorage};

fn is_disk_full_error(error: &Error) -> bool {
    matches!(
        error,
        Error::Io {
            kind: ErrorKind::StorageFull,
            ..
        }
    ) && error.to_string().contains("No space left")
}

#[test]
fn no_acknowledged_write_is_lost_to_failed_or_torn_writes() {
    for seed in 0..25 {
        let mut rng = Rng::with_seed(seed);
        let mut storage = FaultyStorage::create();
        storage.policy.max_log_bytes = rng.u64(..200_000);
        let mut store = storage.open_store().unwrap();
        let mut acknowledged_model = Model::new();
        let mut open_snapshots = Vec::new();
        for _ in 0..8 {
            if rng.bool() {
                open_snapshots.push((store.take_snapshot().unwrap(), acknowledged_model.clone()));
            }
            storage.fail_after(rng.u64(..120));
            let mut attempted_model = acknowledged_model.clone();
            let error = loop {
                match store.write(generate_operations(&mut rng, &mut attempted_model)).wait() {
                    Ok(_) => acknowledged_model = attempted_model.clone(),
                    Err(error) => break error,
                }
            };
            assert!(is_disk_full_error(&error), "seed {seed}: {error:?}");
            if rng.bool() {
                for (snapshot, expected) in open_snapshots.drain(..) {
                    assert!(read_snapshot(&snapshot) == expected, "seed {seed}");
                }
                storage = storage.simulate_power_loss(&mut rng);
                store = storage.open_store().unwrap();
            } else {
                storage.clear_faults();
                commit_write(&store, []);
            }
            let actual = read_store(&store);
            assert!(actual == acknowledged_model || actual == attempted_model, "seed {seed}");
            acknowledged_model = actual;
        }
    }
}

#[test]
fn full_disk_serves_reads_and_recovers_without_a_restart() {
    for is_log_full in [false, true] {
        let (store, storage) = create_disk_store();
        let full_disk = if is_log_full { &storage.log } else { &storage.data };
        full_disk.inject_fault(Fault::Growth);
        let write_document = |number: usize, length| {
            let operation = build_put(&number.to_string(), "C", build_padding(length));
            store.write(vec![operation]).wait()
        };
        let acknowledged_count = (0..).find(|number| write_document(*number, 3000).is_err()).unwrap();
        let error = write_document(acknowledged_count, 300_000).unwrap_err();
        assert!(is_disk_full_error(&error), "{error:?}");
        assert_eq!(read_store(&store).len(), acknowledged_count);
        storage.clear_faults();
        write_document(acknowledged_count, 300_000).unwrap();
        assert_eq!(read_store(&store).len(), acknowledged_count + 1);
    }
}

#[test]
fn log_that_cannot_grow_reuses_its_space_after_a_failed_write() {
    let (store, storage) = create_disk_store();
    storage.log.inject_fault(Fault::Growth);
    let write_document = || store.write(vec![build_put("a", "C", build_padding(30_000))]).wait();
    while write_document().is_ok() {}
    write_document().unwrap();
}

#[test]
fn failing_checkpoints_bound_the_log_and_lose_no_write() {
    let mut storage = FaultyStorage::create();
    storage.policy.max_log_bytes = 50_000;
    let store = storage.open_store().unwrap();
    storage.data.inject_fault(Fault::Write);
    let write_document = |number: usize| {
        let operation = build_put(&number.to_string(), "C", build_padding(10_000));
        store.write(vec![operation]).wait()
    };
    let results = Vec::from_iter((0..10).map(|number| write_document(number).is_ok()));
    assert_eq!(results, Vec::from_iter((0..10).map(|number| number < 5)));
    assert_eq!(read_store(&store).len(), 5);

    // A restart on the full disk replays the log in memory.
    drop(store);
    let store = storage.open_store().unwrap();
    assert_eq!(read_store(&store).len(), 5);
    storage.clear_faults();
    commit_write(&store, [build_put("a", "C", 1)]);
    assert_eq!(read_store(&store).len(), 6);
}

#[test]
fn write_that_reaches_only_the_log_is_acknowledged_visible_and_notified() {
    let (store, storage) = create_disk_store();
    create_cursor(&store, 1);
    let (sender, notifications) = mpsc::channel();
    store.get_store().watch_cursor(1, move || sender.send(()).unwrap());
    storage.data.inject_fault(Fault::Growth);
    let data_bytes = store.get_store().get_file_bytes().unwrap();
    commit_write(&store, [build_put("a", "C", build_padding(data_bytes as usize))]);
    assert_eq!(notifications.try_recv(), Ok(()));
    assert!(get_document(&store, "a").is_some());
    assert_eq!(store.get_store().get_file_bytes(), Ok(data_bytes));
}

#[test]
fn write_whose_sync_fails_is_invisible_and_does_not_change_later_writes() {
    // The larger write is synced by a second thread first.
    for (seed, length) in (0..10).zip([1, 1 << 20].into_iter().cycle()) {
        let (store, storage) = create_disk_store();
        storage.log.inject_fault(Fault::SingleSync(0));
        let failed_put = build_put("users|", "C", build_padding(length));
        assert!(store.write(vec![failed_put]).wait().is_err());
        assert_eq!(get_document(&store, "users/1"), None);
        let results = commit_write(&store, [build_put("users|", "C", 2)]);
        assert_eq!(results[0].get_id(), "users/1");
        let restarted_store = storage
            .simulate_power_loss(&mut Rng::with_seed(seed))
            .open_store()
            .unwrap();
        assert!(read_store(&restarted_store) == read_store(&store), "seed {seed}");
    }
}

#[test]
fn failed_checkpoint_sync_is_followed_by_a_replay_before_any_read() {
    for sync_index in 0..2 {
        let (store, storage) = create_disk_store();
        commit_write(&store, build_puts(1));
        storage.data.inject_fault(Fault::SingleSync(sync_index));
        assert!(store.get_store().write_checkpoint().is_err());
        assert!(read_store(&store) == build_model(1));
        store.close();
        let restarted_store = storage
            .simulate_power_loss(&mut Rng::with_seed(1))
            .open_store()
            .unwrap();
        assert!(read_store(&restarted_store) == build_model(1));
    }
}

#[test]
fn reads_continue_after_compaction_fails_on_a_full_disk() {
    let (store, storage) = create_store_with_cold_cache(build_puts(0));
    let expected = build_model(0);
    storage.inject_fault(Fault::Write);
    let error = store.compact().unwrap_err();
    assert!(is_disk_full_error(&error), "{error:?}");
    assert!(read_store(&store) == expected);
    assert!(store.write(vec![build_put("new", "C", 1)]).wait().is_err());
    assert!(read_store(&store) == expected);
    storage.clear_faults();
    store.compact().unwrap();
    assert!(read_store(&store) == expected);
}

#[test]
fn compaction_that_fails_at_any_step_recovers_without_a_write() {
    for operation_count in (0..).map(|step: u64| step * step) {
        let (store, storage) = create_store_with_cold_cache(build_puts(0));
        let mut deleted_documents = build_model(0);
        let expected = deleted_documents.split_off("d/4");
        commit_write(&store, deleted_documents.keys().map(Operation::delete));
        storage.fail_after(operation_count);
        let result = store.compact();
        storage.clear_faults();
        assert!(read_store(&store) == expected, "operation_count {operation_count}");
        if result.is_ok() {
            assert!(operation_count > 4);
            return;
        }
    }
}

#[test]
fn reads_recover_from_a_read_error_without_a_write() {
    let (store, storage) = create_store_with_cold_cache(build_puts(0));
    storage.inject_fault(Fault::ReadAfter(0));
    let error = store
        .take_snapshot()
        .and_then(|snapshot| snapshot.get_document("d/250"))
        .unwrap_err();
    assert!(matches!(error, Error::Io { .. }), "{error}");
    storage.clear_faults();
    assert!(read_store(&store) == build_model(0));
}

#[test]
fn snapshot_stays_valid_across_failed_writes_and_later_commits() {
    let (store, storage) = create_store_with_cold_cache(build_puts(0));
    let expected = build_model(0);
    let snapshot = store.take_snapshot().unwrap();
    let collection_scan = store
        .take_snapshot()
        .unwrap()
        .scan_collection("C", 0..u64::MAX)
        .unwrap();
    commit_write(&store, [build_put("d/0", "C", 1)]);
    for round in 1..4 {
        storage.inject_fault(Fault::Write);
        assert!(store.get_store().write_checkpoint().is_err());
        for _ in 0..3 {
            assert!(store.write(vec![build_put("failed", "C", 1)]).wait().is_err());
            assert_eq!(get_document(&store, "failed"), None);
        }
        storage.clear_faults();
        commit_write(&store, build_puts(round));
        commit_write(&store, build_puts(round));
        store.get_store().write_checkpoint().unwrap();
    }
    commit_write(&store, expected.keys().map(Operation::delete));
    // Checkpoints let redb truncate the file.
    for _ in 0..10 {
        store.get_store().write_checkpoint().unwrap();
    }
    assert!(read_snapshot(&snapshot) == expected);
    assert!(collect_collection_scan(collection_scan) == expected);
}

#[test]
fn writer_panic_is_not_reported_as_corruption() {
    let (store, storage) = create_disk_store();
    storage.log.inject_fault(Fault::SyncPanic);
    let error = store.write(vec![build_put("a", "C", 1)]).wait().unwrap_err();
    assert_eq!(
        error.to_string(),
        "internal error in the store: injected panic in a sync"
    );
    commit_write(&store, [build_put("a", "C", 2)]);
}

#[test]
fn write_that_panics_while_it_is_applied_fails_and_is_not_replayed() {
    let (store, storage) = create_store_with_cold_cache(build_puts(0));
    commit_write(&store, [build_put("before", "C", 1)]);
    storage.data.inject_fault(Fault::ReadPanic);
    let result = store.write_and_wait(vec![Operation::delete("d/250")]);
    assert_eq!(result, Err(Error::Internal("injected panic in a read".into())));
    commit_write(&store, [build_put("after", "C", 1)]);
    let restarted_store = storage
        .simulate_power_loss(&mut Rng::with_seed(1))
        .open_store()
        .unwrap();
    assert_eq!(read_store(&store).len(), 502);
    assert!(read_store(&restarted_store) == read_store(&store));
}

#[test]
fn checkpoint_that_panics_loses_no_write() {
    let (store, storage) = create_disk_store();
    commit_write(&store, build_puts(0));
    storage.data.inject_fault(Fault::SyncPanic);
    assert!(matches!(store.get_store().write_checkpoint(), Err(Error::Internal(_))));
    assert!(read_store(&store) == build_model(0));
    commit_write(&store, build_puts(1));
}

#[test]
fn read_error_while_opening_is_not_reported_as_corruption() {
    let (store, storage) = create_store_with_cold_cache(build_puts(0));
    drop(store);
    let expected = Error::from(io::Error::from_raw_os_error(libc::EIO));
    assert!(matches!(&expected, Error::Io { message, .. } if message.contains("os error 5")));
    for offset in [0, 4096, 100_000] {
        storage.inject_fault(Fault::ReadAfter(offset));
        assert_eq!(storage.open_store().err().as_ref(), Some(&expected), "offset {offset}");
    }
}
