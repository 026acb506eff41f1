//! The errors of sources and destinations. The variant selects the retry policy.

use std::error::Error;
use std::time::Duration;

use docflume_api::{Diagnostic, ErrorCode};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConnectorError {
    /// The destination has aborted the batch, and is ready to receive it again without the rejected items. The list
    /// may be empty.
    #[error("the destination has rejected {} item(s)", .0.len())]
    Rejected(Vec<Rejection>),
    /// No item is at fault. The pipeline reconnects after `retry_after`, or else after an exponential backoff.
    #[error("{diagnostic}")]
    Transient {
        diagnostic: Diagnostic,
        retry_after: Option<Duration>,
    },
    /// A retry would fail again. The script stops until its task is saved or enabled.
    #[error("{0}")]
    Fatal(Diagnostic),
    /// The attempt has ended without an error, usually because of a shutdown request.
    #[error("the task was stopped")]
    Cancelled,
}

/// An item that the destination cannot deliver. It becomes a dead letter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    /// The index of the item in its batch.
    pub item_index: usize,
    pub reason: String,
}

impl ConnectorError {
    pub fn new_transient(code: ErrorCode, message: impl ToString) -> Self {
        Self::from_transient(Diagnostic::new(code, message))
    }

    pub fn new_fatal(code: ErrorCode, message: impl ToString) -> Self {
        Self::Fatal(Diagnostic::new(code, message))
    }

    pub fn from_transient(diagnostic: Diagnostic) -> Self {
        Self::Transient {
            diagnostic,
            retry_after: None,
        }
    }

    pub fn into_diagnostic(self) -> Diagnostic {
        match self {
            Self::Transient { diagnostic, .. } | Self::Fatal(diagnostic) => diagnostic,
            Self::Rejected(_) => Diagnostic::new(ErrorCode::BadRecord, self),
            Self::Cancelled => Diagnostic::new(ErrorCode::Unavailable, self),
        }
    }
}

/// Formats `error` followed by its sources, which often hold the actual cause, such as "connection refused".
pub fn format_error_chain(error: &dyn Error) -> String {
    let mut message = error.to_string();
    for source in std::iter::successors(error.source(), |source| Error::source(*source)) {
        let source_message = source.to_string();
        // Many errors already include their source in their own message.
        if !message.contains(&source_message) {
            message = format!("{message}: {source_message}");
        }
    }
    message
}
