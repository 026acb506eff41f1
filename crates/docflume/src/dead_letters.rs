//! Lists, retries and discards dead letters, which the API calls parked documents.

use base64::prelude::{BASE64_STANDARD, Engine};
use docflume_api::{ParkedCount, ParkedDocument, ParkedGap, ParkedRecord, ParkedRetry, ParkedSelection};
use docflume_connector::Record;
use docflume_pipeline::list_waiting_successors;
use docflume_store::{CursorId, DeadLetter, DeadLetterKey, DeadLetterPayload, Error as StoreError, GAP_ID, Snapshot};

use crate::database::Database;
use crate::dead_letter_selection::{SelectedDeadLetters, find_missing_ids};
use crate::error::{Error, Result};
use crate::notices::format_count;

/// A page ends early once the values of its records exceed this size.
const MAX_PAGE_BYTES: usize = 32 << 20;

impl Database {
    /// Returns one page of the dead letters of the task `task_id`, or of its script `script_name`.
    pub fn list_dead_letters(
        &self,
        task_id: u64,
        script_name: Option<&str>,
        start_index: usize,
        max_count: usize,
    ) -> Result<Vec<ParkedDocument>> {
        let definitions = self.load_definitions()?;
        let snapshot = self.store.take_snapshot()?;
        let task = definitions.get_task(task_id)?;
        let script_names = task.definition.list_script_names();
        let mut iterators = Vec::new();
        for index in task.select_scripts(script_name)? {
            let script_name = script_names[index];
            let dead_letters = snapshot.list_dead_letters(task.scripts[index].cursor_id)?;
            iterators.push(dead_letters.map(move |dead_letter| (script_name, dead_letter)));
        }
        let mut page = Vec::new();
        let mut page_bytes = 0;
        for (script_name, dead_letter) in iterators.into_iter().flatten().skip(start_index).take(max_count) {
            let entry = to_parked_document(script_name, dead_letter?)?;
            page_bytes += entry
                .record
                .as_ref()
                .and_then(|record| record.value_base64.as_ref())
                .map_or(0, String::len);
            page.push(entry);
            if page_bytes > MAX_PAGE_BYTES {
                break;
            }
        }
        Ok(page)
    }

    /// Counts the selected dead letters. The result can limit a later retry or discard to exactly these.
    pub fn count_dead_letters(&self, task_id: u64, selection: &ParkedSelection) -> Result<ParkedCount> {
        self.store.finish_cleanup()?;
        let snapshot = self.store.take_snapshot()?;
        let scripts = self.select_in_snapshot(&snapshot, task_id, selection)?;
        let summaries = scripts.iter().flat_map(|script| &script.summaries);
        let parked_until = summaries.clone().map(|summary| summary.created_at).max();
        let missing_ids = match &selection.document_ids {
            Some(ids) => find_missing_ids(&snapshot, &scripts, ids)?,
            None => Vec::new(),
        };
        Ok(ParkedCount {
            count: summaries.count() as u64,
            parked_until: parked_until.unwrap_or_default(),
            missing_ids,
        })
    }

    /// Queues the selected dead letters to run through their script again. A version stays parked if a later change of
    /// its document has been published, unless `selection` names it or has `include_superseded`. The gap is never
    /// retried, and the call fails if it is the only entry that `selection` names.
    pub fn retry_dead_letters(&self, task_id: u64, selection: &ParkedSelection) -> Result<ParkedRetry> {
        let is_named = selection.document_ids.is_some() || selection.change_vectors.is_some();
        let skips_overtaken = !is_named && !selection.include_superseded;
        let mut retry = ParkedRetry::default();
        let mut gap_count = 0;
        for mut script in self.select_by_script(task_id, selection)? {
            let cursor_id = script.cursor_id;
            gap_count += script.remove_if(|summary| summary.key == DeadLetterKey::Gap);
            if skips_overtaken && script.has_documents() {
                self.run_with_job_paused(cursor_id, || {
                    self.retry_unless_overtaken(cursor_id, selection, &mut retry)
                })?;
            } else {
                retry.count += self.store.retry_dead_letters(cursor_id, &script.list_keys())? as u64;
            }
        }
        if retry.skipped_superseded > 0 {
            retry.notices.push(describe_overtaken(retry.skipped_superseded));
        }
        if gap_count > 0 {
            let explanation = format!(
                "'{GAP_ID}' cannot be retried, because the skipped versions are no longer stored: a backfill resends \
                 the current documents, and dismissing the entry removes it"
            );
            if is_named && retry.count == 0 {
                return Err(Error::new_invalid(explanation));
            }
            retry.notices.push(format!("{explanation}."));
        }
        Ok(retry)
    }

    /// Removes the selected dead letters without publishing them, and returns their number. Their documents stay in the
    /// database, but their records and superseded versions are lost. Fails with [`Error::Conflict`] if the retry of one
    /// may have been delivered.
    pub fn discard_dead_letters(&self, task_id: u64, selection: &ParkedSelection) -> Result<usize> {
        let mut discarded_count = 0;
        for SelectedDeadLetters { cursor_id, summaries } in self.select_by_script(task_id, selection)? {
            if !summaries.is_empty() {
                discarded_count +=
                    self.run_with_job_paused(cursor_id, || self.discard_selected(cursor_id, selection))?;
            }
        }
        Ok(discarded_count)
    }

