//! The files in `tests/formats`, and a database that has been opened from one.

use std::fs;
use std::io::Read;
use std::ops::Deref;
use std::path::PathBuf;

use docflume::Database;
use flate2::read::GzDecoder;
use tempfile::TempDir;

/// A data file whose server was killed with `SIGKILL`. All tasks are disabled. Each publishes the collection of its
/// name to the topic `Migrated<Name>`, as `{ N }` with the key `Key`, and throws on a document with `Bad`. `N` is the
/// number in the id, and is negated for a deletion.
///
/// | Task | State |
/// |---|---|
/// | `committed`, `aborted`, `restored` | Delete-after-push. 2 to 5 are staged, of which 3 has failed. Then 4 was overwritten with 40, and 6 was written |
/// | `parked` | Delete-after-push. 1, 3 and 7 are parked, and hold 2, 4 and 8. The retry of 3 is queued. 6 was dismissed |
/// | `waiting` | Delete-after-push. 1 to 3 are published, and wait for `unstarted` |
/// | `unstarted` | Reads the collection of `waiting`, and has never run |
/// | `pending` | 3 to 5 are parked, and the retry of 4 is queued. Then 1 was overwritten with 10 and 11, 2 was deleted, and 7 and 8 were written |
/// | `deleted` | The deletions of 1 and 2 are parked, and the retry of 1 is queued. The deletion of 3 is pending |
/// | `sink` | Has stored record 1 of `MigratedInput` as `stored/1`. 2 and 3 are parked, and the retry of 2 is queued |
pub const KILLED_FILE: &[u8] = include_bytes!("../../formats/1-killed.docflume.gz");
/// A backup with the contents of [`KILLED_FILE`].
pub const BACKUP: &[u8] = include_bytes!("../../formats/1-backup.docflume.gz");
/// Those contents, as the format 1 server has reported them over HTTP.
pub const RECORDED_CONTENTS: &str = include_str!("../../formats/1-killed.json");

/// A data file whose server was killed during the cleanup after an update of the task `kept`. The update has reset a
/// script with 2,100 parked documents, and has cancelled the deletes of `kept/1` to `kept/3`, which were waiting for
/// the task `blocker`.
pub const CLEANUP_FILE: &[u8] = include_bytes!("../../formats/1-cleanup.docflume.gz");

/// Backups from before format 1 had all of its tables.
pub const EARLY_DOCUMENTS_BACKUP: &[u8] = include_bytes!("../../formats/1.docflume.gz");
pub const EARLY_RECORDS_BACKUP: &[u8] = include_bytes!("../../formats/1-records.docflume.gz");

pub fn decompress_fixture(gzip_bytes: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(gzip_bytes).read_to_end(&mut bytes).unwrap();
    bytes
}

pub struct MigratedDatabase {
    database: Database,
    directory: TempDir,
}

impl Deref for MigratedDatabase {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}

impl MigratedDatabase {
    /// Opens a directory whose data file is `fixture`.
    pub fn open_file(fixture: &[u8]) -> Self {
        let directory = TempDir::new().unwrap();
        let database_directory = get_database_directory(&directory);
        fs::create_dir(&database_directory).unwrap();
        fs::write(
            database_directory.join(Database::FILE_NAME),
            decompress_fixture(fixture),
        )
        .unwrap();
        let database = Database::open(database_directory).unwrap();
        Self { database, directory }
    }

    /// Restores `fixture`, and asserts that this does not modify the backup file.
    pub fn restore_backup(fixture: &[u8]) -> Self {
        let directory = TempDir::new().unwrap();
        let backup_path = directory.path().join("backup");
        let backup_bytes = decompress_fixture(fixture);
        fs::write(&backup_path, &backup_bytes).unwrap();
        let database = Database::restore(&backup_path, get_database_directory(&directory)).unwrap();
        assert!(
            fs::read(backup_path).unwrap() == backup_bytes,
            "the backup was modified"
        );
        Self { database, directory }
    }

    pub fn reopen(&mut self) {
        self.database.close();
        self.database = Database::open(get_database_directory(&self.directory)).unwrap();
    }

    pub fn get_task_id(&self, task_name: &str) -> u64 {
        self.get_task_by_name(task_name).unwrap().get_id()
    }
}

fn get_database_directory(directory: &TempDir) -> PathBuf {
    directory.path().join("Shop")
}
