//! Writes an Avro value as plain JSON: unambiguous unions are unwrapped, numbers exact, times text and bytes Base64.

use std::collections::HashMap;
use std::fmt::Display;

use apache_avro::schema::{RecordSchema, UnionSchema};
use apache_avro::types::Value;
use apache_avro::{Decimal, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, Utc};
use docflume_connector::{REMOVABLE_TAG_PREFIX, UNION_TYPE_MEMBER};
use serde::Serialize;

use crate::from_json::matches_schema;
use crate::schema::ParsedSchema;
use crate::unions::{
    UNION_VALUE_MEMBER, are_records_tagged, are_same_named_kind, find_tagged_branch, get_branch_rank, get_tag_name,
    list_branches,
};

const INITIAL_CAPACITY_BYTES: usize = 256;
const MICROS_PER_MILLI: i64 = 1000;
const SECONDS_PER_DAY: i64 = 86_400;
const MICROS_PER_DAY: i64 = SECONDS_PER_DAY * 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum TagMode {
    /// The tags preserve each branch when the JSON is written as Avro again.
    RoundTrip,
    /// Only records are tagged, with [`REMOVABLE_TAG_PREFIX`].
    Removable,
}

#[derive(Debug, thiserror::Error)]
#[error("the value does not conform to its Avro schema")]
pub struct InvalidValueError;

type WriteResult = Result<(), InvalidValueError>;

pub fn convert_to_json(value: &Value, schema: &ParsedSchema, tag_mode: TagMode) -> Result<String, InvalidValueError> {
    let mut writer = Writer {
        output: Vec::with_capacity(INITIAL_CAPACITY_BYTES),
        parsed_schema: schema,
        tag_mode,
    };
    writer.write_value(value, &schema.root)?;
    String::from_utf8(writer.output).map_err(|_| InvalidValueError)
}

struct Writer<'a> {
    output: Vec<u8>,
    parsed_schema: &'a ParsedSchema,
    tag_mode: TagMode,
}

impl Writer<'_> {
    fn write_value(&mut self, value: &Value, schema: &Schema) -> WriteResult {
        match (value, self.parsed_schema.resolve_reference(schema)) {
            (Value::Union(index, value), Schema::Union(union)) => self.write_union(union, *index, value),
            (Value::Record(fields), Schema::Record(record)) => self.write_record(fields, record, false),
            (Value::Array(items), Schema::Array(array)) => self.write_array(items, &array.items),
            (Value::Map(entries), Schema::Map(map)) => self.write_map(entries, &map.types),
            (Value::Decimal(unscaled_value), Schema::Decimal(decimal)) => {
                self.write_decimal(unscaled_value, decimal.scale)
            }
            (Value::Null, Schema::Null) => self.write_json(()),
            _ => self.write_scalar(value),
        }
    }

    /// Writes a value whose JSON does not depend on its schema.
    fn write_scalar(&mut self, value: &Value) -> WriteResult {
        match *value {
            Value::Boolean(boolean) => self.write_json(boolean),
            Value::Int(integer) => self.write_json(integer),
            Value::Long(integer) => self.write_json(integer),
            Value::Float(number) if number.is_finite() => self.write_json(number),
            Value::Double(number) if number.is_finite() => self.write_json(number),
            Value::Float(number) => self.write_json(format_non_finite(number)),
            Value::Double(number) => self.write_json(format_non_finite(number)),
            Value::String(ref text) | Value::Enum(_, ref text) => self.write_json(text),
            Value::Bytes(ref bytes) | Value::Fixed(_, ref bytes) => self.write_json(BASE64_STANDARD.encode(bytes)),
            Value::Uuid(uuid) => self.write_json(uuid),
            Value::BigDecimal(ref decimal) => {
                self.output.extend(decimal.to_string().as_bytes());
                Ok(())
            }
            Value::Date(days) => self.write_time(days, to_date(days)),
            Value::TimeMillis(millis) => self.write_time(millis, to_time_of_day(i64::from(millis) * MICROS_PER_MILLI)),
            Value::TimeMicros(micros) => self.write_time(micros, to_time_of_day(micros)),
            Value::TimestampMillis(millis) => {
                self.write_time(millis, DateTime::from_timestamp_millis(millis).map(format_utc))
            }
            Value::TimestampMicros(micros) => {
                self.write_time(micros, DateTime::from_timestamp_micros(micros).map(format_utc))
            }
            Value::TimestampNanos(nanos) => self.write_json(format_utc(DateTime::from_timestamp_nanos(nanos))),
            Value::LocalTimestampMillis(millis) => {
                self.write_time(millis, DateTime::from_timestamp_millis(millis).map(format_local))
            }
            Value::LocalTimestampMicros(micros) => {
                self.write_time(micros, DateTime::from_timestamp_micros(micros).map(format_local))
            }
            Value::LocalTimestampNanos(nanos) => self.write_json(format_local(DateTime::from_timestamp_nanos(nanos))),
            Value::Duration(duration) => {
                let parts: [u32; 3] = [
                    duration.months().into(),
                    duration.days().into(),
                    duration.millis().into(),
                ];
                self.write_json(parts)
            }
            _ => Err(InvalidValueError),
        }
    }

    fn write_union(&mut self, union: &UnionSchema, branch_index: u32, value: &Value) -> WriteResult {
        let branch = union.variants().get(branch_index as usize).ok_or(InvalidValueError)?;
        let branch = self.parsed_schema.resolve_reference(branch);
        if let Value::Record(fields) = value
            && let Schema::Record(record) = branch
        {
            return self.write_record(fields, record, are_records_tagged(self.parsed_schema, union));
        }
        let start_offset = self.output.len();
        self.write_value(value, branch)?;
        if self.tag_mode == TagMode::RoundTrip
            && requires_tag(self.parsed_schema, union, branch_index, &self.output[start_offset..])
        {
            let untagged_json = self.output.split_off(start_offset);
            self.open_tagged_object(&get_tag_name(branch))?;
            self.output.push(b',');
            self.write_key(UNION_VALUE_MEMBER)?;
            self.output.extend(untagged_json);
            self.output.push(b'}');
        }
        Ok(())
    }

    fn write_record(&mut self, fields: &[(String, Value)], record: &RecordSchema, is_tagged: bool) -> WriteResult {
        if is_tagged {
            self.open_tagged_object(record.name.as_ref())?;
        } else {
            self.output.push(b'{');
        }
        for (index, ((name, value), field)) in fields.iter().zip(&record.fields).enumerate() {
            if is_tagged || index > 0 {
                self.output.push(b',');
            }
            self.write_key(name)?;
            self.write_value(value, &field.schema)?;
        }
        self.output.push(b'}');
        Ok(())
    }

    fn write_array(&mut self, items: &[Value], item_schema: &Schema) -> WriteResult {
        self.output.push(b'[');
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.output.push(b',');
            }
            self.write_value(item, item_schema)?;
        }
        self.output.push(b']');
        Ok(())
    }

    fn write_map(&mut self, entries: &HashMap<String, Value>, value_schema: &Schema) -> WriteResult {
        // The keys are sorted, so that a replayed record results in the same bytes.
        let mut entries: Vec<_> = entries.iter().collect();
        entries.sort_by_key(|(key, _)| *key);
        self.output.push(b'{');
        for (index, (key, value)) in entries.into_iter().enumerate() {
            if index > 0 {
                self.output.push(b',');
            }
            self.write_key(key)?;
            self.write_value(value, value_schema)?;
        }
        self.output.push(b'}');
        Ok(())
    }

    fn write_decimal(&mut self, unscaled_value: &Decimal, scale: usize) -> WriteResult {
        let bytes = Vec::try_from(unscaled_value).map_err(|_| InvalidValueError)?;
        let number = BigDecimal::new(BigInt::from_signed_bytes_be(&bytes), scale as i64);
        self.output.extend(number.to_plain_string().as_bytes());
        Ok(())
    }

    /// `time` is `None` for a `unit_count` outside the calendar, such as the largest `long`, which stays a number.
    fn write_time(&mut self, unit_count: impl Serialize, time: Option<impl Serialize>) -> WriteResult {
        match time {
            Some(time) => self.write_json(time),
            None => self.write_json(unit_count),
        }
    }

    /// Opens an object, and writes `tag_name` as its first member.
    fn open_tagged_object(&mut self, tag_name: &str) -> WriteResult {
        match self.tag_mode {
            TagMode::RoundTrip => {
                self.output.push(b'{');
                self.write_key(UNION_TYPE_MEMBER)?;
            }
            TagMode::Removable => self.output.extend(REMOVABLE_TAG_PREFIX.as_bytes()),
        }
        self.write_json(tag_name)
    }

    fn write_key(&mut self, key: &str) -> WriteResult {
        self.write_json(key)?;
        self.output.push(b':');
        Ok(())
    }

    fn write_json(&mut self, value: impl Serialize) -> WriteResult {
        serde_json::to_writer(&mut self.output, &value).map_err(|_| InvalidValueError)
    }
}

