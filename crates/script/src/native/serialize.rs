//! Serializes a value as JSON, copying the text of everything that the script has not accessed.

use docflume_common::json;

use super::heap::Heap;
use super::value::{Container, Value};
use crate::limits::{MAX_JSON_DEPTH, MAX_OUTPUT_BYTES};
use crate::metadata::add_nested_document_id;
use crate::number;

const MIN_CAPACITY_BYTES: usize = 128;
/// Copied text is not checked, so this leaves room for a whole document within [`MAX_JSON_DEPTH`].
const MAX_DEPTH: usize = MAX_JSON_DEPTH / 4;
/// Boa decides whether larger output exceeds the limit.
const MAX_JSON_BYTES: usize = MAX_OUTPUT_BYTES / 2;

impl<'a> Heap<'a> {
    pub fn serialize_value(&self, value: Value<'a>) -> Option<String> {
        let source_bytes = match value {
            Value::Object(object) => object.source_json.len(),
            _ => 0,
        };
        let mut output = String::with_capacity(source_bytes.max(MIN_CAPACITY_BYTES));
        self.write_value(&mut output, value, 0)?;
        self.charge_bytes(output.len())?;
        Some(json::replace_unpaired_surrogates(output))
    }

    fn write_value(&self, output: &mut String, value: Value<'a>, depth: usize) -> Option<()> {
        match value {
            Value::Absent | Value::Function(_) => return None,
            Value::Unparsed(text) | Value::NumberLiteral(text) => output.push_str(text),
            Value::Undefined | Value::Null => output.push_str("null"),
            Value::Bool(true) => output.push_str("true"),
            Value::Bool(false) => output.push_str("false"),
            Value::Number(double) => number::push_json(output, double),
            Value::String(text) => json::push_string(output, text),
            Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => return None,
            Value::Array(array) => self.write_array(output, array, depth)?,
            Value::Object(object) => {
                let object_start = output.len();
                self.write_object(output, object, depth)?;
                if depth > 0
                    && let Some(document) = object.document
                {
                    add_nested_document_id(output, object_start, document.id);
                }
            }
        }
        (output.len() <= MAX_JSON_BYTES).then_some(())
    }

    fn write_array(&self, output: &mut String, array: &'a Container<'a>, depth: usize) -> Option<()> {
        let Some(entries) = &*array.entries.borrow() else {
            output.push_str(array.source_json);
            return Some(());
        };
        self.charge_steps_and_memory(entries.len())?;
        output.push('[');
        for entry in entries {
            json::push_separator(output);
            self.write_value(output, entry.value, depth + 1)?;
        }
        output.push(']');
        Some(())
    }

    fn write_object(&self, output: &mut String, object: &'a Container<'a>, depth: usize) -> Option<()> {
        let Some(entries) = &*object.entries.borrow() else {
            output.push_str(object.source_json);
            return Some(());
        };
        self.charge_steps_and_memory(entries.len())?;
        output.push('{');
        for entry in entries.iter().filter(|entry| !entry.value.is_absent()) {
            json::push_name(output, entry.name);
            self.write_value(output, entry.value, depth + 1)?;
        }
        output.push('}');
        Some(())
    }
}
