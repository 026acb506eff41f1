//! Errors as users and clients see them: a stable code for programs, and a message for people.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The class of an error. Codes keep their names and meanings in later releases, whereas messages may be reworded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub enum ErrorCode {
    /// A request, document or definition is invalid.
    InvalidRequest,
    /// A script does not compile.
    InvalidScript,
    /// The input exceeds a size limit.
    TooLarge,
    /// A task, script, connection string or other named resource does not exist.
    NotFound,
    DocumentNotFound,
    DatabaseNotFound,
    /// A document, task, connection string or database is not in the expected state.
    Conflict,
    /// A put would move a document to another collection.
    CollectionMismatch,
    /// The client is not authenticated, or its role does not allow the request.
    Forbidden,
    /// Docflume, or this build of it, does not have the feature.
    Unsupported,
    /// The database is closed, locked or overloaded. The request can be retried.
    Unavailable,
    Timeout,
    /// The operating system reported an error. A write may or may not have been stored.
    Io,
    /// Stored data fails its checksum or does not decode.
    Corrupted,
    /// The database file was written by a later release.
    NewerFormat,
    /// A bug in Docflume.
    Internal,
    /// A record is invalid, and the task's `ErrorPolicy` does not park it.
    BadRecord,
    KafkaUnreachable,
    KafkaTls,
    KafkaAuthentication,
    /// An ACL is missing.
    KafkaAuthorization,
    KafkaTopicMissing,
    /// Another producer uses the transactional ID.
    KafkaProducerFenced,
    /// Any other error from Kafka.
    KafkaError,
    SchemaRegistryError,
    /// An error from the service of a connector, such as Kinesis, Cassandra or a bucket.
    ServiceError,
    /// A task's local directory is not allowed or not accessible.
    DirectoryError,
    /// The reply has no code, or one that was added in a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

/// An error for a user to read, with the location of its cause if that is in a definition.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub code: ErrorCode,
    pub message: String,
    /// The JSON key of the invalid setting, such as `Folder` or `Format.Schema`.
    pub setting: Option<String>,
    /// The line in a script or in the value of `setting`, counted from 1.
    pub line: Option<u32>,
    /// The column in `line`, counted from 1.
    pub column: Option<u32>,
}

impl Diagnostic {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Self {
            code,
            message: message.to_string(),
            setting: None,
            line: None,
            column: None,
        }
    }

    /// Creates a diagnostic with the code [`ErrorCode::InvalidRequest`].
    pub fn new_invalid(message: impl ToString) -> Self {
        Self::new(ErrorCode::InvalidRequest, message)
    }

    pub fn with_setting(self, setting: impl Into<String>) -> Self {
        Self {
            setting: Some(setting.into()),
            ..self
        }
    }

    pub fn with_line(self, line: u32) -> Self {
        Self {
            line: Some(line),
            ..self
        }
    }

    pub fn with_column(self, column: u32) -> Self {
        Self {
            column: Some(column),
            ..self
        }
    }
}

/// The body of every error response.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct ErrorReply {
    pub code: ErrorCode,
    /// The exception that RavenDB's clients throw.
    #[serde(rename = "Type")]
    pub exception_type: String,
    pub message: String,
    /// `Type` and `Message` in one string, which RavenDB's clients display.
    pub error: String,
    /// The JSON key of the invalid setting in a definition, such as `Folder` or `Format.Schema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
    /// The line of the error in a script or in the value of `Setting`, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The id of the document, in a conflict.
    pub id: Option<String>,
    pub expected_change_vector: Option<String>,
    pub actual_change_vector: Option<String>,
    /// The number of documents that a failed bulk insert has stored.
    #[serde(rename = "Stored", skip_serializing_if = "Option::is_none")]
    pub stored_count: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_or_unrecognized_code_decodes_as_unknown() {
        let decode_code = |json| serde_json::from_str::<ErrorReply>(json).unwrap().code;
        assert_eq!(decode_code(r#"{"Code": "Conflict"}"#), ErrorCode::Conflict);
        assert_eq!(decode_code(r#"{"Code": "AddedLater"}"#), ErrorCode::Unknown);
        assert_eq!(decode_code("{}"), ErrorCode::Unknown);
    }
}
