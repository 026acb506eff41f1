//! Runs the tests in `tests/clients`, which use RavenDB's official clients.

use std::ffi::OsStr;
use std::process::Command;

use docflume_tests::{Broker, generate_topic_name, get_repository_root};

use super::fixture::start_server;
use super::secured_server::SecuredServer;
use crate::cli::run_successfully;

fn run_with_and_without_tls(program: impl AsRef<OsStr>, arguments: &[&str]) {
    let build_command = |server_url: &str| {
        let mut command = Command::new(&program);
        command
            .args(arguments)
            .current_dir(get_repository_root())
            .env("SERVER_URL", server_url)
            .env("KAFKA", Broker::get_shared().get_address())
            .env("TOPIC", generate_topic_name("Client"));
        command
    };
    let (plain_server, _database, _data_directory) = start_server();
    run_successfully(&mut build_command(&plain_server.url));

    let secured = SecuredServer::start();
    run_successfully(build_command(&secured.server.url).env("CERTIFICATES", secured.data_directory.path()));
}

#[test]
fn node_client_tests_pass() {
    run_with_and_without_tls("node", &["--test", "tests/clients/node.test.js"]);
}

#[test]
fn python_client_tests_pass() {
    let python = get_repository_root().join("scripts/lib/python");
    run_with_and_without_tls(python, &["tests/clients/python_test.py"]);
}

#[test]
fn java_client_tests_pass() {
    let java = get_repository_root().join("scripts/lib/java");
    run_with_and_without_tls(java, &["tests/clients/JavaClientTest.java"]);
}
