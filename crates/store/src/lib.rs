//! The state machine of a database: documents, their change order and cursors, in one redb file.
//!
//! Every change is a [`Command`]. [`Store::commit_entry`] applies an [`Entry`] of commands on the caller's thread, and
//! the caller makes it durable in a log. The entry holds the time and the random incarnation id, so the same entries
//! always produce the same state and the same replies. Reads go through a [`Snapshot`].

mod body;
mod codec;
mod command;
mod configuration;
mod dead_letter;
mod document;
mod error;
mod format;
mod maintenance;
mod operation;
mod pending;
mod progress;
mod snapshot;
mod storage;
mod store;
#[cfg(test)]
mod tests;
mod transaction;
mod validation;

pub use body::{Body, MAX_DEPTH, MAX_DOCUMENT_BYTES};
pub use command::{ApplyContext, Command, DEFAULT_MAX_RETAINED_BYTES, Entry, Lease, Reply};
pub use configuration::{Configuration, ConfigurationEffects, CursorEffects, DeleteCancellation};
pub use dead_letter::{DeadLetter, DeadLetterKey, DeadLetterPayload, DeadLetterSelection, DeadLetterSummary, GAP_ID};
pub use document::Document;
pub use error::{Error, Result};
pub use format::FORMAT_VERSION;
pub use format::keys::{BatchId, CollectionId, CursorId, VersionKey};
pub use format::rows::{Progress, RecordDeadLetter, RecordProgress, Scope, StagedBatch, Subscription};
pub use operation::{MAX_ID_BYTES, Operation, WriteResult};
pub use progress::{ChangeOrigin, ReadPosition};
pub use snapshot::Snapshot;
pub use snapshot::backfill::BackfillFilter;
pub use snapshot::changes::Change;
pub use snapshot::cursors::Backlog;
pub use snapshot::documents::CollectionSize;
pub use storage::directory::{TemporaryDirectory, create_private_directory, sync_directory};
pub use storage::file::{DataFile, LogPosition, PRIVATE_FILE_MODE};
pub use store::{EntryLog, Store};
pub use validation::{DocumentVersion, validate_write};
