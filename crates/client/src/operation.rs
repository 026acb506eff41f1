//! The commands of a batch.

use docflume_common::Precondition;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::error::{Error, Result};

/// A put or a delete of one document.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Operation {
    #[serde(rename = "Type")]
    operation_type: OperationType,
    id: String,
    #[serde(rename = "ChangeVector", serialize_with = "serialize_precondition")]
    precondition: Precondition,
    document: Option<Box<RawValue>>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "UPPERCASE")]
enum OperationType {
    Put,
    Delete,
}

impl Operation {
    /// The server replaces an empty `id` with a UUID, and appends a number to an `id` that ends in `/` or `|`.
    pub fn put(id: impl Into<String>, json: &str) -> Result<Self> {
        let document = serde_json::from_str(json)
            .map_err(|error| Error::invalid_argument(format!("the document is not valid JSON: {error}")))?;
        Ok(Self {
            operation_type: OperationType::Put,
            id: id.into(),
            precondition: Precondition::Any,
            document: Some(document),
        })
    }

    pub fn delete(id: impl Into<String>) -> Self {
        Self {
            operation_type: OperationType::Delete,
            id: id.into(),
            precondition: Precondition::Any,
            document: None,
        }
    }

    /// Makes the whole batch fail with a conflict unless the document satisfies `precondition`.
    pub fn with_precondition(mut self, precondition: Precondition) -> Self {
        self.precondition = precondition;
        self
    }
}

fn serialize_precondition<S: Serializer>(precondition: &Precondition, serializer: S) -> Result<S::Ok, S::Error> {
    precondition.to_wire_format().serialize(serializer)
}
