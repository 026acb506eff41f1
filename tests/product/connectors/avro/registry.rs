//! TLS, passwords, references, GUIDs, schema contexts and failed lookups, against a mock of Confluent's registry. The
//! real registry of the other tests lacks these features.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use base64::prelude::{BASE64_STANDARD, Engine};
use docflume::{ConnectionFailure, ErrorCode, ParkedSelection, SinkScript, SinkTask};
use docflume_tests::{Broker, OutgoingMessage, generate_topic_name, serve_http, wait_until};
use serde_json::json;

use super::support::{
    NUMBER_SCHEMA, STORE_BY_OFFSET_SCRIPT, build_input_formats, build_registry_connection, start_avro_sink,
};
use crate::connectors::generate_certificate;
use crate::connectors::objects::build_object_task;
use crate::test_database::TestDatabase;

const PAIR_SCHEMA: &str =
    r#"{"type":"record","name":"Pair","fields":[{"name":"A","type":"Number"},{"name":"B","type":"Number"}]}"#;

fn build_not_found_reply() -> (u16, String) {
    let body = json!({ "error_code": 40403, "message": "Schema not found" });
    (404, body.to_string())
}

#[test]
fn secured_registry_is_queried_once_per_schema_and_its_outage_is_retried() {
    const FAILED_REQUEST_COUNT: usize = 3;
    let database = TestDatabase::new().with_single_partition();
    let certificate = generate_certificate();
    let request_count = Arc::new(AtomicUsize::new(0));
    let shared_request_count = request_count.clone();
    let url = serve_http(Some(&certificate.identity_pem), move |request| {
        if request.get_header("authorization") != format!("Basic {}", BASE64_STANDARD.encode("u:p")) {
            return (401, String::new());
        }
        let path = request.path.split('?').next().unwrap();
        if path == "/subjects" {
            return (200, "[]".into());
        }
        if shared_request_count.fetch_add(1, Relaxed) < FAILED_REQUEST_COUNT {
            return (500, String::new());
        }
        let reply = match path {
            "/schemas/ids/1" => {
                let reference = json!({ "name": "Number", "subject": "number", "version": 1 });
                json!({ "schema": PAIR_SCHEMA, "references": [reference] })
            }
            "/subjects/number/versions/1" | "/schemas/guids/61616161-6161-6161-6161-616161616161" => {
                json!({ "schema": NUMBER_SCHEMA })
            }
            _ => panic!("unexpected request for {path}"),
        };
        (200, reply.to_string())
    });
    let get_failure = |connection| database.test_connection(connection).unwrap().failure;
    let connection_without_ca = build_registry_connection(url)
        .with_option("username", "u")
        .with_option("password", "p");
    assert_eq!(get_failure(connection_without_ca.clone()), Some(ConnectionFailure::Tls));
    let connection = connection_without_ca.with_option("ca_certificate", certificate.certificate_pem);
    let wrong_password_connection = connection.clone().with_option("password", "wrong");
    assert_eq!(
        get_failure(wrong_password_connection),
        Some(ConnectionFailure::Credentials)
    );
    database.put_connection_string(connection).unwrap();

    database.send_values([b"\0\0\0\0\x01\x02\x04"; 50]);
    let message_with_guid = OutgoingMessage {
        headers: vec![("__value_schema_id", "\u{1}aaaaaaaaaaaaaaaa")],
        ..OutgoingMessage::from_value([6])
    };
    Broker::get_shared().send_messages(&database.topic, [message_with_guid]);
    let status = database.wait_for_records(start_avro_sink(&database, STORE_BY_OFFSET_SCRIPT), 51);
    assert_eq!(status.delivery_errors, FAILED_REQUEST_COUNT as u64);
    assert_eq!(status.last_error.unwrap().code, ErrorCode::SchemaRegistryError);
    assert_eq!(status.parked, 0);
    assert_eq!(request_count.load(Relaxed), FAILED_REQUEST_COUNT + 3);
    assert_eq!(
        database.get_document_json("m/49"),
        json!({ "A": { "N": 1 }, "B": { "N": 2 } })
    );
    assert_eq!(database.get_document_json("m/50"), json!({ "N": 3 }));
}

