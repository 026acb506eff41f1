//! Applies random transactions, batches, retries, backfills and changes of mode, and after each compares what every
//! cursor reads with a reference model that gives each cursor its own queue of changes.

use std::collections::BTreeMap;

use docflume_common::ChangeVector;
use fastrand::Rng;

use super::test_store::{EVERY_VERSION, TestStore, build_versioned_put};
use crate::{
    BackfillFilter, Change, Command, CursorId, DeadLetterKey, DeadLetterPayload, Operation, Progress, ReadPosition,
    Subscription,
};

const SEED_COUNT: u64 = 16;
const STEP_COUNT: u64 = 300;
const DOCUMENT_COUNT: usize = 6;
const CURSOR_COUNT: u64 = 3;
const COLLECTIONS: [&str; 2] = ["A", "B"];
/// About six versions.
const SMALL_LIMIT_BYTES: u64 = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
struct ModelChange {
    id: String,
    change_vector: ChangeVector,
    json: String,
    is_deleted: bool,
    is_update: bool,
    /// `None` for backfill.
    transaction_id: Option<ChangeVector>,
    previous_json: Option<String>,
}

impl ModelChange {
    fn from_change(change: &Change) -> Self {
        Self {
            id: change.document.id.clone(),
            change_vector: change.document.change_vector.clone(),
            json: change.document.json.clone(),
            is_deleted: change.is_deleted,
            is_update: change.is_update,
            transaction_id: change.get_transaction_id(),
            previous_json: change.previous.as_ref().map(|previous| previous.json.clone()),
        }
    }

    fn to_backfill(&self) -> Self {
        Self {
            is_update: false,
            transaction_id: None,
            previous_json: None,
            ..self.clone()
        }
    }
}

struct ModelCursor {
    subscription: Subscription,
    retries: Vec<ModelChange>,
    live_changes: Vec<ModelChange>,
    backfill: Vec<ModelChange>,
    dead_letters: Vec<ModelChange>,
    /// The changes that have been read but not confirmed.
    batch: Vec<Change>,
    skipped_version_count: u64,
}

impl ModelCursor {
    fn add_change(&mut self, change: &ModelChange) {
        let reads_every_version = self.subscription.reads_every_version;
        self.backfill.retain(|queued| queued.id != change.id);
        if !reads_every_version {
            self.live_changes
                .retain(|pending| pending.id != change.id || pending.is_deleted);
        }
        if !change.is_deleted || self.subscription.reads_deletions {
            let mut change = change.clone();
            change
                .previous_json
                .take_if(|_| !reads_every_version && !change.is_deleted);
            self.live_changes.push(change);
        }
    }
}

/// Removes and returns the change with `change_vector`.
fn take_change(changes: &mut Vec<ModelChange>, change_vector: &ChangeVector) -> Option<ModelChange> {
    let index = changes
        .iter()
        .position(|change| change.change_vector == *change_vector)?;
    Some(changes.remove(index))
}

/// Each method that changes the model makes the same change to `store`.
struct Model {
    store: TestStore,
    rng: Rng,
    has_small_limit: bool,
    /// The current versions, in change order.
    documents: Vec<ModelChange>,
    cursors: BTreeMap<CursorId, ModelCursor>,
}

impl Model {
    fn run_random_step(&mut self, step: u64) {
        let cursor_id = self.rng.u64(..CURSOR_COUNT);
        // The width of each range is the weight of its action.
        match (self.rng.u8(..60), self.cursors.get(&cursor_id)) {
            (0..24, _) => self.write_transaction(step),
            (_, None) => self.add_cursor(cursor_id),
            (24, _) => self.remove_cursor(cursor_id),
            (25, _) => self.toggle_mode(cursor_id),
            (26..29, _) => self.retry_dead_letters(cursor_id),
            (29..31, _) => self.queue_backfill(cursor_id),
            (_, Some(cursor)) if cursor.batch.is_empty() => self.read_batch(cursor_id),
            _ => self.confirm_batch(cursor_id),
        }
    }

    fn write_transaction(&mut self, step: u64) {
        let mut operations = Vec::new();
        for index in 0..self.rng.u64(1..4) {
            let number = self.rng.usize(..DOCUMENT_COUNT);
            let id = format!("d/{number}");
            operations.push(match self.rng.u8(..4) {
                0 => Operation::delete(id),
                _ => build_versioned_put(&id, COLLECTIONS[number % COLLECTIONS.len()], step * 10 + index),
            });
        }
        let results = self.store.apply(Command::Write(operations.clone())).write_results;
        let transaction_id = results.iter().find_map(|result| result.get_change_vector());
        for (operation, result) in operations.iter().zip(&results) {
            let Some(change_vector) = result.get_change_vector() else {
                continue;
            };
            let previous_index = self.documents.iter().position(|current| current.id == result.get_id());
            let previous_json = previous_index.map(|index| self.documents.remove(index).json);
            let new_json = operation.get_body().map(|body| body.as_json().to_owned());
            let change = ModelChange {
                id: result.get_id().into(),
                change_vector: change_vector.clone(),
                is_deleted: operation.is_delete(),
                is_update: new_json.is_some() && previous_json.is_some(),
                json: new_json.or(previous_json.clone()).unwrap(),
                transaction_id: transaction_id.cloned(),
                previous_json,
            };
            for cursor in self.cursors.values_mut() {
                cursor.add_change(&change);
            }
            self.documents.extend((!change.is_deleted).then_some(change));
        }
    }

