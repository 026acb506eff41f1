//! Support code that the Kinesis tests share. Each database's stream has the name of its topic.

use std::ops::Range;

use docflume::KinesisTask;
use docflume_tests::{Broker, KINESIS, serve_http};
use serde_json::{Value, json};

use crate::test_database::TestDatabase;

/// The record with the number `n` has the partition key `key <n % KEY_COUNT>`.
pub const KEY_COUNT: u64 = 5;
pub const HASH_KEY_MIDPOINT: u128 = 1 << 127;

pub struct KinesisReply {
    pub status: u16,
    pub body: Value,
}

impl KinesisReply {
    pub fn for_error(error_type: &str) -> Self {
        Self {
            status: 400,
            body: json!({ "__type": error_type }),
        }
    }

    /// Returns the records of a reply to `GetRecords`, and none for any other reply.
    pub fn get_records_mut(&mut self) -> &mut [Value] {
        match self.body.get_mut("Records") {
            Some(Value::Array(records)) => records,
            _ => &mut [],
        }
    }
}

/// Creates the stream, and returns a task that publishes it to the database's topic.
pub fn create_stream(database: &TestDatabase, shard_count: u32) -> KinesisTask {
    KINESIS.change_stream(
        "CreateStream",
        json!({ "StreamName": database.topic, "ShardCount": shard_count }),
    );
    KinesisTask {
        kinesis: "other".into(),
        stream: database.topic.clone(),
        topic: database.topic.clone(),
        ..KinesisTask::new("main")
    }
}

/// The second child has the hash keys from `starting_hash_key`.
pub fn split_first_shard(database: &TestDatabase, starting_hash_key: u128) {
    let request = json!({
        "StreamName": database.topic,
        "ShardToSplit": "shardId-000000000000",
        "NewStartingHashKey": starting_hash_key.to_string(),
    });
    KINESIS.change_stream("SplitShard", request);
}

pub fn format_key(number: u64) -> String {
    format!("key {}", number % KEY_COUNT)
}

pub fn put_numbers(database: &TestDatabase, numbers: Range<u64>) {
    for number in numbers {
        KINESIS.put_records(&database.topic, [(format_key(number), number.to_string().as_bytes())]);
    }
}

/// Asserts that the database's topic has each of `numbers` once, in ascending order within each key.
#[track_caller]
pub fn assert_in_order_by_key(database: &TestDatabase, numbers: Range<u64>) {
    let events = Broker::get_shared().wait_for_events(&database.topic, numbers.clone().count());
    for key in (0..KEY_COUNT).map(format_key) {
        let actual_numbers: Vec<u64> = events
            .iter()
            .filter(|event| event.key == key)
            .map(|event| event.parse_json().as_u64().unwrap())
            .collect();
        let expected_numbers: Vec<u64> = numbers.clone().filter(|number| format_key(*number) == key).collect();
        assert_eq!(actual_numbers, expected_numbers);
    }
}

/// Sends a request to the Kinesis emulator.
pub fn forward_request(action: &str, request: &Value) -> KinesisReply {
    let (status, body) = KINESIS.call_kinesis(action, &request.to_string()).unwrap();
    KinesisReply { status, body }
}

/// Points the database's Kinesis connection string at a server that passes each action and request to `handler`.
pub fn connect_to_mock(database: &TestDatabase, handler: impl Fn(&str, Value) -> KinesisReply + Send + Sync + 'static) {
    let endpoint = serve_http(None, move |request| {
        let action = request.get_header("x-amz-target").rsplit('.').next().unwrap();
        let reply = handler(action, serde_json::from_slice(&request.body).unwrap());
        (reply.status, reply.body.to_string())
    });
    let connection = KINESIS.build_connection_string().with_option("endpoint", endpoint);
    database.put_connection_string(connection).unwrap();
}

/// Connects the database to the emulator through a proxy that passes each action and reply to `edit_reply`.
pub fn connect_through_proxy(
    database: &TestDatabase,
    edit_reply: impl Fn(&str, &mut KinesisReply) + Send + Sync + 'static,
) {
    connect_to_mock(database, move |action, request| {
        let mut reply = forward_request(action, &request);
        edit_reply(action, &mut reply);
        reply
    });
}
