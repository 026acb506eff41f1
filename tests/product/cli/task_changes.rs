//! The previews, confirmations and revision checks of `docflume task`.

use docflume::Health;
use docflume_tests::{Broker, generate_topic_name, wait_until};
use serde_json::{Value, json};

use super::fixture::{CliFixture, assert_contains};

/// Starts a fixture with the task `totals`, which has published one document to the returned topic.
fn start_with_task() -> (CliFixture, String) {
    let cli = CliFixture::start();
    let topic = generate_topic_name("Cli");
    cli.set_kafka_connection();
    cli.run_command(r#"doc put orders/1 {"@metadata":{"@collection":"Orders"}}"#);
    let script = json!({ "Name": "first", "Collections": ["Orders"], "Script": format!("loadTo{topic}({{}})") });
    let task = json!({ "Name": "totals", "ConnectionStringName": "main", "Transforms": [script] });
    cli.write_file("task.json", task.to_string());
    cli.run_command("task create task.json");
    cli.wait_until_drained();
    (cli, topic)
}

/// Applies `edit` to the definition that `command` prints, and writes the result to `edited.json`.
fn edit_definition(cli: &CliFixture, command: &str, edit: impl FnOnce(&mut Value)) {
    let mut definition = cli.run_json_command(command);
    edit(&mut definition);
    cli.write_file("edited.json", definition.to_string());
}

#[test]
fn apply_with_new_name_and_same_task_id_renames_the_task() {
    let (cli, _) = start_with_task();
    edit_definition(&cli, "task get totals", |task| task["Name"] = json!("renamed"));
    assert!(
        cli.run_command("task apply edited.json")
            .starts_with("Replaced 'renamed'")
    );

    edit_definition(&cli, "task get renamed", |task| {
        task["Name"] = json!("from another database");
        task["Transforms"][0]["Script"] = json!("loadToOther({})");
    });
    assert_contains(
        &cli.run_failing_command("task apply edited.json --yes"),
        &["is the task 'renamed'"],
    );
    let tasks = cli.database.list_tasks().unwrap();
    let task_names = Vec::from_iter(tasks.iter().map(|task| task.get_name()));
    assert_eq!(task_names, ["renamed"]);
}

#[test]
fn renaming_a_script_reports_resent_documents_and_requires_confirmation() {
    let (cli, topic) = start_with_task();
    edit_definition(&cli, "task get totals", |task| {
        task["Transforms"][0]["Name"] = json!("second")
    });
    assert_contains(
        &cli.run_failing_command("task apply edited.json"),
        &["'second' will send 1 existing document", "--yes"],
    );
    assert_eq!(
        cli.run_json_command("task get totals")["Transforms"][0]["Name"],
        "first"
    );
    cli.run_command("task apply edited.json --yes");
    assert_eq!(Broker::get_shared().wait_for_events(&topic, 2).len(), 2);
}

#[test]
fn apply_without_disabled_member_keeps_task_and_scripts_disabled() {
    let (cli, _) = start_with_task();
    edit_definition(&cli, "task get totals", |task| {
        task["Transforms"][0]["Disabled"] = json!(true)
    });
    cli.run_command("task apply edited.json");
    cli.run_command("task disable totals");
    cli.run_command("task apply task.json");
    let task = cli.run_json_command("task get totals");
    assert_eq!(task["Disabled"], true);
    assert_eq!(task["Transforms"][0]["Disabled"], true);
    cli.run_command("task apply edited.json");
    assert_eq!(cli.run_json_command("task get totals")["Disabled"], false);
}

#[test]
fn stale_revision_in_file_or_flag_rejects_the_update() {
    let (cli, _) = start_with_task();
    edit_definition(&cli, "task get totals --with-revision", |_| {});
    let revision = cli.run_json_command("task apply edited.json")["Revision"].take();
    assert_contains(
        &cli.run_failing_command("task apply edited.json"),
        &["has been changed since revision"],
    );
    cli.run_command(&format!("task apply task.json --revision {revision}"));
    assert_contains(
        &cli.run_failing_command(&format!("task apply task.json --revision {revision}")),
        &["has been changed"],
    );
    assert_contains(
        &cli.run_failing_command("connection set main 127.0.0.1:1 --revision 0"),
        &["already exists"],
    );
}

#[test]
fn task_test_warns_of_unknown_collections_and_topics() {
    let (cli, topic) = start_with_task();
    assert!(!cli.run_command("task test totals").contains("warning"));
    edit_definition(&cli, "task get totals", |task| {
        task["Transforms"][0]["Collections"] = json!(["Orders", "Ordres"]);
        task["Queues"] = json!([{ "Name": format!("{topic}s") }, { "Name": "cli*" }, { "Name": "users.*" }]);
    });
    cli.run_command("task apply edited.json");
    let collection_warning = "'Ordres', which does not exist; the nearest match is 'Orders'";
    let topic_warning = format!("'{topic}s', which no script loads to; the nearest match is '{topic}'");
    let output = cli.run_command("task test totals");
    assert_contains(
        &output,
        &[
            collection_warning,
            &topic_warning,
            "'users.*', which no script loads to",
        ],
    );
    assert!(!output.contains("cli*"), "{output}");
}

#[test]
fn task_status_exits_with_failure_for_an_unhealthy_task() {
    let (cli, _) = start_with_task();
    cli.run_command("task status");
    cli.run_command("connection set main 127.0.0.1:1");
    cli.run_command(r#"doc put orders/2 {"@metadata":{"@collection":"Orders"}}"#);
    wait_until("an unhealthy task", || {
        match cli.database.list_task_statuses().unwrap()[0].health {
            health if health >= Health::Stalled => Ok(()),
            health => Err(health),
        }
    });
    assert_contains(&cli.run_failing_command("task status totals"), &["error: 'totals' is "]);
    assert_contains(&cli.run_failing_command("task status --json"), &["error: 'totals' is "]);
}

#[test]
fn latest_state_needs_confirmation_to_merge_and_outlasts_a_file_without_it() {
    let (cli, _) = start_with_task();
    cli.run_command("task disable totals");
    for _ in 0..3 {
        cli.run_command(r#"doc put orders/1 {"@metadata":{"@collection":"Orders"}}"#);
    }
    let definition = "name = 'totals'\nconnection_string_name = 'main'\nchanges = 'latest-state'\nSTART_FROM = 'now'\n\
        [[transforms]]\nname = 'first'\ncollections = ['Orders']\nscript = 'loadToA({ Old: getPrevious() })'";
    cli.write_file("merging.toml", definition);
    assert_contains(
        &cli.run_failing_command("task apply merging.toml"),
        &["will never send 2 pending changes", "--yes"],
    );
    assert_contains(
        &cli.run_command("task apply merging.toml --yes"),
        &["warning: script 'first' can call getPrevious()"],
    );

    assert_contains(
        &cli.run_with_notices("task apply task.json"),
        &["'Changes' stays LatestState", "'StartFrom' stays Now"],
    );
    let task = cli.run_json_command("task get totals");
    assert_eq!(task["Changes"], "LatestState");
    assert_eq!(task["StartFrom"], "Now");
}
