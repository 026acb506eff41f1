//! The state that a job shares with its threads.

use std::sync::Arc;

use docflume_connector::{BatchBudget, ConnectorContext, ShutdownSignal};
use docflume_script::Script;
use parking_lot::Mutex;

use crate::batch_buffer::BatchBuffer;
use crate::config::PipelineConfig;
use crate::error::Result;
use crate::monitor::Monitor;

pub struct JobState {
    pub config: PipelineConfig,
    pub monitor: Arc<Monitor>,
    pub shutdown: ShutdownSignal,
    compiled_script: Mutex<Option<Arc<Script>>>,
    /// The buffer of the current attempt.
    buffer: Mutex<Option<Arc<BatchBuffer>>>,
}

impl JobState {
    pub fn new(config: PipelineConfig, monitor: Arc<Monitor>) -> Self {
        Self {
            config,
            monitor,
            shutdown: ShutdownSignal::default(),
            compiled_script: Mutex::default(),
            buffer: Mutex::default(),
        }
    }

    /// Compiles the script on first use. Returns `None` if the plan has no JavaScript.
    pub fn get_script(&self) -> Result<Option<Arc<Script>>> {
        let mut compiled_script = self.compiled_script.lock();
        if compiled_script.is_none() {
            *compiled_script = self.config.compile_script()?.map(Arc::new);
        }
        Ok(compiled_script.clone())
    }

    pub fn resolve_context(&self) -> Result<ConnectorContext> {
        Ok(self.config.resolve_context(self.get_script()?.as_deref()))
    }

    /// Creates the buffer of a new attempt. Only a later [`JobState::request_shutdown`] closes it, so the caller must
    /// check `shutdown` afterwards.
    pub fn create_buffer(&self, budget: BatchBudget) -> Arc<BatchBuffer> {
        let buffer = Arc::new(BatchBuffer::new(self.config.context.plan.batch_limits, budget));
        *self.buffer.lock() = Some(buffer.clone());
        buffer
    }

    /// Wakes the job's threads wherever they are waiting.
    pub fn request_shutdown(&self) {
        self.shutdown.request_shutdown();
        if let Some(buffer) = self.buffer.lock().as_ref() {
            buffer.close(Ok(()));
        }
    }
}
