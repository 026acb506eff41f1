//! Wrapped numbers, which are `Number` objects whose literals the run state keeps, and the host functions for them.

use std::cmp::Ordering;
use std::rc::Rc;

use boa_engine::value::PreferredType;
use boa_engine::{Context, JsArgs, JsNativeError, JsObject, JsResult, JsValue, js_string};

use super::run_state::RunState;
use super::value::{NamedFunction, require_string, unwrap_number};
use crate::decimal::Decimal;
use crate::number;

/// The limit of `Number.prototype.toFixed`.
const MAX_FRACTION_DIGIT_COUNT: u8 = 100;

/// Members of the prelude's `host` object.
pub const FUNCTIONS: [NamedFunction; 14] = [
    ("unwrap", |_, arguments, _| {
        Ok(unwrap_number(arguments.get_or_undefined(0)))
    }),
    ("isStrictlyEqual", |_, arguments, _| {
        Ok(is_strictly_equal(arguments.get_or_undefined(0), arguments.get_or_undefined(1)).into())
    }),
    ("isLooselyEqual", |_, arguments, context| {
        Ok(is_loosely_equal(arguments.get_or_undefined(0), arguments.get_or_undefined(1), context)?.into())
    }),
    // Returns -1, 0 or 1, or NaN for unordered operands, so that any relational operator can compare it with 0.
    ("compare", |_, arguments, context| {
        let ordering = compare_values(arguments.get_or_undefined(0), arguments.get_or_undefined(1), context)?;
        Ok(ordering.map_or(JsValue::nan(), |ordering| (ordering as i32).into()))
    }),
    ("add", |_, arguments, context| {
        add_values(arguments.get_or_undefined(0), arguments.get_or_undefined(1), context)
    }),
    ("integer", |_, arguments, context| {
        let literal = require_string(arguments.get_or_undefined(0), "a number literal")?;
        Ok(RunState::with_current(|state| intern_number(&literal, state, context)).into())
    }),
    ("wrap", |_, arguments, context| {
        let literal = require_string(arguments.get_or_undefined(0), "a number literal")?;
        Ok(RunState::with_current(|state| wrap_number(&literal, state, context)).into())
    }),
    ("toCollectionKey", |_, arguments, _| {
        Ok(to_collection_key(arguments.get_or_undefined(0)))
    }),
    ("isWrapped", |_, arguments, _| {
        Ok(get_literal(arguments.get_or_undefined(0)).is_some().into())
    }),
    ("getDigits", |_, arguments, _| {
        Ok(get_exact_digits_value(arguments.get_or_undefined(0)))
    }),
    ("getIntegerDigits", |_, arguments, _| {
        match get_exact_decimal(arguments.get_or_undefined(0)) {
            Some(decimal) if decimal.is_integer() => Ok(js_string!(decimal.to_fixed(0)).into()),
            _ => Ok(JsValue::undefined()),
        }
    }),
    ("formatDigits", |_, arguments, context| {
        format_digits(arguments, context)
    }),
    ("formatMagnitude", |_, arguments, context| {
        format_magnitude(arguments, context)
    }),
    // It has the parameters of a `JSON.stringify` replacer.
    ("toRawJson", |_, arguments, context| {
        to_raw_json(arguments.get_or_undefined(1), context)
    }),
];

/// Returns the wrapped number for `literal`, which is allocated once per run.
pub fn intern_number(literal: &str, state: &mut RunState, context: &mut Context) -> JsObject {
    if let Some(wrapped) = state.interned_numbers.get(literal) {
        return wrapped.clone();
    }
    let wrapped = wrap_number(literal, state, context);
    state.interned_numbers.insert(literal.into(), wrapped.clone());
    wrapped
}

fn wrap_number(literal: &str, state: &mut RunState, context: &mut Context) -> JsObject {
    let prototype = context.intrinsics().constructors().number().prototype();
    let wrapped = JsObject::new(context.root_shape(), prototype, number::parse_double(literal)).upcast();
    state.number_literals.insert(wrapped.clone(), literal.into());
    wrapped
}

