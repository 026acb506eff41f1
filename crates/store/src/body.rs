//! Validates the JSON of a document and converts it to its stored form, without parsing its numbers.

use std::borrow::Cow;
use std::fmt;

use docflume_common::json::{push_compact, push_name, push_separator};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, Result};

/// Applies to the stored form, which excludes whitespace between tokens and the metadata that the store sets.
pub const MAX_DOCUMENT_BYTES: usize = 16 << 20;
/// The maximum number of nested objects and arrays, including the document itself.
pub const MAX_DEPTH: usize = 128;
const MAX_COLLECTION_BYTES: usize = 512;
/// The collection of a document that names none.
const DEFAULT_COLLECTION: &str = "@empty";

/// The numbers of objects that enclose a member of the document, and a member of its `@metadata`.
const DOCUMENT_MEMBER_DEPTH: usize = 1;
const METADATA_MEMBER_DEPTH: usize = 2;

/// Metadata that is not stored, because the store sets it. Clients send it back with a document that they have loaded.
const SYSTEM_METADATA: [&str; 5] = ["@id", "@change-vector", "@last-modified", "@flags", "@index-score"];

/// A compact JSON object whose `@metadata`, if present, is its last member.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Body {
    json: String,
    collection: String,
    /// The offset of the value of `@metadata` in `json`, or 0 if there is none.
    pub(crate) metadata_offset: u32,
}

impl Body {
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_named(text, "the document")
    }

    /// Like [`Body::parse`], but error messages refer to `text` as `subject`.
    pub fn parse_named(text: &str, subject: &str) -> Result<Self> {
        let mut body = Self {
            json: String::with_capacity(text.len()),
            collection: String::new(),
            metadata_offset: 0,
        };
        let mut metadata = None;
        body.json.push('{');
        visit_members(text, subject, |name, value| {
            if decode_string(name).as_deref() != Some("@metadata") {
                return body.push_member(name, value, DOCUMENT_MEMBER_DEPTH, subject);
            }
            if metadata.is_some() {
                return Err(Error::Invalid(format!("{subject} has two '@metadata' members")));
            }
            metadata = Some(value);
            Ok(())
        })?;
        if let Some(metadata) = metadata.filter(|value| value.get() != "null") {
            body.push_metadata(metadata, subject)?;
        }
        body.json.push('}');
        body.check_size(subject)?;
        if body.collection.is_empty() {
            body.collection = DEFAULT_COLLECTION.into();
        }
        Ok(body)
    }

    pub fn as_json(&self) -> &str {
        &self.json
    }

    pub fn into_json(self) -> String {
        self.json
    }

    pub fn get_collection(&self) -> &str {
        &self.collection
    }

    fn check_size(&self, subject: &str) -> Result<()> {
        let mut size_bytes = self.json.len();
        // Reading a document adds `@metadata`. Writing it back removes `SYSTEM_METADATA` and leaves that member empty.
        if self.metadata_offset != 0 && &self.json[self.metadata_offset as usize..] == "{}}" {
            size_bytes -= r#""@metadata":{}"#.len() + ",".len();
        }
        if size_bytes > MAX_DOCUMENT_BYTES {
            return Err(Error::TooLarge(format!(
                "{subject} has {size_bytes} bytes; the limit is {MAX_DOCUMENT_BYTES} (16 MiB)"
            )));
        }
        Ok(())
    }

    fn push_metadata(&mut self, metadata: &RawValue, subject: &str) -> Result<()> {
        push_name(&mut self.json, "@metadata");
        self.metadata_offset = self.json.len() as u32;
        self.json.push('{');
        visit_members(metadata.get(), "'@metadata'", |name, value| {
            let decoded_name = decode_string(name).unwrap_or_default();
            if decoded_name == "@collection" && value.get() != "null" {
                self.collection = parse_collection_name(value)?;
            }
            if !SYSTEM_METADATA.contains(&&*decoded_name) {
                self.push_member(name, value, METADATA_MEMBER_DEPTH, subject)?;
            }
            Ok(())
        })?;
        self.json.push('}');
        Ok(())
    }

    fn push_member(&mut self, name: &RawValue, value: &RawValue, depth: usize, subject: &str) -> Result<()> {
        push_separator(&mut self.json);
        self.json.extend([name.get(), ":"]);
        push_compact(&mut self.json, value.get(), depth, MAX_DEPTH)
            .map_err(|_| Error::Invalid(format!("{subject} is nested more than {MAX_DEPTH} levels deep")))
    }
}

fn parse_collection_name(value: &RawValue) -> Result<String> {
    let name = decode_string(value).ok_or_else(|| Error::Invalid("'@collection' must be a string".into()))?;
    if name.len() > MAX_COLLECTION_BYTES {
        return Err(Error::Invalid(format!(
            "'@collection' has {} bytes; the limit is {MAX_COLLECTION_BYTES}",
            name.len()
        )));
    }
    Ok(name.into_owned())
}

/// Returns `None` if `value` is not a string, or contains an unpaired surrogate.
fn decode_string(value: &RawValue) -> Option<Cow<'_, str>> {
    let json = value.get();
    if json.contains('\\') {
        return serde_json::from_str(json).ok();
    }
    Some(json.strip_prefix('"')?.strip_suffix('"')?.into())
}

/// Calls `visit` with the raw name and value of each member of the object `json`, until it returns an error. A syntax
/// error takes precedence over that error, and refers to `json` as `subject`.
fn visit_members<'a>(
    json: &'a str,
    subject: &str,
    visit: impl FnMut(&'a RawValue, &'a RawValue) -> Result<()>,
) -> Result<()> {
    let convert_error = |error| Error::Invalid(format!("{subject} is not a valid JSON object: {error}"));
    let mut parser = serde_json::Deserializer::from_str(json);
    let visit_result = parser.deserialize_map(MemberVisitor { visit }).map_err(convert_error)?;
    parser.end().map_err(convert_error)?;
    visit_result
}

struct MemberVisitor<F> {
    visit: F,
}

impl<'a, F: FnMut(&'a RawValue, &'a RawValue) -> Result<()>> Visitor<'a> for MemberVisitor<F> {
    type Value = Result<()>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut visit_result = Ok(());
        while let Some((name, value)) = map.next_entry()? {
            if visit_result.is_ok() {
                visit_result = (self.visit)(name, value);
            }
        }
        Ok(visit_result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_name_the_subject() {
        let nested_json = format!(r#"{{"A":{}{}}}"#, "[".repeat(MAX_DEPTH), "]".repeat(MAX_DEPTH));
        let oversized_json = format!(r#"{{"A":"{}"}}"#, "x".repeat(MAX_DOCUMENT_BYTES));
        for json in [
            "[]",
            r#"{"@metadata":{},"@metadata":{}}"#,
            &nested_json,
            &oversized_json,
        ] {
            let message = Body::parse_named(json, "the value").unwrap_err().to_string();
            assert!(message.starts_with("the value "), "{message}");
        }
    }
}
