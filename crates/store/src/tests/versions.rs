//! Superseded versions across resets and changes of mode, their dead letters, and the gap.

use redb::ReadableTable;

use super::test_store::{
    EVERY_VERSION, LATEST_STATE, TestStore, build_change_vector, build_put, build_reset_subscription, record_failure,
};
use crate::format::tables::HISTORY;
use crate::{
    Command, DeadLetterKey, DeadLetterPayload, DeadLetterSelection, GAP_ID, Progress, Scope, Subscription, VersionKey,
};

/// Returns the etag of each pending change, and whether it is backfill.
fn list_pending_etags(store: &TestStore, cursor_id: u64) -> Vec<(u64, bool)> {
    let changes = store.read_changes(cursor_id);
    Vec::from_iter(
        changes
            .iter()
            .map(|change| (change.origin.get_key().etag, change.is_backfill)),
    )
}

fn build_collection_subscription(collection: &str) -> Subscription {
    Subscription {
        scope: Scope::Collections(vec![collection.into()]),
        ..EVERY_VERSION
    }
}

fn list_overtaken_flags(store: &TestStore) -> Vec<bool> {
    let summaries = store.take_snapshot().select_dead_letters(1, &DeadLetterSelection::All);
    Vec::from_iter(summaries.unwrap().iter().map(|summary| summary.is_overtaken))
}

#[test]
fn reset_backfills_what_was_confirmed_and_keeps_the_pending_versions() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a"]);
    store.confirm_changes(1, Progress::record_change);
    store.put_version("b", 1);
    store.put_version("b", 2);
    store.delete_document("b");
    store.configure([(1, build_reset_subscription(1))]);
    assert_eq!(
        list_pending_etags(&store, 1),
        [(1, true), (2, false), (3, false), (4, false)]
    );
    assert_eq!(store.get_backlog(1).pending_count, 4);
}

#[test]
fn reset_backfills_a_cursor_that_started_at_the_end() {
    let store = TestStore::with_cursors(&[]);
    store.put_documents(&["a"]);
    for (reset_count, expected) in [(0, vec![]), (1, vec![(1, true)])] {
        let subscription = Subscription {
            starts_at_end: true,
            ..build_reset_subscription(reset_count)
        };
        store.configure([(1, subscription)]);
        assert_eq!(list_pending_etags(&store, 1), expected);
    }
}

#[test]
fn preview_counts_the_versions_that_a_change_merges_and_that_a_reset_discards() {
    let store = TestStore::with_cursors(&[1]);
    store.put_version("a", 1);
    store.confirm_changes(1, record_failure);
    for version in 2..=4 {
        store.put_version("a", version);
    }
    let preview = |subscription| {
        let configuration = store.build_configuration([(1, subscription)]);
        store
            .take_snapshot()
            .preview_configuration(&configuration)
            .unwrap()
            .cursors[&1]
    };
    assert_eq!(preview(EVERY_VERSION), Default::default());
    assert_eq!(preview(LATEST_STATE).discarded_change_count, 2);
    assert_eq!(preview(build_reset_subscription(1)).discarded_change_count, 0);
    assert_eq!(preview(build_reset_subscription(1)).discarded_dead_letter_count, 1);
}

#[test]
fn delivered_version_is_retained_only_for_a_cursor_that_reads_previous_versions() {
    for reads_previous in [false, true] {
        let store = TestStore::with_subscription(
            &[1],
            Subscription {
                reads_previous,
                ..EVERY_VERSION
            },
        );
        store.put_version("a", 1);
        store.confirm_changes(1, Progress::record_change);
        store.put_version("a", 2);
        assert_eq!(store.take_snapshot().get_retained_bytes().unwrap() > 0, reads_previous);
    }
}

#[test]
fn transaction_stays_open_across_the_backfill_of_an_added_collection() {
    let store = TestStore::with_subscription(&[1], build_collection_subscription("Orders"));
    store.apply(Command::Write(vec![
        build_put("a", "Orders"),
        build_put("b", "Lines"),
        build_put("c", "Orders"),
    ]));
    store.configure([(1, EVERY_VERSION)]);
    assert_eq!(list_pending_etags(&store, 1), [(1, false), (2, true), (3, false)]);
    let open_flags = Vec::from_iter(
        store
            .read_changes(1)
            .iter()
            .map(|change| change.origin.is_transaction_open()),
    );
    assert_eq!(open_flags, [true, true, false]);
}

#[test]
fn staged_batch_does_not_skip_the_backfill_of_a_collection_that_is_added_again() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a"]);
    let lease = store.stage_changes(1, Progress::record_change);
    store.configure([(1, build_collection_subscription("Lines"))]);
    store.configure([(1, EVERY_VERSION)]);
    store.apply(Command::Confirm(lease, 1));
    assert_eq!(list_pending_etags(&store, 1), [(1, true)]);
}