    fn add_cursor(&mut self, cursor_id: CursorId) {
        let subscription = Subscription {
            reads_deletions: self.rng.bool(),
            reads_every_version: self.rng.u8(..4) > 0,
            starts_at_end: self.rng.u8(..4) == 0,
            ..EVERY_VERSION
        };
        let backfill = self.documents.iter().filter(|_| !subscription.starts_at_end);
        let cursor = ModelCursor {
            live_changes: backfill.map(ModelChange::to_backfill).collect(),
            subscription,
            retries: Vec::new(),
            backfill: Vec::new(),
            dead_letters: Vec::new(),
            batch: Vec::new(),
            skipped_version_count: 0,
        };
        self.cursors.insert(cursor_id, cursor);
        self.configure_store();
    }

    fn remove_cursor(&mut self, cursor_id: CursorId) {
        self.cursors.remove(&cursor_id);
        self.configure_store();
    }

    /// The model has dead letters only for cursors that read every version.
    fn toggle_mode(&mut self, cursor_id: CursorId) {
        let cursor = self.cursors.get_mut(&cursor_id).unwrap();
        if !cursor.dead_letters.is_empty() {
            return;
        }
        cursor.subscription.reads_every_version ^= true;
        cursor.batch.clear();
        let is_current = |change: &ModelChange| {
            self.documents
                .iter()
                .any(|current| current.change_vector == change.change_vector)
        };
        cursor
            .live_changes
            .retain(|change| change.is_deleted || is_current(change));
        for change in cursor.live_changes.iter_mut().filter(|change| !change.is_deleted) {
            change.previous_json = None;
        }
        self.configure_store();
    }

    fn configure_store(&self) {
        let cursors = self.cursors.iter();
        self.store
            .configure(cursors.map(|(cursor_id, cursor)| (*cursor_id, cursor.subscription.clone())));
    }

    fn retry_dead_letters(&mut self, cursor_id: CursorId) {
        let cursor = self.cursors.get_mut(&cursor_id).unwrap();
        for dead_letter in self.store.list_dead_letters(cursor_id) {
            if let DeadLetterPayload::Document { change_vector, .. } = &dead_letter.payload
                && dead_letter.retry_sequence.is_none()
            {
                self.store
                    .apply(Command::RetryDeadLetters(cursor_id, vec![dead_letter.key]));
                cursor
                    .retries
                    .push(take_change(&mut cursor.dead_letters.clone(), change_vector).unwrap());
            }
        }
    }

    fn queue_backfill(&mut self, cursor_id: CursorId) {
        let cursor = self.cursors.get_mut(&cursor_id).unwrap();
        let keys = self
            .store
            .take_snapshot()
            .select_backfill(cursor_id, &BackfillFilter::default());
        self.store.apply(Command::Backfill(cursor_id, keys.unwrap()));
        let excluded_changes = [cursor.live_changes.as_slice(), &cursor.dead_letters].concat();
        let is_passed = |current: &&ModelChange| {
            excluded_changes
                .iter()
                .all(|change| change.change_vector != current.change_vector)
        };
        cursor.backfill = self
            .documents
            .iter()
            .filter(is_passed)
            .map(ModelChange::to_backfill)
            .collect();
    }

    fn read_batch(&mut self, cursor_id: CursorId) {
        let mut batch = self.store.read_changes(cursor_id);
        batch.truncate(self.rng.usize(1..12));
        self.cursors.get_mut(&cursor_id).unwrap().batch = batch;
    }

    /// Confirms the cursor's batch, with a random outcome for each change.
    fn confirm_batch(&mut self, cursor_id: CursorId) {
        let cursor = self.cursors.get_mut(&cursor_id).unwrap();
        let mut progress = Progress::default();
        for change in cursor.batch.drain(..) {
            let change_vector = &change.document.change_vector;
            take_change(&mut cursor.dead_letters, change_vector);
            let pending_change = take_change(&mut cursor.retries, change_vector)
                .or_else(|| take_change(&mut cursor.live_changes, change_vector))
                .or_else(|| take_change(&mut cursor.backfill, change_vector));
            if let Some(pending_change) = pending_change
                && cursor.subscription.reads_every_version
                && self.rng.u8(..8) == 0
            {
                progress.record_dead_letter(change.origin, "failed".into());
                cursor.dead_letters.push(pending_change);
            } else {
                progress.record_change(change.origin);
            }
        }
        self.store.confirm_progress(cursor_id, progress);
    }

