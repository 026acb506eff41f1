//! Adds, retries and removes the dead letters of documents and of records.
//!
//! Both kinds follow the same steps. They differ in their tables and in where they are counted, which only the
//! functions that match on a `DeadLetterKey` depend on.

use docflume_common::fold_case;
use redb::ReadableTable;

use super::state::Transaction;
use crate::dead_letter::{DUPLICATE_ID_SEPARATOR, DeadLetter, DeadLetterKey};
use crate::error::{Result, build_dangling_index_error};
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CollectionId, CursorId, VersionKey, build_cursor_version_range, build_sequence_range};
use crate::format::rows::RecordDeadLetter;
use crate::format::tables::{
    DEAD_LETTER_VERSIONS, DOCUMENT_RETRIES, LAST_RECORD_DEAD_LETTER_COUNTER, LAST_RETRY_COUNTER,
    RECORD_DEAD_LETTER_IDS, RECORD_DEAD_LETTERS, RECORD_RETRIES, RETRY_QUEUE_ID, format_record_dead_letter_counter,
};

impl Transaction<'_> {
    pub fn add_record_dead_letter(&mut self, cursor_id: CursorId, row: RecordDeadLetter) -> Result<()> {
        let sequence = self.add_to_counter(LAST_RECORD_DEAD_LETTER_COUNTER, 1)?;
        let mut dead_letter = DeadLetter::from_record_row(sequence, row);
        dead_letter.created_at = self.context.now;
        let mut ids = self.open_table(RECORD_DEAD_LETTER_IDS)?;
        while ids.insert((cursor_id, dead_letter.id.as_str()), ())?.is_some() {
            dead_letter.id = format!("{}{DUPLICATE_ID_SEPARATOR}{sequence}", dead_letter.id);
        }
        self.add_dead_letter(cursor_id, dead_letter)
    }

    /// Returns the number of `keys` that existed.
    pub fn retry_dead_letters(&mut self, cursor_id: CursorId, keys: &[DeadLetterKey]) -> Result<usize> {
        if self.catalog.has_stale_rows(cursor_id) {
            return Ok(0);
        }
        let mut retried_count = 0;
        for &key in keys {
            if let Some(dead_letter) = self.read_dead_letter_row(cursor_id, key)? {
                self.retry_dead_letter(cursor_id, dead_letter)?;
                retried_count += 1;
            }
        }
        self.notified_cursor_ids.insert(cursor_id);
        Ok(retried_count)
    }

    /// Returns the number of `keys` that existed.
    pub fn discard_dead_letters(&mut self, cursor_id: CursorId, keys: &[DeadLetterKey]) -> Result<usize> {
        if self.catalog.has_stale_rows(cursor_id) {
            return Ok(0);
        }
        let mut discarded_count = 0;
        for &key in keys {
            if key == DeadLetterKey::Gap {
                discarded_count += usize::from(self.remove_gap(cursor_id)?);
                continue;
            }
            if !self.remove_dead_letter(cursor_id, key)? {
                continue;
            }
            // This cursor has not published the version, so no other cursor may delete it as published.
            if let DeadLetterKey::Document(version_key) = key {
                self.add_discarded_version(cursor_id, version_key)?;
            }
            discarded_count += 1;
        }
        Ok(discarded_count)
    }

    /// Returns whether the cursor had a gap.
    fn remove_gap(&mut self, cursor_id: CursorId) -> Result<bool> {
        let Some(mut row) = self.catalog.cursors.get(&cursor_id).cloned() else {
            return Ok(false);
        };
        let had_gap = row.gap.take().is_some();
        self.save_cursor(cursor_id, row)?;
        Ok(had_gap)
    }

    /// Removes the dead letter at `key`, its retry and its copies of versions. Returns whether it existed.
    pub fn remove_dead_letter(&mut self, cursor_id: CursorId, key: DeadLetterKey) -> Result<bool> {
        let did_exist = self.unlist_dead_letter(cursor_id, key)?;
        if did_exist && let DeadLetterKey::Document(version_key) = key {
            self.open_table(DEAD_LETTER_VERSIONS)?
                .remove((cursor_id, version_key))?;
        }
        Ok(did_exist)
    }

    /// Like [`Transaction::remove_dead_letter`], but keeps the copies of versions for a dead letter that replaces it.
    pub fn unlist_dead_letter(&mut self, cursor_id: CursorId, key: DeadLetterKey) -> Result<bool> {
        let Some(dead_letter) = self.take_dead_letter_row(cursor_id, key)? else {
            return Ok(false);
        };
        if let Some(retry_sequence) = dead_letter.retry_sequence {
            self.dequeue_retry(cursor_id, key, retry_sequence)?;
        }
        self.adjust_dead_letter_count(cursor_id, key, -1)?;
        match key {
            DeadLetterKey::Document(version_key) => self.garbage_candidates.push(version_key),
            DeadLetterKey::Record(_) => {
                self.open_table(RECORD_DEAD_LETTER_IDS)?
                    .remove((cursor_id, dead_letter.id.as_str()))?;
            }
            DeadLetterKey::Gap => {}
        }
        Ok(true)
    }

    /// Removes the dead letter of the record with `retry_sequence`, unless that retry has been cancelled.
    pub fn remove_retried_record(&mut self, cursor_id: CursorId, retry_sequence: u64) -> Result<()> {
        let retries = self.open_table(RECORD_RETRIES)?;
        let sequence = retries
            .get((cursor_id, retry_sequence))?
            .map(|sequence| sequence.value());
        drop(retries);
        if let Some(sequence) = sequence
            && !self.remove_dead_letter(cursor_id, DeadLetterKey::Record(sequence))?
        {
            return Err(build_dangling_index_error());
        }
        Ok(())
    }

    /// Removes the dead letters of deletions, for a cursor that stops reading deletions.
    pub fn remove_deletion_dead_letters(&mut self, cursor_id: CursorId) -> Result<()> {
        let mut deletion_keys = Vec::new();
        let range = build_cursor_version_range(cursor_id, 0..=CollectionId::MAX);
        for entry in self.document_dead_letters.range(range)? {
            let (table_key, bytes) = entry?;
            let (_, version_key) = table_key.value();
            let dead_letter = DeadLetter::decode(DeadLetterKey::Document(version_key), bytes.value())?;
            // Rows that are not counted date from before a reset, and a cleanup job removes them.
            let cursor = self
                .catalog
                .get_collection(version_key.collection_id)
                .get_cursor(cursor_id);
            let is_counted = cursor.is_some_and(|cursor| cursor.dead_letter_count > 0);
            if dead_letter.is_deletion() && is_counted {
                deletion_keys.push(dead_letter.key);
            }
        }
        for key in deletion_keys {
            self.remove_dead_letter(cursor_id, key)?;
        }
        Ok(())
    }

    pub fn add_dead_letter(&mut self, cursor_id: CursorId, dead_letter: DeadLetter) -> Result<()> {
        self.adjust_dead_letter_count(cursor_id, dead_letter.key, 1)?;
        self.write_dead_letter_row(cursor_id, dead_letter)
    }

    fn retry_dead_letter(&mut self, cursor_id: CursorId, mut dead_letter: DeadLetter) -> Result<()> {
        if dead_letter.retry_sequence.is_some() {
            return Ok(());
        }
        if self.is_replaced_deletion(cursor_id, &dead_letter)? {
            self.remove_dead_letter(cursor_id, dead_letter.key)?;
            return Ok(());
        }
        let retry_sequence = self.add_to_counter(LAST_RETRY_COUNTER, 1)?;
        self.enqueue_retry(cursor_id, dead_letter.key, retry_sequence)?;
        dead_letter.retry_sequence = Some(retry_sequence);
        self.write_dead_letter_row(cursor_id, dead_letter)
    }

    /// Returns whether `dead_letter` is a deletion from a time when the cursor read the latest state, and its document
    /// has been created again.
    fn is_replaced_deletion(&mut self, cursor_id: CursorId, dead_letter: &DeadLetter) -> Result<bool> {
        let DeadLetterKey::Document(key) = dead_letter.key else {
            return Ok(false);
        };
        let is_merged = !self.get_attached_cursor(cursor_id, key)?.reads_predecessor_of(key.etag);
        Ok(is_merged && dead_letter.is_deletion() && self.find_version_key(&fold_case(&dead_letter.id))?.is_some())
    }

    fn read_dead_letter_row(&self, cursor_id: CursorId, key: DeadLetterKey) -> Result<Option<DeadLetter>> {
        let record_dead_letters;
        let bytes = match key {
            DeadLetterKey::Document(version_key) => self.document_dead_letters.get((cursor_id, version_key))?,
            DeadLetterKey::Record(sequence) => {
                record_dead_letters = self.open_table(RECORD_DEAD_LETTERS)?;
                record_dead_letters.get((cursor_id, sequence))?
            }
            DeadLetterKey::Gap => None,
        };
        bytes.map(|bytes| DeadLetter::decode(key, bytes.value())).transpose()
    }

    fn take_dead_letter_row(&mut self, cursor_id: CursorId, key: DeadLetterKey) -> Result<Option<DeadLetter>> {
        let mut record_dead_letters;
        let bytes = match key {
            DeadLetterKey::Document(version_key) => self.document_dead_letters.remove((cursor_id, version_key))?,
            DeadLetterKey::Record(sequence) => {
                record_dead_letters = self.open_table(RECORD_DEAD_LETTERS)?;
                record_dead_letters.remove((cursor_id, sequence))?
            }
            DeadLetterKey::Gap => None,
        };
        bytes.map(|bytes| DeadLetter::decode(key, bytes.value())).transpose()
    }

    fn write_dead_letter_row(&mut self, cursor_id: CursorId, dead_letter: DeadLetter) -> Result<()> {
        let key = dead_letter.key;
        let bytes = dead_letter.encode()?;
        match key {
            DeadLetterKey::Document(version_key) => {
                self.document_dead_letters
                    .insert((cursor_id, version_key), bytes.as_slice())?;
            }
            DeadLetterKey::Record(sequence) => {
                self.open_table(RECORD_DEAD_LETTERS)?
                    .insert((cursor_id, sequence), bytes.as_slice())?;
            }
            DeadLetterKey::Gap => {}
        }
        Ok(())
    }

    fn adjust_dead_letter_count(&mut self, cursor_id: CursorId, key: DeadLetterKey, delta: i64) -> Result<()> {
        match key {
            DeadLetterKey::Document(version_key) => {
                let cursor = self.get_attached_cursor(cursor_id, version_key)?;
                cursor.dead_letter_count = cursor.dead_letter_count.saturating_add_signed(delta);
            }
            DeadLetterKey::Record(_) => {
                self.add_to_counter(&format_record_dead_letter_counter(cursor_id), delta)?;
            }
            DeadLetterKey::Gap => {}
        }
        Ok(())
    }

    fn enqueue_retry(&mut self, cursor_id: CursorId, key: DeadLetterKey, retry_sequence: u64) -> Result<()> {
        match key {
            DeadLetterKey::Document(version_key) => {
                let mut retries = self.open_table(DOCUMENT_RETRIES)?;
                let is_queue_empty = retries.range(build_sequence_range(cursor_id, 0))?.next().is_none();
                if is_queue_empty {
                    self.record_pending_since(cursor_id, RETRY_QUEUE_ID)?;
                }
                retries.insert((cursor_id, retry_sequence), version_key)?;
                self.get_attached_cursor(cursor_id, version_key)?.retry_count += 1;
            }
            DeadLetterKey::Record(sequence) => {
                self.open_table(RECORD_RETRIES)?
                    .insert((cursor_id, retry_sequence), sequence)?;
            }
            DeadLetterKey::Gap => {}
        }
        Ok(())
    }

    fn dequeue_retry(&mut self, cursor_id: CursorId, key: DeadLetterKey, retry_sequence: u64) -> Result<()> {
        match key {
            DeadLetterKey::Document(version_key) => {
                self.open_table(DOCUMENT_RETRIES)?.remove((cursor_id, retry_sequence))?;
                self.get_attached_cursor(cursor_id, version_key)?.retry_count -= 1;
            }
            DeadLetterKey::Record(_) => {
                self.open_table(RECORD_RETRIES)?.remove((cursor_id, retry_sequence))?;
            }
            DeadLetterKey::Gap => {}
        }
        Ok(())
    }

    /// Returns the cursor's state in the collection of `key`, which exists if the cursor has a dead letter there.
    fn get_attached_cursor(&mut self, cursor_id: CursorId, key: VersionKey) -> Result<&mut CollectionCursor> {
        self.catalog
            .get_cursor_mut(key.collection_id, cursor_id)
            .ok_or_else(build_dangling_index_error)
    }
}