#[test]
fn import_makes_each_operation_a_transaction() {
    let store = TestStore::with_cursors(&[1]);
    store.apply(Command::Import(vec![
        build_put("a", "Orders"),
        build_put("b", "Orders"),
    ]));
    let changes = store.read_changes(1);
    assert!(!changes[0].origin.is_transaction_open());
    assert_eq!(changes[1].get_transaction_id(), Some(build_change_vector(2)));
}

#[test]
fn previous_version_has_its_own_change_vector() {
    let store = TestStore::with_cursors(&[1]);
    store.put_version("a", 1);
    store.put_version("a", 2);
    store.delete_document("a");
    let previous_versions = store.read_changes(1).into_iter().map(|change| change.previous);
    let change_vectors = Vec::from_iter(previous_versions.map(|previous| Some(previous?.change_vector)));
    assert_eq!(
        change_vectors,
        [None, Some(build_change_vector(1)), Some(build_change_vector(2))]
    );
}

#[test]
fn dead_letter_is_overtaken_once_a_later_version_is_staged_delivered_or_retried() {
    let store = TestStore::with_cursors(&[1]);
    store.put_version("a", 1);
    store.put_version("a", 2);
    store.confirm_changes(1, record_failure);
    let superseded_flags = Vec::from_iter(store.list_dead_letters(1).iter().map(|entry| entry.is_superseded));
    assert_eq!(superseded_flags, [true, false]);
    assert_eq!(list_overtaken_flags(&store), [false, false]);

    store.apply(Command::RetryDeadLetters(1, store.list_dead_letter_keys(1)[1..].into()));
    assert_eq!(list_overtaken_flags(&store), [true, false]);
    store.confirm_changes(1, record_failure);

    store.put_version("a", 3);
    assert_eq!(list_overtaken_flags(&store), [false, false]);
    let lease = store.stage_changes(1, Progress::record_change);
    assert_eq!(list_overtaken_flags(&store), [true, true]);
    store.apply(Command::Confirm(lease, 1));
    assert_eq!(list_overtaken_flags(&store), [true, true]);
}

#[test]
fn failed_deletion_is_overtaken_by_the_recreated_document() {
    let store = TestStore::with_cursors(&[1]);
    store.put_version("a", 1);
    store.confirm_changes(1, Progress::record_change);
    store.delete_document("a");
    store.confirm_changes(1, record_failure);
    store.put_version("a", 2);
    assert_eq!(list_overtaken_flags(&store), [false]);
    store.confirm_changes(1, Progress::record_change);
    assert_eq!(list_overtaken_flags(&store), [true]);
}

#[test]
fn corrupted_retained_version_is_read_as_corrupted_and_does_not_block_its_removal() {
    let store = TestStore::with_cursors(&[1]);
    store.put_version("a", 1);
    store.put_version("a", 2);
    let key = VersionKey::new(0, 2);
    let row_bytes = store
        .take_snapshot()
        .open_table(HISTORY)
        .unwrap()
        .get(key)
        .unwrap()
        .unwrap()
        .value()
        .len();
    store.overwrite_row(HISTORY, key, &vec![0xff; row_bytes]);
    let corruption_flags = Vec::from_iter(store.read_changes(1).iter().map(|change| change.is_corrupted));
    assert_eq!(corruption_flags, [true, false]);
    store.confirm_changes(1, record_failure);
    assert_eq!(store.get_backlog(1).dead_letter_count, 2);
    assert_eq!(store.take_snapshot().get_retained_bytes(), Ok(0));
}

#[test]
fn gap_stays_through_a_retry_and_a_reset_until_it_is_discarded() {
    let mut store = TestStore::with_cursors(&[1]);
    store.context.max_retained_bytes = 0;
    for version in 1..=3 {
        store.put_version("a", version);
    }
    assert_eq!(list_pending_etags(&store, 1), [(3, false)]);
    assert_eq!(store.retry_dead_letters(1), 0);
    store.configure([(1, build_reset_subscription(1))]);
    let gap = store.list_dead_letters(1).remove(0);
    assert_eq!(gap.id, GAP_ID);
    let expected_payload = DeadLetterPayload::Gap {
        skipped_version_count: 2,
        first_etag: 1,
        last_etag: 3,
    };
    assert_eq!(gap.payload, expected_payload);

    let reply = store.apply(Command::DiscardDeadLetters(1, vec![DeadLetterKey::Gap]));
    assert_eq!(reply.affected_count, 1);
    assert_eq!(store.get_backlog(1).dead_letter_count, 0);
}
