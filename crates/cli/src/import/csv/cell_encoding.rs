//! The reversible encoding of JSON values as cells in Docflume's CSV export.
//!
//! Numbers, booleans and null are unquoted. A string is its text in quotes, and an array or an object is its JSON in
//! quotes. A leading `'` marks a text that would otherwise be read as JSON or run as a spreadsheet formula.

use crate::import::members::{decode_string, encode_string, is_valid_json};

const ESCAPE: char = '\'';

pub fn encode_cell(json: &str) -> String {
    if !json.starts_with(['"', '[', '{']) {
        return json.into();
    }
    let content = match decode_string(json) {
        Some(text) if is_escape_required(&text) => format!("{ESCAPE}{text}").into(),
        Some(text) => text,
        // This includes a string with an unpaired surrogate, which has no UTF-8 text.
        None => json.into(),
    };
    format!("\"{}\"", content.replace('"', "\"\""))
}

/// Returns the JSON of a quoted cell, given its unquoted `content`.
pub fn decode_quoted_cell(content: &str) -> String {
    match content.strip_prefix(ESCAPE) {
        Some(text) => encode_string(text),
        None if is_embedded_json(content) => content.into(),
        None => encode_string(content),
    }
}

fn is_escape_required(text: &str) -> bool {
    let is_formula = text
        .trim_start_matches(' ')
        .starts_with(['=', '+', '-', '@', '\t', '\r']);
    is_formula || text.starts_with(ESCAPE) || is_embedded_json(text)
}

fn is_embedded_json(text: &str) -> bool {
    text.starts_with(['"', '[', '{']) && is_valid_json(text)
}
