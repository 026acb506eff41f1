//! Creating, selecting, retrying and discarding the dead letters of documents and of records.

use super::test_store::{
    EVERY_VERSION, LATEST_STATE, NO_IDS, NOW, TestStore, build_change_vector, build_reset_subscription, record_failure,
};
use crate::{
    Command, DeadLetter, DeadLetterKey, DeadLetterPayload, DeadLetterSelection, Progress, RecordDeadLetter,
    RecordProgress, VersionKey,
};

const DOCUMENT_KEY: DeadLetterKey = DeadLetterKey::Document(VersionKey::new(0, 1));
const RECORD_KEY: DeadLetterKey = DeadLetterKey::Record(1);

fn add_record_dead_letter(store: &TestStore, id: &str) {
    store.apply(Command::Ingest {
        lease: store.claim_cursor(1),
        read_set: Vec::new(),
        operations: Vec::new(),
        progress: RecordProgress {
            dead_letters: vec![RecordDeadLetter::new(id.into(), "failed".into(), vec![1, 2])],
            ..RecordProgress::default()
        },
    });
}

/// Returns a store whose cursor 1 has the dead letters `DOCUMENT_KEY` and `RECORD_KEY`.
fn create_store_with_dead_letters() -> TestStore {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["Orders#1"]);
    store.confirm_changes(1, record_failure);
    add_record_dead_letter(&store, "topic/0/5");
    store
}

fn list_record_retries(store: &TestStore, after_sequence: u64) -> Vec<DeadLetter> {
    let retries = store.take_snapshot().list_record_retries(1, after_sequence).unwrap();
    retries.map(Result::unwrap).collect()
}

#[test]
fn documents_and_records_are_listed_and_counted_together() {
    let store = create_store_with_dead_letters();
    let document = DeadLetter {
        key: DOCUMENT_KEY,
        id: "Orders#1".into(),
        reason: "failed".into(),
        created_at: NOW,
        retry_sequence: None,
        is_superseded: false,
        payload: DeadLetterPayload::Document {
            change_vector: build_change_vector(1),
            is_deleted: false,
        },
    };
    let record = DeadLetter {
        key: RECORD_KEY,
        id: "topic/0/5".into(),
        payload: DeadLetterPayload::Record(vec![1, 2]),
        ..document.clone()
    };
    let expected = [document, record];
    assert_eq!(store.list_dead_letters(1), expected);
    assert_eq!(store.get_backlog(1).dead_letter_count, 2);
    for dead_letter in expected {
        assert_eq!(
            store.take_snapshot().get_dead_letter(1, dead_letter.key),
            Ok(Some(dead_letter))
        );
    }
}

#[test]
fn duplicate_record_id_gets_a_suffix_that_the_source_id_omits() {
    let store = create_store_with_dead_letters();
    add_record_dead_letter(&store, "topic/0/5");
    let dead_letters = store.list_dead_letters(1);
    assert_eq!(dead_letters[2].id, "topic/0/5#2");
    let source_ids = Vec::from_iter(dead_letters.iter().map(DeadLetter::get_source_id));
    assert_eq!(source_ids, ["Orders#1", "topic/0/5", "topic/0/5"]);
}

#[test]
fn selection_ignores_case_only_for_documents() {
    let store = create_store_with_dead_letters();
    let select_keys = |ids: &[&str]| {
        let selection = DeadLetterSelection::Ids(ids.iter().map(|id| id.to_string()).collect());
        let summaries = store.take_snapshot().select_dead_letters(1, &selection).unwrap();
        Vec::from_iter(summaries.iter().map(|summary| summary.key))
    };
    assert_eq!(select_keys(&["ORDERS#1", "TOPIC/0/5"]), [DOCUMENT_KEY]);
    assert_eq!(select_keys(&["topic/0/5", "orders#1"]), [DOCUMENT_KEY, RECORD_KEY]);
}

