//! Numbers that a double cannot represent keep their digits in text, in comparisons and through JSON.

use docflume_script::{Document, Role, Script, Tier};

use super::support::{
    assert_runtime_error, assert_values, build_document, compile_etl_script, get_first_message, run_on_both_tiers,
    run_on_document,
};

/// `A` and `B` have the same nearest double, and so have `C` and `D`.
fn build_test_document() -> Document {
    let json = r#"{"A":9007199254740993,"B":9007199254740992,"C":2305843009213693953,"D":2305843009213693954,
        "Min":-9223372036854775807,"Money":1234567890.123456789012,"Round":100000000000000000000000,"P":1.10,
        "Padded":9007199254740993.0,"Text":"9007199254740993","Prefix":"k/","L":[9007199254740993,9007199254740992],
        "ByKey":{"9007199254740993":"a","9007199254740992":"b"},
        "Payload":"{\"ref\":2305843009213693953, \"net\": 7.50}"}"#;
    build_document("n/1", json)
}

#[test]
fn json_parse_keeps_numbers_as_written() {
    let payload = r#"{"ref":2305843009213693953,"net":7.50}"#;
    assert_eq!(
        get_first_message("loadToX(JSON.parse(this.Payload))", &build_test_document())
            .body
            .unwrap(),
        payload
    );
    assert_values(
        &build_test_document(),
        &[
            ("JSON.parse(this.Payload, (key, value) => value)", payload),
            (
                "JSON.parse(this.Payload, (key, value) => typeof value === 'number' ? value * 2 : value).net",
                "15",
            ),
            (
                "JSON.parse(this.Payload, function (key, value) { return key === 'ref' ? this.net : value })",
                r#"{"ref":7.50,"net":7.50}"#,
            ),
            (
                r#"JSON.parse('[1.50, "\\u0041", [null]]', (key, value, context) => context.source ?? value)"#,
                r#"["1.50","\"\\u0041\"",["null"]]"#,
            ),
            (
                r#"JSON.parse('{"a":1,"b":[2]}', (key, value) => key === 'a' ? undefined : value)"#,
                r#"{"b":[2]}"#,
            ),
            (
                "[JSON.parse(' -1.0E2 '), JSON.parse(this.A), JSON.parse(null)]",
                "[-1.0E2,9007199254740993,null]",
            ),
            (
                r#"JSON.parse('{ "b" : [ 1 , { } , [ ] ] ,\n"a": " x\\" ]", "2":true, "b":0, "__proto__":1}')"#,
                r#"{"2":true,"b":0,"a":" x\" ]","__proto__":1}"#,
            ),
            ("'k/' + JSON.parse(this.Payload).ref", r#""k/2305843009213693953""#),
        ],
    );
    for text in ["", "{", "[1,]", "01", "1 2", "{a:1}", "\"\\\\x\"", "\"\\n\""] {
        assert_runtime_error(&format!("loadToX({{ V: JSON.parse('{text}') }})"), "SyntaxError");
    }
    assert_runtime_error(
        "loadToX(JSON.parse('['.repeat(1e5) + ']'.repeat(1e5)))",
        "nesting limit",
    );
}

#[test]
fn json_stringify_keeps_numbers_as_written() {
    assert_values(
        &build_test_document(),
        &[
            (
                "JSON.stringify(JSON.parse(this.Payload))",
                r#""{\"ref\":2305843009213693953,\"net\":7.50}""#,
            ),
            (
                "JSON.parse(JSON.stringify([this.Money, this.P], null, 2))",
                "[1234567890.123456789012,1.10]",
            ),
            (
                "JSON.stringify(this, ['P', 'A'])",
                r#""{\"P\":1.10,\"A\":9007199254740993}""#,
            ),
            (
                "JSON.stringify(this.L, (key, value) => value)",
                r#""[9007199254740993,9007199254740992]""#,
            ),
            (
                "JSON.stringify([this.A, this.P], (key, value) => typeof value === 'number' ? String(value) : value)",
                r#""[\"9007199254740993\",\"1.1\"]""#,
            ),
            ("JSON.stringify(0, () => this.A)", r#""9007199254740993""#),
            ("JSON.stringify({ toJSON: () => this.A })", r#""9007199254740993""#),
            (
                "JSON.stringify([new Number(1), JSON.rawJSON('1.0'), undefined, NaN])",
                r#""[1,1.0,null,null]""#,
            ),
        ],
    );
}

#[test]
fn every_string_conversion_preserves_digits() {
    let conversions = [
        "'' + VALUE",
        "VALUE + ''",
        "this.Prefix.slice(2) + VALUE",
        "`${VALUE}`",
        "String(VALUE)",
        "VALUE.toString()",
        "VALUE.toString(10)",
        "VALUE.toPrecision()",
        "Number.prototype.toString.call(VALUE)",
        "[VALUE].join()",
        "[VALUE] + ''",
        "''.concat(VALUE)",
        "'{0}'.format(VALUE)",
        "'x'.replace('x', VALUE)",
        "encodeURIComponent(VALUE)",
        "new Error(VALUE).message",
        "Object.keys({ [VALUE]: 1 })[0]",
        "Object.keys(Object.groupBy([VALUE], n => n))[0]",
        "JSON.stringify(VALUE)",
        "toStringWithFormat(VALUE)",
        "var s = ''; s += VALUE; return s;",
        "var s = VALUE; s += ''; return s;",
        "var n = 0; n ||= VALUE; return '' + n;",
        "var n = 0; [n] = [VALUE]; return '' + n;",
        "var o = { s: '' }; o.s += VALUE; return o.s;",
        "var list = [VALUE], i = 0; list[i++] += ''; return list[i - 1];",
    ];
    for (expression, digits) in [
        ("this.A", "9007199254740993"),
        ("this.Min", "-9223372036854775807"),
        ("this.Money", "1234567890.123456789012"),
        ("this.Round", "100000000000000000000000"),
    ] {
        let expected = format!("\"{digits}\"");
        let sources = conversions.map(|conversion| conversion.replace("VALUE", expression));
        assert_values(
            &build_test_document(),
            &sources.each_ref().map(|source| (source.as_str(), expected.as_str())),
        );
    }
}

#[test]
fn formatting_rounds_the_digits_instead_of_the_double() {
    assert_values(
        &build_test_document(),
        &[
            (
                "[this.A.toFixed(), this.Min.toFixed(1)]",
                r#"["9007199254740993","-9223372036854775807.0"]"#,
            ),
            (
                "[this.Money.toFixed(11), this.Money.toFixed(8)]",
                r#"["1234567890.12345678901","1234567890.12345679"]"#,
            ),
            (
                "[this.A.toPrecision(16), this.A.toPrecision(18), this.C.toPrecision(18), this.A.toPrecision(1)]",
                r#"["9007199254740993","9007199254740993.00","2.30584300921369395e+18","9e+15"]"#,
            ),
            (
                "[this.A.toExponential(), this.Min.toExponential(2)]",
                r#"["9.007199254740993e+15","-9.22e+18"]"#,
            ),
            (
                "[this.A.toString(16), String(BigInt(this.C) + 1n)]",
                r#"["20000000000001","2305843009213693954"]"#,
            ),
            (
                "[this.A.toLocaleString(), [this.Min].toLocaleString()]",
                r#"["9,007,199,254,740,993","-9,223,372,036,854,775,807"]"#,
            ),
            (
                "['D20', 'F1', 'N0', 'P0', '#,##0.00'].map(format => toStringWithFormat(this.A, format))",
                r#"["00009007199254740993","9007199254740993.0","9,007,199,254,740,993","900,719,925,474,099,300 %","9,007,199,254,740,993.00"]"#,
            ),
            ("convertToTimeSpanString(this.C)", r#""2668799.18:42:01.3693953""#),
        ],
    );
    assert_runtime_error("loadToX({ V: load('numbers/1').Big.toFixed(101) })", "RangeError");
}

/// A double's full decimal expansion is a long number for which JavaScript's own formatting is the reference.
#[test]
fn formatting_the_digits_agrees_with_javascript_on_exact_expansions_of_doubles() {
    let source = "const mismatches = [];
        for (const number of this.Numbers) {
            for (const method of ['toFixed', 'toExponential', 'toPrecision']) {
                for (const count of [1, 2, 5, 9, 20]) {
                    if (number[method](count) !== (+number)[method](count)) mismatches.push([number, method, count]);
                }
            }
        }
        loadToX(mismatches)";
    let mut random = fastrand::Rng::with_seed(1);
    let mut doubles = vec![9.9999999, -0.99999999, 0.96, 0.05, 0.00000099999999, 99999.99999];
    for _ in 0..100 {
        doubles.push((random.f64() - 0.5) * 10_f64.powi(random.i32(-9..6)));
    }
    let expansions = Vec::from_iter(doubles.iter().map(|double| format!("{double:.100}")));
    let document = build_document("n/1", &format!(r#"{{"Numbers":[{}]}}"#, expansions.join(",")));
    assert_eq!(get_first_message(source, &document).body.unwrap(), "[]");
}

#[test]
fn exponents_beyond_the_range_of_doubles_are_handled_in_bounded_space() {
    assert_values(
        &build_document(
            "n/1",
            r#"{"Huge":1e999999999999,"Larger":2e999999999999,"Tiny":1e-999999999999}"#,
        ),
        &[
            (
                "['' + this.Huge, this.Huge.toFixed(2), this.Huge < this.Larger]",
                r#"["1e999999999999","1e999999999999",true]"#,
            ),
            ("[this.Tiny.toFixed(2), this.Tiny.toLocaleString()]", r#"["0.00","0"]"#),
        ],
    );
}

#[test]
fn comparisons_and_collections_distinguish_numbers_with_the_same_double() {
    assert_values(
        &build_test_document(),
        &[
            (
                "[this.A > this.B, this.A <= this.B, this.C < this.D, this.C >= this.D, this.A >= this.Padded]",
                "[true,false,true,false,true]",
            ),
            (
                "[this.A == this.Text, this.B == this.Text, this.B < this.Text]",
                "[true,false,true]",
            ),
            ("[this.A == '9007199254740992', this.A != `${this.B}`]", "[false,true]"),
            (
                "[this.A == 9007199254740993n, this.A < 9007199254740993n]",
                "[true,false]",
            ),
            (
                "[this.A === 9007199254740993, this.B === 9007199254740993, this.A === 9007199254740992]",
                "[true,false,false]",
            ),
            (
                "[this.Min > -9223372036854775808, this.A > 9_007_199_254_740_992]",
                "[true,true]",
            ),
            (
                "['😀',\r\n'😀', 9007199254740993, 9007199254740993 - 1][2]",
                "9007199254740993",
            ),
            (
                "[Object.is(this.A, this.B), Raven_Max(this.A, this.B), Raven_Min(this.A, this.B)]",
                "[false,9007199254740993,9007199254740992]",
            ),
            (
                "var r; switch (this.A) { case this.B: r = 'b'; break; case 9007199254740993: r = 'a' } return r;",
                r#""a""#,
            ),
            (
                "[this.ByKey[this.A], this.ByKey[this.B], { 9007199254740993: 1 }[this.A]]",
                r#"["a","b",1]"#,
            ),
            (
                "[...new Set([this.A, this.Padded, this.B, this.C, this.D])].length",
                "4",
            ),
            ("new Map([[this.A, 1], [this.B, 2]]).get(JSON.parse(this.Text))", "1"),
            (
                "[[9007199254740993].includes(this.A), [9007199254740993].includes(this.B)]",
                "[true,false]",
            ),
            (
                "[this.A + 1, this.A + this.P, this.A === this.A * 1]",
                "[9007199254740992,9007199254740994,true]",
            ),
        ],
    );
}

#[test]
fn topics_attributes_ids_and_errors_preserve_digits() {
    let source =
        "loadTo('t-' + this.A, {}, { PartitionKey: 'k/' + this.C, Id: `${this.D}`, Headers: { h: 'x' + this.A } })";
    let message = get_first_message(source, &build_test_document());
    let attributes = message.attributes.unwrap();
    assert_eq!(message.topic, "t-9007199254740993");
    assert_eq!(attributes.partition_key.unwrap(), "k/2305843009213693953");
    assert_eq!(attributes.id.unwrap(), "2305843009213693954");
    assert_eq!(attributes.headers, [("h".into(), "x9007199254740993".into())]);

    let source = "put('a/' + this.C, {}); del('a/' + this.D); put('b', { Found: !!load('a/' + this.C) })";
    let compile_script = || Script::compile(source, Role::Store).unwrap();
    for script in [compile_script(), compile_script().force_boa()] {
        let writes = run_on_document(&script, &build_test_document()).unwrap().writes;
        let ids = Vec::from_iter(writes.iter().map(|write| &write.id));
        assert_eq!(ids, ["a/2305843009213693953", "a/2305843009213693954", "b"]);
        assert_eq!(writes[2].json.as_deref(), Some(r#"{"Found":true}"#));
    }

    for exception in ["this.A", "{ Ref: this.A }", "new Error('no ' + this.A)"] {
        let error =
            run_on_both_tiers(&format!("throw {exception}; loadToX({{}})"), &build_test_document()).unwrap_err();
        assert!(error.message.contains("9007199254740993"), "{error}");
    }
}

#[test]
fn native_tier_converts_and_compares_long_numbers_without_fallback() {
    let source = "loadToX({ V: ['k' + this.A, this.Money.toFixed(2), this.A > this.B, this.A === 9007199254740993] })";
    let script = compile_etl_script(source);
    let mut output = run_on_document(&script, &build_test_document()).unwrap();
    assert_eq!(
        output.messages.remove(0).body.unwrap(),
        r#"{"V":["k9007199254740993","1234567890.12",true,true]}"#
    );
    assert_eq!(script.get_tier(), Tier::Native);
    assert_eq!(script.get_boa_run_count(), 0);
}
