//! Shares the open redb database between threads, and reopens it on the first use after a failure.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard, RwLock};
use redb::{CompactionError, CompactionMode, Database, ReadTransaction, ReadableDatabase, WriteTransaction};
use uuid::Uuid;

use super::file::open_database;
use super::header::write_log_id;
use super::overlay::{Disk, Overlay};
use crate::error::{Error, Result};
use crate::format::keys::CollectionId;

/// The interval at which a compaction checks whether the open snapshots have been dropped.
const READER_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Applies the entries after the last checkpoint to a database that has just been opened.
pub type ReplayFunction = Box<dyn Fn(&Database) -> Result<()> + Send>;

pub struct DatabaseHandle {
    /// Locked to write, reopen, compact or close, and always before `instance`.
    opener: Mutex<Opener>,
    /// [`Error::Closed`], or the error of the attempt to reopen after a compaction.
    instance: RwLock<Result<Arc<Instance>>>,
    disk: Disk,
}

struct Opener {
    replay: ReplayFunction,
    /// The overlay of the current instance, and those of failed instances that still have snapshots.
    overlays: Vec<Weak<Overlay>>,
}

/// One opening of the redb database. Its snapshots keep it alive after it has been replaced.
pub struct Instance {
    database: Database,
    overlay: Arc<Overlay>,
    /// Collection ids by case-folded name. `Snapshot` fills it on demand.
    pub collection_ids: Mutex<HashMap<String, CollectionId>>,
}

pub struct Reader {
    pub transaction: ReadTransaction,
    /// Keeps `transaction` valid if the file is reopened. It is declared last, so that it is dropped last.
    pub instance: Arc<Instance>,
}

/// Exclusive write access to an instance that was writable when it was locked.
pub struct Writer<'a> {
    instance: Arc<Instance>,
    handle: &'a DatabaseHandle,
    _opener: MutexGuard<'a, Opener>,
}

impl DatabaseHandle {
    pub fn open(disk: Disk, replay: ReplayFunction) -> Result<Self> {
        let mut opener = Opener {
            replay,
            overlays: Vec::new(),
        };
        let instance = opener.open_instance(&disk)?;
        Ok(Self {
            opener: Mutex::new(opener),
            instance: RwLock::new(Ok(instance)),
            disk,
        })
    }

    /// Starts a read of the last commit.
    pub fn begin_read(&self) -> Result<Reader> {
        if let Ok(reader) = self.try_begin_read() {
            return Ok(reader);
        }
        let mut opener = self.opener.lock();
        self.reopen_unless(Overlay::check_readable, &mut opener)?;
        self.try_begin_read()
    }

    pub fn lock_writer(&self) -> Result<Writer<'_>> {
        let mut opener = self.opener.lock();
        Ok(Writer {
            instance: self.reopen_unless(Overlay::check_writable, &mut opener)?,
            handle: self,
            _opener: opener,
        })
    }

    /// Blocks new reads and writes, and compacts the file once the open snapshots are dropped. Returns `false` if some
    /// are still open after `drain_timeout`.
    pub fn try_compact(&self, drain_timeout: Duration) -> Result<bool> {
        let mut opener = self.opener.lock();
        self.reopen_unless(Overlay::check_writable, &mut opener)?;
        let mut current_instance = self.instance.write();
        let deadline = Instant::now() + drain_timeout;
        loop {
            let instance = current_instance.as_mut().map_err(|error| error.clone())?;
            if let Some(unshared_instance) = Arc::get_mut(instance)
                && unshared_instance.try_compact()?
            {
                break;
            }
            if Instant::now() >= deadline {
                return Ok(false);
            }
            std::thread::sleep(READER_POLL_INTERVAL);
        }
        // A compaction leaves no allocator state for a quick repair. Closing redb stores one without growing the file.
        *current_instance = Err(Error::Closed);
        *current_instance = opener.open_instance(&self.disk);
        Ok(true)
    }

    /// Durably stores `log_id` in the header of the file.
    pub fn write_log_id(&self, log_id: Option<Uuid>) -> Result<()> {
        let writer = self.lock_writer()?;
        // Through the overlay, a failed sync also fails the pages that redb has written since its last one.
        let disk: Disk = writer.instance.overlay.clone();
        writer.run(|_| {
            write_log_id(&disk, log_id)?;
            Ok(disk.sync_data()?)
        })?;
        writer.check_writable()
    }

    pub fn get_file_bytes(&self) -> Result<u64> {
        Ok(self.disk.len()?)
    }

    /// Releases the file. Open snapshots no longer access it. Repeated calls do nothing.
    pub fn close(&self) -> Result<()> {
        let opener = self.opener.lock();
        let mut instance = self.instance.write();
        if matches!(*instance, Err(Error::Closed)) {
            return Ok(());
        }
        *instance = Err(Error::Closed);
        for overlay in opener.overlays.iter().filter_map(Weak::upgrade) {
            overlay.invalidate(Error::Closed.to_string());
        }
        Ok(self.disk.close()?)
    }

    fn try_begin_read(&self) -> Result<Reader> {
        let current_instance = self.instance.read();
        let instance = current_instance.as_ref().map_err(Error::clone)?;
        let transaction = instance.database.begin_read();
        instance.overlay.check_readable()?;
        Ok(Reader {
            transaction: transaction?,
            instance: instance.clone(),
        })
    }

    /// Returns an instance that passes `check`, and replaces the current one if necessary. An instance that fails
    /// either check has a detached overlay, so it can serve reads while its successor replays the log.
    fn reopen_unless(&self, check: fn(&Overlay) -> Result<()>, opener: &mut Opener) -> Result<Arc<Instance>> {
        let previous_instance = self.instance.read().clone();
        match previous_instance {
            Ok(instance) if check(&instance.overlay).is_ok() => return Ok(instance),
            Err(Error::Closed) => return Err(Error::Closed),
            _ => {}
        }
        let instance = opener.open_instance(&self.disk)?;
        *self.instance.write() = Ok(instance.clone());
        check(&instance.overlay)?;
        Ok(instance)
    }
}

