//! Converts the commands of a batch or a bulk insert to operations.

use std::borrow::Cow;
use std::io;
use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, NaiveDateTime, Utc};
use docflume::{ChangeVector, Operation, Precondition};
use docflume_common::json::Splitter;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::extract::Query;

/// The years that RavenDB's timestamps can represent.
const VALID_YEARS: RangeInclusive<i32> = 1..=9999;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Command<'a> {
    #[serde(rename = "Type", borrow)]
    command_type: Cow<'a, str>,
    id: Option<String>,
    /// The expected change vector. An empty string requires that the document does not exist.
    change_vector: Option<String>,
    id_prefixed: Option<bool>,
    force_revision_creation_strategy: Option<String>,
    #[serde(borrow)]
    document: Option<&'a RawValue>,
}

/// The query parameters that apply to every command of a request.
#[derive(Clone, Copy)]
pub struct CommandOptions {
    preserve_last_modified: bool,
}

impl CommandOptions {
    pub fn from_query(query: &Query) -> Result<Self> {
        Ok(Self {
            preserve_last_modified: query.parse_flag("preserveLastModified")?,
        })
    }
}

impl Command<'_> {
    pub fn is_heartbeat(&self) -> bool {
        self.command_type == "HeartBeat"
    }

    pub fn into_operation(self, options: CommandOptions) -> Result<Operation> {
        let revision_strategy = self.force_revision_creation_strategy;
        if revision_strategy.is_some_and(|strategy| strategy != "None") {
            return Err(Error::new_unsupported(
                "revisions, which 'ForceRevisionCreationStrategy' requires",
            ));
        }
        let operation = match self.command_type.as_ref() {
            "PUT" => {
                let Some(document) = self.document else {
                    return Err(Error::new_invalid("a PUT command needs a 'Document'"));
                };
                build_put(self.id.unwrap_or_default(), document.get(), options)?
            }
            "DELETE" => {
                if self.id_prefixed == Some(true) {
                    return Err(Error::new_unsupported("deleting by prefix"));
                }
                let Some(id) = self.id else {
                    return Err(Error::new_invalid("a DELETE command needs an 'Id'"));
                };
                Operation::delete(id)
            }
            command_type => {
                let feature = format!("the command '{command_type}': a batch takes PUT and DELETE");
                return Err(Error::new_unsupported(feature));
            }
        };
        let precondition = match self.change_vector {
            Some(expected) => Precondition::from_version(ChangeVector::parse(expected)),
            None => Precondition::Any,
        };
        Ok(operation.with_precondition(precondition))
    }
}

fn build_put(id: String, json: &str, options: CommandOptions) -> Result<Operation> {
    if !options.preserve_last_modified {
        return Ok(Operation::put(id, json)?);
    }
    let operation = Operation::put(&id, json)?;
    let Some(value_json) = find_last_modified(json).map_err(Error::new_invalid)? else {
        return Ok(operation);
    };
    let Some(last_modified) = parse_timestamp(&value_json) else {
        return Err(Error::new_invalid(format!(
            "'@last-modified' of document '{id}' is {value_json:.64}; \
             expected a timestamp such as \"2018-07-27T12:11:53.0447651Z\""
        )));
    };
    Ok(operation.with_last_modified(last_modified))
}

/// Returns the JSON of `@metadata.@last-modified`, unless either member is absent or null.
fn find_last_modified(document_json: &str) -> io::Result<Option<String>> {
    let mut splitter = Splitter::new(document_json.as_bytes(), document_json.len());
    for name in ["@metadata", "@last-modified"] {
        splitter.expect_byte(b'{')?;
        // In valid JSON, only `null` starts with `n`.
        if !splitter.find_member(name)? || splitter.peek_byte()? == Some(b'n') {
            return Ok(None);
        }
    }
    Ok(Some(splitter.read_value()?.into()))
}

/// Accepts RFC 3339, and the same without an offset, which RavenDB writes for UTC.
fn parse_timestamp(json: &str) -> Option<DateTime<Utc>> {
    let text: String = serde_json::from_str(json).ok()?;
    let timestamp = match DateTime::parse_from_rfc3339(&text) {
        Ok(timestamp_with_offset) => timestamp_with_offset.to_utc(),
        Err(_) => text.parse::<NaiveDateTime>().ok()?.and_utc(),
    };
    VALID_YEARS.contains(&timestamp.year()).then_some(timestamp)
}