/// Whether `json`, the untagged value of the branch at `branch_index`, would select another branch of `union` or be
/// ambiguous. The branch is not a record.
fn requires_tag(parsed_schema: &ParsedSchema, union: &UnionSchema, branch_index: u32, json: &[u8]) -> bool {
    let branch = parsed_schema.resolve_reference(&union.variants()[branch_index as usize]);
    // The writer produces UTF-8. The validation is deferred, so that a nullable scalar is not validated.
    let get_text = || String::from_utf8_lossy(json);
    match branch {
        Schema::Null => return false,
        Schema::Map(_) if find_tagged_branch(&get_text(), parsed_schema, union).is_some() => return true,
        _ => {}
    }
    let is_match = |schema| matches_schema(&get_text(), schema, parsed_schema);
    list_branches(parsed_schema, union)
        .filter(|(index, other_branch)| *index != branch_index && !matches!(other_branch, Schema::Null))
        .any(|(index, other_branch)| {
            let has_precedence = (get_branch_rank(other_branch), index) < (get_branch_rank(branch), branch_index);
            // A time that is out of range does not match its own branch.
            is_match(other_branch) && (has_precedence || are_same_named_kind(branch, other_branch) || !is_match(branch))
        })
}

/// Returns `NaN`, `Infinity` or `-Infinity`.
fn format_non_finite(number: impl Display) -> String {
    number.to_string().replace("inf", "Infinity")
}

fn format_utc(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

fn format_local(time: DateTime<Utc>) -> String {
    format_utc(time).replace('Z', "")
}

fn to_date(days_since_epoch: i32) -> Option<NaiveDate> {
    DateTime::from_timestamp_secs(i64::from(days_since_epoch) * SECONDS_PER_DAY).map(|time| time.date_naive())
}

fn to_time_of_day(micros: i64) -> Option<NaiveTime> {
    if !(0..MICROS_PER_DAY).contains(&micros) {
        return None;
    }
    DateTime::from_timestamp_micros(micros).map(|time| time.time())
}
