//! The write queue stays bounded, and its writes invisible, while the disk is blocked.

use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Waker};
use std::time::Duration;

use docflume_store::{Error, Operation};
use docflume_tests::{block_on, wait_until};

use super::{build_padding, build_put, commit_write, create_disk_store, get_document, get_last_etag};

/// The number of 1 MiB writes that each test submits.
const WRITE_COUNT: u64 = 300;
/// The numbers of unawaited 1 MiB writes at which the queue throttles callers, and at which it rejects writes.
const THROTTLE_WRITE_COUNT: u64 = 64;
const MAX_WRITE_COUNT: usize = 256;

fn build_large_put() -> Operation {
    build_put("a", "C", build_padding(1 << 20))
}

#[track_caller]
fn assert_queue_full(error: &Error) {
    assert!(matches!(error, Error::QueueFull { .. }), "{error}");
    assert!(error.to_string().contains("write queue is full"), "{error}");
}

#[test]
fn write_is_invisible_until_it_is_synced() {
    let (store, storage) = create_disk_store();
    let sync_guard = storage.log.block_syncs();
    let handle = store.write(vec![build_put("a", "C", "\"marker\"")]);
    wait_until("the entry in the log file", || {
        let is_written = storage.log.copy_bytes().windows(6).any(|window| window == b"marker");
        is_written.then_some(()).ok_or("it is absent")
    });
    let unsynced_document = get_document(&store, "a");
    drop(sync_guard);
    assert_eq!(unsynced_document, None);
    handle.wait().unwrap();
    assert!(get_document(&store, "a").is_some());
}

#[test]
fn unawaited_writes_are_rejected_past_the_limit() {
    let (store, storage) = create_disk_store();
    let operation = build_large_put();
    let sync_guard = storage.log.block_syncs();
    let handles = Vec::from_iter((0..WRITE_COUNT).map(|_| store.write(vec![operation.clone()])));
    drop(sync_guard);
    let results = Vec::from_iter(handles.into_iter().map(|handle| handle.wait()));
    assert_eq!(results.iter().position(Result::is_err), Some(MAX_WRITE_COUNT));
    for result in &results[MAX_WRITE_COUNT..] {
        assert_queue_full(result.as_ref().unwrap_err());
    }
    commit_write(&store, [operation]);
    assert_eq!(get_last_etag(&store), MAX_WRITE_COUNT as u64 + 1);
}

#[test]
fn caller_that_drops_its_handles_is_throttled_and_loses_no_write() {
    let (store, storage) = create_disk_store();
    let operation = build_large_put();
    let submitted_count = AtomicU64::new(0);
    std::thread::scope(|scope| {
        let _sync_guard = storage.log.block_syncs();
        scope.spawn(|| {
            for _ in 0..WRITE_COUNT {
                let handle = store.write(vec![operation.clone()]);
                submitted_count.fetch_add(1, Ordering::SeqCst);
                drop(handle);
            }
        });
        wait_until("the throttle limit", || match submitted_count.load(Ordering::SeqCst) {
            THROTTLE_WRITE_COUNT.. => Ok(()),
            count => Err(count),
        });
        std::thread::sleep(Duration::from_millis(200));
        assert_eq!(submitted_count.load(Ordering::SeqCst), THROTTLE_WRITE_COUNT);
    });
    store.flush().unwrap();
    assert_eq!(get_last_etag(&store), WRITE_COUNT);
}

#[test]
fn awaited_writes_count_toward_the_limit_only_once_they_are_cancelled() {
    let (store, storage) = create_disk_store();
    let operation = build_large_put();
    let sync_guard = storage.log.block_syncs();
    let mut futures = Vec::new();
    for _ in 0..WRITE_COUNT {
        let mut future = store.write(vec![operation.clone()]).into_future();
        let poll_result = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert!(poll_result.is_pending());
        futures.push(future);
    }
    let last_future = futures.pop().unwrap();
    drop(futures);
    let rejected_handle = store.write(vec![operation]);
    drop(sync_guard);
    block_on(last_future).unwrap();
    assert_queue_full(&rejected_handle.wait().unwrap_err());
}
