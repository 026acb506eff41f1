//! Runs the cases in `tests/conformance` through the dry-run route.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::fixture::start_server;

const DOCUMENTS: &str = include_str!("../../conformance/documents.jsonl");
const CASES: &str = include_str!("../../conformance/scripts.jsonl");

/// Sorts keys, and writes each number as its significant digits and its value, so that a lost digit is a difference
/// but another notation is not.
fn normalize_json(json: &str) -> String {
    match json.as_bytes()[0] {
        b'{' => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap();
            let normalized_members: BTreeMap<_, _> = members
                .into_iter()
                .map(|(name, value)| (name, normalize_json(value.get())))
                .collect();
            format!("{normalized_members:?}")
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(json).unwrap();
            let normalized_items: Vec<_> = items.iter().map(|item| normalize_json(item.get())).collect();
            format!("{normalized_items:?}")
        }
        b'-' | b'0'..=b'9' => {
            let mantissa = json.split(['e', 'E']).next().unwrap();
            let digits = mantissa.replace(['.', '-'], "");
            format!("{}/{}", digits.trim_matches('0'), json.parse::<f64>().unwrap())
        }
        _ => serde_json::from_str::<Value>(json).unwrap().to_string(),
    }
}

/// Omits the attributes that are null.
fn normalize_message(topic: &Value, body: &Value, attributes: &Value) -> String {
    let set_attributes: BTreeMap<_, _> = attributes
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_name, value)| !value.is_null())
        .collect();
    format!("{topic} {} {set_attributes:?}", normalize_json(body.as_str().unwrap()))
}

fn extract_messages(reply: &Value) -> Vec<String> {
    let mut messages = Vec::new();
    for queue in reply["Summary"].as_array().unwrap() {
        for message in queue["Messages"].as_array().unwrap() {
            messages.push(normalize_message(
                &queue["QueueName"],
                &message["Body"],
                &message["Attributes"],
            ));
        }
    }
    messages
}

fn parse_json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_conformance_case_produces_its_expected_result() {
    let (server, database, _data_directory) = start_server();
    for document in parse_json_lines(DOCUMENTS) {
        let id = document["id"].as_str().unwrap();
        database.put(id, document["json"].as_str().unwrap()).unwrap();
    }
    let cases = parse_json_lines(CASES);
    assert_eq!(cases.len(), 60);
    for case in cases {
        let case_name = &case["name"];
        let expected = &case["expect"];
        let request = json!({
            "DocumentId": case["document"],
            "Configuration": {
                "ConnectionStringName": "main",
                "Transforms": [{ "Name": "s", "ApplyToAllDocuments": true, "Script": case["script"] }],
            },
        });
        let (status, body) = server.send_request("POST", "/databases/Shop/admin/etl/queue/test", request);
        let reply: Value = serde_json::from_str(&body).unwrap();
        let has_error = status == 400 || reply["TransformationErrors"] != json!([]);
        assert_eq!(has_error, expected["error"] == true, "{case_name}: {reply}");

        let Some(expected_messages) = expected["messages"].as_array() else {
            continue;
        };
        let expected_messages: Vec<_> = expected_messages
            .iter()
            .map(|message| normalize_message(&message["topic"], &message["body"], &message["attributes"]))
            .collect();
        assert_eq!(extract_messages(&reply), expected_messages, "{case_name}");
        assert_eq!(reply["DebugOutput"], expected["output"], "{case_name}");
    }
}
