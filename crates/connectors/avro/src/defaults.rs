//! Converts the default of a field. A schema writes it in the underlying type, with one code point for each byte.

use apache_avro::schema::UuidSchema;
use apache_avro::types::Value;
use apache_avro::{Decimal, Schema};
use serde_json::Value as JsonValue;

use crate::schema::{MAX_DEPTH, ParsedSchema, get_default};

/// Returns `None` if `default` is invalid for `schema`. `depth` is the nesting depth of the field.
pub fn convert_default(
    default: &JsonValue,
    schema: &Schema,
    parsed_schema: &ParsedSchema,
    depth: usize,
) -> Option<Value> {
    if depth >= MAX_DEPTH {
        return None;
    }
    let convert_nested = |default, schema| convert_default(default, schema, parsed_schema, depth + 1);
    Some(match parsed_schema.resolve_reference(schema) {
        Schema::Null => default.is_null().then_some(Value::Null)?,
        Schema::Boolean => Value::Boolean(default.as_bool()?),
        Schema::Int | Schema::Date | Schema::TimeMillis => Value::Int(default.as_i64()?.try_into().ok()?),
        Schema::Long
        | Schema::TimeMicros
        | Schema::TimestampMillis
        | Schema::TimestampMicros
        | Schema::TimestampNanos
        | Schema::LocalTimestampMillis
        | Schema::LocalTimestampMicros
        | Schema::LocalTimestampNanos => Value::Long(default.as_i64()?),
        Schema::Float => Value::Float(convert_real(default)? as f32),
        Schema::Double => Value::Double(convert_real(default)?),
        Schema::String | Schema::Uuid(UuidSchema::String) => Value::String(default.as_str()?.into()),
        Schema::Bytes | Schema::Uuid(UuidSchema::Bytes) => Value::Bytes(convert_bytes(default)?),
        Schema::Fixed(fixed) | Schema::Uuid(UuidSchema::Fixed(fixed)) | Schema::Duration(fixed) => Value::Fixed(
            fixed.size,
            convert_bytes(default).filter(|bytes| bytes.len() == fixed.size)?,
        ),
        Schema::Decimal(_) => Value::Decimal(Decimal::new(convert_bytes(default)?).ok()?),
        Schema::Enum(enum_schema) => {
            let index = enum_schema.symbols.iter().position(|symbol| default == symbol)?;
            Value::Enum(index as u32, enum_schema.symbols[index].clone())
        }
        Schema::Array(array) => {
            let items = default
                .as_array()?
                .iter()
                .map(|item| convert_nested(item, &array.items));
            Value::Array(items.collect::<Option<_>>()?)
        }
        Schema::Map(map) => {
            let members = default.as_object()?.iter();
            let entries = members.map(|(key, value)| Some((key.clone(), convert_nested(value, &map.types)?)));
            Value::Map(entries.collect::<Option<_>>()?)
        }
        Schema::Record(record) => {
            let members = default.as_object()?;
            let fields = record.fields.iter().map(|field| {
                let value = members.get(&field.name).or(get_default(field))?;
                Some((field.name.clone(), convert_nested(value, &field.schema)?))
            });
            Value::Record(fields.collect::<Option<_>>()?)
        }
        Schema::Union(union) => {
            let mut branches = (0..).zip(union.variants());
            branches.find_map(|(index, branch)| Some(Value::Union(index, convert_nested(default, branch)?.into())))?
        }
        Schema::BigDecimal | Schema::Ref { .. } => return None,
    })
}

fn convert_bytes(default: &JsonValue) -> Option<Vec<u8>> {
    default
        .as_str()?
        .chars()
        .map(|code_point| u8::try_from(code_point).ok())
        .collect()
}

fn convert_real(default: &JsonValue) -> Option<f64> {
    match default.as_str() {
        Some(name @ ("NaN" | "Infinity" | "-Infinity")) => name.parse().ok(),
        _ => default.as_f64(),
    }
}
