//! Makes an insert into a table with non-frozen lists repeatable at the same write timestamp.
//!
//! An insert at timestamp T deletes a list at T-1 and appends the elements under new cell IDs, so a second insert at T
//! duplicates them. `SET list = list - elements` at T deletes the cells of the earlier attempt by their IDs, and has no
//! effect on cells with a later timestamp. A list inside another type is one cell, and needs none of this.

use std::collections::HashMap;

use scylla::cluster::metadata::{CollectionType, ColumnKind, ColumnType, Table};
use scylla::value::CqlValue;
use serde_json::value::RawValue;

use crate::cql::{build_key_condition, quote_identifier, quote_json_name};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListColumn {
    name: String,
    /// The partition key for a static column, and otherwise the primary key.
    key_columns: Vec<String>,
}

/// Returns the non-frozen list columns of `table`, sorted by name.
pub fn find_list_columns(table: &Table) -> Vec<ListColumn> {
    let mut list_columns = Vec::new();
    for (name, column) in &table.columns {
        if let ColumnType::Collection {
            frozen: false,
            typ: CollectionType::List(_),
        } = column.typ
        {
            let mut key_columns = table.partition_key.clone();
            if column.kind != ColumnKind::Static {
                key_columns.extend_from_slice(&table.clustering_key);
            }
            list_columns.push(ListColumn {
                name: name.clone(),
                key_columns,
            });
        }
    }
    list_columns.sort();
    list_columns
}

/// Returns a batch that removes the elements of an earlier attempt and runs `insert`. It changes one partition, so it
/// is atomic.
pub fn build_reinsert_statement(qualified_table: &str, list_columns: &[ListColumn], insert: &str) -> String {
    let mut statement = String::from("BEGIN UNLOGGED BATCH ");
    for ListColumn { name, key_columns } in list_columns {
        let column = quote_identifier(name);
        let condition = build_key_condition(key_columns);
        statement += &format!(
            "UPDATE {qualified_table} USING TIMESTAMP ? SET {column} = {column} - fromJson(?) WHERE {condition}; "
        );
    }
    statement + insert + "; APPLY BATCH"
}

/// Returns the values of the bind markers that precede those of `insert` in [`build_reinsert_statement`]. `row` is the
/// JSON that the insert receives.
pub fn build_removal_values(
    list_columns: &[ListColumn],
    row: &str,
    write_timestamp: i64,
) -> serde_json::Result<Vec<CqlValue>> {
    let members: HashMap<String, &RawValue> = serde_json::from_str(row)?;
    let get_json = |column: &String| {
        let json = members
            .get(&quote_json_name(column))
            .map_or("null", |value| value.get());
        CqlValue::Text(json.into())
    };
    let mut values = Vec::new();
    for ListColumn { name, key_columns } in list_columns {
        values.push(CqlValue::BigInt(write_timestamp));
        values.push(get_json(name));
        values.extend(key_columns.iter().map(get_json));
    }
    Ok(values)
}
