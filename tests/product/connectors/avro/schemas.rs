//! Unions, defaults and names, checked against the bytes that the specification prescribes.

use docflume_tests::read_output_files;
use serde_json::{Value, json};

use super::support::{
    build_input_formats, build_record_schema, create_database_with_schema, frame_datum, read_published_values,
    read_topic_as_json, start_avro_sink, start_writer,
};
use crate::connectors::objects::build_object_task;

fn build_union_schema() -> Value {
    let id_field = json!([{ "name": "id", "type": "int" }]);
    let branches = json!([
        build_record_schema("Created", id_field.clone()),
        build_record_schema("Cancelled", id_field),
        build_record_schema("Shipped", json!([{ "name": "carrier", "type": "string" }])),
        { "type": "enum", "name": "Source", "symbols": ["WEB", "OTHER"] },
        { "type": "enum", "name": "Target", "symbols": ["OTHER"] },
        { "type": "fixed", "name": "Left", "size": 1 },
        { "type": "fixed", "name": "Right", "size": 1 },
        { "type": "int", "logicalType": "date" },
        "double",
    ]);
    build_record_schema("shop.Event", json!([{ "name": "e", "type": branches }]))
}

const UNION_CASES: [(&str, &[u8]); 7] = [
    (r#"{"e":{"@type":"shop.Created","id":1}}"#, b"\x00\x02"),
    (r#"{"e":{"@type":"shop.Cancelled","id":1}}"#, b"\x02\x02"),
    (r#"{"e":"WEB"}"#, b"\x06\x00"),
    (r#"{"e":{"@type":"shop.Target","@value":"OTHER"}}"#, b"\x08\x00"),
    (r#"{"e":{"@type":"shop.Right","@value":"/w=="}}"#, b"\x0c\xff"),
    (r#"{"e":"1970-01-03"}"#, b"\x0e\x04"),
    (r#"{"e":2.0}"#, b"\x10\0\0\0\0\0\0\0\x40"),
];

#[test]
fn decoded_union_is_tagged_if_its_value_does_not_identify_the_branch() {
    let database = create_database_with_schema(build_union_schema());
    database.send_values(UNION_CASES.map(|(_, datum)| frame_datum(datum)));
    assert_eq!(read_topic_as_json(&database, 7), UNION_CASES.map(|(json, _)| json));
}

#[test]
fn encoded_union_uses_the_tagged_branch_and_an_ambiguous_value_is_dead_lettered() {
    let database = create_database_with_schema(build_union_schema());
    let mut valid_cases = UNION_CASES.to_vec();
    valid_cases.push((r#"{"e":{"@type":"Cancelled","id":2}}"#, b"\x02\x04"));
    valid_cases.push((r#"{"e":{"carrier":"x"}}"#, b"\x04\x02x"));
    let invalid_cases = [
        (r#"{"e":{"id":1}}"#, "'e' matches both shop.Created and shop.Cancelled"),
        (r#"{"e":"OTHER"}"#, "'e' matches both shop.Source and shop.Target"),
        (
            r#"{"e":{"@type":"shop.Shipped","id":1}}"#,
            "'e.id' is not a field of the record shop.Shipped",
        ),
        (r#"{"e":{"@type":"Unknown","id":1}}"#, "Unknown"),
    ];
    let documents = Vec::from_iter(
        valid_cases
            .iter()
            .map(|(json, _)| *json)
            .chain(invalid_cases.map(|(json, _)| json)),
    );
    let task_id = start_writer(&database, &documents);
    assert_eq!(
        read_published_values(&database, task_id),
        Vec::from_iter(valid_cases.iter().map(|(_, datum)| frame_datum(datum)))
    );
    database.wait_for_dead_letters(task_id, &invalid_cases.map(|(_, error)| error));
}

#[test]
fn recursive_union_does_not_take_exponential_time() {
    let build_node = |name, value_type, next: Value| {
        build_record_schema(
            name,
            json!([{ "name": "next", "type": next }, { "name": "v", "type": value_type }]),
        )
    };
    let text_node = build_node("Text", "string", json!(["null", "Number", "Text"]));
    let database = create_database_with_schema(build_node("Number", "int", json!(["null", "Number", text_node])));
    let nested_json = (0..30).fold("null".to_owned(), |next, _| format!(r#"{{"next":{next},"v":1}}"#));
    database.wait_for_dead_letters(
        start_writer(&database, &[&nested_json]),
        &["name the branches with '@type'"],
    );
}

#[test]
fn defaults_are_written_as_the_specification_encodes_them() {
    let inner_record = build_record_schema("Inner", json!([{ "name": "b", "type": "bytes", "default": "\u{fe}" }]));
    let decimal = json!({ "type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2 });
    let cases: [(Value, Value, &[u8]); 10] = [
        (json!("bytes"), json!("\u{ff}"), b"\x02\xff"),
        (
            json!({ "type": "fixed", "name": "Pair", "size": 2 }),
            json!("\u{80}\u{ff}"),
            b"\x80\xff",
        ),
        (json!(["Pair", "null"]), json!("\u{81}a"), b"\x00\x81a"),
        (json!(["bytes", "string"]), json!("\u{e9}"), b"\x00\x02\xe9"),
        (
            json!({ "type": "array", "items": "bytes" }),
            json!(["\u{ff}"]),
            b"\x02\x02\xff\x00",
        ),
        (inner_record, json!({}), b"\x02\xfe"),
        (
            json!({ "type": "map", "values": "Inner" }),
            json!({ "k": { "b": "\u{fd}" } }),
            b"\x02\x02k\x02\xfd\x00",
        ),
        (decimal, json!("\u{ff}"), b"\x02\xff"),
        (json!(["double", "long"]), json!(2), b"\x00\0\0\0\0\0\0\0\x40"),
        (
            json!("long"),
            json!(9007199254740993_i64),
            b"\x82\x80\x80\x80\x80\x80\x80\x20",
        ),
    ];
    let mut fields = vec![json!({ "name": "n", "type": "int" })];
    let mut expected_value = frame_datum(b"\x02");
    for (index, (field_type, default, datum)) in cases.into_iter().enumerate() {
        fields.push(json!({ "name": format!("f{index}"), "type": field_type, "default": default }));
        expected_value.extend(datum);
    }
    let database = create_database_with_schema(build_record_schema("Defaults", fields.into()));
    let task_id = start_writer(&database, &[r#"{"n":1}"#]);
    assert_eq!(read_published_values(&database, task_id), [expected_value]);
}

#[test]
fn invalid_default_fails_only_a_message_that_omits_the_field() {
    let fields = json!([{ "name": "n", "type": "int" }, { "name": "f", "type": "string", "default": null }]);
    let database = create_database_with_schema(build_record_schema("R", fields));
    let task_id = start_writer(&database, &[r#"{"n":1,"f":"a"}"#, r#"{"n":2}"#]);
    database.wait_for_dead_letters(task_id, &["'f' is missing, and its default is null; expected string"]);
    assert_eq!(read_published_values(&database, task_id), [frame_datum(b"\x02\x02a")]);
    assert_eq!(read_topic_as_json(&database, 1), [r#"{"n":1,"f":"a"}"#]);
}

#[test]
fn names_that_the_registry_accepts_are_decoded_and_container_files_keep_defaults() {
    let fields = json!([{ "name": "größe", "type": "int", "default": 7, "doc": null }]);
    let database = create_database_with_schema(build_record_schema("db-server.orders.Value", fields));
    database.send_values([frame_datum(b"\x02")]);
    assert_eq!(read_topic_as_json(&database, 1), [r#"{"größe":1}"#]);
    let task_id = database.start_task(build_object_task(&database).with_format(build_input_formats()));
    database.wait_for_records(task_id, 1);
    let container = read_output_files(&database.get_files_directory())
        .into_values()
        .next()
        .unwrap();
    assert!(String::from_utf8_lossy(&container).contains(r#""default":7"#));
}

#[test]
fn script_receives_the_schema_name() {
    let database = create_database_with_schema(build_record_schema(
        "shop.Cancelled",
        json!([{ "name": "id", "type": "int" }]),
    ));
    database.send_values([frame_datum(b"\x02")]);
    let task_id = start_avro_sink(&database, "put('m', { Name: getMessage().SchemaName })");
    database.wait_for_records(task_id, 1);
    assert_eq!(database.get_document_json("m"), json!({ "Name": "shop.Cancelled" }));
}
