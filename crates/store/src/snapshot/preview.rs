//! Computes what a configuration change would resend, discard and delete.

use std::collections::BTreeMap;
use std::slice;

use redb::ReadableTable;

use super::Snapshot;
use crate::codec::{decode_row, read_all_rows};
use crate::configuration::{Configuration, ConfigurationEffects, CursorEffects};
use crate::dead_letter::has_dead_letter;
use crate::error::Result;
use crate::format::collection::{CollectionCursor, CollectionRow};
use crate::format::keys::{CollectionId, CursorId, build_cursor_version_range, build_version_range};
use crate::format::rows::{CursorRow, Subscription, Successor};
use crate::format::tables::{
    CURSORS, DEAD_LETTER_VERSIONS, DELETIONS, DOCUMENT_DEAD_LETTERS, PENDING_DELETES, SUCCESSORS,
};
use crate::pending::PendingRange;

/// The cursors before and after a configuration change.
struct CursorTransition<'a> {
    current_cursors: BTreeMap<CursorId, CursorRow>,
    new_subscriptions: BTreeMap<CursorId, &'a Subscription>,
}

impl CursorTransition<'_> {
    /// Returns `false` if the cursor is added, removed or reset.
    fn is_position_kept(&self, cursor_id: CursorId) -> bool {
        let current_subscription = self.current_cursors.get(&cursor_id).map(|cursor| &cursor.subscription);
        let new_subscription = self.new_subscriptions.get(&cursor_id);
        current_subscription.map(|current| current.reset_count) == new_subscription.map(|new| new.reset_count)
    }
}

impl Snapshot {
    /// Returns the effects that `Command::Configure` would have on the state of this snapshot.
    pub fn preview_configuration(&self, configuration: &Configuration) -> Result<ConfigurationEffects> {
        let transition = CursorTransition {
            current_cursors: read_all_rows(&self.open_table(CURSORS)?)?.into_iter().collect(),
            new_subscriptions: configuration
                .cursors
                .iter()
                .map(|(id, subscription)| (*id, subscription))
                .collect(),
        };
        let mut effects = ConfigurationEffects::default();
        for &cursor_id in transition.current_cursors.keys() {
            if !transition.is_position_kept(cursor_id) {
                let cursor_effects = effects.cursors.entry(cursor_id).or_default();
                cursor_effects.discarded_dead_letter_count += self.get_record_dead_letter_count(cursor_id)?;
            }
        }
        for (collection_id, collection) in self.read_all_collections()? {
            let new_cursors = self.preview_cursors(collection_id, &collection, &transition, &mut effects.cursors)?;
            let mut cancellations = configuration.delete_cancellations.iter();
            if cancellations.any(|cancellation| cancellation.is_applicable_to(&collection)) {
                effects.cancelled_delete_count += self.count_due_deletes(collection_id, &[])?;
            } else {
                effects.deleted_document_count += self.count_due_deletes(collection_id, &new_cursors)?;
            }
        }
        Ok(effects)
    }