    /// Removes from the model what the store has evicted, which must be superseded versions and previous versions, and
    /// must be reported as a gap.
    fn apply_evictions(&mut self, cursor_id: CursorId) {
        let cursor = self.cursors.get_mut(&cursor_id).unwrap();
        let mut changes = Vec::from_iter(self.store.read_changes(cursor_id).iter().map(ModelChange::from_change));
        let gap = self
            .store
            .take_snapshot()
            .get_dead_letter(cursor_id, DeadLetterKey::Gap)
            .unwrap();
        for mut expected in std::mem::take(&mut cursor.live_changes) {
            let Some(actual) = take_change(&mut changes, &expected.change_vector) else {
                assert!(!expected.is_deleted);
                assert!(
                    self.documents
                        .iter()
                        .all(|current| current.change_vector != expected.change_vector)
                );
                cursor.skipped_version_count += 1;
                continue;
            };
            expected
                .previous_json
                .take_if(|_| gap.is_some() && actual.previous_json.is_none());
            cursor.live_changes.push(expected);
        }
        let reported_count = match gap.map(|gap| gap.payload) {
            Some(DeadLetterPayload::Gap {
                skipped_version_count, ..
            }) => skipped_version_count,
            _ => 0,
        };
        assert_eq!(reported_count, cursor.skipped_version_count);
    }

    /// Reads all changes of the cursor in chunks of random sizes.
    fn read_in_chunks(&mut self, cursor_id: CursorId) -> Vec<Change> {
        let snapshot = self.store.take_snapshot();
        let mut read_position = ReadPosition::default();
        let mut changes = Vec::new();
        loop {
            let chunk = snapshot
                .read_changes(cursor_id, &read_position, self.rng.usize(1..9), usize::MAX)
                .unwrap();
            if chunk.is_empty() {
                return changes;
            }
            for change in chunk {
                read_position.advance_past(change.origin);
                changes.push(change);
            }
        }
    }

    fn assert_cursor_matches(&mut self, cursor_id: CursorId) {
        let changes = self.read_in_chunks(cursor_id);
        let cursor = &self.cursors[&cursor_id];
        let mut actual = Vec::from_iter(changes.iter().map(ModelChange::from_change));
        let mut expected = [cursor.retries.as_slice(), &cursor.live_changes, &cursor.backfill].concat();
        // The order of the backfill queue is not specified.
        let backfill_index = expected.len() - cursor.backfill.len();
        assert_eq!(actual.len(), expected.len());
        actual[backfill_index..].sort_by_key(|change| change.id.clone());
        expected[backfill_index..].sort_by_key(|change| change.id.clone());
        assert_eq!(actual, expected);

        let live_changes = &changes[cursor.retries.len()..backfill_index];
        for (index, change) in live_changes.iter().enumerate() {
            let next_change = live_changes.get(index + 1);
            let is_open = next_change.is_some_and(|next| next.transaction_etag == change.transaction_etag);
            assert_eq!(change.origin.is_transaction_open(), is_open);
        }

        let backlog = self.store.get_backlog(cursor_id);
        assert_eq!(backlog.pending_count as usize, expected.len());
        let dead_letter_keys = self.store.list_dead_letter_keys(cursor_id);
        let has_gap = dead_letter_keys.contains(&DeadLetterKey::Gap);
        assert!(self.has_small_limit || !has_gap);
        assert_eq!(dead_letter_keys.len(), cursor.dead_letters.len() + usize::from(has_gap));
        assert_eq!(backlog.dead_letter_count as usize, dead_letter_keys.len());
    }

    fn assert_retention_is_bounded(&self) {
        let retained_bytes = self.store.take_snapshot().get_retained_bytes().unwrap();
        let needed_bytes = self
            .cursors
            .keys()
            .map(|cursor_id| self.store.get_backlog(*cursor_id).retained_bytes);
        assert!(retained_bytes <= needed_bytes.sum());
        assert!(retained_bytes <= self.store.context.max_retained_bytes);
        let needs_versions =
            |cursor: &ModelCursor| cursor.subscription.reads_every_version && !cursor.live_changes.is_empty();
        assert!(retained_bytes == 0 || self.cursors.values().any(needs_versions));
    }
}

#[test]
fn each_cursor_reads_exactly_its_versions_with_their_predecessors_and_transactions() {
    let mut skipped_version_count = 0;
    for seed in 0..SEED_COUNT {
        println!("seed {seed}");
        let mut model = Model {
            store: TestStore::with_cursors(&[]),
            rng: Rng::with_seed(seed),
            has_small_limit: seed % 2 == 1,
            documents: Vec::new(),
            cursors: BTreeMap::new(),
        };
        if model.has_small_limit {
            model.store.context.max_retained_bytes = SMALL_LIMIT_BYTES;
        }
        for step in 0..STEP_COUNT {
            model.run_random_step(step);
            for cursor_id in Vec::from_iter(model.cursors.keys().copied()) {
                if model.has_small_limit {
                    model.apply_evictions(cursor_id);
                }
                model.assert_cursor_matches(cursor_id);
            }
            model.assert_retention_is_bounded();
        }
        skipped_version_count += model
            .cursors
            .values()
            .map(|cursor| cursor.skipped_version_count)
            .sum::<u64>();
    }
    assert_ne!(skipped_version_count, 0, "no seed has reached the retention limit");
}
