//! The header of the database file, and the region after it that redb uses.
//!
//! The header lets a newer file be rejected before redb reads it, even if redb's own format has changed.

use std::ops::Range;

use redb::{BackendError, StorageBackend};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

use super::overlay::Disk;
use crate::error::{Error, Result};

/// The offset at which redb's pages start.
pub const HEADER_BYTES: u64 = 4096;

const MAGIC: &[u8] = b"DOCFLUME";
const VERSION_RANGE: Range<usize> = 8..12;
const DATABASE_ID_RANGE: Range<usize> = 12..28;
/// The checksum covers all bytes before it.
const CHECKSUM_RANGE: Range<usize> = 28..36;
/// The id of the log that the file needs and its checksum, or zeros. They share a sector with `MAGIC`, so a write is
/// atomic, and a zeroed sector does not pass as a file that needs no log.
const LOG_ID_RANGE: Range<usize> = 64..88;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub format_version: u32,
    pub database_id: Uuid,
}

impl Header {
    /// Fails with [`Error::NewerFormat`] if the file's version is greater than `max_format_version`.
    pub fn read(disk: &Disk, max_format_version: u32) -> Result<Self> {
        let file_bytes = disk.len()?;
        if file_bytes <= HEADER_BYTES {
            return Err(Error::Corrupted(format!(
                "file size {file_bytes} is not greater than the header size {HEADER_BYTES}"
            )));
        }
        let mut bytes = [0; CHECKSUM_RANGE.end];
        disk.read(0, &mut bytes)?;
        if !bytes.starts_with(MAGIC) {
            return Err(Error::Corrupted("the header does not start with 'DOCFLUME'".into()));
        }
        // A newer format may store its checksum elsewhere, so the version is checked first.
        let format_version = u32::from_le_bytes(copy_field(&bytes[VERSION_RANGE]));
        if format_version > max_format_version {
            return Err(Error::NewerFormat(format_version));
        }
        if bytes[CHECKSUM_RANGE] != xxh3_64(&bytes[..CHECKSUM_RANGE.start]).to_le_bytes() {
            return Err(Error::Corrupted("the header fails its checksum".into()));
        }
        Ok(Self {
            format_version,
            database_id: Uuid::from_bytes(copy_field(&bytes[DATABASE_ID_RANGE])),
        })
    }

    /// The encoded header lies within one sector, so the write is atomic. It is not synced.
    pub fn write(&self, disk: &Disk) -> Result<()> {
        let mut bytes = [MAGIC, &self.format_version.to_le_bytes(), self.database_id.as_bytes()].concat();
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        Ok(disk.write(0, &bytes)?)
    }
}

/// Returns the id of the log that may hold entries after the file's last checkpoint.
pub fn read_log_id(disk: &Disk) -> Result<Option<Uuid>> {
    let mut bytes = vec![0; LOG_ID_RANGE.len()];
    disk.read(LOG_ID_RANGE.start as u64, &mut bytes)?;
    let stored_id = Uuid::from_bytes(copy_field(&bytes[..size_of::<Uuid>()]));
    let log_id = Some(stored_id).filter(|id| !id.is_nil());
    if bytes != encode_log_id(log_id) {
        return Err(Error::Corrupted("the log id in the header fails its checksum".into()));
    }
    Ok(log_id)
}

/// The write is not synced.
pub fn write_log_id(disk: &Disk, log_id: Option<Uuid>) -> Result<()> {
    Ok(disk.write(LOG_ID_RANGE.start as u64, &encode_log_id(log_id))?)
}

fn encode_log_id(log_id: Option<Uuid>) -> Vec<u8> {
    match log_id {
        Some(id) => [id.as_bytes().as_slice(), &xxh3_64(id.as_bytes()).to_le_bytes()].concat(),
        None => vec![0; LOG_ID_RANGE.len()],
    }
}

fn copy_field<const N: usize>(field: &[u8]) -> [u8; N] {
    field.try_into().expect("a field's range has the size of its type")
}

/// The part of a disk after the header. Closing it leaves the disk open and locked, so that redb can be reopened after
/// an I/O error.
#[derive(Debug)]
pub struct PageRegion(pub Disk);

impl StorageBackend for PageRegion {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.len()? - HEADER_BYTES)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), BackendError> {
        self.0.read(offset + HEADER_BYTES, buffer)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.0.set_len(length + HEADER_BYTES)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.0.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.0.write(offset + HEADER_BYTES, data)
    }
}
