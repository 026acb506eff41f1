//! Commits each group of commands to the log and to the store, and writes checkpoints.
//!
//! The header of the data file names a log only from a write until the database has been idle, or is closed. Each such
//! period has a log with a new id. The order of the steps keeps one invariant across crashes and failed writes: if the
//! header names a log, that log is in the log file, and otherwise the data file contains every acknowledged entry.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{panic, thread};

use chrono::Utc;
use docflume_log::{ALLOCATION_BYTES, Log, LogDisk, PendingEntry, QueueError, StateMachine};
use docflume_store::{
    ApplyContext, Command, DEFAULT_MAX_RETAINED_BYTES, DataFile, Entry, Error, Reply, Result, Snapshot, Store,
};
use parking_lot::Mutex;
use uuid::Uuid;

use super::shared_log::SharedLog;

/// From this size on, a second thread writes an entry to the log while the store applies it.
const MIN_OVERLAPPED_ENTRY_BYTES: usize = 512 << 10;
/// A failed checkpoint of an idle database is repeated after this many idle timeouts.
const IDLE_RETRY_TIMEOUT_COUNT: u32 = 5;

/// Decides when the data file is synced, so that the log can reuse its space.
#[derive(Debug, Clone, Copy)]
pub struct CheckpointPolicy {
    /// Bounds the size of the log file, apart from its last entry.
    pub max_log_bytes: u64,
    /// Bounds the time spent applying the entries of the log, and therefore the time of a replay.
    pub max_apply_time: Duration,
    /// The time after the last write at which the data file becomes the whole database.
    pub idle_timeout: Duration,
}

impl Default for CheckpointPolicy {
    fn default() -> Self {
        Self {
            max_log_bytes: 16 << 20,
            max_apply_time: Duration::from_millis(300),
            idle_timeout: Duration::from_secs(2),
        }
    }
}

/// The state machine of a `DurableStore`.
pub struct Committer {
    pub(super) store: Store,
    pub(super) max_retained_bytes: AtomicU64,
    log: Arc<SharedLog>,
    policy: CheckpointPolicy,
    /// Locked by every method that modifies `store` or `log`.
    state: Mutex<State>,
}

struct State {
    /// The UUID in new change vectors. It changes whenever etags may repeat.
    incarnation_id: Uuid,
    header_state: HeaderState,
    /// The time spent applying entries since the last checkpoint.
    apply_time: Duration,
    /// Set by a failed entry. A checkpoint frees space in the log, and shortens the replay after another failure.
    is_checkpoint_requested: bool,
    /// A recovered log gets no new entry: the disk may hold a failed one that the page cache does not show.
    is_log_recovered: bool,
}

/// What the header of the data file durably holds.
#[derive(PartialEq, Eq)]
enum HeaderState {
    /// Until the first successful write, because the page cache may differ from the disk.
    Unknown,
    Synced {
        log_id: Option<Uuid>,
    },
}

impl Committer {
    pub(super) fn open(data_file: DataFile, log_disk: Arc<dyn LogDisk>, policy: CheckpointPolicy) -> Result<Self> {
        let log = Arc::new(SharedLog::open(&data_file, log_disk)?);
        let replay_start = Instant::now();
        let store = Store::open(data_file, log.clone())?;
        let state = State {
            incarnation_id: Uuid::new_v4(),
            header_state: HeaderState::Unknown,
            apply_time: replay_start.elapsed(),
            is_checkpoint_requested: false,
            is_log_recovered: log.get_id().is_some(),
        };
        Ok(Self {
            store,
            max_retained_bytes: AtomicU64::new(DEFAULT_MAX_RETAINED_BYTES),
            log,
            policy,
            state: Mutex::new(state),
        })
    }

    pub(super) fn get_log_file_bytes(&self) -> Result<u64> {
        Ok(self.log.disk.get_length()?)
    }

    /// Makes the data file the whole database, and shrinks the log file.
    pub(super) fn shrink_log(&self) -> Result<()> {
        self.release_log(&mut self.state.lock())
    }

    pub(super) fn install_snapshot(&self, source: &Snapshot) -> Result<()> {
        let mut state = self.state.lock();
        self.release_log(&mut state)?;
        state.incarnation_id = Uuid::new_v4();
        self.store.install_snapshot(source)
    }

    /// Commits `commands` as one entry, and appends their results to `results`. If they meet corrupted data or a panic,
    /// each half is committed on its own, so that only the command that causes it fails.
    fn commit_commands(&self, state: &mut State, commands: Vec<Command>, results: &mut Vec<Result<Reply>>) {
        if let Err(error) = self.prepare_append(state) {
            return fail_commands(&error, commands.len(), results);
        }
        let context = ApplyContext {
            now: Utc::now(),
            incarnation_id: state.incarnation_id,
            max_retained_bytes: self.max_retained_bytes.load(Ordering::Relaxed),
        };
        let mut entry = Entry { context, commands };
        let error = match self.commit_entry(state, &entry) {
            Ok(entry_results) => return results.extend(entry_results),
            Err(error) => error,
        };
        state.is_checkpoint_requested = true;
        let command_count = entry.commands.len();
        if command_count == 1 || !matches!(error, Error::Corrupted(_) | Error::Internal(_)) {
            return fail_commands(&error, command_count, results);
        }
        let second_half = entry.commands.split_off(command_count / 2);
        self.commit_commands(state, entry.commands, results);
        self.commit_commands(state, second_half, results);
    }

