//! Adds the store's `@metadata` members to a script's input, and removes them from its output.

use std::borrow::Cow;

use docflume_common::{ChangeVector, format_timestamp, json};

use crate::document::Document;

pub const METADATA_KEY: &str = "@metadata";
/// The members of `@metadata` that the store sets.
const SYSTEM_KEYS: [&str; 5] = ["@id", "@change-vector", "@last-modified", "@flags", "@index-score"];
/// The typical size of the members that [`build_input_json`] adds.
const SYSTEM_METADATA_BYTES: usize = 160;

#[derive(Clone, Copy)]
enum MetadataEdit<'a> {
    /// Adds each of these string members that is absent, creating `@metadata` if necessary.
    AddMembers(&'a [(&'a str, &'a str)]),
    RemoveSystemMembers,
}

/// Returns the JSON that a script sees. The system metadata is added only if the script `reads_metadata`.
pub fn build_input_json(document: &Document, reads_metadata: bool) -> Cow<'_, str> {
    let stored_json = json::normalize_escapes(&document.json);
    if !reads_metadata {
        return stored_json;
    }
    if document.id.is_empty() {
        return edit_metadata(&stored_json, MetadataEdit::AddMembers(&[])).into();
    }
    let change_vector = document.change_vector.as_ref().map_or("", ChangeVector::as_str);
    let last_modified = format_timestamp(document.modified);
    let members = [
        ("@change-vector", change_vector),
        ("@id", &document.id),
        ("@last-modified", &last_modified),
    ];
    edit_metadata(&stored_json, MetadataEdit::AddMembers(&members)).into()
}

/// Adds `@id` to the metadata of the nested document at `output[document_start..]`, unless `id` is empty.
pub fn add_nested_document_id(output: &mut String, document_start: usize, id: &str) {
    if !id.is_empty() {
        let edited_json = edit_metadata(&output[document_start..], MetadataEdit::AddMembers(&[("@id", id)]));
        output.replace_range(document_start.., &edited_json);
    }
}

/// Removes the members that the store sets from the top-level `@metadata` of `value_json`.
pub fn strip_system_metadata(value_json: String) -> String {
    // This substring search avoids iterating over the members of most values.
    let may_have_system_key = memchr::memchr_iter(b'@', value_json.as_bytes())
        .any(|index| SYSTEM_KEYS.iter().any(|key| value_json[index..].starts_with(key)));
    if may_have_system_key && value_json.starts_with('{') {
        edit_metadata(&value_json, MetadataEdit::RemoveSystemMembers)
    } else {
        value_json
    }
}

/// Returns a copy of `object_json` with `edit` applied to its `@metadata`.
fn edit_metadata(object_json: &str, edit: MetadataEdit) -> String {
    let mut output = String::with_capacity(object_json.len() + SYSTEM_METADATA_BYTES);
    output.push('{');
    let mut has_metadata = false;
    for (name, value_json) in json::iterate_entries(object_json) {
        json::push_name(&mut output, name);
        has_metadata |= name == METADATA_KEY;
        if name == METADATA_KEY && value_json.starts_with('{') {
            push_edited_metadata(&mut output, value_json, edit);
        } else {
            output.push_str(value_json);
        }
    }
    if !has_metadata && matches!(edit, MetadataEdit::AddMembers(_)) {
        json::push_name(&mut output, METADATA_KEY);
        push_edited_metadata(&mut output, "{}", edit);
    }
    output.push('}');
    output
}

fn push_edited_metadata(output: &mut String, metadata_json: &str, edit: MetadataEdit) {
    output.push('{');
    for (name, value_json) in json::iterate_entries(metadata_json) {
        let is_removed = matches!(edit, MetadataEdit::RemoveSystemMembers) && SYSTEM_KEYS.contains(&name);
        if !is_removed {
            json::push_name(output, name);
            output.push_str(value_json);
        }
    }
    if let MetadataEdit::AddMembers(members) = edit {
        for &(name, value) in members {
            if json::iterate_entries(metadata_json).all(|(existing_name, _)| existing_name != name) {
                json::push_name(output, name);
                json::push_string(output, value);
            }
        }
    }
    output.push('}');
}
