//! `docflume task backfill`, and the route and library call behind it.

use docflume_client::{EtlStartFrom, EtlTask, Operation, SinkScript, SinkTask, Transform};
use docflume_tests::{Broker, generate_topic_name};
use serde_json::json;

use super::fixture::{CliFixture, assert_contains};

/// The id, the collection and the modification time of each document.
const DOCUMENTS: [(&str, &str, &str); 5] = [
    ("orders/eu/1", "Orders", "2020-01-01T00:00:00Z"),
    ("orders/eu/2", "Orders", "2020-01-02T23:59:59Z"),
    ("orders/us/3", "Orders", "2020-01-03T00:00:00Z"),
    ("users/1", "Users", "2020-01-02T12:00:00Z"),
    ("logs/1", "Logs", "2020-01-02T12:00:00Z"),
];

/// Adds the disabled task `feed`, whose scripts `orders` and `users` have skipped `DOCUMENTS`. Returns its topic.
fn start_with_skipped_documents() -> (CliFixture, String) {
    let cli = CliFixture::start();
    let operations = DOCUMENTS.map(|(id, collection, time)| {
        let document = json!({ "@metadata": { "@collection": collection, "@last-modified": time } });
        Operation::put(id, &document.to_string()).unwrap()
    });
    cli.database.write_preserving_last_modified(&operations).unwrap();
    let topic = generate_topic_name("Backfill");
    let script = format!("loadTo{topic}({{ Id: id(this), IsBackfill: getChange().IsBackfill }})");
    let task = EtlTask::new("main")
        .with_name("feed")
        .with_start_from(EtlStartFrom::Now)
        .script(Transform::on(["Orders"], &script).with_name("orders"))
        .script(Transform::on(["Users"], &script).with_name("users"));
    cli.database.add_task(task.into_disabled()).unwrap();
    (cli, topic)
}

#[test]
fn dry_run_counts_the_documents_that_match_every_filter() {
    let (cli, _) = start_with_skipped_documents();
    let cases = [
        ("", 4),
        (" --script users", 1),
        (" --collection ORDERS", 3),
        (" --id-prefix Orders/EU/", 2),
        (" --from 2020-01-02", 3),
        (" --to 2020-01-02", 3),
        (" --to 2020-01-02T23:59:59Z", 2),
        (" --from 2020-01-02 --to 2020-01-02", 2),
        (" --from 2020-01-03T01:00+01:00", 1),
        (" --collection Orders --id-prefix orders/eu/ --from 2020-01-02", 1),
        (" --collection Users --id-prefix orders/", 0),
    ];
    for (flags, expected_count) in cases {
        let result = cli.run_json_command(&format!("task backfill feed --dry-run{flags}"));
        assert_eq!(result["Count"], expected_count, "{flags}");
    }
    let statuses = cli.database.list_task_statuses().unwrap();
    assert!(
        statuses[0].scripts.iter().all(|script| script.pending == 0),
        "{statuses:?}"
    );
}

#[test]
fn backfill_resends_the_selection_once_and_keeps_the_live_position() {
    let (cli, topic) = start_with_skipped_documents();
    cli.set_kafka_connection();
    cli.run_command(r#"doc put orders/eu/4 {"@metadata":{"@collection":"Orders"}}"#);
    assert_contains(
        &cli.run_with_notices("task backfill feed --id-prefix orders/eu/ --from 2020-01-01"),
        &[
            "'orders' will resend 2 documents last modified since 2020-01-01 00:00:00 UTC",
            "Queued 2 documents.",
        ],
    );
    assert_contains(
        &cli.run_command("task backfill feed --id-prefix orders/eu/"),
        &["No document matches"],
    );
    cli.run_command("task enable feed");
    cli.wait_until_drained();
    cli.run_command("task backfill feed --id-prefix orders/eu/1");
    cli.wait_until_drained();

    let events = Broker::get_shared().read_events(&topic);
    let mut bodies: Vec<_> = events.iter().map(|event| event.parse_json()).collect();
    bodies.sort_by_key(|body| body["Id"].to_string());
    let expected_bodies = [(1, true), (1, true), (2, true), (4, false)]
        .map(|(number, is_backfill)| json!({ "Id": format!("orders/eu/{number}"), "IsBackfill": is_backfill }));
    assert_eq!(bodies, expected_bodies);
}

#[test]
fn invalid_backfill_names_its_cause() {
    let (cli, _) = start_with_skipped_documents();
    let sink = SinkTask::new("main").script(SinkScript::on(["input"], "put('a', this)"));
    cli.database.add_task(sink.with_name("sink").into_disabled()).unwrap();
    let audit = EtlTask::new("main").script(Transform::for_all_documents("loadToAudit(this)"));
    cli.database.add_task(audit.with_name("audit").into_disabled()).unwrap();
    let cases = [
        (
            "feed --collection Logs",
            "no script of the task 'feed' reads the collection 'Logs'",
        ),
        (
            "feed --script users --collection Orders",
            "'users' does not read the collection 'Orders'",
        ),
        ("feed --script other", "no script named 'other'"),
        ("feed --from 2020-01-03 --to 2020-01-01", "must be earlier than 'To'"),
        (
            "audit --collection Ordres",
            "does not exist; the nearest match is 'Orders'",
        ),
        ("sink", "reads no documents"),
    ];
    for (arguments, expected_fragment) in cases {
        assert_contains(
            &cli.run_failing_command(&format!("task backfill {arguments}")),
            &[expected_fragment],
        );
    }
    assert_contains(
        &cli.run_with_exit_code("task backfill feed --from 01/02/2020", 2),
        &["--from", "ambiguous"],
    );
}

#[test]
fn backfill_that_deletes_after_push_needs_a_confirmation() {
    let (cli, topic) = start_with_skipped_documents();
    let task = EtlTask::new("main")
        .with_name("outbox")
        .with_start_from(EtlStartFrom::Now)
        .script(Transform::on(["Logs"], format!("loadTo{topic}(this)")))
        .delete_after_push(topic);
    let task_id = cli.database.add_task(task.into_disabled()).unwrap().task_id;
    assert_contains(
        &cli.run_failing_command("task backfill outbox"),
        &["will resend 1 document, and delete", "--yes"],
    );
    assert_eq!(cli.database.task_status(task_id).unwrap().scripts[0].pending, 0);
    cli.run_with_notices("task backfill outbox --yes");
    assert_eq!(cli.database.task_status(task_id).unwrap().scripts[0].pending, 1);
}
