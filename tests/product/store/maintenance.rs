//! Compaction and restore of an embedded database.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use docflume::Database;
use tempfile::TempDir;

use super::{FORMAT_VERSION_OFFSET, build_put, commit_write, create_disk_store, create_file_store};

#[test]
fn compaction_completes_while_short_reads_overlap() {
    let (store, _directory) = create_file_store();
    commit_write(&store, [build_put("a", "C", 1)]);
    let is_finished = AtomicBool::new(false);
    let (sender, read_start_signals) = mpsc::channel();
    let read_repeatedly = |snapshot_lifetime: Duration| {
        while !is_finished.load(Ordering::SeqCst) {
            let snapshot = store.take_snapshot().unwrap();
            sender.send(()).unwrap();
            std::thread::sleep(snapshot_lifetime);
            assert!(snapshot.get_document("a").unwrap().is_some());
        }
    };
    let result = std::thread::scope(|scope| {
        // The lifetimes are coprime, so that some snapshot is always open.
        for lifetime_millis in [23, 29, 31, 37, 41, 43, 47, 53] {
            scope.spawn(move || read_repeatedly(Duration::from_millis(lifetime_millis)));
        }
        read_start_signals.iter().nth(50);
        let result = store.compact();
        is_finished.store(true, Ordering::SeqCst);
        result
    });
    assert_eq!(result, Ok(()));
}

#[test]
fn restored_database_is_private_regardless_of_the_permissions_of_its_backup() {
    let (store, directory) = create_file_store();
    let backup_path = directory.path().join("backup");
    store.get_store().back_up(&backup_path).unwrap();
    fs::set_permissions(&backup_path, fs::Permissions::from_mode(0o444)).unwrap();
    let restored_path = directory.path().join("Restored");
    Database::restore(&backup_path, &restored_path).unwrap();
    let get_mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(get_mode(&restored_path), 0o700);
    assert_eq!(get_mode(&restored_path.join("data.docflume")), 0o600);
    assert_eq!(get_mode(&restored_path.join("data.docflume.wal")), 0o600);
}

#[test]
fn failed_restore_names_the_backup_file_and_leaves_no_files() {
    let (store, directory) = create_file_store();
    commit_write(&store, [build_put("a", "C", "\"marker\"")]);
    let backup_path = directory.path().join("backup");
    store.get_store().back_up(&backup_path).unwrap();
    let mut corrupted_bytes = fs::read(&backup_path).unwrap();
    let pattern = b"marker";
    let offset = corrupted_bytes
        .windows(pattern.len())
        .position(|window| window == pattern)
        .unwrap();
    corrupted_bytes[offset] ^= 1;
    let parent_directory = TempDir::new().unwrap();
    let assert_restore_fails = |expected_cause: &str| {
        let result = Database::restore(&backup_path, parent_directory.path().join("Shop"));
        let message = result.err().unwrap().to_string();
        assert!(message.contains(backup_path.to_str().unwrap()), "{message}");
        assert!(message.contains(expected_cause), "{message}");
        assert!(!message.contains("restore it from a backup"), "{message}");
        assert_eq!(fs::read_dir(&parent_directory).unwrap().count(), 0);
    };

    fs::write(&backup_path, "junk").unwrap();
    assert_restore_fails("corrupted");
    fs::write(&backup_path, &corrupted_bytes).unwrap();
    assert_restore_fails("corrupted");
    corrupted_bytes[FORMAT_VERSION_OFFSET] += 1;
    fs::write(&backup_path, &corrupted_bytes).unwrap();
    assert_restore_fails("upgrade Docflume");
    let (open_store, storage) = create_disk_store();
    commit_write(&open_store, [build_put("a", "C", 1)]);
    fs::write(&backup_path, storage.data.copy_bytes()).unwrap();
    assert_restore_fails("lacks its write-ahead log");
    fs::remove_file(&backup_path).unwrap();
    assert_restore_fails("No such file");
}
