//! Compares the three JSON scanners with `serde_json`.

use std::io::BufReader;

use docflume_common::json::{self, Splitter};
use docflume_store::Body;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::chunked_reader::ChunkedReader;

const MAX_VALUE_BYTES: usize = 1 << 20;

pub fn check_json(input: &[u8]) {
    let values = split_values(input, usize::MAX);
    assert_eq!(values, split_values(input, 3));
    let Ok(text) = str::from_utf8(input) else { return };
    let body = Body::parse(text);
    let Ok(raw_value) = serde_json::from_str::<&RawValue>(text) else {
        assert!(body.is_err(), "invalid JSON was accepted as a document");
        return;
    };
    assert_eq!(
        Vec::from_iter(values.iter().map(|value| value.trim_ascii())),
        [raw_value.get()]
    );
    if let Ok(body) = body {
        check_body(text, &body);
    }
}

/// Returns the values before the first error.
fn split_values(bytes: &[u8], chunk_bytes: usize) -> Vec<String> {
    let mut splitter = Splitter::new(BufReader::new(ChunkedReader { bytes, chunk_bytes }), MAX_VALUE_BYTES);
    std::iter::from_fn(|| splitter.read_value().ok().map(String::from)).collect()
}

fn check_body(text: &str, body: &Body) {
    assert_eq!(Body::parse(body.as_json()).as_ref(), Ok(body));
    let compact_text = remove_whitespace(text);
    assert_eq!(json::to_compact(text), compact_text);
    if !text.contains("metadata") && !text.contains("\\u") {
        assert_eq!(body.as_json(), compact_text);
    }
    assert_eq!(rebuild_value(body.as_json()), body.as_json());

    // This is the form in which a script publishes a copy.
    let published = json::replace_unpaired_surrogates(json::normalize_escapes(body.as_json()).into());
    check_strings(&published);
    if let Ok(mut expected) = serde_json::from_str::<Map<String, Value>>(text) {
        let mut actual: Map<String, Value> = serde_json::from_str(&published).unwrap();
        expected.remove("@metadata");
        actual.remove("@metadata");
        assert_eq!(actual, expected);
    }
}

/// A character-by-character reference implementation of [`json::to_compact`].
fn remove_whitespace(text: &str) -> String {
    let mut output = String::new();
    let mut is_in_string = false;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if is_in_string || !character.is_ascii_whitespace() {
            output.push(character);
        }
        match character {
            '"' => is_in_string = !is_in_string,
            '\\' => output.extend(characters.next()),
            _ => {}
        }
    }
    output
}

/// Joins the entries that the scanner finds, each of which must be one valid value.
fn rebuild_value(value: &str) -> String {
    serde_json::from_str::<&RawValue>(value).unwrap();
    if !value.starts_with(['{', '[']) {
        return value.into();
    }
    let mut rebuilt = String::from(&value[..1]);
    for (name, entry) in json::iterate_entries(value) {
        if value.starts_with('{') {
            json::push_name(&mut rebuilt, name);
        } else {
            json::push_separator(&mut rebuilt);
        }
        rebuilt.push_str(&rebuild_value(entry));
    }
    rebuilt + &value[value.len() - 1..]
}

/// Each name and string must decode as a strict parser decodes it.
fn check_strings(value: &str) {
    if value.starts_with('"') {
        assert_eq!(
            json::unescape(json::strip_quotes(value)).unwrap(),
            serde_json::from_str::<String>(value).unwrap()
        );
    } else if value.starts_with(['{', '[']) {
        for (name, entry) in json::iterate_entries(value) {
            check_strings(&format!("\"{name}\""));
            check_strings(entry);
        }
    }
}
