//! Backup, restore, snapshot installation and compaction.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redb::backends::FileBackend;
use redb::{AccessGuard, Database, ReadableTable, TableDefinition, WriteTransaction};

use crate::error::{Error, Result};
use crate::format::tables::for_each_table;
use crate::snapshot::Snapshot;
use crate::storage::file::{self, DataFile, PRIVATE_FILE_MODE, PageCheck};
use crate::storage::overlay::{Disk, Overlay};
use crate::store::Store;

const MAX_ROWS_PER_BACKUP_COMMIT: usize = 100_000;
/// The total time that a compaction waits for open snapshots to be dropped.
const READER_DRAIN_TIMEOUT: Duration = Duration::from_secs(30);
/// The time for which one compaction attempt blocks new snapshots and writes while it waits.
const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(250);
const ATTEMPT_INTERVAL: Duration = Duration::from_secs(1);

impl DataFile {
    /// Verifies every page of the file `backup_path`, which is never modified: writes are kept in memory.
    pub fn open_backup(backup_path: &Path) -> Result<Self> {
        let overlay = Overlay::new(Arc::new(FileBackend::new(File::open(backup_path)?)), Vec::new())?;
        overlay.detach();
        Self::verify_backup(Arc::new(overlay))
    }

    /// Copies `backup_path` to the new file `path`, and verifies every page of the copy.
    pub fn restore_backup(backup_path: &Path, path: &Path) -> Result<Self> {
        // `fs::copy` would also copy the permissions of the backup.
        let mut restored_file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(PRIVATE_FILE_MODE)
            .open(path)?;
        std::io::copy(&mut File::open(backup_path)?, &mut restored_file)?;
        Self::verify_backup(file::open_locked(path)?)
    }

    fn verify_backup(disk: Disk) -> Result<Self> {
        let file = Self::verify(disk, PageCheck::Always)?;
        if file.get_log_position().is_some() {
            let cause = "it is a copy of a data file that was being written, and lacks its write-ahead log";
            return Err(Error::Corrupted(cause.into()));
        }
        Ok(file)
    }
}

impl Store {
    /// Copies a snapshot to the new file `path`, which is itself a database file. It does not block writes.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        let snapshot = self.take_snapshot()?;
        let database_id = snapshot.get_database_id()?.unwrap_or(self.header_id);
        file::create_file(path, database_id, |backup| {
            for_each_table!(table => copy_table(&snapshot, backup, table)?);
            Ok(())
        })
    }

    /// Replaces every row with those of `source`, including the applied index, in one durable commit. The file must not
    /// need a log. Open snapshots keep their contents. After a failure, either all rows or none have been replaced.
    pub fn install_snapshot(&self, source: &Snapshot) -> Result<()> {
        let mut cached_catalog = self.cached_catalog.lock();
        *cached_catalog = None;
        let writer = self.database.lock_writer()?;
        let transaction = writer.run(|database| {
            let transaction = database.begin_write()?;
            for_each_table!(table => {
                transaction.delete_table(table)?;
                insert_rows(&transaction, table, source.open_table(table)?.iter()?)?;
            });
            Ok(transaction)
        })?;
        let result = writer.commit_and_reopen(transaction);
        for notify in self.watchers.lock().values() {
            notify();
        }
        result
    }

    /// Returns the free pages to the file system. It blocks reads and writes.
    pub fn compact(&self) -> Result<()> {
        let deadline = Instant::now() + READER_DRAIN_TIMEOUT;
        while !self.database.try_compact(ATTEMPT_TIMEOUT)? {
            if Instant::now() >= deadline {
                return Err(Error::Invalid(format!(
                    "compaction timed out after {READER_DRAIN_TIMEOUT:?} waiting for open read transactions \
                     (export or backup)"
                )));
            }
            std::thread::sleep(ATTEMPT_INTERVAL);
        }
        Ok(())
    }

    pub fn get_file_bytes(&self) -> Result<u64> {
        self.database.get_file_bytes()
    }
}

fn copy_table<K: redb::Key + 'static, V: redb::Value + 'static>(
    snapshot: &Snapshot,
    backup: &Database,
    definition: TableDefinition<K, V>,
) -> Result<()> {
    let source_table = snapshot.open_table(definition)?;
    let mut entries = source_table.iter()?.peekable();
    while entries.peek().is_some() {
        let transaction = backup.begin_write()?;
        insert_rows(
            &transaction,
            definition,
            entries.by_ref().take(MAX_ROWS_PER_BACKUP_COMMIT),
        )?;
        transaction.commit()?;
    }
    Ok(())
}

fn insert_rows<'a, K: redb::Key + 'static, V: redb::Value + 'static>(
    transaction: &WriteTransaction,
    definition: TableDefinition<K, V>,
    rows: impl Iterator<Item = redb::Result<(AccessGuard<'a, K>, AccessGuard<'a, V>)>>,
) -> Result<()> {
    let mut table = transaction.open_table(definition)?;
    for row in rows {
        let (key, value) = row?;
        table.insert(key.value(), value.value())?;
    }
    Ok(())
}
