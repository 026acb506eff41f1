//! Reading changes, and staging, confirming and discarding a batch.

use std::sync::mpsc;

use super::test_store::{BATCH_ID, LATEST_STATE, NO_IDS, NOW, TestStore, build_put, build_reset_subscription};
use crate::format::tables::STAGED_BATCHES;
use crate::{Backlog, Command, Entry, Error, Lease, Progress, ReadPosition};

#[test]
fn changes_are_merged_across_collections_and_limited_by_count_and_size() {
    let store = TestStore::with_subscription(&[1], LATEST_STATE);
    store.apply(Command::Write(vec![
        build_put("a", "X"),
        build_put("b", "Y"),
        build_put("c", "X"),
    ]));
    store.delete_document("a");
    store.apply(Command::Write(vec![build_put("d", "Y"), build_put("range", "@hilo")]));
    assert_eq!(store.list_pending_ids(1), ["b", "c", "a", "d"]);

    let snapshot = store.take_snapshot();
    let mut read_position = ReadPosition::default();
    let first_changes = snapshot.read_changes(1, &read_position, 2, usize::MAX).unwrap();
    assert_eq!(first_changes.len(), 2);
    for change in first_changes {
        read_position.advance_past(change.origin);
    }
    let next_changes = snapshot.read_changes(1, &read_position, usize::MAX, 1).unwrap();
    assert_eq!(next_changes.len(), 1);
    assert_eq!(next_changes[0].document.id, "a");
    assert!(next_changes[0].is_deleted);
}

#[test]
fn cursor_advances_on_confirm_and_not_on_stage() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a", "b"]);
    let mut batch = store.build_batch(1, Progress::record_change);
    batch.receipt = Some("receipt".into());
    let lease = store.claim_cursor(1);
    store.apply(Command::Stage(lease, batch.clone()));
    assert_eq!(store.take_snapshot().get_staged_batch(1), Ok(Some(batch)));
    let mut expected = Backlog {
        pending_count: 2,
        oldest_pending_at: Some(NOW),
        dead_letter_count: 0,
        document_count: 2,
        last_etag: 0,
        retained_bytes: 0,
    };
    assert_eq!(store.get_backlog(1), expected);

    store.apply(Command::Confirm(lease, BATCH_ID));
    expected.pending_count = 0;
    expected.oldest_pending_at = None;
    expected.last_etag = 2;
    assert_eq!(store.get_backlog(1), expected);
    assert_eq!(store.take_snapshot().get_staged_batch(1), Ok(None));

    // A batch without a receipt keeps the previous receipt.
    store.confirm_changes(1, Progress::record_change);
    assert_eq!(
        store.take_snapshot().get_confirmed_receipt(1),
        Ok(Some("receipt".into()))
    );
}

#[test]
fn discarded_batch_stays_pending_and_cannot_be_confirmed() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a"]);
    let lease = store.stage_changes(1, Progress::record_change);
    store.apply(Command::Discard(lease, BATCH_ID));
    store.apply(Command::Confirm(lease, BATCH_ID));
    assert_eq!(store.list_pending_ids(1), ["a"]);
}

#[test]
fn stage_rejects_an_unknown_cursor_and_an_unconfirmed_batch_without_failing_its_group() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a"]);
    let batch = store.build_batch(1, Progress::record_change);
    let commands = [1, 1, 9].map(|cursor_id| Command::Stage(Lease { cursor_id, epoch: 0 }, batch.clone()));
    let results = store.apply_entry(commands.into());
    let errors = Vec::from_iter(results.into_iter().map(Result::err));
    let expected = [
        None,
        Some(Error::UnconfirmedBatch { cursor_id: 1 }),
        Some(Error::UnknownCursor { cursor_id: 9 }),
    ];
    assert_eq!(errors, expected);
    assert_eq!(store.take_snapshot().get_staged_batch(1), Ok(Some(batch)));
}

#[test]
fn restage_replaces_the_staged_batch() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a"]);
    let lease = store.stage_changes(1, Progress::record_change);
    store.put_documents(&["b"]);
    store.apply(Command::Restage(lease, store.build_batch(1, Progress::record_change)));
    store.apply(Command::Confirm(lease, BATCH_ID));
    assert_eq!(store.list_pending_ids(1), NO_IDS);
}

