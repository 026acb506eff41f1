//! The error type of the library.

use docflume_api::{Diagnostic, ErrorCode};
use docflume_pipeline::{PipelineError, describe_store_error};
use docflume_store::Error as StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A definition or an argument is invalid. Nothing was changed.
    #[error(transparent)]
    Invalid(#[from] Diagnostic),
    /// The task, script or connection string does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The task, connection string or dead letter is not in the expected state. Nothing was changed.
    #[error("{0}")]
    Conflict(String),
    /// The operating system could not provide a directory, a thread or a process. A retry may succeed.
    #[error("{0}")]
    Io(String),
    /// A bug in Docflume.
    #[error("{0}")]
    Internal(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Error {
    /// Returns the message with its stable [`ErrorCode`].
    pub fn to_diagnostic(&self) -> Diagnostic {
        match self {
            Self::Invalid(diagnostic) => diagnostic.clone(),
            Self::NotFound(message) => Diagnostic::new(ErrorCode::NotFound, message),
            Self::Conflict(message) => Diagnostic::new(ErrorCode::Conflict, message),
            Self::Io(message) => Diagnostic::new(ErrorCode::Io, message),
            Self::Internal(message) => Diagnostic::new(ErrorCode::Internal, message),
            Self::Store(error) => describe_store_error(error),
        }
    }

    pub(crate) fn new_invalid(message: impl ToString) -> Self {
        Self::Invalid(Diagnostic::new_invalid(message))
    }
}

impl From<PipelineError> for Error {
    fn from(error: PipelineError) -> Self {
        match error {
            PipelineError::Store(error) => Self::Store(error),
            PipelineError::Setup(diagnostic) => Self::Invalid(diagnostic),
            PipelineError::ScriptHost(_) => Self::Io(error.to_string()),
            PipelineError::Connector(_) | PipelineError::Internal(_) => Self::Internal(error.to_string()),
        }
    }
}
