//! Conversion between JSON and Avro, which requires a schema registry.

use docflume_api::Diagnostic;

use crate::context::ConnectorContext;
use crate::error::ConnectorError;

/// The Kafka header that identifies the schema of a value, as an alternative to a tag at the start of the value.
pub const VALUE_SCHEMA_HEADER: &str = "__value_schema_id";

/// A magic byte of 0, and a 4-byte schema id.
const ID_TAG_BYTES: usize = 5;
/// A magic byte of 1, and a 16-byte schema GUID.
const GUID_TAG_BYTES: usize = 17;

pub trait CodecProvider: Send + Sync {
    /// Creates the codec of a `context` that has a schema registry. It does not connect yet.
    fn open_codec(&self, context: &ConnectorContext) -> Result<Box<dyn Codec>, Diagnostic>;

    /// Checks, without a registry, that `json` conforms to `schema`.
    fn check_value(&self, schema: &str, json: &str) -> Result<(), Diagnostic>;
}

/// In each method, `schema_header` is the value of the record's header that identifies the schema, if it has one.
pub trait Codec: Send {
    /// Converts `bytes`, which are the `part` of a record of `topic`, to JSON.
    fn decode_to_json(
        &mut self,
        topic: &str,
        part: MessagePart,
        bytes: &[u8],
        schema_header: Option<&[u8]>,
    ) -> Result<String, ConversionError>;

    /// Returns the full name of the schema of `value`, or `None` if that is not a named type.
    fn get_schema_name(
        &mut self,
        topic: &str,
        value: &[u8],
        schema_header: Option<&[u8]>,
    ) -> Result<Option<String>, ConversionError>;

    fn encode_from_json(&mut self, topic: &str, json: &str) -> Result<Vec<u8>, ConversionError>;

    /// Builds an object container file from `values`, which all start with the same schema tag.
    fn build_container_file(&mut self, topic: &str, values: &[&[u8]]) -> Result<Vec<u8>, ConversionError>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MessagePart {
    Key,
    Value,
}

#[derive(Debug, thiserror::Error)]
pub enum ConversionError {
    /// The record is invalid. It becomes a dead letter with this reason.
    #[error("{0}")]
    Record(String),
    /// No record is at fault, so the attempt fails.
    #[error(transparent)]
    Pipeline(#[from] ConnectorError),
}

/// Returns the prefix of an Avro `value` that identifies its schema.
pub fn get_schema_tag(value: &[u8]) -> Option<&[u8]> {
    match value.first()? {
        0 => value.get(..ID_TAG_BYTES),
        1 => value.get(..GUID_TAG_BYTES),
        _ => None,
    }
}
