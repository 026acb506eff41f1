//! Reads plain JSON as a value of an Avro schema. No member is dropped, and no integer or decimal is rounded.

use std::cell::Cell;
use std::fmt;

use apache_avro::Schema;
use apache_avro::schema::{DecimalSchema, RecordField, RecordSchema, UnionSchema};
use apache_avro::types::Value;
use docflume_connector::UNION_TYPE_MEMBER;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::defaults::convert_default;
use crate::scalars::parse_scalar;
use crate::schema::{MAX_DEPTH, ParsedSchema, get_default};
use crate::unions::{
    are_same_named_kind, find_tagged_branch, get_branch_rank, get_type_name, is_name_of, list_branches,
};

/// The limit on the bytes that are parsed while trying the record branches of unions, as a multiple of the message
/// size. Without it, nested unions would take exponential time.
const MAX_BACKTRACKING_FACTOR: usize = 1024;
const MAX_EXCERPT_CHARS: usize = 60;
/// A record ignores this member of a document, unless it has a field of that name.
const METADATA_MEMBER: &str = "@metadata";

type Members<'a> = IndexMap<String, &'a RawValue>;

/// A part of a JSON value that does not conform to its schema.
#[derive(Debug, thiserror::Error)]
pub struct Mismatch {
    /// Such as `.Lines[2].Price`.
    path: String,
    /// The predicate of a sentence whose subject is `path`.
    description: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.path.trim_start_matches('.') {
            "" => write!(formatter, "the value {}", self.description),
            path => write!(formatter, "'{path}' {}", self.description),
        }
    }
}

impl Mismatch {
    fn new(description: impl Into<String>) -> Self {
        Self {
            path: String::new(),
            description: description.into(),
        }
    }

    fn for_wrong_type(json: &str, schema: &Schema) -> Self {
        let excerpt: String = json.chars().take(MAX_EXCERPT_CHARS).collect();
        Self::new(format!("is {excerpt}; expected {}", describe_type(schema)))
    }

    fn with_parent_member(self, name: &str) -> Self {
        Self {
            path: format!(".{name}{}", self.path),
            ..self
        }
    }

    fn with_parent_index(self, index: usize) -> Self {
        Self {
            path: format!("[{index}]{}", self.path),
            ..self
        }
    }
}

pub fn convert_from_json(json: &str, schema: &ParsedSchema) -> Result<Value, Mismatch> {
    let json = json.trim();
    let budget = BacktrackingBudget::new(json);
    let result = Reader::new(schema, &budget).read_value(json, &schema.root);
    if budget.is_exceeded() {
        return Err(Mismatch::new(
            "has too many nested unions of records to match; name the branches with '@type'",
        ));
    }
    result
}

/// Whether `json` is a value of `schema`, which is part of `parsed_schema`. It is assumed to be one if backtracking
/// exceeds its limit.
pub fn matches_schema(json: &str, schema: &Schema, parsed_schema: &ParsedSchema) -> bool {
    let budget = BacktrackingBudget::new(json);
    let result = Reader::new(parsed_schema, &budget).read_value(json, schema);
    result.is_ok() || budget.is_exceeded()
}

/// The bytes that may still be parsed while trying record branches, or `None` once the limit is exceeded.
struct BacktrackingBudget(Cell<Option<usize>>);

impl BacktrackingBudget {
    fn new(json: &str) -> Self {
        Self(Cell::new(Some(json.len().saturating_mul(MAX_BACKTRACKING_FACTOR))))
    }

    fn consume_bytes(&self, size_bytes: usize) {
        self.0
            .update(|remaining_bytes| remaining_bytes?.checked_sub(size_bytes));
    }

    fn is_exceeded(&self) -> bool {
        self.0.get().is_none()
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    parsed_schema: &'a ParsedSchema,
    depth: usize,
    budget: &'a BacktrackingBudget,
}

impl<'a> Reader<'a> {
    fn new(parsed_schema: &'a ParsedSchema, budget: &'a BacktrackingBudget) -> Self {
        Self {
            parsed_schema,
            depth: 0,
            budget,
        }
    }

    fn read_value(self, json: &str, schema: &Schema) -> Result<Value, Mismatch> {
        if self.depth == MAX_DEPTH {
            return Err(Mismatch::new(format!("is nested more than {MAX_DEPTH} levels deep")));
        }
        let nested_reader = Self {
            depth: self.depth + 1,
            ..self
        };
        let schema = self.parsed_schema.resolve_reference(schema);
        match schema {
            Schema::Record(record) => nested_reader.read_record(parse_container(json, schema)?, record),
            Schema::Map(map) => nested_reader.read_map(parse_container(json, schema)?, &map.types),
            Schema::Array(array) => nested_reader.read_array(parse_container(json, schema)?, &array.items),
            Schema::Union(union) => nested_reader.read_union(json, union, schema),
            _ => parse_scalar(json, schema).ok_or_else(|| Mismatch::for_wrong_type(json, schema)),
        }
    }

    fn read_map(self, members: Members, value_schema: &Schema) -> Result<Value, Mismatch> {
        let entries = members
            .into_iter()
            .map(|(name, json)| match self.read_value(json.get(), value_schema) {
                Ok(value) => Ok((name, value)),
                Err(mismatch) => Err(mismatch.with_parent_member(&name)),
            });
        Ok(Value::Map(entries.collect::<Result<_, _>>()?))
    }

