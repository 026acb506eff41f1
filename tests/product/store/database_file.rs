//! Opens valid, corrupted, newer and locked database files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use docflume_pipeline::{DurableStore, get_log_path};
use docflume_store::{DEFAULT_MAX_RETAINED_BYTES, Error, FORMAT_VERSION};
use tempfile::TempDir;

use super::{
    FORMAT_VERSION_OFFSET, build_put, commit_write, create_disk_store, create_file_store, get_document,
    get_document_count, get_file_path, open_file_store,
};
use crate::faulty_disk::FaultyStorage;

const MAGIC_OFFSET: usize = 0;
const OFFSET_IN_DATABASE_ID: usize = 20;
const OFFSET_IN_LOG_ID: usize = 70;
const HEADER_BYTES: usize = 4096;
const PAGE_BYTES: usize = 4096;

#[derive(Clone, PartialEq)]
struct DatabaseFiles {
    data: Vec<u8>,
    /// `None` if the log file does not exist.
    log: Option<Vec<u8>>,
}

impl DatabaseFiles {
    fn copy_from(storage: &FaultyStorage) -> Self {
        Self {
            data: storage.data.copy_bytes(),
            log: Some(storage.log.copy_bytes()),
        }
    }

    fn read_from(path: &Path) -> Self {
        Self {
            data: fs::read(path).unwrap(),
            log: fs::read(get_log_path(path)).ok(),
        }
    }

    fn with_data(&self, data: Vec<u8>) -> Self {
        Self {
            data,
            log: self.log.clone(),
        }
    }

    fn with_log(&self, log: Option<Vec<u8>>) -> Self {
        Self {
            data: self.data.clone(),
            log,
        }
    }

    fn write_to_new_directory(&self) -> TempDir {
        let directory = TempDir::new().unwrap();
        let path = get_file_path(&directory);
        fs::write(&path, &self.data).unwrap();
        if let Some(log) = &self.log {
            fs::write(get_log_path(&path), log).unwrap();
        }
        directory
    }

    /// Asserts that opening the files fails and does not modify them, and returns the error.
    #[track_caller]
    fn assert_open_fails(&self) -> Error {
        let directory = self.write_to_new_directory();
        let path = get_file_path(&directory);
        let error = DurableStore::open(&path, DEFAULT_MAX_RETAINED_BYTES)
            .err()
            .expect("the file was opened");
        assert!(Self::read_from(&path) == *self, "a file was modified");
        error
    }

    #[track_caller]
    fn assert_corrupted(&self, expected_cause: &str) {
        let error = self.assert_open_fails();
        assert!(
            matches!(&error, Error::Corrupted(cause) if cause.contains(expected_cause)),
            "{error}"
        );
    }
}

/// Returns the files of one database while it is open, as a crash leaves them, and after it is closed. A checkpoint
/// holds 500 documents, and each of `first` and `last` has an entry after it.
fn create_crashed_and_closed_files() -> [DatabaseFiles; 2] {
    let (store, storage) = create_disk_store();
    commit_write(
        &store,
        (0..500).map(|number| build_put(&format!("d/{number}"), "C", format!("\"value {number}.\""))),
    );
    store.get_store().write_checkpoint().unwrap();
    for id in ["first", "last"] {
        commit_write(&store, [build_put(id, "C", format!("\"{id} value\""))]);
    }
    let crashed_files = DatabaseFiles::copy_from(&storage);
    drop(store);
    [crashed_files, DatabaseFiles::copy_from(&storage)]
}

fn find_offset(bytes: &[u8], pattern: &[u8]) -> usize {
    bytes
        .windows(pattern.len())
        .position(|window| window == pattern)
        .unwrap()
}

fn flip_byte(bytes: &[u8], offset: usize) -> Vec<u8> {
    let mut flipped_bytes = bytes.to_vec();
    flipped_bytes[offset] ^= 0xff;
    flipped_bytes
}