#[test]
fn retry_is_queued_once_and_its_confirmation_removes_the_dead_letter() {
    let store = create_store_with_dead_letters();
    let keys = vec![DOCUMENT_KEY, RECORD_KEY, DeadLetterKey::Record(9)];
    for _ in 0..2 {
        assert_eq!(
            store.apply(Command::RetryDeadLetters(1, keys.clone())).affected_count,
            2
        );
    }
    let summaries = store
        .take_snapshot()
        .select_dead_letters(1, &DeadLetterSelection::All)
        .unwrap();
    assert_eq!(
        Vec::from_iter(summaries.iter().map(|summary| summary.retry_sequence)),
        [Some(1), Some(2)]
    );
    assert_eq!(store.list_pending_ids(1), ["Orders#1"]);
    assert_eq!(list_record_retries(&store, 0), store.list_dead_letters(1)[1..]);
    assert_eq!(list_record_retries(&store, 2), []);

    let mut batch = store.build_batch(1, Progress::record_change);
    assert_eq!(batch.progress.count_retried(&summaries), 1);
    batch.progress.records.retried_sequences.push(2);
    assert_eq!(batch.progress.count_retried(&summaries), 2);
    store.confirm_progress(1, batch.progress);
    assert_no_dead_letters(&store);
}

#[test]
fn failed_retry_replaces_the_dead_letter() {
    let store = create_store_with_dead_letters();
    store.apply(Command::RetryDeadLetters(1, vec![DOCUMENT_KEY]));
    store.confirm_changes(1, |progress, origin| {
        progress.record_dead_letter(origin, "failed again".into())
    });
    let dead_letter = store.list_dead_letters(1).remove(0);
    assert_eq!(dead_letter.reason, "failed again");
    assert_eq!(dead_letter.retry_sequence, None);
    assert_eq!(store.get_backlog(1).dead_letter_count, 2);
    assert_eq!(store.get_backlog(1).pending_count, 0);
}

#[test]
fn discard_removes_dead_letters_and_their_retries_but_keeps_the_document() {
    let store = create_store_with_dead_letters();
    let keys = vec![DOCUMENT_KEY, RECORD_KEY];
    store.apply(Command::RetryDeadLetters(1, keys.clone()));
    assert_eq!(
        store.apply(Command::DiscardDeadLetters(1, keys.clone())).affected_count,
        2
    );
    assert_eq!(store.apply(Command::DiscardDeadLetters(1, keys)).affected_count, 0);
    assert_no_dead_letters(&store);
    assert_eq!(store.list_document_ids(), ["Orders#1"]);

    add_record_dead_letter(&store, "topic/0/5");
    assert_eq!(store.list_dead_letters(1)[0].id, "topic/0/5");
}

#[test]
fn update_removes_the_dead_letter_of_a_latest_state_cursor() {
    let store = create_store_with_dead_letters();
    store.configure([(1, LATEST_STATE)]);
    store.put_documents(&["orders#1"]);
    assert_eq!(store.list_dead_letter_keys(1), [RECORD_KEY]);
    assert_eq!(store.list_pending_ids(1), ["Orders#1"]);
}

#[test]
fn retry_removes_a_latest_state_deletion_of_a_document_that_exists_again() {
    for later_subscription in [LATEST_STATE, EVERY_VERSION] {
        let store = TestStore::with_subscription(&[1], LATEST_STATE);
        store.put_documents(&["a"]);
        store.delete_document("a");
        store.confirm_changes(1, record_failure);
        store.put_documents(&["a"]);
        store.confirm_changes(1, Progress::record_change);
        store.configure([(1, later_subscription)]);
        assert_eq!(store.retry_dead_letters(1), 1);
        assert_no_dead_letters(&store);
    }
}

#[test]
fn reset_removes_dead_letters_of_both_kinds() {
    let store = create_store_with_dead_letters();
    store.apply(Command::RetryDeadLetters(1, vec![DOCUMENT_KEY, RECORD_KEY]));
    store.configure([(1, build_reset_subscription(1))]);
    assert_eq!(store.list_pending_ids(1), ["Orders#1"]);
    store.confirm_changes(1, Progress::record_change);
    assert_no_dead_letters(&store);
}

/// Asserts that cursor 1 has no dead letter, no retry and no pending change.
#[track_caller]
fn assert_no_dead_letters(store: &TestStore) {
    assert_eq!(store.list_dead_letters(1), []);
    assert_eq!(list_record_retries(store, 0), []);
    assert_eq!(store.list_pending_ids(1), NO_IDS);
    assert_eq!(store.get_backlog(1).dead_letter_count, 0);
    assert_eq!(store.get_backlog(1).pending_count, 0);
}
