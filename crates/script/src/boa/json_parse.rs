//! The parser behind `JSON.parse`. Unlike Boa's own, it preserves number literals.

use boa_engine::object::builtins::JsArray;
use boa_engine::{Context, JsArgs, JsNativeError, JsObject, JsResult, JsValue, js_string};
use docflume_common::json;
use serde::de::IgnoredAny;

use super::input;
use super::run_state::RunState;
use super::value::{NamedFunction, build_error, require_string, unescape_string};
use crate::limits::MAX_JSON_DEPTH;
use crate::program::FieldUsage;

type ScalarBuilder = fn(&str, &mut Context) -> JsValue;

/// Members of the prelude's `host` object.
pub const FUNCTIONS: [NamedFunction; 2] = [
    ("parseJson", |_, arguments, context| {
        parse_json(arguments.get_or_undefined(0), build_scalar_value, context)
    }),
    // Returns the same tree with each scalar replaced by its source text, for a reviver's `context.source`.
    ("parseJsonSources", |_, arguments, context| {
        parse_json(arguments.get_or_undefined(0), build_scalar_source, context)
    }),
];

fn build_scalar_value(scalar_json: &str, context: &mut Context) -> JsValue {
    RunState::with_current(|state| input::build_scalar(scalar_json, FieldUsage::Exact, state, context))
}

fn build_scalar_source(scalar_json: &str, _context: &mut Context) -> JsValue {
    js_string!(scalar_json).into()
}

fn parse_json(source: &JsValue, build_scalar: ScalarBuilder, context: &mut Context) -> JsResult<JsValue> {
    let source = require_string(source, "the argument of JSON.parse()")?;
    if let Err(error) = serde_json::from_str::<IgnoredAny>(&source) {
        return Err(JsNativeError::syntax().with_message(error.to_string()).into());
    }
    build_value(&json::to_compact(&source), 0, build_scalar, context)
}

fn build_value(
    value_json: &str,
    depth: usize,
    build_scalar: ScalarBuilder,
    context: &mut Context,
) -> JsResult<JsValue> {
    if !value_json.starts_with(['{', '[']) {
        return Ok(build_scalar(value_json, context));
    }
    if depth == MAX_JSON_DEPTH {
        return Err(build_error(format!(
            "the argument of JSON.parse() exceeds the nesting limit of {MAX_JSON_DEPTH} levels"
        )));
    }
    if value_json.starts_with('[') {
        let mut elements = Vec::new();
        for (_, element_json) in json::iterate_entries(value_json) {
            elements.push(build_value(element_json, depth + 1, build_scalar, context)?);
        }
        return Ok(JsArray::from_iter(elements, context).into());
    }
    let object = JsObject::with_object_proto(context.intrinsics());
    for (name, member_json) in json::iterate_entries(value_json) {
        let member = build_value(member_json, depth + 1, build_scalar, context)?;
        object.create_data_property_or_throw(unescape_string(name), member, context)?;
    }
    Ok(object.into())
}