    /// Writes a checkpoint if one is due, so that the log stays bounded while checkpoints fail. Starts a log if there
    /// is none.
    fn prepare_append(&self, state: &mut State) -> Result<()> {
        self.store.prepare_write()?;
        if state.is_log_recovered {
            self.release_log(state)?;
        }
        if state.is_checkpoint_requested
            || state.apply_time >= self.policy.max_apply_time
            || self.log.get_size_bytes() >= self.policy.max_log_bytes
        {
            self.write_checkpoint(state)?;
        }
        let log_id = match self.log.get_id() {
            Some(log_id) => log_id,
            None => self.start_log(state)?,
        };
        self.write_log_id(state, Some(log_id))
    }

    /// Overwrites the log file with an empty log, which the data file does not name yet. Returns its id.
    fn start_log(&self, state: &mut State) -> Result<Uuid> {
        self.write_log_id(state, None)?;
        self.log.start(self.store.take_snapshot()?.get_applied_index()?)
    }

    fn commit_entry(&self, state: &mut State, entry: &Entry) -> Result<Vec<Result<Reply>>> {
        if entry.estimate_size_bytes() < MIN_OVERLAPPED_ENTRY_BYTES {
            return self.apply_and_append(state, entry, || self.log.write_entry(entry, Log::write_payload));
        }
        thread::scope(|scope| {
            let write_entry = || self.log.write_entry(entry, Log::write_and_sync_payload);
            let builder = thread::Builder::new().name("log-appender".into());
            let appender = builder.spawn_scoped(scope, write_entry)?;
            let join_appender = || appender.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            self.apply_and_append(state, entry, join_appender)
        })
    }

    fn apply_and_append(
        &self,
        state: &mut State,
        entry: &Entry,
        finish_payload: impl FnOnce() -> Result<PendingEntry>,
    ) -> Result<Vec<Result<Reply>>> {
        let apply_start = Instant::now();
        self.store.commit_entry(entry, |index| {
            state.apply_time += apply_start.elapsed();
            self.log.append(index, finish_payload()?)
        })
    }

    fn write_checkpoint(&self, state: &mut State) -> Result<()> {
        if self.log.get_size_bytes() > 0 {
            self.store.write_checkpoint()?;
            self.log.purge_all();
        }
        state.apply_time = Duration::ZERO;
        state.is_checkpoint_requested = false;
        Ok(())
    }

    /// Makes the data file the whole database, and truncates the log file to `ALLOCATION_BYTES`, with which a full
    /// disk still accepts small writes.
    fn release_log(&self, state: &mut State) -> Result<()> {
        self.write_checkpoint(state)?;
        self.log.end();
        state.is_log_recovered = false;
        self.write_log_id(state, None)?;
        if self.get_log_file_bytes()? > ALLOCATION_BYTES {
            self.log.disk.set_length(ALLOCATION_BYTES)?;
        }
        Ok(())
    }

    fn write_log_id(&self, state: &mut State, log_id: Option<Uuid>) -> Result<()> {
        let next_state = HeaderState::Synced { log_id };
        if state.header_state != next_state {
            state.header_state = HeaderState::Unknown;
            self.store.write_log_id(log_id)?;
            state.header_state = next_state;
        }
        Ok(())
    }

    /// Ends the log and releases the data file, which another process may then open together with the log file.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        match self.release_log(&mut state) {
            Ok(()) | Err(Error::Closed) => {}
            Err(error) => tracing::warn!(%error, "cannot write a checkpoint: the data file needs its write-ahead log"),
        }
        // Any later `release_log` fails in the store, before it can truncate the log file.
        state.header_state = HeaderState::Unknown;
        self.store.close();
    }
}

impl StateMachine for Committer {
    type Command = Command;
    type Reply = Reply;
    type Error = Error;

    fn apply(&self, commands: Vec<Command>) -> Vec<Result<Reply>> {
        let mut results = Vec::with_capacity(commands.len());
        self.commit_commands(&mut self.state.lock(), commands, &mut results);
        results
    }

    fn handle_idle(&self) -> Option<Duration> {
        let mut state = self.state.lock();
        // Starting the next log now saves the next write one sync.
        let result = self.release_log(&mut state).and_then(|()| self.start_log(&mut state));
        let error = result.err()?;
        tracing::warn!(%error, "cannot write a checkpoint");
        Some(self.policy.idle_timeout * IDLE_RETRY_TIMEOUT_COUNT)
    }

    fn get_idle_timeout(&self) -> Duration {
        self.policy.idle_timeout
    }

    fn estimate_size_bytes(command: &Command) -> usize {
        command.estimate_size_bytes()
    }

    fn convert_queue_error(error: QueueError) -> Error {
        match error {
            QueueError::Full { limit_bytes } => Error::QueueFull { limit_bytes },
            QueueError::Closed => Error::Closed,
        }
    }
}

fn fail_commands(error: &Error, command_count: usize, results: &mut Vec<Result<Reply>>) {
    tracing::error!(%error, "a commit failed");
    results.extend(std::iter::repeat_n(error, command_count).cloned().map(Err));
}
