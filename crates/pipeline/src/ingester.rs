//! Commits the writes of a sink's script together with the positions of its input.
//!
//! The script runs outside the store's writer, so each commit has a read set with the version of every document that
//! was read. If a client has changed one of them meanwhile, the store rejects the commit, and the script runs again.

use std::slice;
use std::time::{Duration, Instant};

use docflume_connector::{ConnectorError, ShutdownSignal};
use docflume_script::Script;
use docflume_store::{Command, Error as StoreError, Lease};

use crate::durable_store::DurableStore;
use crate::error::Result;
use crate::progress::build_progress;
use crate::script_input::convert_read_error;
use crate::work_item::{Ingestion, WorkItem};
use crate::write_set::{PendingWrites, WriteError, WriteSet};

/// Bounds the time for which one commit delays the writes of clients.
const MAX_COMMIT_BYTES: usize = 16 << 20;
/// Bounds the script time that a restart or a conflict wastes.
const MAX_COMMIT_SCRIPT_TIME: Duration = Duration::from_secs(1);
/// After a conflict the item count is divided by this, because a shorter run is less likely to overlap a client's
/// write.
const CONFLICT_DIVISOR: usize = 4;

pub struct Ingester<'a> {
    pub store: &'a DurableStore,
    pub lease: Lease,
    pub script: &'a Script,
    pub shutdown: &'a ShutdownSignal,
}

impl Ingester<'_> {
    pub fn ingest_items(&self, mut items: &mut [WorkItem]) -> Result<()> {
        if let Some(writes) = take_precomputed_writes(items)
            && self.try_commit(items, writes)?
        {
            return Ok(());
        }
        let mut max_item_count = items.len();
        while !items.is_empty() {
            let write_set = WriteSet::new(self.store.take_snapshot()?);
            let candidate_count = max_item_count.min(items.len());
            let item_count = self.run_script(&mut items[..candidate_count], &write_set)?;
            if self.try_commit(&items[..item_count], write_set.into_pending_writes())? {
                items = &mut items[item_count..];
                max_item_count = max_item_count.saturating_mul(2);
            } else {
                clear_script_errors(&mut items[..item_count]);
                max_item_count = item_count.div_ceil(CONFLICT_DIVISOR);
            }
        }
        Ok(())
    }

    /// Runs the script on a non-empty prefix of `items` that fits one commit, and returns its length.
    fn run_script(&self, items: &mut [WorkItem], write_set: &WriteSet) -> Result<usize> {
        let started_at = Instant::now();
        for (index, work_item) in items.iter_mut().enumerate() {
            if self.shutdown.is_grace_period_expired() {
                return Err(ConnectorError::Cancelled.into());
            }
            if let Some(ingestion) = &work_item.ingestion {
                // `set_error` would drop the ingestion, which a rerun after a conflict needs.
                work_item.error = self.run_on_record(ingestion, write_set)?;
            }
            if write_set.get_size_bytes() >= MAX_COMMIT_BYTES || started_at.elapsed() >= MAX_COMMIT_SCRIPT_TIME {
                return Ok(index + 1);
            }
        }
        Ok(items.len())
    }

    /// Returns the reason if the record fails.
    fn run_on_record(&self, ingestion: &Ingestion, write_set: &WriteSet) -> Result<Option<String>> {
        let write_result = match self.script.run(slice::from_ref(&ingestion.input), write_set)?.remove(0) {
            Ok(output) => write_set.add_writes(&output.writes),
            Err(script_error) => Err(script_error.into()),
        };
        match write_result {
            Ok(()) => Ok(None),
            Err(WriteError::Read(error)) => Err(convert_read_error(error).into()),
            Err(record_error) => Ok(Some(record_error.to_string())),
        }
    }

    /// Returns `false` if the documents are not in the state that `writes` assume.
    fn try_commit(&self, items: &[WorkItem], writes: PendingWrites) -> Result<bool> {
        let command = Command::Ingest {
            lease: self.lease,
            read_set: writes.read_set,
            operations: writes.operations,
            progress: build_progress(items, &[])?.records,
        };
        match self.store.submit(command).wait() {
            Ok(_) => Ok(true),
            Err(StoreError::Conflict { .. } | StoreError::CollectionMismatch { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

/// Returns `None` unless the script has run in the reader for all of `items`.
fn take_precomputed_writes(items: &mut [WorkItem]) -> Option<PendingWrites> {
    let mut writes = PendingWrites::default();
    for ingestion in items.iter_mut().filter_map(|work_item| work_item.ingestion.as_mut()) {
        writes.operations.extend(ingestion.operations.take()?);
    }
    Some(writes)
}

/// An error of a rejected commit may have been caused by a version that is no longer current.
fn clear_script_errors(items: &mut [WorkItem]) {
    for work_item in items.iter_mut().filter(|work_item| work_item.ingestion.is_some()) {
        work_item.error = None;
    }
}
