//! The methods of arrays, strings and numbers in the native subset.

use std::ops::{Range, RangeInclusive};

use super::heap::estimate_step_count;
use super::interpreter::Interpreter;
use super::operators::is_strictly_equal;
use super::plan::Method;
use super::value::{Container, Entries, Entry, Value};
use crate::number;

const SCANNED_BYTES_PER_STEP: usize = 4;
/// `split` allocates all parts before the next memory check, so it falls back for a string of this length.
const SPLIT_LIMIT_BYTES: usize = 256 << 10;
const TO_FIXED_DIGIT_COUNTS: RangeInclusive<f64> = 0.0..=20.0;
/// `toFixed` falls back for a double of this magnitude.
const TO_FIXED_MAGNITUDE_LIMIT: f64 = 1e15;
const BYTE_ORDER_MARK: char = '\u{feff}';
const NEXT_LINE: char = '\u{85}';

/// Returns whether calling `method` on `receiver` makes the whole chain `undefined`. Under null propagation, some array
/// methods treat `undefined` as an empty array instead.
pub fn is_chain_short_circuited(receiver: Value, method: Method) -> bool {
    match receiver {
        Value::Undefined => !matches!(
            method,
            Method::Every
                | Method::Filter
                | Method::Map
                | Method::Reduce
                | Method::Some
                | Method::Includes
                | Method::IndexOf
                | Method::Slice
        ),
        Value::Null => true,
        _ => false,
    }
}

