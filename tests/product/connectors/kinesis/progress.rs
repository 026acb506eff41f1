//! Expired records, and the end of a shard.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;

use docflume::{ConnectionString, ErrorCode, Health, KinesisTask, StartPosition};
use docflume_tests::{ApiKey, Broker, InjectedFault, KINESIS, Proxy, wait_until};
use serde_json::{Value, json};

use super::support::{
    KinesisReply, assert_in_order_by_key, connect_through_proxy, connect_to_mock, create_stream, forward_request,
    put_numbers, split_first_shard,
};
use crate::test_database::TestDatabase;

const STREAM_AGE_HOURS: u32 = 48;
/// A split at this hash key routes practically all records to the second child.
const LOW_HASH_KEY: u128 = 9;

fn subtract_hours(timestamp: &mut Value, hours: u32) {
    *timestamp = json!(timestamp.as_f64().unwrap() - Duration::from_hours(hours.into()).as_secs_f64());
}

/// If `reply` has a stream's summary, makes the stream `STREAM_AGE_HOURS` old and sets its retention.
fn backdate_stream(reply: &mut KinesisReply, retention_hours: u32) {
    if let Some(summary) = reply.body.get_mut("StreamDescriptionSummary") {
        summary["RetentionPeriodHours"] = json!(retention_hours);
        subtract_hours(&mut summary["StreamCreationTimestamp"], STREAM_AGE_HOURS);
    }
}

fn backdate_records(reply: &mut KinesisReply, age_hours: u32) {
    for record in reply.get_records_mut() {
        subtract_hours(&mut record["ApproximateArrivalTimestamp"], age_hours);
    }
}

/// Starts on a two-day-old stream whose records are `record_age_hours` old, while Kafka accepts no message. Then twelve
/// hours pass, which a shorter retention simulates, and Kafka recovers. Returns the errors of the dead letters.
fn recover_after_twelve_hours(record_age_hours: u32) -> Vec<String> {
    let proxy = Proxy::start(Broker::get_shared());
    let database = TestDatabase::with_broker_address(&proxy.get_address()).with_single_partition();
    let task = create_stream(&database, 2);
    let retention_hours = Arc::new(AtomicU32::new(24));
    let shared_retention_hours = retention_hours.clone();
    connect_through_proxy(&database, move |_, reply| {
        backdate_stream(reply, shared_retention_hours.load(Relaxed));
        backdate_records(reply, record_age_hours);
    });
    put_numbers(&database, 0..5);
    proxy.inject_fault(InjectedFault::DropRequest(ApiKey::Produce));
    let task_id = database.start_task(task);
    proxy.wait_for_fault();
    database.set_task_enabled(task_id, false).unwrap();
    retention_hours.store(12, Relaxed);
    proxy.clear_fault();
    database.set_task_enabled(task_id, true).unwrap();
    assert_in_order_by_key(&database, 0..5);
    // A later record is confirmed after any dead letter.
    put_numbers(&database, 5..6);
    database.wait_for_records(task_id, 6 + u64::from(record_age_hours > 12));
    let dead_letters = database.list_dead_letters(task_id, None, 0, 10).unwrap();
    dead_letters.into_iter().map(|dead_letter| dead_letter.error).collect()
}

#[test]
fn backlog_that_expires_before_the_first_delivery_is_reported() {
    let errors = recover_after_twelve_hours(23);
    assert!(
        matches!(&errors[..], [error] if error.contains("before they were read")),
        "{errors:?}"
    );
}

#[test]
fn old_stream_with_recent_records_reports_no_expiry() {
    assert_eq!(recover_after_twelve_hours(0), [""; 0]);
}

/// Starts a task on a two-day-old stream with a closed parent shard, whose end causes a second listing before any shard
/// has reported its progress. That listing has `later_retention_hours`. `edit_peek` changes the reply to each request
/// for the oldest record of a shard.
fn start_on_old_stream(database: &TestDatabase, edit_peek: fn(&mut KinesisReply), later_retention_hours: u32) -> u64 {
    let task = create_stream(database, 1);
    put_numbers(database, 0..5);
    split_first_shard(database, LOW_HASH_KEY);
    let retention_hours = AtomicU32::new(24);
    connect_to_mock(database, move |action, request| {
        let mut reply = forward_request(action, &request);
        backdate_stream(&mut reply, retention_hours.load(Relaxed));
        if action == "GetRecords" && request.get("Limit").is_some() {
            edit_peek(&mut reply);
        } else if reply.get_records_mut().len() == 5 {
            // Unlike kinesalite, AWS can end the parent in the reply that has its last records.
            let key_range = json!({ "StartingHashKey": "0", "EndingHashKey": "8" });
            let child = json!({ "ShardId": "shardId-000000000001", "ParentShards": [], "HashKeyRange": key_range });
            reply.body = json!({ "Records": reply.body["Records"], "ChildShards": [child] });
            retention_hours.store(later_retention_hours, Relaxed);
        }
        reply
    });
    let task_id = database.start_task(task);
    assert_in_order_by_key(database, 0..5);
    task_id
}

