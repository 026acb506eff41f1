//! Appends, reads and removes entries, and reuses the space of removed ones.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::disk::LogDisk;
use super::error::LogError;
use super::format::{ENTRY_HEADER_BYTES, EntryHeader, FIRST_ENTRY_OFFSET, compute_extent_bytes, encode_file_header};
use super::recovery::recover_entries;

/// The file grows in multiples of this size, filled with zeros. Overwriting those needs no update of the file system's
/// metadata, so it syncs faster than an append to the file.
pub const ALLOCATION_BYTES: u64 = 256 << 10;

/// Entries with consecutive indexes. An entry is durable once [`Log::append`] has returned.
///
/// The caller stores the log's id and the last purged index, and passes them to [`Log::open`].
pub struct Log {
    disk: Arc<dyn LogDisk>,
    id: u128,
    purged_index: u64,
    /// The entries after `purged_index`, in index order.
    entries: VecDeque<EntryHeader>,
    /// The total size of the extents of `entries`.
    size_bytes: u64,
    /// Allocated space that no entry uses. It may be empty although such space exists.
    free_range: Range<u64>,
    /// Failed, torn or truncated entries whose headers may be on the disk, in descending index order.
    discarded_entries: VecDeque<EntryHeader>,
    /// The last entry that recovery has found, until it has been rewritten. If its sync failed in an earlier process, it
    /// may exist only in the page cache.
    unconfirmed_entry: Option<EntryHeader>,
}

/// A payload in the file, which recovery ignores until [`Log::append`] has written its header. Any other modification
/// of the log invalidates it.
#[must_use]
pub struct PendingEntry(EntryHeader);

impl Log {
    /// Replaces the contents of `disk` with an empty log, whose first entry will follow `purged_index`. `id` must be
    /// random.
    pub fn create(disk: Arc<dyn LogDisk>, id: u128, purged_index: u64) -> Result<Self, LogError> {
        disk.write_bytes(0, &encode_file_header(id, purged_index))?;
        disk.sync_writes()?;
        Ok(Self::new(disk, id, purged_index))
    }

    /// Recovers the entries after `purged_index` without modifying the file, drops a torn last entry, and syncs the
    /// others. A file that is corrupted before its last entry, or is not the log `id`, is rejected.
    pub fn open(disk: Arc<dyn LogDisk>, id: u128, purged_index: u64) -> Result<Self, LogError> {
        let recovered = recover_entries(&*disk, id, purged_index)?;
        let mut log = Self::new(disk, id, purged_index);
        log.unconfirmed_entry = recovered.intact_entries.last().copied();
        for entry in recovered.intact_entries {
            log.push_entry(entry);
        }
        if let Some(entry) = recovered.torn_entry {
            tracing::warn!(entry.index, "dropping the incomplete last entry of the write-ahead log");
            log.discarded_entries.push_back(entry);
        }
        log.disk.sync_writes()?;
        Ok(log)
    }

    fn new(disk: Arc<dyn LogDisk>, id: u128, purged_index: u64) -> Self {
        Self {
            disk,
            id,
            purged_index,
            entries: VecDeque::new(),
            size_bytes: 0,
            free_range: 0..0,
            discarded_entries: VecDeque::new(),
            unconfirmed_entry: None,
        }
    }

    pub fn get_id(&self) -> u128 {
        self.id
    }

    /// Returns the last purged index if the log is empty.
    pub fn get_last_index(&self) -> u64 {
        self.purged_index + self.entries.len() as u64
    }

    /// Returns the space that the entries use, which excludes the free space of the file.
    pub fn get_size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// Returns the payload of the entry `index`, or `None` if it has been purged or does not exist yet.
    pub fn read_entry(&self, index: u64) -> Result<Option<Vec<u8>>, LogError> {
        let position = index.checked_sub(self.purged_index + 1);
        let entry = position.and_then(|position| self.entries.get(position as usize));
        entry.map(|entry| entry.read_payload(&*self.disk)).transpose()
    }

    /// Writes the payload of the next entry, without a sync.
    pub fn write_payload(&mut self, payload: &[u8]) -> Result<PendingEntry, LogError> {
        self.repair_tail()?;
        let offset = self.allocate_extent(payload.len() as u64)?;
        let entry = EntryHeader::new(offset, self.get_last_index() + 1, payload);
        self.disk.write_bytes(entry.get_payload_range().start, payload)?;
        Ok(PendingEntry(entry))
    }

    /// Like [`Log::write_payload`], but with a sync, so that the sync of [`Log::append`] covers only one sector.
    pub fn write_and_sync_payload(&mut self, payload: &[u8]) -> Result<PendingEntry, LogError> {
        let pending_entry = self.write_payload(payload)?;
        self.disk.sync_writes()?;
        Ok(pending_entry)
    }

