//! A union keeps its branch and its value when it is read as JSON and written again.

use serde_json::{Value, json};

use super::support::{
    build_record_schema, create_database_with_schema, frame_datum, read_published_values, read_topic_as_json,
    start_writer,
};

const SEED: u64 = 7;
const UNION_COUNT: usize = 150;
const MESSAGE_COUNT: usize = 40;

struct Branch {
    schema: Value,
    /// The binary encodings of sample values.
    datums: &'static [&'static [u8]],
}

impl Branch {
    /// A union cannot have two branches with the same key.
    fn get_key(&self) -> &Value {
        self.schema
            .get("name")
            .or(self.schema.get("type"))
            .unwrap_or(&self.schema)
    }
}

/// Returns branches whose sample values have overlapping JSON. The named types are in `namespace`.
fn build_branches(namespace: &str) -> Vec<Branch> {
    let qualify_name = |name: &str| format!("{namespace}.{name}");
    let build_logical_type = |base: &str, logical: &str| json!({ "type": base, "logicalType": logical });
    let build_enum = |name, symbols: Value| json!({ "type": "enum", "name": qualify_name(name), "symbols": symbols });
    let build_fixed = |name, size: usize| json!({ "type": "fixed", "name": qualify_name(name), "size": size });
    let build_record = |name, field: Value| build_record_schema(&qualify_name(name), json!([field]));
    let duration = json!({ "type": "fixed", "name": qualify_name("Span"), "size": 12, "logicalType": "duration" });
    let branches: [(Value, &[&[u8]]); _] = [
        (json!("null"), &[b""]),
        (json!("boolean"), &[b"\x01"]),
        (json!("int"), &[b"\x04"]),
        (json!("long"), &[b"\x04", b"\x80\x80\x80\x80\x20"]),
        (json!("float"), &[b"\0\0\0\x40", b"\xcd\xcc\xcc\x3d", b"\0\0\x80\x7f"]),
        (
            json!("double"),
            &[b"\0\0\0\0\0\0\0\x40", b"\0\0\0\0\0\0\xf8\x3f", b"\0\0\0\0\0\0\xf0\x7f"],
        ),
        (
            json!("string"),
            &[
                b"\x06RED",
                b"\x08AAAA",
                b"\x061.5",
                b"\x141970-01-03",
                b"\x10Infinity",
                b"\x02?",
            ],
        ),
        (json!("bytes"), &[b"\x00", b"\x06\0\0\0", b"\x06\xd7\x6d\xf8"]),
        (
            build_enum("Color", json!(["RED", "AAAA", "Infinity"])),
            &[b"\x00", b"\x02", b"\x04"],
        ),
        (build_enum("Alert", json!(["OFF", "RED"])), &[b"\x00", b"\x02"]),
        (build_fixed("Left", 3), &[b"\0\0\0", b"\xd7\x6d\xf8"]),
        (build_fixed("Right", 3), &[b"\0\0\0"]),
        (duration, &[b"\x01\0\0\0\x02\0\0\0\x03\0\0\0"]),
        (
            json!({ "type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 1 }),
            &[b"\x02\x0f", b"\x02\x14"],
        ),
        (
            build_logical_type("string", "uuid"),
            &[b"\x4800000000-0000-4000-8000-000000000001"],
        ),
        (build_logical_type("int", "date"), &[b"\x04"]),
        (build_logical_type("int", "time-millis"), &[b"\x04"]),
        (build_logical_type("long", "time-micros"), &[b"\x04", b"\xd0\x0f"]),
        (build_logical_type("long", "timestamp-millis"), &[b"\x04"]),
        (build_logical_type("long", "local-timestamp-micros"), &[b"\x04"]),
        (
            json!({ "type": "array", "items": "int" }),
            &[b"\x00", b"\x06\x02\x04\x06\x00"],
        ),
        (
            json!({ "type": "map", "values": "long" }),
            &[b"\x00", b"\x02\x04id\x02\x00", b"\x02\x02x\x02\x00"],
        ),
        (
            json!({ "type": "map", "values": ["string", "bytes"] }),
            &[b"\x02\x04id\x02\x02\xff\x00"],
        ),
        (
            build_record("Required", json!({ "name": "id", "type": "long" })),
            &[b"\x02"],
        ),
        (
            build_record("Optional", json!({ "name": "id", "type": ["null", "bytes"] })),
            &[b"\x00", b"\x02\x02\xff"],
        ),
    ];
    branches
        .into_iter()
        .map(|(schema, datums)| Branch { schema, datums })
        .collect()
}

fn generate_union(rng: &mut fastrand::Rng, namespace: &str) -> Vec<Branch> {
    let mut candidates = build_branches(namespace);
    rng.shuffle(&mut candidates);
    candidates.truncate(rng.usize(2..12));
    let mut branches: Vec<Branch> = Vec::new();
    for candidate in candidates {
        if branches.iter().all(|branch| branch.get_key() != candidate.get_key()) {
            branches.push(candidate);
        }
    }
    branches
}

fn generate_message(rng: &mut fastrand::Rng, unions: &[Vec<Branch>]) -> Vec<u8> {
    let mut datum = Vec::new();
    for branches in unions {
        let branch_index = rng.usize(..branches.len());
        // The zigzag encoding of the index.
        datum.push(2 * branch_index as u8);
        datum.extend_from_slice(rng.choice(branches[branch_index].datums).unwrap());
    }
    frame_datum(&datum)
}

/// Asserts that `messages` are unchanged after a conversion to JSON and back, and returns that JSON.
fn assert_round_trip(schema: Value, messages: &[Vec<u8>]) -> Vec<String> {
    let reading_database = create_database_with_schema(schema.clone());
    reading_database.send_values(messages.to_vec());
    let documents = read_topic_as_json(&reading_database, messages.len() as u64);
    let writing_database = create_database_with_schema(schema);
    let task_id = start_writer(&writing_database, &Vec::from_iter(documents.iter().map(String::as_str)));
    let published_values = read_published_values(&writing_database, task_id);
    assert_eq!(
        published_values.len(),
        messages.len(),
        "{:#?}",
        writing_database.list_dead_letters(task_id, None, 0, 3)
    );
    for ((actual, expected), json) in published_values.iter().zip(messages).zip(&documents) {
        assert!(actual == expected, "the round trip changed {json}");
    }
    documents
}

#[test]
fn random_unions_are_unchanged_by_a_round_trip() {
    let mut rng = fastrand::Rng::with_seed(SEED);
    let unions = Vec::from_iter((0..UNION_COUNT).map(|index| generate_union(&mut rng, &format!("n{index}"))));
    let fields = unions.iter().enumerate().map(|(index, branches)| {
        json!({ "name": format!("f{index}"), "type": Vec::from_iter(branches.iter().map(|branch| &branch.schema)) })
    });
    let messages = Vec::from_iter((0..MESSAGE_COUNT).map(|_| generate_message(&mut rng, &unions)));
    assert_round_trip(build_record_schema("Unions", fields.collect()), &messages);
}

#[test]
fn value_is_tagged_only_if_its_json_would_select_another_branch() {
    let color = json!({ "type": "enum", "name": "Color", "symbols": ["RED"] });
    let record = build_record_schema("R", json!([{ "name": "id", "type": "long" }]));
    let long_map = json!({ "type": "map", "values": "long" });
    let string_map = json!({ "type": "map", "values": "string" });
    let timestamp = json!({ "type": "long", "logicalType": "timestamp-millis" });
    let cases: [(Value, &[u8], &str); _] = [
        (json!(["null", "bytes"]), b"\x02\x02\xff", r#""/w==""#),
        (
            json!(["string", "bytes"]),
            b"\x02\x02\xff",
            r#"{"@type":"bytes","@value":"/w=="}"#,
        ),
        (json!(["bytes", "string"]), b"\x02\x08/w==", r#""/w==""#),
        (
            json!(["string", color]),
            b"\x00\x06RED",
            r#"{"@type":"string","@value":"RED"}"#,
        ),
        (json!(["string", "Color"]), b"\x00\x08BLUE", r#""BLUE""#),
        (json!(["string", "Color"]), b"\x02\x00", r#""RED""#),
        (
            json!([long_map, record]),
            b"\x00\x02\x04id\x02\x00",
            r#"{"@type":"map","@value":{"id":1}}"#,
        ),
        (json!([long_map, "R"]), b"\x00\x02\x02x\x02\x00", r#"{"x":1}"#),
        (json!(["int", "long"]), b"\x02\x02", r#"{"@type":"long","@value":1}"#),
        (json!(["string", "long"]), b"\x02\x02", "1"),
        (
            json!(["string", timestamp]),
            b"\x02\x00",
            r#"{"@type":"long","@value":"1970-01-01T00:00:00Z"}"#,
        ),
        (
            json!(["null", string_map]),
            b"\x02\x02\x0a@type\x02x\x00",
            r#"{"@type":"x"}"#,
        ),
        (
            json!(["R", string_map]),
            b"\x02\x02\x0a@type\x02R\x00",
            r#"{"@type":"map","@value":{"@type":"R"}}"#,
        ),
    ];
    let mut fields = Vec::new();
    let mut message = frame_datum(b"");
    let mut expected_members = Vec::new();
    for (index, (union, datum, json)) in cases.into_iter().enumerate() {
        fields.push(json!({ "name": format!("f{index}"), "type": union }));
        message.extend(datum);
        expected_members.push(format!(r#""f{index}":{json}"#));
    }
    let documents = assert_round_trip(build_record_schema("Unions", fields.into()), &[message]);
    assert_eq!(documents, [format!("{{{}}}", expected_members.join(","))]);
}
