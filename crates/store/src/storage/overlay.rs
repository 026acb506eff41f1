//! A storage backend that redirects writes to memory once it is detached from its disk.
//!
//! After an I/O error, redb fails every operation, including the reads of open snapshots. An overlay therefore does not
//! pass a write error on: it records the error and detaches. The database is then reopened on a new overlay, which
//! copies each block into its detached predecessors before it overwrites that block, so their snapshots stay valid.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use redb::{BackendError, StorageBackend};

use crate::error::{Error, Result, catch_storage_panic};

const BLOCK_BYTES: u64 = 4096;
/// A detached overlay that needs more memory is invalidated.
const MAX_MEMORY_BYTES: u64 = 256 << 20;

pub type Disk = Arc<dyn StorageBackend>;

#[derive(Debug)]
pub struct Overlay {
    disk: Disk,
    /// Detached overlays of the same disk.
    predecessors: Vec<Weak<Overlay>>,
    state: RwLock<State>,
}

#[derive(Debug)]
struct State {
    mode: Mode,
    /// The first error of any kind.
    first_error: Option<Error>,
    /// The first error after which new snapshots may be wrong or fail. A rejected write is not one, because its bytes
    /// are in `blocks`.
    fatal_error: Option<Error>,
    length: u64,
    /// Bytes from this offset on read as zeros, unless they are in `blocks`.
    disk_length: u64,
    /// The blocks that replace those of the disk, by block index. Empty while attached.
    blocks: HashMap<u64, Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq)]
enum Mode {
    Attached,
    Detached,
    /// Every read and write fails with this message.
    Invalidated(String),
}

impl Overlay {
    pub fn new(disk: Disk, predecessors: Vec<Weak<Overlay>>) -> Result<Self> {
        let length = disk.len()?;
        let state = State {
            mode: Mode::Attached,
            first_error: None,
            fatal_error: None,
            length,
            disk_length: length,
            blocks: HashMap::new(),
        };
        Ok(Self {
            disk,
            predecessors,
            state: RwLock::new(state),
        })
    }

    /// Once this returns, the overlay never modifies the disk again.
    pub fn detach(&self) {
        self.state.write().detach();
    }

    /// Detaches the overlay, and makes both checks fail.
    pub fn record_fatal_error(&self, error: Error) {
        let mut state = self.state.write();
        state.record_error(error.clone());
        state.fatal_error.get_or_insert(error);
    }

    /// Runs an `operation` of redb, and records its error or panic as fatal. Returns the first fatal error, which redb
    /// may not have seen.
    pub fn run_guarded<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = catch_storage_panic(operation);
        if let Err(error) = &result {
            self.record_fatal_error(error.clone());
        }
        self.check_readable()?;
        result
    }

    pub fn check_readable(&self) -> Result<()> {
        let state = self.state.read();
        match &state.fatal_error {
            Some(error) => Err(error.clone()),
            None => Ok(state.check_valid()?),
        }
    }

    /// Fails unless every write so far has reached the disk.
    pub fn check_writable(&self) -> Result<()> {
        self.state.read().first_error.clone().map_or(Ok(()), Err)
    }

    /// Makes every later read and write fail with `reason`.
    pub fn invalidate(&self, reason: String) {
        self.state.write().invalidate(reason);
    }

    pub fn has_predecessors(&self) -> bool {
        self.predecessors
            .iter()
            .any(|predecessor| predecessor.strong_count() > 0)
    }

    /// Runs `modify` if the overlay is attached. Returns whether it ran and succeeded.
    fn try_modify_disk(&self, modify: impl FnOnce() -> Result<(), BackendError>) -> bool {
        let state = self.state.read();
        if state.mode != Mode::Attached {
            return false;
        }
        let Err(error) = modify() else { return true };
        drop(state);
        self.state.write().record_error(error.into());
        false
    }

    /// Calls `preserve` on each predecessor that still has readers, and invalidates those for which it fails.
    fn update_predecessors(&self, preserve: impl Fn(&mut State) -> Result<(), BackendError>) {
        for predecessor in self.predecessors.iter().filter_map(Weak::upgrade) {
            let mut state = predecessor.state.write();
            if state.mode == Mode::Detached
                && let Err(error) = preserve(&mut state)
            {
                state.invalidate(format!(
                    "the snapshot was opened before a failed write and has expired: {error}"
                ));
            }
        }
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.state.read().length)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), BackendError> {
        let state = self.state.read();
        let end = offset + buffer.len() as u64;
        if end > state.length {
            let cause = format!("a page ends at offset {end}, past the file size {}", state.length);
            drop(state);
            self.record_fatal_error(Error::Corrupted(cause.clone()));
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause).into());
        }
        let result = match state.mode {
            Mode::Attached => self.disk.read(offset, buffer),
            _ => state.read(&self.disk, offset, buffer),
        };
        drop(state);
        if let Err(error) = &result {
            self.record_fatal_error(Error::from_backend_error(error));
        }
        result
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let is_disk_resized = self.try_modify_disk(|| {
            self.update_predecessors(|predecessor| predecessor.preserve_tail(&self.disk, length));
            self.disk.set_len(length)
        });
        let mut state = self.state.write();
        state.length = length;
        state.disk_length = if is_disk_resized {
            length
        } else {
            state.disk_length.min(length)
        };
        state.blocks.retain(|index, _| index * BLOCK_BYTES < length);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let mut sync_error = None;
        self.try_modify_disk(|| {
            let result = self.disk.sync_data();
            result.inspect_err(|error| sync_error = Some(Error::from_backend_error(error)))
        });
        // The kernel may drop the pages that it has failed to write.
        if let Some(error) = sync_error {
            self.record_fatal_error(error);
        }
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let is_on_disk = self.try_modify_disk(|| {
            let overwritten_range = offset..offset + data.len() as u64;
            self.update_predecessors(|predecessor| predecessor.preserve_range(&self.disk, overwritten_range.clone()));
            self.disk.write(offset, data)
        });
        if is_on_disk {
            return Ok(());
        }
        let result = self.state.write().write(&self.disk, offset, data);
        result.inspect_err(|error| self.record_fatal_error(Error::from_backend_error(error)))
    }
}

