//! The document writes of sink scripts.

use docflume_script::{Document, Role, Script, ScriptError, Write};

use super::support::{assert_runtime_error, build_document, run_on_document};

struct SinkRun {
    result: Result<Vec<Write>, ScriptError>,
    is_native: bool,
}

/// Runs a sink script on its default tier and on Boa, and asserts that the results are equal.
#[track_caller]
fn run_sink_script(source: &str) -> SinkRun {
    let envelope = r#"{"Key":"k","Offset":9007199254740993,"Headers":{"trace-id":"t"}}"#;
    let record = Document {
        envelope: Some(envelope.into()),
        ..build_document("", r#"{"Id":7,"Price":1.10}"#)
    };
    let script = Script::compile(source, Role::Store).unwrap();
    let result = run_on_document(&script, &record);
    let is_native = script.get_boa_run_count() == 0;
    assert_eq!(result, run_on_document(&script.force_boa(), &record), "{source}");
    SinkRun {
        result: result.map(|output| output.writes),
        is_native,
    }
}

#[test]
fn script_reads_its_own_writes_on_both_tiers() {
    let cases = [
        ("put('a/' + this.Id, this)", "a/7", r#"{"Id":7,"Price":1.10}"#),
        (
            "this['@metadata']['@collection'] = 'C'; put('a', this)",
            "a",
            r#"{"Id":7,"Price":1.10,"@metadata":{"@collection":"C"}}"#,
        ),
        ("put('a', { Inner: this })", "a", r#"{"Inner":{"Id":7,"Price":1.10}}"#),
        (
            "put('A', { N: 1 }); const a = load('a'); a.N++; put('b', a)",
            "b",
            r#"{"N":2}"#,
        ),
        (
            "put('ΟΔΟΣ', { N: 1 }); put('b', { N: load('οδοσ').N })",
            "b",
            r#"{"N":1}"#,
        ),
        (
            "put('a', { Gone: [del('orders/1-A'), del('orders/1-A'), del('none')], Left: load('orders/1-A') })",
            "a",
            r#"{"Gone":[true,false,false],"Left":null}"#,
        ),
        (
            "put('a', { First: put('o/', {}), Second: put('o/', {}) })",
            "a",
            r#"{"First":"o/1772619330123456000-A","Second":"o/1772619330123456001-A"}"#,
        ),
        (
            "put(getMessage().Key, { At: getMessage().Offset, T: getMessage().Headers['trace-id'] })",
            "k",
            r#"{"At":9007199254740993,"T":"t"}"#,
        ),
        (
            "put('a', { M: getMessage() })",
            "a",
            r#"{"M":{"Key":"k","Offset":9007199254740993,"Headers":{"trace-id":"t"}}}"#,
        ),
    ];
    for (source, expected_id, expected_json) in cases {
        let run = run_sink_script(source);
        assert!(run.is_native, "{source}");
        let last_write = run.result.unwrap().pop().unwrap();
        assert_eq!(last_write.id, expected_id, "{source}");
        assert_eq!(last_write.json.as_deref(), Some(expected_json), "{source}");
    }
}

#[test]
fn invalid_calls_fail_with_specific_errors() {
    let cases = [
        ("put(this.Id, this)", "must be a string"),
        ("put('a', 5)", "takes an object"),
        ("put('a|', {})", "end the id in '/'"),
        ("put('a')", "put(id, document"),
    ];
    for (source, expected_fragment) in cases {
        let error = run_sink_script(source).result.unwrap_err();
        assert!(error.message.contains(expected_fragment), "{source}: {error}");
    }
    let error = Script::compile("loadToX(this)", Role::Store).unwrap_err();
    assert!(error.to_string().contains("cannot call loadToX"), "{error}");
    assert_runtime_error("put('a', {}); loadToX({})", "an ETL script cannot change documents");
    assert_runtime_error("loadToX(getMessage())", "runs on documents");
}
