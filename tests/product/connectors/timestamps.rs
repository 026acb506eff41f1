//! The timestamps that records get from the clock of their node.

use chrono::{DateTime, Utc};

use super::sink::start_sink_task;
use crate::test_database::TestDatabase;

/// The id is generated from the timestamp of the record.
const STORE_READ_TIME_SCRIPT: &str = "put('reads/', { Millis: Math.floor(lastModified(this)) })";

fn parse_time(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

fn list_read_times(database: &TestDatabase) -> Vec<DateTime<Utc>> {
    let snapshot = database.take_snapshot().unwrap();
    let mut read_times = Vec::new();
    for document in snapshot.scan_prefix("reads/", None).unwrap() {
        let json = database.get_document_json(&document.unwrap().id);
        read_times.extend(DateTime::from_timestamp_millis(json["Millis"].as_i64().unwrap()));
    }
    read_times
}

#[test]
fn clock_of_one_node_does_not_affect_another_in_the_same_process() {
    for time in ["2040-01-01T00:00:00Z", "2020-01-01T00:00:00Z"].map(parse_time) {
        let mut database = TestDatabase::new();
        database.reopen_at_time(time);
        database.send_values(["{}"]);
        database.wait_for_records(start_sink_task(&database, STORE_READ_TIME_SCRIPT), 1);
        assert_eq!(list_read_times(&database), [time]);
    }
}

#[test]
fn generated_id_is_not_reused_after_a_restart_with_the_clock_set_back() {
    let time = parse_time("2030-01-01T00:00:00Z");
    let mut database = TestDatabase::new();
    let task_id = start_sink_task(&database, STORE_READ_TIME_SCRIPT);
    for _ in 0..2 {
        database.reopen_at_time(time);
        database.send_values(["{}"]);
        database.wait_for_records(task_id, 1);
    }
    assert_eq!(list_read_times(&database), [time, time]);
}
