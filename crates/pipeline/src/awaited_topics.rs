//! Retries the dead letters that wait for an unavailable topic, once that topic is available.
//!
//! The later versions of a document wait for the same topic as its first waiting version, whatever their own topics
//! are. So the retries publish all versions of the document, in commit order.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use docflume_api::Diagnostic;
use docflume_common::fold_case;
use docflume_connector::{Destination, UnavailableTopic};
use docflume_store::{CursorId, DeadLetter, DeadLetterKey, DeadLetterPayload, Snapshot};

use crate::durable_store::DurableStore;
use crate::error::Result;
use crate::monitor::Monitor;
use crate::work_item::{Origin, WorkItem};

/// The topics that the dead letters of one script wait for.
pub struct AwaitedTopics<'a> {
    store: &'a DurableStore,
    cursor_id: CursorId,
    /// If false, a new version removes the dead letter of the one that it replaces, and does not wait behind it.
    reads_every_version: bool,
    monitor: &'a Monitor,
    /// By topic, the reason of its dead letters.
    reasons: BTreeMap<String, String>,
    /// By case-folded id and etag, the reason of each version that waits for a topic and that no later one removes.
    waiting_versions: BTreeMap<(String, u64), String>,
}

impl<'a> AwaitedTopics<'a> {
    pub fn new(store: &'a DurableStore, cursor_id: CursorId, reads_every_version: bool, monitor: &'a Monitor) -> Self {
        Self {
            store,
            cursor_id,
            reads_every_version,
            monitor,
            reasons: BTreeMap::new(),
            waiting_versions: BTreeMap::new(),
        }
    }

    /// Adds the topics of the dead letters of earlier attempts.
    pub fn load_topics(&mut self) -> Result<()> {
        let snapshot = self.store.take_snapshot()?;
        visit_waiting_dead_letters(&snapshot, self.cursor_id, |dead_letter, topic| {
            self.add_topic(&dead_letter.id, topic);
            let is_put = matches!(
                dead_letter.payload,
                DeadLetterPayload::Document { is_deleted: false, .. }
            );
            // A superseded version also remains after the script has switched to the latest state.
            if let DeadLetterKey::Document(key) = dead_letter.key
                && (self.reads_every_version || (dead_letter.is_superseded && is_put))
            {
                let version = (fold_case(&dead_letter.id), key.etag);
                self.waiting_versions.insert(version, dead_letter.reason.clone());
            }
        })
    }

    /// Fails the items that would overtake a waiting dead letter: those for its topic, which may just have become
    /// available, and the later versions of its document. Call it again after any of `items` has been rejected.
    pub fn hold_items(&mut self, items: &mut [WorkItem]) {
        for work_item in items {
            if self.reasons.is_empty() && self.waiting_versions.is_empty() && work_item.error.is_none() {
                continue;
            }
            let mut messages = work_item.item.messages.iter();
            if let Some(reason) = messages.find_map(|message| self.reasons.get(&message.topic)) {
                work_item.set_error(reason.clone());
            }
            if let Origin::Change(origin) = work_item.origin {
                self.hold_version(work_item, origin.get_key().etag);
            }
        }
    }

    /// Fails `work_item`, which has `etag`, if an earlier version is waiting, and records whether it waits itself.
    fn hold_version(&mut self, work_item: &mut WorkItem, etag: u64) {
        let folded_id = fold_case(&work_item.item.id);
        let first_version = (folded_id.clone(), 0);
        let version = (folded_id, etag);
        if !work_item.item.messages.is_empty()
            && let Some((_, reason)) = self.waiting_versions.range(&first_version..&version).next_back()
        {
            work_item.set_error(reason.clone());
        }
        match &work_item.error {
            Some(reason) if self.reads_every_version && UnavailableTopic::from_stored_reason(reason).is_some() => {
                self.waiting_versions.insert(version, reason.clone())
            }
            _ => self.waiting_versions.remove(&version),
        };
    }

    /// `items` must have been confirmed.
    pub fn record_dead_letters(&mut self, items: &[WorkItem]) {
        for work_item in items {
            if let Some(topic) = work_item
                .error
                .as_deref()
                .and_then(UnavailableTopic::from_stored_reason)
            {
                self.add_topic(&work_item.item.id, topic);
            }
        }
    }

