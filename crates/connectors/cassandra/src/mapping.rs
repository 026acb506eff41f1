//! Applies one KCQL statement to messages, and builds each row as the JSON that `INSERT ... JSON` accepts.

use std::collections::HashMap;

use scylla::cluster::metadata::{ColumnType, Keyspace};
use serde_json::json;
use serde_json::value::RawValue;

use crate::cql::quote_json_name;
use crate::field_path::{JsonObject, find_union_tag, find_value, is_same_path, parse_object};
use crate::kcql::{Field, Statement};
use crate::lists::{ListColumn, find_list_columns};
use crate::values::{CqlJsonEncoder, ValueError};

/// The member in which Docflume publishes a document's metadata. Wildcards do not select it.
const METADATA_MEMBER: &str = "@metadata";

/// A mismatch between a table and a statement or a message.
#[derive(Debug, thiserror::Error)]
pub enum MappingError {
    #[error("the keyspace '{keyspace}' has no table '{table}'")]
    UnknownTable { keyspace: String, table: String },
    #[error("the table '{table}' has no column '{column}', only {}", known_columns.join(", "))]
    UnknownColumn {
        table: String,
        column: String,
        known_columns: Vec<String>,
    },
    #[error("two fields map to the column '{column}' of the table '{table}'")]
    DuplicateColumn { table: String, column: String },
    #[error("no field maps to '{column}', which is in the primary key of the table '{table}'")]
    UnmappedKeyColumn { table: String, column: String },
    #[error("the value is not a JSON object")]
    MessageNotObject,
    #[error("'{path}' is not an object")]
    FieldNotObject { path: String },
    #[error("in the column '{column}': {error}")]
    InvalidValue { column: String, error: ValueError },
    #[error("the message has no value for '{column}', which is in the primary key of '{table}'")]
    MissingKeyValue { table: String, column: String },
    #[error("the tombstone has no key that is text or Avro")]
    MissingTombstoneKey,
    #[error("the tombstone's key must be an object with the member '{column}'")]
    IncompleteTombstoneKey { column: String },
}

/// A statement that has been validated against its table.
#[derive(Debug, Clone, PartialEq)]
pub struct TableMapping {
    pub statement: Statement,
    /// In the letter case of the schema.
    pub table_name: String,
    pub primary_key: Vec<String>,
    pub list_columns: Vec<ListColumn>,
    columns: HashMap<String, Column>,
    encoder: CqlJsonEncoder,
}

#[derive(Debug, Clone, PartialEq)]
struct Column {
    column_type: ColumnType<'static>,
    /// The JSON string that names the column in a row.
    json_key: String,
}

impl TableMapping {
    pub fn new(
        statement: Statement,
        keyspace_name: &str,
        keyspace: &Keyspace,
        encoder: CqlJsonEncoder,
    ) -> Result<Self, MappingError> {
        let Some((table_name, table)) = find_entry(&keyspace.tables, &statement.table) else {
            return Err(MappingError::UnknownTable {
                keyspace: keyspace_name.into(),
                table: statement.table,
            });
        };
        let mut columns = HashMap::new();
        for (name, column) in &table.columns {
            let json_key = json!(quote_json_name(name)).to_string();
            columns.insert(
                name.clone(),
                Column {
                    column_type: column.typ.clone(),
                    json_key,
                },
            );
        }
        let mapping = Self {
            statement,
            table_name: table_name.clone(),
            primary_key: [&table.partition_key[..], &table.clustering_key].concat(),
            list_columns: find_list_columns(table),
            columns,
            encoder,
        };
        mapping.validate_fields()?;
        Ok(mapping)
    }