    /// Adds the effects of `transition` in one collection to `effects`, and returns the collection's new cursors.
    fn preview_cursors(
        &self,
        collection_id: CollectionId,
        collection: &CollectionRow,
        transition: &CursorTransition,
        effects: &mut BTreeMap<CursorId, CursorEffects>,
    ) -> Result<Vec<CollectionCursor>> {
        let last_etag = self.get_last_etag()?;
        let mut new_cursors = Vec::new();
        for (&cursor_id, subscription) in &transition.new_subscriptions {
            if !subscription.scope.includes(&collection.name) {
                continue;
            }
            let cursor_effects = effects.entry(cursor_id).or_default();
            let Some(current_cursor) = collection.get_cursor(cursor_id) else {
                if !subscription.starts_at_end {
                    cursor_effects.backfilled_document_count += collection.document_count;
                }
                new_cursors.push(CollectionCursor::new(cursor_id, subscription, last_etag));
                continue;
            };
            if transition.is_position_kept(cursor_id) {
                new_cursors.push(*current_cursor);
            } else {
                cursor_effects.resent_document_count +=
                    self.count_delivered_documents(collection_id, current_cursor)?;
                cursor_effects.discarded_dead_letter_count +=
                    self.count_superseded_dead_letters(collection_id, cursor_id)?;
                new_cursors.push(current_cursor.to_reset());
            }
            if !subscription.reads_every_version {
                let pending_range = PendingRange::new(collection_id, *current_cursor);
                cursor_effects.discarded_change_count +=
                    pending_range.count_superseded_versions(&self.open_table(SUCCESSORS)?)?;
            }
            if current_cursor.reads_deletions && !subscription.reads_deletions {
                self.add_discarded_deletions(collection_id, current_cursor, cursor_effects)?;
            }
        }
        for cursor in &collection.cursors {
            let is_detached = new_cursors
                .iter()
                .all(|new_cursor| new_cursor.cursor_id != cursor.cursor_id);
            if is_detached {
                let cursor_effects = effects.entry(cursor.cursor_id).or_default();
                cursor_effects.discarded_change_count += cursor.pending_count + cursor.backfill_count;
                cursor_effects.discarded_dead_letter_count += cursor.dead_letter_count;
            }
        }
        Ok(new_cursors)
    }

    fn count_delivered_documents(&self, collection_id: CollectionId, cursor: &CollectionCursor) -> Result<u64> {
        let dead_letters = self.open_table(DOCUMENT_DEAD_LETTERS)?;
        let mut delivered_count = 0;
        for entry in self
            .documents
            .range(build_version_range(collection_id, 0, cursor.confirmed_etag))?
        {
            let (key, _) = entry?;
            if !has_dead_letter(&dead_letters, slice::from_ref(cursor), key.value())? {
                delivered_count += 1;
            }
        }
        Ok(delivered_count)
    }

    /// A reset reads current versions again, so it discards the dead letters of the others.
    fn count_superseded_dead_letters(&self, collection_id: CollectionId, cursor_id: CursorId) -> Result<u64> {
        let table = self.open_table(DEAD_LETTER_VERSIONS)?;
        let mut superseded_count = 0;
        for entry in table.range(build_cursor_version_range(cursor_id, collection_id..=collection_id))? {
            let (_, bytes) = entry?;
            let successor: Option<Successor> = decode_row(bytes.value())?;
            superseded_count += u64::from(successor.is_some());
        }
        Ok(superseded_count)
    }

    /// Adds to `effects` the changes and dead letters that `cursor` loses when it stops reading deletions.
    fn add_discarded_deletions(
        &self,
        collection_id: CollectionId,
        cursor: &CollectionCursor,
        effects: &mut CursorEffects,
    ) -> Result<()> {
        let dead_letters = self.open_table(DOCUMENT_DEAD_LETTERS)?;
        let deletions = self.open_table(DELETIONS)?;
        effects.discarded_change_count += PendingRange::new(collection_id, *cursor).count_deletions(&deletions)?;
        for entry in deletions.range(build_version_range(collection_id, 0, cursor.confirmed_etag))? {
            let (key, _) = entry?;
            if has_dead_letter(&dead_letters, slice::from_ref(cursor), key.value())? {
                effects.discarded_dead_letter_count += 1;
            }
        }
        Ok(())
    }

    /// Counts the documents of a collection that have a pending delete and that all of `cursors` have delivered.
    fn count_due_deletes(&self, collection_id: CollectionId, cursors: &[CollectionCursor]) -> Result<u64> {
        let low_watermark = cursors
            .iter()
            .map(|cursor| cursor.confirmed_etag)
            .min()
            .unwrap_or(u64::MAX);
        let dead_letters = self.open_table(DOCUMENT_DEAD_LETTERS)?;
        let pending_deletes = self.open_table(PENDING_DELETES)?;
        let mut due_count = 0;
        for entry in pending_deletes.range(build_version_range(collection_id, 0, low_watermark))? {
            let (key, should_delete) = entry?;
            let is_due = should_delete.value() && !has_dead_letter(&dead_letters, cursors, key.value())?;
            if is_due && self.documents.get(key.value())?.is_some() {
                due_count += 1;
            }
        }
        Ok(due_count)
    }
}
