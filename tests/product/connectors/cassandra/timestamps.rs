//! A restart with a clock that is behind must not reorder the writes to a row.

use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::proxy::{CqlProxy, ReplyFault};
use super::support::{SELECT_ALL_KCQL, build_cassandra_task, create_database_and_keyspace};
use crate::test_database::TestDatabase;

const TABLE: &str = "t (id int PRIMARY KEY, v int)";

fn send_version(database: &TestDatabase, version: u32) {
    database.send_values([json!({ "id": 1, "v": version }).to_string()]);
}

#[test]
fn later_write_wins_after_a_restart_a_reset_and_the_replacement_of_the_task() {
    let (mut database, keyspace) = create_database_and_keyspace(&[TABLE]);
    let assert_version = |version: u32| assert_eq!(keyspace.read_rows("t"), [json!({ "id": 1, "v": version })]);
    let task = build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL);
    database.reopen_at_time(Utc::now() + TimeDelta::hours(1));
    send_version(&database, 1);
    let task_id = database.start_task(task.clone());
    database.wait_for_records(task_id, 1);

    database.reopen();
    send_version(&database, 2);
    database.wait_for_records(task_id, 1);
    assert_version(2);

    database.set_task_enabled(task_id, false).unwrap();
    database.reset_task(task_id, None).unwrap();
    database.reopen();
    send_version(&database, 3);
    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_records(task_id, 3);
    assert_version(3);

    database.delete_task(task_id).unwrap();
    database.reopen();
    send_version(&database, 4);
    database.wait_for_records(database.start_task(task), 4);
    assert_version(4);
}

#[test]
fn later_write_wins_over_a_write_that_was_never_confirmed() {
    let (mut database, keyspace) = create_database_and_keyspace(&[TABLE]);
    let proxy = CqlProxy::start(&keyspace, &[]);
    database.put_connection_string(proxy.build_connection_string()).unwrap();
    database.reopen_at_time(Utc::now() + TimeDelta::hours(1));
    let task_id = database.start_task(build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL));
    proxy.inject_fault(ReplyFault::Discard, || send_version(&database, 1));
    assert_eq!(keyspace.read_rows("t"), [json!({ "id": 1, "v": 1 })]);

    database.reopen();
    send_version(&database, 2);
    database.wait_for_records(task_id, 2);
    assert_eq!(keyspace.read_rows("t"), [json!({ "id": 1, "v": 2 })]);
}
