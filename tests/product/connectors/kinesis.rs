//! Kinesis tasks, against the emulator kinesalite: resharding, start positions, throttling and replaced streams.

mod aggregates;
mod progress;
mod support;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use docflume::{ErrorCode, KinesisTask, StartPosition};
use docflume_tests::{Broker, KINESIS, wait_until};
use serde_json::json;

use self::support::{
    HASH_KEY_MIDPOINT, KinesisReply, assert_in_order_by_key, connect_through_proxy, connect_to_mock, create_stream,
    forward_request, put_numbers, split_first_shard,
};
use crate::test_database::TestDatabase;

/// The timestamps of kinesalite have a resolution of one second.
fn wait_for_next_timestamp() {
    std::thread::sleep(Duration::from_millis(1100));
}

fn replace_stream(database: &TestDatabase) {
    wait_for_next_timestamp();
    let request = json!({ "StreamName": database.topic });
    forward_request("DeleteStream", &request);
    wait_until("the deletion of the stream", || {
        match forward_request("DescribeStream", &request).status {
            400 => Ok(()),
            status => Err(status),
        }
    });
    create_stream(database, 1);
}

#[test]
fn records_are_published_unchanged_and_in_order_across_a_split_and_a_merge() {
    let mut database = TestDatabase::with_service(&KINESIS);
    let task = create_stream(&database, 1);
    put_numbers(&database, 0..30);
    split_first_shard(&database, HASH_KEY_MIDPOINT);
    put_numbers(&database, 30..60);
    let task_id = database.start_task(task);
    database.wait_for_records(task_id, 60);

    put_numbers(&database, 60..90);
    let merge_request = json!({
        "StreamName": database.topic,
        "ShardToMerge": "shardId-000000000001",
        "AdjacentShardToMerge": "shardId-000000000002",
    });
    KINESIS.change_stream("MergeShards", merge_request);
    put_numbers(&database, 90..120);
    database.wait_for_records(task_id, 120);

    database.reopen();
    let binary_value = &b"\0\xff\n"[..];
    KINESIS.put_records(&database.topic, [("raw".into(), binary_value)]);
    database.wait_for_records(task_id, 1);
    assert_in_order_by_key(&database, 0..120);
    let events = Broker::get_shared().read_events(&database.topic);
    let binary_event = events.iter().find(|event| event.key == "raw").unwrap();
    assert_eq!(binary_event.binary_value, binary_value);
    assert_eq!(binary_event.headers, []);
}

#[test]
fn start_position_latest_refers_to_the_first_start_even_after_a_pause() {
    let database = TestDatabase::with_service(&KINESIS);
    let task = KinesisTask {
        start_position: StartPosition::Latest,
        ..create_stream(&database, 1)
    };
    put_numbers(&database, 0..5);
    wait_for_next_timestamp();
    let task_id = database.start_task(task);
    database.wait_until_drained(task_id);
    database.set_task_enabled(task_id, false).unwrap();
    wait_for_next_timestamp();
    put_numbers(&database, 5..10);
    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_records(task_id, 5);
    assert_in_order_by_key(&database, 5..10);
}

#[test]
fn missing_stream_and_invalid_start_time_are_rejected_with_their_settings() {
    let database = TestDatabase::with_service(&KINESIS);
    let task = create_stream(&database, 1);
    let missing_stream_task = KinesisTask {
        stream: "none".into(),
        ..task.clone()
    };
    let diagnostic = database.assert_task_rejected(missing_stream_task, "ResourceNotFoundException");
    assert_eq!(diagnostic.code, ErrorCode::ServiceError);
    assert_eq!(diagnostic.setting.as_deref(), Some("Stream"));

    let timestamp_task = KinesisTask {
        start_position: StartPosition::AtTimestamp,
        ..task
    };
    let diagnostic = database.assert_task_rejected(timestamp_task.clone(), "if and only if");
    assert_eq!(diagnostic.setting.as_deref(), Some("StartTime"));
    let future_task = KinesisTask {
        start_time: Some("2999-01-01T00:00:00Z".parse().unwrap()),
        ..timestamp_task
    };
    database.assert_task_rejected(future_task, "in the future");
}

