//! Pins the tables and the bytes of each row type. A failure here means that the file format has changed.

use std::fmt::Debug;

use docflume_common::{ChangeVector, Position, Precondition};
use redb::TableHandle;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

use super::test_store::{CONTEXT, NOW, build_staged_batch};
use crate::codec::{
    decode_document, decode_history_row, decode_row, decode_unverified_id, encode_document, encode_history_row,
    encode_row,
};
use crate::format::collection::{CollectionCursor, CollectionRow};
use crate::format::keys::VersionKey;
use crate::format::rows::{
    ChangeCount, CleanupJob, CursorRow, DeadLetterVersionsRow, DocumentDeadLetterRow, DocumentRow, FailedChange, Gap,
    HistoryHeader, Lineage, Progress, RecordDeadLetter, RecordDeadLetterPrefix, RecordProgress, Scope, StagedBatch,
    StoredVersion, Subscription, Successor,
};
use crate::format::tables::{
    APPLIED_INDEX_COUNTER, CONFIGURATION_REVISION_COUNTER, LAST_ETAG_COUNTER, LAST_RECORD_DEAD_LETTER_COUNTER,
    LAST_RETRY_COUNTER, ROW_FORMAT_COUNTER, TIMESTAMP_MARK_COUNTER, for_each_table, format_record_dead_letter_counter,
};
use crate::format::version_1;
use crate::{
    ApplyContext, Command, Configuration, DeadLetterKey, DeleteCancellation, Entry, Lease, Operation, WriteResult,
};

/// The encoding of `NOW`: a length, and RFC 3339 text.
const NOW_BYTES: &[u8] = b"\x142023-11-14T22:13:20Z";

/// Asserts that `row` encodes to the concatenation of `expected_fields`, and decodes from it.
#[track_caller]
fn assert_encoding<T: Debug + PartialEq + Serialize + for<'a> Deserialize<'a>>(row: &T, expected_fields: &[&[u8]]) {
    let expected = expected_fields.concat();
    assert_eq!(encode_row(row).unwrap(), expected);
    assert_eq!(decode_row::<T>(&expected).unwrap(), *row);
}

#[test]
fn table_and_counter_names_are_pinned() {
    let mut table_names = Vec::new();
    for_each_table!(table => table_names.push(table.name().to_owned()));
    assert_eq!(
        table_names.join(", "),
        "documents, ids, deletions, collections, counters, settings, cursors, staged, parked, retries, marks, \
         positions, parked records, parked record ids, record retries, cleanup jobs, pending since, backdated writes, \
         history, successors, database id, dead letter versions, backfill queue, requests, request expiries, \
         discarded versions"
    );
    assert_eq!(LAST_ETAG_COUNTER, "etag");
    assert_eq!(ROW_FORMAT_COUNTER, "format");
    assert_eq!(APPLIED_INDEX_COUNTER, "applied index");
    assert_eq!(CONFIGURATION_REVISION_COUNTER, "configuration");
    assert_eq!(TIMESTAMP_MARK_COUNTER, "timestamp mark");
    assert_eq!(LAST_RETRY_COUNTER, "retry");
    assert_eq!(LAST_RECORD_DEAD_LETTER_COUNTER, "parked");
    assert_eq!(format_record_dead_letter_counter(7), "parked/7");
}

#[test]
fn document_row_bytes_are_pinned() {
    let lineage = Lineage {
        is_update: true,
        transaction_offset: 3,
    };
    for (lineage, lineage_bytes) in [(Lineage::default(), &[][..]), (lineage, &[1, 3])] {
        let row = DocumentRow {
            incarnation_id: Uuid::from_bytes(*b"0123456789abcdef"),
            modified_micros: 300,
            id: "id",
            metadata_offset: 5,
            json: "{}",
            lineage,
        };
        let mut expected = [b"\x100123456789abcdef\xd8\x04\x02id\x05\x02{}", lineage_bytes].concat();
        expected.extend(xxh3_64(&expected).to_le_bytes());
        assert_eq!(encode_document(&row).unwrap(), expected);
        assert_eq!(decode_document(&expected), Ok(row));
        assert_eq!(decode_unverified_id(&expected), Some("id"));
    }
}

