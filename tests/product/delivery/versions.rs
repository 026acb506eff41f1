//! Every committed version is published, with its previous version and the description of its change.

use std::sync::atomic::{AtomicU64, Ordering};

use docflume::Changes;
use docflume_tests::{Broker, Event};
use serde_json::{Value, json};

use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, build_numbered_order, extract_numbers};

/// Publishes the version 0 of a document, and writes the versions 1 to 300 while the task is paused.
fn publish_after_pause(changes: Option<Changes>) -> Vec<u64> {
    let mut database = TestDatabase::new();
    let mut task = database.build_etl_task(COPY_NUMBER_SCRIPT);
    task.changes = changes;
    let task_id = database.start_task(task);
    database.put("orders/1", &build_numbered_order(0)).unwrap();
    database.wait_until_drained(task_id);
    database.set_task_enabled(task_id, false).unwrap();
    for number in 1..=300 {
        database.put("orders/1", &build_numbered_order(number)).unwrap();
    }
    database.reopen();
    database.set_task_enabled(task_id, true).unwrap();
    let numbers = extract_numbers(&database.read_published_events(task_id));
    assert_eq!(database.get_script_status(task_id).retained_bytes, 0);
    numbers
}

#[test]
fn paused_task_publishes_every_version_by_default() {
    assert_eq!(publish_after_pause(None), Vec::from_iter(0..=300));
}

#[test]
fn paused_latest_state_task_publishes_only_the_last_version() {
    assert_eq!(publish_after_pause(Some(Changes::LatestState)), [0, 300]);
}

#[test]
fn every_version_of_concurrent_writers_follows_its_previous_version() {
    const WRITER_COUNT: usize = 4;
    const VERSION_COUNT: u64 = 1000;
    let database = TestDatabase::new();
    let task_id = database.start_etl_task("loadToTOPIC({ N: this.N, Previous: getPrevious()?.N ?? null })");
    let next_number = AtomicU64::new(0);
    let write_versions = || {
        let numbers = std::iter::repeat_with(|| next_number.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|&number| number < VERSION_COUNT) {
            database.put("orders/1", &build_numbered_order(number)).unwrap();
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..WRITER_COUNT {
            scope.spawn(write_versions);
        }
    });

    let events = database.read_published_events(task_id);
    let mut previous_number = Value::Null;
    for body in events.iter().map(Event::parse_json) {
        assert_eq!(body["Previous"], previous_number);
        previous_number = body["N"].clone();
    }
    let mut numbers = extract_numbers(&events);
    let stored_json = database.get("orders/1").unwrap().unwrap().json;
    assert_eq!(stored_json, build_numbered_order(*numbers.last().unwrap()));
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..VERSION_COUNT));
}

#[test]
fn previous_version_gives_the_key_of_a_tombstone() {
    let database = TestDatabase::new();
    Broker::get_shared().create_topic(&database.topic, 1, &[]);
    let script = "var previous = getPrevious();
        if (previous && (wasDeleted() || previous.N != this.N)) tombstoneToTOPIC({ PartitionKey: 'n' + previous.N });
        if (!wasDeleted()) loadToTOPIC({ N: this.N }, { PartitionKey: 'n' + this.N });";
    let task_id = database.start_task(database.build_etl_task(script).into_disabled());
    for number in [1, 1, 2] {
        database.put("orders/1", &build_numbered_order(number)).unwrap();
    }
    database.delete("orders/1").unwrap();
    database.set_task_enabled(task_id, true).unwrap();

    let events = database.read_published_events(task_id);
    let messages: Vec<_> = events
        .iter()
        .map(|event| (&*event.key, event.value.is_some()))
        .collect();
    let expected = [("n1", true), ("n1", true), ("n1", false), ("n2", true), ("n2", false)];
    assert_eq!(messages, expected);
}

#[test]
fn change_names_its_operation_and_its_transaction() {
    let database = TestDatabase::new();
    database.put_orders([1]);
    let task_id = database.start_etl_task("loadToTOPIC({ Change: getChange(), Deleted: wasDeleted() })");
    database.wait_until_drained(task_id);
    database.put_orders([1]);
    database.delete("orders/1").unwrap();
    database.put_orders([1]);

    let events = database.read_published_events(task_id);
    assert_eq!(events.len(), 4);
    for (index, operation) in ["Insert", "Update", "Delete", "Insert"].into_iter().enumerate() {
        let is_backfill = index == 0;
        // The id of a transaction is the change vector of its first change.
        let transaction_id = events[index].get_header("ce_id").filter(|_| !is_backfill);
        let expected = json!({ "Operation": operation, "IsBackfill": is_backfill, "TransactionId": transaction_id });
        assert_eq!(events[index].parse_json()["Change"], expected);
    }
}
