//! Serializes a JavaScript value as JSON.

use std::collections::HashSet;

use boa_engine::builtins::date::Date;
use boa_engine::object::builtins::JsArray;
use boa_engine::property::PropertyKey;
use boa_engine::{Context, JsObject, JsResult, JsString, JsValue, JsVariant};
use docflume_common::{format_timestamp, json};

use super::input::ObjectOrigin;
use super::run_state::RunState;
use super::value::build_error;
use crate::limits::{LimitError, MAX_JSON_DEPTH, MAX_OUTPUT_BYTES};
use crate::metadata::add_nested_document_id;
use crate::number;
use crate::program::FieldUsage;
use crate::time::convert_date;

const INITIAL_CAPACITY_BYTES: usize = 128;

pub fn to_json(value: &JsValue, context: &mut Context) -> JsResult<String> {
    let mut writer = JsonWriter {
        output: String::with_capacity(INITIAL_CAPACITY_BYTES),
        context,
    };
    writer.write_value(value, 0)?;
    Ok(json::replace_unpaired_surrogates(writer.output))
}

/// In its methods, `depth` is the number of containers that enclose the value or member.
struct JsonWriter<'a> {
    output: String,
    context: &'a mut Context,
}

impl JsonWriter<'_> {
    fn write_value(&mut self, value: &JsValue, depth: usize) -> JsResult<()> {
        if self.output.len() > MAX_OUTPUT_BYTES {
            return Err(build_error(LimitError::OutputSize));
        }
        match value.variant() {
            JsVariant::Undefined | JsVariant::Null => self.output.push_str("null"),
            JsVariant::Boolean(true) => self.output.push_str("true"),
            JsVariant::Boolean(false) => self.output.push_str("false"),
            JsVariant::Integer32(integer) => number::push_json(&mut self.output, integer.into()),
            JsVariant::Float64(double) => number::push_json(&mut self.output, double),
            JsVariant::BigInt(integer) => self.output.push_str(&integer.to_string()),
            JsVariant::String(text) => json::push_utf16(&mut self.output, text.iter()),
            JsVariant::Symbol(_) => return Err(build_error("a Symbol cannot be written as JSON")),
            JsVariant::Object(object) => return self.write_object(&object, depth),
        }
        Ok(())
    }

    fn write_object(&mut self, object: &JsObject, depth: usize) -> JsResult<()> {
        if let Some(double) = object.downcast_ref::<f64>() {
            match RunState::with_current(|state| state.number_literals.get(object).cloned()) {
                Some(literal) => self.output.push_str(&literal),
                None => number::push_json(&mut self.output, *double),
            }
        } else if object.is_callable() {
            self.output.push_str("null");
        } else if object.is::<Date>() {
            let millis = JsValue::from(object.clone()).to_number(self.context)?;
            let time = convert_date(millis).map_err(build_error)?;
            json::push_string(&mut self.output, &format_timestamp(time));
        } else if depth >= MAX_JSON_DEPTH {
            return Err(build_error(format!(
                "the value has a circular reference, or exceeds the nesting limit of {MAX_JSON_DEPTH} levels"
            )));
        } else if object.is_array() {
            self.write_array(object, depth)?;
        } else {
            self.write_ordinary_object(object, depth)?;
        }
        Ok(())
    }

    fn write_array(&mut self, array: &JsObject, depth: usize) -> JsResult<()> {
        let length = JsArray::from_object(array.clone())?.length(self.context)?;
        self.output.push('[');
        for index in 0..length {
            json::push_separator(&mut self.output);
            let element = array.get(index, self.context)?;
            self.write_value(&element, depth + 1)?;
        }
        self.output.push(']');
        Ok(())
    }

    fn write_ordinary_object(&mut self, object: &JsObject, depth: usize) -> JsResult<()> {
        let object_start = self.output.len();
        let origin = ObjectOrigin::from_object(object);
        let keys = object.own_property_keys(self.context)?;
        self.output.push('{');
        let original_keys = match &origin {
            Some(origin) => self.write_original_members(object, origin.as_json(), depth + 1)?,
            None => HashSet::new(),
        };
        for key in keys {
            if !original_keys.contains(&key) {
                self.write_member(object, key, depth + 1)?;
            }
        }
        self.output.push('}');
        if depth > 0
            && let Some(document) = origin.as_ref().and_then(ObjectOrigin::get_document)
        {
            add_nested_document_id(&mut self.output, object_start, &document.id);
        }
        Ok(())
    }

    /// Writes the members of `original_json` that `object` still has, in their original order. Members that the script
    /// cannot have changed are copied as text. Returns the keys of the members that were built as properties.
    fn write_original_members(
        &mut self,
        object: &JsObject,
        original_json: &str,
        depth: usize,
    ) -> JsResult<HashSet<PropertyKey>> {
        let fields = RunState::with_current(|state| state.fields.clone());
        let mut built_keys = HashSet::new();
        for (name, value_json) in json::iterate_entries(original_json) {
            let Some(field) = fields.find_field(name) else {
                self.copy_member(name, value_json);
                continue;
            };
            if field.usage == FieldUsage::Operand && !value_json.starts_with(['{', '[']) {
                self.copy_member(name, value_json);
            } else if object.has_own_property(field.key.clone(), self.context)? {
                self.write_member(object, field.key.clone(), depth)?;
            }
            built_keys.insert(field.key);
        }
        Ok(built_keys)
    }

    fn copy_member(&mut self, escaped_name: &str, value_json: &str) {
        json::push_name(&mut self.output, escaped_name);
        self.output.push_str(value_json);
    }

    fn write_member(&mut self, object: &JsObject, key: PropertyKey, depth: usize) -> JsResult<()> {
        let name: JsString = match &key {
            PropertyKey::String(name) => name.clone(),
            PropertyKey::Index(index) => index.get().to_string().into(),
            PropertyKey::Symbol(_) => return Ok(()),
        };
        json::push_separator(&mut self.output);
        json::push_utf16(&mut self.output, name.iter());
        self.output.push(':');
        let value = object.get(key, self.context)?;
        self.write_value(&value, depth)
    }
}
