//! The database file below the tables: its header, its migration, and recovery from I/O errors.

pub mod directory;
pub mod file;
pub mod handle;
pub mod header;
mod migration;
pub mod overlay;
