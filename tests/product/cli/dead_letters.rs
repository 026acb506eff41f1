//! `docflume parked` on several versions of one document, and on the gap that the retention limit leaves.

use docflume_client::ParkedSelection;
use docflume_tests::{Broker, generate_topic_name};
use serde_json::json;

use super::fixture::{CliFixture, assert_contains};
use crate::test_database::{COPY_NUMBER_SCRIPT, build_etl_task, build_numbered_order, extract_numbers};

/// Writes `orders/1` once with each of `numbers`. The task `feed` parks the odd ones, and then its script is corrected.
/// Returns the task's topic.
fn start_with_parked_versions(numbers: &[u64]) -> (CliFixture, String) {
    let cli = CliFixture::start();
    cli.set_kafka_connection();
    let topic = generate_topic_name("Parked");
    let failing_script = format!("if (this.N % 2) throw new Error('odd'); {COPY_NUMBER_SCRIPT}");
    let task = build_etl_task(&topic, &failing_script).with_name("feed");
    let task_id = cli.database.add_task(task).unwrap().task_id;
    for &number in numbers {
        cli.database.put("orders/1", &build_numbered_order(number)).unwrap();
    }
    cli.wait_until_drained();
    cli.database
        .update_task(task_id, build_etl_task(&topic, COPY_NUMBER_SCRIPT), &[])
        .unwrap();
    (cli, topic)
}

fn read_published_numbers(cli: &CliFixture, topic: &str) -> Vec<u64> {
    cli.wait_until_drained();
    extract_numbers(&Broker::get_shared().read_events(topic))
}

#[test]
fn retry_of_all_entries_skips_a_version_whose_successor_is_published() {
    for explicit_selection in ["--all --include-superseded", "orders/1"] {
        let (cli, topic) = start_with_parked_versions(&[1, 2, 3, 5]);
        let entries = cli.run_json_command("parked list feed");
        let superseded_flags = Vec::from_iter(entries.as_array().unwrap().iter().map(|entry| &entry["Superseded"]));
        assert_eq!(superseded_flags, [true, true, false]);
        assert_eq!(cli.run_command("parked list feed").matches("(superseded)").count(), 2);

        assert_contains(
            &cli.run_with_notices("parked retry feed --all"),
            &["Retrying 2.", "1 superseded entry stays parked", "--include-superseded"],
        );
        assert_eq!(read_published_numbers(&cli, &topic), [2, 3, 5]);

        let retry = cli.run_json_command(&format!("parked retry feed {explicit_selection}"));
        assert_eq!(retry, json!({ "Count": 1, "SkippedSuperseded": 0, "Notices": [] }));
        assert_eq!(read_published_numbers(&cli, &topic), [2, 3, 5, 1]);
    }
}

#[test]
fn dismissal_selects_one_version_or_all_versions_of_an_id() {
    let (cli, _) = start_with_parked_versions(&[1, 3, 5]);
    let entries = cli.run_json_command("parked list feed");
    let change_vector = entries[1]["ChangeVector"].as_str().unwrap();
    let output = cli.run_command(&format!("parked dismiss feed orders/1 --change-vector {change_vector}"));
    assert_eq!(output, "Dismissed 1.\n");
    assert_eq!(
        cli.run_json_command("parked list feed"),
        json!([entries[0], entries[2]])
    );

    assert_contains(
        &cli.run_failing_command("parked dismiss feed ORDERS/1 orders/9"),
        &["Dismissed 2.", "these ids are not parked: orders/9"],
    );
    assert_eq!(cli.run_json_command("parked list feed"), json!([]));
    assert!(cli.database.get("orders/1").unwrap().is_some());
}

#[test]
fn retention_is_reported_before_its_limit_and_a_gap_after_it() {
    let cli = CliFixture::start_with_environment(&[("DOCFLUME_MAX_RETAINED_SIZE", "64KiB")]);
    cli.run_command("connection set main 127.0.0.1:1");
    let task = build_etl_task("Orders", COPY_NUMBER_SCRIPT).with_name("feed");
    let task_id = cli.database.add_task(task.into_disabled()).unwrap().task_id;
    let document = json!({ "Text": "x".repeat(10_000), "@metadata": { "@collection": "Orders" } }).to_string();
    let write_versions = |version_count| {
        for _ in 0..version_count {
            cli.database.put("orders/1", &document).unwrap();
        }
    };
    let count_entries = |selection: &ParkedSelection| cli.database.count_dead_letters(task_id, selection).unwrap();

    write_versions(5);
    let status = cli.database.task_status(task_id).unwrap();
    let retained_bytes = status.retention.retained_bytes;
    assert!((40_000..50_000).contains(&retained_bytes), "{status:?}");
    assert_eq!(status.scripts[0].retained_bytes, retained_bytes);
    assert_eq!(status.scripts[0].parked, 0);
    assert_contains(
        &cli.run_command("task status feed"),
        &["of at most 64.0 KiB (warning: "],
    );
    let (_status, metrics) = cli.server.send_request("GET", "/metrics", "");
    let expected_samples = [
        format!("docflume_database_retained_bytes{{database=\"Shop\"}} {retained_bytes}\n"),
        "docflume_database_max_retained_bytes{database=\"Shop\"} 65536\n".into(),
        format!(
            "docflume_script_retained_bytes{{database=\"Shop\",task=\"feed\",script=\"Script_1\"}} {retained_bytes}\n"
        ),
    ];
    assert_contains(&metrics, &expected_samples.each_ref().map(String::as_str));

    write_versions(15);
    let entries = cli.database.list_dead_letters(task_id, None, 0, 10).unwrap();
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| &entry.document_id)), ["@gap"]);
    let status = cli.database.task_status(task_id).unwrap();
    assert_eq!(entries[0].gap.unwrap().skipped_versions + status.scripts[0].pending, 20);
    assert_eq!(status.scripts[0].parked, 1);
    assert_contains(
        &cli.run_failing_command("parked retry feed @gap"),
        &["cannot be retried", "backfill"],
    );
    assert_contains(
        &cli.run_with_notices("parked retry feed --all"),
        &["Retrying 0.", "cannot be retried"],
    );

    let counted_selection = ParkedSelection {
        parked_until: Some(count_entries(&ParkedSelection::for_all_documents()).parked_until),
        ..ParkedSelection::default()
    };
    assert_eq!(count_entries(&counted_selection).count, 1);
    write_versions(5);
    assert_eq!(
        count_entries(&counted_selection).count,
        0,
        "the gap has grown since it was counted"
    );
    assert_eq!(cli.run_command("parked dismiss feed @gap"), "Dismissed 1.\n");
    assert_eq!(cli.run_json_command("parked list feed"), json!([]));
}
