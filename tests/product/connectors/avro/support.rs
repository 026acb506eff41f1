//! Support code that the Avro tests share.

use docflume::{ConnectionString, ConnectionType, Format, Formats, SinkScript, SinkTask};
use docflume_tests::serve_http;
use serde_json::{Value, json};

use crate::test_database::TestDatabase;

pub const NUMBER_SCHEMA: &str = r#"{"type":"record","name":"Number","fields":[{"name":"N","type":"long"}]}"#;
pub const STORE_BY_OFFSET_SCRIPT: &str = "put('m/' + getMessage().Offset, this)";

const REGISTRY_NAME: &str = "registry";

pub fn build_input_formats() -> Formats {
    Formats::for_input(Format::Avro).with_registry(REGISTRY_NAME)
}

/// Without a schema, the task writes the latest one of the topic's subject.
pub fn build_output_formats() -> Formats {
    Formats::for_output(Format::Avro).with_registry(REGISTRY_NAME)
}

pub fn build_registry_connection(url: String) -> ConnectionString {
    ConnectionString::for_service(REGISTRY_NAME, ConnectionType::SchemaRegistry, url)
}

/// Starts a sink that reads the database's topic as Avro.
pub fn start_avro_sink(database: &TestDatabase, script: &str) -> u64 {
    let task = SinkTask::new("main").script(SinkScript::on([&database.topic], script));
    database.start_task(task.with_format(build_input_formats()))
}

/// Stores the object `json` in `Orders`, without changing the text of its members.
pub fn put_order(database: &TestDatabase, id: &str, json: &str) {
    let document = json.replacen('{', r#"{"@metadata":{"@collection":"Orders"},"#, 1);
    database.put(id, &document).unwrap();
}

/// Creates a database with a mock registry that has `schema` under the ID 1 and under every subject.
pub fn create_database_with_schema(schema: Value) -> TestDatabase {
    let database = TestDatabase::new().with_single_partition();
    let reply = json!({ "id": 1, "schema": schema.to_string() }).to_string();
    let url = serve_http(None, move |_| (200, reply.clone()));
    database.put_connection_string(build_registry_connection(url)).unwrap();
    database
}

pub fn build_record_schema(name: &str, fields: Value) -> Value {
    json!({ "type": "record", "name": name, "fields": fields })
}

/// Prefixes `datum` with the tag of the schema ID 1.
pub fn frame_datum(datum: &[u8]) -> Vec<u8> {
    [b"\0\0\0\0\x01", datum].concat()
}

/// Publishes each of `documents` as Avro, and returns the task's ID.
pub fn start_writer(database: &TestDatabase, documents: &[&str]) -> u64 {
    for (index, json) in documents.iter().enumerate() {
        put_order(database, &format!("orders/{index}"), json);
    }
    database.start_task(
        database
            .build_etl_task("loadToTOPIC(this)")
            .with_format(build_output_formats()),
    )
}

pub fn read_published_values(database: &TestDatabase, task_id: u64) -> Vec<Vec<u8>> {
    let events = database.read_published_events(task_id);
    events.into_iter().map(|event| event.binary_value).collect()
}

/// Returns the JSON of the `message_count` messages of the database's topic.
pub fn read_topic_as_json(database: &TestDatabase, message_count: u64) -> Vec<String> {
    let task_id = start_avro_sink(database, STORE_BY_OFFSET_SCRIPT);
    let status = database.wait_for_records(task_id, message_count);
    assert_eq!(
        status.parked,
        0,
        "{:#?}",
        database.list_dead_letters(task_id, None, 0, 10)
    );
    (0..message_count)
        .map(|offset| database.get(&format!("m/{offset}")).unwrap().unwrap().json)
        .collect()
}
