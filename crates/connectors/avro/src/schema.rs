//! Parses every schema that a registry accepts. The library is stricter about defaults and names, although neither is
//! part of the binary encoding.

use std::collections::HashMap;
use std::sync::Once;

use apache_avro::schema::{Name, RecordField, ResolvedSchema};
use apache_avro::validator::{
    self, EnumSymbolNameValidator, RecordFieldNameValidator, SchemaNameValidator, SchemaNamespaceValidator,
};
use apache_avro::{AvroResult, Schema};
use serde_json::{Map, Value as JsonValue, json};

/// The maximum nesting depth of a value.
pub const MAX_DEPTH: usize = 64;
/// A parsed schema has each `default` under this name, which the library does not validate.
const UNVALIDATED_DEFAULT: &str = "docflume.default";

#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Avro(#[from] apache_avro::Error),
}

/// A schema whose references to other schemas are inlined, and the named types that it defines.
pub struct ParsedSchema {
    pub root: Schema,
    named_types: HashMap<Name, Schema>,
}

impl ParsedSchema {
    /// `references` are the schemas that `text` refers to, each after those that it refers to itself.
    pub fn parse(text: &str, references: &[String]) -> Result<Self, SchemaError> {
        install_name_validators();
        let json = parse_json(text)?;
        let references: Vec<_> = references
            .iter()
            .map(|text| parse_json(text))
            .collect::<Result<_, _>>()?;
        let root = if references.is_empty() {
            Schema::parse(json)?
        } else {
            inline_references(&json, &references)?
        };
        let named_types = collect_named_types(&root)?;
        Ok(Self { root, named_types })
    }

    /// Returns the definition of the type that `schema` names, or else `schema` itself.
    pub fn resolve_reference<'a>(&'a self, schema: &'a Schema) -> &'a Schema {
        match schema {
            Schema::Ref { name } => self.named_types.get(name).unwrap_or(schema),
            _ => schema,
        }
    }

    /// Returns the text of the schema, with its references inlined.
    pub fn to_json(&self) -> serde_json::Result<String> {
        let mut json = serde_json::to_value(&self.root)?;
        visit_objects(&mut json, |object| {
            rename_attribute(object, UNVALIDATED_DEFAULT, "default")
        });
        Ok(json.to_string())
    }
}

pub fn get_default(field: &RecordField) -> Option<&JsonValue> {
    field.custom_attributes.get(UNVALIDATED_DEFAULT)
}

fn parse_json(text: &str) -> serde_json::Result<JsonValue> {
    let mut json = serde_json::from_str(text)?;
    visit_objects(&mut json, |object| {
        rename_attribute(object, "default", UNVALIDATED_DEFAULT);
        object.retain(|name, value| name != "doc" || value.is_string());
    });
    Ok(json)
}

/// The references become the fields of one record, so that the library parses them in order and `json` can also refer
/// to the types that are nested in them.
fn inline_references(json: &JsonValue, references: &[JsonValue]) -> AvroResult<Schema> {
    let fields = references
        .iter()
        .enumerate()
        .map(|(index, schema)| json!({ "name": format!("f{index}"), "type": schema }));
    let wrapper = json!({ "type": "record", "name": "DocflumeReferences", "fields": Vec::from_iter(fields) });
    let (mut schema, mut parsed) = Schema::parse_str_with_list(&json.to_string(), [wrapper.to_string()])?;
    let wrapper = &mut parsed[0];
    // Two references may define the same type. This keeps the first definition.
    wrapper.denormalize(&[])?;
    schema.denormalize(&Vec::from_iter(collect_named_types(wrapper)?.into_values()))?;
    Ok(schema)
}

fn collect_named_types(schema: &Schema) -> AvroResult<HashMap<Name, Schema>> {
    let resolved = ResolvedSchema::new(schema)?;
    Ok(resolved
        .get_names()
        .iter()
        .map(|(name, schema)| (name.clone(), (*schema).clone()))
        .collect())
}

/// Calls `visit` for each type and each field in `json`, but not for the contents of a default.
fn visit_objects(json: &mut JsonValue, visit: fn(&mut Map<String, JsonValue>)) {
    match json {
        JsonValue::Array(elements) => {
            for element in elements {
                visit_objects(element, visit);
            }
        }
        JsonValue::Object(object) => {
            visit(object);
            for attribute in ["type", "items", "values", "fields"] {
                if let Some(child) = object.get_mut(attribute) {
                    visit_objects(child, visit);
                }
            }
        }
        _ => {}
    }
}

fn rename_attribute(object: &mut Map<String, JsonValue>, old_name: &str, new_name: &str) {
    if let Some(value) = object.remove(old_name) {
        object.insert(new_name.into(), value);
    }
}

/// The validators are global. A program that has already installed its own keeps them.
fn install_name_validators() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let _ = validator::set_schema_name_validator(Box::new(PermissiveValidator));
        let _ = validator::set_schema_namespace_validator(Box::new(PermissiveValidator));
        let _ = validator::set_enum_symbol_name_validator(Box::new(PermissiveValidator));
        let _ = validator::set_record_field_name_validator(Box::new(PermissiveValidator));
    });
}

/// Leaves the validation of names to the registry. Confluent's accepts Unicode letters, and `-` in a namespace.
struct PermissiveValidator;

impl SchemaNameValidator for PermissiveValidator {
    /// Returns the index at which the name follows the namespace.
    fn validate(&self, full_name: &str) -> AvroResult<usize> {
        Ok(full_name.rfind('.').map_or(0, |index| index + 1))
    }
}

impl SchemaNamespaceValidator for PermissiveValidator {
    fn validate(&self, _namespace: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl EnumSymbolNameValidator for PermissiveValidator {
    fn validate(&self, _symbol: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl RecordFieldNameValidator for PermissiveValidator {
    fn validate(&self, _field_name: &str) -> AvroResult<()> {
        Ok(())
    }
}
