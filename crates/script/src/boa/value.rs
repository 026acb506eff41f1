//! Conversions of JavaScript values that need no run state.

use std::fmt::Display;

use boa_engine::native_function::NativeFunctionPointer;
use boa_engine::{JsError, JsNativeError, JsResult, JsString, JsValue};
use docflume_common::json;

/// A Rust function and its name in JavaScript.
pub type NamedFunction = (&'static str, NativeFunctionPointer);

/// Builds a JavaScript `Error`, which the script can catch.
pub fn build_error(message: impl Display) -> JsError {
    JsNativeError::error().with_message(message.to_string()).into()
}

/// Returns the text of `value`, or an error that starts with `description` if it is not a string.
pub fn require_string(value: &JsValue, description: &str) -> JsResult<String> {
    let Some(text) = value.as_string() else {
        let type_name = unwrap_number(value).type_of();
        return Err(build_error(format!("{description} must be a string, not {type_name}")));
    };
    Ok(text.to_std_string_lossy())
}

/// Converts the contents of a JSON string, keeping any unpaired surrogates.
pub fn unescape_string(escaped: &str) -> JsString {
    if escaped.contains('\\') {
        json::unescape_utf16(escaped)[..].into()
    } else {
        escaped.into()
    }
}

/// Uses Boa's integer representation where it is exact, because operations on it are faster.
pub fn build_number(number: f64) -> JsValue {
    let integer = number as i32;
    // Comparing the bits distinguishes negative zero.
    if f64::from(integer).to_bits() == number.to_bits() {
        integer.into()
    } else {
        number.into()
    }
}

/// Returns the primitive value of a `Number` object, and any other value unchanged.
pub fn unwrap_number(value: &JsValue) -> JsValue {
    if let Some(object) = value.as_object()
        && let Some(number) = object.downcast_ref::<f64>()
    {
        return build_number(*number);
    }
    value.clone()
}
