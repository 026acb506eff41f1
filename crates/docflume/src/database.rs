//! An open database: its documents, and the jobs that follow its definitions.

use std::path::Path;
use std::sync::Arc;

use docflume_api::Retention;
use docflume_connector::ConnectorRegistry;
use docflume_pipeline::{CommitHandle, DurableStore, PipelineConfig};
use docflume_store::{Command, CursorId, Document, Operation, WriteResult, create_private_directory};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::bulk_insert::BulkInsert;
use crate::definitions::Definitions;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::planner::{Planner, build_store_configuration};
use crate::scheduler::Scheduler;
use crate::snapshot::Snapshot;

/// Documents, and the tasks that publish them. It can be shared between threads. Dropping it stops its tasks.
pub struct Database {
    name: String,
    pub(crate) store: Arc<DurableStore>,
    pub(crate) registry: Arc<ConnectorRegistry>,
    pub(crate) scheduler: Scheduler,
    /// Held while the definitions change, and while jobs are stopped or started.
    pub(crate) change_lock: Mutex<()>,
}

impl Database {
    /// The name of the file in a database's directory.
    pub const FILE_NAME: &str = "data.docflume";

    /// Opens or creates the database in `directory`, and starts its tasks. The database is named after `directory`.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(directory, Options::default())
    }

    /// Like [`Database::open`], with the resources of this machine that tasks may use.
    pub fn open_with(directory: impl AsRef<Path>, options: Options) -> Result<Self> {
        let directory = directory.as_ref();
        let max_retained_bytes = options.max_retained_bytes;
        let registry = Arc::new(options.build_registry(directory)?);
        Self::open_with_registry(directory, registry, max_retained_bytes)
    }

    /// Like [`Database::open`], with connectors that several databases share. For `max_retained_bytes`, see
    /// [`Options::max_retained_bytes`].
    pub fn open_with_registry(
        directory: &Path,
        registry: Arc<ConnectorRegistry>,
        max_retained_bytes: u64,
    ) -> Result<Self> {
        let convert_error = |error| Error::Io(format!("cannot use the directory {}: {error}", directory.display()));
        create_private_directory(directory).map_err(convert_error)?;
        let directory = directory.canonicalize().map_err(convert_error)?;
        let name = directory.file_name().unwrap_or_default().to_string_lossy();
        let store = DurableStore::open(&directory.join(Self::FILE_NAME), max_retained_bytes)?;
        Self::from_store(&name, store, registry)
    }

    /// Starts the tasks of an open `store`, which may be on any storage backend.
    pub fn from_store(name: &str, store: DurableStore, registry: Arc<ConnectorRegistry>) -> Result<Self> {
        let store = Arc::new(store);
        let scheduler = Scheduler::new(store.clone(), registry.clone());
        let database = Self {
            name: name.into(),
            store,
            registry,
            scheduler,
            change_lock: Mutex::default(),
        };
        database.scheduler.start_jobs(database.load_configs()?);
        Ok(database)
    }

    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// Returns the random id that the database got when it was created.
    pub fn get_id(&self) -> Uuid {
        self.store.get_database_id()
    }

    /// Stores the JSON object `json`, and returns once it is durable.
    pub fn put(&self, id: &str, json: &str) -> Result<WriteResult> {
        self.write_one(Operation::put(id, json)?)
    }

    pub fn get(&self, id: &str) -> Result<Option<Document>> {
        self.take_snapshot()?.get_document(id)
    }

    /// Returns whether the document existed.
    pub fn delete(&self, id: &str) -> Result<bool> {
        Ok(self.write_one(Operation::delete(id))?.get_change_vector().is_some())
    }

    /// Applies all of `operations` or none. Call `wait` on the result, or await it.
    pub fn write(&self, operations: Vec<Operation>) -> CommitHandle<Vec<WriteResult>> {
        self.store.write(operations)
    }

    /// Like [`Database::write`], but safe to repeat after an unclear failure: within one hour, a call with the
    /// `request_id` of a successful call changes nothing and returns that call's results. It fails if `operations`
    /// differ. `request_id` has 1 to 128 bytes.
    pub fn write_once(
        &self,
        request_id: impl Into<String>,
        operations: Vec<Operation>,
    ) -> CommitHandle<Vec<WriteResult>> {
        self.store.write_once(request_id.into(), operations)
    }

    pub fn start_bulk_insert(&self) -> BulkInsert<'_> {
        BulkInsert::new(&self.store)
    }

    /// A snapshot serves scans, and reads of several documents at one moment.
    pub fn take_snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot(self.store.take_snapshot()?))
    }

    /// Returns the size of the replaced versions that are kept for the scripts, and its limit.
    pub fn get_retention(&self) -> Result<Retention> {
        self.read_retention(&self.store.take_snapshot()?)
    }

    pub(crate) fn read_retention(&self, snapshot: &docflume_store::Snapshot) -> Result<Retention> {
        Ok(Retention {
            retained_bytes: snapshot.get_retained_bytes()?,
            max_retained_bytes: self.store.get_max_retained_bytes(),
        })
    }

    /// Stops the tasks, after a grace period for batches in flight, and releases the file.
    pub fn close(&self) {
        let _change_guard = self.change_lock.lock();
        self.scheduler.remove_all_jobs();
        self.store.close();
    }

    fn write_one(&self, operation: Operation) -> Result<WriteResult> {
        Ok(self.store.write_and_wait(vec![operation])?.remove(0))
    }

    pub(crate) fn get_planner(&self) -> Planner<'_> {
        Planner {
            registry: &self.registry,
            database_name: &self.name,
        }
    }

    pub(crate) fn load_definitions(&self) -> Result<Definitions> {
        Definitions::load(&self.store, &self.store.take_snapshot()?, &self.name)
    }

    pub(crate) fn load_configs(&self) -> Result<Vec<PipelineConfig>> {
        self.get_planner().plan_all_tasks(&self.load_definitions()?)
    }

    /// Applies `change` to the definitions, stores them, and replaces the affected jobs. `change` must not use the
    /// network, because other changes wait for it.
    pub(crate) fn change_definitions<T>(&self, change: impl FnOnce(&mut Definitions) -> Result<T>) -> Result<T> {
        let change_result = self.commit_change(change)?;
        // The change is stored even if this fails, and later commits continue the cleanup.
        if let Err(error) = self.store.finish_cleanup() {
            tracing::warn!(%error, "the cleanup after a change of tasks was interrupted");
        }
        Ok(change_result)
    }

    fn commit_change<T>(&self, change: impl FnOnce(&mut Definitions) -> Result<T>) -> Result<T> {
        let _change_guard = self.change_lock.lock();
        let mut definitions = self.load_definitions()?;
        let previous_configs = self.get_planner().plan_all_tasks(&definitions)?;
        definitions.revision += 1;
        let change_result = change(&mut definitions)?;
        let next_configs = self.get_planner().plan_all_tasks(&definitions)?;
        let configuration = build_store_configuration(&definitions, &previous_configs, &next_configs)?;

        // The jobs stop before the commit, so that no batch of an old script is confirmed on a cursor that has been
        // reset.
        self.scheduler.stop_jobs(|job| !next_configs.contains(job.get_config()));
        // Saving or enabling a task restarts its halted scripts.
        let changed_cursor_ids = list_changed_cursor_ids(&definitions);
        self.scheduler
            .stop_jobs(|job| job.get_monitor().is_halted() && changed_cursor_ids.contains(&job.get_config().cursor_id));
        let commit_result = self.store.submit(Command::Configure(configuration)).wait();

        // A failed commit may still have been stored, so the jobs follow the definitions that are read back.
        let expected_configs = if commit_result.is_ok() {
            next_configs
        } else {
            previous_configs
        };
        let stored_configs = self.load_configs().unwrap_or(expected_configs);
        self.scheduler
            .stop_jobs(|job| !stored_configs.contains(job.get_config()));
        self.scheduler.start_jobs(stored_configs);
        commit_result?;
        Ok(change_result)
    }

    /// Runs `operation` while the job of `cursor_id` neither reads nor delivers.
    pub(crate) fn run_with_job_paused<T>(&self, cursor_id: CursorId, operation: impl FnOnce() -> T) -> T {
        let _change_guard = self.change_lock.lock();
        self.scheduler
            .stop_jobs(|job| job.get_config().cursor_id == cursor_id && !job.get_monitor().is_halted());
        let result = operation();
        self.scheduler.restart_stopped_jobs();
        result
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.close();
    }
}

/// Returns the cursors of the tasks that have changed in the latest revision of `definitions`.
fn list_changed_cursor_ids(definitions: &Definitions) -> Vec<CursorId> {
    let changed_tasks = definitions
        .tasks
        .iter()
        .filter(|task| task.revision == definitions.revision);
    changed_tasks
        .flat_map(|task| &task.scripts)
        .map(|script| script.cursor_id)
        .collect()
}
