//! Objects that a text-files task can list but cannot download.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use docflume::{ErrorCode, FilesTask};
use docflume_tests::{Bucket, GCS, S3, block_on, get_http_client, serve_http};
use object_store::ObjectStoreExt;

use super::files::build_files_task;
use super::objects::build_mock_s3_connection;
use crate::test_database::TestDatabase;

fn build_bucket_task(database: &TestDatabase, directory: String) -> FilesTask {
    FilesTask {
        storage: Some("other".into()),
        directory,
        poll_seconds: 1,
        ..build_files_task(database)
    }
}

/// Returns an S3 listing of objects of 3 bytes. `keys` are XML text.
fn build_listing(keys: &[String], entity_tag: &str) -> String {
    let properties =
        format!("<Size>3</Size><LastModified>2020-01-01T00:00:00Z</LastModified><ETag>{entity_tag}</ETag>");
    let entries = keys
        .iter()
        .map(|key| format!("<Contents><Key>{key}</Key>{properties}</Contents>"));
    format!("<ListBucketResult>{}</ListBucketResult>", String::from_iter(entries))
}

#[test]
fn unreadable_object_gets_a_dead_letter_and_is_read_once_access_is_granted() {
    let database = TestDatabase::new().with_single_partition();
    let bucket = Bucket::open(&S3);
    bucket.put_object("denied", "ok\n");
    let metadata = block_on(bucket.store.head(&bucket.directory.clone().join("denied"))).unwrap();
    let names = ["denied", "archived", "transcoded", "a//b", "a/./b", "a&#x1;b", "/a"];
    let keys = names.map(|name| format!("{}/{name}", bucket.get_directory()));
    let listing = build_listing(&keys, &metadata.e_tag.unwrap());
    let endpoint = serve_http(None, move |request| match request.path.rsplit('/').next().unwrap() {
        _ if request.path.contains("list-type") => (200, listing.clone()),
        "denied" => (403, "<Error><Code>AccessDenied</Code></Error>".into()),
        "archived" => (409, "<Error><Code>BlobArchived</Code></Error>".into()),
        "transcoded" => (200, "the whole object, whatever range was requested".into()),
        _ => (404, String::new()),
    });
    database
        .put_connection_string(S3.build_connection_string().with_option("endpoint", endpoint))
        .unwrap();
    let task_id = database.start_task(build_bucket_task(&database, bucket.get_directory()));
    database.wait_for_dead_letters(
        task_id,
        &[
            "AccessDenied",
            "BlobArchived",
            "non-partial",
            "a/∅/b",
            "a/∅./b",
            "a␁b",
            "∅/a",
        ],
    );

    database.put_connection_string(S3.build_connection_string()).unwrap();
    assert_eq!(database.wait_for_values(1), ["ok"]);
}

#[test]
fn credentials_that_expire_after_a_listing_cause_no_dead_letter() {
    let database = TestDatabase::new().with_single_partition();
    let is_expired = Arc::new(AtomicBool::new(false));
    let endpoint = serve_http(None, move |request| {
        is_expired.fetch_or(!request.path.contains("list-type"), Relaxed);
        if is_expired.load(Relaxed) {
            (403, String::new())
        } else {
            (200, build_listing(&["a".into()], "0"))
        }
    });
    database
        .put_connection_string(S3.build_connection_string().with_option("endpoint", endpoint))
        .unwrap();
    let task_id = database.start_task(build_bucket_task(&database, String::new()));
    assert_eq!(
        database
            .wait_for_failure(task_id, ErrorCode::ServiceError, "403")
            .parked,
        0
    );
}

#[test]
fn key_with_a_control_character_does_not_fail_the_listing() {
    let database = TestDatabase::with_service(&GCS).with_single_partition();
    let bucket = Bucket::open(&GCS);
    let request = get_http_client().put(format!("{}/docflume/{}/a%09b", GCS.get_url(), bucket.get_directory()));
    request
        .header("content-type", "text/plain")
        .body("no\n")
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();
    bucket.put_object("b & <c> ", "ok\n");
    let task_id = database.start_task(build_bucket_task(&database, bucket.get_directory()));
    database.wait_for_dead_letters(task_id, &["a␉b"]);
    assert_eq!(database.wait_for_values(1), ["ok"]);
}

/// Serves a bucket with the keys `0` to `9`, whose content is `ok\n`. `serve_http` cannot set `Content-Range`.
fn serve_bucket(database: &TestDatabase, is_denied: impl Fn(&str) -> bool + Send + 'static) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let listing = build_listing(&Vec::from_iter((0..10).map(|index: u32| index.to_string())), "0");
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let request_head = String::from_iter(lines.take_while(|line| !line.is_empty()));
            let (status, body) = match request_head.split(' ').nth(1).unwrap_or_default() {
                path if path.contains("list-type") => (200, &*listing),
                path if is_denied(path) => (403, "<Error><Code>AccessDenied</Code></Error>"),
                _ => (206, "ok\n"),
            };
            let headers = "Connection: close\r\nETag: 0\r\nLast-Modified: Wed, 01 Jan 2020 00:00:00 GMT\r\n\
                Content-Range: bytes 0-2/3";
            // The write fails if the task has stopped.
            let _ = write!(
                socket,
                "HTTP/1.1 {status} \r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    database
        .put_connection_string(build_mock_s3_connection("other", "s3://b", &endpoint))
        .unwrap();
}

#[test]
fn denial_of_the_whole_bucket_causes_one_dead_letter_and_ends_without_a_restart() {
    let database = TestDatabase::new().with_single_partition();
    let download_count = AtomicUsize::new(0);
    serve_bucket(&database, move |_path| download_count.fetch_add(1, Relaxed) < 20);
    let task_id = database.start_task(build_bucket_task(&database, String::new()));
    assert_eq!(database.wait_for_values(10), ["ok"; 10]);
    database.wait_for_dead_letters(task_id, &["AccessDenied"]);
}

#[test]
fn each_denied_object_gets_a_dead_letter_while_the_others_are_read() {
    let database = TestDatabase::new().with_single_partition();
    serve_bucket(&database, |path| ["/b/0", "/b/1", "/b/2"].contains(&path));
    let task_id = database.start_task(build_bucket_task(&database, String::new()));
    assert_eq!(database.wait_for_values(7), ["ok"; 7]);
    database.wait_for_dead_letters(task_id, &["AccessDenied"; 3]);
}
