//! The conversion of JSON values to the types of columns, at any depth.

use base64::prelude::{BASE64_STANDARD, Engine};
use docflume::{ConnectionString, ConnectionType, Format, Formats};
use docflume_tests::{Keyspace, serve_http};
use serde_json::json;

use super::support::{SELECT_ALL_KCQL, build_cassandra_task, create_database_and_keyspace};
use crate::test_database::TestDatabase;

/// The `id` of the first message that [`write_members`] sends.
const FIRST_ID: u32 = 10;

/// Writes one message for each of `valid_members` and `invalid_members` to the table `t`. Asserts that each of the
/// latter becomes a dead letter whose error contains the fragment beside it.
fn write_members(
    database: &TestDatabase,
    keyspace: &Keyspace,
    valid_members: &[String],
    invalid_members: &[(&str, &str)],
) {
    let members = valid_members
        .iter()
        .map(String::as_str)
        .chain(invalid_members.iter().map(|(member, _)| *member));
    database.send_values(
        members
            .zip(FIRST_ID..)
            .map(|(member, id)| format!(r#"{{"id": {id}, {member}}}"#)),
    );
    let task_id = database.start_task(build_cassandra_task(database, keyspace, SELECT_ALL_KCQL));
    let status = database.wait_for_records(task_id, (valid_members.len() + invalid_members.len()) as u64);
    assert_eq!(
        status.documents_failed,
        invalid_members.len() as u64,
        "{:#?}",
        database.list_dead_letters(task_id, None, 0, 100)
    );
    database.wait_for_dead_letters(
        task_id,
        &Vec::from_iter(invalid_members.iter().map(|(_, error)| *error)),
    );
}

#[test]
fn numbers_keep_their_precision_and_the_default_ttl_applies() {
    let (database, keyspace) = create_database_and_keyspace(&[
        "t (id bigint PRIMARY KEY, price decimal, prices list<decimal>, at timestamp, raw blob, big varint) \
         WITH default_time_to_live = 900",
    ]);
    database.send_values([
        r#"{"id": 9007199254740993, "price": 1234567890.123456789012, "prices": [1234567890.123456789012],
            "at": "2027-01-04T13:00:00.1234567+01:00", "raw": "AP8=", "big": 123456789012345678901234}"#,
    ]);
    let task_id = database.start_task(build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL));
    database.wait_for_records(task_id, 1);
    let expected_row = concat!(
        r#"{"id": 9007199254740993, "at": "2027-01-04 12:00:00.123Z", "big": 123456789012345678901234, "#,
        r#""price": 1234567890.123456789012, "prices": [1234567890.123456789012], "raw": "0x00ff"}"#
    );
    assert_eq!(keyspace.execute_statement("SELECT JSON * FROM KS.t"), [expected_row]);
    let ttl_rows = keyspace.execute_statement("SELECT JSON TTL(price) FROM KS.t");
    assert!(!ttl_rows[0].contains("null"), "the table's default TTL was overridden");
}

