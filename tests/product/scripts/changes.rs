//! `getPrevious()` and `getChange()`.

use docflume_script::ChangeOperation::{Delete, Insert, Update};
use docflume_script::{Document, Role, Script};
use docflume_store::MAX_DOCUMENT_BYTES;

use super::support::{
    SampleLoader, assert_values, attach_backfill, attach_change, build_document, compile_etl_script, get_first_message,
    run_on_both_tiers, run_to_completion,
};

const PREVIOUS_JSON: &str = r#"{"Status":"Open","Total":1.10,"Serial":9007199254740993,"Lines":[{"Q":1.0}]}"#;
const CURRENT_JSON: &str = r#"{"Status":"Paid","Total":1.1,"Serial":9007199254740992}"#;

fn build_order() -> Document {
    build_document("orders/1", CURRENT_JSON)
}

fn build_update() -> Document {
    attach_change(build_order(), Update, Some(PREVIOUS_JSON))
}

fn build_deletion() -> Document {
    attach_change(build_order(), Delete, Some(CURRENT_JSON))
}

/// Returns the body of the first message for each document.
#[track_caller]
fn collect_bodies(source: &str, documents: &[Document]) -> Vec<Option<String>> {
    let script = compile_etl_script(source);
    let results = run_to_completion(&script, documents, &SampleLoader);
    assert_eq!(script.get_boa_run_count(), 0, "{source}");
    assert_eq!(
        results,
        run_to_completion(&script.force_boa(), documents, &SampleLoader)
    );
    let first_messages = results
        .into_iter()
        .map(|result| result.unwrap().messages.into_iter().next());
    first_messages.map(|message| message?.body).collect()
}

