//! Applies random writes, batches, retries and resets to cursors that read the latest state, and compares the store
//! with a reference model after each.

use std::collections::{BTreeMap, HashSet};

use docflume_common::ChangeVector;
use fastrand::Rng;

use super::test_store::{LATEST_STATE, TestStore, build_put};
use crate::{Change, Command, CursorId, DeadLetterPayload, Operation, Progress, Scope, Subscription};

const SEED_COUNT: u64 = 12;
const STEP_COUNT: usize = 400;
const DOCUMENT_COUNT: usize = 12;
const CURSOR_COUNT: u64 = 3;
const COLLECTIONS: [&str; 3] = ["A", "B", "C"];

struct LogEntry {
    id: String,
    collection: &'static str,
    change_vector: ChangeVector,
    is_deleted: bool,
}

struct ModelCursor {
    subscription: Subscription,
    confirmed_changes: HashSet<ChangeVector>,
    /// The deletions from before the cursor was attached to their collection.
    skipped_deletions: HashSet<ChangeVector>,
    dead_letters: HashSet<ChangeVector>,
    retry_queue: Vec<ChangeVector>,
    /// The changes that have been read but not confirmed.
    batch: Vec<Change>,
}

impl ModelCursor {
    fn new(subscription: Subscription, skipped_deletions: HashSet<ChangeVector>) -> Self {
        Self {
            subscription,
            confirmed_changes: HashSet::new(),
            skipped_deletions,
            dead_letters: HashSet::new(),
            retry_queue: Vec::new(),
            batch: Vec::new(),
        }
    }

    fn is_subscribed_to(&self, entry: &LogEntry) -> bool {
        self.subscription.scope.includes(entry.collection)
            && (!entry.is_deleted || self.subscription.reads_deletions)
            && !self.skipped_deletions.contains(&entry.change_vector)
    }

    fn is_pending(&self, entry: &LogEntry) -> bool {
        self.is_subscribed_to(entry) && !self.confirmed_changes.contains(&entry.change_vector)
    }

    fn is_retaining(&self, entry: &LogEntry) -> bool {
        self.is_pending(entry) || (self.is_subscribed_to(entry) && self.dead_letters.contains(&entry.change_vector))
    }
}

/// Each method that changes the model makes the same change to `store`.
struct Model {
    store: TestStore,
    rng: Rng,
    /// The current versions and the retained deletions, in change order.
    log: Vec<LogEntry>,
    cursors: BTreeMap<CursorId, ModelCursor>,
    pending_deletes: HashSet<ChangeVector>,
}

fn find_current_version(log: &[LogEntry], id: &str) -> Option<usize> {
    log.iter().position(|entry| entry.id == id && !entry.is_deleted)
}

impl Model {
    fn new(seed: u64) -> Self {
        Self {
            store: TestStore::with_cursors(&[]),
            rng: Rng::with_seed(seed),
            log: Vec::new(),
            cursors: BTreeMap::new(),
            pending_deletes: HashSet::new(),
        }
    }

    fn run_random_step(&mut self) {
        let document_number = self.rng.usize(..DOCUMENT_COUNT);
        let id = format!("d/{document_number}");
        let collection = COLLECTIONS[document_number % COLLECTIONS.len()];
        let cursor_id = self.rng.u64(..CURSOR_COUNT);
        // The width of each range is the weight of its action.
        match (self.rng.u8(..40), self.cursors.get(&cursor_id)) {
            (0..12, _) => self.write_document(build_put(&id, collection), collection),
            (12..15, _) => self.write_document(Operation::delete(&id), collection),
            (15, Some(_)) => self.remove_cursor(cursor_id),
            (16, _) | (_, None) => self.replace_cursor(cursor_id, collection),
            (17..20, Some(_)) => self.retry_dead_letters(cursor_id),
            (_, Some(cursor)) if cursor.batch.is_empty() => self.read_batch(cursor_id),
            (_, Some(_)) => self.confirm_batch(cursor_id),
        }
        self.collect_garbage();
    }

    fn write_document(&mut self, operation: Operation, collection: &'static str) {
        let is_deleted = operation.is_delete();
        let result = self
            .store
            .apply(Command::Write(vec![operation]))
            .write_results
            .remove(0);
        let previous_index = find_current_version(&self.log, result.get_id());
        assert_eq!(
            result.get_change_vector().is_some(),
            !is_deleted || previous_index.is_some()
        );
        if let Some(index) = previous_index {
            self.log.remove(index);
        }
        if let Some(change_vector) = result.get_change_vector() {
            self.log.push(LogEntry {
                id: result.get_id().into(),
                collection,
                change_vector: change_vector.clone(),
                is_deleted,
            });
        }
    }

    fn remove_cursor(&mut self, cursor_id: CursorId) {
        self.cursors.remove(&cursor_id);
        self.configure_store();
    }

    /// Creates or resets the cursor, with a random subscription.
    fn replace_cursor(&mut self, cursor_id: CursorId, collection: &str) {
        let scope = if self.rng.bool() {
            Scope::All
        } else {
            Scope::Collections(vec![collection.to_lowercase()])
        };
        let subscription = Subscription {
            scope,
            reads_deletions: self.rng.bool(),
            reset_count: self.rng.u64(..),
            ..LATEST_STATE
        };
        let previous_cursor = self.cursors.get(&cursor_id);
        let is_skipped = |entry: &&LogEntry| {
            previous_cursor.is_none_or(|cursor| {
                !cursor.subscription.scope.includes(entry.collection)
                    || cursor.skipped_deletions.contains(&entry.change_vector)
            })
        };
        let deletions = self.log.iter().filter(|entry| entry.is_deleted);
        let skipped_deletions = deletions
            .filter(is_skipped)
            .map(|entry| entry.change_vector.clone())
            .collect();
        self.cursors
            .insert(cursor_id, ModelCursor::new(subscription, skipped_deletions));
        self.configure_store();
    }

