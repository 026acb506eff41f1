//! Reads the records of a source and the retries of dead letters, and transforms them ahead of their delivery.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use docflume_connector::{ConnectorError, Endpoint, Item, PositionUpdate, Record, RecordClock, Source};
use docflume_store::{Command, CursorId, DeadLetterPayload, RecordProgress};

use crate::batch_buffer::BatchBuffer;
use crate::durable_store::DurableStore;
use crate::error::Result;
use crate::monitor::Monitor;
use crate::position_tracker::PositionTracker;
use crate::script_input::SnapshotLoader;
use crate::transformer::Transformer;
use crate::work_item::{Origin, WorkItem};

const MAX_RETRY_CHUNK_BYTES: usize = 2 << 20;
const RETRY_POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct RecordReader<'a> {
    pub store: &'a DurableStore,
    pub cursor_id: CursorId,
    pub buffer: &'a BatchBuffer,
    pub monitor: &'a Monitor,
    pub transformer: Transformer<'a>,
    pub source: Box<dyn Source>,
    pub clock: &'a RecordClock,
    pub positions: PositionTracker<'a>,
    /// The sequence number of the last retry that has been read.
    pub last_retry_sequence: u64,
}

impl RecordReader<'_> {
    /// Returns when the buffer is closed.
    pub fn read_records(&mut self) -> Result<()> {
        let mut next_retry_poll = Instant::now();
        while self.buffer.wait_for_capacity(&[]).is_some() {
            let mut items = Vec::new();
            if next_retry_poll <= Instant::now() {
                items = self.read_retries(|_| true, MAX_RETRY_CHUNK_BYTES)?;
                for record in items
                    .iter_mut()
                    .filter_map(|work_item| work_item.item.record.as_deref_mut())
                {
                    self.source.prepare_retry(record);
                }
                if items.is_empty() {
                    next_retry_poll = Instant::now() + RETRY_POLL_INTERVAL;
                }
            }
            if items.is_empty() {
                items = self.read_source()?;
            }
            self.report_read(&items);
            self.buffer_items(items)?;
        }
        Ok(())
    }

    /// Builds one batch from exactly the input of the `staged` batch, and then ends the attempt.
    pub fn replay_batch(&mut self, staged: &RecordProgress) -> Result<()> {
        let is_staged = |sequence| staged.retried_sequences.binary_search(&sequence).is_ok();
        let mut batch = self.read_retries(is_staged, usize::MAX)?;
        let mut end_offsets = self.collect_end_offsets(staged);
        while !end_offsets.is_empty() {
            self.buffer.wait_for_capacity(&[]).ok_or(ConnectorError::Cancelled)?;
            for work_item in self.read_source()? {
                let Some(PositionUpdate {
                    stream,
                    position: Some(position),
                }) = &work_item.item.position_update
                else {
                    continue;
                };
                let Some(&end_offset) = end_offsets.get(stream) else {
                    continue;
                };
                if position.offset >= end_offset {
                    end_offsets.remove(stream);
                }
                if position.offset <= end_offset {
                    batch.push(work_item);
                }
            }
            if self.source.get_lag().record_count == 0 {
                break;
            }
        }
        // The checkpoint makes the batch non-empty, so that it replaces the staged one even if all input has expired.
        batch.push(WorkItem::from_source(self.positions.create_checkpoint()));
        let mut transformed_count = 0;
        while transformed_count < batch.len() {
            transformed_count += self.transform_records(&mut batch[transformed_count..])?;
        }
        self.buffer.add_items(batch);
        Err(ConnectorError::Cancelled.into())
    }

    /// Returns the staged offset of each stream, named `<topic>/<partition>`, whose topic the script still reads.
    fn collect_end_offsets(&self, staged: &RecordProgress) -> HashMap<Arc<str>, u64> {
        let topics = &self.transformer.context.topics;
        let mut end_offsets = HashMap::new();
        for (stream, position) in &staged.positions {
            if let Some(position) = position
                && let Some((stream_topic, _)) = stream.rsplit_once('/')
                && topics.iter().any(|topic| topic == stream_topic)
            {
                end_offsets.insert(stream.clone(), position.offset);
            }
        }
        end_offsets
    }

    fn report_read(&self, items: &[WorkItem]) {
        let is_idle = self.monitor.record_read(items, self.source.get_lag());
        // With input pending, only a commit proves that an error is over. A lingering batch would delay that too long.
        let is_lingering = self.transformer.context.plan.batch_limits.linger.is_some() && !items.is_empty();
        if is_idle || is_lingering {
            self.monitor.record_recovery();
        }
    }

    /// Transforms `items` and adds them to the buffer, in parts that fit its limits.
    fn buffer_items(&mut self, mut items: Vec<WorkItem>) -> Result<()> {
        while let Some(capacity @ 1..) = self.buffer.wait_for_capacity(&items) {
            let transformed_count = self.transform_records(&mut items[..capacity])?;
            let remaining_items = items.split_off(transformed_count);
            self.buffer.add_items(items);
            items = remaining_items;
        }
        Ok(())
    }

    fn transform_records(&mut self, items: &mut [WorkItem]) -> Result<usize> {
        let snapshot = self.store.take_snapshot()?;
        self.transformer.transform_records(items, &SnapshotLoader(&snapshot))
    }

    fn read_source(&mut self) -> Result<Vec<WorkItem>> {
        let mut items = self.source.read_items(&self.positions)?;
        self.assign_timestamps(&mut items)?;
        self.positions.record_updates(&mut items)?;
        Ok(items.into_iter().map(WorkItem::from_source).collect())
    }

    /// Gives the records in `items` timestamps from the database's high-water mark on, and raises the mark past them if
    /// the output depends on their order. The mark belongs to no cursor or batch, so neither a reset nor a discarded
    /// batch lowers it.
    fn assign_timestamps(&self, items: &mut [Item]) -> Result<()> {
        let record_count = items.iter().filter(|item| item.record.is_some()).count();
        if record_count == 0 {
            return Ok(());
        }
        let mark_micros = self.store.take_snapshot()?.get_timestamp_mark()?;
        let timestamps = self.clock.reserve_timestamps(record_count, mark_micros);
        let command = Command::RaiseTimestampMark(timestamps.end);
        let records = items.iter_mut().filter_map(|item| item.record.as_mut());
        for (record, micros) in records.zip(timestamps) {
            record.read_at_micros = micros;
        }
        let plan = &self.transformer.context.plan;
        if plan.orders_writes_by_timestamp {
            self.store.submit(command).wait()?;
        } else if plan.output == Endpoint::Documents {
            // Generated ids contain the timestamp. The log orders this command before the one that stores them.
            drop(self.store.submit(command));
        }
        Ok(())
    }

    /// Reads queued retries until they total `max_bytes`, or until `is_selected` rejects a sequence number.
    fn read_retries(&mut self, is_selected: impl Fn(u64) -> bool, max_bytes: usize) -> Result<Vec<WorkItem>> {
        let mut items = Vec::new();
        let mut size_bytes = 0;
        for dead_letter in self
            .store
            .take_snapshot()?
            .list_record_retries(self.cursor_id, self.last_retry_sequence)?
        {
            let dead_letter = dead_letter?;
            let Some(sequence) = dead_letter.retry_sequence else {
                continue;
            };
            let DeadLetterPayload::Record(record_bytes) = &dead_letter.payload else {
                continue;
            };
            if size_bytes >= max_bytes || !is_selected(sequence) {
                break;
            }
            self.last_retry_sequence = sequence;
            size_bytes += size_of::<WorkItem>() + record_bytes.len();
            let record = Record::from_stored_bytes(record_bytes).map_err(ConnectorError::Fatal)?;
            let id = dead_letter.get_source_id();
            // The version that the source gave is not stored, and the id alone may not be unique.
            let version = format!("{id}-{}", record.read_at_micros);
            let item = Item {
                version,
                ..Item::from_record(id.into(), record)
            };
            items.push(WorkItem::new(item, Origin::Retry(sequence)));
        }
        Ok(items)
    }
}
