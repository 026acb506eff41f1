//! Applies commands inside one redb transaction.
//!
//! `entry` applies one entry, and `state` defines the `Transaction` to which the other modules add methods. A command
//! is validated before it changes anything, so the rest of its entry can commit if it is rejected.

mod backfill;
mod batches;
pub mod catalog;
mod cleanup;
mod cursors;
mod dead_letter_versions;
mod dead_letters;
mod discarded_versions;
mod documents;
pub mod entry;
mod garbage_collection;
pub mod group;
mod history;
mod id_generation;
mod requests;
mod state;
