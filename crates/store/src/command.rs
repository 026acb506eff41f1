//! The input and the output of the state machine.

use chrono::{DateTime, Utc};
use docflume_common::Precondition;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::codec::decode_row;
use crate::configuration::Configuration;
use crate::dead_letter::DeadLetterKey;
use crate::error::{Error, Result};
use crate::format::keys::{BatchId, CursorId, VersionKey};
use crate::format::rows::{CursorRow, RecordProgress, StagedBatch};
use crate::operation::{Operation, WriteResult};

/// The estimated size of a command that has no operations.
const CONTROL_COMMAND_BYTES: usize = 1024;

pub const DEFAULT_MAX_RETAINED_BYTES: u64 = 10 << 30;

/// One entry of the log. The state of a database is a function of its sequence of entries.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub context: ApplyContext,
    pub commands: Vec<Command>,
}

impl Entry {
    pub fn estimate_size_bytes(&self) -> usize {
        self.commands.iter().map(Command::estimate_size_bytes).sum()
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.estimate_size_bytes());
        postcard::to_extend(self, &mut bytes)?;
        Ok(bytes)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        decode_row(bytes)
    }
}

/// The inputs of an entry that come from outside its commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApplyContext {
    /// The commit time. The store truncates it to microseconds.
    #[serde(with = "chrono::serde::ts_microseconds")]
    pub now: DateTime<Utc>,
    /// The UUID in new change vectors. It must differ for each opening of the file, because etags repeat after an older
    /// backup is restored.
    pub incarnation_id: Uuid,
    /// If the superseded versions that cursors still need exceed this size, the oldest are removed.
    pub max_retained_bytes: u64,
}

/// The right to change the progress of a cursor. It ends with the next [`Command::Claim`] or reset of that cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub cursor_id: CursorId,
    pub epoch: u64,
}

impl Lease {
    /// `cursor` is the row of `self.cursor_id`, if it exists.
    pub(crate) fn check(self, cursor: Option<&CursorRow>) -> Result<()> {
        let cursor_id = self.cursor_id;
        if cursor.ok_or(Error::UnknownCursor { cursor_id })?.epoch != self.epoch {
            return Err(Error::StaleLease { cursor_id });
        }
        Ok(())
    }
}

/// A change to a database.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Command {
    /// Sets the id of the database, unless it has one.
    AssignId(Uuid),
    /// Applies the operations as one transaction.
    Write(Vec<Operation>),
    /// Like `Write`, but a repetition of `request_id` within an hour changes nothing, and returns the first reply.
    WriteOnce {
        request_id: String,
        operations: Vec<Operation>,
    },
    /// Applies all of the operations or none, but cursors see each as a transaction of its own.
    Import(Vec<Operation>),
    /// Replaces the settings and the set of cursors. Each entry, starting with this one, removes a bounded number of
    /// the rows that become obsolete.
    Configure(Configuration),
    /// Causes an entry, and therefore the next step of a pending cleanup.
    ContinueCleanup,
    /// Starts a new epoch of the cursor.
    Claim(CursorId),
    /// Applies `operations` as one transaction, and advances the cursor by `progress`. It is rejected unless the
    /// precondition of each document id in `read_set` holds.
    Ingest {
        lease: Lease,
        read_set: Vec<(String, Precondition)>,
        operations: Vec<Operation>,
        progress: RecordProgress,
    },
    /// Stores a batch before its delivery. It is rejected if the cursor already has a staged batch.
    Stage(Lease, StagedBatch),
    /// Replaces the staged batch.
    Restage(Lease, StagedBatch),
    /// Applies the progress of the staged batch, which has been delivered.
    Confirm(Lease, BatchId),
    /// Removes the staged batch, which has not been delivered.
    Discard(Lease, BatchId),
    /// Appends dead letters to the cursor's retry queue.
    RetryDeadLetters(CursorId, Vec<DeadLetterKey>),
    /// Removes dead letters and cancels their retries, so the cursor's reader must be stopped. Their documents stay in
    /// the database.
    DiscardDeadLetters(CursorId, Vec<DeadLetterKey>),
    /// Adds versions to the cursor's backfill queue. A reader that is running may already have passed some of them.
    Backfill(CursorId, Vec<VersionKey>),
    /// Raises the timestamp mark to this time in Unix microseconds, unless it is higher. The mark is an upper bound on
    /// the write timestamps that tasks have used, and no reset lowers it.
    RaiseTimestampMark(i64),
}

impl Command {
    /// Estimates the number of bytes that applying the command writes.
    pub fn estimate_size_bytes(&self) -> usize {
        match self {
            Self::Write(operations) | Self::WriteOnce { operations, .. } | Self::Import(operations) => {
                estimate_operations_bytes(operations)
            }
            Self::Ingest {
                operations, progress, ..
            } => estimate_operations_bytes(operations) + progress.estimate_size_bytes(),
            Self::Configure(configuration) => CONTROL_COMMAND_BYTES + configuration.settings.len(),
            Self::Stage(_, batch) | Self::Restage(_, batch) => {
                CONTROL_COMMAND_BYTES + batch.progress.estimate_size_bytes()
            }
            _ => CONTROL_COMMAND_BYTES,
        }
    }
}

fn estimate_operations_bytes(operations: &[Operation]) -> usize {
    operations.iter().map(Operation::estimate_size_bytes).sum()
}

/// The result of an applied command.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// For `Write`, `WriteOnce` and `Import`, the result of each operation.
    pub write_results: Vec<WriteResult>,
    /// For `RetryDeadLetters`, `DiscardDeadLetters` and `Backfill`, the number of keys that the command applied to.
    pub affected_count: usize,
    /// For `Claim`, the new epoch.
    pub epoch: u64,
}