impl<'a> Interpreter<'a> {
    #[inline(never)]
    pub fn call_method(&mut self, receiver: Value<'a>, method: Method, arguments: &[Value<'a>]) -> Option<Value<'a>> {
        match (receiver, method) {
            (Value::Undefined, _) => self.call_method(self.heap.allocate_array([]), method, arguments),
            (Value::Array(array), _) if method.takes_callback() => self.call_iterative_method(array, method, arguments),
            (Value::Array(array), _) => self.call_array_method(array, method, arguments),
            (Value::String(text), _) => self.call_string_method(text, method, arguments),
            (_, Method::ToString) => self.heap.concatenate_values([Some(receiver)]),
            (_, Method::ToFixed) => self.format_fixed(receiver, arguments[0]),
            _ => None,
        }
    }

    fn format_fixed(&self, receiver: Value<'a>, digit_count: Value<'a>) -> Option<Value<'a>> {
        let digit_count = digit_count
            .as_number()
            .filter(|count| TO_FIXED_DIGIT_COUNTS.contains(count))? as u8;
        if let Value::NumberLiteral(literal) = receiver
            && let Some(decimal) = number::to_exact_decimal(literal)
        {
            return self.heap.allocate_string(decimal.to_fixed(digit_count));
        }
        let double = receiver
            .as_number()
            .filter(|double| double.abs() < TO_FIXED_MAGNITUDE_LIMIT)?;
        let mut buffer = ryu_js::Buffer::new();
        let text = buffer.format_to_fixed(double, digit_count);
        Some(Value::String(self.heap.arena.alloc_str(text)))
    }

    /// No native method shortens an array, so every index below its initial length stays valid.
    fn call_iterative_method(
        &mut self,
        array: &'a Container<'a>,
        method: Method,
        arguments: &[Value<'a>],
    ) -> Option<Value<'a>> {
        let callback @ Value::Function(_) = arguments[0] else {
            return None;
        };
        let mut accumulator = arguments.get(1).copied().unwrap_or(Value::Undefined);
        let mut result_entries = Entries::new_in(self.heap.arena);
        // Only the callback of `reduce` receives the accumulator.
        let first_argument_index = usize::from(method != Method::Reduce);
        for index in 0..self.heap.get_length(array)? {
            let element = self.heap.get_element(array, index)?;
            let callback_arguments = [accumulator, element, Value::Number(index as f64), Value::Array(array)];
            self.heap.charge_steps_and_memory(1)?;
            let result = self.call_function(callback, &callback_arguments[first_argument_index..])?;
            match method {
                Method::Reduce => accumulator = result,
                Method::Map => result_entries.push(Entry::from_element(result)),
                Method::Filter if result.is_truthy() => result_entries.push(Entry::from_element(element)),
                Method::Find if result.is_truthy() => return Some(element),
                Method::Some if result.is_truthy() => return Some(Value::Bool(true)),
                Method::Every if !result.is_truthy() => return Some(Value::Bool(false)),
                _ => {}
            }
        }
        Some(match method {
            Method::Reduce => accumulator,
            Method::Map | Method::Filter => Value::Array(self.heap.allocate_container(result_entries)),
            Method::Some => Value::Bool(false),
            Method::Every => Value::Bool(true),
            _ => Value::Undefined,
        })
    }

    fn call_array_method(
        &self,
        array: &'a Container<'a>,
        method: Method,
        arguments: &[Value<'a>],
    ) -> Option<Value<'a>> {
        let heap = &self.heap;
        let length = heap.get_length(array)?;
        let read_element = |index| {
            let element = heap.get_element(array, index)?;
            heap.charge_steps_and_memory(estimate_step_count(element))?;
            Some(element)
        };
        match (method, arguments) {
            (Method::Push, [element]) => {
                heap.borrow_entries(array)?.push(Entry::from_element(*element));
                Some(Value::Number((length + 1) as f64))
            }
            // `includes` finds NaN, unlike strict equality.
            (Method::Includes | Method::IndexOf, [target]) if !target.as_number().is_some_and(f64::is_nan) => {
                for index in 0..length {
                    if is_strictly_equal(read_element(index)?, *target) {
                        return Some(build_search_result(method, Some(index)));
                    }
                }
                Some(build_search_result(method, None))
            }
            (Method::Join, [] | [Value::String(_)]) => {
                let separator = arguments.first().copied().unwrap_or(Value::String(","));
                let read_part = |index| match read_element(index)? {
                    Value::Undefined | Value::Null => Some(Value::String("")),
                    element => Some(element),
                };
                let prefixed_parts = (0..length).flat_map(|index| [Some(separator), read_part(index)]);
                heap.concatenate_values(prefixed_parts.skip(1))
            }
            (Method::Slice, _) => {
                let range = resolve_range(method, arguments, length)?;
                let elements: Vec<_> = range.map(read_element).collect::<Option<_>>()?;
                Some(heap.allocate_array(elements))
            }
            _ => None,
        }
    }

    fn call_string_method(&self, text: &'a str, method: Method, arguments: &[Value<'a>]) -> Option<Value<'a>> {
        self.heap.charge_steps_and_memory(text.len() / SCANNED_BYTES_PER_STEP)?;
        Some(match (method, arguments) {
            (Method::ToString, _) => Value::String(text),
            (Method::ToLowerCase, _) => self.heap.allocate_string(text.to_lowercase())?,
            (Method::ToUpperCase, _) => self.heap.allocate_string(text.to_uppercase())?,
            (Method::Trim, _) => Value::String(text.trim_matches(is_javascript_whitespace)),
            (Method::StartsWith, [Value::String(prefix)]) => Value::Bool(text.starts_with(prefix)),
            (Method::EndsWith, [Value::String(suffix)]) => Value::Bool(text.ends_with(suffix)),
            (Method::Includes | Method::IndexOf, [Value::String(substring)]) => {
                let utf16_index = text.find(substring).map(|offset| text[..offset].encode_utf16().count());
                build_search_result(method, utf16_index)
            }
            (Method::Split, [Value::String(separator)]) if !separator.is_empty() && text.len() < SPLIT_LIMIT_BYTES => {
                self.heap.allocate_array(text.split(separator).map(Value::String))
            }
            // In ASCII, UTF-16 indexes equal byte offsets.
            (Method::Slice | Method::Substring, _) if text.is_ascii() => {
                Value::String(&text[resolve_range(method, arguments, text.len())?])
            }
            _ => return None,
        })
    }
}

fn is_javascript_whitespace(character: char) -> bool {
    character == BYTE_ORDER_MARK || (character.is_whitespace() && character != NEXT_LINE)
}

/// Returns the result of `includes` or `indexOf` for a match at `index`.
fn build_search_result<'a>(method: Method, index: Option<usize>) -> Value<'a> {
    if method == Method::Includes {
        Value::Bool(index.is_some())
    } else {
        Value::Number(index.map_or(-1.0, |index| index as f64))
    }
}

/// Returns the range that the `arguments` of `slice` or `substring` select from `length` elements.
fn resolve_range(method: Method, arguments: &[Value], length: usize) -> Option<Range<usize>> {
    let resolve_index = |argument: Value| {
        let mut index = argument.as_number()?.trunc();
        if index < 0.0 && method == Method::Slice {
            index += length as f64;
        }
        // The cast converts NaN and negative numbers to 0.
        Some((index as usize).min(length))
    };
    let start = resolve_index(arguments[0])?;
    let end = match arguments.get(1) {
        Some(argument) => resolve_index(*argument)?,
        None => length,
    };
    if method == Method::Slice {
        Some(start..end.max(start))
    } else {
        Some(start.min(end)..start.max(end))
    }
}
