//! Stores checksummed entries with consecutive indexes in one file.

pub mod disk;
pub mod error;
mod format;
pub mod log;
mod recovery;
#[cfg(test)]
mod tests;
