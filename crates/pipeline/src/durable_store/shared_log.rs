//! The write-ahead log of a store, which the committer appends to and the store replays.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use docflume_log::{Log, LogDisk, LogError, PendingEntry};
use docflume_store::{DataFile, Entry, EntryLog, Error, PRIVATE_FILE_MODE, Result, sync_directory};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use uuid::Uuid;

/// Returns the path of the log that belongs to the data file `data_path`.
pub fn get_log_path(data_path: &Path) -> PathBuf {
    data_path.with_added_extension("wal")
}

/// Opens the log file of `data_file`, which is at `data_path`. Creates it unless `data_file` needs its entries.
pub fn open_log_file(data_file: &DataFile, data_path: &Path) -> Result<Arc<dyn LogDisk>> {
    let path = std::path::absolute(get_log_path(data_path))?;
    let is_required = data_file.get_log_position().is_some();
    let mut options = OpenOptions::new();
    options
        .read(true)
        .write(true)
        .create(!is_required)
        .mode(PRIVATE_FILE_MODE);
    let file = match options.open(&path) {
        Err(error) if is_required && error.kind() == ErrorKind::NotFound => {
            let message = format!(
                "the write-ahead log {} is missing, and the data file needs its last writes: put it back",
                path.display()
            );
            return Err(io::Error::new(ErrorKind::NotFound, message).into());
        }
        result => result?,
    };
    sync_directory(path.parent().expect("the path of a file has a parent"))?;
    Ok(Arc::new(file))
}

pub struct SharedLog {
    pub disk: Arc<dyn LogDisk>,
    /// `None` while the data file is the whole database. Never call the store while this is locked.
    log: Mutex<Option<Log>>,
}

impl SharedLog {
    /// Recovers the log on `disk` if `data_file` needs it, and otherwise ignores the contents of `disk`.
    pub fn open(data_file: &DataFile, disk: Arc<dyn LogDisk>) -> Result<Self> {
        let position = data_file.get_log_position();
        let log =
            position.map(|position| Log::open(disk.clone(), position.log_id.as_u128(), position.checkpoint_index));
        Ok(Self {
            log: Mutex::new(log.transpose().map_err(convert_log_error)?),
            disk,
        })
    }

    /// Starts a log with a new id, which it returns.
    pub fn start(&self, applied_index: u64) -> Result<Uuid> {
        let id = Uuid::new_v4();
        let log = Log::create(self.disk.clone(), id.as_u128(), applied_index).map_err(convert_log_error)?;
        *self.log.lock() = Some(log);
        Ok(id)
    }

    pub fn end(&self) {
        *self.log.lock() = None;
    }

    pub fn get_id(&self) -> Option<Uuid> {
        self.log.lock().as_ref().map(|log| Uuid::from_u128(log.get_id()))
    }

    pub fn get_size_bytes(&self) -> u64 {
        self.log.lock().as_ref().map_or(0, Log::get_size_bytes)
    }

    /// Encodes `entry`, and writes it with `write`.
    pub fn write_entry(
        &self,
        entry: &Entry,
        write: fn(&mut Log, &[u8]) -> Result<PendingEntry, LogError>,
    ) -> Result<PendingEntry> {
        write(&mut *self.lock_log()?, &entry.encode()?).map_err(convert_log_error)
    }

    /// Makes `pending_entry` durable. The store has applied it at `index`.
    pub fn append(&self, index: u64, pending_entry: PendingEntry) -> Result<()> {
        let mut log = self.lock_log()?;
        let last_index = log.get_last_index();
        if index != last_index + 1 {
            let cause = format!("entry {index} does not follow the last entry of the log, {last_index}");
            return Err(Error::Internal(cause));
        }
        log.append(pending_entry).map_err(convert_log_error)
    }

    pub fn purge_all(&self) {
        if let Some(log) = &mut *self.log.lock() {
            log.purge_through(log.get_last_index());
        }
    }

    fn lock_log(&self) -> Result<MappedMutexGuard<'_, Log>> {
        let log = MutexGuard::try_map(self.log.lock(), Option::as_mut);
        log.map_err(|_| Error::Internal("the write-ahead log has not been started".into()))
    }
}

impl EntryLog for SharedLog {
    fn get_last_index(&self) -> u64 {
        self.log.lock().as_ref().map_or(0, Log::get_last_index)
    }

    fn read_entry(&self, index: u64) -> Result<Entry> {
        let payload = self.lock_log()?.read_entry(index).map_err(convert_log_error)?;
        Entry::decode(&payload.ok_or_else(|| convert_log_error(LogError::CorruptedEntry { index }))?)
    }
}

fn convert_log_error(error: LogError) -> Error {
    match error {
        LogError::Io(io_error) => io_error.into(),
        _ => Error::Corrupted(format!("its write-ahead log cannot be replayed: {error}")),
    }
}
