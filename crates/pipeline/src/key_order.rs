//! Keeps the order of one Kafka key across a dead letter: later versions with that key are held as dead letters behind
//! it, and retried once it has been delivered, discarded, corrected or deleted.
//!
//! Each version that blocks a key has an entry. The successor of a failed version takes over its position, so a
//! corrected document is still delivered before those that wait behind it. A version that only waits, behind another or
//! for a topic, is never replaced unless the script reads only the latest state. The entries are stored as positions of
//! the script's cursor, so they change in the same commit as the dead letters.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use docflume_common::{Position, fold_case};
use docflume_connector::{ScriptPlan, UnavailableTopic};
use docflume_store::{CursorId, DeadLetter, DeadLetterKey, Error as StoreError, Snapshot};

use crate::durable_store::DurableStore;
use crate::error::{PipelineError, Result};
use crate::key_queues::{Entry, KeyQueues, Rank};
use crate::work_item::{Origin, WorkItem};

/// By etag, which is the name of the stream. `None` removes an entry.
pub type EntryUpdates = BTreeMap<Arc<str>, Option<Position>>;

/// The result of a search for held versions that no longer wait behind another.
#[derive(Default)]
struct ReleasePlan {
    retried_keys: Vec<DeadLetterKey>,
    obsolete_ranks: Vec<Rank>,
}

pub struct KeyOrder<'a> {
    store: &'a DurableStore,
    cursor_id: CursorId,
    /// Unless it keeps key order, no version is held, and those that are held already are released.
    plan: &'a ScriptPlan,
    queues: KeyQueues,
    /// The changes to `queues` that are not part of a batch yet.
    updates: EntryUpdates,
    has_resolved_entry: bool,
}

impl<'a> KeyOrder<'a> {
    pub fn new(store: &'a DurableStore, cursor_id: CursorId, plan: &'a ScriptPlan) -> Self {
        Self {
            store,
            cursor_id,
            plan,
            queues: KeyQueues::default(),
            updates: EntryUpdates::new(),
            has_resolved_entry: false,
        }
    }

    /// Replaces the entries with the stored ones. The cursor must read documents, so that its positions are entries.
    pub fn load_entries(&mut self) -> Result<()> {
        *self = Self::new(self.store, self.cursor_id, self.plan);
        let snapshot = self.store.take_snapshot()?;
        for stream in snapshot.list_streams(self.cursor_id, "", usize::MAX)? {
            self.load_entry(&snapshot, stream)?;
        }
        Ok(())
    }

    fn load_entry(&mut self, snapshot: &Snapshot, stream: String) -> Result<()> {
        let position = snapshot.get_position(self.cursor_id, &stream)?.unwrap_or_default();
        let mut entry: Entry = serde_json::from_str(&position.detail)
            .map_err(|error| StoreError::Corrupted(format!("cannot decode key order entry {stream}: {error}")))?;
        let dead_letter = snapshot.get_dead_letter(self.cursor_id, entry.get_dead_letter_key())?;
        entry.is_replaceable = dead_letter
            .as_ref()
            .is_none_or(|dead_letter| self.is_replaceable(&entry, &dead_letter.reason, dead_letter.is_superseded));
        if self.is_obsolete(snapshot, &entry, dead_letter.as_ref())? {
            self.updates.insert(stream.into(), None);
            return Ok(());
        }
        let rank = Rank {
            sequence: position.offset,
            etag: entry.get_etag(),
        };
        let current_stream = format_stream(rank);
        // Format 1 names the stream after the sequence number.
        if *current_stream != stream {
            self.updates.insert(stream.into(), None);
            self.updates.insert(current_stream, Some(position));
        }
        self.queues.insert_entry(rank, entry);
        Ok(())
    }

