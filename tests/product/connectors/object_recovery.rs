//! Flushes of an object-storage task that fail, or that race with another writer.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use docflume::{ErrorCode, Format, Formats, ObjectStorageTask};
use docflume_store::Command;
use docflume_tests::{AZURE, Broker, Bucket, S3, block_on, read_output_files, serve_http, wait_until};
use object_store::PutMode;
use serde_json::{Value, json};

use super::files::{append_to_file, open_store};
use super::objects::{
    build_mock_s3_connection, build_object_task, create_unlimited_topic, extract_sorted_values, send_timestamped_values,
};
use super::sink::delete_records_before;
use crate::test_database::TestDatabase;

/// An S3 bucket in memory. Its listings are empty.
#[derive(Default)]
struct MockBucket {
    objects: BTreeMap<String, String>,
    /// Each upload of records gets status 403, but that of offset 0 is stored nevertheless.
    is_failing: bool,
    /// Another writer stores this under the key of the next upload of records, just before that upload.
    competing_content: Option<String>,
    /// The status and the body of the response to each conditional upload, in a store that does not support them.
    conditional_upload_error: Option<(u16, &'static str)>,
}

impl MockBucket {
    fn start_server(self, database: &TestDatabase) -> Arc<Mutex<Self>> {
        let bucket = Arc::new(Mutex::new(self));
        let served_bucket = bucket.clone();
        let endpoint = serve_http(None, move |request| {
            let mut bucket = served_bucket.lock().unwrap();
            let is_conditional = request.get_header("if-none-match") == "*";
            if is_conditional && let Some((status, body)) = bucket.conditional_upload_error {
                bucket.store_competing_object(&request.path);
                return (status, body.into());
            }
            match (&*request.method, bucket.objects.get(&request.path).cloned()) {
                ("PUT", _) => (
                    bucket.put_object(request.path, request.body, is_conditional),
                    String::new(),
                ),
                _ if request.path.contains("list-type") => (200, "<ListBucketResult/>".into()),
                ("GET", Some(content)) => (200, content),
                (_, Some(_)) => (200, String::new()),
                (_, None) => (404, String::new()),
            }
        });
        database
            .put_connection_string(build_mock_s3_connection("other", "s3://b", &endpoint))
            .unwrap();
        bucket
    }

    fn store_competing_object(&mut self, path: &str) {
        if let Some(content) = self.competing_content.take() {
            self.objects.insert(path.into(), content);
        }
    }

    /// Returns the HTTP status.
    fn put_object(&mut self, path: String, body: Vec<u8>, is_conditional: bool) -> u16 {
        let has_records = path.starts_with("/b/topics/");
        if has_records {
            self.store_competing_object(&path);
        }
        if is_conditional && self.objects.contains_key(&path) {
            return 412;
        }
        let is_failing = has_records && self.is_failing;
        if !is_failing || path.ends_with("0000000000.json") {
            self.objects.insert(path, String::from_utf8(body).unwrap());
        }
        if is_failing { 403 } else { 200 }
    }

