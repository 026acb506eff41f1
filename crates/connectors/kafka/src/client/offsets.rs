//! Offsets and leader epochs of partitions. rdkafka has no accessors for the epochs.
#![allow(unsafe_code)]

use std::ops::Range;

use rdkafka::bindings as native;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as KafkaCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};

use super::consumer::Consumer;
use super::producer::REQUEST_TIMEOUT;

/// librdkafka's value for an unknown leader epoch.
const NO_LEADER_EPOCH: i32 = -1;

/// An offset in one partition of a topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionOffset {
    pub partition: i32,
    pub offset: u64,
    pub leader_epoch: Option<i32>,
}

/// The current extent of a partition's log.
#[derive(Debug, Clone)]
pub struct LogExtent {
    pub partition: i32,
    /// Its end is the last stable offset, which an open transaction holds back.
    pub offsets: Range<u64>,
    /// The epoch of the current leader.
    pub leader_epoch: Option<i32>,
}

pub fn fetch_log_extents(consumer: &Consumer, topic: &str, partitions: Range<i32>) -> KafkaResult<Vec<LogExtent>> {
    let starts = fetch_offsets(consumer, topic, partitions.clone(), Offset::Beginning)?;
    let ends = fetch_offsets(consumer, topic, partitions, Offset::End)?;
    let extents = starts.into_iter().zip(ends).map(|(start, end)| LogExtent {
        partition: end.partition,
        offsets: start.offset..end.offset,
        leader_epoch: end.leader_epoch,
    });
    Ok(extents.collect())
}

/// Resolves `logical_offset`, which is `Beginning` or `End`, in each of `partitions`, which must not be empty.
pub fn fetch_offsets(
    consumer: &Consumer,
    topic: &str,
    partitions: Range<i32>,
    logical_offset: Offset,
) -> KafkaResult<Vec<PartitionOffset>> {
    let mut request = TopicPartitionList::new();
    request.add_partition_range(topic, partitions.start, partitions.end - 1);
    request.set_all_offsets(logical_offset)?;
    let reply = consumer.offsets_for_times(request, REQUEST_TIMEOUT)?;
    let mut offsets = Vec::new();
    for (index, entry) in reply.elements().iter().enumerate() {
        entry.error()?;
        let Offset::Offset(offset) = entry.offset() else {
            return Err(KafkaError::MetadataFetch(KafkaCode::OffsetNotAvailable));
        };
        // SAFETY: `index` is below the length of the live list.
        let epoch = unsafe { native::rd_kafka_topic_partition_get_leader_epoch((*reply.ptr()).elems.add(index)) };
        let leader_epoch = (epoch >= 0).then_some(epoch);
        offsets.push(PartitionOffset {
            partition: entry.partition(),
            offset: offset as u64,
            leader_epoch,
        });
    }
    Ok(offsets)
}

pub fn build_partition_list(topic: &str, offsets: &[PartitionOffset]) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (index, entry) in offsets.iter().enumerate() {
        list.add_partition(topic, entry.partition)
            .set_offset(Offset::Offset(entry.offset as i64))?;
        // SAFETY: `index` is that of the element that was just added to the live list.
        unsafe {
            let element = (*list.ptr()).elems.add(index);
            native::rd_kafka_topic_partition_set_leader_epoch(element, entry.leader_epoch.unwrap_or(NO_LEADER_EPOCH));
        }
    }
    Ok(list)
}

/// Returns the epoch of the leader that appended `message`.
pub fn get_leader_epoch(message: &BorrowedMessage) -> Option<i32> {
    // SAFETY: `message` keeps its pointer alive.
    let epoch = unsafe { native::rd_kafka_message_leader_epoch(message.ptr()) };
    (epoch >= 0).then_some(epoch)
}
