//! The tables of the file and the names of its counters. A `&[u8]` value is a postcard row from `rows`.

use redb::TableDefinition;

use super::keys::{CollectionId, CursorId, VersionKey};

/// The `DocumentRow` of each current version.
pub const DOCUMENTS: TableDefinition<VersionKey, &[u8]> = TableDefinition::new("documents");
/// Maps a case-folded id to its key in [`DOCUMENTS`].
pub const DOCUMENT_IDS: TableDefinition<&[u8], VersionKey> = TableDefinition::new("ids");
/// The last `DocumentRow` of each deleted document, under the etag of the deletion.
pub const DELETIONS: TableDefinition<VersionKey, &[u8]> = TableDefinition::new("deletions");
/// A `HistoryHeader` and a `DocumentRow`: a version that a cursor still needs, under the etag of its successor. Rows are
/// therefore appended at the end of a collection, and removed from its start.
pub const HISTORY: TableDefinition<VersionKey, &[u8]> = TableDefinition::new("history");
/// Maps a version that was superseded before every cursor had confirmed it to its etag in [`HISTORY`].
pub const SUCCESSORS: TableDefinition<VersionKey, u64> = TableDefinition::new("successors");
/// The `CollectionRow` of each collection.
pub const COLLECTIONS: TableDefinition<CollectionId, &[u8]> = TableDefinition::new("collections");
/// The counters that are named below, and the last number of each case-folded `prefix|` id.
pub const COUNTERS: TableDefinition<&str, u64> = TableDefinition::new("counters");
/// The text of `Configuration::settings`.
pub const SETTINGS: TableDefinition<(), &str> = TableDefinition::new("settings");
/// The UUID of `Command::AssignId`.
pub const DATABASE_ID: TableDefinition<(), u128> = TableDefinition::new("database id");
/// The `CursorRow` of each cursor.
pub const CURSORS: TableDefinition<CursorId, &[u8]> = TableDefinition::new("cursors");
/// The `StagedBatch` of each cursor that has one.
pub const STAGED_BATCHES: TableDefinition<CursorId, &[u8]> = TableDefinition::new("staged");
/// `true` deletes a version once every cursor has processed it. `false` keeps it: format 1 stores that for a version
/// whose dead letter was discarded.
pub const PENDING_DELETES: TableDefinition<VersionKey, bool> = TableDefinition::new("marks");
/// The `Position` of a cursor in each of its streams.
pub const POSITIONS: TableDefinition<(CursorId, &str), &[u8]> = TableDefinition::new("positions");

/// The `DocumentDeadLetterRow` of each version that a cursor has failed to process.
pub const DOCUMENT_DEAD_LETTERS: TableDefinition<(CursorId, VersionKey), &[u8]> = TableDefinition::new("parked");
/// The `DeadLetterVersionsRow` of each key of [`DOCUMENT_DEAD_LETTERS`] for which it is not the default.
pub const DEAD_LETTER_VERSIONS: TableDefinition<(CursorId, VersionKey), &[u8]> =
    TableDefinition::new("dead letter versions");
/// Maps a retry sequence number to a key in [`DOCUMENT_DEAD_LETTERS`].
pub const DOCUMENT_RETRIES: TableDefinition<(CursorId, u64), VersionKey> = TableDefinition::new("retries");
/// The `RecordDeadLetter` of each record that a cursor has failed to process, by [`LAST_RECORD_DEAD_LETTER_COUNTER`].
pub const RECORD_DEAD_LETTERS: TableDefinition<(CursorId, u64), &[u8]> = TableDefinition::new("parked records");
/// A unique index of the ids in [`RECORD_DEAD_LETTERS`].
pub const RECORD_DEAD_LETTER_IDS: TableDefinition<(CursorId, &str), ()> = TableDefinition::new("parked record ids");
/// Maps a retry sequence number to a key in [`RECORD_DEAD_LETTERS`].
pub const RECORD_RETRIES: TableDefinition<(CursorId, u64), u64> = TableDefinition::new("record retries");

