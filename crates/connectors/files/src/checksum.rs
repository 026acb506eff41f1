//! A checksum of the bytes that have been read from a file, which detects a change between the checkpoint's samples.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::file_store::{FileError, FileInfo, FileStore};

/// Bounds the duration of [`Checksum::matches_file`].
const MAX_COVERED_BYTES: u64 = 256 << 20;
const READ_BUFFER_BYTES: u64 = 4 << 20;

/// A CRC, because that can be resumed from its stored value. The field names are part of the file format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    pub range: Range<u64>,
    pub crc32: u32,
}

impl Checksum {
    /// Adds `bytes`, which are at `start_offset` in the file. After a gap, the checksum restarts there.
    pub fn add_bytes(&mut self, start_offset: u64, bytes: &[u8]) {
        if self.range.end - self.range.start >= MAX_COVERED_BYTES {
            return;
        }
        if start_offset > self.range.end {
            self.range = start_offset..start_offset;
            self.crc32 = 0;
        }
        // After a restart in the middle of a chunk, a prefix of `bytes` is already covered.
        let new_bytes = bytes
            .get((self.range.end - start_offset) as usize..)
            .unwrap_or_default();
        let mut hasher = crc32fast::Hasher::new_with_initial(self.crc32);
        hasher.update(new_bytes);
        self.crc32 = hasher.finalize();
        self.range.end += new_bytes.len() as u64;
    }

    pub fn matches_file(&self, file: &FileInfo, store: &dyn FileStore) -> Result<bool, FileError> {
        if self.range.end > file.size_bytes {
            return Ok(false);
        }
        let mut hasher = crc32fast::Hasher::new();
        for start_offset in self.range.clone().step_by(READ_BUFFER_BYTES as usize) {
            let end_offset = self.range.end.min(start_offset + READ_BUFFER_BYTES);
            hasher.update(&store.read_range(file, start_offset..end_offset)?);
        }
        Ok(hasher.finalize() == self.crc32)
    }
}
