//! Records that the Kinesis Producer Library (KPL) has aggregated.

use std::collections::HashSet;
use std::ops::Range;

use docflume::{ConnectionString, KinesisTask};
use docflume_tests::{ApiKey, Broker, InjectedFault, KINESIS, Proxy, Server};
use md5::{Digest, Md5};
use serde_json::json;

use super::support::{
    HASH_KEY_MIDPOINT, KEY_COUNT, assert_in_order_by_key, create_stream, put_numbers, split_first_shard,
};
use crate::connectors::decode_record_value;
use crate::test_database::TestDatabase;

/// The partition key that the KPL assigns to every aggregate.
const AGGREGATE_KEY: &str = "a";

// The protobuf wire types, and the field numbers of the KPL's messages.
const VARINT_WIRE_TYPE: u8 = 0;
const BYTES_WIRE_TYPE: u8 = 2;
const AGGREGATE_KEYS_FIELD: u8 = 1;
const AGGREGATE_RECORDS_FIELD: u8 = 3;
const RECORD_KEY_INDEX_FIELD: u8 = 1;
const RECORD_DATA_FIELD: u8 = 3;

fn encode_field_tag(field_number: u8, wire_type: u8) -> u8 {
    (field_number << 3) | wire_type
}

fn append_varint(buffer: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        buffer.push(value as u8 | 0x80);
        value >>= 7;
    }
    buffer.push(value as u8);
}

fn append_bytes_field(buffer: &mut Vec<u8>, field_number: u8, bytes: &[u8]) {
    buffer.push(encode_field_tag(field_number, BYTES_WIRE_TYPE));
    append_varint(buffer, bytes.len());
    buffer.extend(bytes);
}

fn frame_message(message: &[u8]) -> Vec<u8> {
    [&b"\xf3\x89\x9a\xc2"[..], message, &Md5::digest(message)[..]].concat()
}

/// Each of `records` is an index into `partition_keys`, and the data.
fn build_aggregate(partition_keys: &[&str], records: impl IntoIterator<Item = (usize, String)>) -> Vec<u8> {
    let mut message = Vec::new();
    for key in partition_keys {
        append_bytes_field(&mut message, AGGREGATE_KEYS_FIELD, key.as_bytes());
    }
    for (key_index, data) in records {
        let mut record = vec![encode_field_tag(RECORD_KEY_INDEX_FIELD, VARINT_WIRE_TYPE)];
        append_varint(&mut record, key_index);
        append_bytes_field(&mut record, RECORD_DATA_FIELD, data.as_bytes());
        append_bytes_field(&mut message, AGGREGATE_RECORDS_FIELD, &record);
    }
    frame_message(&message)
}

/// Aggregates the records that `put_numbers` would write one by one.
fn put_aggregate(database: &TestDatabase, numbers: Range<u64>) {
    let records = numbers.map(|number| ((number % KEY_COUNT) as usize, number.to_string()));
    let aggregate = build_aggregate(&["key 0", "key 1", "key 2", "key 3", "key 4"], records);
    KINESIS.put_records(&database.topic, [(AGGREGATE_KEY.into(), &aggregate[..])]);
}

#[test]
fn each_user_record_has_its_own_key_and_id() {
    let database = TestDatabase::with_service(&KINESIS);
    let script = format!("loadTo('{}', this)", database.topic);
    let task = KinesisTask {
        topic: String::new(),
        script: Some(script),
        ..create_stream(&database, 1)
    };
    let aggregate = build_aggregate(&["x", "y"], [(0, "1".into()), (1, "2".into()), (0, "3".into())]);
    KINESIS.put_records(
        &database.topic,
        [(AGGREGATE_KEY.into(), &aggregate[..]), ("y".into(), b"4")],
    );
    let mut events = database.read_published_events(database.start_task(task));
    events.sort_by_key(|event| event.value.clone());
    let keys_and_values = Vec::from_iter(
        events
            .iter()
            .map(|event| json!([event.key, event.parse_json()["Text"]])),
    );
    assert_eq!(
        json!(keys_and_values),
        json!([["x", "1"], ["y", "2"], ["x", "3"], ["y", "4"]])
    );
    let ids = HashSet::<_>::from_iter(events.iter().map(|event| event.get_header("ce_id").unwrap()));
    assert_eq!(ids.len(), 4);
}