#[test]
fn document_that_is_updated_while_its_batch_is_staged_stays_pending() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a", "b"]);
    let lease = store.stage_changes(1, Progress::record_change);
    store.put_documents(&["a"]);
    store.apply(Command::Confirm(lease, BATCH_ID));
    assert_eq!(store.list_pending_ids(1), ["a"]);
    assert_eq!(store.get_backlog(1).pending_count, 1);
    assert_eq!(store.take_snapshot().is_pending(1, "a"), Ok(true));
    assert_eq!(store.take_snapshot().is_pending(1, "b"), Ok(false));
}

#[test]
fn reset_discards_the_staged_batch_and_restarts_the_cursor() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a"]);
    store.confirm_changes(1, Progress::record_change);
    store.put_documents(&["b"]);
    let lease = store.stage_changes(1, Progress::record_change);
    store.configure([(1, build_reset_subscription(1))]);
    assert_eq!(
        store.try_apply(Command::Confirm(lease, BATCH_ID)),
        Err(Error::StaleLease { cursor_id: 1 })
    );
    assert_eq!(store.take_snapshot().get_staged_batch(1), Ok(None));
    assert_eq!(store.list_pending_ids(1), ["a", "b"]);
}

#[test]
fn watcher_is_notified_only_by_a_commit_that_adds_changes_to_its_cursor() {
    let store = TestStore::with_cursors(&[1]);
    let (sender, notifications) = mpsc::channel();
    store.store.watch_cursor(1, move || sender.send(()).unwrap());
    store.put_documents(&["a", "b"]);
    assert_eq!(notifications.try_iter().count(), 1);
    store.confirm_changes(1, Progress::record_change);
    store.apply(Command::Write(vec![build_put("range", "@hilo")]));
    store.store.unwatch_cursor(1);
    store.put_documents(&["c"]);
    assert_eq!(notifications.try_iter().count(), 0);
}

#[test]
fn deposed_owner_cannot_change_the_batch_of_its_successor() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a"]);
    let deposed_lease = store.claim_cursor(1);
    let lease = store.stage_changes(1, Progress::record_change);
    let batch = store.build_batch(1, Progress::record_change);
    let ingest = Command::Ingest {
        lease: deposed_lease,
        read_set: Vec::new(),
        operations: vec![build_put("b", "Orders")],
        progress: Default::default(),
    };
    for command in [
        Command::Stage(deposed_lease, batch.clone()),
        Command::Restage(deposed_lease, batch.clone()),
        Command::Confirm(deposed_lease, BATCH_ID),
        Command::Discard(deposed_lease, BATCH_ID),
        ingest,
    ] {
        assert_eq!(store.try_apply(command), Err(Error::StaleLease { cursor_id: 1 }));
    }
    for command in [
        Command::Confirm(lease, BATCH_ID + 1),
        Command::Discard(lease, BATCH_ID + 1),
    ] {
        assert_eq!(store.try_apply(command), Err(Error::StaleBatch { cursor_id: 1 }));
    }
    assert_eq!(store.take_snapshot().get_staged_batch(1), Ok(Some(batch)));
    assert_eq!(store.list_pending_ids(1), ["a"]);
}

#[test]
fn configuration_that_is_based_on_an_old_revision_is_rejected() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["a"]);
    let stale_configuration = store.build_configuration([]);
    store.configure([(1, LATEST_STATE)]);
    assert_eq!(
        store.try_apply(Command::Configure(stale_configuration)),
        Err(Error::StaleConfiguration)
    );
    assert_eq!(store.list_pending_ids(1), ["a"]);
}

#[test]
fn corrupted_row_aborts_the_entry_that_reads_it() {
    let store = TestStore::with_cursors(&[1, 2]);
    store.overwrite_row(STAGED_BATCHES, 1, &[0xff]);

    let stage = Command::Stage(
        Lease { cursor_id: 2, epoch: 0 },
        store.build_batch(2, Progress::record_change),
    );
    let confirm = Command::Confirm(Lease { cursor_id: 1, epoch: 0 }, BATCH_ID);
    let entry = Entry {
        context: store.context,
        commands: vec![stage, confirm],
    };
    let result = store.store.commit_entry(&entry, |_| Ok(()));
    assert!(matches!(result, Err(Error::Corrupted(_))), "{result:?}");
    assert_eq!(store.take_snapshot().get_staged_batch(2), Ok(None));
}
