//! Parses the attributes argument of `loadTo`, and validates it against CloudEvents 1.0.

use std::borrow::Cow;

use chrono::{DateTime, FixedOffset};
use docflume_common::{Attributes, json};
use fluent_uri::{Uri, UriRef};

use crate::time::{Rfc3339Error, check_rfc_3339, parse_time};

/// Parses the JSON of one attribute, and sets its field.
type Setter = fn(&mut Attributes, &str) -> Result<(), ValueError>;

const SETTERS: [(&str, Setter); 9] = [
    ("Id", |attributes, value_json| {
        attributes.id = Some(parse_string(value_json)?);
        Ok(())
    }),
    ("Type", |attributes, value_json| {
        attributes.event_type = Some(parse_string(value_json)?);
        Ok(())
    }),
    ("Source", |attributes, value_json| {
        attributes.source = Some(parse_uri_reference(value_json)?);
        Ok(())
    }),
    ("PartitionKey", |attributes, value_json| {
        attributes.partition_key = Some(parse_scalar(value_json)?.into_owned());
        Ok(())
    }),
    ("Subject", |attributes, value_json| {
        attributes.subject = Some(parse_string(value_json)?);
        Ok(())
    }),
    ("DataSchema", |attributes, value_json| {
        attributes.data_schema = Some(parse_absolute_uri(value_json)?);
        Ok(())
    }),
    ("Time", |attributes, value_json| {
        attributes.time = Some(parse_timestamp(value_json)?);
        Ok(())
    }),
    ("Headers", |attributes, value_json| {
        attributes.headers = parse_map(value_json, check_header)?;
        Ok(())
    }),
    ("Extensions", |attributes, value_json| {
        attributes.extensions = parse_map(value_json, check_extension)?;
        Ok(())
    }),
];

const RESERVED_EXTENSION_NAMES: [&str; 9] = [
    "id",
    "source",
    "specversion",
    "type",
    "datacontenttype",
    "dataschema",
    "subject",
    "time",
    "data",
];

#[derive(Debug, thiserror::Error)]
pub enum AttributeError {
    #[error("'{0}' is not an attribute: use one of {names}", names = SETTERS.map(|(name, _)| name).join(", "))]
    UnknownName(String),
    #[error("the attribute '{name}' {cause}")]
    InvalidValue { name: &'static str, cause: ValueError },
}

/// Its text is a predicate whose subject is the attribute.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("must be a string, a number or a boolean")]
    NotScalar,
    #[error("must not be empty, or contain a control character")]
    InvalidString,
    #[error("is not a valid URI reference: {0}")]
    InvalidUriReference(String),
    #[error("is not a valid absolute URI: {0}")]
    InvalidAbsoluteUri(String),
    #[error("must be a Date or a timestamp string, not {0}")]
    UnparsableTime(String),
    #[error("{cause}: {value_json}")]
    TimeOutOfRange { value_json: String, cause: Rfc3339Error },
    #[error("must be an object of names and values")]
    NotObject,
    #[error("has '{name}', which {}", ValueError::NotScalar)]
    EntryNotScalar { name: String },
    #[error("has '{name}', but {cause}")]
    InvalidEntry { name: String, cause: EntryError },
}

/// A defect in one member of `Headers` or `Extensions`.
#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error("CloudEvents reserves 'content-type' and the names that start with 'ce_': use 'Extensions'")]
    ReservedHeaderName,
    #[error("a header needs a name without quotes, backslashes or control characters")]
    InvalidHeaderName,
    #[error("CloudEvents allows only lower-case letters and digits in an extension's name")]
    InvalidExtensionName,
    #[error("CloudEvents reserves that name")]
    ReservedExtensionName,
    #[error("CloudEvents allows no control character in its value")]
    ControlCharacter,
}

