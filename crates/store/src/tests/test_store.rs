//! A store in memory, and builders for its commands.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use docflume_common::ChangeVector;
use redb::TableDefinition;
use uuid::Uuid;

use crate::{
    ApplyContext, Backlog, Change, ChangeOrigin, Command, Configuration, CursorId, DEFAULT_MAX_RETAINED_BYTES,
    DataFile, DeadLetter, DeadLetterKey, DeadLetterSelection, Entry, EntryLog, Lease, Operation, Progress,
    ReadPosition, Reply, Result, Scope, Snapshot, StagedBatch, Store, Subscription,
};

pub const NOW: DateTime<Utc> = DateTime::from_timestamp(1_700_000_000, 0).unwrap();
pub const CONTEXT: ApplyContext = ApplyContext {
    now: NOW,
    incarnation_id: Uuid::from_bytes([7; 16]),
    max_retained_bytes: DEFAULT_MAX_RETAINED_BYTES,
};
pub const NO_IDS: [&str; 0] = [];

pub const BATCH_ID: u64 = 1;

/// Reads every version of every collection, with deletions and previous versions.
pub const EVERY_VERSION: Subscription = Subscription {
    scope: Scope::All,
    reads_deletions: true,
    reset_count: 0,
    reads_every_version: true,
    reads_previous: true,
    starts_at_end: false,
};
pub const LATEST_STATE: Subscription = {
    let mut subscription = EVERY_VERSION;
    subscription.reads_every_version = false;
    subscription
};

/// These tests never reopen a store, so they store no entries.
struct EmptyLog;

impl EntryLog for EmptyLog {
    fn get_last_index(&self) -> u64 {
        0
    }

    fn read_entry(&self, index: u64) -> Result<Entry> {
        panic!("entry {index} is not stored");
    }
}

pub struct TestStore {
    pub store: Store,
    pub context: ApplyContext,
}

impl TestStore {
    /// Creates a store whose cursors have the subscription [`EVERY_VERSION`].
    pub fn with_cursors(cursor_ids: &[CursorId]) -> Self {
        Self::with_subscription(cursor_ids, EVERY_VERSION)
    }

    pub fn with_subscription(cursor_ids: &[CursorId], subscription: Subscription) -> Self {
        let test_store = Self {
            store: Store::open(DataFile::create_in_memory().unwrap(), Arc::new(EmptyLog)).unwrap(),
            context: CONTEXT,
        };
        test_store.configure(cursor_ids.iter().map(|cursor_id| (*cursor_id, subscription.clone())));
        test_store
    }

    /// Applies `commands` as one entry.
    #[track_caller]
    pub fn apply_entry(&self, commands: Vec<Command>) -> Vec<Result<Reply>> {
        let entry = Entry {
            context: self.context,
            commands,
        };
        self.store.commit_entry(&entry, |_| Ok(())).unwrap()
    }

    /// Applies `command` in an entry of its own.
    #[track_caller]
    pub fn try_apply(&self, command: Command) -> Result<Reply> {
        self.apply_entry(vec![command]).remove(0)
    }

    /// Returns a configuration that replaces the current one.
    pub fn build_configuration(&self, cursors: impl IntoIterator<Item = (CursorId, Subscription)>) -> Configuration {
        Configuration {
            expected_revision: self.take_snapshot().get_configuration_revision().unwrap(),
            cursors: cursors.into_iter().collect(),
            ..Configuration::default()
        }
    }

    pub fn configure(&self, cursors: impl IntoIterator<Item = (CursorId, Subscription)>) {
        self.apply(Command::Configure(self.build_configuration(cursors)));
    }

    pub fn finish_cleanup(&self) {
        while self.take_snapshot().is_cleanup_pending().unwrap() {
            self.apply(Command::ContinueCleanup);
        }
    }

    pub fn claim_cursor(&self, cursor_id: CursorId) -> Lease {
        let epoch = self.apply(Command::Claim(cursor_id)).epoch;
        Lease { cursor_id, epoch }
    }

    #[track_caller]
    pub fn apply(&self, command: Command) -> Reply {
        self.try_apply(command).unwrap()
    }

