//! The errors of the client.

use docflume_api::{Diagnostic, ErrorCode, ErrorReply};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server replied with an error. If `status` is below 500, the request changed nothing.
    #[error("{}", .reply.message)]
    Rejected { status: u16, reply: Box<ErrorReply> },
    /// No complete, valid reply arrived. A write may or may not have been applied.
    #[error("{0}")]
    Transport(String),
    /// The client itself found an argument invalid, or found no item of that name or id. Nothing was changed.
    #[error("{}", .0.message)]
    Invalid(Diagnostic),
}

impl Error {
    /// Returns the stable code of the error. A transport error has [`ErrorCode::Unavailable`].
    pub fn get_code(&self) -> ErrorCode {
        match self {
            Self::Rejected { reply, .. } => reply.code,
            Self::Transport(_) => ErrorCode::Unavailable,
            Self::Invalid(diagnostic) => diagnostic.code,
        }
    }

    /// Returns true if a document, task or connection string was not at the expected version, or if a database
    /// already exists.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Rejected { status, .. } if *status == reqwest::StatusCode::CONFLICT)
    }

    pub(crate) fn invalid_argument(message: String) -> Self {
        Self::Invalid(Diagnostic::new(ErrorCode::InvalidRequest, message))
    }

    pub(crate) fn not_found(message: String) -> Self {
        Self::Invalid(Diagnostic::new(ErrorCode::NotFound, message))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let mut root_cause: &dyn std::error::Error = &error;
        while let Some(source) = root_cause.source() {
            root_cause = source;
        }
        let server = match error.url() {
            Some(url) => url.origin().ascii_serialization(),
            None => "the server".into(),
        };
        Self::Transport(format!("the request to {server} failed: {root_cause}"))
    }
}
