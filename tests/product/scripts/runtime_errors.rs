//! A document is rerun in a new realm only if the script writes to a built-in object.
//!
//! A new realm costs a thousand times as much as a run, so these tests count runs.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use docflume_script::{Document, HostError, Loader, ScriptResult};

use super::support::{build_document, compile_etl_script, run_to_completion};

const DOCUMENT_COUNT: usize = 100;

#[derive(Default)]
struct CountingLoader {
    load_count: AtomicUsize,
}

impl Loader for CountingLoader {
    fn load_document(&self, _id: &str) -> Result<Option<Document>, HostError> {
        self.load_count.fetch_add(1, Relaxed);
        Ok(None)
    }
}

struct BatchRun {
    results: Vec<ScriptResult>,
    /// The number of runs in excess of one for each document.
    rerun_count: usize,
}

fn run_batch_on_boa(statements: &str, document_count: usize) -> BatchRun {
    let script = compile_etl_script(&format!("load('x'); {statements}; loadToX({{}})")).force_boa();
    let json = r#"{"Freight":12.5,"Name":"a","Tags":[]}"#;
    let documents: Vec<_> = (0..document_count)
        .map(|index| build_document(&format!("orders/{index}"), json))
        .collect();
    let loader = CountingLoader::default();
    let results = run_to_completion(&script, &documents, &loader);
    BatchRun {
        results,
        rerun_count: loader.load_count.into_inner() - document_count,
    }
}

#[test]
fn ordinary_errors_do_not_rerun_the_document() {
    for statement in [
        "Object.keys(this.Absent)",
        "this.Freight.toUpperCase()",
        "this.Absent.Field = 1",
        "const { a } = this.Absent",
        "[...this.Freight]",
        "new this.Name()",
        "1n + this.Freight",
        "'a' in this.Name",
        "this.Tags.map(this.Name)",
        "const cycle = {}; cycle.self = cycle; JSON.stringify(cycle)",
        "JSON.parse(this.Name)",
        "this.Freight.toFixed(200)",
        "nope()",
        "throw new TypeError(id(this))",
        "const error = new Error('invalid'); error.name = 'Invalid'; throw error",
        "class Invalid extends Error { constructor() { super(); this.message = 'invalid' } } throw new Invalid()",
        "function Invalid() {} Invalid.prototype.toString = () => 'invalid'; throw new Invalid()",
    ] {
        let BatchRun { results, rerun_count } = run_batch_on_boa(statement, 2);
        assert!(results.iter().all(Result::is_err), "{statement}");
        assert_eq!(rerun_count, 0, "{statement}");

        let BatchRun { results, rerun_count } = run_batch_on_boa(&format!("try {{ {statement} }} catch {{}}"), 2);
        assert!(results.iter().all(Result::is_ok), "{statement}");
        assert_eq!(rerun_count, 0, "caught: {statement}");
    }
}

/// Each child process reruns the first such document, to learn that the target is not a built-in object.
#[test]
fn failed_writes_to_ordinary_values_do_not_rerun_every_document() {
    for (statement, is_error_expected) in [
        ("this.Freight.Unit = 'kg'", true),
        ("this.Name[id(this)] = 1", true),
        ("Object.freeze(this.Tags).push(1)", true),
        ("try { this.Name.Length = 1 } catch {}", false),
    ] {
        let BatchRun { results, rerun_count } = run_batch_on_boa(statement, DOCUMENT_COUNT);
        assert!(
            results.iter().all(|result| result.is_err() == is_error_expected),
            "{statement}"
        );
        assert!(rerun_count < DOCUMENT_COUNT / 2, "{statement}: {rerun_count} reruns");
    }
}

#[test]
fn every_kind_of_write_to_a_built_in_object_succeeds() {
    for statement in [
        "Math.extra = 1",
        "Math['ex' + 'tra']++",
        "parseInt = null",
        "delete Math.abs",
        "Object.prototype.valueOf = () => 1",
        "Error.prototype.name = 'E'",
        "Object.assign(Math, { extra: 1 })",
        "Object.defineProperty(Math, 'extra', { value: 1 })",
        "Object.setPrototypeOf(Math, null)",
        "Math.__proto__ = {}",
        "Array.prototype.push(1)",
        "const list = []; list.map = 1",
        "class Base { constructor() { return Math } } class Marked extends Base { #mark = 1 } new Marked()",
        "try { this.Name.extra = 1 } catch {} try { Math.extra = 1 } catch {} if (!Math.extra) throw 1",
    ] {
        let BatchRun { results, .. } = run_batch_on_boa(statement, 2);
        assert!(results.iter().all(Result::is_ok), "{statement}: {results:?}");
    }
}
