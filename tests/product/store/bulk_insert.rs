//! A bulk insert stops at its first failed chunk.

use docflume::{Database, Error, StoreError};
use tempfile::TempDir;

use super::{build_padding, build_precondition, build_put};

fn create_database() -> (Database, TempDir) {
    let directory = TempDir::new().unwrap();
    (Database::open(directory.path().join("Shop")).unwrap(), directory)
}

#[test]
fn bulk_insert_stores_nothing_after_a_failed_chunk() {
    let (database, _directory) = create_database();
    let padding = build_padding(1 << 20);
    let mut bulk_insert = database.start_bulk_insert();
    let conflicting_put = build_put("absent", "C", 1).with_precondition(build_precondition("A:1-x"));
    bulk_insert.push(conflicting_put).unwrap();
    let results = Vec::from_iter((0..13).map(|number| bulk_insert.push(build_put(&number.to_string(), "C", &padding))));

    let first_error_index = results.iter().position(Result::is_err).unwrap();
    let error = results[first_error_index].clone().unwrap_err();
    assert!(matches!(error, Error::Store(StoreError::Conflict { .. })), "{error}");
    for result in &results[first_error_index..] {
        assert_eq!(*result, Err(error.clone()));
    }
    assert_eq!(bulk_insert.flush(), Err(error));
    assert_eq!(bulk_insert.get_stored_count(), 0);
    assert_eq!(database.take_snapshot().unwrap().get_document_count(), Ok(0));
}

#[test]
fn failed_bulk_insert_reports_its_stored_count() {
    let (database, _directory) = create_database();
    let padding = build_padding(100_000);
    let mut bulk_insert = database.start_bulk_insert();
    let mut insert_all = || {
        for number in 0..200 {
            let operation = match number {
                100 => build_put("0", "Other", 1),
                _ => build_put(&number.to_string(), "C", &padding),
            };
            bulk_insert.push(operation)?;
        }
        bulk_insert.flush()
    };
    let error = insert_all().unwrap_err();
    assert!(
        matches!(error, Error::Store(StoreError::CollectionMismatch { .. })),
        "{error}"
    );
    let stored_count = bulk_insert.get_stored_count();
    assert!((1..=100).contains(&stored_count));
    assert_eq!(database.take_snapshot().unwrap().get_document_count(), Ok(stored_count));
}
