//! Limits on the time, memory, recursion depth and size of scripts.

use docflume_script::Tier;

use super::support::{
    SampleLoader, build_document, compile_etl_script, get_compile_error, get_first_message, load_sample,
    run_on_both_tiers, run_to_completion,
};

/// Runs `statements` for the second of three documents, and asserts that only that document fails.
#[track_caller]
fn assert_limit_exceeded(statements: &str, expected_fragment: &str) {
    let script = compile_etl_script(&format!("if (this.Bad) {{ {statements} }} loadToX({{}})"));
    let documents = ["{}", r#"{"Bad":true}"#, "{}"].map(|json| build_document("d", json));
    let mut results = run_to_completion(&script, &documents, &SampleLoader);
    assert!(results[0].is_ok() && results[2].is_ok(), "{results:?}");
    let error = results.remove(1).expect_err(statements);
    assert!(error.message.contains(expected_fragment), "{statements}: {error}");
}

#[test]
fn long_running_script_exceeds_time_limit() {
    assert_limit_exceeded("while (true) {}", "time limit");
    assert_limit_exceeded(
        "const spin = f => { for (let i = 0; i < 1e4; i++) f() }; spin(() => spin(() => spin(() => 1)))",
        "time limit",
    );
    assert_limit_exceeded("/(a+)+$/.test('a'.repeat(60) + 'b')", "time limit");
}

#[test]
fn unbounded_allocation_exceeds_memory_or_output_limit() {
    assert_limit_exceeded("var s = 'x'; while (true) s += s;", "limit");
    assert_limit_exceeded(
        "var a = [], s = 'x'.repeat(1e6); while (true) a.push(s + a.length);",
        "memory limit",
    );
    assert_limit_exceeded(
        "var s = 'x'.repeat(1e6); for (var i = 0; i < 100; i++) loadToX({ s })",
        "limit is 64 MiB",
    );
    assert_limit_exceeded(
        "var a = ['x'.repeat(1000)]; for (var i = 0; i < 50; i++) a = [a, a]; loadToX({ a })",
        "limit is 64 MiB",
    );
}

#[test]
fn unbounded_recursion_fails_with_uncatchable_error() {
    assert_limit_exceeded("const f = () => f(); f()", "recursion limit");
    assert_limit_exceeded(
        "const f = () => { try { [1].map(f) } catch {} }; f()",
        "recursion limit",
    );
    assert_limit_exceeded("JSON.parse('['.repeat(3e6))", "SyntaxError: EOF while parsing");
    assert_limit_exceeded(
        "var a = []; for (var i = 0; i < 5000; i++) a = [a]; loadToX({ a })",
        "nesting limit",
    );
}

#[test]
fn deeply_nested_or_oversized_script_is_rejected() {
    for (prefix, suffix, depth) in [
        ("[", "]", 600),
        ("(", ")", 100_000),
        ("{a:", "}", 50_000),
        ("!", "", 200_000),
        ("1+", "", 100_000),
    ] {
        let source = format!("loadToX({{ A: {}1{} }})", prefix.repeat(depth), suffix.repeat(depth));
        let error = get_compile_error(&source);
        assert!(error.message.contains("limit"), "{prefix}: {error}");
    }
    assert!(get_compile_error(&" ".repeat(300_000)).message.contains("limit"));

    let source_within_limit = format!("loadToX({{ A: {}1 }})", "1+".repeat(400));
    assert!(run_on_both_tiers(&source_within_limit, &load_sample("orders/1-A")).is_ok());
}

#[test]
fn deeply_nested_native_script_does_not_overflow_the_stack() {
    const CALL_DEPTH: usize = 50;
    for expression_depth in [20, 40] {
        let prefix = "Math.abs(".repeat(expression_depth);
        let suffix = ")".repeat(expression_depth);
        let functions: String = (0..CALL_DEPTH)
            .map(|index| format!("function f{index}() {{ return {prefix}f{}(){suffix}; }}", index + 1))
            .collect();
        let source = format!("{functions} function f{CALL_DEPTH}() {{ return 1; }} loadToX({{ N: f0() }})");
        assert_eq!(compile_etl_script(&source).get_tier(), Tier::Native);
        assert_eq!(
            get_first_message(&source, &load_sample("orders/1-A")).body.unwrap(),
            r#"{"N":1}"#
        );
    }
}

#[test]
fn cpu_intensive_script_completes_within_time_limit() {
    const LINE_COUNT: usize = 100_000;
    let lines: Vec<_> = (0..LINE_COUNT)
        .map(|quantity| format!(r#"{{"Q":{quantity},"P":0.50}}"#))
        .collect();
    let order = build_document("o", &format!(r#"{{"Lines":[{}]}}"#, lines.join(",")));
    let source =
        "var t = 0; for (var i = 0; i < this.Lines.length; i++) t += this.Lines[i].Q * this.Lines[i].P; loadToX({ t })";
    assert_eq!(get_first_message(source, &order).body.unwrap(), r#"{"t":2499975000}"#);
    let messages = run_on_both_tiers("this.Lines.forEach(line => loadToX(line))", &order).unwrap();
    assert_eq!(messages.len(), LINE_COUNT);
}
