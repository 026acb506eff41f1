//! Puts, deletes, scans and generated ids.

use docflume_common::{Precondition, format_timestamp};
use docflume_pipeline::DurableStore;
use docflume_store::{Body, CollectionSize, Error, MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_ID_BYTES, Operation, Snapshot};
use serde_json::{Value, json};

use super::{
    build_padding, build_precondition, build_put, commit_write, create_file_store, get_document, get_document_count,
    get_last_etag,
};

const NO_IDS: [&str; 0] = [];

fn scan_ids(store: &DurableStore, prefix: &str, after_id: Option<&str>) -> Vec<String> {
    let snapshot = store.take_snapshot().unwrap();
    let documents = snapshot.scan_prefix(prefix, after_id).unwrap();
    documents.map(|document| document.unwrap().id).collect()
}

fn build_nested_array(depth: usize) -> String {
    format!("{}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn numbers_and_strings_are_stored_as_written() {
    let json = r#" { "@metadata" : {"@id": "old", "@collection": "A", "Mine": [1, 2], "@change-vector": "x"},
        "Big": 9007199254740993, "List": [ 1.10, 1E+400, -0, {"a b": "c \" d \\", "e": "\u00e9 [ {"} ] } "#;
    assert_eq!(
        Body::parse(json).unwrap().as_json(),
        r#"{"Big":9007199254740993,"List":[1.10,1E+400,-0,{"a b":"c \" d \\","e":"\u00e9 [ {"}],"@metadata":{"@collection":"A","Mine":[1,2]}}"#
    );
}

