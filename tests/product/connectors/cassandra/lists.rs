//! A write that is repeated must not append to a list a second time.

use docflume::{CassandraTask, ErrorPolicy, ParkedSelection};
use docflume_tests::CASSANDRA;
use serde_json::json;

use super::proxy::{CONTACT_POINT_ADDRESS, CqlProxy, LOCAL_DATACENTER, ReplyFault};
use super::support::{SELECT_ALL_KCQL, build_cassandra_task, create_database_and_keyspace};
use crate::test_database::TestDatabase;

const LIST_TABLE: &str = "t (id int PRIMARY KEY, tags list<text>)";

#[test]
fn no_error_policy_duplicates_list_elements() {
    let (_, keyspace) = create_database_and_keyspace(&[LIST_TABLE]);
    for error_policy in [ErrorPolicy::Park, ErrorPolicy::Stop, ErrorPolicy::Retry] {
        let database = TestDatabase::with_service(&CASSANDRA).with_single_partition();
        let rows = (0..300).map(|id| json!({ "id": id, "tags": [format!("{error_policy:?}")] }).to_string());
        database.send_values(rows.chain([r#"{"x": 1}"#.into()]));
        let task_id = database.start_task(CassandraTask {
            error_policy,
            ..build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL)
        });
        database.wait_for_status(task_id, "300 rows", |status| status.documents_processed == 300);
        let expected = format!(r#"{{"tags": ["{error_policy:?}"]}}"#);
        let mut lists = keyspace.execute_statement("SELECT JSON tags FROM KS.t");
        assert_eq!(lists.len(), 300);
        lists.dedup();
        assert_eq!(lists, [expected]);
    }
}

#[test]
fn retry_of_a_record_that_one_table_rejects_leaves_the_lists_of_the_other_unchanged() {
    let (database, keyspace) = create_database_and_keyspace(&["strict (id int PRIMARY KEY)"]);
    keyspace.execute_statement("CREATE TYPE IF NOT EXISTS KS.holder (items frozen<list<int>>)");
    keyspace.execute_statement(
        "CREATE TABLE IF NOT EXISTS KS.t (id int, part text, tags list<text>, shared list<int> STATIC, \
         matrix list<frozen<list<int>>>, holders list<frozen<holder>>, holder holder, absent list<int>, \
         by_name map<text, frozen<list<int>>>, pair tuple<int, list<int>>, fixed frozen<list<int>>, \
         PRIMARY KEY (id, part))",
    );
    let build_row = |id: u32, tag: &str| {
        json!({
            "id": id, "part": "p", "tags": [tag, "b", tag], "shared": [1], "matrix": [[1], [1, 2]],
            "holders": [{ "items": [3] }], "holder": { "items": [4] }, "absent": null, "by_name": { "k": [5] },
            "pair": [6, [7]], "fixed": [8],
        })
    };
    database.send_values([build_row(1, "a"), build_row(2, "old"), build_row(2, "new")].map(|row| row.to_string()));
    let kcql = format!("{SELECT_ALL_KCQL} TTL=900; INSERT INTO strict SELECT * FROM TOPIC");
    let task_id = database.start_task(build_cassandra_task(&database, &keyspace, &kcql));
    database.wait_for_records(task_id, 3);
    let expected = [build_row(1, "a"), build_row(2, "new")];
    for attempt in 1..=3 {
        // The oldest record of the row 2 is retried without the newest, which it must not overwrite.
        let selection = ParkedSelection::for_documents([0, 1].map(|offset| format!("{}/0/{offset}", database.topic)));
        assert_eq!(database.retry_dead_letters(task_id, &selection).unwrap().count, 2);
        database.wait_for_records(task_id, 3 + 2 * attempt);
        database.wait_for_dead_letters(task_id, &["the table 'strict' has no column"; 3]);
        assert_eq!(keyspace.read_rows("t"), expected);
    }
}

#[test]
fn lost_reply_does_not_duplicate_list_elements() {
    let (mut database, keyspace) = create_database_and_keyspace(&[LIST_TABLE]);
    // With a second node, the driver has a target for its own retry.
    let proxy = CqlProxy::start(&keyspace, &[(LOCAL_DATACENTER, CONTACT_POINT_ADDRESS)]);
    database.put_connection_string(proxy.build_connection_string()).unwrap();
    let task_id = database.start_task(build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL));
    let assert_lists = |database: &TestDatabase, row_count: usize| {
        database.wait_until_drained(task_id);
        assert_eq!(
            keyspace.execute_statement("SELECT JSON tags FROM KS.t"),
            vec![r#"{"tags": ["a"]}"#; row_count]
        );
    };

    proxy.inject_fault(ReplyFault::Disconnect, || {
        database.send_values([r#"{"id": 1, "tags": ["a"]}"#])
    });
    database.wait_for_records(task_id, 1);
    assert_lists(&database, 1);

    proxy.inject_fault(ReplyFault::Discard, || {
        database.send_values([r#"{"id": 2, "tags": ["a"]}"#])
    });
    database.reopen();
    database.wait_for_records(task_id, 1);
    assert_lists(&database, 2);

    database.send_values([r#"{"id": 3, "tags": ["a"], "added": 1}"#]);
    database.wait_for_dead_letters(task_id, &["no column 'added'"]);
    keyspace.execute_statement("ALTER TABLE KS.t ADD added int");
    proxy.inject_fault(ReplyFault::Discard, || {
        database
            .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
            .unwrap();
    });
    proxy.inject_fault(ReplyFault::Disconnect, || database.reopen());
    database.wait_for_dead_letters(task_id, &[]);
    assert_lists(&database, 3);
}

#[test]
fn retry_that_a_replica_does_not_acknowledge_stays_a_dead_letter_and_can_be_repeated() {
    let (database, keyspace) = create_database_and_keyspace(&[LIST_TABLE]);
    let proxy = CqlProxy::start(&keyspace, &[]);
    database.put_connection_string(proxy.build_connection_string()).unwrap();
    let task_id = database.start_task(build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL));
    database.send_values([r#"{"id": 0, "tags": ["a"], "added": 1}"#]);
    database.wait_for_dead_letters(task_id, &["no column 'added'"]);
    keyspace.execute_statement("ALTER TABLE KS.t ADD added int");

    // The details start with the consistency ALL, 2 received replies and 3 required replies.
    let errors: [(u32, &str, &[u8]); _] = [
        (
            0x1100,
            "write timeout",
            b"\0\x05\0\0\0\x02\0\0\0\x03\0\x0eUNLOGGED_BATCH",
        ),
        (0x1200, "read timeout", b"\0\x05\0\0\0\x02\0\0\0\x03\x01"),
        (0x1300, "read failure", b"\0\x05\0\0\0\x02\0\0\0\x03\0\0\0\x01\x01"),
        (
            0x1500,
            "write failure",
            b"\0\x05\0\0\0\x02\0\0\0\x03\0\0\0\x01\0\x0eUNLOGGED_BATCH",
        ),
    ];
    // This record makes the task load the new column, so that the first retry already reaches Cassandra.
    database.send_values([r#"{"id": 1, "tags": ["a"], "added": 1}"#]);
    database.wait_for_records(task_id, 2);
    let retry_dead_letter = || {
        assert_eq!(
            database
                .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
                .unwrap()
                .count,
            1
        )
    };
    for (code, message, details) in errors {
        proxy.inject_fault(ReplyFault::Error { code, message, details }, retry_dead_letter);
        database.wait_for_dead_letters(task_id, &[message]);
    }
    retry_dead_letter();
    database.wait_for_dead_letters(task_id, &[]);
    assert_eq!(
        database
            .wait_for_status(task_id, "2 rows", |status| status.documents_processed == 2)
            .delivery_errors,
        0
    );
    assert_eq!(
        keyspace.execute_statement("SELECT JSON tags FROM KS.t"),
        [r#"{"tags": ["a"]}"#; 2]
    );
}
