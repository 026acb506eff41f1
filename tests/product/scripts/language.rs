//! Syntax, built-in functions and compile errors. Unless noted, the expected values are the results of RavenDB 7.2.7.

use docflume_script::{SourcePosition, Tier};

use super::support::{
    SampleLoader, assert_runtime_error, assert_values, build_document, compile_etl_script, get_compile_error,
    get_first_message, load_sample, run_on_both_tiers,
};

#[test]
fn null_propagates_through_member_chains() {
    assert_values(
        &load_sample("orders/1-A"),
        &[
            (
                "[this.N.A === null, typeof this.N.A, this.N.A.length, this.N[0], this.N['length']]",
                r#"[true,"object",null,null,0]"#,
            ),
            (
                "[this.ShippedAt.A === null, this.ShippedAt.map(x => x), this.ShippedAt.foo() === undefined]",
                "[true,null,true]",
            ),
            (
                "[this.N.trim().length, this.N.split(',').map(x => x), this.N.trim().A === undefined]",
                "[null,null,true]",
            ),
            (
                "[this.N.map(x => x).length, this.N.map(x => x).join(','), this.N.find(x => x).length]",
                r#"[0,"",null]"#,
            ),
            (
                "[this.N.concat([1], [2]), this.N.reduce((a, b) => a) === null, [].reduce((a, b) => a) === null]",
                "[[1],true,true]",
            ),
            (
                "[this.ShipTo?.N.length, this.ShipTo?.N.map(x => x), this.N?.A.length, this.N?.length]",
                "[0,[],null,null]",
            ),
            (
                "[this.ShipTo?.N.A === null, this.N?.A.B === undefined, this.Tags.join?.('').length, this.Tags.no?.().length]",
                "[true,true,8,null]",
            ),
            (
                "['this.A.B', `${this.N.A}`, /a.b/.source] // this.A.B\n",
                r#"["this.A.B","null","a.b"]"#,
            ),
        ],
    );
    assert_runtime_error("this.N.A = 1; loadToX({})", "TypeError");
    assert_runtime_error(
        "for (const x of this.N) {} loadToX({})",
        "cannot iterate over undefined",
    );
    assert_runtime_error("loadToX({ A: this.Tags.nope() })", "TypeError");
    assert_runtime_error("loadToX({ A: nope() })", "nope is not defined");
}

#[test]
fn rewriting_preserves_modern_syntax() {
    assert_values(
        &load_sample("orders/1-A"),
        &[
            (
                "class A { #x = 1; static y = 2; static { A.z = 3 } get x() { return this.#x } has(o) { return #x in o } } class B extends A { constructor() { super(); this.w = 4 } has(o) { return super.has(o) } } return [new B().x, A.y, A.z, new B().has(new A()), new B()];",
                r#"[1,2,3,true,{"w":4}]"#,
            ),
            ("function* g() { yield 1; yield* [2, 3] } return [...g()];", "[1,2,3]"),
            (
                "const { ShipTo: { City = 'x', No = 'y' }, Tags: [, b, ...r] } = this; let p, q; [p, q] = [1, 2]; return [City, No, b, r, p, q];",
                r#"["Graz","y","gift",[],1,2]"#,
            ),
            (
                "var n = 0; out: for (let i = 0; i < 3; i++) { for (const k in this.ShipTo) { if (i) continue out; n++ } } do n++; while (n < 5) return n;",
                "5",
            ),
            (
                "var s = ''; switch (2) { case 1: s += 1; default: s += 'd'; case 2: s += 2; case 3: s += 3; break; case 4: s += 4 } return s;",
                r#""23""#,
            ),
            (
                "var s; try { throw { code: 7 } } catch ({ code }) { s = code } finally { s++ } return s;",
                "8",
            ),
            ("var a = 1\nvar b = a\nthis.Tags.forEach(t => b++)\nreturn b;", "3"),
            (
                "[String.raw`a\\n${1}`, `\\`$\\${\n}`, 2 ** -1, (-2) ** 2, - -1, 1e21, 10n ** 20n, [1,,2,].length, (1, 2), 5..toFixed(1)]",
                r#"["a\\n1","`$${\n}",0.5,4,1,1e+21,100000000000000000000,3,2,"5.0"]"#,
            ),
            (
                "{ get a() { return 1 }, ['b' + 1]: 2, 'c d': 3, 4: 5, m() {} }",
                r#"{"4":5,"a":1,"b1":2,"c d":3,"m":null}"#,
            ),
            (
                "const f = (a, b = a.Nope.X, ...c) => [b, c]; const fact = function me(n) { return n ? n * me(n - 1) : 1 }; return [f({}), fact(5)];",
                "[[null,[]],120]",
            ),
            (
                "var o = {}; o.a ??= 1; o.b ||= 2; o.a &&= 3; delete o?.b; return o;",
                r#"{"a":3}"#,
            ),
        ],
    );
}

