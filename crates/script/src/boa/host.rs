//! Installs the Rust functions in a realm: the globals, `crypto`, and the `host` object that only the prelude sees.

use boa_engine::object::ObjectInitializer;
use boa_engine::{Context, JsArgs, JsError, JsObject, JsResult, JsString, JsValue, NativeFunction, js_string};

use super::exception::record_failed_write;
use super::output::to_json;
use super::value::{NamedFunction, build_error, require_string, unwrap_number};
use super::{crypto, globals, json_parse, numbers};
use crate::time::{convert_date, parse_time};

/// The `length` property of every function that is implemented in Rust.
const FUNCTION_LENGTH: usize = 1;

const FUNCTIONS: [NamedFunction; 5] = [
    ("withUnwrappedResult", |_, arguments, context| {
        Ok(adapt_predicate(arguments.get_or_undefined(0), context))
    }),
    ("recordCaughtError", |_, arguments, context| {
        record_failed_write(&JsError::from_opaque(arguments.get_or_undefined(0).clone()), context);
        Ok(JsValue::undefined())
    }),
    ("toJson", |_, arguments, context| {
        let json = to_json(arguments.get_or_undefined(0), context)?;
        Ok(js_string!(json).into())
    }),
    ("checkDate", |_, arguments, context| {
        let millis = arguments.get_or_undefined(0).to_number(context)?;
        convert_date(millis).map_err(build_error)?;
        Ok(JsValue::undefined())
    }),
    ("parseTime", |_, arguments, _| {
        let time = parse_time(&require_string(arguments.get_or_undefined(0), "a time")?);
        Ok(time.map_or(f64::NAN, |time| time.timestamp_millis() as f64).into())
    }),
];

/// Defines the globals, and returns the `host` object.
pub fn install_host_functions(context: &mut Context) -> JsResult<JsObject> {
    for (name, function) in globals::FUNCTIONS {
        context.register_global_callable(name.into(), FUNCTION_LENGTH, NativeFunction::from_fn_ptr(function))?;
    }
    let crypto_object = build_object(&crypto::FUNCTIONS, context);
    context
        .global_object()
        .set(js_string!("crypto"), crypto_object, true, context)?;
    let host_functions = [&FUNCTIONS[..], &numbers::FUNCTIONS, &json_parse::FUNCTIONS].concat();
    Ok(build_object(&host_functions, context))
}

fn build_object(functions: &[NamedFunction], context: &mut Context) -> JsObject {
    let mut initializer = ObjectInitializer::new(context);
    for &(name, function) in functions {
        initializer.function(
            NativeFunction::from_fn_ptr(function),
            JsString::from(name),
            FUNCTION_LENGTH,
        );
    }
    initializer.build()
}

/// Returns a function that unwraps the result of `predicate`, because a wrapped zero is truthy. Returns `undefined` if
/// `predicate` is not callable.
fn adapt_predicate(predicate: &JsValue, context: &mut Context) -> JsValue {
    let Some(predicate) = predicate.as_callable() else {
        return JsValue::undefined();
    };
    let function = NativeFunction::from_copy_closure_with_captures(
        |this, arguments, predicate: &JsObject, context| Ok(unwrap_number(&predicate.call(this, arguments, context)?)),
        predicate,
    );
    function.to_js_function(context.realm()).into()
}