#[test]
fn crash_inside_an_aggregate_loses_and_duplicates_no_record() {
    // This exceeds the item limit of one batch.
    const RECORD_COUNT: u64 = 33_000;
    let database = TestDatabase::new().with_single_partition();
    let proxy = Proxy::start(Broker::get_shared());
    let task = create_stream(&database, 1);
    put_aggregate(&database, 0..RECORD_COUNT);
    put_numbers(&database, RECORD_COUNT..RECORD_COUNT + 5);
    let data_directory = tempfile::tempdir().unwrap();
    let server = Server::start(data_directory.path());
    let remote_database = server.create_database("Shop");
    remote_database
        .put_connection_string(ConnectionString::kafka("main", proxy.get_address()))
        .unwrap();
    remote_database
        .put_connection_string(KINESIS.build_connection_string())
        .unwrap();
    proxy.inject_fault(InjectedFault::DropResponse(ApiKey::EndTxn));
    remote_database.add_task(task).unwrap();
    proxy.wait_for_fault();
    server.kill();
    proxy.clear_fault();
    let committed_events = Broker::get_shared().read_events(&database.topic);
    assert_eq!(committed_events[0].key, "key 0");
    assert!(
        committed_events.len() < RECORD_COUNT as usize,
        "the first batch holds the whole aggregate"
    );

    let _server = Server::start(data_directory.path());
    assert_in_order_by_key(&database, 0..RECORD_COUNT + 5);
}

#[test]
fn wrong_checksum_marks_a_plain_record_and_a_malformed_aggregate_is_dead_lettered() {
    let database = TestDatabase::with_service(&KINESIS).with_single_partition();
    let task = create_stream(&database, 1);
    let mut wrong_checksum = build_aggregate(&["x"], [(0, "1".into())]);
    *wrong_checksum.last_mut().unwrap() ^= 1;
    let missing_key = build_aggregate(&["x"], [(0, "1".into()), (1, "2".into())]);
    let truncated = frame_message(b"\x1a\x7f");
    KINESIS.put_records(
        &database.topic,
        [&wrong_checksum, &missing_key, &truncated].map(|data| ("k".into(), &data[..])),
    );
    let task_id = database.start_task(task);
    assert_eq!(
        Vec::from_iter(
            database
                .read_published_events(task_id)
                .into_iter()
                .map(|event| event.binary_value)
        ),
        [wrong_checksum]
    );
    let dead_letters = database.wait_for_dead_letters(task_id, &["partition key index 1", "invalid KPL aggregate"]);
    assert_eq!(
        Vec::from_iter(dead_letters.iter().map(decode_record_value)),
        [missing_key, truncated]
    );
}

/// The MD5 hashes of `a` and `c` are in the lower half of the key space, and that of `b` is in the upper half.
#[test]
fn user_record_that_the_producer_resends_after_a_split_is_published_once() {
    let database = TestDatabase::with_service(&KINESIS).with_single_partition();
    let task = create_stream(&database, 1);
    split_first_shard(&database, HASH_KEY_MIDPOINT);
    let misrouted = build_aggregate(&["c", "b"], [(0, "1".into()), (1, "2".into())]);
    // Other aggregation libraries use the key of a user record, and resend nothing.
    let other_library = build_aggregate(&["c", "b"], [(0, "3".into()), (1, "4".into())]);
    let records = [(AGGREGATE_KEY, &misrouted[..]), ("b", b"2"), ("c", &other_library)];
    KINESIS.put_records(&database.topic, records.map(|(key, data)| (key.into(), data)));
    let mut values = Vec::from_iter(
        database
            .read_published_events(database.start_task(task))
            .into_iter()
            .filter_map(|event| event.value),
    );
    values.sort();
    assert_eq!(values, ["1", "2", "3", "4"]);
}
