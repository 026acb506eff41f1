//! Configuration, signals, resource limits, children and log output of the server process.

use std::process::Command;

use docflume_client::ConnectionString;
use docflume_tests::{Broker, Server, generate_topic_name, get_binary_path, wait_until};
use serde_json::Value;
use tempfile::TempDir;

use super::fixture::{get_response_status, start_server};
use super::secured_server::SecuredServer;
use crate::cli::build_docflume_command;
use crate::test_database::{build_etl_task, build_numbered_order};

fn start_with_ulimit(ulimit_arguments: &str, data_directory: &TempDir) -> Server {
    let mut launcher = Command::new("sh");
    launcher
        .arg("-c")
        .arg(format!(r#"ulimit {ulimit_arguments} && exec "$0" "$@""#))
        .arg(get_binary_path());
    Server::start_with_launcher(launcher, data_directory.path(), &["--listen", "127.0.0.1:0"])
}

fn wait_for_log(server: &Server, expected: &str) {
    wait_until(expected, || match server.read_log() {
        log if log.contains(expected) => Ok(()),
        log => Err(log),
    });
}

#[test]
fn soft_descriptor_limit_is_raised_to_the_hard_limit() {
    let data_directory = TempDir::new().unwrap();
    let server = start_with_ulimit("-S -n 64", &data_directory);
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", server.process.child.id())).unwrap();
    let values = limits
        .lines()
        .find_map(|line| line.strip_prefix("Max open files"))
        .unwrap();
    let mut columns = values.split_whitespace();
    let soft_limit = columns.next().unwrap();
    let hard_limit = columns.next().unwrap();
    assert_eq!(soft_limit, hard_limit);
}

#[test]
fn exhausted_descriptor_limit_is_logged_and_the_server_recovers() {
    let data_directory = TempDir::new().unwrap();
    let server = start_with_ulimit("-n 64", &data_directory);
    let sockets: [_; 64] = std::array::from_fn(|_| server.connect());
    wait_for_log(&server, "limit of 64 open file descriptors");
    drop(sockets);
    assert_eq!(get_response_status(&server, "/health"), 200);
}

#[test]
fn sighup_reloads_the_server_certificate_unless_it_is_invalid() {
    let secured = SecuredServer::start();
    let directory = secured.data_directory.path().join("certificates");
    std::fs::write(directory.join("server.key"), "not a key").unwrap();
    secured.server.process.send_signal(libc::SIGHUP);
    wait_for_log(&secured.server, "the previous certificate stays in use");
    let connected_client = secured.create_client("admin");
    connected_client.create_database("Shop").unwrap();

    std::fs::remove_file(directory.join("server.crt")).unwrap();
    secured.run_cert_command(&["init"]);
    let new_client = secured.create_client("admin");
    assert!(new_client.list_database_names().is_err());
    secured.server.process.send_signal(libc::SIGHUP);
    assert_eq!(
        wait_until("the new certificate", || new_client.list_database_names()),
        ["Shop"]
    );
}

#[test]
fn sighup_does_not_stop_a_server_without_tls() {
    let (server, database, _data_directory) = start_server();
    server.process.send_signal(libc::SIGHUP);
    wait_for_log(&server, "no certificate to reload");
    database.put("a", "{}").unwrap();
}

#[test]
fn json_log_format_covers_the_startup_line_and_fatal_errors() {
    let data_directory = TempDir::new().unwrap();
    let arguments = ["--listen", "127.0.0.1:0", "--log-format", "json"];
    let server = Server::start_with(data_directory.path(), &arguments);
    let startup_event: Value = serde_json::from_str(&server.startup_line).unwrap();
    assert_eq!(startup_event["fields"]["url"], server.url);

    let second_server_output = build_docflume_command(&["serve", "--data"])
        .arg(data_directory.path())
        .args(arguments)
        .output()
        .unwrap();
    assert_eq!(second_server_output.status.code(), Some(1));
    let event: Value = serde_json::from_slice(&second_server_output.stderr).unwrap();
    assert_eq!(event["level"], "ERROR");
    assert!(
        event["fields"]["message"].as_str().unwrap().contains("another server"),
        "{event}"
    );
}

#[test]
fn flag_overrides_the_config_file_which_can_select_json_logs() {
    let directory = TempDir::new().unwrap();
    let config_path = directory.path().join("docflume.toml");
    std::fs::write(
        &config_path,
        "listen = '127.0.0.1:0'\ndata = 'unused'\nlog-format = 'json'",
    )
    .unwrap();
    let mut server = Server::start_with(
        &directory.path().join("data"),
        &["--config", config_path.to_str().unwrap()],
    );
    server.process.send_signal(libc::SIGTERM);
    assert!(server.process.child.wait().unwrap().success());
    let event: Value = serde_json::from_str(&server.read_log()).unwrap();
    assert_eq!(event["fields"]["message"], "stopping");
    assert!(!directory.path().join("unused").exists());
}

struct ProcessStatus {
    is_zombie: bool,
    parent_id: u32,
}

/// Returns `None` if the process does not exist.
fn read_process_status(process_id: u32) -> Option<ProcessStatus> {
    let stat = std::fs::read_to_string(format!("/proc/{process_id}/stat")).ok()?;
    // The fields follow the command name, which is in parentheses and may contain spaces.
    let (_name, fields) = stat.rsplit_once(')')?;
    let mut fields = fields.split_whitespace();
    Some(ProcessStatus {
        is_zombie: fields.next()? == "Z",
        parent_id: fields.next()?.parse().ok()?,
    })
}

fn list_child_processes(parent_id: u32) -> Vec<u32> {
    std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.unwrap().file_name().to_str()?.parse().ok())
        .filter(|process_id| read_process_status(*process_id).is_some_and(|status| status.parent_id == parent_id))
        .collect()
}

#[test]
fn script_processes_exit_when_the_server_is_killed() {
    let (server, database, _data_directory) = start_server();
    database.put("o/1", &build_numbered_order(1)).unwrap();
    let connection = ConnectionString::kafka("main", Broker::get_shared().get_address());
    database.put_connection_string(connection).unwrap();
    let infinite_loop_script = "try { while (true) {} } catch {} loadToTOPIC({})";
    database
        .add_task(build_etl_task(&generate_topic_name("Endless"), infinite_loop_script))
        .unwrap();
    let child_ids = list_child_processes(server.process.child.id());
    assert!(!child_ids.is_empty());

    server.kill();
    for child_id in child_ids {
        wait_until("the exit of a script process", || match read_process_status(child_id) {
            Some(status) if !status.is_zombie => Err(format!("process {child_id} is running")),
            _ => Ok(()),
        });
    }
}