    /// Returns the objects that hold records, by the part of their key after the partition.
    fn get_record_objects(&self) -> Value {
        let objects = self.objects.iter().filter(|(path, _)| path.starts_with("/b/topics/"));
        objects
            .map(|(path, content)| (path.rsplit("%2B").next().unwrap(), content.as_str()))
            .collect()
    }
}

fn start_bucket_task(database: &TestDatabase) -> u64 {
    database.start_task(ObjectStorageTask {
        storage: Some("other".into()),
        directory: String::new(),
        ..build_object_task(database)
    })
}

#[test]
fn failed_upload_is_repeated_with_the_same_records() {
    let mut database = TestDatabase::new();
    create_unlimited_topic(&database);
    let bucket = MockBucket {
        is_failing: true,
        ..MockBucket::default()
    }
    .start_server(&database);
    send_timestamped_values(&database, &[(0, "1"), (1, "2")]);
    let task_id = start_bucket_task(&database);
    database.wait_for_failure(task_id, ErrorCode::ServiceError, "403");
    send_timestamped_values(&database, &[(0, "3"), (1, "4")]);
    database.reopen();
    database.wait_for_failure(task_id, ErrorCode::ServiceError, "403");
    bucket.lock().unwrap().is_failing = false;
    database.wait_for_records(task_id, 4);
    let expected = json!({
        "0000000000.json": "1\n",
        "0000000001.json": "2\n",
        "0000000002.json": "3\n",
        "0000000003.json": "4\n",
    });
    assert_eq!(bucket.lock().unwrap().get_record_objects(), expected);
}

#[test]
fn object_that_another_writer_creates_during_a_flush_is_kept_with_or_without_conditional_writes() {
    for conditional_upload_error in [
        None,
        Some((501, "")),
        Some((400, "<Error><Code>NotImplemented</Code></Error>")),
    ] {
        let database = TestDatabase::new();
        create_unlimited_topic(&database);
        let bucket = MockBucket {
            competing_content: Some("9\n".into()),
            conditional_upload_error,
            ..MockBucket::default()
        }
        .start_server(&database);
        send_timestamped_values(&database, &[(0, "1")]);
        let task_id = start_bucket_task(&database);
        database.wait_for_records(task_id, 1);
        let expected = json!({ "0000000000.json": "9\n", "0000000000-2.json": "1\n" });
        let objects = bucket.lock().unwrap().get_record_objects();
        assert_eq!(objects, expected, "{conditional_upload_error:?}");
    }
}

#[test]
fn s3_and_azure_reject_a_conditional_write_to_an_existing_key() {
    for service in [&*S3, &*AZURE] {
        let bucket = Bucket::open(service);
        bucket.put_object("key", "first");
        let path = bucket.directory.clone().join("key");
        let result = block_on(bucket.store.put_opts(&path, "second".into(), PutMode::Create.into()));
        assert!(
            matches!(result, Err(object_store::Error::AlreadyExists { .. })),
            "{result:?}"
        );
        assert_eq!(bucket.read_objects()["key"], b"first");
    }
}

/// A disabled task whose flush has stored the values 1 and 3 in one object, and has failed to store 2 in another.
struct InterruptedFlush {
    database: TestDatabase,
    task_id: u64,
    stored_path: PathBuf,
    missing_path: PathBuf,
}

impl InterruptedFlush {
    fn create() -> Self {
        let database = TestDatabase::new();
        create_unlimited_topic(&database);
        let day_directory = database
            .get_files_directory()
            .join(format!("topics/{}/year=2027/month=01/day=04", database.topic));
        let stored_path = day_directory.join(format!("hour=13/{}+0+0000000000.json", database.topic));
        let missing_path = day_directory.join(format!("hour=14/{}+0+0000000001.json", database.topic));
        // An object below a dangling link is missing, and cannot be written.
        let link_path = day_directory.join("hour=14");
        fs::create_dir_all(&day_directory).unwrap();
        std::os::unix::fs::symlink("none/none", &link_path).unwrap();
        send_timestamped_values(&database, &[(0, "1"), (1, "2"), (0, "3")]);
        let task_id = database.start_task(build_object_task(&database));
        database.wait_for_failure(task_id, ErrorCode::DirectoryError, "hour=14");
        wait_until("the first object", || stored_path.metadata());
        database.set_task_enabled(task_id, false).unwrap();
        fs::remove_file(link_path).unwrap();
        Self {
            database,
            task_id,
            stored_path,
            missing_path,
        }
    }
}

/// Enables the task, and returns the stored values once it has caught up.
fn resume_task(database: &TestDatabase, task_id: u64, format: Format) -> Vec<String> {
    database
        .update_task(
            task_id,
            build_object_task(database).with_format(Formats::for_output(format)),
            &[],
        )
        .unwrap();
    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_status(task_id, "the flush", |status| {
        status.documents_processed > 0 && status.pending == 0
    });
    extract_sorted_values(read_output_files(&database.get_files_directory()))
}

#[derive(Debug)]
enum Change {
    None,
    RecordExpiry,
    TopicRecreation,
    OutputFormat,
    TaskReset,
}

#[test]
fn interrupted_flush_is_completed_after_any_change() {
    for change in [
        Change::None,
        Change::RecordExpiry,
        Change::TopicRecreation,
        Change::OutputFormat,
        Change::TaskReset,
    ] {
        let InterruptedFlush { database, task_id, .. } = InterruptedFlush::create();
        let mut format = Format::Json;
        let mut expected_values = vec!["1", "2", "3"];
        match change {
            Change::RecordExpiry => delete_records_before(&database, 1),
            Change::TopicRecreation => {
                Broker::get_shared().delete_topic(&database.topic);
                create_unlimited_topic(&database);
                send_timestamped_values(&database, &[(0, "4"), (1, "5"), (0, "6")]);
                expected_values = vec!["1", "3", "4", "5", "6"];
            }
            Change::OutputFormat => format = Format::Bytes,
            Change::TaskReset => database.reset_task(task_id, None).unwrap(),
            Change::None => {}
        }
        assert_eq!(resume_task(&database, task_id, format), expected_values, "{change:?}");
    }
}

#[test]
fn replay_does_not_mistake_another_writers_object_for_its_own() {
    let InterruptedFlush {
        database,
        task_id,
        missing_path,
        ..
    } = InterruptedFlush::create();
    append_to_file(&missing_path, "9\n");
    assert_eq!(resume_task(&database, task_id, Format::Json), ["1", "2", "3", "9"]);
}

#[test]
fn receipt_with_offsets_and_no_topic_id_matches_its_replay() {
    let InterruptedFlush {
        mut database,
        task_id,
        stored_path,
        ..
    } = InterruptedFlush::create();
    database.close();
    // A receipt that lists offsets has no manifests.
    let _ = fs::remove_dir_all(database.get_files_directory().join(".docflume"));
    let receipt = json!([{
        "name": stored_path.strip_prefix(database.get_files_directory()).unwrap(),
        "topic": database.topic,
        "partition": 0,
        "topic_id": "",
        "offsets": [{ "start": 0, "end": 1 }, { "start": 2, "end": 3 }],
    }]);
    // A task's only script has the ID after the task's.
    let cursor_id = task_id + 1;
    let store = open_store(&database);
    let mut staged_batch = store
        .take_snapshot()
        .unwrap()
        .get_staged_batch(cursor_id)
        .unwrap()
        .unwrap();
    staged_batch.receipt = Some(receipt.to_string());
    let lease = store.claim_cursor(cursor_id).unwrap();
    store.submit(Command::Restage(lease, staged_batch)).wait().unwrap();
    drop(store);
    database.reopen();
    assert_eq!(resume_task(&database, task_id, Format::Json), ["1", "2", "3"]);
}