#[test]
fn history_row_bytes_are_pinned() {
    let header = HistoryHeader {
        etag: 2,
        is_successor_deletion: true,
        offset: 3,
    };
    let expected = [&2_u64.to_le_bytes()[..], &3_u64.to_le_bytes(), b"\x01row"].concat();
    assert_eq!(encode_history_row(header, b"row"), expected);
    assert_eq!(decode_history_row(&expected), Ok((header, &b"row"[..])));
}

#[test]
fn dead_letter_versions_bytes_are_pinned() {
    let build_version = |etag| StoredVersion {
        etag,
        row_bytes: vec![255],
    };
    let row = DeadLetterVersionsRow {
        successor: Some(Successor {
            etag: 4,
            is_deletion: false,
        }),
        failed: Some(build_version(3)),
        previous: Some(build_version(2)),
        is_backfill: true,
    };
    assert_encoding(&row, &[&[1, 4, 0], &[1, 3, 1, 255], &[1, 2, 1, 255], &[1]]);
}

#[test]
fn write_result_bytes_are_pinned() {
    let change_vector = ChangeVector::parse("v");
    let results = vec![
        WriteResult::Put {
            id: "i".into(),
            collection: "C".into(),
            change_vector: change_vector.clone().unwrap(),
            modified: NOW,
        },
        WriteResult::Delete {
            id: "j".into(),
            change_vector,
        },
    ];
    assert_encoding(
        &results,
        &[b"\x02\x00\x01i\x01C\x01v", NOW_BYTES, b"\x01\x01j\x01\x01v"],
    );
}

#[test]
fn entry_bytes_are_pinned() {
    let context = ApplyContext {
        now: chrono::DateTime::from_timestamp_micros(300).unwrap(),
        max_retained_bytes: 5,
        ..CONTEXT
    };
    let entry = Entry {
        context,
        commands: vec![Command::ContinueCleanup],
    };
    let expected = [&[0xd8, 0x04, 16][..], &[7; 16], &[5], &[1, 5]].concat();
    assert_eq!(encode_row(&entry).unwrap(), expected);
}

#[test]
fn command_bytes_are_pinned() {
    let lease = Lease { cursor_id: 2, epoch: 3 };
    let matches = Precondition::Matches(ChangeVector::parse("v").unwrap());
    let put = Operation::put("i", "{}").unwrap().with_precondition(matches);
    let deletes = vec![Operation::delete("j")];
    let configuration = Configuration {
        expected_revision: 4,
        settings: "s".into(),
        cursors: Vec::new(),
        delete_cancellations: vec![DeleteCancellation {
            cursor_id: 2,
            excluded_scopes: vec![Scope::All],
        }],
    };
    let write_once = Command::WriteOnce {
        request_id: "r".into(),
        operations: Vec::new(),
    };
    let ingest = Command::Ingest {
        lease,
        read_set: vec![("k".into(), Precondition::Absent)],
        operations: Vec::new(),
        progress: RecordProgress::default(),
    };
    let batch = build_staged_batch(Progress::default());
    let batch_bytes = encode_row(&batch).unwrap();
    let key = VersionKey::new(4, 5);
    let keys = vec![
        DeadLetterKey::Document(key),
        DeadLetterKey::Record(6),
        DeadLetterKey::Gap,
    ];
    let cases: [(Command, &[&[u8]]); _] = [
        (Command::AssignId(CONTEXT.incarnation_id), &[&[0, 16], &[7; 16]]),
        (
            Command::Write(vec![put.with_last_modified(NOW)]),
            &[b"\x01\x01\x01i\x00\x01\x02{}\x06@empty\x00\x02\x01v\x01", NOW_BYTES],
        ),
        (write_once, &[b"\x02\x01r\x00"]),
        (Command::Import(deletes), &[b"\x03\x01\x01j\x00\x00\x00\x00"]),
        (
            Command::Configure(configuration),
            &[b"\x04\x04\x01s\x00", &[1, 2, 1, 0]],
        ),
        (Command::Claim(2), &[&[6, 2]]),
        (ingest, &[&[7, 2, 3], b"\x01\x01k\x01", &[0], &[0, 0, 0]]),
        (Command::Stage(lease, batch.clone()), &[&[8, 2, 3], &batch_bytes]),
        (Command::Restage(lease, batch), &[&[9, 2, 3], &batch_bytes]),
        (Command::Confirm(lease, 4), &[&[10, 2, 3, 4]]),
        (Command::Discard(lease, 4), &[&[11, 2, 3, 4]]),
        (
            Command::RetryDeadLetters(2, keys),
            &[&[12, 2, 3], &[0, 4, 5], &[1, 6], &[2]],
        ),
        (Command::DiscardDeadLetters(2, Vec::new()), &[&[13, 2, 0]]),
        (Command::Backfill(2, vec![key]), &[&[14, 2, 1, 4, 5]]),
        (Command::RaiseTimestampMark(300), &[&[15, 0xd8, 0x04]]),
    ];
    for (command, expected_fields) in cases {
        assert_eq!(encode_row(&command).unwrap(), expected_fields.concat(), "{command:?}");
    }
}

