//! Sample documents, and helpers that run a script on both tiers and compare the results.

use chrono::{DateTime, TimeDelta};
use docflume_common::ChangeVector;
use docflume_script::{
    ChangeInfo, ChangeOperation, CompileError, Document, HostError, Loader, Message, Role, Script, ScriptError,
    ScriptResult,
};
use docflume_store::Body;
use serde_json::Value;

const SAMPLE_DOCUMENTS: &str = include_str!("../../conformance/documents.jsonl");
const MODIFIED_MICROS: i64 = 1_772_619_330_123_456;

/// Loads the documents of the conformance cases.
pub struct SampleLoader;

impl Loader for SampleLoader {
    fn load_document(&self, id: &str) -> Result<Option<Document>, HostError> {
        for line in SAMPLE_DOCUMENTS.lines() {
            let sample: Value = serde_json::from_str(line).unwrap();
            let sample_id = sample["id"].as_str().unwrap();
            if sample_id.eq_ignore_ascii_case(id) {
                return Ok(Some(build_document(sample_id, sample["json"].as_str().unwrap())));
            }
        }
        Ok(None)
    }
}

pub fn build_document(id: &str, json: &str) -> Document {
    Document {
        id: id.into(),
        change_vector: ChangeVector::parse("A:7-x"),
        modified: DateTime::from_timestamp_micros(MODIFIED_MICROS).unwrap(),
        json: Body::parse(json).unwrap().as_json().into(),
        ..Document::default()
    }
}

/// Returns `document` as the result of a live `operation`. `previous_json` is its version of one second earlier.
pub fn attach_change(document: Document, operation: ChangeOperation, previous_json: Option<&str>) -> Document {
    let previous = previous_json.map(|json| Document {
        change_vector: ChangeVector::parse("A:3-x"),
        modified: document.modified - TimeDelta::seconds(1),
        ..build_document(&document.id, json)
    });
    let change = ChangeInfo {
        operation,
        is_backfill: false,
        transaction_id: Some("A:6-x".into()),
        previous,
    };
    Document {
        is_deleted: operation == ChangeOperation::Delete,
        change: Some(change.into()),
        ..document
    }
}

/// Returns `document` as a backfill reads it.
pub fn attach_backfill(document: Document) -> Document {
    let change = ChangeInfo {
        operation: ChangeOperation::Insert,
        is_backfill: true,
        transaction_id: None,
        previous: None,
    };
    Document {
        change: Some(change.into()),
        ..document
    }
}

pub fn load_sample(id: &str) -> Document {
    SampleLoader.load_document(id).unwrap().unwrap()
}

#[track_caller]
pub fn compile_etl_script(source: &str) -> Script {
    Script::compile(source, Role::Publish).unwrap_or_else(|error| panic!("{source}\n{error}"))
}

#[track_caller]
pub fn get_compile_error(source: &str) -> ScriptError {
    match Script::compile(source, Role::Publish) {
        Err(CompileError::Script(error)) => error,
        result => panic!("expected a compile error, got {result:?}"),
    }
}

/// Calls [`Script::run`], which may process only a prefix of its input, until every document has a result.
pub fn run_to_completion(script: &Script, documents: &[Document], loader: &dyn Loader) -> Vec<ScriptResult> {
    let mut results = Vec::new();
    while results.len() < documents.len() {
        results.extend(script.run(&documents[results.len()..], loader).unwrap());
    }
    results
}

pub fn run_on_document(script: &Script, document: &Document) -> ScriptResult {
    script
        .run(std::slice::from_ref(document), &SampleLoader)
        .unwrap()
        .remove(0)
}

/// Runs an ETL script on its default tier and on Boa, and asserts that the results are equal.
#[track_caller]
pub fn run_on_both_tiers(source: &str, document: &Document) -> Result<Vec<Message>, ScriptError> {
    let script = compile_etl_script(source);
    let result = run_on_document(&script, document);
    let boa_result = run_on_document(&script.force_boa(), document);
    assert_eq!(result, boa_result, "{source}");
    result.map(|output| output.messages)
}

#[track_caller]
pub fn get_first_message(source: &str, document: &Document) -> Message {
    let mut messages = run_on_both_tiers(source, document).unwrap_or_else(|error| panic!("{source}\n{error}"));
    messages.remove(0)
}

/// Asserts that the code of each case evaluates to its expected JSON. The code is an expression, or statements that
/// end in `return VALUE;`.
#[track_caller]
pub fn assert_values(document: &Document, cases: &[(&str, &str)]) {
    let mut mismatches = Vec::new();
    for (code, expected_json) in cases {
        let source = match code.strip_suffix(';').and_then(|body| body.rsplit_once("return ")) {
            Some((statements, value)) => format!("{statements}loadToX({{ V: {value} }});"),
            None => format!("loadToX({{ V: {code} }});"),
        };
        let actual = match run_on_both_tiers(&source, document) {
            Ok(mut messages) => messages.remove(0).body.unwrap(),
            Err(error) => error.to_string(),
        };
        let expected = format!(r#"{{"V":{expected_json}}}"#);
        if actual != expected {
            mismatches.push(format!("{code}\n  expected {expected}\n  got {actual}"));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

/// Asserts that an ETL script fails on `orders/1-A` with a message that contains `expected_fragment`.
#[track_caller]
pub fn assert_runtime_error(source: &str, expected_fragment: &str) {
    let error = run_on_both_tiers(source, &load_sample("orders/1-A")).expect_err(source);
    assert!(error.message.contains(expected_fragment), "{source}\n{error}");
}