#[test]
fn built_in_functions_match_ravendb() {
    assert_values(
        &load_sample("orders/1-A"),
        &[
            (
                "[id({ Id: 'a' }), id({ '@id': 'b' }), id({ '@metadata': { '@id': 'c' } }), id(this.ShipTo), id(null)]",
                r#"["a","b","c",null,null]"#,
            ),
            (
                "[load('no') === undefined, load(null) === null, load([]), load(this.Employee) === load(this.Employee)]",
                "[true,true,[],false]",
            ),
            (
                "load(this.Employee)",
                r#"{"FirstName":"Ada","LastName":"Example","@metadata":{"@collection":"Employees","@id":"employees/2-A"}}"#,
            ),
            (
                "Object.keys(getMetadata(this))",
                r#"["@collection","Tenant","@change-vector","@id","@last-modified"]"#,
            ),
            (
                "[loadPath(this, 'Lines[].Product').map(x => x && x.Name), loadPath(this, 'No'), loadPath(this, 'No[].A'), loadPath(this, 'Tags')]",
                r#"[["Tea","Rice",null],null,[],null]"#,
            ),
            ("[lastModified(this), lastModified({})]", "[1772619330123.456,null]"),
            (
                "[regex('Abc', '^a'), regex('Abc', '(?i)^a'), regex('Abc', '^b')]",
                "[true,true,false]",
            ),
            (
                "[Raven_Min(1, 2), Raven_Max('a', 'b'), Raven_Min(null, 1), Raven_Max(undefined, 1), Raven_Min('a', 1)]",
                r#"[1,"b",null,1,1]"#,
            ),
            (
                "[convertJsTimeToTimeSpanString(90061001), convertJsTimeToTimeSpanString(-1000), convertToTimeSpanString(1, 2, 3, 4, 5)]",
                r#"["1.01:01:01.0010000","-00:00:01","1.02:03:04.0050000"]"#,
            ),
            (
                "[compareDates('2020-01-02T00:00:00Z', '2020-01-01T00:00:00Z'), compareDates(new Date(5), new Date(5), 'Equal')]",
                r#"["1.00:00:00",true]"#,
            ),
            (
                "['N2', 'F1', '0.00', '#,##0.0#'].map(f => toStringWithFormat(1234.567, f))",
                r#"["1,234.57","1234.6","1234.57","1,234.57"]"#,
            ),
            (
                "['yyyy-MM-dd HH:mm:ss.fff', undefined, 'o', 'dd MMM yy h tt dddd'].map(f => toStringWithFormat(this.OrderedAt, f))",
                r#"["2026-03-04 10:15:30.123","03/04/2026 10:15:30","2026-03-04T10:15:30.1234567Z","04 Mar 26 10 AM Wednesday"]"#,
            ),
            (
                "'' + scalarToRawString(this.Lines[2], x => x.PricePerUnit)",
                r#""34.80""#,
            ),
            (
                "[Object.map({ a: 1 }, (v, k) => k + v), '{0}{1}{2}'.format(1, null), spatial.distance(48.2, 16.37, 47.07, 15.44).toFixed(5)]",
                r#"[["a1"],"1null{2}","143.66995"]"#,
            ),
            (
                "[crypto.digest('SHA-256', 'abc'), crypto.sign('SHA-256', 'key', 'abc')]",
                r#"["ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=","nBluMtwBdfhvSxy4konWYZ3mvuaZ5MN45oMJ7Zehpqs="]"#,
            ),
            (
                "const keys = ['AAAAAAAAAAAAAAAA', 'AAAAAAAAAAAAAAAAAAAAAA=='], c = crypto.encryptAesGcm(...keys, 'abc'); return [c, crypto.decryptAesGcm(...keys, c)];",
                r#"["Yuq5YDM1kZfPVkmAfRdeYFlXXA==","abc"]"#,
            ),
            (
                "['2020-01-02T03:04:05', '2020-01-02 03:04:05', '1/2/2020', 'January 2, 2020', '2020-01-02T03:04:05.1234567+02:00'].map(t => +new Date(t))",
                "[1577934245000,1577934245000,1577923200000,1577923200000,1577927045123]",
            ),
            (
                "[(1234.5).toLocaleString(), new Date(0).toLocaleString(), 'a'.localeCompare('B'), new Date(0).getHours(), new Date(0) instanceof Date]",
                r#"["1,234.5","1/1/1970, 12:00:00 AM",-1,0,true]"#,
            ),
        ],
    );
    assert_runtime_error("loadToX({ A: loadCounter('a') })", "no counters");
    assert_runtime_error("loadToX({ A: eval('1') })", "cannot use 'eval'");
    assert_runtime_error(
        "loadToX({ A: (() => {}).constructor('return 1')() })",
        "cannot use 'eval'",
    );
}