#[test]
fn throttling_expired_iterators_and_pagination_cause_no_delivery_error() {
    let database = TestDatabase::new();
    let task = create_stream(&database, 2);
    let read_times = Arc::new(Mutex::new(Vec::new()));
    let shared_read_times = read_times.clone();
    let stream = database.topic.clone();
    connect_to_mock(&database, move |action, mut request| {
        if action == "ListShards" {
            let is_second_page = request.get("NextToken").is_some();
            assert!(
                !is_second_page || request.get("StreamName").is_none(),
                "AWS rejects a request with both NextToken and StreamName"
            );
            let mut reply = forward_request(action, &json!({ "StreamName": stream }));
            let shard = reply.body["Shards"][usize::from(is_second_page)].take();
            reply.body = json!({ "Shards": [shard], "NextToken": (!is_second_page).then_some("next") });
            return reply;
        }
        // A request with a limit only peeks at the age of the backlog.
        if action == "GetRecords" && request.get("Limit").is_none() {
            let mut read_times = shared_read_times.lock().unwrap();
            read_times.push(Instant::now());
            match read_times.len() {
                1 | 2 | 7 => return KinesisReply::for_error("ProvisionedThroughputExceededException"),
                5 | 6 | 10 => return KinesisReply::for_error("ExpiredIteratorException"),
                _ => request["Limit"] = 4.into(),
            }
        }
        forward_request(action, &request)
    });
    put_numbers(&database, 0..40);
    let status = database.wait_for_records(database.start_task(task), 40);
    assert_eq!(status.delivery_errors, 0);
    assert_in_order_by_key(&database, 0..40);
    let read_times = read_times.lock().unwrap();
    assert!(read_times.len() > 10);
    assert!(read_times[2] - read_times[0] >= Duration::from_secs(1));
}

#[test]
fn task_test_names_the_denied_action() {
    let database = TestDatabase::new();
    let denied_action = Arc::new(Mutex::new(""));
    let shared_denied_action = denied_action.clone();
    connect_through_proxy(&database, move |action, reply| {
        if action == *shared_denied_action.lock().unwrap() {
            *reply = KinesisReply::for_error("AccessDeniedException");
            reply.body["message"] = action.into();
        }
    });
    let task_id = database.start_task(create_stream(&database, 1).into_disabled());
    for action in ["DescribeStreamSummary", "ListShards"] {
        *denied_action.lock().unwrap() = action;
        let errors = database.test_task(task_id).unwrap().problems;
        assert!(
            errors.iter().any(|error| error.contains(action)),
            "{action}: {errors:?}"
        );
    }
}

#[test]
fn records_read_before_a_replacement_is_detected_are_not_resent() {
    let database = TestDatabase::new();
    let reply_lock = Arc::new(Mutex::new(()));
    let shared_reply_lock = reply_lock.clone();
    connect_through_proxy(&database, move |_, _| drop(shared_reply_lock.lock()));
    let task_id = database.start_task(create_stream(&database, 1));
    put_numbers(&database, 0..5);
    database.wait_for_records(task_id, 5);
    {
        // Blocking the replies keeps the task from observing that the stream is missing.
        let _guard = reply_lock.lock().unwrap();
        replace_stream(&database);
    }
    put_numbers(&database, 5..10);
    database.wait_for_records(task_id, 10);
    database.set_task_enabled(task_id, false).unwrap();
    database.set_task_enabled(task_id, true).unwrap();
    put_numbers(&database, 10..15);
    database.wait_for_dead_letters(task_id, &["the stream was replaced"]);
    assert_in_order_by_key(&database, 0..15);
}

#[test]
fn replaced_stream_is_read_from_its_beginning() {
    let database = TestDatabase::with_service(&KINESIS);
    let task_id = database.start_task(create_stream(&database, 1));
    split_first_shard(&database, HASH_KEY_MIDPOINT);
    put_numbers(&database, 0..5);
    database.wait_for_records(task_id, 5);
    database.set_task_enabled(task_id, false).unwrap();
    replace_stream(&database);
    put_numbers(&database, 5..10);
    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_dead_letters(task_id, &["the stream was replaced"]);
    assert_in_order_by_key(&database, 0..10);
}

#[test]
fn pause_longer_than_the_retention_creates_a_dead_letter() {
    let database = TestDatabase::new();
    let task = create_stream(&database, 1);
    let retention_hours = Arc::new(Mutex::new(24));
    let shared_retention_hours = retention_hours.clone();
    connect_through_proxy(&database, move |_, reply| {
        if let Some(summary) = reply.body.get_mut("StreamDescriptionSummary") {
            summary["RetentionPeriodHours"] = json!(*shared_retention_hours.lock().unwrap());
        }
    });
    let task_id = database.start_task(task);
    let cases: [(Range<u64>, u32, &[&str]); _] = [
        (0..5, 24, &[]),
        (5..10, 24, &[]),
        (10..15, 0, &["before they were read"]),
    ];
    for (numbers, hours, expected_errors) in cases {
        database.set_task_enabled(task_id, false).unwrap();
        *retention_hours.lock().unwrap() = hours;
        put_numbers(&database, numbers.clone());
        database.set_task_enabled(task_id, true).unwrap();
        assert_in_order_by_key(&database, 0..numbers.end);
        database.wait_for_dead_letters(task_id, expected_errors);
    }
}
