//! Reads the definition of a task or a connection string from a JSON or TOML file.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use docflume_api::{is_spelling_of, parse_definition};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::import::{Members, decode_string};
use crate::input::read_text;

pub struct DefinitionFile<T> {
    pub definition: T,
    /// The members that the file sets, without defaults.
    pub members: Value,
}

/// Reads the file at `path`. `build_template` returns a value whose JSON has every member name that is allowed.
///
/// Names match in any letter case. An unknown name is rejected, so that a typo cannot drop a setting.
pub fn read_definition<T: DeserializeOwned + Serialize>(
    path: &Path,
    build_template: impl FnOnce(&Value) -> Result<T>,
) -> Result<DefinitionFile<T>> {
    let text = read_text(path)?;
    parse_definition_file(&text, build_template).with_context(|| format!("in {}", path.display()))
}

/// Returns the member of `object` whose name is any spelling of `name`.
pub fn find_member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let mut members = object.as_object()?.iter();
    let (_, value) = members.find(|(member_name, _)| is_spelling_of(name, member_name))?;
    Some(value)
}

fn parse_definition_file<T: DeserializeOwned + Serialize>(
    text: &str,
    build_template: impl FnOnce(&Value) -> Result<T>,
) -> Result<DefinitionFile<T>> {
    ensure!(!text.trim().is_empty(), "the file is empty");
    // A leading '/' is most likely a comment in JSON, for which `parse_json` has a specific error.
    let is_json = text.trim_start().starts_with(['{', '/']);
    let mut members = if is_json { parse_json(text)? } else { parse_toml(text)? };
    let template = serde_json::to_value(build_template(&members)?)?;
    normalize_names(&mut members, &template)?;
    let definition = parse_definition(&members.to_string())?;
    Ok(DefinitionFile { definition, members })
}

fn parse_json(text: &str) -> Result<Value> {
    let value = serde_json::from_str(text).map_err(|error| anyhow!("{error}{}", suggest_cause(text, error.line())))?;
    check_unique_names(text.trim())?;
    Ok(value)
}

/// `json` has been parsed as a `Value`, which limits its depth.
fn check_unique_names(json: &str) -> Result<()> {
    if json.starts_with('[') {
        for element in serde_json::from_str::<Vec<&RawValue>>(json)? {
            check_unique_names(element.get())?;
        }
    } else if json.starts_with('{') {
        let mut names = HashSet::new();
        for (name_json, value_json) in Members::parse(json)?.iter() {
            let name = decode_string(name_json).unwrap_or_default();
            let is_new = names.insert(name.clone());
            ensure!(is_new, "'{name}' is set twice");
            check_unique_names(value_json)?;
        }
    }
    Ok(())
}

fn parse_toml(text: &str) -> Result<Value> {
    // The parser would keep CRLF inside a multi-line string.
    let text = &text.replace("\r\n", "\n");
    // The parser's own message would quote the line, which may contain a secret.
    let table = toml::from_str(text).map_err(|error| {
        let error_offset = error.span().map_or(0, |span| span.start);
        let line_number = text[..error_offset].split('\n').count();
        let hint = suggest_cause(text, line_number);
        anyhow!("{} at line {line_number}{hint}", error.message())
    })?;
    convert_toml(toml::Value::Table(table))
}

/// Converts `value` to JSON, in which dates and times are strings.
fn convert_toml(value: toml::Value) -> Result<Value> {
    Ok(match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Float(number) if !number.is_finite() => bail!("NaN and infinity are not valid settings"),
        toml::Value::Array(elements) => elements.into_iter().map(convert_toml).collect::<Result<_>>()?,
        toml::Value::Table(table) => {
            let mut members = serde_json::Map::new();
            for (name, value) in table {
                let value = convert_toml(value).with_context(|| format!("in '{name}'"))?;
                members.insert(name, value);
            }
            members.into()
        }
        scalar => serde_json::to_value(scalar)?,
    })
}

/// Returns a suffix for a syntax error at `line_number` if that line has a typical artifact of copying text.
fn suggest_cause(text: &str, line_number: usize) -> &'static str {
    let line = text
        .lines()
        .nth(line_number.saturating_sub(1))
        .unwrap_or_default()
        .trim_ascii_start();
    if line.starts_with("```") {
        ": remove the Markdown code fence"
    } else if line.starts_with("//") || line.starts_with("/*") {
        ": JSON has no comments, and a TOML comment starts with '#'"
    } else if line.contains('\u{a0}') {
        ": the line has a no-break space (U+00A0)"
    } else if line.contains(['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) {
        ": the line has a typographic quote (U+2018, U+2019, U+201C or U+201D)"
    } else {
        ""
    }
}

/// Renames each member of `value` to its spelling in `template`. An empty object or array there allows any content.
fn normalize_names(value: &mut Value, template: &Value) -> Result<()> {
    match (value, template) {
        (Value::Object(members), Value::Object(template_members)) if !template_members.is_empty() => {
            for (name, mut member) in std::mem::take(members) {
                let template_entry = template_members
                    .iter()
                    .find(|(canonical_name, _)| is_spelling_of(canonical_name, &name));
                let Some((canonical_name, template_member)) = template_entry else {
                    let allowed_names = Vec::from_iter(template_members.keys().map(String::as_str));
                    bail!("'{name}' is not one of {}", allowed_names.join(", "));
                };
                normalize_names(&mut member, template_member)?;
                let previous_member = members.insert(canonical_name.clone(), member);
                ensure!(previous_member.is_none(), "'{canonical_name}' is set twice");
            }
        }
        (Value::Array(elements), Value::Array(template_elements)) if !template_elements.is_empty() => {
            for element in elements {
                normalize_names(element, &template_elements[0])?;
            }
        }
        _ => {}
    }
    Ok(())
}
