//! Runs the `docflume` binary against a test server.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use docflume_client::{Database, Document};
use docflume_tests::{Broker, Server, get_binary_path, wait_until};
use serde_json::Value;
use tempfile::TempDir;

const MAX_DOCUMENT_COUNT: usize = 1000;

pub fn build_docflume_command(arguments: &[&str]) -> Command {
    let mut command = Command::new(get_binary_path());
    command.args(arguments);
    command
}

/// Asserts that `command` exits with status 0, and returns its standard output.
#[track_caller]
pub fn run_successfully(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{command:?}\n{stdout}\n{stderr}");
    stdout
}

#[track_caller]
pub fn assert_contains(text: &str, expected_fragments: &[&str]) {
    for fragment in expected_fragments {
        assert!(text.contains(fragment), "expected {fragment:?} in:\n{text}");
    }
}

/// A server with one database, and a working directory for commands. A `command_line` is split at each space.
pub struct CliFixture {
    pub server: Server,
    pub database: Database,
    pub working_directory: TempDir,
}

impl CliFixture {
    pub fn start() -> Self {
        Self::from_server(crate::server::start_server())
    }

    /// The database has no connection string.
    pub fn start_with_environment(variables: &[(&str, &str)]) -> Self {
        Self::from_server(crate::server::start_server_with_environment(variables))
    }

    fn from_server((server, database, working_directory): (Server, Database, TempDir)) -> Self {
        Self {
            server,
            database,
            working_directory,
        }
    }

    pub fn get_path(&self, file_name: &str) -> PathBuf {
        self.working_directory.path().join(file_name)
    }

    pub fn read_file(&self, file_name: &str) -> String {
        fs::read_to_string(self.get_path(file_name)).unwrap()
    }

    pub fn write_file(&self, file_name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.get_path(file_name), content).unwrap();
    }

    /// Asserts that the command succeeds, and returns its standard output.
    #[track_caller]
    pub fn run_command(&self, command_line: &str) -> String {
        run_successfully(&mut self.build_command(command_line))
    }

    #[track_caller]
    pub fn run_json_command(&self, command_line: &str) -> Value {
        serde_json::from_str(&self.run_command(&format!("{command_line} --json"))).unwrap()
    }

    /// Asserts that the command succeeds, and returns its standard output followed by its standard error.
    #[track_caller]
    pub fn run_with_notices(&self, command_line: &str) -> String {
        self.run_with_exit_code(command_line, 0)
    }

    /// Asserts that the command exits with status 1, and returns its standard output followed by its standard error.
    #[track_caller]
    pub fn run_failing_command(&self, command_line: &str) -> String {
        self.run_with_exit_code(command_line, 1)
    }

    /// Returns the command's standard output followed by its standard error.
    #[track_caller]
    pub fn run_with_exit_code(&self, command_line: &str, expected_code: i32) -> String {
        let output = self.build_command(command_line).output().unwrap();
        assert_eq!(output.status.code(), Some(expected_code), "{command_line}: {output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Runs the command with standard output connected to a pipe that has no reader.
    pub fn run_with_closed_output(&self, command_line: &str) -> ExitStatus {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        self.build_command(command_line).stdout(writer).output().unwrap().status
    }

    /// Saves the shared broker as the connection string `main`.
    #[track_caller]
    pub fn set_kafka_connection(&self) {
        self.run_command(&format!("connection set main {}", Broker::get_shared().get_address()));
    }

    /// Waits until no script has a pending change.
    #[track_caller]
    pub fn wait_until_drained(&self) {
        wait_until("an empty backlog", || {
            let statuses = self.database.list_task_statuses().unwrap();
            let is_drained = statuses
                .iter()
                .flat_map(|task| &task.scripts)
                .all(|script| script.pending == 0);
            if is_drained { Ok(()) } else { Err(statuses) }
        });
    }

    /// Returns the deleted documents, in order of id.
    pub fn delete_all_documents(&self) -> Vec<Document> {
        let documents = self.database.scan_prefix("", None, MAX_DOCUMENT_COUNT).unwrap();
        for document in &documents {
            self.database.delete(&document.id).unwrap();
        }
        documents
    }

    /// Deletes all documents, and returns each as its id, a space and its JSON without `@metadata`.
    pub fn take_documents(&self) -> Vec<String> {
        self.delete_all_documents()
            .iter()
            .map(|document| format!("{} {}", document.id, strip_metadata(document)))
            .collect()
    }

    /// Imports `content` as `file_name`. Deletes all documents, and returns their JSON without `@metadata`.
    #[track_caller]
    pub fn import_file(&self, file_name: &str, content: impl AsRef<[u8]>, flags: &str) -> Vec<String> {
        self.write_file(file_name, content);
        self.run_command(format!("import {file_name} {flags}").trim_end());
        self.delete_all_documents().iter().map(strip_metadata).collect()
    }

    fn build_command(&self, command_line: &str) -> Command {
        let arguments: Vec<_> = command_line.split(' ').collect();
        let mut command = build_docflume_command(&arguments);
        command
            .env("DOCFLUME_URL", &self.server.url)
            .current_dir(&self.working_directory);
        command
    }
}

/// Edits the JSON as text, so that numbers keep their digits. `@metadata` is the last member.
fn strip_metadata(document: &Document) -> String {
    let (fields_json, _) = document.json.split_once("\"@metadata\"").unwrap();
    format!("{}}}", fields_json.trim_end_matches(','))
}
