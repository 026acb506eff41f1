//! The keys and the content of the objects that an object-storage task writes.

use std::collections::BTreeMap;

use docflume::{ConnectionString, ConnectionType, Format, Formats, ObjectStorageTask, Partitioning};
use docflume_tests::{AZURE, Broker, Bucket, GCS, OutgoingMessage, S3, Service, read_output_files};
use serde_json::json;

use super::sink::delete_records_before;
use crate::test_database::TestDatabase;

/// 2027-01-04T13:00:00Z.
const BASE_TIMESTAMP_MILLIS: i64 = 1_799_067_600_000;
const MILLIS_PER_HOUR: i64 = 3_600_000;

/// Builds a task that writes the topic of `database` to its files directory.
pub fn build_object_task(database: &TestDatabase) -> ObjectStorageTask {
    ObjectStorageTask {
        directory: database.get_files_directory().display().to_string(),
        topics: vec![database.topic.clone()],
        flush_seconds: 1,
        ..ObjectStorageTask::new("main")
    }
}

/// Builds a connection string with fixed credentials for the bucket `address` on the mock S3 server at `endpoint`.
pub fn build_mock_s3_connection(name: &str, address: &str, endpoint: &str) -> ConnectionString {
    ConnectionString::for_service(name, ConnectionType::ObjectStorage, address)
        .with_option("endpoint", endpoint)
        .with_option("access_key_id", "a")
        .with_option("secret_access_key", "b")
}

/// Creates the topic of `database` with one partition, and with settings under which fixed timestamps are accepted and
/// never expire.
pub fn create_unlimited_topic(database: &TestDatabase) {
    let config = [
        ("retention.ms", "-1"),
        ("message.timestamp.after.max.ms", "9000000000000"),
    ];
    Broker::get_shared().create_topic(&database.topic, 1, &config);
}

/// Each of `messages` is the number of hours from [`BASE_TIMESTAMP_MILLIS`] to its timestamp, and its value.
pub fn send_timestamped_values(database: &TestDatabase, messages: &[(i64, &str)]) {
    let build_message = |(hour_offset, value): &(i64, &str)| OutgoingMessage {
        timestamp_millis: Some(BASE_TIMESTAMP_MILLIS + hour_offset * MILLIS_PER_HOUR),
        ..OutgoingMessage::from_value(value)
    };
    Broker::get_shared().send_messages(&database.topic, messages.iter().map(build_message));
}

/// Returns the sorted lines of all of `objects`.
pub fn extract_sorted_values(objects: BTreeMap<String, Vec<u8>>) -> Vec<String> {
    let mut values = Vec::new();
    for content in objects.values() {
        values.extend(str::from_utf8(content).unwrap().lines().map(String::from));
    }
    values.sort();
    values
}

/// A database with an unlimited topic, and an output directory in a bucket or on the local file system.
struct ObjectFixture {
    database: TestDatabase,
    /// `None` for the files directory of `database`.
    bucket: Option<Bucket>,
}

impl ObjectFixture {
    fn new(service: Option<&Service>) -> Self {
        let database = service.map_or_else(TestDatabase::new, TestDatabase::with_service);
        create_unlimited_topic(&database);
        Self {
            database,
            bucket: service.map(Bucket::open),
        }
    }

    fn build_task(&self) -> ObjectStorageTask {
        let mut task = build_object_task(&self.database);
        if let Some(bucket) = &self.bucket {
            task.storage = Some("other".into());
            task.directory = bucket.get_directory();
        }
        task
    }

    fn read_objects(&self) -> BTreeMap<String, Vec<u8>> {
        match &self.bucket {
            Some(bucket) => bucket.read_objects(),
            None => read_output_files(&self.database.get_files_directory()),
        }
    }

    /// Returns the text of each object by its key, in which the topic is replaced by `T`.
    fn read_objects_as_json(&self) -> serde_json::Value {
        let objects = self.read_objects().into_iter();
        objects
            .map(|(key, content)| {
                (
                    key.replace(&self.database.topic, "T"),
                    String::from_utf8(content).unwrap(),
                )
            })
            .collect()
    }
}

