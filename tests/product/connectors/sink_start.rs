//! The start position of a sink's script.

use docflume::{ErrorCode, Health, SinkScript, SinkTask, StartFrom, parse_definition};
use docflume_tests::Broker;
use rdkafka::consumer::{CommitMode, Consumer};
use serde_json::{Value, json};

use super::sink::{
    build_offset_list, build_sink_task, create_group_consumer, delete_records_before, increase_partition_count,
    list_document_ids, send_to_partitions, wait_for_group_offset,
};
use crate::test_database::TestDatabase;

const STORE_POSITION_SCRIPT: &str = "put('read/' + getMessage().Partition + '/' + getMessage().Offset, {})";

/// The topic has two partitions of three messages.
fn create_database_with_messages() -> TestDatabase {
    let database = TestDatabase::new();
    Broker::get_shared().create_topic(&database.topic, 2, &[]);
    send_to_partitions(&database, &[0, 0, 0, 1, 1, 1]);
    database
}

fn build_sink_with_start(database: &TestDatabase, start_from: StartFrom) -> SinkTask {
    SinkTask::new("main").script(SinkScript::on([&database.topic], STORE_POSITION_SCRIPT).with_start_from(start_from))
}

fn build_offsets(database: &TestDatabase, offsets: &[u64]) -> StartFrom {
    StartFrom::Offsets([(database.topic.clone(), offsets.into())].into())
}

/// Returns `<partition>/<offset>` of each message that the script has read.
fn list_read_messages(database: &TestDatabase) -> Vec<String> {
    let ids = list_document_ids(database, "read/");
    ids.iter().map(|id| id.replace("read/", "")).collect()
}

#[track_caller]
fn wait_for_fatal_error(database: &TestDatabase, task_id: u64) -> String {
    let status = database.wait_for_status(task_id, "a fatal error", |status| status.health == Health::Stopped);
    let error = status.last_error.unwrap();
    assert_eq!(error.code, ErrorCode::InvalidRequest, "{}", error.message);
    error.message
}

#[test]
fn script_without_a_start_position_reads_nothing_until_a_consumer_group_is_chosen() {
    let database = create_database_with_messages();
    let task_id = database.start_task(build_sink_with_start(&database, StartFrom::NotChosen).into_disabled());
    let test = database.test_task(task_id).unwrap();
    assert!(!test.success, "{test:?}");
    assert!(
        test.problems[0].contains("Set its 'StartFrom' to { ConsumerGroup"),
        "{test:?}"
    );
    let task_without_start = build_sink_task(&database, STORE_POSITION_SCRIPT);
    database.update_task(task_id, task_without_start, &[]).unwrap();
    assert_eq!(wait_for_fatal_error(&database, task_id), test.problems[0]);

    let group = format!("database/{}/script", database.topic);
    let group_task = build_sink_with_start(&database, StartFrom::ConsumerGroup(group.clone()));
    database.update_task(task_id, group_task.clone(), &[]).unwrap();
    assert!(wait_for_fatal_error(&database, task_id).contains("has no committed offset"));
    assert_eq!(list_read_messages(&database), [""; 0]);

    let consumer = create_group_consumer(&group);
    consumer
        .commit(&build_offset_list(&database, 2), CommitMode::Sync)
        .unwrap();
    database.update_task(task_id, group_task, &[]).unwrap();
    database.wait_for_records(task_id, 4);
    assert_eq!(list_read_messages(&database), ["0/2", "1/0", "1/1", "1/2"]);
    assert!(database.test_task(task_id).unwrap().success);
    wait_for_group_offset(&database, &group, 2);
}

#[test]
fn starting_at_the_end_skips_neither_later_messages_nor_later_partitions() {
    let database = create_database_with_messages();
    let saved_task = database
        .add_task(build_sink_with_start(&database, StartFrom::End))
        .unwrap();
    wait_for_group_offset(&database, saved_task.scripts[0].consumer_group.as_ref().unwrap(), 3);
    database.set_task_enabled(saved_task.task_id, false).unwrap();
    increase_partition_count(&database, 3);
    send_to_partitions(&database, &[0, 1, 2]);
    database.set_task_enabled(saved_task.task_id, true).unwrap();
    database.wait_for_records(saved_task.task_id, 3);
    assert_eq!(list_read_messages(&database), ["0/3", "1/3", "2/0"]);
}

#[test]
fn explicit_offsets_are_checked_against_the_topic() {
    let database = create_database_with_messages();
    let build_task = |offsets: &[u64]| build_sink_with_start(&database, build_offsets(&database, offsets));
    let task_id = database.start_task(build_task(&[1]));
    assert!(wait_for_fatal_error(&database, task_id).contains("expected 2, one for each partition"));
    database.update_task(task_id, build_task(&[1, 4]), &[]).unwrap();
    assert!(wait_for_fatal_error(&database, task_id).contains("offset 4 for partition 1"));

    delete_records_before(&database, 2);
    database.update_task(task_id, build_task(&[1, 2]), &[]).unwrap();
    database.wait_for_dead_letters(task_id, &["deleted the offsets 1 to 1"]);
    database.wait_for_records(task_id, 3);
    assert_eq!(list_read_messages(&database), ["0/2", "1/2"]);
}

#[test]
fn start_position_is_parsed_in_any_letter_case_and_a_misspelled_one_is_rejected() {
    let parse_start_from = |value: Value| parse_definition::<SinkScript>(&json!({ "StartFrom": value }).to_string());
    let cases = [
        (json!("end"), StartFrom::End),
        (json!("BEGINNING"), StartFrom::Beginning),
        (json!("not-chosen"), StartFrom::NotChosen),
        (json!({ "consumer_group": "g" }), StartFrom::ConsumerGroup("g".into())),
        (
            json!({ "offsets": { "t": [1, 2] } }),
            StartFrom::Offsets([("t".into(), vec![1, 2])].into()),
        ),
    ];
    for (value, expected) in cases {
        assert_eq!(
            parse_start_from(json!(expected)).unwrap().start_from.as_ref(),
            Some(&expected)
        );
        assert_eq!(parse_start_from(value).unwrap().start_from, Some(expected));
    }
    for value in [
        json!("Latest"),
        json!({ "ConsumerGroup": "" }),
        json!({ "Offsets": { "t": [-1] } }),
        json!(7),
    ] {
        assert!(
            parse_start_from(value)
                .unwrap_err()
                .message
                .contains("in 'StartFrom': expected")
        );
    }
}
