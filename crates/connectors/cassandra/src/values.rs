//! Converts a JSON value to the form that `INSERT ... JSON` stores exactly.
//!
//! A value that Cassandra would change without an error is rejected.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::{Display, Write};
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{NaiveDate, NaiveTime};
use docflume_api::Format;
use docflume_connector::{parse_real, parse_timestamp, remove_union_tags, trim_zero_fraction};
use indexmap::IndexMap;
use scylla::cluster::metadata::{CollectionType, ColumnType, NativeType, UserDefinedType};
use serde_json::json;
use serde_json::value::RawValue;

use crate::cql::quote_json_name;

/// The maximum length of a value in an error message.
const EXCERPT_CHARS: usize = 60;

#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("{excerpt} is not a valid {type_name}")]
    TypeMismatch { excerpt: String, type_name: String },
    #[error("the tuple has more than {element_count} elements")]
    TupleTooLong { element_count: usize },
    #[error("'{key}' is a duplicate key after conversion")]
    DuplicateKey { key: String },
    #[error("the user-defined type has no field '{field_name}'")]
    UnknownField { field_name: String },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CqlJsonEncoder {
    pub input_format: Format,
}

impl CqlJsonEncoder {
    /// Returns the `json` of a message or a key without the names of its Avro records, which are not data.
    pub fn remove_tags(self, json: &str) -> Cow<'_, str> {
        if self.input_format == Format::Avro {
            remove_union_tags(json)
        } else {
            json.into()
        }
    }

    /// Appends the valid JSON value `json` to `output`.
    pub fn encode_value(self, output: &mut String, json: &str, column_type: &ColumnType) -> Result<(), ValueError> {
        match column_type {
            _ if json == "null" => output.push_str(json),
            ColumnType::Native(native_type) => {
                let encoded = self.encode_scalar(json, native_type);
                let get_type_name = || format!("{native_type:?}").to_lowercase();
                output.push_str(&encoded.ok_or_else(|| build_mismatch_error(json, &get_type_name()))?);
            }
            ColumnType::Collection {
                typ: CollectionType::List(element) | CollectionType::Set(element),
                ..
            }
            | ColumnType::Vector { typ: element, .. } => self.encode_array(output, json, |_| Some(element))?,
            ColumnType::Tuple(elements) => self.encode_array(output, json, |index| elements.get(index))?,
            ColumnType::Collection {
                typ: CollectionType::Map(key_type, value_type),
                ..
            } => self.encode_object(output, json, |key| {
                Ok((self.encode_map_key(key, key_type)?, value_type))
            })?,
            ColumnType::UserDefinedType { definition, .. } => {
                self.encode_object(output, json, |name| find_field(definition, name))?
            }
            _ => output.push_str(json),
        }
        Ok(())
    }

    fn encode_array<'a>(
        self,
        output: &mut String,
        json: &str,
        get_element_type: impl Fn(usize) -> Option<&'a ColumnType<'a>>,
    ) -> Result<(), ValueError> {
        let array = unquote_composite(json);
        let elements: Vec<&RawValue> = serde_json::from_str(&array).map_err(|_| build_mismatch_error(json, "array"))?;
        output.push('[');
        for (index, element) in elements.into_iter().enumerate() {
            if index > 0 {
                output.push(',');
            }
            let element_type = get_element_type(index).ok_or(ValueError::TupleTooLong { element_count: index })?;
            self.encode_value(output, element.get(), element_type)?;
        }
        output.push(']');
        Ok(())
    }

    /// `resolve_member` returns the key to write and the type of the value.
    fn encode_object<'a>(
        self,
        output: &mut String,
        json: &str,
        resolve_member: impl Fn(&str) -> Result<(String, &'a ColumnType<'a>), ValueError>,
    ) -> Result<(), ValueError> {
        let object = unquote_composite(json);
        let members: IndexMap<String, &RawValue> =
            serde_json::from_str(&object).map_err(|_| build_mismatch_error(json, "object"))?;
        let mut written_keys = HashSet::new();
        output.push('{');
        for (name, value) in members {
            let (key, value_type) = resolve_member(&name)?;
            if !written_keys.is_empty() {
                output.push(',');
            }
            output.push_str(&json!(key).to_string());
            output.push(':');
            if !written_keys.insert(key) {
                return Err(ValueError::DuplicateKey { key: name });
            }
            self.encode_value(output, value.get(), value_type)?;
        }
        output.push('}');
        Ok(())
    }

    fn encode_map_key(self, key: &str, key_type: &ColumnType) -> Result<String, ValueError> {
        // A JSON key is always a string, so this is the only way to write a count of milliseconds.
        if matches!(key_type, ColumnType::Native(NativeType::Timestamp)) && key.parse::<i64>().is_ok() {
            return Ok(key.into());
        }
        let mut encoded = String::new();
        self.encode_value(&mut encoded, &json!(key).to_string(), key_type)?;
        Ok(parse_string(&encoded).unwrap_or(encoded))
    }

    /// Returns `None` for a value that is invalid for `native_type`. Cassandra validates what is returned unchanged.
    fn encode_scalar<'a>(self, json: &'a str, native_type: &NativeType) -> Option<Cow<'a, str>> {
        use NativeType::*;
        let is_string = json.starts_with('"');
        let is_number = matches!(json.as_bytes()[0], b'-' | b'0'..=b'9');
        match native_type {
            // Cassandra would replace an unpaired surrogate with `?`.
            Text | Ascii if is_string => (!json.contains("\\u") || parse_string(json).is_some()).then(|| json.into()),
            Text | Ascii => Some(json!(json).to_string().into()),
            Blob => self.encode_blob(json),
            // Cassandra would store a special empty value.
            _ if json == "\"\"" => None,
            // Cassandra would read an unquoted number through a double.
            Decimal if is_number => Some(quote_number(json)),
            TinyInt | SmallInt | Int | BigInt | Varint if is_number => Some(trim_zero_fraction(json).into()),
            Float => encode_real(json, |digits| digits.parse::<f32>().ok().map(f64::from)),
            Double => encode_real(json, |digits| digits.parse().ok()),
            // Cassandra rejects an unquoted count that fits in 32 bits.
            Timestamp if is_number => trim_zero_fraction(json).parse::<i64>().ok().map(quote_number),
            // Cassandra would apply the time zone of the node, and accept `now` and February 30.
            Timestamp => Some(quote_number(parse_timestamp(&parse_string(json)?)?.timestamp_millis())),
            // Cassandra would read a string of digits as a count of days or nanoseconds.
            Date => parse_string(json)?.parse::<NaiveDate>().is_ok().then(|| json.into()),
            Time => parse_string(json)?.parse::<NaiveTime>().is_ok().then(|| json.into()),
            // Cassandra would resolve a host name, and expand `127.1`.
            Inet => parse_string(json)?.parse::<IpAddr>().is_ok().then(|| json.into()),
            _ => Some(json.into()),
        }
    }

    fn encode_blob(self, json: &str) -> Option<Cow<'_, str>> {
        let text = parse_string(json)?;
        // The Base64 that Docflume generates from other formats can start with `0x` by chance.
        let is_hex = self.input_format == Format::Json && is_hex_literal(&text);
        match BASE64_STANDARD.decode(text) {
            Ok(bytes) if !is_hex => {
                let mut hex = String::from("\"0x");
                for byte in bytes {
                    write!(hex, "{byte:02x}").ok()?;
                }
                Some((hex + "\"").into())
            }
            _ => Some(json.into()),
        }
    }
}