#[test]
fn schema_id_is_resolved_in_the_context_of_its_topic() {
    let database = TestDatabase::new().with_single_partition();
    let linked_topic = generate_topic_name("linked");
    Broker::get_shared().create_topic(&linked_topic, 1, &[]);
    let topic = linked_topic.clone();
    let url = serve_http(None, move |request| {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let has_subject = |suffix| query.split('&').any(|pair| pair == format!("subject={topic}-{suffix}"));
        let reply = match path {
            "/schemas/ids/1" if has_subject("value") => json!({
                "subject": format!(":.linked:{topic}-value"),
                "schema": r#"{"type":"record","name":"Linked","fields":[{"name":"L","type":"Inner"}]}"#,
                "references": [{ "name": "Inner", "subject": "outer", "version": 1 }],
            }),
            "/schemas/ids/1" if has_subject("key") => json!({ "schema": r#""int""# }),
            "/schemas/ids/1" => json!({ "schema": NUMBER_SCHEMA }),
            "/subjects/:.linked:outer/versions/1" => json!({
                "schema": r#"{"type":"record","name":"Outer","fields":[{"name":"f","type":
                    {"type":"enum","name":"Inner","symbols":["A","B"]}}]}"#
            }),
            _ => return build_not_found_reply(),
        };
        (200, reply.to_string())
    });
    database.put_connection_string(build_registry_connection(url)).unwrap();
    let value = b"\0\0\0\0\x01\x02";
    database.send_values([value]);
    let linked_message = OutgoingMessage {
        key: Some(value.into()),
        ..OutgoingMessage::from_value(value)
    };
    Broker::get_shared().send_messages(&linked_topic, [linked_message]);

    let script = "put(getMessage().Topic, { Key: getMessage().Key, Value: this })";
    let sink = SinkTask::new("main").script(SinkScript::on([&database.topic, &linked_topic], script));
    let sink_id = database.start_task(sink.with_format(build_input_formats()));
    assert_eq!(database.wait_for_records(sink_id, 2).parked, 0);
    assert_eq!(
        database.get_document_json(&database.topic),
        json!({ "Key": null, "Value": { "N": 1 } })
    );
    assert_eq!(
        database.get_document_json(&linked_topic),
        json!({ "Key": 1, "Value": { "L": "B" } })
    );
    let object_task_id = database.start_task(build_object_task(&database).with_format(build_input_formats()));
    assert_eq!(database.wait_for_records(object_task_id, 1).parked, 0);
}

#[test]
fn failed_lookup_is_cached_until_a_later_retry() {
    const MESSAGE_COUNT: u64 = 1000;
    let database = TestDatabase::new().with_single_partition();
    let request_count = Arc::new(AtomicUsize::new(0));
    let is_registered = Arc::new(AtomicBool::new(false));
    let url = serve_http(None, {
        let request_count = request_count.clone();
        let is_registered = is_registered.clone();
        move |request| {
            request_count.fetch_add(1, Relaxed);
            match request.path.split('?').next().unwrap() {
                "/schemas/ids/1" => (200, json!({ "schema": NUMBER_SCHEMA }).to_string()),
                "/schemas/ids/2" if is_registered.load(Relaxed) => {
                    (200, json!({ "schema": NUMBER_SCHEMA }).to_string())
                }
                _ => build_not_found_reply(),
            }
        }
    });
    database.put_connection_string(build_registry_connection(url)).unwrap();
    // A small number from Kafka's `LongSerializer` starts like a value with the schema ID 0.
    let build_message = |number: u64| OutgoingMessage {
        key: Some(number.to_be_bytes().into()),
        ..OutgoingMessage::from_value([0, 0, 0, 0, 1 + number as u8 % 2, 2])
    };
    Broker::get_shared().send_messages(&database.topic, (0..MESSAGE_COUNT).map(build_message));
    let task_id = start_avro_sink(&database, STORE_BY_OFFSET_SCRIPT);
    assert_eq!(
        database.wait_for_records(task_id, MESSAGE_COUNT).documents_failed,
        MESSAGE_COUNT / 2
    );
    assert!(request_count.load(Relaxed) < 200, "{request_count:?} requests");

    is_registered.store(true, Relaxed);
    wait_until("a successful retry", || {
        database
            .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
            .unwrap();
        database.get("m/999").unwrap().ok_or("no document")
    });
}
