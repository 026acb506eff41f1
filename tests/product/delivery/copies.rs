//! Restored backups and file copies of a database, which share its transactional IDs.

use std::time::Duration;

use docflume::{Database, ErrorCode, Health};

use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, extract_sorted_numbers};

#[test]
fn writes_after_restoring_an_older_backup_are_published() {
    let mut database = TestDatabase::new();
    let task_id = database.start_task(database.build_outbox_task(COPY_NUMBER_SCRIPT));
    database.put_orders(0..5);
    database.wait_until_drained(task_id);
    let backup_path = database.directory.path().join("backup");
    database.back_up(&backup_path).unwrap();
    database.put_orders(5..50);
    database.wait_until_drained(task_id);
    database.close();

    database.database = Database::restore(&backup_path, database.directory.path().join("Restored")).unwrap();
    // These documents reuse etags that the original database has already committed to Kafka.
    database.put_orders(100..110);
    assert_eq!(database.task_status(task_id).unwrap().health, Health::Disabled);
    database.set_task_enabled(task_id, true).unwrap();
    let events = database.read_published_events(task_id);
    assert_eq!(extract_sorted_numbers(&events), Vec::from_iter((0..50).chain(100..110)));
}

#[test]
fn copy_does_not_fence_active_original_and_takes_over_after_it_closes() {
    let mut original = TestDatabase::new();
    let task_id = original.start_etl_task(COPY_NUMBER_SCRIPT);
    original.put_orders([0]);
    original.wait_until_drained(task_id);
    original.close();
    let mut copy = TestDatabase {
        topic: original.topic.clone(),
        ..TestDatabase::new()
    };
    copy.close();
    let get_file_path = |database: &TestDatabase| database.get_database_directory().join(Database::FILE_NAME);
    std::fs::copy(get_file_path(&original), get_file_path(&copy)).unwrap();
    original.reopen();
    original.put_orders([1]);
    original.wait_until_drained(task_id);

    copy.reopen();
    copy.put_orders([100]);
    copy.wait_for_failure(task_id, ErrorCode::KafkaProducerFenced, "another copy of this database");
    for number in 2..10 {
        original.put_orders([number]);
        assert_eq!(original.wait_until_drained(task_id).delivery_errors, 0);
        std::thread::sleep(Duration::from_millis(400));
    }
    original.close();
    let events = copy.read_published_events(task_id);
    assert_eq!(extract_sorted_numbers(&events), Vec::from_iter((0..10).chain([100])));
}
