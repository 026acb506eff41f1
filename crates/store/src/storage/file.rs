//! Creates, locks, verifies and opens the database file.

use std::fs::OpenOptions;
use std::ops::Bound::Unbounded;
use std::path::Path;
use std::sync::Arc;

use redb::backends::{FileBackend, InMemoryBackend};
use redb::{Builder, Database, ReadTransaction, ReadableDatabase, StorageBackend};
use tempfile::NamedTempFile;
use uuid::Uuid;

use super::directory::{TemporaryDirectory, sync_directory};
use super::header::{HEADER_BYTES, Header, PageRegion, read_log_id};
use super::migration::{MIGRATIONS, migrate_database};
use super::overlay::{Disk, Overlay};
use crate::codec::{read_all_rows, read_counter};
use crate::error::{Error, Result, catch_storage_panic};
use crate::format::FORMAT_VERSION;
use crate::format::collection::CollectionRow;
use crate::format::tables::{APPLIED_INDEX_COUNTER, COLLECTIONS, COUNTERS, SETTINGS};

/// Data files and their logs contain secrets.
pub const PRIVATE_FILE_MODE: u32 = 0o600;
const CACHE_BYTES: usize = 32 << 20;
const VERIFICATION_CACHE_BYTES: usize = 4 << 20;
/// Verifying every page of a larger file would slow a restart. In such a file, the checksum of a document detects
/// corruption when the document is read.
const MAX_FULLY_VERIFIED_BYTES: u64 = 256 << 20;

/// Selects the files in which the checksum of every page is verified.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PageCheck {
    Always,
    /// Files of at most `MAX_FULLY_VERIFIED_BYTES`.
    SmallFilesOnly,
}

/// A data file that has been verified but not modified, so that its log can be verified before either changes.
pub struct DataFile {
    pub(crate) disk: Disk,
    pub(crate) database_id: Uuid,
    log_position: Option<LogPosition>,
}

/// The log that a data file needs, and the last entry that the file contains.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LogPosition {
    pub log_id: Uuid,
    pub checkpoint_index: u64,
}

impl DataFile {
    /// Locks the file at `path`, or creates it. A corrupted file or one of a newer format is rejected.
    pub fn open(path: &Path) -> Result<Self> {
        if !path.try_exists()? {
            create_file(path, Uuid::new_v4(), |_| Ok(()))?;
        }
        Self::open_on(open_locked(path)?)
    }

    pub fn open_on(disk: Arc<dyn StorageBackend>) -> Result<Self> {
        Self::verify(disk, PageCheck::SmallFilesOnly)
    }

    /// Writes an empty database to `disk`.
    pub fn create_on(disk: Arc<dyn StorageBackend>) -> Result<Self> {
        initialize_database(disk.clone(), Uuid::new_v4(), |_| Ok(()))?;
        Self::open_on(disk)
    }

    pub fn create_in_memory() -> Result<Self> {
        Self::create_on(Arc::new(InMemoryBackend::new()))
    }

    /// Returns the id that was written to the header when the file was created.
    pub fn get_header_id(&self) -> Uuid {
        self.database_id
    }

    /// Returns `None` if the file alone is the whole database.
    pub fn get_log_position(&self) -> Option<LogPosition> {
        self.log_position
    }

    pub(crate) fn verify(disk: Disk, page_check: PageCheck) -> Result<Self> {
        let header = Header::read(&disk, FORMAT_VERSION)?;
        let log_id = read_log_id(&disk)?;
        let log_position = inspect_database(&disk, page_check, |transaction| {
            verify_catalog(transaction)?;
            let Some(log_id) = log_id else { return Ok(None) };
            Ok(Some(LogPosition {
                log_id,
                checkpoint_index: read_applied_index(transaction)?,
            }))
        })?;
        Ok(Self {
            disk,
            database_id: header.database_id,
            log_position,
        })
    }
}

/// Opens `path` with an exclusive lock.
pub fn open_locked(path: &Path) -> Result<Disk> {
    let disk = FileBackend::new(OpenOptions::new().read(true).write(true).open(path)?);
    if !disk.try_lock_range(Unbounded, Unbounded)? {
        return Err(Error::InUse);
    }
    Ok(Arc::new(disk))
}

/// Creates a database at `path` atomically, so an empty or partial file always indicates corruption.
pub fn create_file(path: &Path, database_id: Uuid, populate: impl FnOnce(&Database) -> Result<()>) -> Result<()> {
    let temporary_directory = TemporaryDirectory::create_beside(path)?;
    let temporary_file = NamedTempFile::new_in(temporary_directory.get_path())?;
    let disk = Arc::new(FileBackend::new(temporary_file.reopen()?));
    initialize_database(disk, database_id, populate)?;
    temporary_file.persist_noclobber(path).map_err(std::io::Error::from)?;
    // The file's directory may be new as well, so its parent is synced too.
    for directory in std::path::absolute(path)?.ancestors().skip(1).take(2) {
        sync_directory(directory)?;
    }
    Ok(())
}

/// Writes a new database to `disk`, and calls `populate` to insert its rows.
fn initialize_database(disk: Disk, database_id: Uuid, populate: impl FnOnce(&Database) -> Result<()>) -> Result<()> {
    let header = Header {
        format_version: FORMAT_VERSION,
        database_id,
    };
    disk.set_len(HEADER_BYTES)?;
    header.write(&disk)?;
    let database = open_database(disk)?;
    populate(&database)?;
    Ok(database.close()?)
}

/// Opens redb on `disk`, and migrates the file to the current format.
pub fn open_database(disk: Disk) -> Result<Database> {
    let database = Builder::new()
        .set_cache_size(CACHE_BYTES)
        .create_with_backend(PageRegion(disk.clone()))?;
    migrate_database(&disk, &database, MIGRATIONS)?;
    Ok(database)
}

pub fn read_applied_index(transaction: &ReadTransaction) -> Result<u64> {
    read_counter(&transaction.open_table(COUNTERS)?, APPLIED_INDEX_COUNTER)
}

/// Verifies the pages of the file and calls `inspect`, without writing to the file.
fn inspect_database<T>(
    disk: &Disk,
    page_check: PageCheck,
    inspect: impl FnOnce(&ReadTransaction) -> Result<T>,
) -> Result<T> {
    let verifies_every_page = page_check == PageCheck::Always || disk.len()? <= MAX_FULLY_VERIFIED_BYTES;
    // redb repairs a crashed file when it opens it. The detached overlay keeps those writes in memory.
    let overlay = Arc::new(Overlay::new(disk.clone(), Vec::new())?);
    overlay.detach();
    let result = catch_storage_panic(|| {
        let database = Builder::new()
            .set_cache_size(VERIFICATION_CACHE_BYTES)
            .set_check_integrity_on_open(verifies_every_page)
            .create_with_backend(PageRegion(overlay.clone()))?;
        // The rows of an older format do not decode before their migration, which the overlay also keeps in memory.
        migrate_database(&(overlay.clone() as Disk), &database, MIGRATIONS)?;
        inspect(&database.begin_read()?)
    });
    let Err(verification_error) = result else {
        return result;
    };
    overlay.check_readable()?;
    // Every read succeeded, so the cause is in the file's contents. redb can panic on a corrupted page.
    match verification_error {
        Error::Io { message, .. } | Error::Internal(message) => Err(Error::Corrupted(message)),
        error => Err(error),
    }
}

fn verify_catalog(transaction: &ReadTransaction) -> Result<()> {
    transaction.open_table(SETTINGS)?;
    read_all_rows::<_, CollectionRow>(&transaction.open_table(COLLECTIONS)?)?;
    Ok(())
}
