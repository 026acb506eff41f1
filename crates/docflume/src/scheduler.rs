//! Keeps one job for each script of a database.

use std::collections::HashMap;
use std::sync::Arc;

use docflume_connector::ConnectorRegistry;
use docflume_pipeline::{DurableStore, Job, PipelineConfig};
use docflume_store::CursorId;
use parking_lot::RwLock;

/// Calls that start or stop jobs must not overlap. [`Scheduler::find_job`] does not wait for a job to stop.
pub struct Scheduler {
    store: Arc<DurableStore>,
    registry: Arc<ConnectorRegistry>,
    jobs: RwLock<HashMap<CursorId, Arc<Job>>>,
}

impl Scheduler {
    pub fn new(store: Arc<DurableStore>, registry: Arc<ConnectorRegistry>) -> Self {
        Self {
            store,
            registry,
            jobs: RwLock::default(),
        }
    }

    /// Returns `None` for a script that has been stored but whose job has not been started yet.
    pub fn find_job(&self, cursor_id: CursorId) -> Option<Arc<Job>> {
        self.jobs.read().get(&cursor_id).cloned()
    }

    /// Stopped jobs keep reporting their status until they are replaced.
    pub fn stop_jobs(&self, is_selected: impl Fn(&Job) -> bool) {
        let selected_jobs: Vec<Arc<Job>> = self
            .jobs
            .read()
            .values()
            .filter(|job| is_selected(job))
            .cloned()
            .collect();
        Job::stop_all(&selected_jobs);
    }

    /// Makes the set of jobs match `configs`. A job whose configuration is not among them must have been stopped.
    pub fn start_jobs(&self, configs: Vec<PipelineConfig>) {
        let mut jobs = self.jobs.write();
        let mut previous_jobs = std::mem::take(&mut *jobs);
        for config in configs {
            let cursor_id = config.cursor_id;
            let job = match previous_jobs.remove(&cursor_id) {
                Some(job) if *job.get_config() == config && !job.is_stopped() => job,
                replaced_job => {
                    let monitor = replaced_job.map(|job| job.get_monitor().clone()).unwrap_or_default();
                    Arc::new(Job::start(config, monitor, self.store.clone(), self.registry.clone()))
                }
            };
            jobs.insert(cursor_id, job);
        }
    }

    pub fn restart_stopped_jobs(&self) {
        let configs = self.jobs.read().values().map(|job| job.get_config().clone()).collect();
        self.start_jobs(configs);
    }

    /// Stops and removes every job.
    pub fn remove_all_jobs(&self) {
        let jobs: Vec<Arc<Job>> = self.jobs.write().drain().map(|(_, job)| job).collect();
        Job::stop_all(&jobs);
    }
}
