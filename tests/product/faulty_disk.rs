//! In-memory disks that track which of their writes are durable, and inject faults.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use docflume_log::LogDisk;
use docflume_pipeline::{CheckpointPolicy, DurableStore};
use docflume_store::DataFile;
use fastrand::Rng;
use redb::{BackendError, StorageBackend};

const SECTOR_BYTES: usize = 512;

/// The number of writes, syncs and resizes that succeed before the disks are full. `None` means unlimited.
type OperationBudget = Arc<Mutex<Option<u64>>>;

/// The data file and the log file of one database.
pub struct FaultyStorage {
    pub data: Arc<FaultyDisk>,
    pub log: Arc<FaultyDisk>,
    /// By default, no checkpoint depends on time.
    pub policy: CheckpointPolicy,
}

impl FaultyStorage {
    /// Returns the files of a database that has never been opened.
    pub fn create() -> Self {
        let storage = Self::from_bytes(Vec::new(), Vec::new());
        DataFile::create_on(storage.data.clone()).unwrap();
        storage
    }

    pub fn from_bytes(data_bytes: Vec<u8>, log_bytes: Vec<u8>) -> Self {
        let operation_budget = OperationBudget::default();
        Self {
            data: FaultyDisk::from_bytes(data_bytes, operation_budget.clone()),
            log: FaultyDisk::from_bytes(log_bytes, operation_budget),
            policy: CheckpointPolicy {
                max_apply_time: Duration::MAX,
                idle_timeout: Duration::from_hours(1),
                ..CheckpointPolicy::default()
            },
        }
    }

    pub fn open_store(&self) -> docflume_store::Result<DurableStore> {
        DurableStore::open_on(DataFile::open_on(self.data.clone())?, self.log.clone(), self.policy)
    }

    /// Makes every write, sync and resize of either file fail after the next `operation_count` of them.
    pub fn fail_after(&self, operation_count: u64) {
        *self.data.operation_budget.lock().unwrap() = Some(operation_count);
    }

    /// Injects `fault` into both files.
    pub fn inject_fault(&self, fault: Fault) {
        self.data.inject_fault(fault);
        self.log.inject_fault(fault);
    }

    pub fn clear_faults(&self) {
        *self.data.operation_budget.lock().unwrap() = None;
        self.data.state.lock().unwrap().fault = None;
        self.log.state.lock().unwrap().fault = None;
    }

    /// Returns a copy of the files in which each sector has a random one of its versions since its last sync.
    pub fn simulate_power_loss(&self, rng: &mut Rng) -> Self {
        let [data_bytes, log_bytes] = [&self.data, &self.log].map(|disk| disk.choose_surviving_bytes(rng));
        Self {
            policy: self.policy,
            ..Self::from_bytes(data_bytes, log_bytes)
        }
    }
}

#[derive(Debug)]
pub struct FaultyDisk {
    state: Mutex<State>,
    operation_budget: OperationBudget,
    /// A sync blocks while this lock is held.
    sync_lock: Mutex<()>,
}

/// A fault that lasts until [`FaultyStorage::clear_faults`], unless it affects a single call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The file cannot grow.
    Growth,
    /// Every write fails, as on a full disk under a sparse file. A sync succeeds.
    Write,
    /// Every read that ends after this offset fails.
    ReadAfter(u64),
    /// The sync with this zero-based index fails.
    SingleSync(u64),
    /// The next sync panics.
    SyncPanic,
    /// The next read panics.
    ReadPanic,
}

#[derive(Debug, Default)]
struct State {
    bytes: Vec<u8>,
    synced_length: usize,
    /// By offset.
    unsynced_sectors: BTreeMap<usize, UnsyncedSector>,
    fault: Option<Fault>,
}

#[derive(Debug, Default)]
struct UnsyncedSector {
    previous_versions: Vec<Vec<u8>>,
    /// As on Linux, a failed sync clears this, so that no later sync covers the sector until it is written again.
    is_dirty: bool,
}

fn build_disk_full_error() -> io::Error {
    io::Error::from_raw_os_error(libc::ENOSPC)
}

impl State {
    fn resize(&mut self, length: usize) -> io::Result<()> {
        if self.fault == Some(Fault::Growth) && length > self.bytes.len() {
            return Err(build_disk_full_error());
        }
        self.bytes.resize(length, 0);
        self.unsynced_sectors.split_off(&length);
        Ok(())
    }

    fn write_sectors(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        for sector_offset in (offset - offset % SECTOR_BYTES..end).step_by(SECTOR_BYTES) {
            let sector_end = self.bytes.len().min(sector_offset + SECTOR_BYTES);
            let sector = self.unsynced_sectors.entry(sector_offset).or_default();
            sector
                .previous_versions
                .push(self.bytes[sector_offset..sector_end].to_vec());
            sector.is_dirty = true;
        }
        self.bytes[offset..end].copy_from_slice(bytes);
    }
}

