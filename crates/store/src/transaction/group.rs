//! Applies entries in one redb transaction, whose commit is not durable because the log is.

use redb::{Database, Durability, WriteTransaction};

use super::catalog::Catalog;
use super::entry::{AppliedEntry, apply_entry};
use crate::command::Entry;
use crate::error::Result;

/// Consecutive entries that no snapshot sees before [`EntryGroup::commit`]. A drop undoes them.
pub struct EntryGroup {
    transaction: WriteTransaction,
    catalog: Catalog,
}

impl EntryGroup {
    /// `cached_catalog` must be that of the last commit. If it is `None`, the catalog is read from `database`.
    pub fn begin(database: &Database, cached_catalog: Option<Catalog>) -> Result<Self> {
        let mut transaction = database.begin_write()?;
        transaction.set_durability(Durability::None)?;
        let catalog = match cached_catalog {
            Some(catalog) => catalog,
            None => Catalog::load(&transaction)?,
        };
        Ok(Self { transaction, catalog })
    }

    pub fn get_applied_index(&self) -> u64 {
        self.catalog.applied_index
    }

    /// Applies `entry` at the next index. After an error, the group must be dropped.
    pub fn apply(&mut self, entry: &Entry) -> Result<AppliedEntry> {
        let index = self.get_applied_index() + 1;
        apply_entry(&self.transaction, &mut self.catalog, index, entry)
    }

    /// Returns the catalog as of this commit.
    pub fn commit(self) -> Result<Catalog> {
        self.transaction.commit()?;
        Ok(self.catalog)
    }
}
