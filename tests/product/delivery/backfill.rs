//! The transition from the existing documents to live changes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use docflume::{BackfillRequest, EtlStartFrom, Operation};
use docflume_tests::{Broker, Event};

use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, build_numbered_order, extract_numbers};

const DESCRIBE_CHANGE_SCRIPT: &str = "loadToTOPIC({ N: this.N, IsBackfill: getChange().IsBackfill })";

fn is_backfill(event: &Event) -> bool {
    event.parse_json()["IsBackfill"] == true
}

/// Increments `N` in random documents until `is_stopped`, and keeps the current values in `numbers`.
fn increment_random_documents(database: &TestDatabase, numbers: &mut [u64], is_stopped: &AtomicBool) {
    let mut random = fastrand::Rng::with_seed(1);
    while !is_stopped.load(Ordering::Relaxed) {
        // A few documents change often, so that they have several versions before the backfill reaches them.
        let index = if random.bool() {
            random.usize(..10)
        } else {
            random.usize(..numbers.len())
        };
        numbers[index] += 1;
        database
            .put(&format!("orders/{index}"), &build_numbered_order(numbers[index]))
            .unwrap();
    }
}

#[test]
fn backfill_under_concurrent_writes_has_no_gap_or_overlap() {
    const DOCUMENT_COUNT: usize = 6000;
    let database = TestDatabase::new();
    let build_put = |index| Operation::put(format!("orders/{index}"), &build_numbered_order(0)).unwrap();
    database
        .write((0..DOCUMENT_COUNT).map(build_put).collect())
        .wait()
        .unwrap();
    let mut last_numbers = vec![0; DOCUMENT_COUNT];
    let is_stopped = AtomicBool::new(false);
    let task_id = std::thread::scope(|scope| {
        scope.spawn(|| increment_random_documents(&database, &mut last_numbers, &is_stopped));
        let backfill_thread = scope.spawn(|| {
            let task_id = database.start_etl_task(DESCRIBE_CHANGE_SCRIPT);
            database.wait_for_status(task_id, "live changes after the backfill", |status| {
                status.messages_published > DOCUMENT_COUNT as u64 + 100
            });
            task_id
        });
        let backfill_result = backfill_thread.join();
        is_stopped.store(true, Ordering::Relaxed);
        backfill_result.unwrap()
    });

    let mut events_by_id: HashMap<String, Vec<Event>> = HashMap::new();
    for event in database.read_published_events(task_id) {
        events_by_id.entry(event.key.clone()).or_default().push(event);
    }
    for (index, last_number) in last_numbers.into_iter().enumerate() {
        let events = &events_by_id[&format!("orders/{index}")];
        let numbers = extract_numbers(events);
        assert_eq!(numbers, Vec::from_iter(numbers[0]..=last_number), "orders/{index}");
        assert_eq!(events.iter().rposition(is_backfill), Some(0), "orders/{index}");
    }
}

#[test]
fn task_that_starts_from_now_skips_existing_documents() {
    let database = TestDatabase::new();
    Broker::get_shared().create_topic(&database.topic, 1, &[]);
    database.put_orders(1..=3);
    let task = database
        .build_etl_task(COPY_NUMBER_SCRIPT)
        .with_start_from(EtlStartFrom::Now);
    let task_id = database.start_task(task.into_disabled());
    database.put("orders/2", &build_numbered_order(4)).unwrap();
    database.put_orders([5]);
    database.set_task_enabled(task_id, true).unwrap();
    assert_eq!(extract_numbers(&database.read_published_events(task_id)), [4, 5]);
}

#[test]
fn repeated_backfill_resends_its_selection_and_keeps_the_live_position() {
    let database = TestDatabase::new();
    Broker::get_shared().create_topic(&database.topic, 1, &[]);
    let task_id = database.start_etl_task(DESCRIBE_CHANGE_SCRIPT);
    database.put_orders([1, 2, 10]);
    database.wait_until_drained(task_id);
    let request = BackfillRequest {
        id_prefix: Some("orders/1".into()),
        ..BackfillRequest::default()
    };
    assert_eq!(database.backfill_task(task_id, &request).unwrap().count, 2);
    database.wait_until_drained(task_id);
    database.put_orders([3]);

    let events = database.read_published_events(task_id);
    assert_eq!(extract_numbers(&events), [1, 2, 10, 1, 10, 3]);
    let backfill_flags: Vec<_> = events.iter().map(is_backfill).collect();
    assert_eq!(backfill_flags, [false, false, false, true, true, false]);
}
