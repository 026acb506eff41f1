//! The metrics, health and readiness routes.

use docflume_client::{ErrorCode, Transform};
use docflume_tests::{Server, get_http_client, wait_until};

use super::fixture::{get_response_status, start_server};
use crate::cli::build_docflume_command;
use crate::test_database::{COPY_NUMBER_SCRIPT, build_etl_task, build_numbered_order};

const METRIC_NAMES: [&str; 16] = [
    "docflume_database_open",
    "docflume_database_documents",
    "docflume_database_file_bytes",
    "docflume_database_retained_bytes",
    "docflume_database_max_retained_bytes",
    "docflume_script_pending_documents",
    "docflume_script_lag_seconds",
    "docflume_script_retained_bytes",
    "docflume_script_parked_documents",
    "docflume_script_enabled",
    "docflume_script_failing",
    "docflume_script_exactly_once",
    "docflume_script_documents_total",
    "docflume_script_messages_total",
    "docflume_script_failed_documents_total",
    "docflume_script_delivery_errors_total",
];

#[test]
fn metrics_report_a_failing_task_and_escape_its_name() {
    let (server, database, _data_directory) = start_server();
    database.put("o/1", &build_numbered_order(1)).unwrap();
    let task = build_etl_task("A", COPY_NUMBER_SCRIPT).with_name("a\"} 1");
    database.add_task(task).unwrap();
    let labels = r#"{database="Shop",task="a\"} 1",script="Script_1"}"#;
    let expected_samples = ["failing", "pending_documents"].map(|name| format!("docflume_script_{name}{labels} 1\n"));
    wait_until("the metrics of a failing task", || {
        let (_status, metrics) = server.send_request("GET", "/metrics", "");
        let is_complete = expected_samples.iter().all(|sample| metrics.contains(sample));
        if is_complete { Ok(()) } else { Err(metrics) }
    });
    assert_eq!(get_response_status(&server, "/ready"), 200);
}

#[test]
fn metrics_have_the_documented_names_and_types() {
    let (server, database, _data_directory) = start_server();
    let task = build_etl_task("A", COPY_NUMBER_SCRIPT).script(Transform::on(["Users"], "loadToB(this)"));
    database.add_task(task.into_disabled()).unwrap();
    let response = get_http_client().get(format!("{}/metrics", server.url)).send().unwrap();
    assert_eq!(
        response.headers()["content-type"],
        "text/plain; version=0.0.4; charset=utf-8"
    );

    let metrics = response.text().unwrap();
    let mut lines = metrics.lines();
    for name in METRIC_NAMES {
        let metric_type = if name.ends_with("_total") { "counter" } else { "gauge" };
        let sample_count = if name.starts_with("docflume_script_") { 2 } else { 1 };
        assert!(
            lines.next().unwrap().starts_with(&format!("# HELP {name} ")),
            "{metrics}"
        );
        assert_eq!(lines.next().unwrap(), format!("# TYPE {name} {metric_type}"));
        for _ in 0..sample_count {
            let (series, value) = lines.next().unwrap().rsplit_once(' ').unwrap();
            assert!(series.starts_with(&format!(r#"{name}{{database="Shop""#)), "{metrics}");
            assert!(value.parse::<f64>().is_ok(), "{metrics}");
        }
    }
    assert_eq!(lines.next(), None);
}

#[test]
fn corrupted_database_fails_readiness_but_other_databases_keep_running() {
    let (server, _database, data_directory) = start_server();
    server.create_database("Other").put("a", "{}").unwrap();
    assert!(server.stop(libc::SIGINT).success());
    std::fs::write(data_directory.path().join("databases/Shop/data.docflume"), "invalid").unwrap();

    let server = Server::start(data_directory.path());
    let client = server.create_client();
    let error = client.get_database("Shop").get("a").unwrap_err();
    assert_eq!(error.get_code(), ErrorCode::Corrupted, "{error}");
    assert!(error.to_string().contains("corrupted"), "{error}");
    assert!(client.get_database("Other").get("a").unwrap().is_some());
    assert_eq!(get_response_status(&server, "/health"), 200);
    assert_eq!(get_response_status(&server, "/ready"), 503);
    let (_status, metrics) = server.send_request("GET", "/metrics", "");
    assert!(
        metrics.contains("docflume_database_open{database=\"Shop\"} 0\n"),
        "{metrics}"
    );
    assert!(
        metrics.contains("docflume_database_open{database=\"Other\"} 1\n"),
        "{metrics}"
    );

    let second_server_output = build_docflume_command(&["serve", "--listen", "127.0.0.1:0", "--data"])
        .arg(data_directory.path())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&second_server_output.stderr).contains("another server"));
}
