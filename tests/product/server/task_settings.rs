//! Saving `Changes`, `StartFrom` and the patterns in `Queues`.

use docflume_client::{Changes, EtlStartFrom, EtlTask, Task};
use serde_json::json;

use super::fixture::start_server;
use crate::test_database::{COPY_NUMBER_SCRIPT, build_etl_task};

const PREVIOUS_SCRIPT: &str = "loadToTOPIC({ Before: getPrevious()?.N })";

fn build_disabled_task(script: &str) -> EtlTask {
    build_etl_task("Orders", script).into_disabled()
}

#[test]
fn update_without_the_members_keeps_their_saved_values() {
    let (server, database, _data_directory) = start_server();
    let get_settings = |task_id| match database.get_task(task_id).unwrap() {
        Task::QueueEtl(task) => (task.changes, task.start_from),
        task => panic!("expected an ETL task: {task:?}"),
    };
    let task = build_disabled_task(COPY_NUMBER_SCRIPT);
    let merging_task = task
        .clone()
        .with_changes(Changes::LatestState)
        .with_start_from(EtlStartFrom::Now);
    let task_id = database.add_task(merging_task).unwrap().task_id;

    let mut ravendb_definition = json!(task);
    let members = ravendb_definition.as_object_mut().unwrap();
    members.retain(|name, _| name != "Changes" && name != "StartFrom");
    server.request_json(
        "PUT",
        &format!("/databases/Shop/admin/etl?id={task_id}"),
        ravendb_definition,
    );
    assert_eq!(
        get_settings(task_id),
        (Some(Changes::LatestState), Some(EtlStartFrom::Now))
    );

    database
        .update_task(task_id, task.with_changes(Changes::EveryVersion), &[])
        .unwrap();
    assert_eq!(
        get_settings(task_id),
        (Some(Changes::EveryVersion), Some(EtlStartFrom::Now))
    );
}

#[test]
fn invalid_setting_is_named_with_its_expected_values() {
    let (server, _database, _data_directory) = start_server();
    let cases = [
        ("Changes", json!("All"), "not one of EveryVersion, LatestState"),
        ("StartFrom", json!("End"), "not one of Beginning, Now"),
        (
            "Queues",
            json!([{ "Name": "orders.[a-z]*" }]),
            "'orders.[a-z]*' matches no valid topic name",
        ),
    ];
    for (setting, value, expected_fragment) in cases {
        let mut definition = json!(build_disabled_task(COPY_NUMBER_SCRIPT));
        definition[setting] = value;
        let (status, body) = server.send_request("PUT", "/databases/Shop/admin/etl", definition);
        assert_eq!(status, 400, "{body}");
        assert!(body.contains(expected_fragment), "{body}");
        assert!(body.contains(&format!(r#""Setting":"{setting}""#)), "{body}");
    }
}

#[test]
fn saving_warns_only_if_latest_state_hides_previous_versions() {
    let (_server, database, _data_directory) = start_server();
    let cases = [
        (PREVIOUS_SCRIPT, Changes::EveryVersion, 0),
        (COPY_NUMBER_SCRIPT, Changes::LatestState, 0),
        (PREVIOUS_SCRIPT, Changes::LatestState, 1),
    ];
    for (script, changes, expected_count) in cases {
        let warnings = database
            .add_task(build_disabled_task(script).with_changes(changes))
            .unwrap()
            .warnings;
        assert_eq!(
            warnings.len(),
            expected_count,
            "{script} with {changes:?}: {warnings:?}"
        );
        assert!(
            warnings.iter().all(|warning| warning.contains("getPrevious()")),
            "{warnings:?}"
        );
    }
}
