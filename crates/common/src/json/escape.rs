//! Escapes and unescapes JSON strings, which may contain unpaired surrogates as JavaScript's strings may.

use std::borrow::Cow;
use std::fmt::Write;

use memchr::memchr;

use super::skip::skip_string;

const BACKSPACE: char = '\u{8}';
const FORM_FEED: char = '\u{c}';
/// The length of a `\uXXXX` escape after its backslash.
const UNICODE_ESCAPE_BYTES: usize = "uXXXX".len();

/// Returns the contents of the string value `string_json`, still escaped.
#[inline]
pub fn strip_quotes(string_json: &str) -> &str {
    &string_json[1..string_json.len() - 1]
}

/// Returns `None` if `escaped` contains an unpaired surrogate.
#[inline]
pub fn unescape(escaped: &str) -> Option<Cow<'_, str>> {
    if escaped.contains('\\') {
        String::from_utf16(&unescape_utf16(escaped)).ok().map(Cow::Owned)
    } else {
        Some(escaped.into())
    }
}

/// Replaces each unpaired surrogate with U+FFFD.
#[inline]
pub fn unescape_lossy(escaped: &str) -> Cow<'_, str> {
    unescape(escaped).unwrap_or_else(|| String::from_utf16_lossy(&unescape_utf16(escaped)).into())
}

pub fn unescape_utf16(escaped: &str) -> Vec<u16> {
    let mut code_units = Vec::with_capacity(escaped.len());
    let mut remainder = escaped;
    while let Some((literal, escape)) = remainder.split_once('\\') {
        code_units.extend(literal.encode_utf16());
        let specifier = escape.as_bytes()[0];
        if specifier == b'u' {
            let hex_digits = &escape[1..UNICODE_ESCAPE_BYTES];
            code_units.push(u16::from_str_radix(hex_digits, 16).unwrap_or_default());
            remainder = &escape[UNICODE_ESCAPE_BYTES..];
        } else {
            code_units.push(decode_short_escape(specifier) as u16);
            remainder = &escape[1..];
        }
    }
    code_units.extend(remainder.encode_utf16());
    code_units
}

fn decode_short_escape(specifier: u8) -> char {
    match specifier {
        b'b' => BACKSPACE,
        b't' => '\t',
        b'n' => '\n',
        b'f' => FORM_FEED,
        b'r' => '\r',
        _ => specifier.into(),
    }
}

#[inline]
pub fn needs_escaping(text: &str) -> bool {
    // Without short-circuiting, the compiler vectorizes the loop.
    text.bytes().fold(false, |has_special_byte, byte| {
        has_special_byte | (byte < b' ') | (byte == b'"') | (byte == b'\\')
    })
}

/// Appends `text` as a JSON string, escaped as by `JSON.stringify`.
#[inline]
pub fn push_string(output: &mut String, text: &str) {
    if needs_escaping(text) {
        push_utf16(output, text.encode_utf16());
    } else {
        output.extend(["\"", text, "\""]);
    }
}

/// Appends `code_units` as a JSON string, escaped as by `JSON.stringify`.
pub fn push_utf16(output: &mut String, code_units: impl Iterator<Item = u16>) {
    output.push('"');
    for decoded in char::decode_utf16(code_units) {
        match decoded {
            Ok(character @ ('"' | '\\')) => output.extend(['\\', character]),
            Ok(character @ ' '..) => output.push(character),
            Ok(BACKSPACE) => output.push_str("\\b"),
            Ok('\t') => output.push_str("\\t"),
            Ok('\n') => output.push_str("\\n"),
            Ok(FORM_FEED) => output.push_str("\\f"),
            Ok('\r') => output.push_str("\\r"),
            Ok(control_character) => push_unicode_escape(output, control_character as u16),
            Err(error) => push_unicode_escape(output, error.unpaired_surrogate()),
        }
    }
    output.push('"');
}

fn push_unicode_escape(output: &mut String, code_unit: u16) {
    write!(output, "\\u{code_unit:04x}").expect("writing to a String cannot fail");
}

/// Escapes each string in `json` as [`push_string`] does, so that names can be compared as bytes and values can be
/// copied without decoding.
#[inline]
pub fn normalize_escapes(json: &str) -> Cow<'_, str> {
    if has_backslash(json) && (json.contains("\\u") || json.contains("\\/")) {
        rewrite_escaped_strings(json, |output, code_units| {
            push_utf16(output, code_units.iter().copied());
        })
        .into()
    } else {
        json.into()
    }
}

/// Replaces each escaped unpaired surrogate in `json` with U+FFFD, because strict parsers reject them.
#[inline]
pub fn replace_unpaired_surrogates(json: String) -> String {
    if has_backslash(&json) && (json.contains("\\ud") || json.contains("\\uD")) {
        rewrite_escaped_strings(&json, |output, code_units| {
            push_string(output, &String::from_utf16_lossy(code_units));
        })
    } else {
        json
    }
}

#[inline]
fn has_backslash(json: &str) -> bool {
    memchr(b'\\', json.as_bytes()).is_some()
}

/// Copies `json`, calling `push_replacement` with the decoded contents of each string that has an escape.
fn rewrite_escaped_strings(json: &str, push_replacement: fn(&mut String, &[u16])) -> String {
    let mut output = String::with_capacity(json.len());
    let mut remainder = json;
    while let Some(string_start) = remainder.find('"') {
        let string_end = skip_string(remainder.as_bytes(), string_start);
        let string_json = &remainder[string_start..string_end];
        output.push_str(&remainder[..string_start]);
        if string_json.contains('\\') {
            push_replacement(&mut output, &unescape_utf16(strip_quotes(string_json)));
        } else {
            output.push_str(string_json);
        }
        remainder = &remainder[string_end..];
    }
    output.push_str(remainder);
    output
}
