//! What the server syncs before it acknowledges a change to its directories.

use std::path::Path;
use std::process::Command;

use docflume_tests::{Server, get_binary_path};
use tempfile::{NamedTempFile, TempDir};

/// Extracts the path from a line such as `fsync(3</data/databases>) = 0`.
fn parse_synced_path(trace_line: &str) -> Option<&Path> {
    let (_call, remainder) = trace_line.split_once('<')?;
    let (path, _result) = remainder.split_once('>')?;
    Some(Path::new(path))
}

#[test]
fn restore_syncs_the_new_directory_and_its_parent() {
    let data_directory = TempDir::new().unwrap();
    let trace_file = NamedTempFile::new().unwrap();
    let mut command = Command::new("strace");
    // With -D the server is the direct child, so it ends with the test. With -y each descriptor has its path.
    command
        .args(["-D", "-f", "-y", "-e", "trace=fsync", "-o"])
        .arg(trace_file.path())
        .arg(get_binary_path());
    let server = Server::start_with_launcher(command, data_directory.path(), &["--listen", "127.0.0.1:0"]);
    let client = server.create_client();
    let backup = client.create_database("Shop").unwrap().back_up().unwrap();

    let read_trace = || std::fs::read_to_string(trace_file.path()).unwrap();
    let trace_offset = read_trace().len();
    client.restore_database("Copy", &backup.file).unwrap();
    let trace = read_trace().split_off(trace_offset);
    let synced_paths: Vec<_> = trace.lines().filter_map(parse_synced_path).collect();
    let databases_directory = data_directory.path().canonicalize().unwrap().join("databases");
    // The temporary directory is synced, renamed and made durable in its parent. Opening the database then syncs the
    // entry of its log file.
    let [.., temporary_directory, parent_directory, database_directory] = synced_paths[..] else {
        panic!("too few directories were synced: {trace}");
    };
    assert_eq!(
        temporary_directory.parent(),
        Some(databases_directory.as_path()),
        "{trace}"
    );
    assert_eq!(parent_directory, databases_directory, "{trace}");
    assert_eq!(database_directory, databases_directory.join("Copy"), "{trace}");
}