#[test]
fn newer_file_is_rejected_unmodified() {
    for mut files in create_crashed_and_closed_files() {
        files.data[FORMAT_VERSION_OFFSET] += 1;
        assert_eq!(files.assert_open_fails(), Error::NewerFormat(FORMAT_VERSION + 1));
    }
}

#[test]
fn corrupted_file_is_rejected_unmodified() {
    for files in create_crashed_and_closed_files() {
        let bytes = &files.data;
        let document_offset = find_offset(bytes, b"value 250.");
        let mut corrupted_files = Vec::new();
        for offset in [
            MAGIC_OFFSET,
            OFFSET_IN_DATABASE_ID,
            OFFSET_IN_LOG_ID,
            HEADER_BYTES,
            document_offset,
        ] {
            corrupted_files.push(flip_byte(bytes, offset));
        }
        let mut zeroed_bytes = bytes.clone();
        zeroed_bytes[HEADER_BYTES + PAGE_BYTES..].fill(0);
        corrupted_files.push(zeroed_bytes);
        for truncated_length in [0, 10, HEADER_BYTES, 5000, document_offset] {
            corrupted_files.push(bytes[..truncated_length].to_vec());
        }
        for corrupted_bytes in corrupted_files {
            let error = files.with_data(corrupted_bytes).assert_open_fails();
            assert!(matches!(error, Error::Corrupted(_)), "{error}");
        }
    }
}

#[test]
fn log_that_is_needed_but_missing_foreign_or_corrupted_is_rejected_unmodified() {
    let [files, _] = create_crashed_and_closed_files();
    let [other_files, _] = create_crashed_and_closed_files();
    let message = files.with_log(None).assert_open_fails().to_string();
    assert!(
        message.contains("data.wal is missing") && message.contains("put it back"),
        "{message}"
    );
    files.with_log(Some(Vec::new())).assert_corrupted("header is missing");
    files
        .with_log(other_files.log)
        .assert_corrupted("belongs to another data file");
    let log = files.log.as_ref().unwrap();
    let corrupted_log = flip_byte(log, find_offset(log, b"first value"));
    files
        .with_log(Some(corrupted_log))
        .assert_corrupted("entry 3 is missing or fails its checksum");
}

#[test]
fn torn_last_entry_is_dropped() {
    let [files, _] = create_crashed_and_closed_files();
    let log = files.log.as_ref().unwrap();
    let offset = find_offset(log, b"last value");
    for torn_log in [flip_byte(log, offset), log[..offset].to_vec()] {
        let directory = files.with_log(Some(torn_log)).write_to_new_directory();
        let store = open_file_store(&directory);
        assert_eq!(get_document_count(&store), 501);
        assert_eq!(get_document(&store, "last"), None);
    }
}

#[test]
fn closed_data_file_is_the_whole_database_and_ignores_any_log() {
    let [crashed_files, closed_files] = create_crashed_and_closed_files();
    let (other_store, other_storage) = create_disk_store();
    for number in 0..10 {
        commit_write(&other_store, [build_put(&format!("other/{number}"), "C", 1)]);
    }
    for log in [None, crashed_files.log, Some(other_storage.log.copy_bytes())] {
        let directory = closed_files.with_log(log).write_to_new_directory();
        assert_eq!(get_document_count(&open_file_store(&directory)), 502);
    }
}

#[test]
fn files_are_private_and_locked_until_they_are_closed() {
    let (store, directory) = create_file_store();
    let path = get_file_path(&directory);
    for file_path in [&path, &get_log_path(&path)] {
        assert_eq!(fs::metadata(file_path).unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_eq!(
        DurableStore::open(&path, DEFAULT_MAX_RETAINED_BYTES).err(),
        Some(Error::InUse)
    );
    store.close();
    assert_eq!(store.write(vec![build_put("a", "C", 1)]).wait(), Err(Error::Closed));
    let stored_id = open_file_store(&directory).take_snapshot().unwrap().get_database_id();
    assert_eq!(stored_id, Ok(Some(store.get_database_id())));
}