    /// `reason` and `is_superseded` are those of the dead letter of `entry`.
    fn is_replaceable(&self, entry: &Entry, reason: &str, is_superseded: bool) -> bool {
        let is_waiting = entry.is_held || UnavailableTopic::from_stored_reason(reason).is_some();
        // A superseded version also remains after the script has switched to the latest state.
        let outlives_successor = self.plan.reads_every_version || is_superseded;
        !(entry.is_deletion || (is_waiting && outlives_successor))
    }

    /// Whether the version of `entry` has been discarded, replaced or deleted, and no successor will take over.
    fn is_obsolete(&self, snapshot: &Snapshot, entry: &Entry, dead_letter: Option<&DeadLetter>) -> Result<bool> {
        let is_resolved = dead_letter.is_none_or(|dead_letter| entry.is_replaceable && dead_letter.is_superseded);
        let has_later_entry = || {
            self.queues
                .find_next_version(&fold_case(&entry.id), entry.get_etag())
                .is_some()
        };
        Ok(is_resolved && (has_later_entry() || !snapshot.is_pending(self.cursor_id, &entry.id)?))
    }

    /// Fails the items that must wait, and returns the changes that the batch makes to the stored entries.
    pub fn hold_items(&mut self, items: &mut [WorkItem]) -> Result<EntryUpdates> {
        for work_item in items {
            let Origin::Change(origin) = work_item.origin else {
                continue;
            };
            if self.queues.is_empty() && work_item.error.is_none() {
                continue;
            }
            let version = origin.get_key();
            let folded_id = fold_case(&work_item.item.id);
            let rank = self.take_rank(work_item, &folded_id, version.etag);
            if !self.plan.keeps_key_order {
                continue;
            }
            if let Some(reason) = self.find_hold_reason(work_item, &folded_id, rank) {
                work_item.set_held(reason);
            }
            if let (Some(failure), Some(reason)) = (work_item.key_failure.as_deref(), &work_item.error) {
                let mut entry = Entry {
                    id: work_item.item.id.clone(),
                    version: (version.collection_id, version.etag),
                    is_deletion: work_item.item.is_deleted,
                    keys: failure.keys.clone(),
                    is_held: failure.is_held,
                    is_replaceable: false,
                };
                entry.is_replaceable = self.is_replaceable(&entry, reason, false);
                self.add_entry(rank, entry)?;
            }
        }
        Ok(std::mem::take(&mut self.updates))
    }

    /// Removes the entries that `work_item`, which has `etag`, retries or replaces. Returns the item's rank.
    fn take_rank(&mut self, work_item: &WorkItem, folded_id: &str, etag: u64) -> Rank {
        let next_rank = self.queues.find_next_version(folded_id, etag);
        let mut sequence = next_rank.map_or(etag, |next_rank| next_rank.sequence.min(etag));
        let mut resolved_ranks = Vec::new();
        for (rank, entry) in self.queues.list_versions_through(folded_id, etag) {
            let is_retried = rank.etag == etag;
            if !is_retried && !entry.is_replaceable {
                break;
            }
            // A deletion corrects nothing, and a version that moves to another key is the latest with that key.
            if (is_retried || !work_item.item.is_deleted) && !has_new_key(work_item, entry) {
                sequence = sequence.min(rank.sequence);
            }
            resolved_ranks.push(rank);
        }
        for rank in resolved_ranks {
            self.remove_entry(rank);
        }
        Rank { sequence, etag }
    }

    fn find_hold_reason(&self, work_item: &WorkItem, folded_id: &str, rank: Rank) -> Option<String> {
        if work_item.item.messages.is_empty() {
            return None;
        }
        let cause = work_item
            .list_partition_keys()
            .into_iter()
            .find_map(|key| self.describe_key_blocker(key, rank))
            .or_else(|| self.describe_held_version(folded_id, rank))?;
        Some(format!(
            "waiting behind the parked document {cause}. It follows once that is delivered or dismissed"
        ))
    }