    /// Makes the entry durable, with one sync. After a failure the log does not contain it, although recovery may find
    /// it until another entry has been appended.
    pub fn append(&mut self, PendingEntry(entry): PendingEntry) -> Result<(), LogError> {
        self.discarded_entries.push_back(entry);
        if let Err(error) = self.write_header(entry) {
            // If this fails too, the next `write_payload` repeats it.
            let _ = self.repair_tail();
            return Err(error);
        }
        self.discarded_entries.pop_back();
        self.free_range.start = entry.get_extent().end;
        self.push_entry(entry);
        Ok(())
    }

    /// Frees the entries up to and including `index`. The caller must have stored `index` durably.
    pub fn purge_through(&mut self, index: u64) {
        while let Some(entry) = self.entries.pop_front_if(|entry| entry.index <= index) {
            self.size_bytes -= compute_extent_bytes(entry.payload_bytes);
            self.purged_index = entry.index;
        }
        self.unconfirmed_entry.take_if(|entry| entry.index <= index);
        self.free_range = 0..0;
    }

    /// Durably removes the entries after `index`. After a failure, recovery may find a prefix of them until another
    /// entry has been appended.
    pub fn truncate_after(&mut self, index: u64) -> Result<(), LogError> {
        while let Some(entry) = self.entries.pop_back_if(|entry| entry.index > index) {
            self.size_bytes -= compute_extent_bytes(entry.payload_bytes);
            self.discarded_entries.push_back(entry);
        }
        self.unconfirmed_entry.take_if(|entry| entry.index > index);
        self.repair_tail()
    }

    fn push_entry(&mut self, entry: EntryHeader) {
        self.size_bytes += compute_extent_bytes(entry.payload_bytes);
        self.entries.push_back(entry);
    }

    fn write_header(&self, entry: EntryHeader) -> Result<(), LogError> {
        entry.write(&*self.disk, self.id)?;
        // A second block adds a quarter to the time of a sync, so it is written once for the entries that end in one
        // block. Those are the tail of the log: a torn write of their block could damage all of them.
        if self.entries.back().map(EntryHeader::get_last_block) == Some(entry.get_last_block()) {
            return Ok(self.disk.sync_writes()?);
        }
        self.sync_with_durable_index(entry.index - 1)
    }

    /// `durable_index` must not depend on this sync, which may store the header of the file and nothing else.
    fn sync_with_durable_index(&self, durable_index: u64) -> Result<(), LogError> {
        self.disk.write_bytes(0, &encode_file_header(self.id, durable_index))?;
        Ok(self.disk.sync_writes()?)
    }

    /// Makes the end of the log on the disk equal to that of `entries`. A step that fails is repeated with its writes,
    /// because repeating only a failed sync proves nothing.
    fn repair_tail(&mut self) -> Result<(), LogError> {
        if !self.discarded_entries.is_empty() {
            self.sync_with_durable_index(self.get_last_index().saturating_sub(1))?;
        }
        // Each erasure has its own sync, so that a crash leaves no gap in the indexes.
        while let Some(entry) = self.discarded_entries.front() {
            self.disk.write_bytes(entry.offset, &[0; ENTRY_HEADER_BYTES])?;
            self.disk.sync_writes()?;
            self.discarded_entries.pop_front();
        }
        if let Some(entry) = self.unconfirmed_entry {
            let payload = entry.read_payload(&*self.disk)?;
            self.disk.write_bytes(entry.get_payload_range().start, &payload)?;
            self.write_header(entry)?;
            self.unconfirmed_entry = None;
        }
        Ok(())
    }

    /// Returns the offset of free space for an entry, which is the start of `free_range`.
    fn allocate_extent(&mut self, payload_bytes: u64) -> Result<u64, LogError> {
        let extent_bytes = compute_extent_bytes(payload_bytes);
        if self.free_range.start + extent_bytes > self.free_range.end {
            self.free_range = self.find_free_range(extent_bytes)?;
        }
        Ok(self.free_range.start)
    }

    /// Returns the first unused range of at least `extent_bytes`, and grows the file if there is none.
    fn find_free_range(&self, extent_bytes: u64) -> Result<Range<u64>, LogError> {
        let mut used_extents = Vec::from_iter(self.entries.iter().map(EntryHeader::get_extent));
        used_extents.sort_by_key(|extent| extent.start);
        let mut start = FIRST_ENTRY_OFFSET;
        for extent in used_extents {
            if start + extent_bytes <= extent.start {
                return Ok(start..extent.start);
            }
            start = extent.end;
        }
        let extent_end = start + extent_bytes;
        let file_bytes = self.disk.get_length()?;
        if extent_end <= file_bytes {
            return Ok(start..file_bytes);
        }
        let end = extent_end.next_multiple_of(ALLOCATION_BYTES);
        self.disk
            .write_bytes(extent_end, &vec![0; (end - extent_end) as usize])?;
        Ok(start..end)
    }
}
