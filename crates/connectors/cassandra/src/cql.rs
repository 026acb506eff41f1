//! Builds fragments of CQL statements.

pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Returns the case-sensitive form of a column or field name for `INSERT ... JSON`. Unlike in a CQL identifier, quotes
/// inside the name are not doubled.
pub fn quote_json_name(name: &str) -> String {
    format!("\"{name}\"")
}

/// Returns a `WHERE` condition with one bind marker for the JSON of each of `key_columns`.
pub fn build_key_condition(key_columns: &[String]) -> String {
    let comparisons = key_columns
        .iter()
        .map(|column| format!("{} = fromJson(?)", quote_identifier(column)));
    Vec::from_iter(comparisons).join(" AND ")
}