impl FaultyDisk {
    fn from_bytes(bytes: Vec<u8>, operation_budget: OperationBudget) -> Arc<Self> {
        let state = State {
            synced_length: bytes.len(),
            bytes,
            ..State::default()
        };
        Arc::new(Self {
            state: Mutex::new(state),
            operation_budget,
            sync_lock: Mutex::default(),
        })
    }

    pub fn inject_fault(&self, fault: Fault) {
        self.state.lock().unwrap().fault = Some(fault);
    }

    /// Blocks syncs until the guard is dropped.
    pub fn block_syncs(&self) -> MutexGuard<'_, ()> {
        self.sync_lock.lock().unwrap()
    }

    /// Returns the contents of the file, including its unsynced writes.
    pub fn copy_bytes(&self) -> Vec<u8> {
        self.state.lock().unwrap().bytes.clone()
    }

    /// Flips the bits of `mask` in the last byte of every occurrence of `pattern`.
    pub fn corrupt_occurrences(&self, pattern: &[u8], mask: u8) {
        let bytes = &mut self.state.lock().unwrap().bytes;
        let offsets = Vec::from_iter((0..bytes.len()).filter(|offset| bytes[*offset..].starts_with(pattern)));
        assert!(!offsets.is_empty(), "the disk does not contain the pattern");
        for offset in offsets {
            bytes[offset + pattern.len() - 1] ^= mask;
        }
    }

    fn choose_surviving_bytes(&self, rng: &mut Rng) -> Vec<u8> {
        let state = self.state.lock().unwrap();
        let mut bytes = state.bytes.clone();
        for (&offset, sector) in &state.unsynced_sectors {
            let versions = &sector.previous_versions;
            if let Some(version) = versions.get(rng.usize(..=versions.len())) {
                bytes[offset..offset + version.len()].copy_from_slice(version);
            }
        }
        if rng.bool() {
            bytes.truncate(state.synced_length);
        }
        bytes
    }

    fn count_operation(&self) -> io::Result<()> {
        match &mut *self.operation_budget.lock().unwrap() {
            Some(0) => return Err(build_disk_full_error()),
            Some(count) => *count -= 1,
            None => {}
        }
        Ok(())
    }
}

impl LogDisk for FaultyDisk {
    fn get_length(&self) -> io::Result<u64> {
        Ok(self.state.lock().unwrap().bytes.len() as u64)
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.count_operation()?;
        self.state.lock().unwrap().resize(length as usize)
    }

    fn read_bytes(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut state = self.state.lock().unwrap();
        if state.fault.take_if(|fault| *fault == Fault::ReadPanic).is_some() {
            drop(state);
            panic!("injected panic in a read");
        }
        let end_offset = offset + buffer.len() as u64;
        if matches!(state.fault, Some(Fault::ReadAfter(max_offset)) if end_offset > max_offset) {
            return Err(io::Error::from_raw_os_error(libc::EIO));
        }
        let bytes = state.bytes.get(offset as usize..end_offset as usize);
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_bytes(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state.lock().unwrap();
        if state.fault == Some(Fault::Write) {
            return Err(build_disk_full_error());
        }
        let result = self.count_operation();
        // A failed write is torn: the first half of its sectors is written.
        let written_bytes = match result {
            Ok(()) => bytes,
            Err(_) => &bytes[..bytes.len() / 2 / SECTOR_BYTES * SECTOR_BYTES],
        };
        let end = offset as usize + written_bytes.len();
        if end > state.bytes.len() {
            state.resize(end)?;
        }
        state.write_sectors(offset as usize, written_bytes);
        result
    }

    fn sync_writes(&self) -> io::Result<()> {
        drop(self.sync_lock.lock());
        let mut state = self.state.lock().unwrap();
        let mut result = self.count_operation();
        match state.fault {
            Some(Fault::SingleSync(0)) => {
                state.fault = None;
                result = Err(build_disk_full_error());
            }
            Some(Fault::SingleSync(index)) => state.fault = Some(Fault::SingleSync(index - 1)),
            Some(Fault::SyncPanic) => {
                state.fault = None;
                drop(state);
                panic!("injected panic in a sync");
            }
            _ => {}
        }
        if result.is_ok() {
            state.synced_length = state.bytes.len();
            state.unsynced_sectors.retain(|_, sector| !sector.is_dirty);
        }
        for sector in state.unsynced_sectors.values_mut() {
            sector.is_dirty = false;
        }
        result
    }
}

impl StorageBackend for FaultyDisk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.get_length()?)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.read_bytes(offset, buffer)?)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        Ok(self.set_length(length)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.sync_writes()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.write_bytes(offset, data)?)
    }
}
