//! The databases in the data directory, and their backups.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::Utc;
use docflume::{ConnectorRegistry, Database};
use docflume_api::{Backup, ErrorCode};
use docflume_store::{TemporaryDirectory, create_private_directory, sync_directory};
use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result};

const DATABASES_DIRECTORY: &str = "databases";
const BACKUPS_DIRECTORY: &str = "backups";
const DELETED_DIRECTORY: &str = "deleted";
const BACKUP_EXTENSION: &str = "docflume";
const MAX_NAME_BYTES: usize = 128;

pub struct Databases {
    data_directory: PathBuf,
    pub registry: Arc<ConnectorRegistry>,
    /// Applies to each database separately.
    max_retained_bytes: u64,
    /// Keyed by lowercase name.
    entries: RwLock<BTreeMap<String, DatabaseEntry>>,
    /// Serializes the creation and deletion of databases.
    change_lock: Mutex<()>,
    /// Locks `data_directory` against other servers until it is dropped.
    _directory_lock: File,
}

#[derive(Clone)]
pub struct DatabaseEntry {
    pub name: String,
    /// A database that fails to open keeps its error here, and the other databases keep running.
    pub database: docflume::Result<Arc<Database>>,
}

impl Databases {
    /// Locks `data_directory`, removes the temporary files of interrupted operations, and opens every database.
    pub fn open(
        data_directory: PathBuf,
        registry: Arc<ConnectorRegistry>,
        max_retained_bytes: u64,
    ) -> io::Result<Self> {
        let describe_error = |error: io::Error| {
            let path = data_directory.display();
            io::Error::other(format!("cannot use the data directory {path}: {error}"))
        };
        let databases_directory = create_subdirectory(&data_directory, DATABASES_DIRECTORY).map_err(describe_error)?;
        let directory_lock = lock_directory(&data_directory).map_err(describe_error)?;
        TemporaryDirectory::remove_abandoned(&databases_directory);
        TemporaryDirectory::remove_abandoned(&data_directory.join(BACKUPS_DIRECTORY));

        let mut entries = BTreeMap::new();
        for directory_entry in fs::read_dir(databases_directory).map_err(describe_error)? {
            let directory_entry = directory_entry?;
            let name = directory_entry.file_name().to_string_lossy().into_owned();
            let directory = directory_entry.path();
            TemporaryDirectory::remove_abandoned(&directory);
            if !is_valid_name(&name) || !has_database_file(&directory) {
                continue;
            }
            let database = Database::open_with_registry(&directory, registry.clone(), max_retained_bytes).map(Arc::new);
            if let Err(error) = &database {
                tracing::error!(database = name, "cannot open the database: {error}");
            }
            entries.insert(name.to_lowercase(), DatabaseEntry { name, database });
        }
        Ok(Self {
            data_directory,
            registry,
            max_retained_bytes,
            entries: RwLock::new(entries),
            change_lock: Mutex::default(),
            _directory_lock: directory_lock,
        })
    }

    pub fn list_entries(&self) -> Vec<DatabaseEntry> {
        self.entries.read().values().cloned().collect()
    }

    pub fn get_database(&self, name: &str) -> Result<Arc<Database>> {
        match self.entries.read().get(&name.to_lowercase()) {
            Some(entry) => Ok(entry.database.clone()?),
            None => Err(Error::new_database_not_found(name)),
        }
    }

    /// Creates an empty database, or restores `backup_file`, which names a file in the `backups` directory.
    pub fn create_database(&self, name: &str, backup_file: Option<&str>) -> Result<Arc<Database>> {
        if !is_valid_name(name) {
            return Err(Error::new_invalid(format!(
                "invalid database name '{name:.MAX_NAME_BYTES$}': expected 1 to {MAX_NAME_BYTES} letters, digits, \
                 '_', '-' or '.', with no '.' first"
            )));
        }
        let _change_guard = self.change_lock.lock();
        if self.entries.read().contains_key(&name.to_lowercase()) {
            let message = format!("Database '{name}' already exists!");
            return Err(Error::new(ErrorCode::Conflict, message));
        }
        let directory = self.get_database_directory(name);
        if let Some(backup_file) = backup_file {
            Database::restore_directory(&self.find_backup_path(backup_file)?, &directory)?;
        }
        let database =
            Database::open_with_registry(&directory, self.registry.clone(), self.max_retained_bytes).map(Arc::new);
        // A file that fails to open is registered as at startup. Otherwise the next creation would adopt its documents.
        if database.is_ok() || has_database_file(&directory) {
            let entry = DatabaseEntry {
                name: name.into(),
                database: database.clone(),
            };
            self.entries.write().insert(name.to_lowercase(), entry);
        }
        Ok(database?)
    }

