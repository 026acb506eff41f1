//! Joins a store to its write-ahead log, and to the queue that commits its commands in groups.

mod committer;
mod shared_log;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use docflume_log::{CommandQueue, LogDisk, MemoryDisk};
use docflume_store::{
    Command, CursorId, DataFile, DeadLetterKey, Lease, Operation, Result, Snapshot, Store, VersionKey, WriteResult,
};
use parking_lot::Mutex;
use uuid::Uuid;

pub use self::committer::CheckpointPolicy;
use self::committer::Committer;
pub use self::shared_log::get_log_path;
use self::shared_log::open_log_file;

/// Limits how long one retry, discard or backfill delays other writes.
const MAX_KEYS_PER_COMMAND: usize = 1024;

/// The result of a command, available once the command is durable. Call `wait`, or await the handle.
///
/// Dropping a handle does not cancel its command. While the commands that no caller is waiting for total 64 MiB, the
/// drop blocks until the commit. While they total 256 MiB, or all queued commands total 1 GiB, new commands fail with
/// `QueueFull`.
pub type CommitHandle<T> = docflume_log::CommitHandle<Committer, T>;

/// A store that accepts commands from any thread. Dropping it is equivalent to [`DurableStore::close`].
pub struct DurableStore {
    queue: CommandQueue<Committer>,
    committer: Arc<Committer>,
    database_id: Mutex<Uuid>,
}

impl DurableStore {
    /// Opens or creates the data file `data_path` and the log beside it. If either is corrupted, both stay unmodified.
    pub fn open(data_path: &Path, max_retained_bytes: u64) -> Result<Self> {
        let store = Self::open_beside(DataFile::open(data_path)?, data_path)?;
        store.set_max_retained_bytes(max_retained_bytes);
        Ok(store)
    }

    /// Copies `backup_path` to the new data file `data_path`, and opens it.
    pub fn restore_backup(backup_path: &Path, data_path: &Path) -> Result<Self> {
        Self::open_beside(DataFile::restore_backup(backup_path, data_path)?, data_path)
    }

    /// Opens the file `backup_path` without modifying it. Its migration and any writes are kept in memory.
    pub fn open_backup(backup_path: &Path) -> Result<Self> {
        Self::open_with_log_in_memory(DataFile::open_backup(backup_path)?)
    }

    pub fn create_in_memory() -> Result<Self> {
        Self::open_with_log_in_memory(DataFile::create_in_memory()?)
    }

    /// Like [`DurableStore::open`], on any storage.
    pub fn open_on(data_file: DataFile, log_disk: Arc<dyn LogDisk>, policy: CheckpointPolicy) -> Result<Self> {
        let header_id = data_file.get_header_id();
        let committer = Arc::new(Committer::open(data_file, log_disk, policy)?);
        let stored_id = committer.store.take_snapshot()?.get_database_id()?;
        let store = Self {
            queue: CommandQueue::start(committer.clone())?,
            committer,
            database_id: Mutex::new(stored_id.unwrap_or(header_id)),
        };
        // A full disk must still serve reads. The next opening assigns the same id.
        if stored_id.is_none()
            && let Err(error) = store.queue.execute(Command::AssignId(header_id))
        {
            tracing::warn!(%error, "cannot store the id of the database");
        }
        Ok(store)
    }

    fn open_beside(data_file: DataFile, data_path: &Path) -> Result<Self> {
        let log_disk = open_log_file(&data_file, data_path)?;
        Self::open_on(data_file, log_disk, CheckpointPolicy::default())
    }

    fn open_with_log_in_memory(data_file: DataFile) -> Result<Self> {
        Self::open_on(data_file, Arc::new(MemoryDisk::default()), CheckpointPolicy::default())
    }

    /// Returns the store for reads, watchers and backups. Its methods that write would bypass the log.
    pub fn get_store(&self) -> &Store {
        &self.committer.store
    }

    pub fn get_database_id(&self) -> Uuid {
        *self.database_id.lock()
    }

    pub fn get_max_retained_bytes(&self) -> u64 {
        self.committer.max_retained_bytes.load(Ordering::Relaxed)
    }

    /// Sets `ApplyContext::max_retained_bytes` for the next entries.
    pub fn set_max_retained_bytes(&self, max_retained_bytes: u64) {
        self.committer
            .max_retained_bytes
            .store(max_retained_bytes, Ordering::Relaxed);
    }

    pub fn take_snapshot(&self) -> Result<Snapshot> {
        self.get_store().take_snapshot()
    }

    /// Queues `command` without blocking. The handle returns `Reply::affected_count`.
    pub fn submit(&self, command: Command) -> CommitHandle<usize> {
        self.queue.submit(command, |reply| reply.affected_count)
    }