    fn describe_key_blocker(&self, key: String, rank: Rank) -> Option<String> {
        if let Some(blocker) = self.queues.find_blocker(Some(key.clone()), rank) {
            return Some(format!("'{}', which has the same key '{key}'", blocker.id));
        }
        let blocker = self.queues.find_blocker(None, rank)?;
        Some(format!("'{}', whose key could not be determined", blocker.id))
    }

    /// A held version is released automatically, so no later version may overtake it, whatever its keys are.
    fn describe_held_version(&self, folded_id: &str, rank: Rank) -> Option<String> {
        let mut earlier_versions = self.queues.list_versions_through(folded_id, rank.etag);
        let (_, blocker) = earlier_versions.find(|(_, entry)| entry.is_held)?;
        Some(format!("'{}', of which an earlier version is waiting", blocker.id))
    }

    /// Whether a batch has removed or replaced an entry since the last call of `release_held_versions`.
    pub fn has_resolved_entry(&self) -> bool {
        self.has_resolved_entry
    }

    /// Queues a retry of the held versions that no longer wait behind any other, and returns whether there are any.
    /// Every batch that has changed an entry must have been confirmed.
    pub fn release_held_versions(&mut self) -> Result<bool> {
        let has_held_entry = self.queues.list_entries().any(|(_, entry)| entry.is_held);
        let plan = if has_held_entry {
            self.plan_release()?
        } else {
            ReleasePlan::default()
        };
        for rank in plan.obsolete_ranks {
            self.remove_entry(rank);
        }
        self.has_resolved_entry = false;
        let retried_count = self.store.retry_dead_letters(self.cursor_id, &plan.retried_keys)?;
        Ok(retried_count > 0)
    }

    fn plan_release(&self) -> Result<ReleasePlan> {
        let snapshot = self.store.take_snapshot()?;
        let mut plan = ReleasePlan::default();
        let mut blocked_queues = HashSet::new();
        let mut blocked_ids = HashSet::new();
        for (rank, entry) in self.queues.list_entries() {
            let queues = entry.list_queues();
            let folded_id = fold_case(&entry.id);
            let is_blocked = blocked_ids.contains(&folded_id)
                || queues.iter().chain([&None]).any(|queue| blocked_queues.contains(queue));
            if !(entry.is_held && is_blocked) {
                let dead_letter = snapshot.get_dead_letter(self.cursor_id, entry.get_dead_letter_key())?;
                if self.is_obsolete(&snapshot, entry, dead_letter.as_ref())? {
                    plan.obsolete_ranks.push(rank);
                    continue;
                }
                if let Some(dead_letter) = dead_letter.filter(|_| entry.is_held) {
                    if dead_letter.retry_sequence.is_none() {
                        plan.retried_keys.push(dead_letter.key);
                    }
                    continue;
                }
            }
            if self.plan.keeps_key_order {
                blocked_queues.extend(queues);
                blocked_ids.extend(entry.is_held.then_some(folded_id));
            }
        }
        Ok(plan)
    }

    fn add_entry(&mut self, rank: Rank, entry: Entry) -> Result<()> {
        let detail = serde_json::to_string(&entry).map_err(|error| PipelineError::Internal(error.to_string()))?;
        let position = Position {
            offset: rank.sequence,
            detail: detail.into(),
        };
        self.updates.insert(format_stream(rank), Some(position));
        self.queues.insert_entry(rank, entry);
        Ok(())
    }

    fn remove_entry(&mut self, rank: Rank) {
        self.queues.remove_entry(rank);
        self.updates.insert(format_stream(rank), None);
        self.has_resolved_entry = true;
    }
}

fn format_stream(rank: Rank) -> Arc<str> {
    rank.etag.to_string().into()
}

/// Whether `work_item` has a key that `entry` is known not to have.
fn has_new_key(work_item: &WorkItem, entry: &Entry) -> bool {
    let keys = work_item.list_partition_keys();
    let earlier_keys = entry.keys.as_ref();
    earlier_keys.is_some_and(|earlier_keys| keys.iter().any(|key| !earlier_keys.contains(key)))
}