/// The current versions that a cursor has confirmed and must read again.
pub const BACKFILL_QUEUE: TableDefinition<(CursorId, VersionKey), ()> = TableDefinition::new("backfill queue");
/// The current versions whose dead letter a cursor has discarded. No cursor deletes them after a push.
pub const DISCARDED_VERSIONS: TableDefinition<(CursorId, VersionKey), ()> = TableDefinition::new("discarded versions");

/// The hash of the operations and the `Vec<WriteResult>` of each recent `Command::WriteOnce`, by request id.
pub const REQUESTS: TableDefinition<&str, (u64, &[u8])> = TableDefinition::new("requests");
/// The keys of [`REQUESTS`] by their expiry time, in Unix microseconds.
pub const REQUEST_EXPIRIES: TableDefinition<(i64, &str), ()> = TableDefinition::new("request expiries");

/// A `Vec<CleanupJob>`. The row exists from a configuration change until its jobs and its garbage collection end.
pub const CLEANUP_JOBS: TableDefinition<(), &[u8]> = TableDefinition::new("cleanup jobs");
/// The time at which a cursor was attached to a collection, in Unix microseconds.
pub const PENDING_SINCE: TableDefinition<(CursorId, CollectionId), i64> = TableDefinition::new("pending since");
/// The collection id under which [`PENDING_SINCE`] holds the time at which a cursor's retry queue became non-empty.
pub const RETRY_QUEUE_ID: CollectionId = CollectionId::MAX;
/// Like [`RETRY_QUEUE_ID`], for the backfill queue.
pub const BACKFILL_QUEUE_ID: CollectionId = CollectionId::MAX - 1;
/// The commit time of each write that sets its own modification times, in Unix microseconds, by its first etag.
pub const BACKDATED_WRITES: TableDefinition<u64, i64> = TableDefinition::new("backdated writes");

pub const LAST_ETAG_COUNTER: &str = "etag";
/// The format of the rows, which is lower than that in the header until a migration has been committed.
pub const ROW_FORMAT_COUNTER: &str = "format";
pub const APPLIED_INDEX_COUNTER: &str = "applied index";
pub const CONFIGURATION_REVISION_COUNTER: &str = "configuration";
pub const TIMESTAMP_MARK_COUNTER: &str = "timestamp mark";
pub const LAST_RETRY_COUNTER: &str = "retry";
pub const LAST_RECORD_DEAD_LETTER_COUNTER: &str = "parked";

/// Returns the name of the counter that holds the number of rows of `cursor_id` in [`RECORD_DEAD_LETTERS`].
pub fn format_record_dead_letter_counter(cursor_id: CursorId) -> String {
    format!("parked/{cursor_id}")
}

/// Evaluates `$action` with `$table` bound to each table. It is a macro because the tables have different types.
macro_rules! for_each_table {
    ($table:ident => $action:expr) => {
        for_each_table!($table in [
            DOCUMENTS, DOCUMENT_IDS, DELETIONS, COLLECTIONS, COUNTERS, SETTINGS, CURSORS, STAGED_BATCHES,
            DOCUMENT_DEAD_LETTERS, DOCUMENT_RETRIES, PENDING_DELETES, POSITIONS, RECORD_DEAD_LETTERS,
            RECORD_DEAD_LETTER_IDS, RECORD_RETRIES, CLEANUP_JOBS, PENDING_SINCE, BACKDATED_WRITES, HISTORY, SUCCESSORS,
            DATABASE_ID, DEAD_LETTER_VERSIONS, BACKFILL_QUEUE, REQUESTS, REQUEST_EXPIRIES, DISCARDED_VERSIONS
        ] => $action)
    };
    ($table:ident in [$($name:ident),*] => $action:expr) => {$({
        let $table = $crate::format::tables::$name;
        $action;
    })*};
}
pub(crate) use for_each_table;
