//! Pending deletes and the rows of deletions are kept until no cursor needs them.

use super::test_store::{EVERY_VERSION, NO_IDS, TestStore, record_failure};
use crate::{Command, Progress};

/// Returns a store in which cursor 1 has requested the deletion of the document `a`, and cursor 2 has not read it.
fn create_store_with_pending_delete() -> TestStore {
    let store = TestStore::with_cursors(&[1, 2]);
    store.put_documents(&["a"]);
    store.confirm_changes(1, Progress::record_change_and_delete);
    assert_eq!(store.list_document_ids(), ["a"]);
    store
}

#[test]
fn pending_delete_is_executed_once_the_last_cursor_confirms_and_is_not_a_change() {
    let store = create_store_with_pending_delete();
    store.confirm_changes(2, Progress::record_change);
    assert_eq!(store.list_document_ids(), NO_IDS);
    assert_eq!(store.list_pending_ids(1), NO_IDS);
    assert_eq!(store.take_snapshot().get_deletion_count(), Ok(0));
}

#[test]
fn pending_delete_is_executed_once_the_last_cursor_is_removed() {
    let store = create_store_with_pending_delete();
    store.configure([(1, EVERY_VERSION)]);
    assert_eq!(store.list_document_ids(), NO_IDS);
}

#[test]
fn pending_delete_does_not_apply_to_a_newer_version() {
    let store = create_store_with_pending_delete();
    store.put_documents(&["a"]);
    store.confirm_changes(1, Progress::record_change);
    store.confirm_changes(2, Progress::record_change);
    assert_eq!(store.list_document_ids(), ["a"]);
}

#[test]
fn dead_letter_defers_a_pending_delete_until_its_retry_is_confirmed() {
    let store = create_store_with_pending_delete();
    store.confirm_changes(2, record_failure);
    store.apply(Command::RetryDeadLetters(2, store.list_dead_letter_keys(2)));
    assert_eq!(store.list_document_ids(), ["a"]);
    store.confirm_changes(2, Progress::record_change);
    assert_eq!(store.list_document_ids(), NO_IDS);
}

#[test]
fn discarded_dead_letter_cancels_a_pending_delete() {
    let store = create_store_with_pending_delete();
    store.confirm_changes(2, record_failure);
    store.apply(Command::DiscardDeadLetters(2, store.list_dead_letter_keys(2)));
    assert_eq!(store.list_document_ids(), ["a"]);
}

#[test]
fn deletion_is_retained_until_no_cursor_has_it_pending_or_as_a_dead_letter() {
    let store = TestStore::with_cursors(&[1, 2]);
    let get_deletion_count = || store.take_snapshot().get_deletion_count().unwrap();
    store.put_documents(&["a"]);
    store.delete_document("a");
    store.confirm_changes(1, Progress::record_change);
    assert_eq!(get_deletion_count(), 1);
    store.confirm_changes(2, record_failure);
    assert_eq!(get_deletion_count(), 1);
    store.apply(Command::DiscardDeadLetters(2, store.list_dead_letter_keys(2)));
    assert_eq!(get_deletion_count(), 0);
}