/// Returns `None` unless `value` is a wrapped number.
fn get_literal(value: &JsValue) -> Option<Rc<str>> {
    let object = value.as_object().filter(|object| object.is::<f64>())?;
    RunState::with_current(|state| state.number_literals.get(&object).cloned())
}

/// Returns the literal of a wrapped number whose double can have other significant digits.
fn get_exact_digits(value: &JsValue) -> Option<Rc<str>> {
    get_literal(value).filter(|literal| number::needs_exact_digits(literal))
}

/// Returns the result of [`get_exact_digits`] as a string or `undefined`.
fn get_exact_digits_value(value: &JsValue) -> JsValue {
    match get_exact_digits(value) {
        Some(digits) => js_string!(&*digits).into(),
        None => JsValue::undefined(),
    }
}

fn get_exact_decimal(value: &JsValue) -> Option<Decimal> {
    number::to_exact_decimal(&get_literal(value)?)
}

/// Returns the same key for all equal numbers: the double if it is exact, and otherwise one wrapped number.
fn to_collection_key(value: &JsValue) -> JsValue {
    let Some(digits) = get_exact_digits(value) else {
        return unwrap_number(value);
    };
    RunState::with_current(|state| {
        let entry = state.collection_keys.entry(Decimal::parse(&digits));
        entry.or_insert_with(|| value.clone()).clone()
    })
}

/// Converts a wrapped number with `JSON.rawJSON`, and returns any other value unchanged.
fn to_raw_json(value: &JsValue, context: &mut Context) -> JsResult<JsValue> {
    let Some(literal) = get_literal(value) else {
        return Ok(value.clone());
    };
    let json_object = context.intrinsics().objects().json();
    let raw_json_function = json_object.get(js_string!("rawJSON"), context)?.to_object(context)?;
    raw_json_function.call(&JsValue::undefined(), &[js_string!(&*literal).into()], context)
}

/// The `===` operator.
fn is_strictly_equal(left: &JsValue, right: &JsValue) -> bool {
    if let Some(left_literal) = get_literal(left)
        && let Some(right_literal) = get_literal(right)
    {
        return number::are_literals_equal(&left_literal, &right_literal);
    }
    unwrap_number(left).strict_equals(&unwrap_number(right))
}

/// The `==` operator.
fn is_loosely_equal(left: &JsValue, right: &JsValue, context: &mut Context) -> JsResult<bool> {
    match compare_wrapped_numbers(left, right) {
        Some(ordering) => Ok(ordering.is_eq()),
        None => unwrap_number(left).equals(&unwrap_number(right), context),
    }
}

/// Compares a wrapped number with another one, a `BigInt` or a numeric string. Returns `None` for other operands.
fn compare_wrapped_numbers(left: &JsValue, right: &JsValue) -> Option<Ordering> {
    match (get_literal(left), get_literal(right)) {
        (Some(left), Some(right)) => number::compare_literals(&left, &right),
        (Some(left), None) => number::compare_literals(&left, &get_string_or_bigint_text(right)?),
        (None, Some(right)) => number::compare_literals(&get_string_or_bigint_text(left)?, &right),
        (None, None) => None,
    }
}

fn get_string_or_bigint_text(value: &JsValue) -> Option<String> {
    match value.as_string() {
        Some(text) => Some(text.to_std_string_lossy()),
        None => Some(value.as_bigint()?.to_string()),
    }
}

/// Returns the ordering that `<`, `<=`, `>` and `>=` test, or `None` if the operands are unordered.
fn compare_values(left: &JsValue, right: &JsValue, context: &mut Context) -> JsResult<Option<Ordering>> {
    if let Some(left) = left.as_number()
        && let Some(right) = right.as_number()
    {
        return Ok(left.partial_cmp(&right));
    }
    if let Some(ordering) = compare_wrapped_numbers(left, right) {
        return Ok(Some(ordering));
    }
    let left = left.to_primitive(context, PreferredType::Number)?;
    let right = right.to_primitive(context, PreferredType::Number)?;
    Ok(match (left.le(&right, context)?, left.ge(&right, context)?) {
        (true, true) => Some(Ordering::Equal),
        (true, false) => Some(Ordering::Less),
        (false, true) => Some(Ordering::Greater),
        (false, false) => None,
    })
}