#[test]
fn document_is_read_with_system_metadata() {
    let (store, _directory) = create_file_store();
    let id = "a\"\n";
    for (json, mut expected) in [
        ("{}", json!({ "@metadata": {} })),
        (r#"{"A":{}}"#, json!({ "A": {}, "@metadata": {} })),
        (r#"{"@metadata":{}}"#, json!({ "@metadata": {} })),
        (r#"{"@metadata":null,"A":1}"#, json!({ "A": 1, "@metadata": {} })),
        (
            r#"{"@metadata":{"B":{}},"A":1}"#,
            json!({ "A": 1, "@metadata": { "B": {} } }),
        ),
    ] {
        commit_write(&store, [Operation::put(id, json).unwrap()]);
        let document = get_document(&store, id).unwrap();
        expected["@metadata"]["@id"] = json!(id);
        expected["@metadata"]["@change-vector"] = json!(document.change_vector);
        expected["@metadata"]["@last-modified"] = json!(format_timestamp(document.modified));
        let actual: Value = serde_json::from_str(&document.to_json_with_metadata()).unwrap();
        assert_eq!(actual, expected);
    }
}

#[test]
fn invalid_documents_are_rejected_with_the_cause() {
    let build_nested_document = |depth: usize| format!("{{\"A\":{}}}", build_nested_array(depth - 1));
    assert!(Body::parse(&build_nested_document(MAX_DEPTH)).is_ok());
    for (json, expected_cause) in [
        ("{\"A\":\n}".into(), "line 2 column 1"),
        ("[1]".into(), "expected an object"),
        ("{} {}".into(), "trailing characters"),
        (r#"{"@metadata":3}"#.into(), "'@metadata' is not"),
        (r#"{"@metadata":{},"\u0040metadata":{}}"#.into(), "two '@metadata'"),
        (r#"{"@metadata":{"@collection":7}}"#.into(), "must be a string"),
        (build_nested_document(MAX_DEPTH + 1), "128 levels"),
        (build_nested_document(1_000_000), "128 levels"),
        (format!("{{\"A\":{}}}", build_padding(MAX_DOCUMENT_BYTES)), "16 MiB"),
    ] {
        let message = Body::parse(&json).unwrap_err().to_string();
        assert!(message.contains(expected_cause), "{message}");
    }
    let message = Operation::put("x".repeat(513), "{}").unwrap_err().to_string();
    assert!(message.contains("512"), "{message}");
}

#[test]
fn ids_and_collections_are_case_insensitive_and_case_preserving() {
    let (store, _directory) = create_file_store();
    let operations = [
        build_put("Orders/Ärger", "Orders", 1),
        build_put("orders/äRGER", "ORDERS", 2),
        build_put("ΟΔΟΣ", "orders", 3),
    ];
    commit_write(&store, operations);
    let document = get_document(&store, "ORDERS/ÄRGER").unwrap();
    assert_eq!(document.id, "Orders/Ärger");
    assert!(document.json.starts_with(r#"{"V":2"#), "{}", document.json);
    assert!(get_document(&store, "οδος").is_some());
    let expected = CollectionSize {
        name: "Orders".into(),
        document_count: 2,
    };
    assert_eq!(store.take_snapshot().unwrap().list_collections().unwrap(), [expected]);
}

#[test]
fn write_is_atomic_and_its_rejection_does_not_fail_its_group() {
    use Error::{CollectionMismatch, Conflict};

    let (store, _directory) = create_file_store();
    let first_result = commit_write(&store, [build_put("a", "C", 1)]).remove(0);
    let first_version = Precondition::from_version(first_result.get_change_vector().cloned());
    let writes = [
        vec![
            build_put("b", "C", 1),
            build_put("a", "C", 2).with_precondition(build_precondition("A:0-x")),
        ],
        vec![
            build_put("c", "C", 1),
            build_put("a", "C", 2).with_precondition(Precondition::Absent),
        ],
        vec![
            build_put("d", "C", 1),
            Operation::delete("absent").with_precondition(first_version.clone()),
        ],
        vec![build_put("e", "C", 1), build_put("a", "Other", 2)],
        vec![
            build_put("a", "C", 2),
            build_put("a", "C", 3).with_precondition(first_version.clone()),
        ],
        vec![
            build_put("f", "C", 1).with_precondition(Precondition::Absent),
            Operation::delete("a").with_precondition(first_version),
            build_put("a", "Other", 4).with_precondition(Precondition::Absent),
        ],
    ];
    let handles = writes.map(|operations| store.write(operations));
    let errors = handles.map(|handle| handle.wait().err());
    assert!(
        matches!(
            errors,
            [
                Some(Conflict { .. }),
                Some(Conflict { .. }),
                Some(Conflict { .. }),
                Some(CollectionMismatch { .. }),
                Some(Conflict { .. }),
                None
            ]
        ),
        "{errors:?}"
    );
    assert_eq!(scan_ids(&store, "", None), ["a", "f"]);
}

#[test]
fn concurrent_conditional_increments_lose_no_update() {
    const THREAD_COUNT: u64 = 8;
    const INCREMENTS_PER_THREAD: u64 = 10;

    let (store, _directory) = create_file_store();
    commit_write(&store, [build_put("n", "C", 0)]);
    let parse_value = |json: &str| serde_json::from_str::<Value>(json).unwrap()["V"].as_u64().unwrap();
    let try_increment = || {
        let document = get_document(&store, "n").unwrap();
        let operation = build_put("n", "C", parse_value(&document.json) + 1)
            .with_precondition(Precondition::Matches(document.change_vector));
        store.write(vec![operation]).wait().is_ok()
    };
    std::thread::scope(|scope| {
        for _ in 0..THREAD_COUNT {
            scope.spawn(|| {
                for _ in 0..INCREMENTS_PER_THREAD {
                    while !try_increment() {}
                }
            });
        }
    });
    let final_document = get_document(&store, "n").unwrap();
    assert_eq!(parse_value(&final_document.json), THREAD_COUNT * INCREMENTS_PER_THREAD);
}

#[test]
fn prefix_scan_is_case_insensitive() {
    let (store, _directory) = create_file_store();
    commit_write(
        &store,
        ["a/1", "B/2", "b/1", "b/é", "b0", "c"].map(|id| build_put(id, "C", 1)),
    );
    assert_eq!(scan_ids(&store, "B/", None), ["b/1", "B/2", "b/é"]);
    assert_eq!(scan_ids(&store, "b/", Some("B/1")), ["B/2", "b/é"]);
    assert_eq!(scan_ids(&store, "b/", Some("a")), ["b/1", "B/2", "b/é"]);
    assert_eq!(scan_ids(&store, "b/", Some("z")), NO_IDS);
}

#[test]
fn collection_scan_is_in_change_order_from_any_etag() {
    let (store, _directory) = create_file_store();
    let operations = [
        build_put("a", "C", 1),
        build_put("x", "D", 1),
        build_put("b", "C", 1),
        build_put("c", "C", 1),
        build_put("a", "C", 2),
    ];
    commit_write(&store, operations);
    let scan_after = |after_etag: u64| -> Vec<String> {
        let entries = store
            .take_snapshot()
            .unwrap()
            .scan_collection("c", after_etag + 1..u64::MAX)
            .unwrap();
        entries
            .map(Result::unwrap)
            .map(|(etag, document)| format!("{etag}{}", document.id))
            .collect()
    };
    assert_eq!(scan_after(0), ["3b", "4c", "5a"]);
    assert_eq!(scan_after(4), ["5a"]);
    assert_eq!(scan_after(5), NO_IDS);
}

#[test]
fn generated_ids_never_overwrite_a_document() {
    let (store, _directory) = create_file_store();
    let operations = ["a/2", "b/0000000000000000005-A", "a|", "a|", "b/", ""].map(|id| build_put(id, "C", 1));
    let results = commit_write(&store, operations);
    let generated_ids = Vec::from_iter(results[2..].iter().map(|result| result.get_id()));
    assert_eq!(generated_ids[..3], ["a/1", "a/3", "b/0000000000000000006-A"]);
    assert_eq!(generated_ids[3].len(), "00000000-0000-0000-0000-000000000000".len());
    assert_eq!(get_document_count(&store), 6);
}

#[test]
fn generated_ids_skip_the_explicit_ids_of_the_same_write() {
    let (store, _directory) = create_file_store();
    let operations = [
        build_put("orders/", "Orders", 1),
        build_put("users|", "Users", 2),
        build_put("Users/1", "Users", 3).with_precondition(Precondition::Absent),
        build_put("users/2", "Other", 4),
        Operation::delete("orders/0000000000000000001-A"),
    ];
    let results = commit_write(&store, operations);
    assert_eq!(results[0].get_id(), "orders/0000000000000000002-A");
    assert_eq!(results[1].get_id(), "users/3");
    assert_eq!(
        scan_ids(&store, "", None),
        ["orders/0000000000000000002-A", "Users/1", "users/2", "users/3"]
    );
}

#[test]
fn generated_ids_continue_after_imported_ids() {
    let (store, _directory) = create_file_store();
    let users = (1..=3000).map(|number| build_put(&format!("users/{number}"), "Users", 1));
    let orders = (6001..=9000).map(|number| build_put(&format!("orders/{number:019}-A"), "Orders", 1));
    commit_write(&store, users.chain(orders));
    for (prefix, collection, expected_id, expected_etag) in [
        ("users|", "Users", "users/3001", 6001),
        ("users|", "Users", "users/3002", 6002),
        ("orders/", "Orders", "orders/0000000000000009001-A", 9001),
    ] {
        let results = commit_write(&store, [build_put(prefix, collection, 2)]);
        assert_eq!(results[0].get_id(), expected_id);
        assert_eq!(get_last_etag(&store), expected_etag);
    }
}

#[test]
fn document_at_the_limits_can_be_written_again_as_it_was_read() {
    let (store, _directory) = create_file_store();
    let nested_array = build_nested_array(MAX_DEPTH - 1);
    for (id_suffix, metadata) in [("/", ""), ("|", r#","@metadata":{"@collection":"C"}"#)] {
        let build_json = |padding_bytes| {
            format!(
                r#"{{"A":{nested_array},"B":{}{metadata}}}"#,
                build_padding(padding_bytes)
            )
        };
        let padding_bytes = MAX_DOCUMENT_BYTES - build_json(0).len();
        assert!(matches!(
            Body::parse(&build_json(padding_bytes + 1)),
            Err(Error::TooLarge(_))
        ));

        let id_prefix = "p".repeat(MAX_ID_BYTES - 1) + id_suffix;
        let results = commit_write(&store, [Operation::put(id_prefix, &build_json(padding_bytes)).unwrap()]);
        let document = get_document(&store, results[0].get_id()).unwrap();
        let indented_json = format!("  {}\n", document.to_json_with_metadata());
        Body::parse(&indented_json).unwrap();
        Operation::put(&document.id, "{}").unwrap();
    }
}

#[test]
fn each_of_many_collections_is_scanned_as_of_its_snapshot() {
    const COLLECTION_COUNT: u32 = 3000;

    let (store, _directory) = create_file_store();
    let scan_collection_ids = |snapshot: &Snapshot, name: &str| -> Vec<String> {
        let entries = snapshot.scan_collection(name, 0..u64::MAX).unwrap();
        entries.map(Result::unwrap).map(|(_, document)| document.id).collect()
    };
    let empty_snapshot = store.take_snapshot().unwrap();
    assert_eq!(scan_collection_ids(&empty_snapshot, "c7"), NO_IDS);
    commit_write(
        &store,
        (0..COLLECTION_COUNT).map(|number| build_put(&number.to_string(), &format!("C{number}"), 1)),
    );
    for number in 0..COLLECTION_COUNT {
        let ids = scan_collection_ids(&store.take_snapshot().unwrap(), &format!("c{number}"));
        assert_eq!(ids, [number.to_string()]);
    }
    assert_eq!(scan_collection_ids(&empty_snapshot, "c7"), NO_IDS);
}
