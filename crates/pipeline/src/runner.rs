//! Connects one script to its input and output, and retries after errors. Every task type runs on this loop.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use docflume_api::ErrorCode;
use docflume_connector::{ConnectorContext, ConnectorError, ConnectorRegistry, Destination, Endpoint, Source};
use docflume_script::Script;
use docflume_store::{Command, CursorId, Lease, RecordProgress};

use crate::batch_buffer::BatchBuffer;
use crate::batch_sizer::BatchSizer;
use crate::change_reader::ChangeReader;
use crate::committer::Committer;
use crate::converter::Converter;
use crate::cursor_owner::CursorOwner;
use crate::deliverer::{Deliverer, RECHECK_INTERVAL};
use crate::durable_store::DurableStore;
use crate::error::{PipelineError, Result, RetryPolicy};
use crate::ingester::Ingester;
use crate::job_state::JobState;
use crate::position_tracker::PositionTracker;
use crate::progress::build_progress;
use crate::record_reader::RecordReader;
use crate::recovery::start_destination;
use crate::transformer::Transformer;
use crate::work_item::{WorkItem, count_inputs};

pub struct Runner<'a> {
    pub store: &'a DurableStore,
    pub registry: &'a ConnectorRegistry,
    pub job: &'a JobState,
}

/// The state that outlives a failed attempt.
#[derive(Default)]
struct DeliveryState<'a> {
    /// `None` until the cursor is claimed. It is claimed only once, so that a deposed runner cannot take it back.
    owner: Option<CursorOwner<'a>>,
    /// `None` until it is opened, and always if the output is documents.
    destination: Option<Box<dyn Destination>>,
    batch_sizer: BatchSizer,
}

impl<'a> Runner<'a> {
    /// Returns after a shutdown request, or after an error that is not retried.
    pub fn run(self) {
        let monitor = &self.job.monitor;
        let mut delivery = DeliveryState::default();
        while !self.job.shutdown.is_requested() && !monitor.is_halted() {
            let mut retry_delay = None;
            if let Err(error) = catch_panic(|| self.run_attempt(&mut delivery)) {
                match error.get_retry_policy() {
                    RetryPolicy::Immediate => {}
                    RetryPolicy::Backoff => retry_delay = Some(monitor.record_failure(error.into_diagnostic(), None)),
                    RetryPolicy::After(delay) => {
                        retry_delay = Some(monitor.record_failure(error.into_diagnostic(), Some(delay)));
                    }
                    RetryPolicy::Never => monitor.record_fatal_error(error.into_diagnostic()),
                }
            }
            monitor.record_attempt_end();
            if let Some(destination) = &mut delivery.destination {
                destination.disconnect();
            }
            if let Some(delay) = retry_delay {
                self.job.shutdown.sleep(delay);
            }
        }
        self.store.get_store().unwatch_cursor(self.get_cursor_id());
    }

    fn get_cursor_id(&self) -> CursorId {
        self.job.config.cursor_id
    }

    /// Connects, and delivers batches until an error or a shutdown request.
    fn run_attempt(&self, delivery: &mut DeliveryState<'a>) -> Result<()> {
        let owner = match &mut delivery.owner {
            Some(owner) => owner,
            unclaimed => unclaimed.insert(CursorOwner::claim_cursor(self.store, self.get_cursor_id())?),
        };
        while self.store.take_snapshot()?.has_stale_rows(self.get_cursor_id())? {
            if self.job.shutdown.is_requested() {
                return Ok(());
            }
            self.store.submit(Command::ContinueCleanup).wait()?;
        }
        // The plan of a task whose connector is not in the build is a placeholder, which must not run.
        self.registry.get_connector(self.job.config.context.task_type)?;
        let context = &self.job.resolve_context()?;
        if delivery.destination.is_none() {
            delivery.destination = self.open_destination(context)?;
        }
        let replay = match delivery.destination.as_deref_mut() {
            Some(destination) => self.connect_destination(destination, owner, context)?,
            None => None,
        };
        let buffer = self.job.create_buffer(self.registry.get_batch_budget().clone());
        if self.job.shutdown.is_requested() {
            return Ok(());
        }
        std::thread::scope(|scope| {
            let _close_guard = CloseOnDrop(&buffer);
            let run_reader = || buffer.close(catch_panic(|| self.run_reader(context, &buffer, replay.as_ref())));
            std::thread::Builder::new()
                .name("task-reader".into())
                .spawn_scoped(scope, run_reader)
                .map_err(|error| {
                    ConnectorError::new_transient(ErrorCode::Io, format!("cannot start the reader thread: {error}"))
                })?;
            let Some(destination) = delivery.destination.as_deref_mut() else {
                return self.ingest_batches(&buffer, owner.lease);
            };
            let committer = Committer::new(destination, owner, replay.is_some());
            let mut deliverer = Deliverer::open(self.store, self.job, &buffer, committer)?;
            deliverer.deliver_batches(&mut delivery.batch_sizer)
        })
    }

    fn open_destination(&self, context: &ConnectorContext) -> Result<Option<Box<dyn Destination>>> {
        let shutdown = self.job.shutdown.clone();
        Ok(match context.plan.output {
            Endpoint::Documents => None,
            Endpoint::Kafka => Some(self.registry.get_broker().open_destination(context, shutdown)?),
            Endpoint::Connector => Some(
                self.registry
                    .get_connector(context.task_type)?
                    .open_destination(context, shutdown)?,
            ),
        })
    }

