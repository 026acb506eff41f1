//! Interrupts the migration at each of its writes, syncs and resizes.

use docflume_pipeline::DurableStore;
use docflume_store::{
    Backlog, Change, CursorId, DeadLetter, Document, Operation, ReadPosition, Result, Snapshot, StagedBatch,
};
use fastrand::Rng;

use super::fixtures::{KILLED_FILE, decompress_fixture};
use crate::faulty_disk::FaultyStorage;

/// The cursors of the scripts in `KILLED_FILE`.
const CURSOR_IDS: [CursorId; 9] = [2, 4, 6, 8, 10, 12, 14, 16, 18];

#[derive(Debug, PartialEq)]
struct StoreState {
    database_id: String,
    last_etag: u64,
    documents: Vec<Document>,
    cursors: Vec<CursorState>,
}

#[derive(Debug, PartialEq)]
struct CursorState {
    backlog: Backlog,
    changes: Vec<Change>,
    dead_letters: Vec<DeadLetter>,
    staged_batch: Option<StagedBatch>,
    confirmed_receipt: Option<String>,
    streams: Vec<String>,
}

fn read_cursor_state(snapshot: &Snapshot, cursor_id: CursorId) -> Result<CursorState> {
    Ok(CursorState {
        backlog: snapshot.get_backlog(cursor_id)?,
        changes: snapshot.read_changes(cursor_id, &ReadPosition::default(), usize::MAX, usize::MAX)?,
        dead_letters: snapshot.list_dead_letters(cursor_id)?.collect::<Result<_>>()?,
        staged_batch: snapshot.get_staged_batch(cursor_id)?,
        confirmed_receipt: snapshot.get_confirmed_receipt(cursor_id)?,
        streams: snapshot.list_streams(cursor_id, "", usize::MAX)?,
    })
}

fn read_store_state(store: &DurableStore) -> Result<StoreState> {
    let snapshot = store.take_snapshot()?;
    let cursors = CURSOR_IDS.map(|cursor_id| read_cursor_state(&snapshot, cursor_id));
    Ok(StoreState {
        database_id: store.get_database_id().to_string(),
        last_etag: snapshot.get_last_etag()?,
        documents: snapshot.scan_prefix("", None)?.collect::<Result<_>>()?,
        cursors: cursors.into_iter().collect::<Result<_>>()?,
    })
}

/// Opens `storage`, and then commits one write. Returns the state before that write.
fn open_and_write(storage: &FaultyStorage) -> Result<StoreState> {
    let store = storage.open_store()?;
    let state = read_store_state(&store)?;
    store.write(vec![Operation::put("new", "{}")?]).wait()?;
    Ok(state)
}

/// The last step of the first opening stores the id of the database, and does not fail the opening.
fn is_opening_complete(store: &DurableStore) -> bool {
    store
        .take_snapshot()
        .is_ok_and(|snapshot| matches!(snapshot.get_database_id(), Ok(Some(_))))
}

#[test]
fn migration_that_is_interrupted_at_any_operation_completes_at_the_next_opening() {
    let file_bytes = decompress_fixture(KILLED_FILE);
    let create_storage = || FaultyStorage::from_bytes(file_bytes.clone(), Vec::new());
    let expected_state = open_and_write(&create_storage()).unwrap();
    let staged_batches = expected_state
        .cursors
        .iter()
        .filter_map(|cursor| cursor.staged_batch.as_ref());
    assert_eq!(staged_batches.count(), 3);

    let mut rng = Rng::with_seed(1);
    for operation_count in 0.. {
        let storage = create_storage();
        storage.fail_after(operation_count);
        let is_complete = storage.open_store().is_ok_and(|store| is_opening_complete(&store));
        let power_loss_storage = storage.simulate_power_loss(&mut rng);
        storage.clear_faults();
        for (failure, surviving_storage) in [("kill", storage), ("power loss", power_loss_storage)] {
            let context = format!("{failure} after {operation_count} operations");
            let state = open_and_write(&surviving_storage).expect(&context);
            assert_eq!(state, expected_state, "{context}");
        }
        if is_complete {
            assert!(operation_count > 0, "no operation was interrupted");
            break;
        }
    }
}
