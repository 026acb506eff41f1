//! Delivers the batches of one attempt to a destination, and turns the items that fail or must wait into dead letters.

use std::time::{Duration, Instant};

use docflume_api::{Diagnostic, ErrorCode, ErrorPolicy};
use docflume_connector::{ConnectorError, Endpoint, Item, Record, Rejection, ScriptPlan};

use crate::awaited_topics::AwaitedTopics;
use crate::batch_buffer::BatchBuffer;
use crate::batch_sizer::BatchSizer;
use crate::committer::{CommitOutcome, Committer};
use crate::durable_store::DurableStore;
use crate::error::Result;
use crate::job_state::JobState;
use crate::key_order::KeyOrder;
use crate::progress::build_progress;
use crate::work_item::WorkItem;

/// The interval between checks for new topics and grants, and for dead letters that have been removed.
pub const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

pub struct Deliverer<'a, 'store> {
    job: &'a JobState,
    plan: &'a ScriptPlan,
    buffer: &'a BatchBuffer,
    committer: Committer<'a, 'store>,
    awaited_topics: AwaitedTopics<'a>,
    key_order: KeyOrder<'a>,
}

impl<'a, 'store> Deliverer<'a, 'store> {
    pub fn open(
        store: &'a DurableStore,
        job: &'a JobState,
        buffer: &'a BatchBuffer,
        committer: Committer<'a, 'store>,
    ) -> Result<Self> {
        let cursor_id = job.config.cursor_id;
        let plan = &job.config.context.plan;
        let mut deliverer = Self {
            job,
            plan,
            buffer,
            committer,
            awaited_topics: AwaitedTopics::new(store, cursor_id, plan.reads_every_version, &job.monitor),
            key_order: KeyOrder::new(store, cursor_id, plan),
        };
        if plan.output == Endpoint::Kafka {
            deliverer.awaited_topics.load_topics()?;
        }
        deliverer.load_key_order()?;
        Ok(deliverer)
    }

    /// Delivers the reader's batches, in the parts that `batch_sizer` selects. It returns after it has queued retries,
    /// because they must precede the items that the reader has read ahead.
    pub fn deliver_batches(&mut self, batch_sizer: &mut BatchSizer) -> Result<()> {
        // If key order has just been turned off, nothing else keeps a new version behind a held one.
        if self.key_order.release_held_versions()? {
            return Ok(());
        }
        let batch_timeout = self.committer.destination.get_batch_timeout();
        let mut last_recheck = Instant::now();
        while let Some(mut batch) = self.buffer.take_batch(RECHECK_INTERVAL)? {
            let mut remaining_items = batch.items.as_mut_slice();
            while !remaining_items.is_empty() {
                if self.job.shutdown.is_requested() {
                    return Ok(());
                }
                let part = batch_sizer.select_part(remaining_items, batch_timeout);
                let (items, later_items) = remaining_items.split_at_mut(part.item_count);
                let started_at = Instant::now();
                let result = self.deliver_items(items);
                batch_sizer.record_delivery(part, started_at.elapsed(), result.is_ok());
                result?;
                self.awaited_topics.record_dead_letters(items);
                remaining_items = later_items;
            }
            self.buffer.recycle_batch(batch);

            let is_recheck_due = last_recheck.elapsed() >= RECHECK_INTERVAL;
            if (is_recheck_due || self.key_order.has_resolved_entry()) && self.key_order.release_held_versions()? {
                return Ok(());
            }
            if is_recheck_due {
                match self.recheck_destination() {
                    Ok(true) => return Ok(()),
                    Ok(false) => {}
                    // The next batch reports an outage, and the next interval repeats the check.
                    Err(error) => tracing::debug!(%error, "cannot recheck grants and topics"),
                }
                last_recheck = Instant::now();
            }
        }
        Ok(())
    }

    /// Detects new grants and topics, which no batch would reveal while the task is idle. Returns whether it has queued
    /// retries.
    fn recheck_destination(&mut self) -> Result<bool> {
        self.committer.destination.refresh_downgrade_reason()?;
        self.report_downgrade_reason();
        self.awaited_topics.retry_available_topics(self.committer.destination)
    }

    /// Commits and confirms `items` as one batch. If the error policy stops at a bad record, it delivers the items
    /// before that record, and then fails.
    fn deliver_items(&mut self, mut items: &mut [WorkItem]) -> Result<()> {
        let mut bad_record_error = None;
        let committed_batch = loop {
            self.awaited_topics.hold_items(items);
            if let Some((index, error)) = self.find_bad_record(items) {
                items = &mut items[..index];
                bad_record_error = Some(error);
            }
            match self.try_commit(items)? {
                CommitOutcome::Committed(batch) => break batch,
                CommitOutcome::Rejected(rejections) => self.apply_rejections(items, rejections)?,
            }
        };
        if !items.is_empty() {
            self.report_downgrade_reason();
            self.job.monitor.record_delivery(items);
        }
        self.committer.confirm_batch(committed_batch)?;
        if bad_record_error.is_some() || self.changes_dead_letters(items) || self.buffer.is_empty() {
            self.committer.wait_for_confirmation()?;
        }
        match bad_record_error {
            Some(error) => Err(error.into()),
            None => Ok(()),
        }
    }

    fn try_commit(&mut self, items: &mut [WorkItem]) -> Result<CommitOutcome> {
        let key_order_updates = self.key_order.hold_items(items)?;
        let mut progress = build_progress(items, &self.plan.queues)?;
        progress.records.positions.extend(key_order_updates);
        let batch: Vec<&Item> = items.iter().map(|work_item| &work_item.item).collect();
        self.committer.commit_batch(&batch, progress)
    }

    /// If so, the confirmation must be durable before `awaited_topics` or `key_order` reads from the store.
    fn changes_dead_letters(&self, items: &[WorkItem]) -> bool {
        self.key_order.has_resolved_entry() || items.iter().any(|work_item| work_item.error.is_some())
    }

    fn report_downgrade_reason(&self) {
        let reason = self.committer.destination.get_downgrade_reason();
        self.job.monitor.set_downgrade_reason(reason);
    }

    /// Also reverts the changes that the rejected batch has made to `key_order`.
    fn apply_rejections(&mut self, items: &mut [WorkItem], rejections: Vec<Rejection>) -> Result<()> {
        for rejection in rejections {
            items[rejection.item_index].set_error(rejection.reason);
        }
        self.load_key_order()
    }

    fn load_key_order(&mut self) -> Result<()> {
        if self.plan.input == Endpoint::Documents {
            self.key_order.load_entries()?;
        }
        Ok(())
    }

    /// Returns the index of the first bad record and the error that it causes, unless the error policy parks bad
    /// records. A placeholder for missing input always becomes a dead letter, because nothing could repair it.
    fn find_bad_record(&self, items: &[WorkItem]) -> Option<(usize, ConnectorError)> {
        let build_error = match self.plan.error_policy {
            ErrorPolicy::Park => return None,
            ErrorPolicy::Retry => ConnectorError::from_transient,
            ErrorPolicy::Stop => ConnectorError::Fatal,
        };
        for (index, WorkItem { item, error, .. }) in items.iter().enumerate() {
            if let Some(reason) = error
                && item.position_update.is_some()
                && !item.record.as_deref().is_some_and(Record::is_missing_input)
            {
                let message = format!("the record {} is invalid: {reason}", item.id);
                return Some((index, build_error(Diagnostic::new(ErrorCode::BadRecord, message))));
            }
        }
        None
    }
}