#[test]
fn collection_row_bytes_are_pinned() {
    let cursor = CollectionCursor {
        cursor_id: 3,
        reads_deletions: true,
        reads_previous: false,
        confirmed_etag: 4,
        pending_count: 5,
        dead_letter_count: 6,
        retry_count: 7,
        backfill_count: 12,
        discarded_count: 16,
        start_etag: 13,
        backfill_etag: 14,
        merged_etag: Some(15),
    };
    let row = CollectionRow {
        name: "C".into(),
        document_count: 2,
        cursors: vec![cursor],
        pending_deletes_watermark: 8,
        deletions_watermark: 9,
        history_start_offset: 10,
        history_end_offset: 11,
    };
    assert_encoding(
        &row,
        &[
            b"\x01C",
            &[2],
            &[1, 3, 1, 0, 4, 5, 6, 7, 12, 16, 13, 14, 1, 15],
            &[8, 9, 10, 11],
        ],
    );

    let old_row: version_1::CollectionRow = decode_row(b"\x01C\x02\x01\x03\x01\x04\x05\x06\x07\x08\x09").unwrap();
    let upgraded_fields: [&[u8]; _] = [
        b"\x01C",
        &[2],
        &[1, 3, 1, 0, 4, 5, 6, 7, 0, 0, 0, 20, 1, 20],
        &[8, 9, 0, 0],
    ];
    assert_encoding(&old_row.upgrade(20), &upgraded_fields);
}

#[test]
fn cursor_row_bytes_are_pinned() {
    let row = CursorRow {
        subscription: Subscription {
            scope: Scope::Collections(vec!["C".into()]),
            reads_deletions: false,
            reset_count: 2,
            reads_every_version: true,
            reads_previous: true,
            starts_at_end: false,
        },
        receipt: Some("r".into()),
        epoch: 3,
        gap: Some(Gap {
            skipped_version_count: 4,
            first_etag: 5,
            last_etag: 6,
            updated_at: NOW,
        }),
    };
    assert_encoding(
        &row,
        &[
            b"\x01\x01\x01C",
            &[0, 2, 1, 1, 0],
            b"\x01\x01r",
            &[3],
            &[1, 4, 5, 6],
            NOW_BYTES,
        ],
    );
    assert_encoding(&Scope::All, &[&[0]]);

    let old_row: version_1::CursorRow = decode_row(b"\x01\x01\x01C\x00\x02\x01\x01r").unwrap();
    assert_encoding(
        &old_row.upgrade(),
        &[b"\x01\x01\x01C", &[0, 2, 1, 0, 0], b"\x01\x01r", &[0, 0]],
    );
}