/// Asserts that a new task creates no dead letter, unless an hour passes before it has read each shard.
fn assert_expiry_requires_delay(edit_peek: fn(&mut KinesisReply)) {
    let healthy_database = TestDatabase::new();
    let task_id = start_on_old_stream(&healthy_database, edit_peek, 24);
    // A later record is confirmed after any dead letter.
    put_numbers(&healthy_database, 5..6);
    assert_eq!(healthy_database.wait_for_records(task_id, 6).parked, 0);
    assert_in_order_by_key(&healthy_database, 0..6);

    let delayed_database = TestDatabase::new();
    let task_id = start_on_old_stream(&delayed_database, edit_peek, 23);
    delayed_database.wait_for_dead_letters(task_id, &["before they were read"]);
}

#[test]
fn new_task_whose_peek_is_throttled_reports_no_expiry() {
    assert_expiry_requires_delay(|reply| *reply = KinesisReply::for_error("ProvisionedThroughputExceededException"));
}

#[test]
fn new_task_whose_peek_is_empty_at_the_trim_horizon_reports_no_expiry() {
    assert_expiry_requires_delay(|reply| {
        reply.body["Records"] = json!([]);
        reply.body["MillisBehindLatest"] = json!(Duration::from_hours(24).as_millis());
    });
}

#[test]
fn new_task_whose_oldest_record_is_at_the_trim_horizon_reports_no_expiry() {
    assert_expiry_requires_delay(|reply| backdate_records(reply, 24));
}

#[test]
fn reply_without_an_iterator_does_not_end_an_open_shard() {
    const EDITED_REPLY_COUNT: usize = 4;
    let database = TestDatabase::new();
    let task = create_stream(&database, 1);
    let reply_count = Arc::new(AtomicUsize::new(0));
    let shared_reply_count = reply_count.clone();
    connect_through_proxy(&database, move |action, reply| {
        if action == "GetRecords" && shared_reply_count.fetch_add(1, Relaxed) < EDITED_REPLY_COUNT {
            reply.body.as_object_mut().unwrap().remove("NextShardIterator");
        }
    });
    put_numbers(&database, 0..5);
    let task_id = database.start_task(task);
    wait_until("an unedited reply", || {
        let count = reply_count.load(Relaxed);
        if count > EDITED_REPLY_COUNT { Ok(()) } else { Err(count) }
    });
    put_numbers(&database, 5..10);
    database.wait_for_records(task_id, 10);
    assert_in_order_by_key(&database, 0..10);
}

#[test]
fn reply_without_an_iterator_does_not_end_a_closed_shard_before_its_last_record() {
    let database = TestDatabase::new();
    let task = create_stream(&database, 1);
    put_numbers(&database, 0..10);
    split_first_shard(&database, LOW_HASH_KEY);
    put_numbers(&database, 10..15);
    let reply_count = AtomicUsize::new(0);
    connect_through_proxy(&database, move |_, reply| {
        let records = reply.get_records_mut();
        if records.len() == 10 && reply_count.fetch_add(1, Relaxed) == 0 {
            reply.body = json!({ "Records": records[..3] });
        }
    });
    assert_eq!(database.read_published_events(database.start_task(task)).len(), 15);
    assert_in_order_by_key(&database, 0..15);
}

#[test]
fn record_without_a_partition_key_is_published_under_its_id() {
    let database = TestDatabase::new();
    let task = create_stream(&database, 1);
    connect_through_proxy(&database, |_, reply| {
        for record in reply.get_records_mut() {
            record.as_object_mut().unwrap().remove("PartitionKey");
        }
    });
    put_numbers(&database, 0..1);
    let key = database.read_published_events(database.start_task(task)).remove(0).key;
    assert!(
        key.starts_with(&format!("{}/shardId-000000000000/", database.topic)),
        "{key}"
    );
}

#[test]
fn start_position_is_stored_while_kafka_is_unreachable() {
    let unresponsive_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let database = TestDatabase::with_broker_address(&unresponsive_listener.local_addr().unwrap().to_string());
    database
        .put_connection_string(KINESIS.build_connection_string())
        .unwrap();
    let task_id = database.start_task(KinesisTask {
        start_position: StartPosition::Latest,
        ..create_stream(&database, 1)
    });
    let status = database.wait_for_status(task_id, "a failure", |status| status.health == Health::Failing);
    assert_eq!(status.last_error.unwrap().code, ErrorCode::KafkaUnreachable);
    put_numbers(&database, 0..5);
    let reachable_connection = ConnectionString::kafka("main", Broker::get_shared().get_address());
    database.put_connection_string(reachable_connection).unwrap();
    database.wait_for_records(task_id, 5);
    assert_in_order_by_key(&database, 0..5);
}