    /// Returns `None` if the input is documents.
    fn open_source(&self, context: &ConnectorContext) -> Result<Option<Box<dyn Source>>> {
        let shutdown = self.job.shutdown.clone();
        Ok(match context.plan.input {
            Endpoint::Documents => None,
            Endpoint::Kafka => Some(self.registry.get_broker().open_source(context, shutdown)?),
            Endpoint::Connector => Some(
                self.registry
                    .get_connector(context.task_type)?
                    .open_source(context, shutdown)?,
            ),
        })
    }

    /// Returns the progress of a staged batch that must be replayed.
    fn connect_destination(
        &self,
        destination: &mut dyn Destination,
        owner: &mut CursorOwner<'_>,
        context: &ConnectorContext,
    ) -> Result<Option<RecordProgress>> {
        let start_result = start_destination(destination, owner, &self.job.monitor);
        if start_result.is_err()
            && let Err(error) = self.measure_lag(owner, context)
        {
            tracing::debug!(%error, "cannot measure the lag of the source");
        }
        let replay = start_result?;
        // With changes pending, only a commit proves that an earlier error is over.
        let reads_documents = context.plan.input == Endpoint::Documents;
        if reads_documents
            && self
                .store
                .take_snapshot()?
                .get_backlog(self.get_cursor_id())?
                .pending_count
                == 0
        {
            self.job.monitor.record_delivery(&[]);
        }
        Ok(replay)
    }

    /// Reads the source once, so that the status shows the input that accumulates while the destination is unreachable.
    fn measure_lag(&self, owner: &mut CursorOwner<'_>, context: &ConnectorContext) -> Result<()> {
        if self.job.shutdown.is_requested() {
            return Ok(());
        }
        let Some(mut source) = self.open_source(context)? else {
            return Ok(());
        };
        let positions = PositionTracker::open(self.store, self.get_cursor_id())?;
        let items: Vec<WorkItem> = source
            .read_items(&positions)?
            .into_iter()
            .map(WorkItem::from_source)
            .collect();
        self.job.monitor.record_read(&items, source.get_lag());
        if context.plan.pins_start_position {
            self.store_start_position(owner, &items)?;
        }
        Ok(())
    }

    /// Confirms `items` if they are only position updates, which require no destination. Otherwise the start position
    /// would be taken at the end of the outage, and the records in between would be skipped.
    fn store_start_position(&self, owner: &mut CursorOwner<'_>, items: &[WorkItem]) -> Result<()> {
        let cursor_id = self.get_cursor_id();
        if items.is_empty() || count_inputs(items) > 0 {
            return Ok(());
        }
        if self.store.take_snapshot()?.get_staged_batch(cursor_id)?.is_some() {
            return Ok(());
        }
        let batch = owner.create_batch(None, build_progress(items, &[])?);
        let batch_id = batch.id;
        owner.stage_batch(batch).wait()?;
        owner.confirm_batch(batch_id).wait()?;
        Ok(())
    }

    /// The body of the reader thread.
    fn run_reader(
        &self,
        context: &ConnectorContext,
        buffer: &Arc<BatchBuffer>,
        replay: Option<&RecordProgress>,
    ) -> Result<()> {
        let script = self.job.get_script()?;
        let converter = Converter {
            input_format: context.plan.input_format,
            output_format: context.plan.output_format,
            codec: self.registry.open_codec(context)?,
        };
        let transformer = Transformer {
            context,
            script: script.as_deref(),
            converter,
        };
        let Some(source) = self.open_source(context)? else {
            return self.read_changes(buffer, transformer);
        };
        let mut reader = RecordReader {
            store: self.store,
            cursor_id: self.get_cursor_id(),
            buffer,
            monitor: &self.job.monitor,
            transformer,
            source,
            clock: self.registry.get_clock(),
            positions: PositionTracker::open(self.store, self.get_cursor_id())?,
            last_retry_sequence: 0,
        };
        match replay {
            Some(staged) => reader.replay_batch(staged),
            None => reader.read_records(),
        }
    }

    fn read_changes(&self, buffer: &Arc<BatchBuffer>, transformer: Transformer<'_>) -> Result<()> {
        let cursor_id = self.get_cursor_id();
        let script = &self.get_required_script()?;
        let watched_buffer = buffer.clone();
        self.store
            .get_store()
            .watch_cursor(cursor_id, move || watched_buffer.notify_unread_changes());
        buffer.notify_unread_changes();
        ChangeReader {
            store: self.store,
            cursor_id,
            buffer,
            script,
            transformer,
            open_transaction_etag: None,
        }
        .read_changes()
    }

    fn ingest_batches(&self, buffer: &BatchBuffer, lease: Lease) -> Result<()> {
        let ingester = Ingester {
            store: self.store,
            lease,
            script: &*self.get_required_script()?,
            shutdown: &self.job.shutdown,
        };
        while let Some(mut batch) = buffer.take_batch(RECHECK_INTERVAL)? {
            if batch.items.is_empty() {
                continue;
            }
            ingester.ingest_items(&mut batch.items)?;
            self.job.monitor.record_delivery(&batch.items);
            buffer.recycle_batch(batch);
        }
        Ok(())
    }

    fn get_required_script(&self) -> Result<Arc<Script>> {
        let build_error = || ConnectorError::new_fatal(ErrorCode::Internal, "a plan on documents has no script");
        Ok(self.job.get_script()?.ok_or_else(build_error)?)
    }
}

fn catch_panic(operation: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|_| {
        Err(PipelineError::Internal(
            "a thread of the script panicked; see the log".into(),
        ))
    })
}

/// Ends the reader even if the runner panics, because the thread scope waits for the reader.
struct CloseOnDrop<'a>(&'a BatchBuffer);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close(Ok(()));
    }
}