    /// Checks that the named columns exist and are distinct, and that a field can supply each primary key column.
    fn validate_fields(&self) -> Result<(), MappingError> {
        let mut mapped_columns = Vec::new();
        for name in self.iterate_selected_fields().filter_map(|field| field.column.as_ref()) {
            let (column_name, _) = self.resolve_unused_column(name, &mapped_columns)?;
            mapped_columns.push(column_name);
        }
        for key_column in &self.primary_key {
            let is_covering_wildcard =
                |field: &Field| field.column.is_none() && !self.is_ignored(&field.path, Some(key_column));
            if !mapped_columns.contains(&key_column) && !self.iterate_selected_fields().any(is_covering_wildcard) {
                return Err(MappingError::UnmappedKeyColumn {
                    table: self.table_name.clone(),
                    column: key_column.clone(),
                });
            }
        }
        Ok(())
    }

    /// Converts the JSON of a message to the JSON of a row.
    pub fn build_row(&self, tagged_json: &str) -> Result<String, MappingError> {
        let untagged_json = self.encoder.remove_tags(tagged_json);
        let message = parse_object(&untagged_json).ok_or(MappingError::MessageNotObject)?;
        let mut row = RowBuilder {
            mapping: self,
            json: String::with_capacity(tagged_json.len() * 2),
            written_columns: Vec::new(),
        };
        for Field { path, column } in self.iterate_selected_fields() {
            let value = find_value(&message, path).or_else(|| find_union_tag(tagged_json, path));
            match (column, value) {
                (Some(column), Some(value)) => row.write_column(column, value)?,
                (None, _) if path.is_empty() => row.write_wildcard_members(path, &message)?,
                (None, Some(value)) if value.get() != "null" => {
                    let Some(object) = parse_object(value.get()) else {
                        return Err(MappingError::FieldNotObject { path: path.join(".") });
                    };
                    row.write_wildcard_members(path, &object)?;
                }
                _ => {}
            }
        }
        row.into_json()
    }

    /// Returns the JSON of each primary key column, given the JSON of a tombstone's key.
    pub fn build_key_values(&self, tagged_key: Option<&str>) -> Result<Vec<String>, MappingError> {
        let tagged_key = tagged_key.ok_or(MappingError::MissingTombstoneKey)?;
        let untagged_key = self.encoder.remove_tags(tagged_key);
        let embedded_json = extract_embedded_json(&untagged_key);
        let key_json = embedded_json.as_deref().unwrap_or(&untagged_key);
        let key_object = parse_object(key_json);

        let mut key_values = Vec::new();
        for column in &self.primary_key {
            let value = match &key_object {
                Some(object) => self.find_key_member(object, tagged_key, column),
                None if self.primary_key.len() == 1 => serde_json::from_str::<&RawValue>(key_json).ok(),
                None => None,
            };
            let value = value.ok_or_else(|| MappingError::IncompleteTombstoneKey { column: column.clone() })?;
            let mut value_json = String::new();
            self.encoder
                .encode_value(&mut value_json, value.get(), &self.columns[column].column_type)
                .map_err(|error| MappingError::InvalidValue {
                    column: column.clone(),
                    error,
                })?;
            key_values.push(value_json);
        }
        Ok(key_values)
    }

