//! Builds the object that `getMessage()` returns to a script.

use base64::prelude::{BASE64_STANDARD, Engine};
use docflume_common::format_timestamp;
use docflume_connector::{ConversionError, Record};
use serde_json::{Map, Value, json};

use crate::cloud_event::read_attributes;
use crate::converter::Converter;

pub fn build_envelope(id: &str, record: &Record, converter: &mut Converter) -> Result<String, ConversionError> {
    let headers: Map<String, Value> = record
        .headers
        .iter()
        .map(|(name, value)| (name.into(), value.map(String::from_utf8_lossy).into()))
        .collect();
    let members = json!({
        "Id": id,
        "KeyBase64": record.key.as_ref().map(|key| BASE64_STANDARD.encode(key)),
        "SchemaName": converter.get_schema_name(record)?,
        "Topic": record.topic,
        "Partition": record.partition,
        "Offset": record.offset,
        "Timestamp": format_timestamp(record.timestamp),
        "Headers": headers,
        "Attributes": read_attributes(record),
    })
    .to_string();
    // The key is inserted as text after the opening brace, because parsing it would round its numbers.
    let key_json = converter.decode_key(record)?.unwrap_or_else(|| "null".into());
    Ok(format!("{{\"Key\":{key_json},{}", &members[1..]))
}
