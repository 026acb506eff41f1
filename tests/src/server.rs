//! `docflume serve` in a child process.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use docflume_client::{Client, Database};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::http::get_http_client;
use crate::process::Process;
use crate::wait::WAIT_TIMEOUT;

/// Returns the path of the `docflume` binary in the target directory of the running test or benchmark.
pub fn get_binary_path() -> PathBuf {
    let current_executable = std::env::current_exe().unwrap();
    current_executable
        .ancestors()
        .map(|directory| directory.join("docflume"))
        .find(|path| path.is_file())
        .expect("the docflume binary is missing; run 'cargo build --workspace --all-targets'")
}

pub struct Server {
    pub url: String,
    /// The first line of standard output.
    pub startup_line: String,
    pub process: Process,
    log_file: NamedTempFile,
}

impl Server {
    pub fn start(data_directory: &Path) -> Self {
        Self::start_with(data_directory, &["--listen", "127.0.0.1:0"])
    }

    pub fn start_with(data_directory: &Path, arguments: &[&str]) -> Self {
        Self::start_with_launcher(Command::new(get_binary_path()), data_directory, arguments)
    }

    /// `launcher` must run the binary with the arguments that are appended to it.
    pub fn start_with_launcher(mut launcher: Command, data_directory: &Path, arguments: &[&str]) -> Self {
        let log_file = NamedTempFile::new().unwrap();
        launcher.args(["serve", "--data"]).arg(data_directory).args(arguments);
        launcher.stdout(Stdio::piped()).stderr(log_file.reopen().unwrap());
        let mut process = Process::spawn(launcher);

        let mut startup_line = String::new();
        let stdout = process.child.stdout.as_mut().unwrap();
        BufReader::new(stdout).read_line(&mut startup_line).unwrap();
        let url = startup_line
            .split([' ', '"', '\n'])
            .find(|word| word.starts_with("http"));
        let server = Self {
            url: url.unwrap_or_default().into(),
            startup_line,
            process,
            log_file,
        };
        assert!(
            !server.url.is_empty(),
            "the server did not start: {}",
            server.read_log()
        );
        server
    }

    /// Kills the server with `SIGKILL`.
    pub fn kill(mut self) {
        self.process.kill();
    }

    /// Sends `signal`, and waits for the server to exit.
    pub fn stop(mut self, signal: i32) -> ExitStatus {
        self.process.send_signal(signal);
        self.process.child.wait().unwrap()
    }

    pub fn read_log(&self) -> String {
        std::fs::read_to_string(self.log_file.path()).unwrap()
    }

    /// Opens a TCP connection, whose reads and writes time out after `WAIT_TIMEOUT`.
    pub fn connect(&self) -> TcpStream {
        let (_scheme, address) = self.url.split_once("://").unwrap();
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        socket.set_write_timeout(Some(WAIT_TIMEOUT)).unwrap();
        socket
    }

    /// Returns the status code and the body of the response.
    pub fn send_request(&self, method: &str, path: &str, body: impl ToString) -> (u16, String) {
        let response = get_http_client()
            .request(method.parse().unwrap(), format!("{}{path}", self.url))
            .header("content-type", "application/json")
            .body(body.to_string())
            .send()
            .unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    /// Sends a request that must succeed. Returns the JSON body of the response, or null if the body is empty.
    #[track_caller]
    pub fn request_json(&self, method: &str, path: &str, body: impl ToString) -> Value {
        let (status, response_body) = self.send_request(method, path, body);
        assert!(
            (200..300).contains(&status),
            "{method} {path} returned status {status}: {response_body}"
        );
        if response_body.is_empty() {
            return Value::Null;
        }
        serde_json::from_str(&response_body).unwrap()
    }

    pub fn create_client(&self) -> Client {
        Client::new(&self.url).unwrap()
    }

    pub fn create_database(&self, name: &str) -> Database {
        self.create_client().create_database(name).unwrap()
    }
}