impl Opener {
    /// The instance is read-only if the disk rejects a write.
    fn open_instance(&mut self, disk: &Disk) -> Result<Arc<Instance>> {
        self.overlays.retain(|overlay| overlay.strong_count() > 0);
        let overlay = Arc::new(Overlay::new(disk.clone(), self.overlays.clone())?);
        self.overlays.push(Arc::downgrade(&overlay));
        let open_result = overlay.run_guarded(|| open_database(overlay.clone()));
        let replay_result = open_result.and_then(|database| {
            overlay.run_guarded(|| (self.replay)(&database))?;
            Ok(database)
        });
        let write_result = overlay.check_writable();
        let database = replay_result.map_err(|error| write_result.clone().err().unwrap_or(error))?;
        if write_result.is_err() {
            // The open could not sync the last checkpoint, and readers must see only durable data.
            disk.sync_data()?;
        }
        Ok(Arc::new(Instance {
            database,
            overlay,
            collection_ids: Mutex::default(),
        }))
    }
}

impl Writer<'_> {
    /// Runs `operation`. If it fails, the next read or write reopens the database. It can succeed although the disk
    /// has rejected its writes, which are then in memory.
    pub fn run<T>(&self, operation: impl FnOnce(&Database) -> Result<T>) -> Result<T> {
        self.instance.overlay.run_guarded(|| operation(&self.instance.database))
    }

    /// Makes `transaction` and all earlier commits durable.
    pub fn commit_durably(&self, mut transaction: WriteTransaction) -> Result<()> {
        // Without quick repair, a restart after a crash reads the whole file.
        transaction.set_quick_repair(true);
        self.run(|_| Ok(transaction.commit()?))?;
        self.check_writable()
    }

    /// Like [`Writer::commit_durably`], for a transaction that is not in the log. New snapshots are taken from a new
    /// instance, so they see it only if it has reached the disk, and share no cache with earlier snapshots.
    pub fn commit_and_reopen(self, transaction: WriteTransaction) -> Result<()> {
        let _blocked_readers = self.handle.instance.write();
        let result = self.commit_durably(transaction);
        let cause = Error::Internal("the contents of the database were replaced".into());
        self.instance.overlay.record_fatal_error(cause);
        result
    }

    fn check_writable(&self) -> Result<()> {
        self.instance.overlay.check_writable()
    }
}

impl Instance {
    /// Returns `false` if a read transaction is open, on this instance or on a failed one.
    fn try_compact(&mut self) -> Result<bool> {
        if self.overlay.has_predecessors() {
            return Ok(false);
        }
        let result = self
            .overlay
            .run_guarded(|| match self.database.compact(CompactionMode::Maximum) {
                Ok(_) => Ok(true),
                Err(CompactionError::TransactionInProgress) => Ok(false),
                Err(error) => Err(error.into()),
            });
        self.overlay.check_writable()?;
        result
    }
}
