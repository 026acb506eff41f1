//! Imports of RavenDB dumps.

use std::io::Write;

use docflume_tests::{Broker, OutgoingMessage, generate_topic_name, wait_until};
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::fixture::{CliFixture, assert_contains};

/// The CRC-32 and the length that end a gzip member.
const GZIP_TRAILER_BYTES: usize = 8;

#[test]
fn dump_written_by_ravendb_is_imported() {
    let cli = CliFixture::start();
    // Without the extension, the content identifies the format.
    cli.write_file("shop", include_bytes!("../../dumps/shop.ravendbdump"));
    let expected = [
        "1 of 'Attachments'",
        "1 of 'TimeSeries'",
        "Imported 8 document(s), and left out 2.",
    ];
    assert_contains(&cli.run_failing_command("import shop"), &expected);
    let document = cli.database.get("numbers/1").unwrap().unwrap();
    assert_contains(&document.json, &["1234567890.123456789012"]);
    let connection = cli.database.get_connection_string("k").unwrap();
    assert_eq!(connection.kafka.bootstrap_servers, "127.0.0.1:9092");
}

#[test]
fn document_keeps_last_modified_and_loses_external_data_lists() {
    let cli = CliFixture::start();
    let expected_metadata = json!({
        "@collection": "Shops",
        "@id": "s/1",
        "@last-modified": "2018-07-27T12:11:53.0317370Z",
        "Tenant": "north",
    });
    let mut metadata = expected_metadata.clone();
    metadata["@attachments"] = json!([{ "Name": "a.txt" }, { "Name": "b.txt" }]);
    metadata["@counters"] = json!(["likes"]);
    metadata["@timeseries"] = json!(["t"]);
    let document = json!({ "@metadata": metadata });
    let record = json!({ "SqlEtls": [{}], "RavenEtls": [], "Expiration": { "Disabled": false } });
    let attachment = r#"{"@metadata":{"@export-type":"Attachment"},"Size":2}]}"#;
    let revisions = json!([document, document, document]);
    let dump =
        format!(r#"{{"DatabaseRecord":{record},"Docs":[{attachment},{document}],"RevisionDocuments":{revisions}}}"#);
    cli.write_file("a.ravendbdump", dump);
    let expected_counts = [
        "2 of 'Attachments'",
        "3 of 'RevisionDocuments'",
        "1 of 'SqlEtls'",
        "1 of 'Expiration'",
        "left out 7.",
    ];
    assert_contains(&cli.run_failing_command("import a.ravendbdump"), &expected_counts);
    let mut stored_document: Value = serde_json::from_str(&cli.database.get("s/1").unwrap().unwrap().json).unwrap();
    stored_document["@metadata"]
        .as_object_mut()
        .unwrap()
        .remove("@change-vector");
    assert_eq!(stored_document["@metadata"], expected_metadata);
}

#[test]
fn corrupted_dump_fails_the_import() {
    let cli = CliFixture::start();
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(br#"{"Docs":[]}"#).unwrap();
    let mut wrong_checksum = encoder.finish().unwrap();
    let checksum_offset = wrong_checksum.len() - GZIP_TRAILER_BYTES;
    wrong_checksum[checksum_offset] ^= 1;
    let cases: [(&[u8], &str); 4] = [
        (&wrong_checksum, "checksum"),
        (br#"{"Docs":[]}{"Docs":[{}]}"#, "after the end of the dump"),
        (
            br#"{"Docs":[{"@metadata":{"@export-type":"Attachment"},"Size":-1}]}"#,
            "'Size'",
        ),
        (br#"{"Docs":[}"#, "expected a JSON value"),
    ];
    for (content, expected) in cases {
        cli.write_file("a.ravendbdump", content);
        assert_contains(&cli.run_failing_command("import a.ravendbdump"), &[expected]);
    }
}

/// RavenDB's free edition rejects Kafka ETL tasks, so this record follows the schema of its API instead of a real dump.
#[test]
fn tasks_are_imported_disabled() {
    let cli = CliFixture::start();
    let task = json!({
        "Name": "t",
        "TaskId": 9,
        "ConnectionStringName": "main",
        "BrokerType": "Kafka",
        "Transforms": [{ "Name": "s", "Collections": ["A"], "Script": "loadToA(this)" }],
    });
    let unsupported_task = json!({ "Name": "r", "BrokerType": "RabbitMq" });
    cli.write_file(
        "a.ravendbdump",
        json!({ "DatabaseRecord": { "QueueEtls": [task, unsupported_task] } }).to_string(),
    );
    assert_contains(
        &cli.run_failing_command("import a.ravendbdump"),
        &["Not imported: the task 'r'", "left out 1."],
    );
    assert!(cli.database.get_task_by_name("t").unwrap().is_disabled());

    cli.write_file(
        "a.ravendbdump",
        json!({ "DatabaseRecord": { "QueueEtls": [task] } }).to_string(),
    );
    assert_contains(
        &cli.run_command("import a.ravendbdump"),
        &["Kept the existing task 't'"],
    );
}

#[test]
fn imported_sink_requires_start_position_and_processes_no_message_twice() {
    let cli = CliFixture::start();
    let topic = generate_topic_name("Counted");
    Broker::get_shared().create_topic(&topic, 1, &[]);
    Broker::get_shared().send_messages(
        &topic,
        (1..=5).map(|number| OutgoingMessage::from_value(json!({ "N": number }).to_string())),
    );
    cli.set_kafka_connection();
    let script = "const total = load('total'); total.Numbers.push(this.N); put('total', total);";
    let scripts = json!([{ "Name": "s", "Queues": [topic], "Script": script }]);
    let sink = json!({ "Name": "count", "ConnectionStringName": "main", "Scripts": scripts });
    let total = json!({ "Numbers": [1, 2, 3], "@metadata": { "@id": "total" } });
    cli.write_file(
        "a.ravendbdump",
        json!({ "DatabaseRecord": { "QueueSinks": [sink] }, "Docs": [total] }).to_string(),
    );
    let get_numbers = || cli.run_json_command("doc get total")["Numbers"].take();

    assert_contains(
        &cli.run_command("import a.ravendbdump"),
        &["'StartFrom'", "ConsumerGroup", "task apply"],
    );
    cli.run_command("task enable count");
    let task_id = cli.database.get_task_by_name("count").unwrap().get_id();
    wait_until("the missing start position", || {
        let status = json!(cli.database.task_status(task_id).unwrap()).to_string();
        if status.contains("has no start position") {
            Ok(())
        } else {
            Err(status)
        }
    });
    assert_eq!(get_numbers(), json!([1, 2, 3]));

    let mut definition = cli.run_json_command("task get count");
    definition["Scripts"][0]["StartFrom"] = json!({ "Offsets": { &topic: [3] } });
    cli.write_file("count.json", definition.to_string());
    cli.run_command("task apply count.json");
    wait_until("the last two messages", || {
        let numbers = get_numbers();
        if numbers == json!([1, 2, 3, 4, 5]) {
            Ok(())
        } else {
            Err(numbers)
        }
    });
}
