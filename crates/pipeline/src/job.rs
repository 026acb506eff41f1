//! One script of one task, whether it is running or not.

use std::sync::Arc;
use std::thread::JoinHandle;

use docflume_api::{Diagnostic, ErrorCode, ScriptStatus, Tier};
use docflume_connector::{ConnectorContext, ConnectorRegistry};
use docflume_script::Script;
use docflume_store::Snapshot;
use parking_lot::Mutex;

use crate::config::PipelineConfig;
use crate::durable_store::DurableStore;
use crate::error::Result;
use crate::job_state::JobState;
use crate::monitor::Monitor;
use crate::runner::Runner;

pub struct Job {
    state: Arc<JobState>,
    /// `None` if the job is disabled or has been stopped.
    runner_thread: Mutex<Option<JoinHandle<()>>>,
}

impl Job {
    /// Starts the runner thread if `config` is enabled. `monitor` is that of the job that this one replaces, if any.
    pub fn start(
        config: PipelineConfig,
        monitor: Arc<Monitor>,
        store: Arc<DurableStore>,
        registry: Arc<ConnectorRegistry>,
    ) -> Self {
        monitor.record_restart();
        let state = Arc::new(JobState::new(config, monitor));
        let mut runner_thread = None;
        if state.config.is_enabled {
            match spawn_runner(state.clone(), store, registry) {
                Ok(thread) => runner_thread = Some(thread),
                Err(error) => {
                    let message = format!("cannot start the runner thread: {error}");
                    state
                        .monitor
                        .record_fatal_error(Diagnostic::new(ErrorCode::Io, message));
                }
            }
        }
        Self {
            state,
            runner_thread: Mutex::new(runner_thread),
        }
    }

    /// Stops `jobs` concurrently, and returns once all of their threads have ended.
    pub fn stop_all(jobs: &[Arc<Self>]) {
        for job in jobs {
            job.state.request_shutdown();
        }
        for job in jobs {
            let runner_thread = job.runner_thread.lock().take();
            if let Some(thread) = runner_thread {
                // The panic hook has already logged a panic of the thread.
                let _ = thread.join();
            }
        }
    }

    /// Whether the job is enabled but has no runner thread, so that it must be replaced to run again.
    pub fn is_stopped(&self) -> bool {
        self.state.config.is_enabled && self.runner_thread.lock().is_none()
    }

    pub fn get_config(&self) -> &PipelineConfig {
        &self.state.config
    }

    pub fn get_monitor(&self) -> &Arc<Monitor> {
        &self.state.monitor
    }

    /// Returns `None` if the plan has no JavaScript.
    pub fn get_script(&self) -> Result<Option<Arc<Script>>> {
        self.state.get_script()
    }

    pub fn resolve_context(&self) -> Result<ConnectorContext> {
        self.state.resolve_context()
    }

    pub fn get_status(&self, snapshot: &Snapshot) -> Result<ScriptStatus> {
        let (tier, tier_reason) = self.describe_tier();
        let backlog = snapshot.get_backlog(self.state.config.cursor_id)?;
        let status = self.state.monitor.get_status(&self.state.config, &backlog);
        Ok(ScriptStatus {
            tier,
            tier_reason,
            ..status
        })
    }

    /// Returns the tier of the script, and the reason if that is Boa.
    fn describe_tier(&self) -> (Option<Tier>, Option<String>) {
        match self.get_script() {
            Ok(None) => (None, None),
            Ok(Some(script)) => match script.get_tier() {
                docflume_script::Tier::Native => (Some(Tier::Native), None),
                docflume_script::Tier::Boa { reason } => (Some(Tier::Boa), Some(reason)),
            },
            Err(error) => (Some(Tier::Boa), Some(error.to_string())),
        }
    }
}

fn spawn_runner(
    job: Arc<JobState>,
    store: Arc<DurableStore>,
    registry: Arc<ConnectorRegistry>,
) -> std::io::Result<JoinHandle<()>> {
    std::thread::Builder::new().name("task-runner".into()).spawn(move || {
        let ConnectorContext {
            database_name,
            task_name,
            plan,
            ..
        } = &job.config.context;
        let _span =
            tracing::warn_span!("task", database = database_name, task = task_name, script = plan.name).entered();
        Runner {
            store: &store,
            registry: &registry,
            job: &job,
        }
        .run();
    })
}