#[test]
fn staged_batch_bytes_are_pinned() {
    let position = Position {
        offset: 14,
        detail: "d".into(),
    };
    let progress = Progress {
        last_etags: [(2, 3)].into(),
        change_counts: [(
            5,
            ChangeCount {
                change_count: 6,
                snapshot_etag: 7,
            },
        )]
        .into(),
        retried_keys: vec![VersionKey::new(8, 9)],
        backfilled_keys: vec![VersionKey::new(16, 17)],
        failed_changes: vec![FailedChange {
            key: VersionKey::new(10, 11),
            reason: "f".into(),
        }],
        delete_keys: vec![VersionKey::new(12, 13)],
        records: RecordProgress {
            positions: [("s".into(), Some(position)), ("t".into(), None)].into(),
            dead_letters: vec![RecordDeadLetter::new("i".into(), "e".into(), vec![255])],
            retried_sequences: vec![15],
        },
    };
    let mut batch = StagedBatch {
        id: 18,
        receipt: Some("r".into()),
        progress,
    };
    let receipt_and_etags: &[u8] = b"\x01\x01r\x01\x02\x03";
    let counts_and_retries: &[u8] = &[1, 5, 6, 7, 1, 8, 9];
    let last_fields: [&[u8]; _] = [
        &[1, 10, 11, 1, b'f'],
        &[1, 12, 13],
        b"\x02\x01s\x01\x0e\x01d\x01t\x00",
        b"\x01\x01i\x01e\x141970-01-01T00:00:00Z\x00\x01\xff",
        &[1, 15],
    ];
    let last_bytes = &last_fields.concat();
    assert_encoding(
        &batch,
        &[&[18], receipt_and_etags, counts_and_retries, &[1, 16, 17], last_bytes],
    );

    let old_bytes = [receipt_and_etags, &[4], counts_and_retries, last_bytes].concat();
    let old_batch: version_1::StagedBatch = decode_row(&old_bytes).unwrap();
    batch.id = 0;
    batch.progress.backfilled_keys.clear();
    assert_eq!(old_batch.upgrade(), batch);
}

#[test]
fn position_bytes_are_pinned() {
    assert_encoding(
        &Position {
            offset: 300,
            detail: "d".into(),
        },
        &[b"\xac\x02", b"\x01d"],
    );
}

#[test]
fn document_dead_letter_bytes_are_pinned() {
    let row = DocumentDeadLetterRow {
        id: "i".into(),
        change_vector: ChangeVector::parse("v").unwrap(),
        is_deleted: true,
        reason: "e".into(),
        created_at: NOW,
        retry_sequence: Some(2),
    };
    assert_encoding(&row, &[b"\x01i", b"\x01v", &[1], b"\x01e", NOW_BYTES, &[1, 2]]);
}

#[test]
fn record_dead_letter_bytes_are_pinned() {
    let row = RecordDeadLetter {
        id: "i".into(),
        reason: "e".into(),
        created_at: NOW,
        retry_sequence: Some(2),
        record_bytes: vec![0, 255],
    };
    assert_encoding(&row, &[b"\x01i", b"\x01e", NOW_BYTES, &[1, 2], &[2, 0, 255]]);

    let bytes = encode_row(&row).unwrap();
    let prefix: RecordDeadLetterPrefix = decode_row(&bytes).unwrap();
    assert_eq!(prefix.id, row.id);
    assert_eq!(prefix.created_at, row.created_at);
    assert_eq!(prefix.retry_sequence, row.retry_sequence);
}

#[test]
fn cleanup_job_bytes_are_pinned() {
    let jobs = vec![
        CleanupJob::PurgeDocumentDeadLetters {
            cursor_id: 4,
            collection_id: 5,
        },
        CleanupJob::PurgeRecords { cursor_id: 6 },
        CleanupJob::CancelDeletes {
            collection_id: 7,
            after_etag: 8,
        },
    ];
    assert_encoding(&jobs, &[&[3], &[0, 4, 5], &[1, 6], &[2, 7, 8]]);
}
