//! The errors of a log.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its header is missing or fails its checksum")]
    CorruptedHeader,
    #[error("it belongs to another data file")]
    IdMismatch,
    #[error("entry {index} is missing or fails its checksum")]
    CorruptedEntry { index: u64 },
}