#[test]
fn copied_numbers_keep_their_digits_and_behave_as_numbers() {
    let json = r#"{"A":9007199254740993,"B":9007199254740992,"P":1.10,"Z":0.0,"T":3.0,"L":[9007199254740993,9007199254740992,0.0,2.50,9007199254740993]}"#;
    assert_values(
        &build_document("n/1", json),
        &[
            (
                "[this.A, this.B, this.P, this.Z, this.A + 0, 3000000000]",
                "[9007199254740993,9007199254740992,1.10,0.0,9007199254740992,3000000000]",
            ),
            (
                "const { A, ...rest } = this, f = x => [x]; return [f(A), rest.B, Object.values(this)[2]];",
                "[[9007199254740993],9007199254740992,1.10]",
            ),
            ("[...new Set(this.L)]", "[9007199254740993,9007199254740992,0,2.5]"),
            (
                "this.L.toSorted((a, b) => a - b).slice(0, 3)",
                "[0.0,2.50,9007199254740993]",
            ),
            (
                "JSON.stringify({ A: this.A, P: this.P })",
                r#""{\"A\":9007199254740993,\"P\":1.10}""#,
            ),
            (
                "[this.A === this.B, this.A == this.L[0], this.L.indexOf(this.B), this.L.includes(2.5), this.P === 1.1, this.Z == this.L[2]]",
                "[false,true,1,true,true,true]",
            ),
            (
                "[typeof this.P, !this.Z, this.Z || 5, this.P && 6, this.Z ? 1 : 2, Boolean(this.Z), this.L.filter(Boolean).length, this.L.every(x => x)]",
                r#"["number",true,5,6,2,false,4,false]"#,
            ),
            (
                "[Number.isInteger(this.T), new Array(this.T).length, this.P.toFixed(3), `${this.P}`, this.P instanceof Object, new Map([[3, 'x']]).get(this.T)]",
                r#"[true,3,"1.100","1.1",false,"x"]"#,
            ),
            (
                "var z = this.Z, r; z ||= 4; switch (this.T) { case 3: r = 'three' } return [z, r];",
                r#"[4,"three"]"#,
            ),
        ],
    );
}

