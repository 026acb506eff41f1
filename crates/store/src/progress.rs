//! Accumulates the progress of a reader and of a batch from the changes that they have processed.

use std::collections::{BTreeMap, HashSet};

use crate::dead_letter::{DeadLetterKey, DeadLetterSummary};
use crate::format::keys::{CollectionId, VersionKey};
use crate::format::rows::{ChangeCount, FailedChange, Progress, RecordProgress};

/// The location from which a change was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ChangeOrigin {
    pub(crate) key: VersionKey,
    pub(crate) source: ChangeSource,
    pub(crate) is_transaction_open: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeSource {
    /// The change order, in a snapshot whose last etag is `snapshot_etag`.
    Live {
        snapshot_etag: u64,
    },
    RetryQueue {
        retry_sequence: u64,
    },
    BackfillQueue,
}

impl ChangeOrigin {
    pub fn get_key(&self) -> VersionKey {
        self.key
    }

    pub fn is_retry(&self) -> bool {
        matches!(self.source, ChangeSource::RetryQueue { .. })
    }

    /// Returns whether the cursor's next live change, in the snapshot that was read, is of the same transaction. That
    /// change can be missing from a later snapshot, if it has been merged or has exceeded the retention limit.
    pub fn is_transaction_open(&self) -> bool {
        self.is_transaction_open
    }
}

/// The position of a reader ahead of its cursor, which lets it continue while earlier changes are being delivered.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReadPosition {
    pub(crate) last_etags: BTreeMap<CollectionId, u64>,
    pub(crate) last_retry_sequence: u64,
    pub(crate) last_backfill_key: Option<VersionKey>,
    pub(crate) is_transaction_open: bool,
}

impl ReadPosition {
    pub fn advance_past(&mut self, origin: ChangeOrigin) {
        self.is_transaction_open = origin.is_transaction_open;
        match origin.source {
            ChangeSource::Live { .. } => {
                self.last_etags.insert(origin.key.collection_id, origin.key.etag);
            }
            ChangeSource::RetryQueue { retry_sequence } => self.last_retry_sequence = retry_sequence,
            ChangeSource::BackfillQueue => self.last_backfill_key = Some(origin.key),
        }
    }
}

impl Progress {
    /// Records the change at `origin` as processed. Call one `record_` method for each change, in read order.
    pub fn record_change(&mut self, origin: ChangeOrigin) {
        let key = origin.key;
        match origin.source {
            ChangeSource::Live { snapshot_etag } => {
                self.last_etags.insert(key.collection_id, key.etag);
                let initial_count = ChangeCount {
                    change_count: 0,
                    snapshot_etag,
                };
                let count = self.change_counts.entry(key.collection_id).or_insert(initial_count);
                count.change_count += 1;
            }
            ChangeSource::RetryQueue { .. } => self.retried_keys.push(key),
            ChangeSource::BackfillQueue => self.backfilled_keys.push(key),
        }
    }

    /// Records the change as processed, and deletes its version once every cursor of the collection has processed it.
    pub fn record_change_and_delete(&mut self, origin: ChangeOrigin) {
        self.record_change(origin);
        self.delete_keys.push(origin.key);
    }

    /// Records the change as failed. It becomes a dead letter, unless it has been merged into a successor by then.
    pub fn record_dead_letter(&mut self, origin: ChangeOrigin, reason: String) {
        self.record_change(origin);
        self.failed_changes.push(FailedChange {
            key: origin.key,
            reason,
        });
    }

    /// Keeps the requested deletes, because their versions are published if the batch is confirmed.
    pub(crate) fn remove_collection(&mut self, collection_id: CollectionId) {
        self.last_etags.remove(&collection_id);
        self.change_counts.remove(&collection_id);
        self.retried_keys.retain(|key| key.collection_id != collection_id);
        self.backfilled_keys.retain(|key| key.collection_id != collection_id);
        self.failed_changes
            .retain(|change| change.key.collection_id != collection_id);
    }

    pub(crate) fn estimate_size_bytes(&self) -> usize {
        let key_count = self.retried_keys.len() + self.backfilled_keys.len() + self.delete_keys.len();
        let reason_bytes: usize = self.failed_changes.iter().map(|change| change.reason.len()).sum();
        key_count * size_of::<VersionKey>() + reason_bytes + self.records.estimate_size_bytes()
    }

    /// Returns the number of `dead_letters` whose retry is part of this batch.
    pub fn count_retried(&self, dead_letters: &[DeadLetterSummary]) -> usize {
        let retried_keys: HashSet<&VersionKey> = self.retried_keys.iter().collect();
        let retried_sequences: HashSet<&u64> = self.records.retried_sequences.iter().collect();
        let is_retried = |dead_letter: &&DeadLetterSummary| match dead_letter.key {
            DeadLetterKey::Document(key) => retried_keys.contains(&key),
            DeadLetterKey::Record(_) => dead_letter
                .retry_sequence
                .is_some_and(|sequence| retried_sequences.contains(&sequence)),
            DeadLetterKey::Gap => false,
        };
        dead_letters.iter().filter(is_retried).count()
    }
}

impl RecordProgress {
    pub(crate) fn estimate_size_bytes(&self) -> usize {
        let positions = self.positions.values().flatten();
        let position_bytes: usize = positions
            .map(|position| size_of_val(position) + position.detail.len())
            .sum();
        let record_bytes: usize = self.dead_letters.iter().map(|row| row.record_bytes.len()).sum();
        position_bytes + record_bytes
    }
}