/// The `+` operator. JavaScript's own uses the double of a wrapped number even when it concatenates.
fn add_values(left: &JsValue, right: &JsValue, context: &mut Context) -> JsResult<JsValue> {
    if !left.is_object() && !right.is_object() {
        return left.add(right, context);
    }
    let left_primitive = left.to_primitive(context, PreferredType::Default)?;
    let right_primitive = right.to_primitive(context, PreferredType::Default)?;
    if !left_primitive.is_string() && !right_primitive.is_string() {
        return left_primitive.add(&right_primitive, context);
    }
    let left = get_exact_digits(left).map_or(left_primitive, |digits| js_string!(&*digits).into());
    let right = get_exact_digits(right).map_or(right_primitive, |digits| js_string!(&*digits).into());
    left.add(&right, context)
}

/// `formatDigits(number, methodName, digitCount)` returns `number[methodName](digitCount)` for the exact digits, or
/// `undefined` if the double suffices. The caller has validated `digitCount`.
fn format_digits(arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let value = arguments.get_or_undefined(0);
    let Some(decimal) = get_exact_decimal(value) else {
        return Ok(get_exact_digits_value(value));
    };
    let digit_count = arguments.get_or_undefined(2);
    let digit_count = if digit_count.is_undefined() {
        None
    } else {
        Some(digit_count.to_uint8(context)?)
    };
    let method_name = require_string(arguments.get_or_undefined(1), "a method name")?;
    let formatted = match (method_name.as_str(), digit_count) {
        ("toFixed", _) => decimal.to_fixed(digit_count.unwrap_or(0)),
        ("toExponential", _) => decimal.to_exponential(digit_count),
        (_, Some(precision)) => decimal.to_precision(precision),
        (_, None) => return Ok(get_exact_digits_value(value)),
    };
    Ok(js_string!(formatted).into())
}

/// `formatMagnitude(number, fractionDigitCount, powerOfTen, roundsBinaryValue)` formats `|number| × 10^powerOfTen` in
/// fixed notation, for a finite `number`. It rounds the number's decimal text, or, with `roundsBinaryValue`, the exact
/// value of its double. The two differ for 1.005.
fn format_magnitude(arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let value = arguments.get_or_undefined(0);
    let digit_count = parse_fraction_digit_count(arguments.get_or_undefined(1), context)?;
    let power_of_ten = arguments.get_or_undefined(2).to_uint8(context)?;
    let rounds_binary_value = arguments.get_or_undefined(3).to_boolean();
    let double = value.to_number(context)?;
    let decimal = match get_exact_decimal(value) {
        Some(decimal) => decimal,
        None if rounds_binary_value => {
            let precision = usize::from(digit_count) + usize::from(power_of_ten);
            Decimal::parse(&format!("{double:.precision$}"))
        }
        None => Decimal::parse(&double.to_string()),
    };
    let formatted = decimal.multiply_by_power_of_ten(power_of_ten).to_fixed(digit_count);
    Ok(js_string!(formatted.trim_start_matches('-')).into())
}

fn parse_fraction_digit_count(value: &JsValue, context: &mut Context) -> JsResult<u8> {
    let requested_count = value.to_index(context)?;
    if let Ok(digit_count @ ..=MAX_FRACTION_DIGIT_COUNT) = u8::try_from(requested_count) {
        return Ok(digit_count);
    }
    let message = format!("{requested_count} fraction digits were requested; the limit is {MAX_FRACTION_DIGIT_COUNT}");
    Err(JsNativeError::range().with_message(message).into())
}
