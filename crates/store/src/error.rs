//! The errors of the store, and the classification of redb's errors.

use std::convert::Infallible;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use docflume_common::{ChangeVector, Precondition};
use postcard::{DeserializerError, SerializerError, UnexpectedEnd};

use crate::format::FORMAT_VERSION;
use crate::format::keys::CursorId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The input is invalid. Nothing was written.
    #[error("{0}")]
    Invalid(String),
    /// The input exceeds a size limit. Nothing was written.
    #[error("{0}")]
    TooLarge(String),
    /// A precondition does not hold. `actual` is `None` if the document does not exist. Nothing was written.
    #[error("document '{id}' {}", describe_conflict(.expected, .actual.as_ref()))]
    Conflict {
        id: String,
        expected: Precondition,
        actual: Option<ChangeVector>,
    },
    /// A put names a different collection than the stored document. Nothing was written.
    #[error("document '{id}' is in the collection '{current}' and cannot move to '{requested}': delete it first")]
    CollectionMismatch {
        id: String,
        current: String,
        requested: String,
    },
    #[error("cursor {cursor_id} does not exist")]
    UnknownCursor { cursor_id: CursorId },
    #[error("cannot stage a batch: cursor {cursor_id} has an unconfirmed batch")]
    UnconfirmedBatch { cursor_id: CursorId },
    #[error("cursor {cursor_id} has been reset, or claimed by another owner")]
    StaleLease { cursor_id: CursorId },
    #[error("the staged batch of cursor {cursor_id} has another id than the command names")]
    StaleBatch { cursor_id: CursorId },
    #[error("the tasks or connection strings were changed concurrently: try again")]
    StaleConfiguration,
    /// A read or a write failed. A failed write may or may not have been stored. Retrying is safe.
    #[error("storage I/O failed: {message}")]
    Io { kind: io::ErrorKind, message: String },
    /// A panic or a violated invariant. A write that fails with this error may or may not have been stored.
    #[error("internal error in the store: {0}")]
    Internal(String),
    /// The queued commands have reached `limit_bytes`. Nothing was written.
    #[error("the write queue is full: it has reached its limit of {limit_bytes} bytes")]
    QueueFull { limit_bytes: usize },
    /// Stored data fails its checksum, does not decode or is inconsistent.
    #[error("the database file is corrupted ({0}); restore it from a backup")]
    Corrupted(String),
    #[error("the database file has format version {0}, newer than this release's {FORMAT_VERSION}: upgrade Docflume")]
    NewerFormat(u32),
    #[error("the database is already open, in this process or in another")]
    InUse,
    #[error("the database is closed")]
    Closed,
}

impl Error {
    /// Returns whether a command was rejected before it changed anything, so that the rest of its group can commit.
    pub(crate) fn is_rejection(&self) -> bool {
        matches!(
            self,
            Self::Invalid(_)
                | Self::TooLarge(_)
                | Self::Conflict { .. }
                | Self::CollectionMismatch { .. }
                | Self::UnknownCursor { .. }
                | Self::UnconfirmedBatch { .. }
                | Self::StaleLease { .. }
                | Self::StaleBatch { .. }
                | Self::StaleConfiguration
        )
    }

    pub(crate) fn from_backend_error(error: &redb::BackendError) -> Self {
        match error {
            redb::BackendError::Io(io_error) => Self::from_io_error(io_error),
            _ => Self::Io {
                kind: io::ErrorKind::Other,
                message: error.to_string(),
            },
        }
    }

    fn from_io_error(error: &io::Error) -> Self {
        Self::Io {
            kind: error.kind(),
            message: error.to_string(),
        }
    }
}

fn describe_conflict(expected: &Precondition, actual: Option<&ChangeVector>) -> String {
    match (expected, actual) {
        (Precondition::Matches(expected), Some(actual)) => {
            format!("has the change vector {actual}, but {expected} was expected")
        }
        (Precondition::Matches(expected), None) => {
            format!("does not exist, but the change vector {expected} was expected")
        }
        (_, Some(actual)) => format!("was expected to be new, but has the change vector {actual}"),
        (_, None) => "does not exist".into(),
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::from_io_error(&error)
    }
}

impl From<redb::BackendError> for Error {
    fn from(error: redb::BackendError) -> Self {
        Self::from_backend_error(&error)
    }
}

impl From<redb::Error> for Error {
    fn from(error: redb::Error) -> Self {
        match error {
            redb::Error::Corrupted(cause) => Self::Corrupted(cause),
            redb::Error::TableDoesNotExist(table) => Self::Corrupted(format!("the table '{table}' is missing")),
            redb::Error::Io(io_error) => io_error.into(),
            redb::Error::Backend(_) | redb::Error::PreviousIo | redb::Error::Unsupported => Self::Io {
                kind: io::ErrorKind::Other,
                message: error.to_string(),
            },
            _ => Self::Internal(error.to_string()),
        }
    }
}

macro_rules! convert_through_redb_error {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                redb::Error::from(error).into()
            }
        }
    )*};
}

convert_through_redb_error!(
    redb::CommitError,
    redb::CompactionError,
    redb::DatabaseError,
    redb::SetDurabilityError,
    redb::StorageError,
    redb::TableError,
    redb::TransactionError
);

impl From<DeserializerError<UnexpectedEnd, Infallible>> for Error {
    fn from(error: DeserializerError<UnexpectedEnd, Infallible>) -> Self {
        Self::Corrupted(format!("cannot decode a row: {error}"))
    }
}

impl From<SerializerError<Infallible, Infallible>> for Error {
    fn from(error: SerializerError<Infallible, Infallible>) -> Self {
        Self::Internal(format!("cannot encode a row: {error}"))
    }
}

pub fn build_dangling_index_error() -> Error {
    Error::Corrupted("an index entry refers to a missing row".into())
}

/// Runs `operation`, and converts a panic into [`Error::Internal`] with the panic's message.
pub fn catch_storage_panic<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    let payload = match catch_unwind(AssertUnwindSafe(operation)) {
        Ok(result) => return result,
        Err(payload) => payload,
    };
    let formatted_message = payload.downcast_ref::<String>().map(String::as_str);
    let literal_message = payload.downcast_ref::<&str>().copied();
    let message = formatted_message
        .or(literal_message)
        .unwrap_or("panic without a message");
    Err(Error::Internal(message.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redb_errors_are_classified_as_io_corruption_or_internal() {
        let io_error = redb::Error::Io(io::Error::new(io::ErrorKind::StorageFull, "disk full"));
        let expected = Error::Io {
            kind: io::ErrorKind::StorageFull,
            message: "disk full".into(),
        };
        assert_eq!(Error::from(io_error), expected);
        assert!(matches!(redb::Error::PreviousIo.into(), Error::Io { .. }));
        assert!(matches!(
            redb::Error::Corrupted("page".into()).into(),
            Error::Corrupted(_)
        ));
        assert!(matches!(redb::Error::TransactionPoisoned.into(), Error::Internal(_)));
    }
}
