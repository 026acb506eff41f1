//! Reads the CloudEvents attributes of a Kafka message, in either content mode of the Kafka protocol binding.

use std::collections::BTreeMap;

use docflume_connector::Record;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

const STRUCTURED_MEDIA_TYPE: &str = "application/cloudevents+json";

/// Returns the attributes and extensions by their names in the specification, as strings.
pub fn read_attributes(record: &Record) -> Map<String, Value> {
    read_structured_attributes(record).unwrap_or_else(|| read_binary_attributes(record))
}

fn read_binary_attributes(record: &Record) -> Map<String, Value> {
    let attributes = record.headers.iter().filter_map(|(name, value)| {
        let name = if name == "content-type" {
            "datacontenttype"
        } else {
            name.strip_prefix("ce_")?
        };
        Some((name.to_owned(), Value::from(value.map(String::from_utf8_lossy))))
    });
    attributes.collect()
}

/// Returns `None` unless the record is an event in the structured mode, with a JSON object as its value.
fn read_structured_attributes(record: &Record) -> Option<Map<String, Value>> {
    let media_type = str::from_utf8(record.get_header("content-type")?)
        .ok()?
        .split(';')
        .next()?;
    if !media_type.trim().eq_ignore_ascii_case(STRUCTURED_MEDIA_TYPE) {
        return None;
    }
    let json = str::from_utf8(record.value.as_ref()?)
        .ok()?
        .trim_start_matches('\u{feff}');
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let mut attributes = Map::new();
    for (name, value) in members {
        if name == "data" || name == "data_base64" || value.get() == "null" {
            continue;
        }
        // A number or a Boolean keeps its text, which is what the binary mode would have in the header.
        let text: String = serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().into());
        attributes.insert(name, text.into());
    }
    Some(attributes)
}