    /// Searches `key_object` at the path of each field that maps to `column`, and then under the name of `column`.
    fn find_key_member<'a>(
        &self,
        key_object: &JsonObject<'a>,
        tagged_key: &'a str,
        column: &String,
    ) -> Option<&'a RawValue> {
        let is_mapped_to_column = |field: &&Field| {
            field
                .column
                .as_ref()
                .is_some_and(|name| name.eq_ignore_ascii_case(column))
        };
        let field_paths = self
            .statement
            .fields
            .iter()
            .filter(is_mapped_to_column)
            .map(|field| &field.path[..]);
        field_paths
            .chain([std::slice::from_ref(column)])
            .find_map(|path| find_value(key_object, path).or_else(|| find_union_tag(tagged_key, path)))
    }

    /// Returns the column `name` with its name in the schema. Fails if it does not exist or is among `used_columns`.
    fn resolve_unused_column(&self, name: &str, used_columns: &[&String]) -> Result<(&String, &Column), MappingError> {
        let Some((column_name, column)) = find_entry(&self.columns, name) else {
            let mut known_columns = Vec::from_iter(self.columns.keys().cloned());
            known_columns.sort_unstable();
            return Err(MappingError::UnknownColumn {
                table: self.table_name.clone(),
                column: name.into(),
                known_columns,
            });
        };
        if used_columns.contains(&column_name) {
            return Err(MappingError::DuplicateColumn {
                table: self.table_name.clone(),
                column: column_name.clone(),
            });
        }
        Ok((column_name, column))
    }

    fn iterate_selected_fields(&self) -> impl Iterator<Item = &Field> {
        self.statement
            .fields
            .iter()
            .filter(|field| !self.is_ignored(&field.path, None))
    }

    /// Returns whether `IGNORE` lists `path` followed by `member_name`, if there is one.
    fn is_ignored(&self, path: &[String], member_name: Option<&str>) -> bool {
        self.statement
            .ignored_paths
            .iter()
            .any(|ignored_path| is_same_path(ignored_path, path, member_name))
    }

    /// A wildcard at `path` does not select a member that another field names, or has as a prefix of its path.
    fn is_selected_by_wildcard(&self, path: &[String], member_name: &str) -> bool {
        let is_explicit_reference = |field: &Field| {
            let path_prefix = field.path.get(..=path.len());
            path_prefix.is_some_and(|prefix| is_same_path(prefix, path, Some(member_name)))
        };
        member_name != METADATA_MEMBER
            && !self.is_ignored(path, Some(member_name))
            && !self.statement.fields.iter().any(is_explicit_reference)
    }
}

struct RowBuilder<'a> {
    mapping: &'a TableMapping,
    /// An object without its closing brace. Empty until the first column is written.
    json: String,
    written_columns: Vec<&'a String>,
}

impl RowBuilder<'_> {
    fn write_column(&mut self, name: &str, value: &RawValue) -> Result<(), MappingError> {
        let (column_name, column) = self.mapping.resolve_unused_column(name, &self.written_columns)?;
        let separator = if self.written_columns.is_empty() { "{" } else { "," };
        self.json.extend([separator, &column.json_key, ":"]);
        self.mapping
            .encoder
            .encode_value(&mut self.json, value.get(), &column.column_type)
            .map_err(|error| MappingError::InvalidValue {
                column: column_name.clone(),
                error,
            })?;
        self.written_columns.push(column_name);
        Ok(())
    }

    /// Writes the members of `object`, which is at `path`, to the columns of the same names.
    fn write_wildcard_members(&mut self, path: &[String], object: &JsonObject) -> Result<(), MappingError> {
        for (member_name, value) in object {
            if self.mapping.is_selected_by_wildcard(path, member_name) {
                self.write_column(member_name, value)?;
            }
        }
        Ok(())
    }

    fn into_json(self) -> Result<String, MappingError> {
        let TableMapping {
            primary_key,
            table_name,
            ..
        } = self.mapping;
        if let Some(column) = primary_key.iter().find(|column| !self.written_columns.contains(column)) {
            return Err(MappingError::MissingKeyValue {
                table: table_name.clone(),
                column: column.clone(),
            });
        }
        Ok(self.json + "}")
    }
}

/// Returns the entry with exactly `name`, or else the last in sort order of those that differ only in letter case.
fn find_entry<'a, T>(entries: &'a HashMap<String, T>, name: &str) -> Option<(&'a String, &'a T)> {
    let find_in_any_case = || {
        entries
            .iter()
            .filter(|(key, _)| key.eq_ignore_ascii_case(name))
            .max_by_key(|(key, _)| *key)
    };
    entries.get_key_value(name).or_else(find_in_any_case)
}

/// Returns the content of `key_json`, if it is a string that contains JSON. Kafka Connect writes such keys.
fn extract_embedded_json(key_json: &str) -> Option<String> {
    let text: String = serde_json::from_str(key_json).ok()?;
    let is_exact_json = serde_json::from_str::<&RawValue>(&text).is_ok_and(|value| value.get() == text);
    let is_json = text != "null" && (is_exact_json || parse_object(&text).is_some());
    is_json.then_some(text)
}
