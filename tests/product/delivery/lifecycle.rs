//! Adding, disabling, updating, resetting and deleting tasks, and their isolation from each other.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use docflume::{AclsRequest, ErrorCode, EtlTask, Health, Operation, Transform};
use docflume_tests::{ApiKey, Broker, InjectedFault, Proxy, generate_topic_name};

use crate::test_database::{
    COPY_NUMBER_SCRIPT, TestDatabase, UNREACHABLE_ADDRESS, build_etl_task, build_numbered_order, extract_sorted_numbers,
};

#[test]
fn disable_update_reset_and_delete_persist_across_restarts() {
    let mut database = TestDatabase::new();
    let saved_task = database.add_task(database.build_etl_task(COPY_NUMBER_SCRIPT)).unwrap();
    let task_id = saved_task.task_id;
    assert_eq!(saved_task.name, "Queue ETL to main");
    assert_eq!(saved_task.scripts[0].name, "Script_1");
    database.put_orders([1]);
    database.wait_until_drained(task_id);

    database.set_task_enabled(task_id, false).unwrap();
    database.put_orders([2]);
    database.reopen();
    let status = database.get_script_status(task_id);
    assert_eq!(status.health, Health::Disabled);
    assert_eq!(status.pending, 1);

    let renamed_task = database
        .build_etl_task("loadToTOPIC({ N: this.N * 10 })")
        .with_name("Renamed");
    let updated_task = database.update_task(task_id, renamed_task, &[]).unwrap();
    assert_eq!(updated_task.task_id, task_id);
    assert_eq!(updated_task.scripts, saved_task.scripts);
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(task_id)),
        [1, 20]
    );

    database.reset_task(task_id, Some("script_1")).unwrap();
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(task_id)),
        [1, 10, 20, 20]
    );
    database.reopen();
    assert_eq!(database.read_published_events(task_id).len(), 4);

    database.delete_task(task_id).unwrap();
    database.reopen();
    assert_eq!(database.list_tasks().unwrap(), []);
}

#[test]
fn script_with_syntax_error_is_rejected_with_its_position() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    let task = database.build_etl_task("loadToTOPIC({});\nvar = 1;");
    let diagnostic = database.add_task(task).unwrap_err().to_diagnostic();
    assert_eq!(diagnostic.code, ErrorCode::InvalidScript, "{diagnostic}");
    assert_eq!((diagnostic.line, diagnostic.column), (Some(2), Some(5)), "{diagnostic}");
    assert_eq!(database.list_tasks().unwrap(), []);
}

#[test]
fn transactional_ids_are_unique_shell_safe_and_assigned_without_kafka() {
    let mut transactional_ids = HashSet::new();
    for _ in 0..2 {
        let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
        let mut task = EtlTask::new("main").into_disabled();
        for name in ["a b", "a-b", "$(x)'é"] {
            task = task.script(Transform::for_all_documents("loadToX({})").with_name(name));
        }
        let saved_task = database.add_task(task).unwrap();
        let acls = database
            .get_task_acls(saved_task.task_id, &AclsRequest::for_principal("User:x"))
            .unwrap();
        for script in saved_task.scripts {
            let id = script.transactional_id;
            assert!(id.starts_with(&acls.prefix), "{id}");
            assert!(
                id.chars()
                    .all(|character| character.is_ascii_alphanumeric() || "._-".contains(character)),
                "{id}"
            );
            transactional_ids.insert(id);
        }
    }
    assert_eq!(transactional_ids.len(), 6);
}

/// Calls `change_task` with the task's ID while Kafka has committed order 1 but the task has not received the
/// response. Then writes order 2, and returns the sorted numbers in the topic.
fn publish_with_change_during_commit(change_task: impl FnOnce(&TestDatabase, u64)) -> Vec<u64> {
    let broker = Broker::get_shared();
    let proxy = Proxy::start(broker);
    let database = TestDatabase::with_broker_address(&proxy.get_address());
    proxy.inject_fault(InjectedFault::DropResponse(ApiKey::EndTxn));
    database.put_orders([1]);
    let task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
    proxy.wait_for_fault();
    change_task(&database, task_id);
    proxy.clear_fault();
    database.put_orders([2]);
    for task in database.list_tasks().unwrap() {
        database.wait_until_drained(task.get_id());
    }
    extract_sorted_numbers(&broker.read_events(&database.topic))
}