    fn read_array(self, elements: Vec<&RawValue>, item_schema: &Schema) -> Result<Value, Mismatch> {
        let items = elements.into_iter().enumerate().map(|(index, json)| {
            self.read_value(json.get(), item_schema)
                .map_err(|mismatch| mismatch.with_parent_index(index))
        });
        Ok(Value::Array(items.collect::<Result<_, _>>()?))
    }

    fn read_union(self, json: &str, union: &UnionSchema, schema: &Schema) -> Result<Value, Mismatch> {
        if let Some(branch) = find_tagged_branch(json, self.parsed_schema, union) {
            let value = self.read_value(branch.value_json, branch.schema)?;
            return Ok(Value::Union(branch.index, value.into()));
        }
        let mut branches: Vec<_> = list_branches(self.parsed_schema, union).collect();
        branches.sort_by_key(|(_, branch)| get_branch_rank(branch));
        // A mismatch inside a branch is more specific than one of the union as a whole.
        let mut nested_mismatch = None;
        for (position, &(index, branch)) in branches.iter().enumerate() {
            match self.try_branch(json, branch) {
                Ok(value) => {
                    self.check_unambiguous(json, branch, &branches[position + 1..])?;
                    return Ok(Value::Union(index, value.into()));
                }
                Err(mismatch) if nested_mismatch.is_none() && !mismatch.path.is_empty() => {
                    nested_mismatch = Some(mismatch);
                }
                Err(_) => {}
            }
        }
        Err(nested_mismatch.unwrap_or_else(|| Mismatch::for_wrong_type(json, schema)))
    }

    /// Fails if `json`, which matches `branch`, also matches one of `other_branches` that is of the same named kind.
    fn check_unambiguous(self, json: &str, branch: &Schema, other_branches: &[(u32, &Schema)]) -> Result<(), Mismatch> {
        for (_, other_branch) in other_branches {
            if are_same_named_kind(branch, other_branch) && self.try_branch(json, other_branch).is_ok() {
                return Err(Mismatch::new(format!(
                    "matches both {} and {}; name the branch with '@type'",
                    get_type_name(branch),
                    get_type_name(other_branch)
                )));
            }
        }
        Ok(())
    }

    fn try_branch(self, json: &str, branch: &Schema) -> Result<Value, Mismatch> {
        if matches!(branch, Schema::Record(_)) && json.starts_with('{') {
            self.budget.consume_bytes(json.len());
        }
        if self.budget.is_exceeded() {
            return Err(Mismatch::new("exceeds the backtracking limit"));
        }
        self.read_value(json, branch)
    }

    fn read_record(self, mut members: Members, record: &RecordSchema) -> Result<Value, Mismatch> {
        if let Some(tag) = members.swap_remove(UNION_TYPE_MEMBER) {
            check_record_tag(tag, record)?;
        }
        let field_members: Vec<_> = record
            .fields
            .iter()
            .map(|field| members.swap_remove(&field.name))
            .collect();
        if let Some(name) = members.keys().find(|name| *name != METADATA_MEMBER) {
            let mismatch = Mismatch::new(format!("is not a field of the record {}", record.name));
            return Err(mismatch.with_parent_member(name));
        }
        let fields = record.fields.iter().zip(field_members).map(|(field, member)| {
            let result = match member {
                Some(json) => self.read_value(json.get(), &field.schema),
                None => self.read_missing_field(field),
            };
            match result {
                Ok(value) => Ok((field.name.clone(), value)),
                Err(mismatch) => Err(mismatch.with_parent_member(&field.name)),
            }
        });
        Ok(Value::Record(fields.collect::<Result<_, _>>()?))
    }

    /// Returns the default of `field`, or null if it has no default and is nullable.
    fn read_missing_field(self, field: &RecordField) -> Result<Value, Mismatch> {
        let Some(default) = get_default(field) else {
            return self
                .read_value("null", &field.schema)
                .map_err(|_| Mismatch::new("is missing"));
        };
        convert_default(default, &field.schema, self.parsed_schema, self.depth).ok_or_else(|| {
            let expected_type = describe_type(&field.schema);
            Mismatch::new(format!(
                "is missing, and its default is {default}; expected {expected_type}"
            ))
        })
    }
}

/// Splits the object or the array `json` into its unparsed entries.
fn parse_container<'a, T: Deserialize<'a>>(json: &'a str, schema: &Schema) -> Result<T, Mismatch> {
    serde_json::from_str(json).map_err(|_| Mismatch::for_wrong_type(json, schema))
}

fn check_record_tag(tag: &RawValue, record: &RecordSchema) -> Result<(), Mismatch> {
    if serde_json::from_str::<String>(tag.get()).is_ok_and(|type_name| is_name_of(&type_name, &record.name)) {
        return Ok(());
    }
    let mismatch = Mismatch::new(format!("is {tag}, not the record {}", record.name));
    Err(mismatch.with_parent_member(UNION_TYPE_MEMBER))
}

fn describe_type(schema: &Schema) -> String {
    match schema {
        Schema::Union(union) => union
            .variants()
            .iter()
            .map(describe_type)
            .collect::<Vec<_>>()
            .join(" or "),
        Schema::Decimal(DecimalSchema { precision, scale, .. }) => format!("decimal({precision}, {scale})"),
        Schema::Enum(enum_schema) => format!("one of {}", enum_schema.symbols.join(", ")),
        Schema::Bytes => "Base64".into(),
        _ => get_type_name(schema),
    }
}
