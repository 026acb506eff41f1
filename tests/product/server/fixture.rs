//! Starts servers, and builds the documents and requests that several tests send.

use std::process::Command;

use docflume_client::{ConnectionString, Database, Operation};
use docflume_tests::{Server, get_binary_path};
use serde_json::json;
use tempfile::TempDir;

/// Starts a server with the database `Shop`, whose connection string `main` names a closed port.
pub fn start_server() -> (Server, Database, TempDir) {
    let (server, database, data_directory) = start_server_with_environment(&[]);
    database
        .put_connection_string(ConnectionString::kafka("main", "127.0.0.1:1"))
        .unwrap();
    (server, database, data_directory)
}

/// Starts a server with the environment `variables` and an empty database `Shop`.
pub fn start_server_with_environment(variables: &[(&str, &str)]) -> (Server, Database, TempDir) {
    let data_directory = TempDir::new().unwrap();
    let mut launcher = Command::new(get_binary_path());
    launcher.envs(variables.iter().copied());
    let server = Server::start_with_launcher(launcher, data_directory.path(), &["--listen", "127.0.0.1:0"]);
    let database = server.create_database("Shop");
    (server, database, data_directory)
}

pub fn get_response_status(server: &Server, path: &str) -> u16 {
    let (status, _body) = server.send_request("GET", path, "");
    status
}

/// Builds a document whose JSON has exactly `size_bytes`.
pub fn build_document(size_bytes: usize) -> String {
    format!(r#"{{"Text":"{}"}}"#, "x".repeat(size_bytes - r#"{"Text":""}"#.len()))
}

pub fn build_put_command(id: &str, document: &str) -> String {
    format!(r#"{{"Type":"PUT","Id":{},"Document":{document}}}"#, json!(id))
}

/// Returns the path and the body with which each of the two bulk routes takes `commands`.
pub fn build_bulk_requests(commands: &str) -> [(&'static str, String); 2] {
    [
        ("/databases/Shop/bulk_docs", format!(r#"{{"Commands":[{commands}]}}"#)),
        ("/databases/Shop/bulk_insert", format!("[{commands}]")),
    ]
}

/// Stores documents of 1 MiB each, to produce replies that do not fit into socket buffers.
pub fn store_large_documents(database: &Database, document_count: usize) {
    let document = build_document(1 << 20);
    for index in 0..document_count {
        database.put(&format!("large/{index}"), &document).unwrap();
    }
}

/// Stores documents of 20 kB each in one batch, with the ids `filler/0` and up, so that a backup takes some time.
pub fn store_filler_documents(database: &Database, document_count: u64) {
    let document = build_document(20_000);
    let operations: Vec<_> = (0..document_count)
        .map(|index| Operation::put(format!("filler/{index}"), &document).unwrap())
        .collect();
    database.write(&operations).unwrap();
}
