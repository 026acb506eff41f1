//! The messages of ETL scripts: attributes, tombstones and order.

use docflume_script::{Document, Message};

use super::support::{
    SampleLoader, assert_runtime_error, build_document, compile_etl_script, get_first_message, load_sample,
    run_to_completion,
};

#[test]
fn attributes_accept_headers_extensions_times_and_exact_numeric_keys() {
    let source = "loadToX({}, { partitionKey: this.Big, Time: '2020-01-02 03:04', Subject: undefined,
        Headers: { traceparent: '00-a', n: 1, none: null }, Extensions: { tenant1: true } })";
    let attributes = get_first_message(source, &load_sample("numbers/1")).attributes.unwrap();
    assert_eq!(attributes.partition_key.as_deref(), Some("9007199254740993"));
    assert_eq!(attributes.time.unwrap().to_rfc3339(), "2020-01-02T03:04:00+00:00");
    assert_eq!(attributes.subject, None);
    assert_eq!(
        attributes.headers,
        [("traceparent".into(), "00-a".into()), ("n".into(), "1".into())]
    );
    assert_eq!(attributes.extensions, [("tenant1".into(), "true".into())]);
}

#[test]
fn invalid_attributes_fail_with_specific_errors() {
    for (attributes, expected_fragment) in [
        ("{ Extensions: { Tenant: 'a' } }", "lower-case"),
        ("{ Extensions: { data: 'a' } }", "reserves"),
        ("{ Headers: { CE_id: 'a' } }", "CloudEvents reserves 'content-type'"),
        ("{ Headers: { a: {} } }", "'a', which must be a string"),
        ("{ Id: '' }", "'Id' must not be empty"),
        ("{ Type: 'a\\nb' }", "control character"),
        ("{ Source: 'a b' }", "not a valid URI reference"),
        ("{ DataSchema: '/s' }", "not a valid absolute URI"),
        ("{ Time: 'soon' }", "'Time' must be a Date"),
        ("{ Time: 5 }", "'Time' must be a Date"),
        ("null", "must be an object"),
    ] {
        assert_runtime_error(&format!("loadToX({{}}, {attributes})"), expected_fragment);
    }
    assert_runtime_error("loadTo('a' + ' ', {})", "invalid topic name");
    assert_runtime_error("loadToX()", "loadToX(object, [attributes])");
}

#[test]
fn system_metadata_is_excluded_from_message_body() {
    let stored_json = r#"{"A":1,"@metadata":{"@collection":"C"}}"#;
    for source in [
        "getMetadata(this); loadToX(this)",
        "this['@metadata']; loadToX({ ...this })",
    ] {
        assert_eq!(
            get_first_message(source, &build_document("c/1", stored_json))
                .body
                .unwrap(),
            stored_json
        );
    }
}

#[test]
fn script_that_calls_was_deleted_handles_deletes_and_can_send_tombstones() {
    let source = "if (wasDeleted()) tombstoneToX({ PartitionKey: this.Company }); else tombstoneTo('y')";
    assert!(compile_etl_script(source).handles_deletes());
    assert!(!compile_etl_script("var wasDeleted = this.Gone; loadToX({ wasDeleted })").handles_deletes());

    let deleted_document = Document {
        is_deleted: true,
        ..load_sample("orders/1-A")
    };
    let tombstone = get_first_message(source, &deleted_document);
    assert_eq!(tombstone.topic, "X");
    assert_eq!(tombstone.body, None);
    assert_eq!(
        tombstone.attributes.unwrap().partition_key.as_deref(),
        Some("companies/7-A")
    );

    let expected = Message {
        topic: "y".into(),
        body: None,
        attributes: None,
    };
    assert_eq!(get_first_message(source, &load_sample("orders/1-A")), expected);
}

#[test]
fn batch_order_is_preserved_across_threads_and_tiers() {
    let script = compile_etl_script("loadToX({ N: this.N, S: 'x' + this.V })");
    let mut documents = Vec::new();
    let mut expected_bodies = Vec::new();
    for number in 0..3000_usize {
        // The native tier does not support `+` on an array, so these 429 documents fall back to Boa.
        let value = if number.is_multiple_of(7) { "[1]" } else { "1" };
        documents.push(build_document("d", &format!(r#"{{"N":{number},"V":{value}}}"#)));
        expected_bodies.push(format!(r#"{{"N":{number},"S":"x1"}}"#));
    }
    let results = run_to_completion(&script, &documents, &SampleLoader);
    let bodies: Vec<_> = results
        .into_iter()
        .map(|result| result.unwrap().messages.remove(0).body.unwrap())
        .collect();
    assert_eq!(bodies, expected_bodies);
    assert!((429..1500).contains(&script.get_boa_run_count()));
}