#[test]
fn value_that_cassandra_would_alter_becomes_a_dead_letter() {
    let (database, keyspace) = create_database_and_keyspace(&[
        "t (id int PRIMARY KEY, f list<float>, d double, at timestamp, day date, hour time, n int, s text)",
    ]);
    let valid_members = [
        r#""n": 3.0, "at": -1000, "d": 0.1, "day": "2027-01-04""#,
        r#""at": "1970-01-01T00:00:00Z""#,
    ];
    let invalid_members = [
        (r#""f": [1e300]"#, "'f': 1e300 is not a valid float"),
        (r#""f": [16777217]"#, "is not a valid float"),
        (r#""d": 9007199254740993"#, "is not a valid double"),
        (r#""at": "2027-02-30T00:00:00Z""#, "is not a valid timestamp"),
        (r#""at": "20270104""#, "is not a valid timestamp"),
        (r#""day": "20270104""#, "is not a valid date"),
        (r#""hour": "123000""#, "is not a valid time"),
        (r#""s": "a\ud800""#, "is not a valid text"),
        (r#""n": """#, "is not a valid int"),
        (r#""n": 3.5"#, "rejects the row"),
    ];
    write_members(&database, &keyspace, &valid_members.map(String::from), &invalid_members);
    let query = format!(
        "SELECT JSON n, at, d, day FROM KS.t WHERE id IN ({FIRST_ID}, {})",
        FIRST_ID + 1
    );
    let expected_rows = [
        r#"{"n": 3, "at": "1969-12-31 23:59:59.000Z", "d": 0.1, "day": "2027-01-04"}"#,
        r#"{"n": null, "at": "1970-01-01 00:00:00.000Z", "d": null, "day": null}"#,
    ];
    assert_eq!(keyspace.execute_statement(&query), expected_rows);
    assert_eq!(keyspace.read_rows("t").len(), 2);
}

#[test]
fn bytes_whose_base64_looks_like_hex_are_stored_unchanged() {
    let (database, keyspace) = create_database_and_keyspace(&["t (id blob PRIMARY KEY)"]);
    database.send_values([BASE64_STANDARD.decode("0x12").unwrap()]);
    let task = build_cassandra_task(&database, &keyspace, "INSERT INTO t SELECT Base64 AS id FROM TOPIC");
    let task_id = database.start_task(task.with_format(Formats::for_input(Format::Bytes)));
    database.wait_for_records(task_id, 1);
    assert_eq!(
        keyspace.execute_statement("SELECT JSON * FROM KS.t"),
        [r#"{"id": "0xd31d76"}"#]
    );
}

#[test]
fn timestamp_without_an_offset_is_in_utc() {
    let (database, keyspace) = create_database_and_keyspace(&["t (id int PRIMARY KEY, at timestamp)"]);
    let cases = [
        (r#""2027-01-04T03:04:05.1230000""#, "2027-01-04 03:04:05.123Z"),
        (r#""2027-01-04 03:04:05""#, "2027-01-04 03:04:05.000Z"),
        (r#""2027-01-04T03:04""#, "2027-01-04 03:04:00.000Z"),
        (r#""2027-01-04""#, "2027-01-04 00:00:00.000Z"),
        (r#""2027-01-04+0100""#, "2027-01-03 23:00:00.000Z"),
        (r#""2027-01-04 03:04:05.123 -05""#, "2027-01-04 08:04:05.123Z"),
        (r#""2027-01-04 03:04 UTC""#, "2027-01-04 03:04:00.000Z"),
        ("1000.0", "1970-01-01 00:00:01.000Z"),
    ];
    let invalid_members = [
        r#""at": "now""#,
        r#""at": "27-01-04 03:04""#,
        r#""at": "2027-2-30 03:04""#,
    ];
    let valid_members = cases.map(|(json, _)| format!(r#""at": {json}"#));
    write_members(
        &database,
        &keyspace,
        &valid_members,
        &invalid_members.map(|member| (member, "is not a valid timestamp")),
    );
    let expected = Vec::from_iter(
        cases
            .iter()
            .zip(FIRST_ID..)
            .map(|((_, timestamp), id)| json!({ "id": id, "at": timestamp })),
    );
    let mut rows = keyspace.read_rows("t");
    rows.sort_by_key(|row| row["id"].as_u64());
    assert_eq!(rows, expected);
}

#[test]
fn nested_and_quoted_values_are_converted_like_columns() {
    let (database, keyspace) = create_database_and_keyspace(&[]);
    keyspace.execute_statement(r#"CREATE TYPE IF NOT EXISTS KS.cased (a int, "A" int)"#);
    keyspace.execute_statement(
        "CREATE TABLE IF NOT EXISTS KS.t (id int PRIMARY KEY, by_time map<timestamp, int>, by_blob map<blob, int>, \
         prices list<decimal>, embedding vector<float, 1>, f float, d double, ip inet, hour time, cased cased)",
    );
    let valid_members = r#""by_time": {"2027-01-04T03:04:05": 1}, "by_blob": {"AP8=": 2},
        "prices": "[0.12345678901234567890]",
        "f": 1.00000005960464477539062500001, "d": "-Infinity", "ip": "::1", "cased": {"A": 1, "a": 2}"#;
    let invalid_members = [
        (r#""by_time": {"now": 1}"#, "is not a valid timestamp"),
        (
            r#""by_time": {"2027-01-04": 1, "2027-01-04T00:00:00Z": 2}"#,
            "duplicate key",
        ),
        (r#""embedding": [16777217]"#, "is not a valid float"),
        (r#""f": "1e300""#, "is not a valid float"),
        (r#""f": 16777217.0"#, "is not a valid float"),
        (r#""d": "9007199254740993""#, "is not a valid double"),
        (r#""ip": "127.1""#, "is not a valid inet"),
        (r#""hour": "12:00:00.+5""#, "is not a valid time"),
    ];
    write_members(&database, &keyspace, &[valid_members.into()], &invalid_members);
    assert_eq!(
        keyspace.execute_statement(
            r#"SELECT JSON by_time, by_blob, prices, f, cased."A" AS upper, cased.a AS lower FROM KS.t"#
        ),
        [concat!(
            r#"{"by_time": {"2027-01-04 03:04:05.000Z": 1}, "by_blob": {"0x00ff": 2}, "#,
            r#""prices": [0.12345678901234567890], "f": 1.0000001, "upper": 1, "lower": 2}"#
        )]
    );
}

#[test]
fn avro_record_type_is_stored_only_where_it_is_selected() {
    let (database, keyspace) =
        create_database_and_keyspace(&["t (id int PRIMARY KEY)", "typed (id int PRIMARY KEY, kind text)"]);
    let schema = r#"[{"type": "record", "name": "Created", "fields": [{"name": "id", "type": "int"}]},
        {"type": "record", "name": "Cancelled", "fields": [{"name": "id", "type": "int"}]}]"#;
    let url = serve_http(None, move |_| (200, json!({ "schema": schema }).to_string()));
    database
        .put_connection_string(ConnectionString::for_service(
            "registry",
            ConnectionType::SchemaRegistry,
            url,
        ))
        .unwrap();
    database.send_values([b"\0\0\0\0\x01\x02\x0e"]);
    let kcql = "INSERT INTO t SELECT * FROM TOPIC; INSERT INTO typed SELECT id, @type AS kind FROM TOPIC";
    let definition = build_cassandra_task(&database, &keyspace, kcql)
        .with_format(Formats::for_input(Format::Avro).with_registry("registry"));
    let task_id = database.start_task(definition);
    assert_eq!(database.wait_for_records(task_id, 1).parked, 0);
    assert_eq!(keyspace.read_rows("t"), [json!({ "id": 7 })]);
    assert_eq!(keyspace.read_rows("typed"), [json!({ "id": 7, "kind": "Cancelled" })]);
}

#[test]
fn columns_receive_the_values_of_avro_unions_without_their_tags() {
    let (database, keyspace) =
        create_database_and_keyspace(
            &["t (id blob PRIMARY KEY, texts map<text, text>, counts map<text, int>, \
         symbol text, digest blob, nested text, labels map<text, text>)"],
        );
    let schema = r#"{"type": "record", "name": "Row", "fields": [
        {"name": "id", "type": ["string", "bytes"]},
        {"name": "texts", "type": [{"type": "record", "name": "A", "fields": [{"name": "n", "type": "int"}]},
            {"type": "record", "name": "Empty", "fields": []}]},
        {"name": "counts", "type": ["A", "Empty"]},
        {"name": "symbol", "type": [{"type": "enum", "name": "E", "symbols": ["X"]},
            {"type": "enum", "name": "F", "symbols": ["X"]}]},
        {"name": "digest", "type": [{"type": "fixed", "name": "G", "size": 1},
            {"type": "fixed", "name": "H", "size": 1}]},
        {"name": "nested", "type": {"type": "array", "items": ["A", "Empty", "E", "F"]}},
        {"name": "labels", "type": {"type": "map", "values": "string"}}]}"#;
    let url = serve_http(None, move |_| (200, json!({ "schema": schema }).to_string()));
    database
        .put_connection_string(ConnectionString::for_service(
            "registry",
            ConnectionType::SchemaRegistry,
            url,
        ))
        .unwrap();
    let field_datums: [&[u8]; _] = [
        b"\x02\x02\xfe",
        b"\x00\x02",
        b"\x00\x04",
        b"\x02\x00",
        b"\x02\xff",
        b"\x06\x00\x06\x02\x06\x00\x00",
        b"\x04\x0a@type\x02A\x0c@value\x02b\x00",
    ];
    database.send_values([[b"\0\0\0\0\x01".to_vec(), field_datums.concat()].concat()]);
    let definition = build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL);
    let task_id =
        database.start_task(definition.with_format(Formats::for_input(Format::Avro).with_registry("registry")));
    assert_eq!(
        database.wait_for_records(task_id, 1).parked,
        0,
        "{:#?}",
        database.list_dead_letters(task_id, None, 0, 1)
    );
    let expected = json!({
        "id": "0xfe", "texts": { "n": "1" }, "counts": { "n": 2 }, "symbol": "X", "digest": "0xff",
        "nested": r#"[{"n":3},{},"X"]"#, "labels": { "@type": "A", "@value": "b" },
    });
    assert_eq!(keyspace.read_rows("t"), [expected]);
}