    /// Writes `bytes` to a table without a command, as corruption does.
    pub fn overwrite_row<K: redb::Key + 'static>(
        &self,
        table: TableDefinition<K, &[u8]>,
        key: K::SelfType<'_>,
        bytes: &[u8],
    ) {
        let write_row = |database: &redb::Database| {
            let transaction = database.begin_write()?;
            transaction.open_table(table)?.insert(key, bytes)?;
            Ok(transaction.commit()?)
        };
        self.store.database.lock_writer().unwrap().run(write_row).unwrap();
    }

    pub fn put_documents(&self, ids: &[&str]) {
        self.apply(Command::Write(ids.iter().map(|id| build_put(id, "Orders")).collect()));
    }

    /// Writes the document `id` with `version` as its member `V`.
    pub fn put_version(&self, id: &str, version: u64) {
        self.apply(Command::Write(vec![build_versioned_put(id, "Orders", version)]));
    }

    pub fn delete_document(&self, id: &str) {
        self.apply(Command::Write(vec![Operation::delete(id)]));
    }

    pub fn take_snapshot(&self) -> Snapshot {
        self.store.take_snapshot().unwrap()
    }

    pub fn list_document_ids(&self) -> Vec<String> {
        let snapshot = self.take_snapshot();
        let documents = snapshot.scan_prefix("", None).unwrap();
        documents.map(|document| document.unwrap().id).collect()
    }

    pub fn get_backlog(&self, cursor_id: CursorId) -> Backlog {
        self.take_snapshot().get_backlog(cursor_id).unwrap()
    }

    pub fn read_changes(&self, cursor_id: CursorId) -> Vec<Change> {
        self.take_snapshot()
            .read_changes(cursor_id, &ReadPosition::default(), usize::MAX, usize::MAX)
            .unwrap()
    }

    pub fn list_pending_ids(&self, cursor_id: CursorId) -> Vec<String> {
        self.read_changes(cursor_id)
            .into_iter()
            .map(|change| change.document.id)
            .collect()
    }

    pub fn list_dead_letters(&self, cursor_id: CursorId) -> Vec<DeadLetter> {
        self.take_snapshot()
            .list_dead_letters(cursor_id)
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    pub fn list_dead_letter_keys(&self, cursor_id: CursorId) -> Vec<DeadLetterKey> {
        self.list_dead_letters(cursor_id)
            .iter()
            .map(|dead_letter| dead_letter.key)
            .collect()
    }

    /// Returns a batch without a receipt, in which `record_outcome` has recorded every pending change of the cursor.
    pub fn build_batch(&self, cursor_id: CursorId, record_outcome: fn(&mut Progress, ChangeOrigin)) -> StagedBatch {
        let mut progress = Progress::default();
        for change in self.read_changes(cursor_id) {
            record_outcome(&mut progress, change.origin);
        }
        build_staged_batch(progress)
    }

    /// Claims the cursor and stages the batch of [`TestStore::build_batch`].
    pub fn stage_changes(&self, cursor_id: CursorId, record_outcome: fn(&mut Progress, ChangeOrigin)) -> Lease {
        let lease = self.claim_cursor(cursor_id);
        self.apply(Command::Stage(lease, self.build_batch(cursor_id, record_outcome)));
        lease
    }

    /// Stages and confirms the batch of [`TestStore::build_batch`].
    pub fn confirm_changes(&self, cursor_id: CursorId, record_outcome: fn(&mut Progress, ChangeOrigin)) {
        self.confirm_progress(cursor_id, self.build_batch(cursor_id, record_outcome).progress);
    }

    pub fn confirm_progress(&self, cursor_id: CursorId, progress: Progress) {
        let lease = self.claim_cursor(cursor_id);
        let stage = Command::Stage(lease, build_staged_batch(progress));
        let results = self.apply_entry(vec![stage, Command::Confirm(lease, BATCH_ID)]);
        assert!(results.iter().all(Result::is_ok), "{results:?}");
    }

    /// Retries all dead letters of the cursor, and returns their number.
    pub fn retry_dead_letters(&self, cursor_id: CursorId) -> usize {
        let snapshot = self.take_snapshot();
        let summaries = snapshot
            .select_dead_letters(cursor_id, &DeadLetterSelection::All)
            .unwrap();
        let keys = summaries.iter().map(|summary| summary.key).collect();
        self.apply(Command::RetryDeadLetters(cursor_id, keys)).affected_count
    }
}

pub fn build_staged_batch(progress: Progress) -> StagedBatch {
    StagedBatch {
        id: BATCH_ID,
        receipt: None,
        progress,
    }
}

pub fn record_failure(progress: &mut Progress, origin: ChangeOrigin) {
    progress.record_dead_letter(origin, "failed".into());
}

pub fn build_put(id: &str, collection: &str) -> Operation {
    Operation::put(id, &format!(r#"{{"@metadata":{{"@collection":"{collection}"}}}}"#)).unwrap()
}

pub fn build_versioned_put(id: &str, collection: &str, version: u64) -> Operation {
    Operation::put(
        id,
        &format!(r#"{{"V":{version},"@metadata":{{"@collection":"{collection}"}}}}"#),
    )
    .unwrap()
}

/// Returns the change vector that a write with [`CONTEXT`] assigns at `etag`.
pub fn build_change_vector(etag: u64) -> ChangeVector {
    ChangeVector::new(etag, &CONTEXT.incarnation_id)
}

/// Returns [`EVERY_VERSION`] after `reset_count` resets.
pub fn build_reset_subscription(reset_count: u64) -> Subscription {
    Subscription {
        reset_count,
        ..EVERY_VERSION
    }
}
