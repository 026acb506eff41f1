//! Finds the offsets at which a tail starts, so that it shows the newest records of all partitions together.

use std::collections::{BinaryHeap, HashMap};
use std::ops::{ControlFlow, Range};

use rdkafka::error::KafkaResult;
use rdkafka::message::Message;

use crate::client::offsets::{LogExtent, PartitionOffset};
use crate::client::scanner::Scanner;

/// The number of offsets that are scanned first in each partition. Each further scan is as long as all earlier ones.
const FIRST_SCAN_LENGTH: u64 = 32;

/// The newest records of one partition. They must be scanned, because markers and aborted records use offsets too.
pub struct PartitionHistory {
    pub topic: String,
    pub log: LogExtent,
    /// The offsets from here to the end of `log` have been scanned.
    scanned_from: u64,
    /// The records at those offsets, newest first.
    records: Vec<RecordPosition>,
    /// The length of the prefix of `records` that the tail shows.
    selected_count: usize,
}

#[derive(Clone, Copy)]
struct RecordPosition {
    offset: u64,
    timestamp_millis: Option<i64>,
}

impl PartitionHistory {
    pub fn new(topic: String, log: LogExtent) -> Self {
        Self {
            topic,
            scanned_from: log.offsets.end,
            log,
            records: Vec::new(),
            selected_count: 0,
        }
    }

    pub fn get_start_offset(&self) -> u64 {
        self.records[..self.selected_count]
            .last()
            .map_or(self.log.offsets.end, |record| record.offset)
    }

    pub fn get_last_selected_offset(&self) -> Option<u64> {
        self.records[..self.selected_count].first().map(|record| record.offset)
    }

    /// Returns the offsets to scan next, if an older record than those scanned could be selected.
    fn get_next_scan_range(&self, record_count: usize) -> Option<Range<u64>> {
        let Range { start, end } = self.log.offsets;
        let is_exhausted = self.selected_count == self.records.len() && self.selected_count < record_count;
        let length = (end - self.scanned_from).max(FIRST_SCAN_LENGTH);
        (is_exhausted && self.scanned_from > start)
            .then(|| self.scanned_from.saturating_sub(length).max(start)..self.scanned_from)
    }
}

/// Selects the newest `record_count` records by timestamp. The selection in each partition is a suffix of its log.
pub fn select_newest_records(
    scanner: &Scanner,
    partitions: &mut [PartitionHistory],
    record_count: usize,
) -> KafkaResult<()> {
    while partitions
        .iter()
        .any(|partition| partition.get_next_scan_range(record_count).is_some())
    {
        for topic_partitions in partitions.chunk_by_mut(|first, second| first.topic == second.topic) {
            scan_older_records(scanner, topic_partitions, record_count)?;
        }
        select_from_scanned_records(partitions, record_count);
    }
    Ok(())
}

/// `partitions` are all those of one topic, in partition order.
fn scan_older_records(scanner: &Scanner, partitions: &mut [PartitionHistory], record_count: usize) -> KafkaResult<()> {
    let ranges: HashMap<i32, Range<u64>> = partitions
        .iter()
        .filter_map(|history| Some((history.log.partition, history.get_next_scan_range(record_count)?)))
        .collect();
    if ranges.is_empty() {
        return Ok(());
    }
    let starts: Vec<_> = ranges
        .iter()
        .map(|(&partition, range)| PartitionOffset {
            partition,
            offset: range.start,
            leader_epoch: None,
        })
        .collect();
    let mut scanned_records = vec![Vec::new(); partitions.len()];
    scanner.scan_partitions(&partitions[0].topic, &starts, |message| {
        let offset = message.offset() as u64;
        let range = &ranges[&message.partition()];
        if range.contains(&offset) {
            let record = RecordPosition {
                offset,
                timestamp_millis: message.timestamp().to_millis(),
            };
            scanned_records[message.partition() as usize].push(record);
        }
        if offset + 1 < range.end {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    })?;
    for (history, records) in partitions.iter_mut().zip(scanned_records) {
        if let Some(range) = ranges.get(&history.log.partition) {
            history.scanned_from = range.start;
            history.records.extend(records.into_iter().rev());
        }
    }
    Ok(())
}

/// Merges the partitions from their ends.
fn select_from_scanned_records(partitions: &mut [PartitionHistory], record_count: usize) {
    let mut candidates = BinaryHeap::new();
    for (index, partition) in partitions.iter_mut().enumerate() {
        partition.selected_count = 0;
        candidates.extend(partition.records.first().map(|record| (record.timestamp_millis, index)));
    }
    for _ in 0..record_count {
        let Some((_, index)) = candidates.pop() else { return };
        let partition = &mut partitions[index];
        partition.selected_count += 1;
        let next_record = partition.records.get(partition.selected_count);
        candidates.extend(next_record.map(|record| (record.timestamp_millis, index)));
    }
}
