//! Resolves the field paths of a KCQL statement in JSON. Names match in any letter case.

use docflume_connector::UNION_TYPE_MEMBER;
use indexmap::IndexMap;
use serde_json::value::RawValue;

pub type JsonObject<'a> = IndexMap<String, &'a RawValue>;

/// Returns `None` if `json` is not an object.
pub fn parse_object(json: &str) -> Option<JsonObject<'_>> {
    serde_json::from_str(json).ok()
}

/// Returns the value at `path`. A member with the exact name takes precedence over one in another letter case.
pub fn find_value<'a>(object: &JsonObject<'a>, path: &[String]) -> Option<&'a RawValue> {
    let (name, nested_path) = path.split_first()?;
    let find_in_any_case = || {
        object
            .iter()
            .find(|(member_name, _)| member_name.eq_ignore_ascii_case(name))
    };
    let (_, &value) = object.get_key_value(name).or_else(find_in_any_case)?;
    if nested_path.is_empty() {
        return Some(value);
    }
    find_value(&parse_object(value.get())?, nested_path)
}

/// Returns the name of an Avro record in `tagged_json`, if `path` selects a union tag.
pub fn find_union_tag<'a>(tagged_json: &'a str, path: &[String]) -> Option<&'a RawValue> {
    if !path.last()?.eq_ignore_ascii_case(UNION_TYPE_MEMBER) {
        return None;
    }
    find_value(&parse_object(tagged_json)?, path)
}

/// Returns whether `path` equals `base_path` followed by `member_name`, if there is one.
pub fn is_same_path(path: &[String], base_path: &[String], member_name: Option<&str>) -> bool {
    let expected_names = base_path.iter().map(String::as_str).chain(member_name);
    path.len() == expected_names.clone().count()
        && path
            .iter()
            .zip(expected_names)
            .all(|(name, expected_name)| name.eq_ignore_ascii_case(expected_name))
}
