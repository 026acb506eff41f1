//! Error replies, with the statuses and exception types that RavenDB's clients expect.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use docflume::StoreError;
use docflume_api::{Diagnostic, ErrorCode, ErrorReply};

pub type Result<T, E = Error> = std::result::Result<T, E>;

const AUTHORIZATION_EXCEPTION: &str = "Raven.Client.Exceptions.Security.AuthorizationException";
const BAD_REQUEST_EXCEPTION: &str = "Raven.Client.Exceptions.BadRequestException";
const COLLECTION_MISMATCH_EXCEPTION: &str = "Raven.Client.Exceptions.Documents.DocumentCollectionMismatchException";
const CONCURRENCY_EXCEPTION: &str = "Raven.Client.Exceptions.ConcurrencyException";
const GENERAL_EXCEPTION: &str = "Raven.Client.Exceptions.RavenException";
const MISSING_DATABASE_EXCEPTION: &str = "Raven.Client.Exceptions.Database.DatabaseDoesNotExistException";
const NOT_SUPPORTED_EXCEPTION: &str = "System.NotSupportedException";

#[derive(Debug, Clone, Copy)]
struct HttpMapping {
    status: StatusCode,
    exception_type: &'static str,
}

fn get_http_mapping(code: ErrorCode) -> HttpMapping {
    let (status, exception_type) = match code {
        ErrorCode::InvalidRequest | ErrorCode::InvalidScript => (StatusCode::BAD_REQUEST, BAD_REQUEST_EXCEPTION),
        // The document is an argument of the request, such as the input of a dry run.
        ErrorCode::DocumentNotFound => (StatusCode::BAD_REQUEST, BAD_REQUEST_EXCEPTION),
        ErrorCode::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, BAD_REQUEST_EXCEPTION),
        ErrorCode::Timeout => (StatusCode::REQUEST_TIMEOUT, BAD_REQUEST_EXCEPTION),
        ErrorCode::NotFound => (StatusCode::NOT_FOUND, GENERAL_EXCEPTION),
        ErrorCode::DatabaseNotFound => (StatusCode::SERVICE_UNAVAILABLE, MISSING_DATABASE_EXCEPTION),
        ErrorCode::Conflict => (StatusCode::CONFLICT, CONCURRENCY_EXCEPTION),
        ErrorCode::CollectionMismatch => (StatusCode::BAD_REQUEST, COLLECTION_MISMATCH_EXCEPTION),
        ErrorCode::Forbidden => (StatusCode::FORBIDDEN, AUTHORIZATION_EXCEPTION),
        // RavenDB's clients would read a 404 as an empty result.
        ErrorCode::Unsupported => (StatusCode::BAD_REQUEST, NOT_SUPPORTED_EXCEPTION),
        ErrorCode::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, GENERAL_EXCEPTION),
        // The remaining codes are failures of the server, or of a service that a connector uses.
        _ => (StatusCode::INTERNAL_SERVER_ERROR, GENERAL_EXCEPTION),
    };
    HttpMapping { status, exception_type }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", .reply.message)]
pub struct Error {
    mapping: HttpMapping,
    reply: Box<ErrorReply>,
    /// The value of the `Database-Missing` header.
    missing_database: Option<HeaderValue>,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Diagnostic::new(code, message).into()
    }

    pub fn new_invalid(message: impl ToString) -> Self {
        Self::new(ErrorCode::InvalidRequest, message)
    }

    pub fn new_too_large(message: impl ToString) -> Self {
        Self::new(ErrorCode::TooLarge, message)
    }

    pub fn new_not_found(message: impl ToString) -> Self {
        Self::new(ErrorCode::NotFound, message)
    }

    pub fn new_forbidden(message: impl ToString) -> Self {
        Self::new(ErrorCode::Forbidden, message)
    }

    pub fn new_internal(message: impl ToString) -> Self {
        Self::new(ErrorCode::Internal, message)
    }

    pub fn new_unsupported(feature: impl Display) -> Self {
        Self::new(ErrorCode::Unsupported, format!("Docflume does not support {feature}"))
    }

    pub fn new_database_not_found(name: &str) -> Self {
        let mut error = Self::new(
            ErrorCode::DatabaseNotFound,
            format!("there is no database named '{name}'"),
        );
        error.missing_database = HeaderValue::from_str(name).ok();
        error
    }

    fn from_diagnostic(diagnostic: Diagnostic, mapping: HttpMapping) -> Self {
        let reply = ErrorReply {
            code: diagnostic.code,
            exception_type: mapping.exception_type.into(),
            error: format!("{}: {}", mapping.exception_type, diagnostic.message),
            message: diagnostic.message,
            setting: diagnostic.setting,
            line: diagnostic.line,
            column: diagnostic.column,
            ..ErrorReply::default()
        };
        Self {
            mapping,
            reply: Box::new(reply),
            missing_database: None,
        }
    }

    /// Overrides the status that the error's code maps to.
    pub fn with_status(mut self, status: StatusCode) -> Self {
        self.mapping.status = status;
        self
    }

    /// Returns the error of a bulk insert that has failed with `self` after storing `stored_count` documents.
    pub fn with_stored_count(self, stored_count: u64) -> Self {
        let message = format!("{self}; the first {stored_count} documents were stored");
        let mut error = Self::from_diagnostic(Diagnostic::new(self.get_code(), message), self.mapping);
        error.reply.stored_count = Some(stored_count);
        error
    }

    pub fn get_code(&self) -> ErrorCode {
        self.reply.code
    }

    pub fn get_reply(&self) -> &ErrorReply {
        &self.reply
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = self.mapping.status;
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!("a request failed: {self}");
        }
        let headers = self.missing_database.map(|name| [("Database-Missing", name)]);
        (status, headers, Json(self.reply)).into_response()
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        let mapping = get_http_mapping(diagnostic.code);
        Self::from_diagnostic(diagnostic, mapping)
    }
}

impl From<docflume::Error> for Error {
    fn from(cause: docflume::Error) -> Self {
        let diagnostic = cause.to_diagnostic();
        match cause {
            // A rejected definition is a bad request, even if its code names the service that rejected it.
            docflume::Error::Invalid(_) => {
                Self::from_diagnostic(diagnostic, get_http_mapping(ErrorCode::InvalidRequest))
            }
            docflume::Error::Store(StoreError::Conflict { id, expected, actual }) => {
                let mut error = Self::from(diagnostic);
                error.reply.id = Some(id);
                error.reply.expected_change_vector = expected.to_wire_format().map(String::from);
                error.reply.actual_change_vector = actual.map(String::from);
                error
            }
            // The server does not try to open a locked file again, so a retry cannot succeed.
            docflume::Error::Store(StoreError::InUse) => {
                Self::from(diagnostic).with_status(StatusCode::INTERNAL_SERVER_ERROR)
            }
            _ => Self::from(diagnostic),
        }
    }
}

impl From<StoreError> for Error {
    fn from(cause: StoreError) -> Self {
        docflume::Error::Store(cause).into()
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::new(ErrorCode::Io, cause)
    }
}
