//! Reading and writing documents over HTTP.

use std::io::BufReader;

use docflume_client::{ChangeVector, ErrorCode, Operation, Precondition};
use docflume_common::json::Splitter;
use serde_json::{Value, json};

use super::fixture::{build_put_command, start_server};
use crate::test_database::build_numbered_order;

const BULK_INSERT_PATH: &str = "/databases/Shop/bulk_insert";

#[test]
fn numbers_keep_their_digits_and_batches_are_atomic() {
    let (_server, database, _data_directory) = start_server();
    let put_result = database
        .put("Orders/1", r#"{ "Big": 9007199254740993, "Price": 1.10 }"#)
        .unwrap();
    let stored_json = database.get("orders/1").unwrap().unwrap().json;
    assert!(stored_json.starts_with(r#"{"Big":9007199254740993,"Price":1.10,"@metadata""#));

    let write_batch = |expected_change_vector: &str| {
        let precondition = Precondition::Matches(ChangeVector::parse(expected_change_vector).unwrap());
        database.write(&[
            Operation::put("orders/2", "{}").unwrap(),
            Operation::delete("orders/1").with_precondition(precondition),
        ])
    };
    let error = write_batch("A:0-x").unwrap_err();
    assert!(error.is_conflict());
    assert_eq!(error.get_code(), ErrorCode::Conflict);
    assert_eq!(database.get("orders/2").unwrap(), None);

    write_batch(put_result.change_vector.as_str()).unwrap();
    let documents = database.scan_prefix("ORDERS/", None, 10).unwrap();
    let ids: Vec<_> = documents.iter().map(|document| &document.id).collect();
    assert_eq!(ids, ["orders/2"]);
}

#[test]
fn collection_pages_start_with_the_most_recently_changed_document() {
    let (server, database, _data_directory) = start_server();
    for number in [1, 2, 3, 1] {
        database
            .put(&format!("o/{number}"), &build_numbered_order(number))
            .unwrap();
    }
    let path = "/databases/Shop/collections/docs?name=orders&pageSize=2";
    let first_page = server.request_json("GET", path, "");
    assert_eq!(first_page["Results"][0]["N"], 1);
    assert_eq!(first_page["Results"][1]["N"], 3);

    let second_page = server.request_json("GET", &format!("{path}&before={}", first_page["Next"]), "");
    assert_eq!(second_page["Results"][0]["N"], 2);
    assert_eq!(second_page["Next"], Value::Null);
}

#[test]
fn bulk_insert_has_no_request_limit_and_reports_the_stored_count_on_failure() {
    let (server, database, _data_directory) = start_server();
    let build_command = |index: usize, document: &str| build_put_command(&format!("d/{index}"), document);
    let large_document = json!({ "Text": "\\\"}]".repeat(200_000) }).to_string();
    let commands: Vec<_> = (0..60).map(|index| build_command(index, &large_document)).collect();
    server.request_json("POST", BULK_INSERT_PATH, format!("[{}]", commands.join(",")));

    let valid_start = format!("[{},{}", build_command(60, "{}"), build_command(61, "{}"));
    for invalid_end in [build_command(62, "[]") + "]", "{\"Id\":".into(), "7]".into()] {
        let (status, reply) = server.send_request("POST", BULK_INSERT_PATH, format!("{valid_start},{invalid_end}"));
        assert_eq!(status, 400, "{reply}");
        assert!(reply.contains("the first 2 documents were stored"), "{reply}");
    }
    assert_eq!(database.get_collection_stats().unwrap().count_of_documents, 62);
}

/// Returns a short string of the characters that are significant to a JSON scanner.
fn generate_text(random: &mut fastrand::Rng) -> String {
    const ALPHABET: [char; 9] = ['"', '\\', '{', '}', '[', ']', ',', 'é', '\n'];
    let char_count = random.u8(..8);
    (0..char_count).map(|_| random.choice(ALPHABET).unwrap()).collect()
}

#[test]
fn splitter_yields_the_same_values_for_any_chunk_size() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut next_text = || generate_text(&mut random);
        let expected_values = [
            json!({ next_text(): [next_text(), { "a": next_text() }] }),
            json!(next_text()),
            json!(1.5),
            json!([[], next_text()]),
        ];
        let json = serde_json::to_string_pretty(&expected_values).unwrap();
        let chunk_bytes = 1 + seed as usize % 9;
        let mut splitter = Splitter::new(BufReader::with_capacity(chunk_bytes, json.as_bytes()), 1000);
        splitter.expect_byte(b'[').unwrap();
        let mut values: Vec<Value> = Vec::new();
        while splitter.has_next_entry(b']').unwrap() {
            values.push(serde_json::from_str(splitter.read_value().unwrap()).unwrap());
        }
        assert_eq!(values, expected_values, "seed {seed}");
    }
}
