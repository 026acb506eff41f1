//! Reads the dead letters of a cursor. Selecting them on a snapshot keeps the scan out of the write transaction.

use std::collections::HashSet;

use docflume_common::fold_case;
use redb::ReadableTable;

use super::Snapshot;
use super::overtaking::SuccessorLookup;
use crate::codec::{decode_row, read_counter, read_row};
use crate::dead_letter::{DeadLetter, DeadLetterKey, DeadLetterSelection, DeadLetterSummary};
use crate::error::{Result, build_dangling_index_error};
use crate::format::keys::{CollectionId, CursorId, build_cursor_version_range, build_sequence_range};
use crate::format::rows::RecordDeadLetterPrefix;
use crate::format::tables::{
    COUNTERS, DOCUMENT_DEAD_LETTERS, RECORD_DEAD_LETTERS, RECORD_RETRIES, format_record_dead_letter_counter,
};

impl Snapshot {
    /// Iterates over the gap, then the dead letters of documents in key order, and then those of records in order of
    /// creation.
    pub fn list_dead_letters(&self, cursor_id: CursorId) -> Result<impl Iterator<Item = Result<DeadLetter>> + use<>> {
        let gap = self.read_gap(cursor_id)?.map(Ok);
        let lookup = SuccessorLookup::open(self, cursor_id)?;
        let document_range = build_cursor_version_range(cursor_id, 0..=CollectionId::MAX);
        let document_entries = self.open_table(DOCUMENT_DEAD_LETTERS)?.range_owned(document_range)?;
        let documents = document_entries.map(move |entry| {
            let (key, bytes) = entry?;
            let (_, version_key) = key.value();
            lookup.decode_dead_letter(version_key, bytes.value())
        });
        let record_entries = self
            .open_table(RECORD_DEAD_LETTERS)?
            .range_owned(build_sequence_range(cursor_id, 0))?;
        let records = record_entries.map(|entry| {
            let (key, bytes) = entry?;
            let (_, sequence) = key.value();
            DeadLetter::decode(DeadLetterKey::Record(sequence), bytes.value())
        });
        Ok(gap.into_iter().chain(documents).chain(records))
    }

    pub fn get_dead_letter(&self, cursor_id: CursorId, key: DeadLetterKey) -> Result<Option<DeadLetter>> {
        match key {
            DeadLetterKey::Document(version_key) => {
                let table = self.open_table(DOCUMENT_DEAD_LETTERS)?;
                let Some(bytes) = table.get((cursor_id, version_key))? else {
                    return Ok(None);
                };
                let lookup = SuccessorLookup::open(self, cursor_id)?;
                lookup.decode_dead_letter(version_key, bytes.value()).map(Some)
            }
            DeadLetterKey::Record(sequence) => {
                let row = read_row(&self.open_table(RECORD_DEAD_LETTERS)?, (cursor_id, sequence))?;
                Ok(row.map(|row| DeadLetter::from_record_row(sequence, row)))
            }
            DeadLetterKey::Gap => self.read_gap(cursor_id),
        }
    }

    /// Returns the selected ones of the gap, the dead letters of documents in change order, and those of records in
    /// order of creation.
    pub fn select_dead_letters(
        &self,
        cursor_id: CursorId,
        selection: &DeadLetterSelection,
    ) -> Result<Vec<DeadLetterSummary>> {
        let filter = IdFilter::new(selection);
        let gap = self
            .read_gap(cursor_id)?
            .filter(|gap| filter.contains_document(&gap.id));
        let mut summaries = Vec::from_iter(gap.as_ref().map(DeadLetterSummary::from));
        summaries.extend(self.select_document_dead_letters(cursor_id, &filter)?);
        let records = self.open_table(RECORD_DEAD_LETTERS)?;
        for entry in records.range(build_sequence_range(cursor_id, 0))? {
            let (key, bytes) = entry?;
            let (_, sequence) = key.value();
            let row: RecordDeadLetterPrefix = decode_row(bytes.value())?;
            if filter.contains_record(row.id) {
                summaries.push(DeadLetterSummary::from_record_prefix(sequence, &row));
            }
        }
        Ok(summaries)
    }

