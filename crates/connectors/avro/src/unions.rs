//! How JSON names the branch of a union.
//!
//! Two branches can have the same JSON, such as `string` and `bytes`, or two records. A tagged record has the
//! additional member `@type`. Any other tagged value is `{"@type": name, "@value": value}`.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::schema::{Name, SchemaKind, UnionSchema, UuidSchema};
use docflume_connector::UNION_TYPE_MEMBER;
use serde_json::value::RawValue;

use crate::schema::ParsedSchema;

pub const UNION_VALUE_MEMBER: &str = "@value";

/// The branch that a tagged value names.
pub struct TaggedBranch<'a> {
    pub index: u32,
    pub schema: &'a Schema,
    /// The JSON of the branch's value. For a record, it still has the tag.
    pub value_json: &'a str,
}

/// Returns the full name of a named type, and otherwise a name such as `long` or `map`.
pub fn get_type_name(schema: &Schema) -> String {
    match schema.name() {
        Some(name) => name.to_string(),
        None => format!("{:?}", SchemaKind::from(schema)).to_lowercase(),
    }
}

/// Returns the value of `@type` for `branch`. As in Avro's JSON encoding, an unnamed logical type has the name of its
/// underlying type, which is unique in a union.
pub fn get_tag_name(branch: &Schema) -> String {
    match branch {
        Schema::Date | Schema::TimeMillis => "int".into(),
        Schema::TimeMicros
        | Schema::TimestampMillis
        | Schema::TimestampMicros
        | Schema::TimestampNanos
        | Schema::LocalTimestampMillis
        | Schema::LocalTimestampMicros
        | Schema::LocalTimestampNanos => "long".into(),
        Schema::Uuid(UuidSchema::String) => "string".into(),
        Schema::Uuid(_) | Schema::Decimal(_) | Schema::BigDecimal if branch.name().is_none() => "bytes".into(),
        _ => get_type_name(branch),
    }
}

/// Ignores namespaces, as Avro's schema resolution does.
pub fn is_name_of(type_name: &str, name: &Name) -> bool {
    type_name.rsplit('.').next() == Some(name.name())
}

pub fn are_same_named_kind(first: &Schema, second: &Schema) -> bool {
    first.name().is_some() && second.name().is_some() && SchemaKind::from(first) == SchemaKind::from(second)
}

/// Returns the index and the resolved schema of each branch of `union`.
pub fn list_branches<'a>(
    parsed_schema: &'a ParsedSchema,
    union: &'a UnionSchema,
) -> impl Iterator<Item = (u32, &'a Schema)> {
    (0..).zip(
        union
            .variants()
            .iter()
            .map(|branch| parsed_schema.resolve_reference(branch)),
    )
}

/// Whether a record in `union` is tagged. This depends only on the schema, so that a script can rely on the tag.
pub fn are_records_tagged(parsed_schema: &ParsedSchema, union: &UnionSchema) -> bool {
    let object_branches =
        list_branches(parsed_schema, union).filter(|(_, branch)| matches!(branch, Schema::Record(_) | Schema::Map(_)));
    object_branches.count() > 1
}

/// Returns the branch of `union` that the tag of `json` names.
pub fn find_tagged_branch<'a>(
    json: &'a str,
    parsed_schema: &'a ParsedSchema,
    union: &'a UnionSchema,
) -> Option<TaggedBranch<'a>> {
    if !json.starts_with('{') || !json.contains(UNION_TYPE_MEMBER) {
        return None;
    }
    let members: HashMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let type_name: String = serde_json::from_str(members.get(UNION_TYPE_MEMBER)?.get()).ok()?;
    let (index, schema) = find_branch_by_name(&type_name, parsed_schema, union)?;
    let value_json = match members.get(UNION_VALUE_MEMBER) {
        Some(&value) if members.len() == 2 => value.get(),
        _ if matches!(schema, Schema::Record(_)) => json,
        _ => return None,
    };
    Some(TaggedBranch {
        index,
        schema,
        value_json,
    })
}

/// If no branch has the tag name `type_name`, returns the only one that has it when namespaces are ignored.
fn find_branch_by_name<'a>(
    type_name: &str,
    parsed_schema: &'a ParsedSchema,
    union: &'a UnionSchema,
) -> Option<(u32, &'a Schema)> {
    let exact_match = list_branches(parsed_schema, union).find(|(_, branch)| get_tag_name(branch) == type_name);
    if exact_match.is_some() {
        return exact_match;
    }
    let mut matches = list_branches(parsed_schema, union)
        .filter(|(_, branch)| branch.name().is_some_and(|name| is_name_of(type_name, name)));
    let first_match = matches.next()?;
    matches.next().is_none().then_some(first_match)
}

/// An untagged value takes the matching branch with the lowest rank: the type that preserves most of it. A type that
/// only some strings match follows `string`, and a type that reinterprets a number as a time follows all numeric types.
pub fn get_branch_rank(branch: &Schema) -> u8 {
    match branch {
        Schema::Enum(_) | Schema::Null | Schema::Int | Schema::Long | Schema::Record(_) => 0,
        Schema::String => 1,
        Schema::Double => 3,
        Schema::Float => 4,
        Schema::Date
        | Schema::TimeMillis
        | Schema::TimeMicros
        | Schema::TimestampMillis
        | Schema::TimestampMicros
        | Schema::TimestampNanos
        | Schema::LocalTimestampMillis
        | Schema::LocalTimestampMicros
        | Schema::LocalTimestampNanos => 5,
        _ => 2,
    }
}
