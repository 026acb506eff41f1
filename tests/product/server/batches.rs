//! Query parameters and size limits of `bulk_docs` and `bulk_insert`.

use docflume::{MAX_DOCUMENT_BYTES, MAX_ID_BYTES};
use docflume_client::Database;
use docflume_common::format_timestamp;
use serde_json::{Value, json};

use super::fixture::{build_bulk_requests, build_document, build_put_command, start_server};

fn get_last_modified(database: &Database, id: &str) -> String {
    let document: Value = serde_json::from_str(&database.get(id).unwrap().unwrap().json).unwrap();
    document["@metadata"]["@last-modified"].as_str().unwrap().into()
}

fn build_put_with_timestamp(last_modified: &Value) -> String {
    let document = json!({ "@metadata": { "@last-modified": last_modified } });
    build_put_command("a", &document.to_string())
}

#[test]
fn preserve_last_modified_stores_the_time_in_the_metadata() {
    let (server, database, _data_directory) = start_server();
    let start_time = format_timestamp(chrono::Utc::now());
    for (input, expected) in [
        ("2018-07-27T12:11:53.0447650Z", "2018-07-27T12:11:53.0447650Z"),
        ("2018-07-27T12:11:53.0447650", "2018-07-27T12:11:53.0447650Z"),
        ("2018-07-27T14:11:53+02:00", "2018-07-27T12:11:53.0000000Z"),
        ("0001-01-01T00:00:00.0000000", "0001-01-01T00:00:00.0000000Z"),
    ] {
        for (path, body) in build_bulk_requests(&build_put_with_timestamp(&json!(input))) {
            server.request_json("POST", &format!("{path}?preserveLastModified=true"), &body);
            assert_eq!(get_last_modified(&database, "a"), expected, "{path}");
            server.request_json("POST", path, &body);
            assert!(get_last_modified(&database, "a") >= start_time, "{path}");
        }
    }
    for (path, body) in build_bulk_requests(&build_put_command("no-timestamp", "{}")) {
        server.request_json("POST", &format!("{path}?preserveLastModified=true"), body);
        assert!(get_last_modified(&database, "no-timestamp") >= start_time, "{path}");
    }
}

#[test]
fn preserve_last_modified_rejects_an_invalid_time() {
    let (server, database, _data_directory) = start_server();
    for input in [
        json!("yesterday"),
        json!(1532693513),
        json!("2018-02-30T00:00:00Z"),
        json!("+12018-07-27T12:11:53"),
    ] {
        for (path, body) in build_bulk_requests(&build_put_with_timestamp(&input)) {
            let (status, reply) = server.send_request("POST", &format!("{path}?preserveLastModified=true"), body);
            assert_eq!(status, 400, "{path}: {reply}");
            let reply: Value = serde_json::from_str(&reply).unwrap();
            let expected = format!("'@last-modified' of document 'a' is {input}");
            assert!(reply["Message"].as_str().unwrap().starts_with(&expected), "{reply}");
        }
    }
    assert_eq!(database.get("a").unwrap(), None);
}

#[test]
fn batch_that_requires_replicas_is_rejected_before_it_is_stored() {
    let (server, database, _data_directory) = start_server();
    let [(path, body), _] = build_bulk_requests(&build_put_command("a", "{}"));
    let send_batch = |options: &str| {
        let path = format!("{path}?waitForReplicasTimeout=00:00:15{options}");
        server.send_request("POST", &path, &body)
    };
    for options in ["", "&numberOfReplicasToWaitFor=1&throwOnTimeoutInWaitForReplicas=true"] {
        let (status, reply) = send_batch(options);
        assert_eq!(status, 400, "{reply}");
        assert!(reply.contains("'numberOfReplicasToWaitFor' is 1"), "{reply}");
    }
    assert_eq!(database.get("a").unwrap(), None);
    for options in [
        "&numberOfReplicasToWaitFor=0",
        "&numberOfReplicasToWaitFor=majority",
        "&numberOfReplicasToWaitFor=2&throwOnTimeoutInWaitForReplicas=false",
    ] {
        let (status, reply) = send_batch(options);
        assert_eq!(status, 201, "{options}: {reply}");
    }
}

#[test]
fn put_that_forces_a_revision_is_rejected() {
    let (server, _database, _data_directory) = start_server();
    for (strategy, expected_status) in [("Before", 400), ("None", 201)] {
        let command = json!({ "Type": "PUT", "Id": "a", "Document": {}, "ForceRevisionCreationStrategy": strategy });
        let (status, reply) =
            server.send_request("POST", "/databases/Shop/bulk_docs", json!({ "Commands": [command] }));
        assert_eq!(status, expected_status, "{reply}");
    }
}

#[test]
fn document_at_the_size_limit_is_accepted_again_with_its_metadata() {
    let (server, database, _data_directory) = start_server();
    // JSON escapes each byte of this id as six, both in the command and in the metadata.
    let id = "\u{1}".repeat(MAX_ID_BYTES);
    database.put(&id, &build_document(MAX_DOCUMENT_BYTES)).unwrap();
    let read_document = || database.get(&id).unwrap().unwrap();
    let json_with_metadata = read_document().json;
    database.put(&id, &json_with_metadata).unwrap();
    for (path, body) in build_bulk_requests(&build_put_command(&id, &json_with_metadata)) {
        let previous_change_vector = read_document().change_vector;
        server.request_json("POST", path, body);
        assert_ne!(read_document().change_vector, previous_change_vector, "{path}");
    }
}
