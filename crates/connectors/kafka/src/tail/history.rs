//! Merges the records that a tail starts with, which arrive partition by partition, into timestamp order.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use chrono::{DateTime, Utc};
use docflume_api::TailedEvent;

use crate::client::scanner::SCAN_PROGRESS_TIMEOUT;

/// With more history than this, the oldest buffered event is returned before the others have arrived.
const MAX_BUFFERED_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct HistoryBuffer {
    /// By topic and partition, the offset of the last record of the history, until it has arrived.
    last_offsets: HashMap<(String, i32), u64>,
    /// When an event last arrived, or the first was requested. The wait for the others has a timeout, because they may
    /// have been deleted since their selection.
    last_progress_at: Option<Instant>,
    /// By topic and partition, the latest timestamp so far.
    max_timestamps: HashMap<(String, i32), Option<DateTime<Utc>>>,
    events: BTreeMap<SortKey, TailedEvent>,
    arrival_count: u64,
    size_bytes: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    /// The latest timestamp in the partition up to this event, which keeps each partition in offset order.
    max_timestamp: Option<DateTime<Utc>>,
    arrival_number: u64,
}

impl HistoryBuffer {
    /// Makes the buffer wait for the records of a partition up to `last_offset`.
    pub fn expect_records(&mut self, topic: String, partition: i32, last_offset: u64) {
        self.last_offsets.insert((topic, partition), last_offset);
    }

    /// Only the first call has an effect.
    pub fn start_timeout(&mut self) {
        self.last_progress_at.get_or_insert_with(Instant::now);
    }

    pub fn is_filling(&self) -> bool {
        let is_timed_out = self
            .last_progress_at
            .is_some_and(|time| time.elapsed() >= SCAN_PROGRESS_TIMEOUT);
        !self.last_offsets.is_empty() && self.size_bytes < MAX_BUFFERED_BYTES && !is_timed_out
    }

    pub fn push(&mut self, event: TailedEvent) {
        let partition = (event.topic.clone(), event.partition);
        if let Some(&last_offset) = self.last_offsets.get(&partition)
            && event.offset as u64 >= last_offset
        {
            self.last_offsets.remove(&partition);
        }
        let max_timestamp = self.max_timestamps.entry(partition).or_default();
        *max_timestamp = event.timestamp.max(*max_timestamp);
        self.last_progress_at = Some(Instant::now());
        self.arrival_count += 1;
        self.size_bytes += estimate_size_bytes(&event);
        let key = SortKey {
            max_timestamp: *max_timestamp,
            arrival_number: self.arrival_count,
        };
        self.events.insert(key, event);
    }

    pub fn pop_oldest(&mut self) -> Option<TailedEvent> {
        let (_, event) = self.events.pop_first()?;
        self.size_bytes -= estimate_size_bytes(&event);
        Some(event)
    }
}

fn estimate_size_bytes(event: &TailedEvent) -> usize {
    let fields = [&event.key, &event.key_base64, &event.value, &event.value_base64]
        .into_iter()
        .flatten();
    let headers = event.headers.iter().flat_map(|(name, value)| [name, value]);
    size_of::<TailedEvent>() + fields.chain(headers).map(String::len).sum::<usize>()
}
