//! A configuration change removes obsolete rows in bounded steps.

use super::test_store::{EVERY_VERSION, TestStore, build_put, build_reset_subscription, record_failure};
use crate::format::tables::DOCUMENT_DEAD_LETTERS;
use crate::{BackfillFilter, Command, DeleteCancellation, Operation, Progress, VersionKey};

/// Removing this many rows takes four cleanup steps.
const ROW_COUNT: u64 = 7000;

fn write_documents(store: &TestStore) {
    let puts = (0..ROW_COUNT).map(|number| build_put(&format!("d/{number}"), "A"));
    store.apply(Command::Write(puts.collect()));
}

#[test]
fn deletions_and_versions_of_a_removed_cursor_are_purged_over_several_entries() {
    let store = TestStore::with_cursors(&[1]);
    let get_deletion_count = || store.take_snapshot().get_deletion_count().unwrap();
    write_documents(&store);
    let deletes = (0..ROW_COUNT).map(|number| Operation::delete(format!("d/{number}")));
    store.apply(Command::Write(deletes.collect()));

    store.configure([]);
    store.put_documents(&["other"]);
    let remaining_count = get_deletion_count();
    assert!((1..ROW_COUNT).contains(&remaining_count), "{remaining_count}");
    assert_ne!(store.take_snapshot().get_retained_bytes(), Ok(0));
    store.finish_cleanup();
    assert_eq!(get_deletion_count(), 0);
    assert_eq!(store.take_snapshot().get_retained_bytes(), Ok(0));
}

#[test]
fn reset_purges_dead_letters_in_steps() {
    let store = TestStore::with_cursors(&[1]);
    write_documents(&store);
    store.confirm_changes(1, record_failure);
    let keys = store.list_dead_letter_keys(1);
    let reply = store.apply(Command::RetryDeadLetters(1, keys[1000..].into()));
    assert_eq!(reply.affected_count, 6000);

    store.configure([(1, build_reset_subscription(1))]);
    assert_ne!(store.list_dead_letters(1), []);
    let reply = store.apply(Command::DiscardDeadLetters(1, keys[6990..].into()));
    assert_eq!(reply.affected_count, 0);

    store.finish_cleanup();
    assert_eq!(store.get_backlog(1).pending_count, ROW_COUNT);
    assert_eq!(store.get_backlog(1).dead_letter_count, 0);
    assert_eq!(store.list_dead_letters(1), []);
    assert_eq!(store.read_changes(1).len() as u64, ROW_COUNT);
}

#[test]
fn reset_purges_a_corrupted_dead_letter_and_its_retry() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a"]);
    store.confirm_changes(1, record_failure);
    store.retry_dead_letters(1);
    store.overwrite_row(DOCUMENT_DEAD_LETTERS, (1, VersionKey::new(0, 1)), &[0xff]);
    store.configure([(1, build_reset_subscription(1))]);
    store.confirm_changes(1, record_failure);
    store.retry_dead_letters(1);
    assert_eq!(store.list_pending_ids(1), ["a"]);
}

#[test]
fn reset_purges_the_backfill_queue() {
    let store = TestStore::with_cursors(&[1]);
    write_documents(&store);
    store.confirm_changes(1, Progress::record_change);
    let select_keys = || {
        store
            .take_snapshot()
            .select_backfill(1, &BackfillFilter::default())
            .unwrap()
    };
    store.apply(Command::Backfill(1, select_keys()));

    store.configure([(1, build_reset_subscription(1))]);
    store.finish_cleanup();
    assert_eq!(store.get_backlog(1).pending_count, ROW_COUNT);
    store.confirm_changes(1, Progress::record_change);
    assert_eq!(select_keys().len() as u64, ROW_COUNT);
}

#[test]
fn pending_deletes_are_executed_or_cancelled_as_previewed() {
    for (is_cancelled, expected_document_count) in [(false, 0), (true, ROW_COUNT)] {
        let store = TestStore::with_cursors(&[1, 2]);
        write_documents(&store);
        store.confirm_changes(1, Progress::record_change_and_delete);

        let mut configuration = store.build_configuration([(1, EVERY_VERSION)]);
        if is_cancelled {
            configuration.delete_cancellations.push(DeleteCancellation {
                cursor_id: 1,
                excluded_scopes: Vec::new(),
            });
        }
        let effects = store.take_snapshot().preview_configuration(&configuration).unwrap();
        assert_eq!(effects.cancelled_delete_count, expected_document_count);
        assert_eq!(effects.deleted_document_count, ROW_COUNT - expected_document_count);
        assert_eq!(effects.cursors[&2].discarded_change_count, ROW_COUNT);
        store.apply(Command::Configure(configuration));
        store.finish_cleanup();
        assert_eq!(store.take_snapshot().get_document_count(), Ok(expected_document_count));
    }
}
