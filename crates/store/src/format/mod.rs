//! The file format: the tables, their keys and their rows.
//!
//! A change to a table name, a counter name, a key or the layout of a row needs a new [`FORMAT_VERSION`] and a step in
//! `storage::migration`. So does a change to `Entry` or to a type that it contains, because the log stores entries.

pub mod collection;
pub mod keys;
pub mod rows;
pub mod tables;
pub mod version_1;

/// The format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 2;