#[test]
fn change_has_the_operation_backfill_flag_and_transaction_id() {
    let cases = [
        (
            attach_change(build_order(), Insert, None),
            r#"{"Operation":"Insert","IsBackfill":false,"TransactionId":"A:6-x"}"#,
        ),
        (
            build_update(),
            r#"{"Operation":"Update","IsBackfill":false,"TransactionId":"A:6-x"}"#,
        ),
        (
            build_deletion(),
            r#"{"Operation":"Delete","IsBackfill":false,"TransactionId":"A:6-x"}"#,
        ),
        (
            attach_backfill(build_order()),
            r#"{"Operation":"Insert","IsBackfill":true,"TransactionId":null}"#,
        ),
        (build_order(), "null"),
    ];
    for (document, expected_json) in cases {
        assert_values(&document, &[("getChange()", expected_json)]);
    }
    assert_values(
        &build_update(),
        &[
            (
                "Object.keys(getChange())",
                r#"["Operation","IsBackfill","TransactionId"]"#,
            ),
            ("const { Operation } = getChange(); return Operation;", r#""Update""#),
            ("[id(getChange()), lastModified(getChange())]", "[null,null]"),
        ],
    );
}

#[test]
fn previous_version_keeps_exact_numbers_and_its_own_metadata() {
    assert_values(
        &build_update(),
        &[
            ("({ ...getPrevious() })", PREVIOUS_JSON),
            ("getPrevious().Total", "1.10"),
            ("getPrevious().Total === this.Total", "true"),
            ("getPrevious().Serial === this.Serial", "false"),
            ("'k/' + getPrevious().Serial", r#""k/9007199254740993""#),
            ("getPrevious().Lines.map(line => line.Q)", "[1.0]"),
            ("getPrevious().Missing.Field", "null"),
            ("id(getPrevious())", r#""orders/1""#),
            ("lastModified(this) - lastModified(getPrevious())", "1000"),
            ("getMetadata(getPrevious())['@change-vector']", r#""A:3-x""#),
            ("getPrevious()['@metadata']['@id']", r#""orders/1""#),
            ("globalThis['get' + 'Previous']().Status", r#""Open""#),
        ],
    );
    for source in [
        "loadToX(getPrevious())",
        "getPrevious().Total * 2; loadToX(getPrevious())",
    ] {
        assert_eq!(get_first_message(source, &build_update()).body.unwrap(), PREVIOUS_JSON);
    }
}

#[test]
fn absent_previous_version_is_null_and_propagates() {
    let documents = [
        build_order(),
        attach_backfill(build_order()),
        attach_change(build_order(), Update, None),
    ];
    let source = "const p = getPrevious();
        loadToX([p === null, p.A.B, p.Lines.map(line => 1), p?.A ?? 'none', id(p), typeof lastModified(p)])";
    for body in collect_bodies(source, &documents) {
        assert_eq!(body.unwrap(), r#"[true,null,null,"none",null,"undefined"]"#);
    }
}

#[test]
fn audit_script_runs_on_the_native_tier() {
    let source = "const before = getPrevious();
        if (before && before.Status === this.Status && !wasDeleted()) return;
        loadToX({ before, after: this.Status, op: getChange().Operation })";
    let documents = [
        attach_change(build_order(), Insert, None),
        attach_change(build_order(), Update, Some(CURRENT_JSON)),
        attach_change(build_order(), Update, Some(r#"{"Status":"Open","N":1.10}"#)),
    ];
    let expected_bodies = [
        Some(r#"{"before":null,"after":"Paid","op":"Insert"}"#),
        None,
        Some(r#"{"before":{"Status":"Open","N":1.10,"@metadata":{"@id":"orders/1"}},"after":"Paid","op":"Update"}"#),
    ];
    assert_eq!(
        collect_bodies(source, &documents),
        expected_bodies.map(|body| body.map(String::from))
    );
}

#[test]
fn mutation_is_visible_to_later_calls_of_the_same_run_only() {
    let source = "const initial = [getPrevious().Status, getChange().Operation];
        getPrevious().Status = 'Edited';
        getChange().Operation = 'Edited';
        loadToX([initial, getPrevious().Status, getChange().Operation, this.Status, getPrevious() === getPrevious()])";
    let expected_bodies = [
        r#"[["Open","Update"],"Edited","Edited","Paid",true]"#,
        r#"[["Paid","Delete"],"Edited","Edited","Paid",true]"#,
        r#"[["Open","Update"],"Edited","Edited","Paid",true]"#,
    ];
    assert_eq!(
        collect_bodies(source, &[build_update(), build_deletion(), build_update()]),
        expected_bodies.map(|body| Some(body.to_owned()))
    );
}

#[test]
fn tombstone_key_and_key_evaluator_use_the_previous_version() {
    let source = "const before = getPrevious();
        tombstoneToX({ PartitionKey: `${getChange().Operation}:${before.Serial}` })";
    let documents = [build_update(), build_deletion()];
    let expected_keys = ["Update:9007199254740993", "Delete:9007199254740992"];
    for (document, expected_key) in documents.iter().zip(expected_keys) {
        let attributes = get_first_message(source, document).attributes.unwrap();
        assert_eq!(attributes.partition_key.unwrap(), expected_key);
    }

    let failing_source = format!("if (this.Status) throw new Error('invalid order'); {source}");
    for script in [
        compile_etl_script(&failing_source),
        compile_etl_script(&failing_source).force_boa(),
    ] {
        assert_eq!(
            script.evaluate_partition_keys(&documents, &SampleLoader).unwrap(),
            expected_keys.map(|key| Some(vec![key.to_owned()]))
        );
    }

    let mutating_script = compile_etl_script(&format!("getPrevious().Serial = 1; {source}"));
    assert_eq!(
        mutating_script
            .evaluate_partition_keys(&documents, &SampleLoader)
            .unwrap(),
        [None, None]
    );
}

#[test]
fn every_path_to_a_function_is_detected() {
    for template in [
        "loadToX({ V: NAME() })",
        "const alias = NAME; loadToX({ V: alias() })",
        "const functions = { NAME }; loadToX({ V: functions.NAME() })",
        "loadToX({ V: [1].map(NAME) })",
        "const { NAME } = globalThis; loadToX({ V: NAME() })",
        "const identity = NAME => NAME; loadToX({ V: NAME() })",
        "{ const NAME = 1; } loadToX({ V: NAME() })",
        "const identity = globalThis => globalThis; loadToX({ V: globalThis[this.Name]() })",
        "loadToX({ V: (NAME ||= null)() })",
        "class Reader { read(value = NAME()) { return value } } loadToX({ V: new Reader().read() })",
    ] {
        let compile_for = |name| compile_etl_script(&template.replace("NAME", name));
        assert!(compile_for("getPrevious").reads_previous(), "{template}");
        assert!(compile_for("getChange").reads_change(), "{template}");
    }
    let script = compile_etl_script("loadToX({ getPrevious: this.getChange, V: 'getPrevious' })");
    assert!(!script.reads_previous() && !script.reads_change());
}

#[test]
fn only_get_change_subscribes_to_deletions() {
    assert!(compile_etl_script("loadToX(getChange())").handles_deletes());
    let sink_script = Script::compile("put('a', { V: getChange() })", Role::Store).unwrap();
    assert!(!sink_script.handles_deletes());
    assert!(!compile_etl_script("loadToX({ V: getPrevious() })").handles_deletes());
    assert!(!compile_etl_script("loadToX({ V: globalThis.Math.PI })").handles_deletes());
}

#[test]
fn declarations_of_the_script_shadow_the_functions() {
    let top_level_templates = [
        "function NAME() { return 7 } return NAME();",
        "var NAME = function () { return 7 }; return NAME();",
        "if (this.Status) { var NAME = 7 } return NAME;",
        "let NAME = 7; return NAME;",
        "const NAME = () => 7; return NAME();",
        "class NAME { static value = 7 } return NAME.value;",
    ];
    let nested_templates = [
        "const read = NAME => NAME; return read(7);",
        "const read = function NAME(depth) { return depth ? NAME(0) : 7 }; return read(1);",
        "let value; { function* NAME() { yield 7 } [value] = NAME() } return value;",
    ];
    for name in ["getPrevious", "getChange"] {
        for template in top_level_templates.iter().chain(&nested_templates) {
            let code = template.replace("NAME", name);
            assert_values(&build_update(), &[(&code, "7")]);
            let script = compile_etl_script(&format!("loadToX({{}}); {code}"));
            assert!(!script.handles_deletes(), "{code}");
            if top_level_templates.contains(template) {
                assert!(!script.reads_previous() && !script.reads_change(), "{code}");
            }
        }
    }
}

#[test]
fn two_versions_of_the_maximum_size_fit_in_one_message() {
    let build_json = |character: &str| {
        format!(
            r#"{{"V":"{}"}}"#,
            character.repeat(MAX_DOCUMENT_BYTES - r#"{"V":""}"#.len())
        )
    };
    let document = attach_change(build_document("d", &build_json("a")), Update, Some(&build_json("b")));
    let mut messages = run_on_both_tiers("loadToX([getPrevious(), this])", &document).unwrap();
    let body = messages.remove(0).body.unwrap();
    assert!(body.len() > 2 * MAX_DOCUMENT_BYTES);
    assert!(body.starts_with(r#"[{"V":"bbb"#) && body.ends_with(r#"aaa","@metadata":{"@id":"d"}}]"#));
}

#[test]
fn previous_versions_count_toward_the_size_of_a_sandbox_request() {
    let mut document = build_update();
    let previous = document.change.as_mut().unwrap().previous.as_mut().unwrap();
    previous.json = format!(r#"{{"V":"{}"}}"#, "x".repeat(MAX_DOCUMENT_BYTES * 3 / 4));
    let script = compile_etl_script("loadToX(getChange())").force_boa();
    let results = script.run(&vec![document; 3], &SampleLoader).unwrap();
    assert!((1..3).contains(&results.len()), "{} results", results.len());
    assert!(results.iter().all(Result::is_ok));
}
