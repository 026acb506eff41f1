//! The bytes of a log file. Integers are little-endian, and checksums are XXH3-64.
//!
//! The first sector holds `DOCFLWAL`, the log's id, an index through which the entries are durable, and a checksum.
//! Each entry starts at a sector boundary, with a header of four `u64`: its index, the length of its payload, the
//! checksum of its payload, and a checksum of those three, the entry's offset and the log's id. The payload follows.
//!
//! The id is random, so neither the entries of an earlier log in the same file nor the bytes of a payload pass as a
//! header. Recovery can therefore find each entry without trusting the one before it.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::disk::LogDisk;
use super::error::LogError;

pub const SECTOR_BYTES: u64 = 512;
/// The unit in which file systems write.
pub const BLOCK_BYTES: u64 = 4096;
pub const FIRST_ENTRY_OFFSET: u64 = SECTOR_BYTES;
pub const ENTRY_HEADER_BYTES: usize = 32;
const FILE_HEADER_BYTES: usize = 40;
const MAGIC: &[u8] = b"DOCFLWAL";

pub fn encode_file_header(log_id: u128, durable_index: u64) -> Vec<u8> {
    let mut bytes = [MAGIC, &log_id.to_le_bytes(), &durable_index.to_le_bytes()].concat();
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

/// Verifies the header of the file, and returns an index through which the entries have been durable.
pub fn read_durable_index(disk: &dyn LogDisk, log_id: u128) -> Result<u64, LogError> {
    let mut bytes = [0; FILE_HEADER_BYTES];
    if disk.get_length()? >= FILE_HEADER_BYTES as u64 {
        disk.read_bytes(0, &mut bytes)?;
    }
    let (id_bytes, remainder) = bytes[MAGIC.len()..]
        .split_first_chunk()
        .expect("the header contains an id");
    let durable_index = u64::from_le_bytes(*remainder.first_chunk().expect("the header contains an index"));
    let stored_id = u128::from_le_bytes(*id_bytes);
    if encode_file_header(stored_id, durable_index) != bytes {
        return Err(LogError::CorruptedHeader);
    }
    if stored_id != log_id {
        return Err(LogError::IdMismatch);
    }
    Ok(durable_index)
}

#[derive(Debug, Clone, Copy)]
pub struct EntryHeader {
    /// The position of the header in the file.
    pub offset: u64,
    pub index: u64,
    pub payload_bytes: u64,
    payload_checksum: u64,
}

impl EntryHeader {
    pub fn new(offset: u64, index: u64, payload: &[u8]) -> Self {
        Self {
            offset,
            index,
            payload_bytes: payload.len() as u64,
            payload_checksum: xxh3_64(payload),
        }
    }

    /// Returns `None` unless `sector`, which was read at `offset`, starts with a header of the log `log_id`.
    pub fn decode(sector: &[u8], offset: u64, log_id: u128) -> Option<Self> {
        let fields: [[u8; 8]; 4] = *sector.as_chunks().0.first_chunk()?;
        let [index, payload_bytes, payload_checksum, checksum] = fields.map(u64::from_le_bytes);
        let header = Self {
            offset,
            index,
            payload_bytes,
            payload_checksum,
        };
        (header.compute_checksum(log_id) == checksum).then_some(header)
    }

    pub fn write(&self, disk: &dyn LogDisk, log_id: u128) -> Result<(), LogError> {
        let checksum = self.compute_checksum(log_id);
        let fields = [self.index, self.payload_bytes, self.payload_checksum, checksum];
        Ok(disk.write_bytes(self.offset, fields.map(u64::to_le_bytes).as_flattened())?)
    }

    pub fn read_payload(&self, disk: &dyn LogDisk) -> Result<Vec<u8>, LogError> {
        let corruption_error = LogError::CorruptedEntry { index: self.index };
        if self.get_payload_range().end > disk.get_length()? {
            return Err(corruption_error);
        }
        let mut payload = vec![0; self.payload_bytes as usize];
        disk.read_bytes(self.get_payload_range().start, &mut payload)?;
        if xxh3_64(&payload) != self.payload_checksum {
            return Err(corruption_error);
        }
        Ok(payload)
    }

    pub fn get_payload_range(&self) -> Range<u64> {
        let start = self.offset + ENTRY_HEADER_BYTES as u64;
        start..start + self.payload_bytes
    }

    /// Returns the sectors of the entry as a range of offsets.
    pub fn get_extent(&self) -> Range<u64> {
        self.offset..self.offset + compute_extent_bytes(self.payload_bytes)
    }

    /// Returns the index of the block in which the entry ends.
    pub fn get_last_block(&self) -> u64 {
        (self.get_extent().end - 1) / BLOCK_BYTES
    }

    fn compute_checksum(&self, log_id: u128) -> u64 {
        let fields = [
            self.index,
            self.payload_bytes,
            self.payload_checksum,
            self.offset,
            log_id as u64,
            (log_id >> 64) as u64,
        ];
        xxh3_64(fields.map(u64::to_le_bytes).as_flattened())
    }
}

pub fn compute_extent_bytes(payload_bytes: u64) -> u64 {
    (ENTRY_HEADER_BYTES as u64 + payload_bytes).next_multiple_of(SECTOR_BYTES)
}