    fn configure_store(&self) {
        let cursors = self.cursors.iter();
        self.store
            .configure(cursors.map(|(cursor_id, cursor)| (*cursor_id, cursor.subscription.clone())));
    }

    fn retry_dead_letters(&mut self, cursor_id: CursorId) {
        let cursor = self.cursors.get_mut(&cursor_id).unwrap();
        assert_eq!(self.store.retry_dead_letters(cursor_id), cursor.dead_letters.len());
        for entry in &self.log {
            let change_vector = &entry.change_vector;
            if !cursor.dead_letters.contains(change_vector) || cursor.retry_queue.contains(change_vector) {
                continue;
            }
            if entry.is_deleted && find_current_version(&self.log, &entry.id).is_some() {
                cursor.dead_letters.remove(change_vector);
            } else {
                cursor.retry_queue.push(change_vector.clone());
            }
        }
    }

    fn read_batch(&mut self, cursor_id: CursorId) {
        let mut batch = self.store.read_changes(cursor_id);
        batch.truncate(self.rng.usize(1..8));
        self.cursors.get_mut(&cursor_id).unwrap().batch = batch;
    }

    /// Confirms the cursor's batch, with a random outcome for each change.
    fn confirm_batch(&mut self, cursor_id: CursorId) {
        let cursor = self.cursors.get_mut(&cursor_id).unwrap();
        let mut progress = Progress::default();
        for change in cursor.batch.drain(..) {
            let change_vector = change.document.change_vector;
            cursor.dead_letters.remove(&change_vector);
            cursor.retry_queue.retain(|retry| *retry != change_vector);
            cursor.confirmed_changes.insert(change_vector.clone());
            match self.rng.u8(..4) {
                0 => {
                    progress.record_dead_letter(change.origin, "failed".into());
                    cursor.dead_letters.insert(change_vector);
                }
                1 if !change.is_deleted => {
                    progress.record_change_and_delete(change.origin);
                    self.pending_deletes.insert(change_vector);
                }
                _ => progress.record_change(change.origin),
            }
        }
        self.store.confirm_progress(cursor_id, progress);
    }

    fn collect_garbage(&mut self) {
        self.log.retain(|entry| {
            let is_collectible = entry.is_deleted || self.pending_deletes.contains(&entry.change_vector);
            !is_collectible || self.cursors.values().any(|cursor| cursor.is_retaining(entry))
        });
        let is_in_log =
            |change_vector: &ChangeVector| self.log.iter().any(|entry| entry.change_vector == *change_vector);
        for cursor in self.cursors.values_mut() {
            cursor.dead_letters.retain(is_in_log);
            cursor
                .retry_queue
                .retain(|change_vector| cursor.dead_letters.contains(change_vector));
        }
    }

    fn assert_documents_match(&self) {
        let snapshot = self.store.take_snapshot();
        let documents = snapshot.scan_prefix("", None).unwrap();
        let actual: HashSet<_> = documents.map(|document| document.unwrap().change_vector).collect();
        let current_versions = self.log.iter().filter(|entry| !entry.is_deleted);
        let expected: HashSet<_> = current_versions.map(|entry| entry.change_vector.clone()).collect();
        assert_eq!(actual, expected);
        assert_eq!(
            snapshot.get_deletion_count().unwrap() as usize,
            self.log.len() - expected.len()
        );
        assert_eq!(snapshot.get_retained_bytes(), Ok(0));
    }

    fn assert_cursor_matches(&self, cursor_id: CursorId, cursor: &ModelCursor) {
        let pending_entries = self.log.iter().filter(|entry| cursor.is_pending(entry));
        let mut expected_changes = cursor.retry_queue.clone();
        expected_changes.extend(pending_entries.map(|entry| entry.change_vector.clone()));
        let changes = self.store.read_changes(cursor_id);
        let actual_changes = Vec::from_iter(changes.into_iter().map(|change| change.document.change_vector));
        assert_eq!(actual_changes, expected_changes);

        let snapshot = self.store.take_snapshot();
        let backlog = snapshot.get_backlog(cursor_id).unwrap();
        assert_eq!(backlog.pending_count as usize, expected_changes.len());
        assert_eq!(backlog.dead_letter_count as usize, cursor.dead_letters.len());

        let mut actual_dead_letters = HashSet::new();
        for dead_letter in snapshot.list_dead_letters(cursor_id).unwrap() {
            let DeadLetterPayload::Document { change_vector, .. } = dead_letter.unwrap().payload else {
                panic!("cursor {cursor_id} has the dead letter of a record");
            };
            actual_dead_letters.insert(change_vector);
        }
        assert_eq!(actual_dead_letters, cursor.dead_letters);
    }
}

#[test]
fn cursors_read_every_change_and_garbage_collection_keeps_what_they_retain() {
    for seed in 0..SEED_COUNT {
        println!("seed {seed}");
        let mut model = Model::new(seed);
        for _ in 0..STEP_COUNT {
            model.run_random_step();
            model.assert_documents_match();
            for (&cursor_id, cursor) in &model.cursors {
                model.assert_cursor_matches(cursor_id, cursor);
            }
        }
    }
}