#[test]
fn object_keys_contain_the_hour_and_the_first_offset_in_every_store() {
    for service in [None, Some(&*AZURE), Some(&*S3), Some(&*GCS)] {
        let fixture = ObjectFixture::new(service);
        let database = &fixture.database;
        send_timestamped_values(
            database,
            &[(0, "{\n\"N\": 1.10}"), (11, "2"), (0, "3"), (0, "no JSON"), (0, "5")],
        );
        let task_id = database.start_task(ObjectStorageTask {
            flush_records: 3,
            ..fixture.build_task()
        });
        database.wait_for_dead_letters(task_id, &["not JSON"]);
        let expected_objects = json!({
            "topics/T/year=2027/month=01/day=04/hour=13/T+0+0000000000.json": "{ \"N\": 1.10}\n3\n",
            "topics/T/year=2027/month=01/day=05/hour=00/T+0+0000000001.json": "2\n",
            "topics/T/year=2027/month=01/day=04/hour=13/T+0+0000000004.json": "5\n",
        });
        assert_eq!(fixture.read_objects_as_json(), expected_objects);
    }
}

#[test]
fn raw_values_are_flushed_by_size_into_daily_directories() {
    let fixture = ObjectFixture::new(None);
    let database = &fixture.database;
    let value = "x".repeat(60_000);
    send_timestamped_values(database, &[(0, &value), (1, &value), (2, &value)]);
    let tombstone = OutgoingMessage::default();
    Broker::get_shared().send_messages(&database.topic, [tombstone]);
    let task = ObjectStorageTask {
        flush_bytes: 100_000,
        partitioning: Partitioning::Daily,
        format: Formats::for_input(Format::Bytes),
        ..fixture.build_task()
    };
    let task_id = database.start_task(task.clone());
    database.wait_for_dead_letters(task_id, &["SkipTombstones"]);
    database.assert_task_rejected(task.with_name("second"), "already writes the topic");
    let expected_objects = json!({
        "topics/T/year=2027/month=01/day=04/T+0+0000000000.bin": format!("{value}\n{value}\n"),
        "topics/T/year=2027/month=01/day=04/T+0+0000000002.bin": value + "\n",
    });
    assert_eq!(fixture.read_objects_as_json(), expected_objects);
}

#[test]
fn recreated_topic_overwrites_no_object() {
    for service in [None, Some(&*S3)] {
        let fixture = ObjectFixture::new(service);
        let database = &fixture.database;
        for value in ["1", "2", "3"] {
            send_timestamped_values(database, &[(0, value)]);
            let task_id = database.start_task(fixture.build_task());
            database.wait_for_records(task_id, 1);
            database.delete_task(task_id).unwrap();
            Broker::get_shared().delete_topic(&database.topic);
            create_unlimited_topic(database);
        }
        let expected_objects = json!({
            "topics/T/year=2027/month=01/day=04/hour=13/T+0+0000000000.json": "1\n",
            "topics/T/year=2027/month=01/day=04/hour=13/T+0+0000000000-2.json": "2\n",
            "topics/T/year=2027/month=01/day=04/hour=13/T+0+0000000000-3.json": "3\n",
        });
        assert_eq!(fixture.read_objects_as_json(), expected_objects);
    }
}

#[test]
fn reset_stores_no_record_twice_in_any_store() {
    for service in [None, Some(&*AZURE), Some(&*S3), Some(&*GCS)] {
        let fixture = ObjectFixture::new(service);
        let database = &fixture.database;
        send_timestamped_values(database, &[(0, "1"), (0, "2"), (1, "3"), (0, "4"), (0, "5")]);
        let task_id = database.start_task(ObjectStorageTask {
            flush_records: 2,
            ..fixture.build_task()
        });
        database.wait_for_records(task_id, 5);
        database.set_task_enabled(task_id, false).unwrap();
        send_timestamped_values(database, &[(0, "6")]);
        // The new batches start at other offsets than the stored objects.
        delete_records_before(database, 1);
        let updated_task = ObjectStorageTask {
            flush_records: 3,
            ..fixture.build_task()
        };
        database.update_task(task_id, updated_task, &["main"]).unwrap();
        database.wait_for_records(task_id, 10);
        assert_eq!(
            extract_sorted_values(fixture.read_objects()),
            ["1", "2", "3", "4", "5", "6"]
        );
    }
}

#[test]
fn recreated_task_writes_only_the_objects_that_were_deleted() {
    let fixture = ObjectFixture::new(None);
    let database = &fixture.database;
    send_timestamped_values(database, &[(0, "1"), (1, "2"), (0, "3")]);
    let task_id = database.start_task(fixture.build_task());
    database.wait_for_records(task_id, 3);
    database.delete_task(task_id).unwrap();
    let expected_objects = fixture.read_objects_as_json();

    let hour_directory = format!("topics/{}/year=2027/month=01/day=04/hour=14", database.topic);
    std::fs::remove_dir_all(database.get_files_directory().join(hour_directory)).unwrap();
    let task_id = database.start_task(fixture.build_task());
    database.wait_for_records(task_id, 3);
    assert_eq!(fixture.read_objects_as_json(), expected_objects);
}
