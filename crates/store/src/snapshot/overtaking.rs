//! Relates the dead letters of documents to the later changes of those documents.

use std::collections::{BTreeMap, HashMap};

use docflume_common::fold_case;
use redb::{ReadOnlyTable, ReadableTable};

use super::Snapshot;
use crate::codec::read_row;
use crate::dead_letter::{DeadLetter, DeadLetterKey};
use crate::error::Result;
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CollectionId, CursorId, VersionKey};
use crate::format::rows::{StagedBatch, Successor};
use crate::format::tables::{DEAD_LETTER_VERSIONS, DOCUMENT_DEAD_LETTERS, DOCUMENT_IDS};

/// The next change of a dead letter's document.
enum NextChange {
    /// The cursor reads the change at this key.
    Read(VersionKey),
    /// The document has been deleted, and has not been created again.
    UnreadDeletion,
}

pub struct SuccessorLookup {
    cursor_id: CursorId,
    cursors: BTreeMap<CollectionId, CollectionCursor>,
    /// The last etag of the staged batch in each collection. That batch may have been delivered.
    staged_etags: BTreeMap<CollectionId, u64>,
    document_ids: ReadOnlyTable<&'static [u8], VersionKey>,
    dead_letters: ReadOnlyTable<(CursorId, VersionKey), &'static [u8]>,
    dead_letter_versions: ReadOnlyTable<(CursorId, VersionKey), &'static [u8]>,
    /// The results of `is_overtaken` so far, which keep it linear in a long chain of dead letters.
    overtaken_by_key: HashMap<VersionKey, bool>,
}

impl SuccessorLookup {
    pub fn open(snapshot: &Snapshot, cursor_id: CursorId) -> Result<Self> {
        Ok(Self {
            cursor_id,
            cursors: snapshot.read_collection_cursors(cursor_id)?,
            staged_etags: BTreeMap::new(),
            document_ids: snapshot.open_table(DOCUMENT_IDS)?,
            dead_letters: snapshot.open_table(DOCUMENT_DEAD_LETTERS)?,
            dead_letter_versions: snapshot.open_table(DEAD_LETTER_VERSIONS)?,
            overtaken_by_key: HashMap::new(),
        })
    }

    /// Decodes `bytes`, the row of the dead letter at `key`, and sets its `is_superseded`.
    pub fn decode_dead_letter(&self, key: VersionKey, bytes: &[u8]) -> Result<DeadLetter> {
        let mut dead_letter = DeadLetter::decode(DeadLetterKey::Document(key), bytes)?;
        dead_letter.is_superseded = self.find_next_change(key, &dead_letter)?.is_some();
        Ok(dead_letter)
    }

    /// Makes [`SuccessorLookup::is_overtaken`] treat the changes of `batch` as delivered.
    pub fn include_staged_batch(&mut self, batch: StagedBatch) {
        self.staged_etags = batch.progress.last_etags;
    }

    /// Returns whether a later change of the document of `dead_letter`, which is at `key`, has been delivered or is in
    /// the retry queue.
    pub fn is_overtaken(&mut self, mut key: VersionKey, dead_letter: &DeadLetter) -> Result<bool> {
        let mut chain = Vec::new();
        let mut dead_letter = dead_letter.clone();
        let is_overtaken = loop {
            if let Some(&is_overtaken) = self.overtaken_by_key.get(&key) {
                break is_overtaken;
            }
            let Some(NextChange::Read(next_key)) = self.find_next_change(key, &dead_letter)? else {
                break false;
            };
            chain.push(key);
            key = next_key;
            let Some(bytes) = self.dead_letters.get((self.cursor_id, key))? else {
                break self.is_passed(key);
            };
            dead_letter = DeadLetter::decode(DeadLetterKey::Document(key), bytes.value())?;
            if dead_letter.retry_sequence.is_some() {
                break true;
            }
        };
        self.overtaken_by_key
            .extend(chain.into_iter().map(|key| (key, is_overtaken)));
        Ok(is_overtaken)
    }

    fn is_passed(&self, key: VersionKey) -> bool {
        let confirmed_etag = self.cursors.get(&key.collection_id).map(|cursor| cursor.confirmed_etag);
        let staged_etag = self.staged_etags.get(&key.collection_id).copied();
        confirmed_etag.max(staged_etag).is_some_and(|etag| key.etag <= etag)
    }

    /// No row links a deletion to the version that creates the document again, so the current version stands for it.
    fn find_next_change(&self, key: VersionKey, dead_letter: &DeadLetter) -> Result<Option<NextChange>> {
        if dead_letter.is_deletion() {
            return self.find_current_version(dead_letter);
        }
        let successor: Option<Option<Successor>> = read_row(&self.dead_letter_versions, (self.cursor_id, key))?;
        let Some(successor) = successor.flatten() else {
            return Ok(None);
        };
        let cursor = self.cursors.get(&key.collection_id);
        if successor.is_deletion && !cursor.is_some_and(|cursor| cursor.reads_deletions) {
            let current_version = self.find_current_version(dead_letter)?;
            return Ok(current_version.or(Some(NextChange::UnreadDeletion)));
        }
        Ok(Some(NextChange::Read(VersionKey::new(
            key.collection_id,
            successor.etag,
        ))))
    }

    fn find_current_version(&self, dead_letter: &DeadLetter) -> Result<Option<NextChange>> {
        let key = self.document_ids.get(fold_case(&dead_letter.id).as_bytes())?;
        Ok(key.map(|key| NextChange::Read(key.value())))
    }
}