#[test]
fn fields_that_were_not_materialized_are_preserved() {
    let json = r#"{"2":1.0,"A":{"X":1.50,"Y":"\u00e9\/"},"K":"Y","Q":2.0}"#;
    assert_values(
        &build_document("d/1", json),
        &[
            (
                "this.A.X = this.Q * 2; this.New = 1; return [this.A, this.A[this.K]];",
                r#"[{"X":4,"Y":"é/"},"é/"]"#,
            ),
            (
                "var i = 2; return [this[i], 'K' in this, this.hasOwnProperty('Q')];",
                "[1.0,true,true]",
            ),
        ],
    );
    let message = get_first_message(
        "var n = this.Q + 1; delete this.K; this.N = n; loadToX(this)",
        &build_document("d/1", json),
    );
    assert_eq!(
        message.body.unwrap(),
        r#"{"2":1.0,"A":{"X":1.50,"Y":"é/"},"Q":2.0,"N":3}"#
    );
}

#[test]
fn global_state_does_not_leak_between_documents() {
    let shared_objects = [
        "globalThis",
        "Object.prototype",
        "Array.prototype",
        "[].map",
        "Math",
        "loadToX",
        "id",
        "Date",
        "crypto.digest",
        "Object.getPrototypeOf([].values())",
        "Object.getPrototypeOf(function* () {})",
        "({})['__pro' + 'to__']",
        "this.No.concat ?? Set",
    ];
    let documents = [load_sample("orders/1-A"), load_sample("orders/2-A")];
    for object in shared_objects {
        for mutation in ["o.n = (o.n || 0) + 1;", "try { o.n = (o.n || 0) + 1 } catch {}"] {
            let script = compile_etl_script(&format!("const o = {object}; {mutation} loadToX({{ N: o.n }})"));
            for document in &documents {
                for result in script
                    .run(&[document.clone(), document.clone()], &SampleLoader)
                    .unwrap()
                {
                    assert_eq!(
                        result.expect(object).messages[0].body.as_deref(),
                        Some(r#"{"N":1}"#),
                        "{object}"
                    );
                }
            }
        }
    }
}

#[test]
fn error_positions_refer_to_the_original_source() {
    for (source, line, column) in [
        ("var a = this.A.B.C;\nloadToX({\n  A: this.X.Y, B: totl });", 3, 19),
        ("var a = this.A.B;\n\n  throw new Error('no'); loadToX({})", 3, 9),
        ("loadToX({});\nthis.A.B; this.Tags.nope();", 2, 21),
        ("// é\n loadToX('text')", 2, 2),
    ] {
        let error = run_on_both_tiers(source, &load_sample("orders/1-A")).unwrap_err();
        assert_eq!(error.position, Some(SourcePosition { line, column }), "{source}");
    }
    let error = get_compile_error("var a = 1;\nloadToX({ X: ; })");
    assert_eq!(error.position, Some(SourcePosition { line: 2, column: 14 }));
}

#[test]
fn invalid_scripts_are_rejected_at_compile_time() {
    for (source, expected_fragment) in [
        ("", "never calls loadTo"),
        ("// loadToX({})\nvar s = 'loadToX({})';", "never calls loadTo"),
        ("function loadToX() {} loadToX()", "never calls loadTo"),
        ("loadTo('a b', {})", "invalid topic name"),
        ("loadToOrdérs({})", "invalid topic name"),
        ("loadToX({", "SyntaxError"),
        ("loadToX({}) }); (function () {", "SyntaxError"),
        ("loadToX({ A: /(/ })", "SyntaxError"),
        ("async function f() { loadToX({}) } f()", "'async'"),
        ("import('x'); loadToX({})", "'import'"),
    ] {
        let error = get_compile_error(source);
        assert!(error.message.contains(expected_fragment), "{source}: {error}");
    }
}

#[test]
fn compiler_lists_literal_topics_and_detects_computed_topics() {
    let script = compile_etl_script("loadToB({}); loadTo('a.1', {}); loadTo(this.T, {})");
    assert_eq!(script.get_topics(), ["B", "a.1"]);
    assert!(script.computes_topics());
}

#[test]
fn boa_tier_reports_the_unsupported_construct() {
    assert_eq!(
        compile_etl_script(docflume_tests::ORDER_TOTAL_SCRIPT).get_tier(),
        Tier::Native
    );
    let script = compile_etl_script("var a = 1;\nloadToX({ D: new Date() })");
    assert_eq!(
        script.get_tier(),
        Tier::Boa {
            reason: "'new' (line 2)".into()
        }
    );
}
