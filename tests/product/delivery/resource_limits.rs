//! Delivery with little bandwidth or too few file descriptors.

use std::process::Command;

use docflume::ConnectionString;
use docflume_tests::{Broker, Proxy, Server, generate_topic_name, wait_until};
use tempfile::TempDir;

use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, build_etl_task, extract_sorted_numbers};

/// A full batch of 6 MiB would take 9 s to send, and the transaction timeout is 7 s.
#[test]
fn backlog_on_slow_link_is_sent_without_transaction_timeout() {
    let proxy = Proxy::start(Broker::get_shared());
    proxy.limit_request_rate(700_000);
    let connection_string = ConnectionString::kafka("main", proxy.get_address());
    let database =
        TestDatabase::with_connection_string(connection_string.with_option("transaction.timeout.ms", "7000"));
    database.put_orders(0..250);
    let task_id = database.start_etl_task("loadToTOPIC({ N: this.N, Padding: 'x'.repeat(40000) })");
    let status = database.wait_for_status(task_id, "an error or an empty backlog", |status| {
        status.delivery_errors > 0 || status.pending == 0
    });
    assert_eq!(status.last_error, None);
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(task_id)),
        Vec::from_iter(0..250)
    );
}

/// Lowers the server's limit, so that it can open only `spare_count` more file descriptors.
fn limit_file_descriptors(server: &Server, spare_count: usize) {
    let process_id = server.process.child.id();
    let open_count = std::fs::read_dir(format!("/proc/{process_id}/fd")).unwrap().count();
    let arguments = [
        format!("--pid={process_id}"),
        format!("--nofile={}", open_count + spare_count),
    ];
    assert!(Command::new("prlimit").args(arguments).status().unwrap().success());
}

#[test]
fn file_descriptor_exhaustion_is_reported_as_the_cause() {
    const TASK_COUNT: usize = 12;
    let data_directory = TempDir::new().unwrap();
    let server = Server::start(data_directory.path());
    let database = server.create_database("Shop");
    database
        .put_connection_string(ConnectionString::kafka("main", Broker::get_shared().get_address()))
        .unwrap();
    let topic = generate_topic_name("Limited");
    let mut task_ids = Vec::new();
    for index in 0..TASK_COUNT {
        let task = build_etl_task(&topic, COPY_NUMBER_SCRIPT)
            .with_name(index.to_string())
            .into_disabled();
        task_ids.push(database.add_task(task).unwrap().task_id);
    }
    // Listing the statuses compiles the scripts, which also needs file descriptors.
    database.list_task_statuses().unwrap();

    limit_file_descriptors(&server, 2 * TASK_COUNT);
    for task_id in task_ids {
        database.set_task_enabled(task_id, true).unwrap();
    }
    let warnings = wait_until("half of the tasks to log a warning", || {
        let log = server.read_log();
        let is_task_warning = |line: &&str| line.contains("task=") && line.contains("WARN");
        let warnings: Vec<_> = log.lines().filter(is_task_warning).map(String::from).collect();
        if warnings.len() >= TASK_COUNT / 2 {
            Ok(warnings)
        } else {
            Err(log)
        }
    });
    assert!(
        warnings.iter().all(|line| line.contains("file descriptor limit")),
        "{warnings:#?}"
    );
}
