//! Tests of the development scripts.

use std::os::unix::fs::symlink;
use std::process::Command;

use docflume_tests::get_repository_root;
use tempfile::TempDir;

#[test]
fn failed_kafka_download_is_reported_and_not_cached() {
    let directory = TempDir::new().unwrap();
    let cache_directory = directory.path().join("cache");
    symlink("/bin/false", directory.path().join("mvn")).unwrap();
    let search_path = format!("{}:{}", directory.path().display(), std::env::var("PATH").unwrap());
    for attempt in 1..=2 {
        let mut command = Command::new(get_repository_root().join("scripts/kafka"));
        command
            .arg("classpath")
            .env("DOCFLUME_CACHE", &cache_directory)
            .env("PATH", &search_path);
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(1), "attempt {attempt}: {output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("Installing Apache Kafka"));
    }
}
