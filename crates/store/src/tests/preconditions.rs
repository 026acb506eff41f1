//! Conditional writes, read sets, and the isolation of a rejected command from its group.

use docflume_common::{ChangeVector, Position, Precondition};

use super::test_store::{TestStore, build_change_vector, build_put};
use crate::{Command, DocumentVersion, Error, Operation, RecordProgress, validate_write};

#[test]
fn store_and_validate_write_accept_exactly_the_valid_writes() {
    let current_version = DocumentVersion {
        change_vector: build_change_vector(1),
        collection: "Orders".into(),
    };
    let matches_current = Precondition::Matches(build_change_vector(1));
    let matches_other = Precondition::Matches(build_change_vector(2));
    // The columns are the id, the precondition, the new collection (`None` deletes) and whether the write is valid.
    for (id, precondition, new_collection, is_valid) in [
        ("stored", Precondition::Any, Some("ORDERS"), true),
        ("stored", Precondition::Any, Some("Users"), false),
        ("stored", Precondition::Any, None, true),
        ("stored", Precondition::Absent, Some("Orders"), false),
        ("stored", matches_current.clone(), Some("Orders"), true),
        ("stored", matches_current.clone(), None, true),
        ("stored", matches_other, Some("Users"), false),
        ("absent", Precondition::Absent, Some("Users"), true),
        ("absent", Precondition::Absent, None, true),
        ("absent", matches_current, Some("Orders"), false),
    ] {
        let current = (id == "stored").then_some(&current_version);
        let validation_result = validate_write(id, &precondition, new_collection, current);
        assert_eq!(
            validation_result.is_ok(),
            is_valid,
            "{id}, {precondition:?}, {new_collection:?}"
        );

        let store = TestStore::with_cursors(&[]);
        store.put_documents(&["stored"]);
        let operation = match new_collection {
            Some(collection) => build_put(id, collection),
            None => Operation::delete(id),
        };
        let write_result = store.try_apply(Command::Write(vec![operation.with_precondition(precondition)]));
        assert_eq!(write_result.err(), validation_result.err());
    }
}

#[test]
fn precondition_is_checked_against_earlier_operations_of_the_same_write() {
    let store = TestStore::with_cursors(&[]);
    let conditional_put = build_put("A", "Orders").with_precondition(Precondition::Absent);
    let operations = vec![build_put("b", "Orders"), build_put("a", "Orders"), conditional_put];
    let expected = Error::Conflict {
        id: "A".into(),
        expected: Precondition::Absent,
        actual: Some(ChangeVector::for_uncommitted_write(1)),
    };
    assert_eq!(store.try_apply(Command::Write(operations)), Err(expected));
}

#[test]
fn rejected_command_changes_nothing_and_the_rest_of_its_group_commits() {
    let store = TestStore::with_cursors(&[]);
    let commands = vec![
        Command::Write(vec![build_put("a", "Orders")]),
        Command::Write(vec![build_put("b", "Users"), build_put("a", "Users")]),
        Command::Write(vec![build_put("c", "Orders")]),
    ];
    let results = store.apply_entry(commands);
    assert!(
        matches!(results[..], [Ok(_), Err(Error::CollectionMismatch { .. }), Ok(_)]),
        "{results:?}"
    );
    assert_eq!(store.list_document_ids(), ["a", "c"]);
    assert_eq!(store.take_snapshot().get_last_etag(), Ok(2));
    assert_eq!(store.take_snapshot().list_collections().unwrap().len(), 1);
}

#[test]
fn ingest_applies_its_writes_and_positions_only_if_its_read_set_is_unchanged() {
    let store = TestStore::with_cursors(&[1]);
    store.put_documents(&["input"]);
    let position = Position {
        offset: 5,
        detail: "".into(),
    };
    let build_ingest = |input_precondition| Command::Ingest {
        lease: store.claim_cursor(1),
        read_set: vec![
            ("absent".into(), Precondition::Absent),
            ("INPUT".into(), input_precondition),
        ],
        operations: vec![build_put("output", "Orders")],
        progress: RecordProgress {
            positions: [("topic/0".into(), Some(position.clone()))].into(),
            ..RecordProgress::default()
        },
    };

    for stale_precondition in [Precondition::Absent, Precondition::Matches(build_change_vector(9))] {
        let result = store.try_apply(build_ingest(stale_precondition));
        assert!(matches!(result, Err(Error::Conflict { .. })), "{result:?}");
    }
    assert_eq!(store.list_document_ids(), ["input"]);
    assert_eq!(store.take_snapshot().get_position(1, "topic/0"), Ok(None));

    store.apply(build_ingest(Precondition::Matches(build_change_vector(1))));
    assert_eq!(store.list_document_ids(), ["input", "output"]);
    assert_eq!(store.take_snapshot().get_position(1, "topic/0"), Ok(Some(position)));
    assert_eq!(store.take_snapshot().list_streams(1, "", 9).unwrap(), ["topic/0"]);
}