    /// Queues an atomic write of `operations` without blocking.
    pub fn write(&self, operations: Vec<Operation>) -> CommitHandle<Vec<WriteResult>> {
        self.submit_write(Command::Write(operations))
    }

    /// Like [`DurableStore::write`] followed by `wait`, but commits on the calling thread if no commit is in progress.
    pub fn write_and_wait(&self, operations: Vec<Operation>) -> Result<Vec<WriteResult>> {
        Ok(self.queue.execute(Command::Write(operations))?.write_results)
    }

    /// Like [`DurableStore::write`], but a repeat of `request_id` returns the results of the first write.
    pub fn write_once(&self, request_id: String, operations: Vec<Operation>) -> CommitHandle<Vec<WriteResult>> {
        self.submit_write(Command::WriteOnce { request_id, operations })
    }

    /// Like [`DurableStore::write`], but tasks read each operation as a transaction of its own.
    pub fn import(&self, operations: Vec<Operation>) -> CommitHandle<Vec<WriteResult>> {
        self.submit_write(Command::Import(operations))
    }

    /// Returns a lease on the cursor, which makes every earlier lease stale.
    pub fn claim_cursor(&self, cursor_id: CursorId) -> Result<Lease> {
        let epoch = self.queue.execute(Command::Claim(cursor_id))?.epoch;
        Ok(Lease { cursor_id, epoch })
    }

    /// Waits until every command that is already queued has been committed or has failed.
    pub fn flush(&self) -> Result<()> {
        self.queue.execute(Command::ContinueCleanup)?;
        Ok(())
    }

    /// Runs the cleanup of an earlier [`Command::Configure`] to its end.
    pub fn finish_cleanup(&self) -> Result<()> {
        while self.take_snapshot()?.is_cleanup_pending()? {
            self.queue.execute(Command::ContinueCleanup)?;
        }
        Ok(())
    }

    /// Appends dead letters to the cursor's retry queue, in the order of `keys`. Returns the number that existed.
    pub fn retry_dead_letters(&self, cursor_id: CursorId, keys: &[DeadLetterKey]) -> Result<usize> {
        self.submit_in_chunks(keys, |chunk| Command::RetryDeadLetters(cursor_id, chunk))
    }

    /// Removes dead letters, and returns the number that existed. The cursor's reader must be stopped.
    pub fn discard_dead_letters(&self, cursor_id: CursorId, keys: &[DeadLetterKey]) -> Result<usize> {
        self.submit_in_chunks(keys, |chunk| Command::DiscardDeadLetters(cursor_id, chunk))
    }

    /// Queues current versions for the cursor to read again, and returns the number that were queued.
    pub fn queue_backfill(&self, cursor_id: CursorId, keys: &[VersionKey]) -> Result<usize> {
        self.submit_in_chunks(keys, |chunk| Command::Backfill(cursor_id, chunk))
    }

    /// Replaces the whole database, including its id, with the contents of `source`. A crash or a failure leaves either
    /// the old contents or the new. The readers of all cursors must be stopped.
    pub fn install_snapshot(&self, source: &Snapshot) -> Result<()> {
        let install_result = self.committer.install_snapshot(source);
        // A commit that reports a failure may have been stored.
        if let Some(database_id) = self.take_snapshot()?.get_database_id()? {
            *self.database_id.lock() = database_id;
        }
        install_result
    }

    /// Returns the unused space of both files to the file system. It blocks reads and writes.
    pub fn compact(&self) -> Result<()> {
        self.committer.shrink_log()?;
        self.get_store().compact()
    }

    /// Returns the total size of the data file and the log file.
    pub fn get_file_bytes(&self) -> Result<u64> {
        Ok(self.get_store().get_file_bytes()? + self.committer.get_log_file_bytes()?)
    }

    /// Applies the queued commands, makes the data file the whole database, and releases it. Later calls fail with
    /// `Error::Closed`.
    pub fn close(&self) {
        self.queue.close();
        self.committer.close();
    }

    fn submit_write(&self, command: Command) -> CommitHandle<Vec<WriteResult>> {
        self.queue.submit(command, |reply| reply.write_results)
    }

    fn submit_in_chunks<K: Clone>(&self, keys: &[K], build_command: impl Fn(Vec<K>) -> Command) -> Result<usize> {
        let mut affected_count = 0;
        for chunk in keys.chunks(MAX_KEYS_PER_COMMAND) {
            affected_count += self.queue.execute(build_command(chunk.to_vec()))?.affected_count;
        }
        Ok(affected_count)
    }
}

impl Drop for DurableStore {
    fn drop(&mut self) {
        self.close();
    }
}
