//! Backup, restore, snapshot installation and compaction.

use std::path::Path;

use docflume_api::{Compaction, Diagnostic, ErrorCode};
use docflume_pipeline::{DurableStore, PipelineConfig};
use docflume_store::{Command, Error as StoreError, TemporaryDirectory};

use crate::database::Database;
use crate::definitions::Definitions;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::planner::{Planner, build_store_configuration};

impl Database {
    /// Writes the current documents, tasks and positions to the new file `path`. Writes and tasks continue meanwhile.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        Ok(self.store.get_store().back_up(path)?)
    }

    /// Creates a database in the new `directory` from the file `backup_path`, and opens it. Its tasks are disabled,
    /// because the original database may still be running them.
    pub fn restore(backup_path: impl AsRef<Path>, directory: impl AsRef<Path>) -> Result<Self> {
        Self::restore_directory(backup_path.as_ref(), directory.as_ref())?;
        Self::open(directory)
    }

    /// Like [`Database::restore`], but does not open the database.
    pub fn restore_directory(backup_path: &Path, directory: &Path) -> Result<()> {
        create_from_backup(backup_path, directory).map_err(|error| {
            let (backup_path, directory) = (backup_path.display(), directory.display());
            add_backup_context(
                &error,
                &format!("cannot restore the backup file {backup_path} to {directory}"),
            )
        })
    }

    /// Replaces the documents, tasks, positions and id of this database with those of the backup file `backup_path`.
    /// Tasks that were enabled in the backup run. A crash or a failure leaves either the old contents or the new.
    pub fn install_snapshot(&self, backup_path: &Path) -> Result<()> {
        let (source, source_configs) = self.open_snapshot_source(backup_path).map_err(|error| {
            add_backup_context(
                &error,
                &format!("cannot install the backup file {}", backup_path.display()),
            )
        })?;
        let source_snapshot = source.take_snapshot()?;
        let _change_guard = self.change_lock.lock();
        let previous_configs = self.load_configs()?;
        self.scheduler.stop_jobs(|_| true);
        // No command of a stopped job may be applied to the new contents.
        let install_result = self
            .store
            .flush()
            .and_then(|()| self.store.install_snapshot(&source_snapshot));
        if install_result.is_ok() {
            // The same cursor id may now belong to another script, which must not inherit the status of the old one.
            self.scheduler.remove_all_jobs();
        }
        // A failed commit may still have been stored, so the jobs follow the definitions that are read back.
        let expected_configs = if install_result.is_ok() {
            source_configs
        } else {
            previous_configs
        };
        self.scheduler
            .start_jobs(self.load_configs().unwrap_or(expected_configs));
        Ok(install_result?)
    }

    /// Opens `backup_path`, and plans its tasks for this database.
    fn open_snapshot_source(&self, backup_path: &Path) -> Result<(DurableStore, Vec<PipelineConfig>)> {
        let source = DurableStore::open_backup(backup_path)?;
        let definitions = Definitions::load(&source, &source.take_snapshot()?, self.get_name())?;
        Ok((source, self.get_planner().plan_all_tasks(&definitions)?))
    }

    /// Returns unused space to the file system. Reads and writes wait until it has finished.
    pub fn compact(&self) -> Result<Compaction> {
        let bytes_before = self.get_file_bytes()?;
        self.store.compact()?;
        Ok(Compaction {
            bytes_before,
            bytes_after: self.get_file_bytes()?,
        })
    }

    /// Returns the total size of the data file and its write-ahead log.
    pub fn get_file_bytes(&self) -> Result<u64> {
        Ok(self.store.get_file_bytes()?)
    }
}

/// Prefixes `error` with `context`, and attributes corruption to the backup file instead of the database.
fn add_backup_context(error: &Error, context: &str) -> Error {
    match error {
        Error::Store(StoreError::Corrupted(cause)) => {
            let message = format!("{context}: the backup file is corrupted ({cause})");
            Diagnostic::new(ErrorCode::Corrupted, message).into()
        }
        Error::Store(StoreError::NewerFormat(_)) | Error::Invalid(_) => {
            Diagnostic::new(error.to_diagnostic().code, format!("{context}: {error}")).into()
        }
        _ => Error::Io(format!("{context}: {error}")),
    }
}

fn create_from_backup(backup_path: &Path, directory: &Path) -> Result<()> {
    let convert_error = |error: std::io::Error| Error::Io(error.to_string());
    let temporary_directory = TemporaryDirectory::create_beside(directory).map_err(convert_error)?;
    let store = DurableStore::restore_backup(backup_path, &temporary_directory.get_path().join(Database::FILE_NAME))?;
    disable_all_tasks(store, directory)?;
    temporary_directory.persist(directory).map_err(convert_error)
}

/// Closes `store`, which is to be moved to `directory`.
fn disable_all_tasks(store: DurableStore, directory: &Path) -> Result<()> {
    let database_name = &directory.file_name().unwrap_or_default().to_string_lossy();
    let mut definitions = Definitions::load(&store, &store.take_snapshot()?, database_name)?;
    for task in &mut definitions.tasks {
        task.definition.set_disabled(true);
    }
    let registry = &Options::default().build_registry(directory)?;
    let configs = Planner {
        registry,
        database_name,
    }
    .plan_all_tasks(&definitions)?;
    let configuration = build_store_configuration(&definitions, &[], &configs)?;
    store.submit(Command::Configure(configuration)).wait()?;
    Ok(())
}
