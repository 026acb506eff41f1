//! Avro input and output, against a real schema registry and Confluent's Python client.

mod registry;
mod schemas;
mod support;
mod unions;

use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use docflume::{ErrorCode, Format, Formats, Health, ScriptTest, TailRequest, TailedEvent};
use docflume_tests::{
    Broker, REGISTRY, WAIT_TIMEOUT, get_http_client, get_repository_root, read_output_files, wait_until,
};
use serde_json::json;

use self::support::{NUMBER_SCHEMA, build_input_formats, build_output_formats, put_order, start_avro_sink};
use super::objects::build_object_task;
use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase};

const EVERY_TYPE_SCHEMA: &str = include_str!("../../clients/every_type.avsc");
/// The JSON of `SAMPLE` in `confluent_avro.py`.
const SAMPLE_JSON: &str = r#"{"id":9007199254740993,"price":-1234567890.123456789012,"ratio":0.1,"note":null,"kind":"B","at":"2027-01-04T13:00:00.123Z","day":"1969-12-31","raw":"AP8=","tags":{"a":1,"b":"é"},"lines":[{"n":1,"next":{"n":2,"next":null}}],"source":"web"}"#;

fn run_confluent_client(subcommand: &str, argument: &str) {
    let output = Command::new(get_repository_root().join("scripts/lib/python"))
        .arg(get_repository_root().join("tests/clients/confluent_avro.py"))
        .args([
            subcommand,
            &Broker::get_shared().get_address(),
            &REGISTRY.get_url(),
            argument,
        ])
        .env("NO_PROXY", "127.0.0.1")
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn tail_first_event(database: &TestDatabase) -> TailedEvent {
    let request = TailRequest {
        connection_string_name: "main".into(),
        topics: vec![database.topic.clone()],
        last: 9,
    };
    let mut tail = database.tail(&request).unwrap();
    wait_until("an event in the tail", || {
        tail.poll_event(WAIT_TIMEOUT).unwrap().ok_or("no event")
    })
}

#[test]
fn confluent_client_reads_the_output_and_a_mismatch_is_dead_lettered_with_its_path() {
    let database = TestDatabase::with_service(&REGISTRY).with_single_partition();
    let without_optional_fields = SAMPLE_JSON
        .replace(r#","source":"web""#, "")
        .replace(r#""note":null,"#, "");
    put_order(&database, "orders/0", &without_optional_fields);
    let cases = [
        (r#""n":2"#, r#""n":2.5"#, "'lines[0].next.n' is 2.5; expected int"),
        (
            "012,",
            "0123,",
            "'price' is -1234567890.1234567890123; expected decimal(30, 12)",
        ),
        (r#""B""#, r#""Z""#, "expected one of A, B"),
        ("0.1,", "9007199254740993,", "'ratio'"),
        (r#""1969-12-31""#, "20270104", "'day' is 20270104; expected date"),
        (
            r#""2027-01-04T13:00:00.123Z""#,
            "9223372036854775807",
            "'at' is 9223372036854775807",
        ),
        (r#""day""#, r#""dai""#, "'dai' is not a field"),
        (r#""raw":"AP8=","#, "", "'raw' is missing"),
    ];
    for (number, (valid_text, invalid_text, _)) in (1..).zip(cases) {
        put_order(
            &database,
            &format!("orders/{number}"),
            &SAMPLE_JSON.replace(valid_text, invalid_text),
        );
    }
    let formats = build_output_formats().with_schema(EVERY_TYPE_SCHEMA);
    let task_id = database.start_task(database.build_etl_task("loadToTOPIC(this)").with_format(formats));
    database.wait_for_dead_letters(task_id, &cases.map(|(_, _, expected_error)| expected_error));

    let event = database.read_published_events(task_id).remove(0);
    assert_eq!(event.get_header("content-type"), Some("application/avro"));
    run_confluent_client("consume", &database.topic);
    let tailed_value = tail_first_event(&database).value_base64.unwrap();
    assert_eq!(BASE64_STANDARD.decode(tailed_value).unwrap(), event.binary_value);
}

#[test]
fn sink_and_object_storage_tasks_read_the_output_of_the_confluent_client() {
    let database = TestDatabase::with_service(&REGISTRY).with_single_partition();
    run_confluent_client("produce", &database.topic);
    let tailed_key = tail_first_event(&database).key_base64.unwrap();
    assert_eq!(
        BASE64_STANDARD.decode(tailed_key).unwrap()[5..],
        [14],
        "the id 7, in Avro"
    );

    let valid_value = Broker::get_shared().read_events(&database.topic).remove(0).binary_value;
    let truncated_value = &valid_value[..valid_value.len() - 2];
    let extended_value = [&valid_value[..], b"x"].concat();
    database.send_values([truncated_value, &extended_value, b"\0\x7f\0\0\0", b"{}"]);
    let expected_errors = [
        "does not conform to",
        "trailing bytes",
        "has no schema 2130706432",
        "not Avro",
    ];
    let sink_id = start_avro_sink(&database, "put('k/' + getMessage().Key.id, this)");
    database.wait_for_dead_letters(sink_id, &expected_errors);
    assert_eq!(database.get("k/7").unwrap().unwrap().json, SAMPLE_JSON);

    for output in [None, Some(Format::Json)] {
        let formats = Formats {
            output,
            ..build_input_formats()
        };
        let task_id = database.start_task(build_object_task(&database).with_format(formats));
        database.wait_for_dead_letters(task_id, &expected_errors);
    }
    let files = Vec::from_iter(read_output_files(&database.get_files_directory()));
    let [(container_name, _), (_, json_lines)] = &files[..] else {
        panic!("expected 2 files, got {}", files.len());
    };
    assert_eq!(*json_lines, format!("{SAMPLE_JSON}\n").as_bytes());
    let container_path = database.get_files_directory().join(container_name);
    run_confluent_client("container", container_path.to_str().unwrap());
}

#[test]
fn dry_run_reports_a_message_that_does_not_match_its_format() {
    let database = TestDatabase::new();
    database.put_orders([1]);
    let avro_formats = build_output_formats().with_schema(NUMBER_SCHEMA);
    let byte_formats = Formats::for_output(Format::Bytes);
    let cases = [
        ("{ N: 1 }", &avro_formats, None),
        ("{ N: 1.5 }", &avro_formats, Some("'N' is 1.5; expected long")),
        ("{ Text: 'a' }", &byte_formats, None),
        ("{ N: 1 }", &byte_formats, Some("{ Text } or { Base64 }")),
    ];
    for (message, formats, expected_error) in cases {
        let task = database.build_etl_task(&format!("loadToTOPIC({message})"));
        let request = ScriptTest {
            previous: None,
            document_id: "orders/1".into(),
            is_delete: false,
            configuration: task.with_format(formats.clone()),
        };
        let errors = database.dry_run_document(request).unwrap().transformation_errors;
        match expected_error {
            Some(fragment) => assert!(
                errors.iter().any(|error| error.error.contains(fragment)),
                "{message}: {errors:?}"
            ),
            None => assert_eq!(errors, [], "{message}"),
        }
    }
}

#[test]
fn incompatible_schema_stops_the_task_with_the_error_of_the_registry() {
    let database = TestDatabase::with_service(&REGISTRY);
    database.put_orders([1]);
    let build_task = |formats| database.build_etl_task(COPY_NUMBER_SCRIPT).with_format(formats);
    let number_formats = build_output_formats().with_schema(NUMBER_SCHEMA);
    let lookup_formats = Formats {
        look_up_only: true,
        ..number_formats.clone()
    };
    let task_id = database.start_task(build_task(lookup_formats));
    database.wait_for_failure(task_id, ErrorCode::SchemaRegistryError, "register the schema");
    database.update_task(task_id, build_task(number_formats), &[]).unwrap();
    database.wait_until_drained(task_id);

    let config_url = format!("{}/config/{}-value", REGISTRY.get_url(), database.topic);
    let request = get_http_client()
        .put(config_url)
        .json(&json!({ "compatibility": "BACKWARD" }));
    request.send().unwrap().error_for_status().unwrap();
    let incompatible_formats = build_output_formats().with_schema(NUMBER_SCHEMA.replace("long", "boolean"));
    database
        .update_task(task_id, build_task(incompatible_formats), &[])
        .unwrap();
    database.put_orders([2]);
    let status = database.wait_for_status(task_id, "a fatal error", |status| status.health == Health::Stopped);
    let error = status.last_error.unwrap();
    assert!(error.message.contains("ncompatible"), "{error:?}");
    assert_eq!(error.code, ErrorCode::SchemaRegistryError);
    assert_eq!(status.parked, 0);
    assert!(database.test_task(task_id).unwrap().problems[0].contains("ncompatible"));

    database
        .update_task(task_id, build_task(build_output_formats()), &[])
        .unwrap();
    assert_eq!(database.read_published_events(task_id).len(), 2);
    let invalid_formats = build_output_formats().with_schema("{");
    let diagnostic = database.assert_task_rejected(build_task(invalid_formats), "is not a valid Avro schema");
    assert_eq!(diagnostic.setting.as_deref(), Some("Format.Schema"));
    database.assert_task_rejected(build_task(Formats::for_output(Format::Avro)), "'SchemaRegistry'");
}
