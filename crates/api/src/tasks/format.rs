//! The encodings of a task's input and output.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::choice::choice;

choice! {
    /// The encoding of a record's value.
    Format {
        #[default]
        Json,
        /// A script receives and emits bytes as `{ Text }` or `{ Base64 }`.
        Bytes,
        /// Avro in Confluent's wire format.
        Avro,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default, deny_unknown_fields)]
pub struct Formats {
    /// The default is `Json` from Kafka, and `Bytes` from files and Kinesis.
    pub input: Option<Format>,
    /// The default is `Json` from a script, and otherwise the input format.
    pub output: Option<Format>,
    /// The name of a `SchemaRegistry` connection string, which Avro requires.
    pub schema_registry: Option<String>,
    /// The Avro schema of the output. The default is the latest schema of the subject `<topic>-value`.
    #[serde(deserialize_with = "deserialize_schema")]
    pub schema: Option<String>,
    /// If true, `Schema` is looked up in the registry and never registered.
    pub look_up_only: bool,
}

impl Formats {
    pub fn for_input(input: Format) -> Self {
        Self {
            input: Some(input),
            ..Self::default()
        }
    }

    pub fn for_output(output: Format) -> Self {
        Self {
            output: Some(output),
            ..Self::default()
        }
    }

    pub fn with_registry(self, connection_string_name: impl Into<String>) -> Self {
        Self {
            schema_registry: Some(connection_string_name.into()),
            ..self
        }
    }

    pub fn with_schema(self, schema: impl Into<String>) -> Self {
        Self {
            schema: Some(schema.into()),
            ..self
        }
    }
}

/// Accepts a schema as inline JSON as well as in a string.
fn deserialize_schema<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Null => None,
        Value::String(schema) => Some(schema),
        inline_schema => Some(inline_schema.to_string()),
    })
}
