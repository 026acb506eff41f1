//! Classifies JavaScript exceptions and converts them into script errors.
//!
//! Boa exposes stack traces, and the cause of a `TypeError` or a `ReferenceError`, only as text. No other module
//! interprets that text.

use boa_engine::builtins::error::Error as ErrorData;
use boa_engine::error::EngineError;
use boa_engine::{Context, JsError, JsValue};

use super::output::to_json;
use super::run_state::RunState;
use crate::error::{ScriptError, SourcePosition};
use crate::limits::{LimitError, truncate_message};
use crate::program::Program;
use crate::syntax::{find_line_position, find_variable_position};

/// The source path that identifies the program's frames in a stack trace.
pub const SCRIPT_PATH: &str = "<script>";
/// The text that precedes each frame of a stack trace.
const FRAME_SEPARATOR: &str = "\n    at ";
/// The message prefixes of the `TypeError`s that Boa throws for a write to a frozen object.
const FAILED_WRITE_PREFIXES: [&str; 7] = [
    "cannot set non-writable property",
    "cannot redefine property",
    "cannot delete non-configurable property",
    "Cannot delete property",
    "cannot add private",
    "can't set prototype",
    "__proto__ called on",
];

/// Adds the stack trace of `exception` to [`RunState::failed_writes`] if a frozen built-in object can be its cause.
pub fn record_failed_write(exception: &JsError, context: &mut Context) {
    if is_failed_write(exception, context) {
        let text = exception.to_string();
        let (_, stack_trace) = split_stack_trace(&text);
        RunState::with_current(|state| state.failed_writes.insert(stack_trace.into()));
    }
}

fn is_failed_write(exception: &JsError, context: &mut Context) -> bool {
    let Ok(error) = exception.try_native(context) else {
        return false;
    };
    error.is_type()
        && FAILED_WRITE_PREFIXES
            .iter()
            .any(|prefix| error.message().starts_with(prefix))
}

/// Must be called during the run, because it can call the script's getters.
pub fn convert_exception(exception: &JsError, program: &Program, context: &mut Context) -> ScriptError {
    let text = exception.to_string();
    let (summary, stack_trace) = split_stack_trace(&text);
    let message = describe_exception(exception, summary, context);
    let position = find_undefined_variable_position(&message, program)
        .or_else(|| find_line_position(&program.code, parse_innermost_script_line(stack_trace)?));
    ScriptError {
        message: truncate_message(message),
        position,
    }
}

/// Splits the text of an exception into its summary and its stack trace.
fn split_stack_trace(text: &str) -> (&str, &str) {
    text.split_once(FRAME_SEPARATOR).unwrap_or((text, ""))
}

fn describe_exception(exception: &JsError, summary: &str, context: &mut Context) -> String {
    if let Some(EngineError::RuntimeLimit(_)) = exception.as_engine() {
        return LimitError::CallDepth.to_string();
    }
    if let Ok(error) = exception.try_native(context) {
        return format!("{}: {}", error.kind(), error.message().trim());
    }
    if exception.as_engine().is_some() {
        return summary.into();
    }
    if let Some(thrown_value) = exception.as_opaque()
        && let Some(description) = describe_thrown_value(thrown_value, context)
    {
        return description;
    }
    format!("the script threw {summary}")
}

/// Describes a thrown string or object. Boa's own text rounds wrapped numbers and escapes unpaired surrogates.
fn describe_thrown_value(value: &JsValue, context: &mut Context) -> Option<String> {
    if value.as_object().is_some_and(|object| object.is::<ErrorData>()) {
        return Some(value.to_string(context).ok()?.to_std_string_lossy());
    }
    if !value.is_string() && !value.is_object() {
        return None;
    }
    Some(format!("the script threw {}", to_json(value, context).ok()?))
}

fn find_undefined_variable_position(message: &str, program: &Program) -> Option<SourcePosition> {
    let variable_name = message
        .strip_prefix("ReferenceError: ")?
        .strip_suffix(" is not defined")?;
    find_variable_position(&program.code, variable_name)
}

/// Returns the line number in the program's innermost frame, which ends in `(<script>:LINE:COLUMN)`.
fn parse_innermost_script_line(stack_trace: &str) -> Option<usize> {
    let (_, location) = stack_trace.split_once(&format!("({SCRIPT_PATH}:"))?;
    let (line_number, _) = location.split_once(':')?;
    line_number.parse().ok()
}
