//! The state and the replies depend only on the sequence of entries.

use chrono::TimeDelta;
use docflume_common::Precondition;
use fastrand::Rng;
use redb::backends::InMemoryBackend;
use redb::{Builder, Database, ReadableDatabase, ReadableTable};

use super::test_store::{BATCH_ID, EVERY_VERSION, NOW, TestStore, build_change_vector, build_put, build_staged_batch};
use crate::format::tables::for_each_table;
use crate::transaction::catalog::Catalog;
use crate::transaction::entry::apply_entry;
use crate::{
    BackfillFilter, Command, Configuration, Entry, Lease, Operation, Progress, RecordDeadLetter, RecordProgress, Reply,
    Result, Subscription, WriteResult,
};

const SEED_COUNT: u64 = 6;
const ENTRY_COUNT: usize = 200;

/// The serialized entries of one store, with their replies.
struct RecordedLog {
    entries: Vec<Vec<u8>>,
    replies: Vec<Vec<Result<Reply>>>,
}

/// Formats every row of every table.
fn dump_tables(database: &Database) -> Vec<String> {
    let transaction = database.begin_read().unwrap();
    let mut rows = Vec::new();
    for_each_table!(definition => if let Ok(table) = transaction.open_table(definition) {
        for entry in table.iter().unwrap() {
            let (key, value) = entry.unwrap();
            rows.push(format!("{definition}: {:?} = {:?}", key.value(), value.value()));
        }
    });
    rows
}

/// Returns commands for the current state of `store`. Some are rejected.
fn generate_commands(rng: &mut Rng, store: &TestStore) -> Vec<Command> {
    let cursor_id = rng.u64(1..=2);
    let snapshot = store.take_snapshot();
    let mut leases = (0..).map(|epoch| Lease { cursor_id, epoch });
    let lease = leases.find(|lease| snapshot.check_lease(*lease).is_ok()).unwrap();
    let document_number = rng.u8(..8);
    let id = format!("d/{document_number}");
    let put = build_put(&id, &format!("C{}", document_number % 3));
    match rng.u8(..16) {
        0..3 => vec![Command::Write(vec![put.clone(), put])],
        3 => vec![Command::Import(vec![build_put("a/", "A"), build_put("b|", "B")])],
        4 => vec![Command::Write(vec![Operation::delete(id)])],
        5..8 => {
            let mut progress = Progress::default();
            for change in store.read_changes(cursor_id) {
                match rng.u8(..3) {
                    0 => progress.record_dead_letter(change.origin, "failed".into()),
                    1 => progress.record_change_and_delete(change.origin),
                    _ => progress.record_change(change.origin),
                }
            }
            vec![
                Command::Restage(lease, build_staged_batch(progress)),
                Command::Confirm(lease, BATCH_ID),
            ]
        }
        8 => vec![Command::RetryDeadLetters(
            cursor_id,
            store.list_dead_letter_keys(cursor_id),
        )],
        9 => vec![Command::DiscardDeadLetters(
            cursor_id,
            store.list_dead_letter_keys(cursor_id),
        )],
        10 => vec![Command::Ingest {
            lease,
            read_set: Vec::new(),
            operations: vec![put],
            progress: RecordProgress {
                dead_letters: vec![RecordDeadLetter::new(id, "failed".into(), vec![document_number])],
                ..RecordProgress::default()
            },
        }],
        11 => vec![Command::Claim(cursor_id)],
        12 => vec![Command::WriteOnce {
            request_id: id,
            operations: vec![put],
        }],
        13 => {
            let keys = snapshot.select_backfill(cursor_id, &BackfillFilter::default());
            vec![Command::Backfill(cursor_id, keys.unwrap())]
        }
        // Whether this succeeds depends on whether garbage collection has deleted the document after its push.
        14 => vec![Command::Write(vec![put.with_precondition(Precondition::Absent)])],
        _ => {
            let subscription = Subscription {
                reset_count: rng.u64(..2),
                reads_every_version: rng.u8(..3) > 0,
                ..EVERY_VERSION
            };
            let cursors = [(1, EVERY_VERSION), (2, subscription)];
            vec![Command::Configure(store.build_configuration(cursors))]
        }
    }
}

fn record_log(rng: &mut Rng) -> RecordedLog {
    let mut store = TestStore::with_cursors(&[1, 2]);
    let initial_configuration = Configuration {
        cursors: vec![(1, EVERY_VERSION), (2, EVERY_VERSION)],
        ..Configuration::default()
    };
    let initial_entry = Entry {
        context: store.context,
        commands: vec![Command::Configure(initial_configuration)],
    };
    let mut log = RecordedLog {
        entries: vec![postcard::to_vec(&initial_entry).unwrap()],
        replies: vec![vec![Ok(Reply::default())]],
    };
    for _ in 0..ENTRY_COUNT {
        store.context.now += TimeDelta::minutes(5);
        store.context.max_retained_bytes = rng.u64(..4000);
        let entry = Entry {
            context: store.context,
            commands: generate_commands(rng, &store),
        };
        log.entries.push(postcard::to_vec(&entry).unwrap());
        log.replies.push(store.apply_entry(entry.commands));
    }
    log
}

/// Applies `log` to a new database, with up to `max_group_size` entries in each transaction, and returns its rows.
/// It checks the replies, and reloads the catalog at random, as a restart does.
fn replay_log(log: &RecordedLog, max_group_size: usize, rng: &mut Rng) -> Vec<String> {
    let database = Builder::new().create_with_backend(InMemoryBackend::new()).unwrap();
    let mut cached_catalog = None;
    let mut entries = (1..).zip(log.entries.iter().zip(&log.replies)).peekable();
    while entries.peek().is_some() {
        let transaction = database.begin_write().unwrap();
        cached_catalog.take_if(|_| rng.u8(..4) == 0);
        let catalog = cached_catalog.get_or_insert_with(|| Catalog::load(&transaction).unwrap());
        for (index, (bytes, expected_replies)) in entries.by_ref().take(rng.usize(1..=max_group_size)) {
            let applied_entry = apply_entry(&transaction, catalog, index, &postcard::from_bytes(bytes).unwrap());
            let replies = applied_entry.unwrap().results;
            assert_eq!(replies, *expected_replies, "entry {index}");
        }
        transaction.commit().unwrap();
    }
    dump_tables(&database)
}

#[test]
fn one_log_gives_equal_replies_and_rows_in_any_grouping() {
    for seed in 0..SEED_COUNT {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let log = record_log(&mut rng);
        let expected_rows = replay_log(&log, 1, &mut rng);
        for max_group_size in [4, 30, 10 * ENTRY_COUNT] {
            assert_eq!(replay_log(&log, max_group_size, &mut rng), expected_rows);
        }
    }
}

#[test]
fn context_supplies_the_change_vector_and_the_time_in_microseconds() {
    let mut store = TestStore::with_cursors(&[]);
    store.context.now += TimeDelta::nanoseconds(1999);
    let reply = store.apply(Command::Write(vec![build_put("a", "Orders")]));
    let expected_time = NOW + TimeDelta::microseconds(1);
    let expected_result = WriteResult::Put {
        id: "a".into(),
        collection: "Orders".into(),
        change_vector: build_change_vector(1),
        modified: expected_time,
    };
    assert_eq!(reply.write_results, [expected_result]);
    let document = store.take_snapshot().get_document("a").unwrap().unwrap();
    assert_eq!(document.change_vector, build_change_vector(1));
    assert_eq!(document.modified, expected_time);
}