    /// Queues a retry of the dead letters whose topics `destination` can write to now, in commit order. Returns
    /// whether there are any.
    pub fn retry_available_topics(&mut self, destination: &mut dyn Destination) -> Result<bool> {
        if self.reasons.is_empty() {
            return Ok(false);
        }
        let awaited_topics: BTreeSet<String> = self.reasons.keys().cloned().collect();
        let available_topics = destination.find_available_topics(&awaited_topics)?;
        if available_topics.is_empty() {
            return Ok(false);
        }
        let mut keys = Vec::new();
        let snapshot = self.store.take_snapshot()?;
        visit_waiting_dead_letters(&snapshot, self.cursor_id, |dead_letter, unavailable| {
            if available_topics.contains(unavailable.topic) {
                keys.push(dead_letter.key);
            }
        })?;
        drop(snapshot);
        sort_by_commit_order(&mut keys);
        let retried_count = self.store.retry_dead_letters(self.cursor_id, &keys)?;
        self.reasons.retain(|topic, _| !available_topics.contains(topic));
        Ok(retried_count > 0)
    }

    /// Sets the script's last error if the topic is new. `id` is that of the first dead letter that waits for it.
    fn add_topic(&mut self, id: &str, unavailable: UnavailableTopic<'_>) {
        if !self.reasons.contains_key(unavailable.topic) {
            self.reasons
                .insert(unavailable.topic.into(), unavailable.to_stored_reason());
            self.monitor.set_last_error(describe_dead_letter(id, unavailable));
        }
    }
}

/// Returns the versions that may wait for a topic only because one of `discarded_keys` does. Retry them once those
/// have been discarded.
pub fn list_waiting_successors(
    snapshot: &Snapshot,
    cursor_id: CursorId,
    discarded_keys: &[DeadLetterKey],
) -> Result<Vec<DeadLetterKey>> {
    let discarded_keys: HashSet<&DeadLetterKey> = discarded_keys.iter().collect();
    let mut discarded_ids = HashSet::new();
    let mut keys = Vec::new();
    // The versions of one document are listed in commit order.
    visit_waiting_dead_letters(snapshot, cursor_id, |dead_letter, _| {
        let folded_id = fold_case(&dead_letter.id);
        if discarded_keys.contains(&dead_letter.key) {
            discarded_ids.insert(folded_id);
        } else if discarded_ids.contains(&folded_id) {
            keys.push(dead_letter.key);
        }
    })?;
    sort_by_commit_order(&mut keys);
    Ok(keys)
}

/// Documents are listed by collection. The sort is stable, so records keep their order.
fn sort_by_commit_order(keys: &mut [DeadLetterKey]) {
    keys.sort_by_key(|key| match key {
        DeadLetterKey::Document(version_key) => Some(version_key.etag),
        _ => None,
    });
}

/// Returns, for each topic that dead letters wait for, a diagnostic that names the first of them.
pub fn describe_awaited_topics(snapshot: &Snapshot, cursor_id: CursorId) -> Result<Vec<Diagnostic>> {
    let mut diagnostics = BTreeMap::new();
    visit_waiting_dead_letters(snapshot, cursor_id, |dead_letter, unavailable| {
        let entry = diagnostics.entry(unavailable.topic.to_owned());
        entry.or_insert_with(|| describe_dead_letter(&dead_letter.id, unavailable));
    })?;
    Ok(diagnostics.into_values().collect())
}

fn describe_dead_letter(id: &str, unavailable: UnavailableTopic<'_>) -> Diagnostic {
    Diagnostic::new(
        unavailable.get_error_code(),
        format!("'{id}' is parked, {}", unavailable.to_stored_reason()),
    )
}

/// Calls `visit` for each dead letter that waits for a topic and has no queued retry.
fn visit_waiting_dead_letters(
    snapshot: &Snapshot,
    cursor_id: CursorId,
    mut visit: impl FnMut(&DeadLetter, UnavailableTopic<'_>),
) -> Result<()> {
    for dead_letter in snapshot.list_dead_letters(cursor_id)? {
        let dead_letter = dead_letter?;
        if dead_letter.retry_sequence.is_none()
            && let Some(unavailable) = UnavailableTopic::from_stored_reason(&dead_letter.reason)
        {
            visit(&dead_letter, unavailable);
        }
    }
    Ok(())
}
