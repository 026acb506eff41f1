//! The output of a script is well-formed Unicode, and its times are valid RFC 3339.

use docflume_script::{Document, Role, Script};

use super::support::{
    SampleLoader, assert_runtime_error, assert_values, build_document, get_first_message, run_on_both_tiers,
};

fn build_test_document() -> Document {
    build_document(
        "t/1",
        r#"{"Half":"a\uD800b","K\udc00":["\ud83d\ude00\udc00"],"Literal":"\\ud800","Emoji":"a😀"}"#,
    )
}

#[test]
fn unpaired_surrogates_in_bodies_become_replacement_characters() {
    let body = get_first_message("loadToX(this)", &build_test_document()).body.unwrap();
    assert_eq!(body, r#"{"Half":"a�b","K�":["😀�"],"Literal":"\\ud800","Emoji":"a😀"}"#);
    assert_values(
        &build_test_document(),
        &[
            (
                "[this.Half, this.Emoji.slice(0, 2), this.Emoji[2], '\\udfff\\n']",
                r#"["a�b","a�","�","�\n"]"#,
            ),
            ("{ [this.Emoji[1]]: 1 }", r#"{"�":1}"#),
            ("this.Emoji[1] + this.Emoji[2]", r#""😀""#),
            (
                r#"[JSON.parse('"\\ud800"'), JSON.parse(`"${this.Half}"`)]"#,
                r#"["�","a�b"]"#,
            ),
        ],
    );
}

#[test]
fn unpaired_surrogates_in_attributes_writes_and_errors_become_replacement_characters() {
    let source = "const s = this.Half;
        loadToX({}, { PartitionKey: s, Id: s, Type: s, Subject: s, Headers: { [s]: s }, Extensions: { e: s } })";
    let attributes = get_first_message(source, &build_test_document()).attributes.unwrap();
    for value in [
        attributes.partition_key,
        attributes.id,
        attributes.event_type,
        attributes.subject,
    ] {
        assert_eq!(value.unwrap(), "a�b");
    }
    assert_eq!(attributes.headers, [("a�b".into(), "a�b".into())]);
    assert_eq!(attributes.extensions, [("e".into(), "a�b".into())]);

    for (source, expected_prefix) in [
        ("throw new RangeError(this.Half); loadToX({})", "RangeError: a�b"),
        ("throw this.Half; loadToX({})", "the script threw \"a�b\""),
        ("loadTo(this.Half, {})", "Error: invalid topic name \"a�b\""),
    ] {
        let error = run_on_both_tiers(source, &build_test_document()).unwrap_err();
        assert!(error.message.starts_with(expected_prefix), "{source}\n{error}");
    }

    let script = Script::compile("output([this.Half]); put(this.Half, { S: this.Half })", Role::Store).unwrap();
    let (result, output_lines) = script.dry_run(&build_test_document(), &SampleLoader).unwrap();
    let write = result.unwrap().writes.remove(0);
    assert_eq!(write.id, "a�b");
    assert_eq!(write.json.unwrap(), r#"{"S":"a�b"}"#);
    assert_eq!(output_lines, [r#"["a�b"]"#]);
}

#[test]
fn times_outside_four_digit_years_are_errors() {
    for date in [
        "new Date(1700000000000000)",
        "new Date(253402300800000)",
        "new Date(-62167219200001)",
    ] {
        for statement in [
            "loadToX({}, { Time: DATE })",
            "loadToX({}, { Headers: { at: DATE } })",
            "loadToX({ At: [DATE] })",
            "loadToX({ At: DATE.toISOString() })",
            "loadToX({ At: JSON.stringify(DATE) })",
            "loadToX({ At: toStringWithFormat(DATE, 'o') })",
        ] {
            assert_runtime_error(&statement.replace("DATE", date), "0000 to 9999");
        }
    }
    for text in [
        "+55840-11-08T22:13:20Z",
        "9999-12-31T23:59:59-05:00",
        "0000-01-01T00:00:00+01:00",
    ] {
        assert_runtime_error(&format!("loadToX({{}}, {{ Time: '{text}' }})"), "0000 to 9999");
    }
    assert_runtime_error("loadToX({}, { Time: '2020-01-02T03:04:60Z' })", "leap second");
}

#[test]
fn minimum_and_maximum_rfc_3339_times_are_accepted() {
    assert_values(
        &build_test_document(),
        &[(
            "[new Date(-62167219200000), new Date(253402300799999), new Date(253402300799999).toISOString()]",
            r#"["0000-01-01T00:00:00.0000000Z","9999-12-31T23:59:59.9990000Z","9999-12-31T23:59:59.999Z"]"#,
        )],
    );
    for time in ["9999-12-31T23:59:59+00:00", "2016-12-31T15:59:60-08:00"] {
        let attributes =
            get_first_message(&format!("loadToX({{}}, {{ Time: '{time}' }})"), &build_test_document()).attributes;
        assert_eq!(attributes.unwrap().time.unwrap().to_rfc3339(), time);
    }
}
