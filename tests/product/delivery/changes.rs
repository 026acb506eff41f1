//! Concurrent and repeated changes to tasks and connection strings.

use std::fmt::Debug;
use std::net::TcpListener;

use docflume::{CassandraTask, ConnectionString, ConnectionType, Error, Health, SinkScript, SinkTask, StartFrom};

use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, UNREACHABLE_ADDRESS};

#[track_caller]
fn assert_conflict(result: Result<impl Debug, Error>) {
    assert!(
        matches!(result, Err(Error::Conflict(_))),
        "expected a conflict, got {result:?}"
    );
}

#[test]
fn task_update_with_stale_revision_is_rejected() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    let task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
    let other_task_id = database.start_task(database.build_etl_task(COPY_NUMBER_SCRIPT).with_name("other"));
    let loaded_task = database.get_task(task_id).unwrap();
    database.set_task_enabled(other_task_id, false).unwrap();
    let saved_task = database.update_task(task_id, loaded_task.clone(), &[]).unwrap();
    assert_conflict(database.update_task(task_id, loaded_task, &[]));

    let loaded_task = database.get_task(task_id).unwrap();
    assert_eq!(loaded_task.get_revision(), Some(saved_task.revision));
    database.set_task_enabled(task_id, false).unwrap();
    assert_conflict(database.update_task(task_id, loaded_task, &[]));
    assert!(database.get_task(task_id).unwrap().is_disabled());
}

#[test]
fn connection_string_is_saved_only_at_expected_revision() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    let put_at_revision = |address: &str, revision| {
        database.put_connection_string(ConnectionString {
            revision,
            ..ConnectionString::kafka("shared", address)
        })
    };
    put_at_revision("127.0.0.1:2", Some(0)).unwrap();
    assert_conflict(put_at_revision("127.0.0.1:3", Some(0)));
    let revision = database.get_connection_string("shared").unwrap().revision;
    put_at_revision("127.0.0.1:4", revision).unwrap();
    assert_conflict(put_at_revision("127.0.0.1:5", revision));

    let stored = database.get_connection_string("shared").unwrap();
    assert_eq!(stored.get_address(), "127.0.0.1:4");
    database.delete_connection_string("shared").unwrap();
    assert_conflict(database.put_connection_string(stored));
}

#[test]
fn adding_a_task_is_idempotent() {
    let mut database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    let unnamed_task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
    assert_eq!(database.start_etl_task(COPY_NUMBER_SCRIPT), unnamed_task_id);
    assert_ne!(database.start_etl_task("loadToTOPIC({})"), unnamed_task_id);

    let named_task = database.build_etl_task(COPY_NUMBER_SCRIPT).with_name("named");
    let first = database.add_task_once(named_task.clone(), Some("request-1")).unwrap();
    database.reopen();
    let second = database.add_task_once(named_task, Some("request-1")).unwrap();
    assert_eq!(second.task_id, first.task_id);
    assert_eq!(second.scripts, first.scripts);
    assert_conflict(database.add_task_once(database.build_etl_task("loadToTOPIC(this)"), Some("request-1")));
    assert_eq!(database.list_tasks().unwrap().len(), 3);
}

#[test]
fn connector_validation_does_not_block_other_changes() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    let task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let connection_string = ConnectionString::for_service("unresponsive", ConnectionType::Cassandra, address);
    database.put_connection_string(connection_string).unwrap();
    let cassandra_task = CassandraTask {
        cassandra: "unresponsive".into(),
        keyspace: "shop".into(),
        kcql: "INSERT INTO orders SELECT * FROM orders".into(),
        ..CassandraTask::new("main").into_disabled()
    };
    std::thread::scope(|scope| {
        let save_thread = scope.spawn(|| database.start_task(cassandra_task));
        let connection = listener.accept().unwrap();
        database.set_task_enabled(task_id, false).unwrap();
        assert_eq!(
            database.list_tasks().unwrap().len(),
            1,
            "set_task_enabled blocked until add_task had finished"
        );
        drop(connection);
        drop(listener);
        save_thread.join().unwrap();
    });
    assert!(database.get_task(task_id).unwrap().is_disabled());
}

#[test]
fn stopped_task_is_not_restarted_by_unrelated_changes() {
    let database = TestDatabase::new();
    let script = SinkScript::on([&database.topic], "put('a', this)").with_start_from(StartFrom::NotChosen);
    let task_id = database.start_task(SinkTask::new("main").script(script));
    let stopped_status = database.wait_for_status(task_id, "a fatal error", |status| status.health == Health::Stopped);
    let error_count = stopped_status.delivery_errors;

    database
        .put_connection_string(ConnectionString::kafka("other", UNREACHABLE_ADDRESS))
        .unwrap();
    database.start_etl_task(COPY_NUMBER_SCRIPT);
    let status = database.get_script_status(task_id);
    assert_eq!(status.health, Health::Stopped);
    assert_eq!(status.delivery_errors, error_count);

    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_status(task_id, "a second attempt", |status| {
        status.delivery_errors > error_count
    });
}