/// Names are case-insensitive, and a null value leaves the default.
pub fn parse_attributes(object_json: &str) -> Result<Attributes, AttributeError> {
    let mut attributes = Attributes::default();
    for (key, value_json) in json::iterate_entries(object_json) {
        let Some(&(name, set_attribute)) = SETTERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) else {
            return Err(AttributeError::UnknownName(key.into()));
        };
        if value_json != "null" {
            set_attribute(&mut attributes, value_json).map_err(|cause| AttributeError::InvalidValue { name, cause })?;
        }
    }
    Ok(attributes)
}

/// Returns the contents of a string, or the JSON of a number or a boolean.
fn parse_scalar(value_json: &str) -> Result<Cow<'_, str>, ValueError> {
    match value_json.as_bytes()[0] {
        b'"' => Ok(json::unescape_lossy(json::strip_quotes(value_json))),
        b'{' | b'[' => Err(ValueError::NotScalar),
        _ => Ok(value_json.into()),
    }
}

/// Parses a value of the CloudEvents type `String`, which must not be empty.
fn parse_string(value_json: &str) -> Result<String, ValueError> {
    let text = parse_scalar(value_json)?;
    if text.is_empty() || text.contains(char::is_control) {
        return Err(ValueError::InvalidString);
    }
    Ok(text.into_owned())
}

fn parse_uri_reference(value_json: &str) -> Result<String, ValueError> {
    let text = parse_string(value_json)?;
    if UriRef::parse(text.as_str()).is_err() {
        return Err(ValueError::InvalidUriReference(value_json.into()));
    }
    Ok(text)
}

fn parse_absolute_uri(value_json: &str) -> Result<String, ValueError> {
    let text = parse_string(value_json)?;
    if Uri::parse(text.as_str()).is_err() {
        return Err(ValueError::InvalidAbsoluteUri(value_json.into()));
    }
    Ok(text)
}

fn parse_timestamp(value_json: &str) -> Result<DateTime<FixedOffset>, ValueError> {
    let time = parse_time(&parse_scalar(value_json)?).ok_or_else(|| ValueError::UnparsableTime(value_json.into()))?;
    check_rfc_3339(time).map_err(|cause| ValueError::TimeOutOfRange {
        value_json: value_json.into(),
        cause,
    })?;
    Ok(time)
}

/// Parses an object of scalars, omitting its null members.
fn parse_map(
    object_json: &str,
    check_entry: fn(&str, &str) -> Result<(), EntryError>,
) -> Result<Vec<(String, String)>, ValueError> {
    if !object_json.starts_with('{') {
        return Err(ValueError::NotObject);
    }
    let mut entries = Vec::new();
    for (name, value_json) in json::iterate_entries(object_json) {
        if value_json == "null" {
            continue;
        }
        let name = name.to_owned();
        let Ok(value) = parse_scalar(value_json) else {
            return Err(ValueError::EntryNotScalar { name });
        };
        if let Err(cause) = check_entry(&name, &value) {
            return Err(ValueError::InvalidEntry { name, cause });
        }
        entries.push((name, value.into_owned()));
    }
    Ok(entries)
}

/// `escaped_name` contains a backslash if the name contains a quote, a backslash or a control character.
fn check_header(escaped_name: &str, _value: &str) -> Result<(), EntryError> {
    let name = escaped_name.to_ascii_lowercase();
    if name.starts_with("ce_") || name == "content-type" {
        return Err(EntryError::ReservedHeaderName);
    }
    if name.is_empty() || name.contains('\\') {
        return Err(EntryError::InvalidHeaderName);
    }
    Ok(())
}

fn check_extension(name: &str, value: &str) -> Result<(), EntryError> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    if name.is_empty() || !name.bytes().all(is_allowed) {
        return Err(EntryError::InvalidExtensionName);
    }
    if RESERVED_EXTENSION_NAMES.contains(&name) {
        return Err(EntryError::ReservedExtensionName);
    }
    if value.contains(char::is_control) {
        return Err(EntryError::ControlCharacter);
    }
    Ok(())
}