    fn select_document_dead_letters(&self, cursor_id: CursorId, filter: &IdFilter) -> Result<Vec<DeadLetterSummary>> {
        let mut lookup = SuccessorLookup::open(self, cursor_id)?;
        if let Some(batch) = self.get_staged_batch(cursor_id)? {
            lookup.include_staged_batch(batch);
        }
        let mut summaries_by_etag = Vec::new();
        let table = self.open_table(DOCUMENT_DEAD_LETTERS)?;
        for entry in table.range(build_cursor_version_range(cursor_id, 0..=CollectionId::MAX))? {
            let (key, bytes) = entry?;
            let (_, version_key) = key.value();
            let dead_letter = DeadLetter::decode(DeadLetterKey::Document(version_key), bytes.value())?;
            if filter.contains_document(&dead_letter.id) {
                let summary = DeadLetterSummary {
                    is_overtaken: dead_letter.retry_sequence.is_none()
                        && lookup.is_overtaken(version_key, &dead_letter)?,
                    ..DeadLetterSummary::from(&dead_letter)
                };
                summaries_by_etag.push((version_key.etag, summary));
            }
        }
        summaries_by_etag.sort_by_key(|(etag, _)| *etag);
        Ok(summaries_by_etag.into_iter().map(|(_, summary)| summary).collect())
    }

    pub(super) fn read_gap(&self, cursor_id: CursorId) -> Result<Option<DeadLetter>> {
        let gap = self.read_cursor_row(cursor_id)?.and_then(|row| row.gap);
        Ok(gap.map(DeadLetter::from_gap))
    }

    pub fn get_record_dead_letter_count(&self, cursor_id: CursorId) -> Result<u64> {
        read_counter(
            &self.open_table(COUNTERS)?,
            &format_record_dead_letter_counter(cursor_id),
        )
    }

    /// Iterates over the records in the retry queue whose retry sequence number is greater than `after_sequence`.
    /// [`Snapshot::read_changes`] returns the retries of documents.
    pub fn list_record_retries(
        &self,
        cursor_id: CursorId,
        after_sequence: u64,
    ) -> Result<impl Iterator<Item = Result<DeadLetter>> + use<>> {
        let dead_letters = self.open_table(RECORD_DEAD_LETTERS)?;
        let retries = self.open_table(RECORD_RETRIES)?;
        let entries = retries.range_owned(build_sequence_range(cursor_id, after_sequence))?;
        Ok(entries.map(move |entry| {
            let (_, sequence) = entry?;
            let row = read_row(&dead_letters, (cursor_id, sequence.value()))?.ok_or_else(build_dangling_index_error)?;
            Ok(DeadLetter::from_record_row(sequence.value(), row))
        }))
    }
}

/// A [`DeadLetterSelection`] in a form that is fast to search.
enum IdFilter<'a> {
    All,
    Ids {
        exact_ids: HashSet<&'a str>,
        folded_ids: HashSet<String>,
    },
}

impl<'a> IdFilter<'a> {
    fn new(selection: &'a DeadLetterSelection) -> Self {
        match selection {
            DeadLetterSelection::All => Self::All,
            DeadLetterSelection::Ids(ids) => Self::Ids {
                exact_ids: ids.iter().map(String::as_str).collect(),
                folded_ids: ids.iter().map(|id| fold_case(id)).collect(),
            },
        }
    }

    fn contains_document(&self, id: &str) -> bool {
        match self {
            Self::All => true,
            Self::Ids { folded_ids, .. } => folded_ids.contains(&fold_case(id)),
        }
    }

    fn contains_record(&self, id: &str) -> bool {
        match self {
            Self::All => true,
            Self::Ids { exact_ids, .. } => exact_ids.contains(id),
        }
    }
}