impl State {
    fn detach(&mut self) {
        if self.mode == Mode::Attached {
            self.mode = Mode::Detached;
        }
    }

    fn record_error(&mut self, error: Error) {
        self.detach();
        self.first_error.get_or_insert(error);
    }

    fn invalidate(&mut self, reason: String) {
        self.mode = Mode::Invalidated(reason);
        self.blocks = HashMap::new();
    }

    fn check_valid(&self) -> Result<(), BackendError> {
        match &self.mode {
            Mode::Invalidated(reason) => Err(io::Error::other(reason.clone()).into()),
            _ => Ok(()),
        }
    }

    fn read(&self, disk: &Disk, offset: u64, buffer: &mut [u8]) -> Result<(), BackendError> {
        self.check_valid()?;
        for part in split_into_blocks(offset, buffer.len()) {
            let target = &mut buffer[part.buffer_range.clone()];
            match self.blocks.get(&part.block_index) {
                Some(block) => target.copy_from_slice(&block[part.block_range]),
                None => self.read_from_disk(disk, offset + part.buffer_range.start as u64, target)?,
            }
        }
        Ok(())
    }

    fn write(&mut self, disk: &Disk, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.check_valid()?;
        for part in split_into_blocks(offset, data.len()) {
            let block = self.load_block(disk, part.block_index)?;
            block[part.block_range].copy_from_slice(&data[part.buffer_range]);
        }
        Ok(())
    }

    /// Copies the blocks of `byte_range` to memory, before a successor overwrites them.
    fn preserve_range(&mut self, disk: &Disk, byte_range: Range<u64>) -> Result<(), BackendError> {
        let end = byte_range.end.min(self.disk_length);
        for index in byte_range.start / BLOCK_BYTES..end.div_ceil(BLOCK_BYTES) {
            self.load_block(disk, index)?;
        }
        Ok(())
    }

    /// Copies the blocks after `length` to memory, before a successor truncates the disk to `length`.
    fn preserve_tail(&mut self, disk: &Disk, length: u64) -> Result<(), BackendError> {
        let mut block = [0; BLOCK_BYTES as usize];
        for index in length / BLOCK_BYTES..self.disk_length.div_ceil(BLOCK_BYTES) {
            self.read_from_disk(disk, index * BLOCK_BYTES, &mut block)?;
            // Most of a tail has never been written.
            if block != [0; BLOCK_BYTES as usize] {
                self.load_block(disk, index)?;
            }
        }
        self.disk_length = self.disk_length.min(length);
        Ok(())
    }

    /// Returns the copy of a block in memory, which it reads from `disk` on first use.
    fn load_block(&mut self, disk: &Disk, index: u64) -> Result<&mut [u8], BackendError> {
        let mut new_block = Vec::new();
        if !self.blocks.contains_key(&index) {
            if self.blocks.len() as u64 * BLOCK_BYTES >= MAX_MEMORY_BYTES {
                return Err(io::Error::other(format!("more than {MAX_MEMORY_BYTES} bytes were modified")).into());
            }
            new_block.resize(BLOCK_BYTES as usize, 0);
            self.read_from_disk(disk, index * BLOCK_BYTES, &mut new_block)?;
        }
        Ok(self.blocks.entry(index).or_insert(new_block))
    }

    fn read_from_disk(&self, disk: &Disk, offset: u64, buffer: &mut [u8]) -> Result<(), BackendError> {
        let disk_byte_count = self.disk_length.saturating_sub(offset).min(buffer.len() as u64);
        let (disk_part, zero_part) = buffer.split_at_mut(disk_byte_count as usize);
        zero_part.fill(0);
        if disk_part.is_empty() {
            Ok(())
        } else {
            disk.read(offset, disk_part)
        }
    }
}

/// The intersection of a read or write with one block.
struct BlockPart {
    block_index: u64,
    block_range: Range<usize>,
    buffer_range: Range<usize>,
}

fn split_into_blocks(offset: u64, byte_count: usize) -> impl Iterator<Item = BlockPart> {
    let end = offset + byte_count as u64;
    (offset / BLOCK_BYTES..end.div_ceil(BLOCK_BYTES)).map(move |block_index| {
        let block_start = block_index * BLOCK_BYTES;
        let part_start = offset.max(block_start);
        let part_end = end.min(block_start + BLOCK_BYTES);
        BlockPart {
            block_index,
            block_range: (part_start - block_start) as usize..(part_end - block_start) as usize,
            buffer_range: (part_start - offset) as usize..(part_end - offset) as usize,
        }
    })
}
