//! Finds the entries of a log file without modifying it.
//!
//! An entry is written only once its predecessor is durable. So only the entry with the highest index can be torn, and
//! any earlier one that is missing or invalid has been corrupted. The index in the header of the file reveals the loss of
//! entries at the end, except for those that end in the last block.

use super::disk::LogDisk;
use super::error::LogError;
use super::format::{EntryHeader, FIRST_ENTRY_OFFSET, SECTOR_BYTES, read_durable_index};

const SCAN_BUFFER_BYTES: usize = 1 << 20;

pub struct RecoveredEntries {
    /// In index order.
    pub intact_entries: Vec<EntryHeader>,
    /// The last entry, if its header has reached the disk but its payload has not.
    pub torn_entry: Option<EntryHeader>,
}

/// Returns the entries after `purged_index`.
pub fn recover_entries(disk: &dyn LogDisk, log_id: u128, purged_index: u64) -> Result<RecoveredEntries, LogError> {
    let durable_index = read_durable_index(disk, log_id)?;
    let mut entries = scan_headers(disk, log_id)?;
    entries.retain(|entry| entry.index > purged_index);
    entries.sort_by_key(|entry| entry.index);
    let last_index = purged_index + entries.len() as u64;
    let mut is_last_entry_torn = false;
    for (entry, index) in entries.iter().zip(purged_index + 1..) {
        if entry.index != index {
            return Err(LogError::CorruptedEntry { index });
        }
        match entry.read_payload(disk) {
            Ok(_) => {}
            Err(LogError::CorruptedEntry { .. }) if index == last_index => is_last_entry_torn = true,
            Err(error) => return Err(error),
        }
    }
    let last_intact_index = last_index - u64::from(is_last_entry_torn);
    if last_intact_index < durable_index {
        return Err(LogError::CorruptedEntry {
            index: last_intact_index + 1,
        });
    }
    Ok(RecoveredEntries {
        torn_entry: entries.pop_if(|_| is_last_entry_torn),
        intact_entries: entries,
    })
}

/// Returns every valid header of the file, including those of purged entries.
fn scan_headers(disk: &dyn LogDisk, log_id: u128) -> Result<Vec<EntryHeader>, LogError> {
    let file_bytes = disk.get_length()?;
    let mut headers = Vec::new();
    let mut buffer = vec![0; SCAN_BUFFER_BYTES];
    for buffer_offset in (FIRST_ENTRY_OFFSET..file_bytes).step_by(SCAN_BUFFER_BYTES) {
        buffer.truncate((file_bytes - buffer_offset) as usize);
        disk.read_bytes(buffer_offset, &mut buffer)?;
        let sector_offsets = (buffer_offset..).step_by(SECTOR_BYTES as usize);
        for (sector, offset) in buffer.chunks(SECTOR_BYTES as usize).zip(sector_offsets) {
            headers.extend(EntryHeader::decode(sector, offset, log_id));
        }
    }
    Ok(headers)
}
