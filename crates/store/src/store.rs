//! An open data file, which applies the entries of a log and provides snapshots.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use redb::{Database, ReadableDatabase, ReadableTable};
use uuid::Uuid;

use crate::command::{Entry, Reply};
use crate::error::{Result, catch_storage_panic};
use crate::format::keys::CursorId;
use crate::format::tables::SETTINGS;
use crate::snapshot::Snapshot;
use crate::storage::file::{DataFile, read_applied_index};
use crate::storage::handle::DatabaseHandle;
use crate::transaction::catalog::Catalog;
use crate::transaction::group::EntryGroup;

/// The durable entries since the last checkpoint. A [`Store`] replays them when it opens its file, and when it reopens
/// it after an I/O error.
pub trait EntryLog: Send + Sync {
    /// May return 0 if there is no such entry.
    fn get_last_index(&self) -> u64;

    fn read_entry(&self, index: u64) -> Result<Entry>;
}

/// An open data file. It has no thread and no queue: the caller orders the entries. Dropping it closes the file.
pub struct Store {
    pub(crate) header_id: Uuid,
    pub(crate) database: DatabaseHandle,
    /// `None` until the first commit and after a failed commit. It is locked before the writer of `database`.
    pub(crate) cached_catalog: Mutex<Option<Catalog>>,
    pub(crate) watchers: Mutex<HashMap<CursorId, Box<dyn Fn() + Send>>>,
}

impl Store {
    /// Migrates `file` to the current format, and replays `log`.
    pub fn open(file: DataFile, log: Arc<dyn EntryLog>) -> Result<Self> {
        let replay = move |database: &Database| replay_entries(database, &*log);
        Ok(Self {
            header_id: file.database_id,
            database: DatabaseHandle::open(file.disk, Box::new(replay))?,
            cached_catalog: Mutex::default(),
            watchers: Mutex::default(),
        })
    }

    /// Returns a view of the last durable entry. Drop it soon, because the pages that it references cannot be reused.
    ///
    /// Blocks during a compaction, and while the file is reopened after a failed read or sync.
    pub fn take_snapshot(&self) -> Result<Snapshot> {
        Snapshot::new(self.database.begin_read()?)
    }

    /// Returns the `Configuration::settings` of `snapshot`. They may contain secrets, so a snapshot alone does not
    /// expose them.
    pub fn read_settings(&self, snapshot: &Snapshot) -> Result<Option<String>> {
        let settings_table = snapshot.open_table(SETTINGS)?;
        Ok(settings_table.get(())?.map(|settings| settings.value().into()))
    }

    /// Reopens the file after a failure. Fails if the disk still rejects writes.
    pub fn prepare_write(&self) -> Result<()> {
        self.database.lock_writer()?;
        Ok(())
    }

    /// Applies `entry`, and returns the result of each command. A rejected command changes nothing.
    ///
    /// `append` receives the entry's index, and must make the entry durable in the [`EntryLog`]. It runs after the entry
    /// has been applied and before a snapshot can see it, so the log never holds an entry that cannot be applied. If the
    /// outer result is an error, the store is unchanged.
    pub fn commit_entry(&self, entry: &Entry, append: impl FnOnce(u64) -> Result<()>) -> Result<Vec<Result<Reply>>> {
        let mut cached_catalog = self.cached_catalog.lock();
        let writer = self.database.lock_writer()?;
        let (group, applied_entry) = writer.run(|database| {
            let mut group = EntryGroup::begin(database, cached_catalog.take())?;
            let applied_entry = group.apply(entry)?;
            Ok((group, applied_entry))
        })?;
        catch_storage_panic(|| append(group.get_applied_index()))?;
        match writer.run(|_| group.commit()) {
            Ok(catalog) => *cached_catalog = Some(catalog),
            // The entry is durable, and the next read or write replays it.
            Err(error) => tracing::warn!(%error, "cannot commit an entry to the data file"),
        }
        drop(writer);
        let watchers = self.watchers.lock();
        for notify in applied_entry
            .notified_cursor_ids
            .iter()
            .filter_map(|id| watchers.get(id))
        {
            notify();
        }
        Ok(applied_entry.results)
    }

    /// Makes every committed entry durable in the data file, so that the log can purge it.
    pub fn write_checkpoint(&self) -> Result<()> {
        let writer = self.database.lock_writer()?;
        let transaction = writer.run(|database| Ok(database.begin_write()?))?;
        writer.commit_durably(transaction)
    }

    /// Durably sets the log that [`DataFile::get_log_position`] returns. After a failure it may return either value.
    pub fn write_log_id(&self, log_id: Option<Uuid>) -> Result<()> {
        self.database.write_log_id(log_id)
    }

    /// Makes [`Store::commit_entry`] call `notify` after each entry that may have added changes or retries to the
    /// cursor. `notify` must not write, or call `watch_cursor` or `unwatch_cursor`.
    pub fn watch_cursor(&self, cursor_id: CursorId, notify: impl Fn() + Send + 'static) {
        self.watchers.lock().insert(cursor_id, Box::new(notify));
    }

    pub fn unwatch_cursor(&self, cursor_id: CursorId) {
        self.watchers.lock().remove(&cursor_id);
    }

    /// Releases the file. Later reads and writes fail with `Error::Closed`.
    pub fn close(&self) {
        if let Err(error) = self.database.close() {
            tracing::warn!(%error, "cannot release the database file");
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close();
    }
}

fn replay_entries(database: &Database, log: &dyn EntryLog) -> Result<()> {
    let indexes = read_applied_index(&database.begin_read()?)? + 1..=log.get_last_index();
    if indexes.is_empty() {
        return Ok(());
    }
    let mut group = EntryGroup::begin(database, None)?;
    for index in indexes {
        group.apply(&log.read_entry(index)?)?;
    }
    group.commit()?;
    Ok(())
}
