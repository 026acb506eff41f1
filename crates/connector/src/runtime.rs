//! Runs the asynchronous client libraries of connectors from their blocking threads.

use std::io;
use std::sync::{Arc, OnceLock};

use docflume_api::ErrorCode;
use tokio::runtime::{Builder, Runtime};

use crate::error::ConnectorError;
use crate::shutdown::ShutdownSignal;

/// Its clones share one set of threads, which start on first use and end when the last clone is dropped.
#[derive(Clone, Default)]
pub struct ConnectorRuntime {
    runtime: Arc<LazyRuntime>,
    shutdown: ShutdownSignal,
}

#[derive(Default)]
struct LazyRuntime(OnceLock<io::Result<Runtime>>);

impl ConnectorRuntime {
    /// Returns a clone whose futures are cancelled by `shutdown`.
    pub fn with_shutdown(&self, shutdown: ShutdownSignal) -> Self {
        Self {
            runtime: self.runtime.clone(),
            shutdown,
        }
    }

    pub fn get_shutdown(&self) -> &ShutdownSignal {
        &self.shutdown
    }

    /// Runs `future` to completion. Fails with [`ConnectorError::Cancelled`] if the grace period of a shutdown expires
    /// first.
    pub fn block_on<T: Send>(&self, future: impl Future<Output = T> + Send) -> Result<T, ConnectorError> {
        self.runtime.get_or_start()?.block_on(async {
            tokio::select! {
                output = future => Ok(output),
                () = self.shutdown.wait_for_deadline() => Err(ConnectorError::Cancelled),
            }
        })
    }
}

impl LazyRuntime {
    fn get_or_start(&self) -> Result<&Runtime, ConnectorError> {
        let start_runtime = || {
            Builder::new_multi_thread()
                .thread_name("connector")
                .enable_all()
                .build()
        };
        self.0.get_or_init(start_runtime).as_ref().map_err(|error| {
            ConnectorError::new_transient(ErrorCode::Io, format!("cannot start the connector runtime: {error}"))
        })
    }
}

impl Drop for LazyRuntime {
    /// Dropping a `Runtime` blocks, and therefore panics if an asynchronous task drops the database.
    fn drop(&mut self) {
        if let Some(Ok(runtime)) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::task::JoinHandle;

    use super::*;

    fn spawn_pending_task(runtime: &ConnectorRuntime) -> JoinHandle<()> {
        runtime.runtime.get_or_start().unwrap().spawn(pending())
    }

    #[test]
    fn block_on_cancels_a_future_only_after_the_grace_period() {
        let shutdown = ShutdownSignal::default();
        let runtime = ConnectorRuntime::default().with_shutdown(shutdown.clone());
        shutdown.request_shutdown();
        assert_eq!(runtime.block_on(tokio::task::yield_now()), Ok(()));
        assert_eq!(runtime.block_on(pending::<()>()), Err(ConnectorError::Cancelled));
        assert!(shutdown.is_grace_period_expired());
    }

    #[test]
    fn drop_in_an_asynchronous_context_cancels_only_the_tasks_of_that_runtime() {
        let dropped_runtime = ConnectorRuntime::default();
        let kept_runtime = ConnectorRuntime::default();
        let cancelled_task = spawn_pending_task(&dropped_runtime);
        let kept_task = spawn_pending_task(&kept_runtime);
        kept_runtime.block_on(async { drop(dropped_runtime) }).unwrap();
        let join_result = kept_runtime.block_on(cancelled_task).unwrap();
        assert!(join_result.unwrap_err().is_cancelled());
        assert!(!kept_task.is_finished());
    }
}
