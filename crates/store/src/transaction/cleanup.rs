//! Runs the jobs of a configuration change in bounded steps, one for each entry, so that they do not delay writes.

use redb::ReadableTable;

use super::state::Transaction;
use crate::codec::{decode_row, encode_row};
use crate::error::Result;
use crate::format::keys::{
    CollectionId, CursorId, build_cursor_version_range, build_name_range, build_sequence_range, build_version_range,
};
use crate::format::rows::{CleanupJob, DocumentDeadLetterRow};
use crate::format::tables::{
    BACKFILL_QUEUE, CLEANUP_JOBS, DEAD_LETTER_VERSIONS, DISCARDED_VERSIONS, DOCUMENT_RETRIES, PENDING_DELETES,
    POSITIONS, RECORD_DEAD_LETTER_IDS, RECORD_DEAD_LETTERS, RECORD_RETRIES,
};

const MAX_ROWS_PER_STEP: usize = 2048;

impl Transaction<'_> {
    /// No garbage is collected before the last job has ended, so a delete that is being cancelled is never executed.
    pub fn run_cleanup_step(&mut self, mut jobs: Vec<CleanupJob>) -> Result<()> {
        let mut row_budget = MAX_ROWS_PER_STEP;
        while let Some(job) = jobs.last_mut() {
            self.run_job(job, &mut row_budget)?;
            if row_budget == 0 {
                break;
            }
            jobs.pop();
        }
        for key in std::mem::take(&mut self.garbage_candidates) {
            self.catalog
                .get_collection_mut(key.collection_id)
                .lower_watermarks(key.etag);
        }
        for collection_id in self.catalog.get_collection_ids() {
            if row_budget > 0 {
                self.collect_garbage(collection_id, &mut row_budget)?;
            }
        }
        let mut jobs_table = self.open_table(CLEANUP_JOBS)?;
        if row_budget == 0 {
            jobs_table.insert((), encode_row(&jobs)?.as_slice())?;
            self.catalog.cleanup_jobs = Some(jobs);
        } else {
            jobs_table.remove(())?;
        }
        Ok(())
    }

    /// Subtracts each processed row from `row_budget`. The job has ended if `row_budget` is still positive.
    fn run_job(&mut self, job: &mut CleanupJob, row_budget: &mut usize) -> Result<()> {
        match job {
            CleanupJob::PurgeDocumentDeadLetters {
                cursor_id,
                collection_id,
            } => self.purge_document_dead_letters(*cursor_id, *collection_id, row_budget),
            CleanupJob::PurgeRecords { cursor_id } => self.purge_records(*cursor_id, row_budget),
            CleanupJob::CancelDeletes {
                collection_id,
                after_etag,
            } => self.remove_pending_deletes(*collection_id, after_etag, row_budget),
        }
    }

    fn purge_document_dead_letters(
        &mut self,
        cursor_id: CursorId,
        collection_id: CollectionId,
        row_budget: &mut usize,
    ) -> Result<()> {
        let mut retries = self.open_table(DOCUMENT_RETRIES)?;
        let range = build_cursor_version_range(cursor_id, collection_id..=collection_id);
        for entry in self
            .document_dead_letters
            .extract_if(range.clone(), |_, _| true)?
            .take(*row_budget)
        {
            let (key, bytes) = entry?;
            let (_, version_key) = key.value();
            match decode_row(bytes.value()) {
                Ok(DocumentDeadLetterRow {
                    retry_sequence: Some(retry_sequence),
                    ..
                }) => {
                    retries.remove((cursor_id, retry_sequence))?;
                }
                Ok(_) => {}
                // Every entry runs this step, so an error would fail all writes.
                Err(_) => retries.retain_in(build_sequence_range(cursor_id, 0), |_, retried_key| {
                    retried_key != version_key
                })?,
            }
            *row_budget -= 1;
        }
        let mut versions = self.open_table(DEAD_LETTER_VERSIONS)?;
        drain_rows(versions.extract_if(range.clone(), |_, _| true)?, row_budget)?;
        let mut discarded_versions = self.open_table(DISCARDED_VERSIONS)?;
        drain_rows(discarded_versions.extract_if(range.clone(), |_, _| true)?, row_budget)?;
        let mut backfill_queue = self.open_table(BACKFILL_QUEUE)?;
        drain_rows(backfill_queue.extract_if(range, |_, _| true)?, row_budget)
    }

    fn purge_records(&self, cursor_id: CursorId, row_budget: &mut usize) -> Result<()> {
        let name_range = build_name_range(cursor_id);
        let sequence_range = build_sequence_range(cursor_id, 0);
        let mut positions = self.open_table(POSITIONS)?;
        drain_rows(positions.extract_if(name_range.clone(), |_, _| true)?, row_budget)?;
        let mut ids = self.open_table(RECORD_DEAD_LETTER_IDS)?;
        drain_rows(ids.extract_if(name_range, |_, _| true)?, row_budget)?;
        let mut retries = self.open_table(RECORD_RETRIES)?;
        drain_rows(retries.extract_if(sequence_range.clone(), |_, _| true)?, row_budget)?;
        let mut dead_letters = self.open_table(RECORD_DEAD_LETTERS)?;
        drain_rows(dead_letters.extract_if(sequence_range, |_, _| true)?, row_budget)
    }

    /// Advances `after_etag` past each examined row. The rows that protect the version of a discarded dead letter stay.
    fn remove_pending_deletes(
        &self,
        collection_id: CollectionId,
        after_etag: &mut u64,
        row_budget: &mut usize,
    ) -> Result<()> {
        let mut pending_deletes = self.open_table(PENDING_DELETES)?;
        let mut cancelled_keys = Vec::new();
        let range = build_version_range(collection_id, *after_etag, u64::MAX);
        for entry in pending_deletes.range(range)?.take(*row_budget) {
            let (key, should_delete) = entry?;
            if should_delete.value() {
                cancelled_keys.push(key.value());
            }
            *after_etag = key.value().etag;
            *row_budget -= 1;
        }
        for key in cancelled_keys {
            pending_deletes.remove(key)?;
        }
        Ok(())
    }
}

/// Consumes up to `row_budget` items of `rows`, which removes each row that it yields.
fn drain_rows<T>(rows: impl Iterator<Item = redb::Result<T>>, row_budget: &mut usize) -> Result<()> {
    for row in rows.take(*row_budget) {
        row?;
        *row_budget -= 1;
    }
    Ok(())
}
