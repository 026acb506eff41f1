//! Access to the members of a JSON object without parsing their values, so that no number is rounded.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result, anyhow};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The name and the value of each member as JSON text, in order.
#[derive(Default)]
pub struct Members<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Members<'a> {
    pub fn parse(json: &'a str) -> Result<Self> {
        serde_json::from_str(json).map_err(|error| anyhow!(describe_syntax_error(json, &error)))
    }

    /// Parses the member `@metadata`. The result is empty if that member is absent or null.
    pub fn parse_metadata(&self) -> Result<Self> {
        match self.get("@metadata") {
            None | Some("null") => Ok(Self::default()),
            Some(json) => Self::parse(json).context("in '@metadata'"),
        }
    }

    /// Returns the value of the last member called `name`.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0
            .iter()
            .rfind(|(name_json, _)| is_json_string_equal(name_json, name))
            .map(|(_, value_json)| *value_json)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().copied()
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(name_json, _)| !is_json_string_equal(name_json, name));
    }

    pub fn push(&mut self, name_json: &'a str, value_json: &'a str) {
        self.0.push((name_json, value_json));
    }

    /// Returns the object's JSON with `metadata` as the value of `@metadata`.
    pub fn to_json_with_metadata(&self, metadata: &Members) -> String {
        let metadata_json = metadata.to_string();
        let mut members = Members(self.0.clone());
        members.remove("@metadata");
        members.push("\"@metadata\"", &metadata_json);
        members.to_string()
    }
}

impl fmt::Display for Members<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("{")?;
        for (index, (name_json, value_json)) in self.iter().enumerate() {
            let separator = if index == 0 { "" } else { "," };
            write!(formatter, "{separator}{name_json}:{value_json}")?;
        }
        formatter.write_str("}")
    }
}

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor)
    }
}

struct MembersVisitor;

impl<'a> Visitor<'a> for MembersVisitor {
    type Value = Members<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Members<'a>, A::Error> {
        let mut members = Members::default();
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            members.push(name.get(), value.get());
        }
        Ok(members)
    }
}

/// Returns the text of a JSON string, or `None` for another type and for a string with an unpaired surrogate.
pub fn decode_string(json: &str) -> Option<Cow<'_, str>> {
    let content = json.strip_prefix('"')?.strip_suffix('"')?;
    if content.contains('\\') {
        serde_json::from_str(json).ok()
    } else {
        Some(content.into())
    }
}

pub fn encode_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn is_valid_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

fn is_json_string_equal(json: &str, text: &str) -> bool {
    decode_string(json).is_some_and(|decoded| decoded == text)
}

/// Quotes the text around the error, because the parser's position is relative to `json` and not to the file.
fn describe_syntax_error(json: &str, error: &serde_json::Error) -> String {
    const CONTEXT_BYTES: usize = 20;
    let line = json.trim_end().lines().take(error.line()).last().unwrap_or_default();
    let start_offset = line.floor_char_boundary(error.column().saturating_sub(CONTEXT_BYTES));
    let end_offset = line.floor_char_boundary(error.column() + CONTEXT_BYTES);
    let excerpt = line[start_offset..end_offset].trim();
    let message = error.to_string();
    format!(
        "invalid JSON object near '{excerpt}': {:.200}",
        strip_position(&message)
    )
}

/// `serde_json` appends the line and the column to each `message`, and has no accessor for the text without them.
fn strip_position(message: &str) -> &str {
    message.rsplit_once(" at line ").map_or(message, |(reason, _)| reason)
}
