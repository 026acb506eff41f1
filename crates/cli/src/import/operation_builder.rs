//! Converts a row to a put operation, with a document id and a collection.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use docflume_client::Operation;

use super::members::{Members, decode_string, encode_string};

pub struct OperationBuilder {
    /// The value of `--collection`, for every document that names no collection.
    pub collection: Option<String>,
    /// The default of `collection`. It does not apply to a document that was exported without a collection.
    pub file_stem: Option<String>,
    pub id_field: Option<String>,
    pub id_prefix: String,
}

pub struct RowOperation {
    pub operation: Operation,
    pub flags: RowFlags,
}

/// The properties of a row that the report needs once the row is stored.
#[derive(Clone, Copy)]
pub struct RowFlags {
    /// The id is neither generated nor from an export, so another row may have it too.
    pub can_repeat_id: bool,
    pub is_missing_collection: bool,
}

impl OperationBuilder {
    pub fn build_operation(&self, json: &str) -> Result<RowOperation> {
        let members = Members::parse(json)?;
        let mut metadata = members.parse_metadata()?;
        let is_exported = metadata.get("@last-modified").is_some() || metadata.get("@change-vector").is_some();
        let declared_collection = get_text(&metadata, "@collection")?;
        let file_stem = self.file_stem.as_ref().filter(|_| !is_exported);
        let collection = declared_collection.as_ref().or(self.collection.as_ref()).or(file_stem);
        let explicit_id = match &self.id_field {
            Some(id_field) => Some(self.build_id(&members, id_field)?),
            None => get_text(&metadata, "@id")?,
        };
        let flags = RowFlags {
            can_repeat_id: explicit_id.is_some() && (self.id_field.is_some() || !is_exported),
            is_missing_collection: collection.is_none() && !is_exported,
        };
        // The server completes an id that is empty or ends in '/'.
        let id = match (explicit_id, collection) {
            (Some(id), _) => id,
            (None, Some(collection)) => collection.to_lowercase() + "/",
            (None, None) => String::new(),
        };
        let operation = if let Some(collection) = collection
            && declared_collection.is_none()
        {
            let collection_json = encode_string(collection);
            metadata.remove("@collection");
            metadata.push("\"@collection\"", &collection_json);
            Operation::put(id, &members.to_json_with_metadata(&metadata))?
        } else {
            Operation::put(id, json)?
        };
        Ok(RowOperation { operation, flags })
    }

    fn build_id(&self, members: &Members, id_field: &str) -> Result<String> {
        let member_name = resolve_member_name(members, id_field);
        let id = get_text(members, &member_name)?
            .with_context(|| format!("the field '{id_field}' of --id is absent or empty"))?;
        ensure!(
            !id.ends_with(['/', '|']),
            "'{id_field}' is '{id:.64}', but an id cannot end in '/' or '|'"
        );
        Ok(format!("{}{id}", self.id_prefix))
    }
}

/// Returns the name of the member that matches `name` exactly or else case-insensitively, or `name` if none does.
fn resolve_member_name<'a>(members: &Members<'a>, name: &'a str) -> Cow<'a, str> {
    if members.get(name).is_some() {
        return name.into();
    }
    members
        .iter()
        .filter_map(|(name_json, _)| decode_string(name_json))
        .find(|member_name| member_name.eq_ignore_ascii_case(name))
        .unwrap_or(name.into())
}

/// Returns a string's text or a number's digits, or `None` if the member `name` is absent, null or empty.
fn get_text(members: &Members, name: &str) -> Result<Option<String>> {
    let json = match members.get(name) {
        None | Some("null" | "\"\"") => return Ok(None),
        Some(json) => json,
    };
    if json.starts_with(|character: char| character.is_ascii_digit() || character == '-') {
        return Ok(Some(json.into()));
    }
    let text = decode_string(json).with_context(|| format!("'{name}' is {json:.64}; expected a string or a number"))?;
    Ok(Some(text.into_owned()))
}