    /// Adds its counts to `retry`. The job of `cursor_id` must be paused, so that it delivers no later change between
    /// the selection and the retry.
    fn retry_unless_overtaken(
        &self,
        cursor_id: CursorId,
        selection: &ParkedSelection,
        retry: &mut ParkedRetry,
    ) -> Result<()> {
        let mut selected = SelectedDeadLetters::read(&self.take_flushed_snapshot()?, cursor_id, selection)?;
        let skipped_count = selected.remove_if(|summary| summary.is_overtaken);
        retry.skipped_superseded += skipped_count as u64;
        retry.count += self.store.retry_dead_letters(cursor_id, &selected.list_keys())? as u64;
        Ok(())
    }

    /// The job of `cursor_id` must be paused, so that no retry is in a batch other than the staged one.
    fn discard_selected(&self, cursor_id: CursorId, selection: &ParkedSelection) -> Result<usize> {
        let snapshot = self.take_flushed_snapshot()?;
        let selected = SelectedDeadLetters::read(&snapshot, cursor_id, selection)?;
        let staged_batch = snapshot.get_staged_batch(cursor_id)?;
        let keys = selected.list_keys();
        let successor_keys = list_waiting_successors(&snapshot, cursor_id, &keys)?;
        drop(snapshot);
        let in_flight_count = staged_batch.map_or(0, |batch| batch.progress.count_retried(&selected.summaries));
        if in_flight_count > 0 {
            return Err(Error::Conflict(format!(
                "the retry of {in_flight_count} of the selected entries may already have been delivered: \
                 dismiss them after the task has reconnected and recovered its staged batch"
            )));
        }
        let discarded_count = self.store.discard_dead_letters(cursor_id, &keys)?;
        self.store.retry_dead_letters(cursor_id, &successor_keys)?;
        Ok(discarded_count)
    }

    /// A job that has just stopped may have left a confirmation in the write queue.
    fn take_flushed_snapshot(&self) -> Result<Snapshot> {
        self.store.flush()?;
        Ok(self.store.take_snapshot()?)
    }

    fn select_by_script(&self, task_id: u64, selection: &ParkedSelection) -> Result<Vec<SelectedDeadLetters>> {
        self.store.finish_cleanup()?;
        self.select_in_snapshot(&self.store.take_snapshot()?, task_id, selection)
    }

    fn select_in_snapshot(
        &self,
        snapshot: &Snapshot,
        task_id: u64,
        selection: &ParkedSelection,
    ) -> Result<Vec<SelectedDeadLetters>> {
        let definitions = self.load_definitions()?;
        let task = definitions.get_task(task_id)?;
        let scripts = &task.scripts[task.select_scripts(selection.script.as_deref())?];
        scripts
            .iter()
            .map(|script| SelectedDeadLetters::read(snapshot, script.cursor_id, selection))
            .collect()
    }
}

fn describe_overtaken(entry_count: u64) -> String {
    let entries = format_count(entry_count, "superseded entry stays", "superseded entries stay");
    format!(
        "{entries} parked: a later change of the document has been published, and a retry would send older state after \
         it. To retry anyway, name the ids or set 'IncludeSuperseded' (--include-superseded)."
    )
}

fn to_parked_document(script_name: &str, dead_letter: DeadLetter) -> Result<ParkedDocument> {
    let mut entry = ParkedDocument {
        script: script_name.into(),
        document_id: dead_letter.id,
        change_vector: String::new(),
        deleted: false,
        superseded: dead_letter.is_superseded,
        error: dead_letter.reason,
        parked_at: dead_letter.created_at,
        retrying: dead_letter.retry_sequence.is_some(),
        record: None,
        gap: None,
    };
    match dead_letter.payload {
        DeadLetterPayload::Document {
            change_vector,
            is_deleted,
        } => {
            entry.change_vector = change_vector.into();
            entry.deleted = is_deleted;
        }
        DeadLetterPayload::Record(record_bytes) => entry.record = Some(decode_record(&record_bytes)?),
        DeadLetterPayload::Gap {
            skipped_version_count,
            first_etag,
            last_etag,
        } => {
            entry.gap = Some(ParkedGap {
                skipped_versions: skipped_version_count,
                first_etag,
                last_etag,
            });
        }
    }
    Ok(entry)
}

fn decode_record(record_bytes: &[u8]) -> Result<ParkedRecord> {
    let record = Record::from_stored_bytes(record_bytes).map_err(|error| StoreError::Corrupted(error.message))?;
    Ok(ParkedRecord {
        key_base64: record.key.map(|key| BASE64_STANDARD.encode(key)),
        value_base64: record.value.map(|value| BASE64_STANDARD.encode(value)),
        headers: record.headers.to_text_pairs(),
    })
}