#[test]
fn update_during_commit_causes_no_duplicates() {
    let numbers = publish_with_change_during_commit(|database, task_id| {
        let task = database.build_etl_task("loadToTOPIC({ N: this.N + 10 })");
        database.update_task(task_id, task, &[]).unwrap();
    });
    assert_eq!(numbers, [1, 12]);
}

#[test]
fn disable_and_enable_during_commit_causes_no_duplicates() {
    let numbers = publish_with_change_during_commit(|database, task_id| {
        database.set_task_enabled(task_id, false).unwrap();
        database.set_task_enabled(task_id, true).unwrap();
    });
    assert_eq!(numbers, [1, 2]);
}

#[test]
fn reset_during_commit_resends_the_batch_once() {
    let numbers = publish_with_change_during_commit(|database, task_id| database.reset_task(task_id, None).unwrap());
    assert_eq!(numbers, [1, 1, 2]);
}

#[test]
fn delete_during_commit_publishes_nothing_further() {
    let numbers = publish_with_change_during_commit(|database, task_id| database.delete_task(task_id).unwrap());
    assert_eq!(numbers, [1]);
}

#[test]
fn lag_is_measured_from_when_a_change_became_pending() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    let get_lag_seconds = |task_id| database.get_script_status(task_id).oldest_pending_seconds.unwrap();
    let start_time = Instant::now();
    let earlier_task_id = database.start_task(database.build_etl_task(COPY_NUMBER_SCRIPT).into_disabled());
    let operation = Operation::put("orders/1", &build_numbered_order(1)).unwrap();
    let operation = operation.with_last_modified("2018-01-01T00:00:00Z".parse().unwrap());
    database.write(vec![operation]).wait().unwrap();
    assert!(get_lag_seconds(earlier_task_id) <= start_time.elapsed().as_secs_f64());

    std::thread::sleep(Duration::from_millis(500));
    let start_time = Instant::now();
    let later_task_id = database.start_task(database.build_etl_task("loadToTOPIC({})").into_disabled());
    assert!(get_lag_seconds(later_task_id) <= start_time.elapsed().as_secs_f64());
    assert!(get_lag_seconds(earlier_task_id) >= 0.5);
}

/// A script that times out on every order of one atomic batch would commit nothing until it had run on all of them.
fn put_orders_separately(database: &TestDatabase, numbers: Range<u64>) {
    for number in numbers {
        database.put_orders([number]);
    }
}

#[test]
fn infinite_loop_blocks_neither_writes_nor_another_boa_script() {
    let database = TestDatabase::new();
    let looping_task = build_etl_task(&generate_topic_name("Looping"), "while (true) {} loadToTOPIC({})");
    let looping_task_id = database.start_task(looping_task);
    let other_task_id = database.start_etl_task("loadToTOPIC({ N: this.N, At: new Date() })");
    put_orders_separately(&database, 0..30);
    assert_eq!(database.read_published_events(other_task_id).len(), 30);

    let status = database.wait_for_status(looping_task_id, "a dead letter", |status| status.parked > 0);
    assert!(status.pending > 0);
    let reason = database
        .list_dead_letters(looping_task_id, None, 0, 1)
        .unwrap()
        .remove(0)
        .error;
    assert!(reason.contains("time limit"), "{reason}");
}

#[test]
fn infinite_loop_blocks_neither_writes_nor_a_task_added_later() {
    let database = TestDatabase::new();
    let looping_task_id = database.start_etl_task("if (this.N < 1000) while (true) {} loadToTOPIC({})");
    put_orders_separately(&database, 0..100);
    database.wait_for_status(looping_task_id, "the first timeout", |status| status.parked > 0);
    let other_task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
    database.put_orders(100..200);
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(other_task_id)),
        Vec::from_iter(0..200)
    );
    assert!(database.get_script_status(looping_task_id).pending > 100);
}
