//! The file below a log, behind a trait so that tests can inject faults.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use parking_lot::Mutex;

/// A file. A crash keeps or loses each unsynced 512-byte sector as a whole, independently of the others.
pub trait LogDisk: Send + Sync {
    fn get_length(&self) -> io::Result<u64>;

    fn set_length(&self, length: u64) -> io::Result<()>;

    /// Fails if the range exceeds the file.
    fn read_bytes(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Extends the file if the range exceeds it.
    fn write_bytes(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Makes the writes since the last call durable. After a failure they may never become durable, even if they can be
    /// read and a later call succeeds.
    fn sync_writes(&self) -> io::Result<()>;
}

impl LogDisk for File {
    fn get_length(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn read_bytes(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write_bytes(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn sync_writes(&self) -> io::Result<()> {
        self.sync_data()
    }
}

/// A file in memory.
#[derive(Default)]
pub struct MemoryDisk(pub(super) Mutex<Vec<u8>>);

impl LogDisk for MemoryDisk {
    fn get_length(&self) -> io::Result<u64> {
        Ok(self.0.lock().len() as u64)
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.0.lock().resize(length as usize, 0);
        Ok(())
    }

    fn read_bytes(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let contents = self.0.lock();
        let range = offset as usize..offset as usize + buffer.len();
        buffer.copy_from_slice(contents.get(range).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_bytes(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut contents = self.0.lock();
        let range = offset as usize..offset as usize + bytes.len();
        if contents.len() < range.end {
            contents.resize(range.end, 0);
        }
        contents[range].copy_from_slice(bytes);
        Ok(())
    }

    fn sync_writes(&self) -> io::Result<()> {
        Ok(())
    }
}