fn is_hex_literal(text: &str) -> bool {
    text.strip_prefix("0x")
        .is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// A field with exactly this `name` takes precedence over one in another letter case.
fn find_field<'a>(definition: &'a UserDefinedType<'a>, name: &str) -> Result<(String, &'a ColumnType<'a>), ValueError> {
    let iterate_fields = || definition.field_types.iter();
    let exact_match = iterate_fields().find(|(field_name, _)| field_name == name);
    match exact_match.or_else(|| iterate_fields().find(|(field_name, _)| field_name.eq_ignore_ascii_case(name))) {
        Some((field_name, field_type)) => Ok((quote_json_name(field_name), field_type)),
        None => Err(ValueError::UnknownField {
            field_name: name.into(),
        }),
    }
}

/// The result is a string, since Cassandra would round an unquoted `float` twice.
fn encode_real(json: &str, parse_digits: fn(&str) -> Option<f64>) -> Option<Cow<'_, str>> {
    let is_valid = |text: &str| parse_real(text, parse_digits).is_some();
    if !json.starts_with('"') {
        return is_valid(json).then(|| quote_number(json));
    }
    (is_valid(json) || is_valid(&parse_string(json)?)).then(|| json.into())
}

/// Cassandra also accepts a collection, a tuple or a user-defined type as a string that contains its JSON.
fn unquote_composite(json: &str) -> Cow<'_, str> {
    if json.starts_with('"')
        && let Some(content) = parse_string(json)
    {
        return content.into();
    }
    json.into()
}

fn parse_string(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

fn quote_number<'a>(number: impl Display) -> Cow<'a, str> {
    format!("\"{number}\"").into()
}

fn build_mismatch_error(json: &str, type_name: &str) -> ValueError {
    ValueError::TypeMismatch {
        excerpt: json.chars().take(EXCERPT_CHARS).collect(),
        type_name: type_name.into(),
    }
}
