//! Selecting the documents of a partial backfill, and the interaction of its queue with pending deletes.

use chrono::TimeDelta;

use super::test_store::{NO_IDS, NOW, TestStore, build_put, record_failure};
use crate::{BackfillFilter, Command, Progress};

fn queue_backfill(store: &TestStore, cursor_id: u64, filter: &BackfillFilter) {
    let keys = store.take_snapshot().select_backfill(cursor_id, filter).unwrap();
    let key_count = keys.len();
    assert_eq!(
        store.apply(Command::Backfill(cursor_id, keys)).affected_count,
        key_count
    );
}

#[test]
fn filter_selects_by_collection_prefix_and_half_open_time_range() {
    let store = TestStore::with_cursors(&[1]);
    let get_time = |hour| NOW + TimeDelta::hours(hour);
    store.apply(Command::Write(vec![
        build_put("eu/1", "Orders").with_last_modified(get_time(1)),
        build_put("us/1", "Orders").with_last_modified(get_time(2)),
        build_put("EU/2", "Users").with_last_modified(get_time(3)),
    ]));
    // The columns are the collection, the id prefix, the first hour, the end hour and the selected ids.
    for (collection, id_prefix, from_hour, before_hour, expected) in [
        (Some("orders"), None, None, None, vec!["eu/1", "us/1"]),
        (Some("Missing"), None, None, None, vec![]),
        (None, Some("Eu/"), None, None, vec!["eu/1", "EU/2"]),
        (None, None, Some(2), Some(3), vec!["us/1"]),
        (Some("Users"), Some("eu"), Some(3), None, vec!["EU/2"]),
    ] {
        store.confirm_changes(1, Progress::record_change);
        let filter = BackfillFilter {
            collection: collection.map(String::from),
            id_prefix: id_prefix.map(String::from),
            modified_from: from_hour.map(get_time),
            modified_before: before_hour.map(get_time),
        };
        queue_backfill(&store, 1, &filter);
        assert_eq!(store.list_pending_ids(1), expected, "{filter:?}");
    }
}

#[test]
fn queued_version_is_deleted_after_push_only_once_it_has_been_read() {
    let store = TestStore::with_cursors(&[1, 2]);
    store.put_documents(&["a"]);
    store.confirm_changes(2, Progress::record_change);
    queue_backfill(&store, 2, &BackfillFilter::default());
    store.confirm_changes(1, Progress::record_change_and_delete);
    assert_eq!(store.list_pending_ids(2), ["a"]);
    store.confirm_changes(2, Progress::record_change);
    assert_eq!(store.list_document_ids(), NO_IDS);
}

#[test]
fn discarded_version_is_deleted_after_push_only_once_its_cursor_has_delivered_it() {
    let store = TestStore::with_cursors(&[1, 2]);
    store.put_documents(&["a"]);
    store.confirm_changes(1, Progress::record_change_and_delete);
    store.confirm_changes(2, record_failure);
    store.apply(Command::DiscardDeadLetters(2, store.list_dead_letter_keys(2)));
    for (cursor_id, expected_document_count) in [(1, 1), (2, 0)] {
        queue_backfill(&store, cursor_id, &BackfillFilter::default());
        store.confirm_changes(cursor_id, Progress::record_change_and_delete);
        assert_eq!(store.list_document_ids().len(), expected_document_count);
    }
}