    /// Unless `is_hard_delete` is set, the database's directory moves to `deleted`. If the directory cannot be moved,
    /// the database stays open.
    pub fn delete_database(&self, name: &str, is_hard_delete: bool) -> Result<()> {
        let _change_guard = self.change_lock.lock();
        let Some(entry) = self.entries.read().get(&name.to_lowercase()).cloned() else {
            return Ok(());
        };
        let describe_error = |path: PathBuf, error: io::Error| {
            let message = format!("cannot delete database '{}': {}: {error}", entry.name, path.display());
            Error::new(ErrorCode::Io, message)
        };
        if is_hard_delete {
            self.erase_database(&entry)
                .map_err(|error| describe_error(self.get_database_directory(&entry.name), error))
        } else {
            self.archive_database(&entry)
                .map_err(|error| describe_error(self.data_directory.join(DELETED_DIRECTORY), error))
        }
    }

    /// The files first move to a temporary directory, which the next startup removes if the server stops midway.
    fn erase_database(&self, entry: &DatabaseEntry) -> io::Result<()> {
        let temporary_directory = TemporaryDirectory::create_beside(&self.get_database_directory(&entry.name))?;
        self.move_and_unregister(entry, temporary_directory.get_path())?;
        temporary_directory.remove()
    }

    fn archive_database(&self, entry: &DatabaseEntry) -> io::Result<()> {
        let deleted_directory = create_subdirectory(&self.data_directory, DELETED_DIRECTORY)?;
        self.move_and_unregister(entry, &deleted_directory)
    }

    /// Moves the directory of `entry` into `target_parent`, and only then unregisters and closes the database.
    fn move_and_unregister(&self, entry: &DatabaseEntry, target_parent: &Path) -> io::Result<()> {
        let directory = self.get_database_directory(&entry.name);
        // The directory of a database that failed to open may have been removed manually.
        if directory.try_exists()? {
            fs::rename(directory, target_parent.join(append_timestamp(&entry.name)))?;
        }
        self.entries.write().remove(&entry.name.to_lowercase());
        if let Ok(database) = &entry.database {
            database.close();
        }
        sync_directory(target_parent)?;
        sync_directory(&self.data_directory.join(DATABASES_DIRECTORY))
    }

    pub fn create_backup(&self, database: &Database) -> Result<Backup> {
        let file_name = format!("{}.{BACKUP_EXTENSION}", append_timestamp(database.get_name()));
        let path = create_subdirectory(&self.data_directory, BACKUPS_DIRECTORY)?.join(file_name);
        database.back_up(&path)?;
        Ok(read_backup_metadata(&path)?)
    }

    /// Returns the backups in order of file name.
    pub fn list_backups(&self) -> Result<Vec<Backup>> {
        let mut backups = Vec::new();
        for directory_entry in fs::read_dir(create_subdirectory(&self.data_directory, BACKUPS_DIRECTORY)?)? {
            let path = directory_entry?.path();
            if path.extension().is_some_and(|extension| extension == BACKUP_EXTENSION) {
                backups.push(read_backup_metadata(&path)?);
            }
        }
        backups.sort_by(|left, right| left.file.cmp(&right.file));
        Ok(backups)
    }

    /// Only a listed file is accepted, so that `backup_file` cannot lead out of the `backups` directory.
    fn find_backup_path(&self, backup_file: &str) -> Result<PathBuf> {
        if !self.list_backups()?.iter().any(|backup| backup.file == backup_file) {
            return Err(Error::new_not_found(format!(
                "there is no backup '{backup_file}' in the server's '{BACKUPS_DIRECTORY}' directory"
            )));
        }
        Ok(self.data_directory.join(BACKUPS_DIRECTORY).join(backup_file))
    }

    /// Closes the databases in parallel, because each waits for its batches in flight.
    pub fn close(&self) {
        std::thread::scope(|scope| {
            for entry in self.list_entries() {
                if let Ok(database) = entry.database {
                    scope.spawn(move || database.close());
                }
            }
        });
    }

    fn get_database_directory(&self, name: &str) -> PathBuf {
        self.data_directory.join(DATABASES_DIRECTORY).join(name)
    }
}

fn is_valid_name(name: &str) -> bool {
    let is_allowed_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.') && name.bytes().all(is_allowed_byte)
}

fn has_database_file(directory: &Path) -> bool {
    directory.join(Database::FILE_NAME).exists()
}

fn lock_directory(directory: &Path) -> io::Result<File> {
    let file = File::open(directory)?;
    file.try_lock()
        .map_err(|_| io::Error::other("another server is using it"))?;
    Ok(file)
}

fn create_subdirectory(data_directory: &Path, name: &str) -> io::Result<PathBuf> {
    let path = data_directory.join(name);
    create_private_directory(&path)?;
    Ok(path)
}

fn append_timestamp(name: &str) -> String {
    format!("{name}-{}", Utc::now().format("%Y%m%dT%H%M%S%.3fZ"))
}

fn read_backup_metadata(path: &Path) -> io::Result<Backup> {
    let metadata = path.metadata()?;
    Ok(Backup {
        file: path.file_name().unwrap_or_default().to_string_lossy().into(),
        bytes: metadata.len(),
        made_at: metadata.modified()?.into(),
    })
}
