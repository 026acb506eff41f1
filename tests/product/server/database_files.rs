//! Backup, restore, compaction and deletion of databases, including those that fail or are interrupted.

use std::fs;
use std::path::Path;
use std::process::Command;

use docflume_client::{Health, Operation};
use docflume_tests::{Server, get_http_client, wait_until};

use super::fixture::{start_server, store_filler_documents};
use crate::test_database::{COPY_NUMBER_SCRIPT, build_etl_task, build_numbered_order};

const FILLER_COUNT: u64 = 1000;
const MAX_BACKUP_ATTEMPTS: usize = 20;

/// Returns no names if `directory` does not exist.
fn list_directory(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

/// Sends a request, and kills the server as soon as the request has added an entry to `directory`.
fn kill_during_request(server: Server, method: &str, path: &str, directory: &Path) {
    let entry_count = list_directory(directory).len();
    let request = get_http_client().request(method.parse().unwrap(), format!("{}{path}", server.url));
    let client_thread = std::thread::spawn(move || request.header("content-type", "application/json").send());
    wait_until("a new directory entry", || match list_directory(directory) {
        names if names.len() > entry_count => Ok(()),
        names => Err(names),
    });
    server.kill();
    // The request may have completed before the kill, or failed because of it.
    let _result = client_thread.join().unwrap();
}

#[test]
fn database_whose_deletion_fails_stays_registered_and_open() {
    let (server, database, data_directory) = start_server();
    database.put("a", "{}").unwrap();
    fs::write(data_directory.path().join("deleted"), "").unwrap();
    let message = server
        .create_client()
        .delete_database("Shop", false)
        .unwrap_err()
        .to_string();
    assert_eq!(server.create_client().list_database_names().unwrap(), ["Shop"]);
    assert!(message.contains("cannot delete database 'Shop'"), "{message}");
    assert!(message.contains("/deleted"), "{message}");
    database.put("b", "{}").unwrap();

    server.create_client().delete_database("Shop", true).unwrap();
    assert_eq!(list_directory(&data_directory.path().join("databases")), [""; 0]);
    assert_eq!(server.create_database("Shop").get("a").unwrap(), None);
}

#[test]
fn restart_removes_the_files_of_an_interrupted_restore() {
    let (server, _database, data_directory) = start_server();
    // Opening a FIFO blocks, so the restore cannot finish.
    fs::create_dir_all(data_directory.path().join("backups")).unwrap();
    let fifo_path = data_directory.path().join("backups/fifo.docflume");
    assert!(Command::new("mkfifo").arg(fifo_path).status().unwrap().success());
    let databases_directory = data_directory.path().join("databases");
    kill_during_request(
        server,
        "PUT",
        "/admin/databases?name=Copy&backup=fifo.docflume",
        &databases_directory,
    );
    assert_eq!(list_directory(&databases_directory).len(), 2);
    let _server = Server::start(data_directory.path());
    assert_eq!(list_directory(&databases_directory), ["Shop"]);
}

#[test]
fn restart_removes_the_files_of_an_interrupted_backup() {
    let (mut server, database, data_directory) = start_server();
    store_filler_documents(&database, FILLER_COUNT);
    let backups_directory = data_directory.path().join("backups");
    let list_temporary_files = || {
        let mut names = list_directory(&backups_directory);
        names.retain(|name| !name.ends_with(".docflume"));
        names
    };
    // A backup can finish before the kill; then the attempt is repeated.
    for _ in 0..MAX_BACKUP_ATTEMPTS {
        kill_during_request(server, "POST", "/databases/Shop/admin/backups", &backups_directory);
        let was_interrupted = !list_temporary_files().is_empty();
        server = Server::start(data_directory.path());
        assert_eq!(list_temporary_files(), [""; 0]);
        if was_interrupted {
            return;
        }
    }
    panic!("none of {MAX_BACKUP_ATTEMPTS} backups was interrupted");
}

#[test]
fn backup_during_writes_is_consistent_and_compaction_shrinks_the_file() {
    let (server, database, _data_directory) = start_server();
    store_filler_documents(&database, FILLER_COUNT);
    database.add_task(build_etl_task("A", COPY_NUMBER_SCRIPT)).unwrap();
    let backup = std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0..100 {
                database
                    .put(&format!("o/{number}"), &build_numbered_order(number))
                    .unwrap();
            }
        });
        database.back_up().unwrap()
    });
    let restored = server
        .create_client()
        .restore_database("Restored", &backup.file)
        .unwrap();
    let last_filler_id = format!("filler/{}", FILLER_COUNT - 1);
    assert_eq!(
        restored.get(&last_filler_id).unwrap(),
        database.get(&last_filler_id).unwrap()
    );
    let order_count = restored.get_collection_stats().unwrap().count_of_documents - FILLER_COUNT;
    let status = restored.list_task_statuses().unwrap().remove(0);
    assert_eq!(status.health, Health::Disabled);
    assert_eq!(status.scripts[0].pending, order_count);

    let deletes: Vec<_> = (1..FILLER_COUNT)
        .map(|index| Operation::delete(format!("filler/{index}")))
        .collect();
    database.write(&deletes).unwrap();
    let compaction = database.compact().unwrap();
    assert!(compaction.bytes_after * 4 < compaction.bytes_before, "{compaction:?}");
    assert_eq!(database.get("filler/0").unwrap(), restored.get("filler/0").unwrap());
}
