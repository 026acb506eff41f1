//! The errors that end an attempt, and the retry policy of each.

use std::time::Duration;

use docflume_api::{Diagnostic, ErrorCode};
use docflume_connector::ConnectorError;
use docflume_script::HostError;
use docflume_store::Error as StoreError;

pub type Result<T, E = PipelineError> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum PipelineError {
    #[error(transparent)]
    Connector(#[from] ConnectorError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The script could not be run, through no fault of its own or of its input.
    #[error(transparent)]
    ScriptHost(#[from] HostError),
    /// The script does not compile, or its connector or codec cannot be created.
    #[error(transparent)]
    Setup(#[from] Diagnostic),
    #[error("internal error: {0}")]
    Internal(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetryPolicy {
    /// The error is not reported, and the next attempt starts at once.
    Immediate,
    /// The next attempt starts after an exponential backoff.
    Backoff,
    After(Duration),
    /// The script stops until its task is saved or enabled.
    Never,
}

impl PipelineError {
    pub(crate) fn get_retry_policy(&self) -> RetryPolicy {
        match self {
            Self::Connector(ConnectorError::Cancelled | ConnectorError::Rejected(_)) => RetryPolicy::Immediate,
            Self::Connector(ConnectorError::Transient { retry_after, .. }) => {
                retry_after.map_or(RetryPolicy::Backoff, RetryPolicy::After)
            }
            Self::Connector(ConnectorError::Fatal(_))
            | Self::Store(
                StoreError::Corrupted(_)
                | StoreError::NewerFormat(_)
                | StoreError::Invalid(_)
                | StoreError::TooLarge(_)
                | StoreError::StaleLease { .. },
            ) => RetryPolicy::Never,
            Self::Setup(diagnostic) if diagnostic.code == ErrorCode::Unsupported => RetryPolicy::Never,
            // A compilation can time out under load, and a client can overwrite a corrupted document that a script
            // reads.
            Self::Store(_) | Self::ScriptHost(_) | Self::Setup(_) | Self::Internal(_) => RetryPolicy::Backoff,
        }
    }

    pub fn into_diagnostic(self) -> Diagnostic {
        match self {
            Self::Connector(error) => error.into_diagnostic(),
            Self::Store(error) => describe_store_error(&error),
            Self::Setup(diagnostic) => diagnostic,
            Self::ScriptHost(HostError::CorruptedDocument(_)) => Diagnostic::new(ErrorCode::Corrupted, self),
            Self::ScriptHost(_) => Diagnostic::new(ErrorCode::Io, self),
            Self::Internal(_) => Diagnostic::new(ErrorCode::Internal, self),
        }
    }
}

/// Lets an error pass through a connector with its retry policy unchanged.
impl From<PipelineError> for ConnectorError {
    fn from(error: PipelineError) -> Self {
        match error {
            PipelineError::Connector(error) => error,
            _ if error.get_retry_policy() == RetryPolicy::Never => Self::Fatal(error.into_diagnostic()),
            _ => Self::from_transient(error.into_diagnostic()),
        }
    }
}

pub fn describe_store_error(error: &StoreError) -> Diagnostic {
    let code = match error {
        StoreError::Invalid(_) => ErrorCode::InvalidRequest,
        StoreError::TooLarge(_) => ErrorCode::TooLarge,
        StoreError::Conflict { .. } | StoreError::StaleLease { .. } | StoreError::StaleConfiguration => {
            ErrorCode::Conflict
        }
        StoreError::CollectionMismatch { .. } => ErrorCode::CollectionMismatch,
        StoreError::Io { .. } => ErrorCode::Io,
        StoreError::Corrupted(_) => ErrorCode::Corrupted,
        StoreError::NewerFormat(_) => ErrorCode::NewerFormat,
        StoreError::QueueFull { .. } | StoreError::InUse | StoreError::Closed => ErrorCode::Unavailable,
        StoreError::Internal(_)
        | StoreError::UnknownCursor { .. }
        | StoreError::UnconfirmedBatch { .. }
        | StoreError::StaleBatch { .. } => ErrorCode::Internal,
    };
    Diagnostic::new(code, error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_store_errors_that_a_retry_cannot_fix_stop_a_script() {
        let cases = [
            (StoreError::Corrupted("checksum".into()), RetryPolicy::Never),
            (StoreError::Invalid("id".into()), RetryPolicy::Never),
            (std::io::Error::other("disk").into(), RetryPolicy::Backoff),
            (StoreError::UnconfirmedBatch { cursor_id: 1 }, RetryPolicy::Backoff),
            (StoreError::StaleBatch { cursor_id: 1 }, RetryPolicy::Backoff),
            (StoreError::StaleLease { cursor_id: 1 }, RetryPolicy::Never),
            (StoreError::QueueFull { limit_bytes: 1 }, RetryPolicy::Backoff),
        ];
        for (store_error, expected) in cases {
            let error = PipelineError::from(store_error);
            assert_eq!(error.get_retry_policy(), expected, "{error}");
            let passed_through_connector = PipelineError::from(ConnectorError::from(error));
            assert_eq!(passed_through_connector.get_retry_policy(), expected);
        }
    }
}
