//! Reads the committed offsets of a consumer group, without joining it.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{CommitMode, Consumer as _, ConsumerGroupMetadata};
use rdkafka::error::RDKafkaErrorCode as KafkaCode;
use rdkafka::{Offset, TopicPartitionList};

use super::consumer::{Consumer, MAX_DRAINED_EVENT_COUNT};
use super::producer::REQUEST_TIMEOUT;
use crate::error::ClientError;
use crate::settings::Settings;

/// An offset past the end of any partition, so that monitoring never shows a group that commits it as lagging.
pub const SENTINEL_OFFSET: Offset = Offset::Offset(1 << 62);
/// The topic in the requests that only test a grant. It is not expected to exist.
const GRANT_CHECK_TOPIC: &str = "docflume-grant-check";
/// Short, because a denial is reported only after the request has timed out.
const GRANT_CHECK_TIMEOUT: Duration = Duration::from_secs(1);

/// The first offset that a group has not consumed, by topic and partition.
pub type CommittedOffsets = BTreeMap<(String, i32), u64>;

#[derive(Clone, Copy)]
pub enum IsolationLevel {
    /// A read waits for the end of any transaction that contains offsets of the group.
    ReadCommitted,
    ReadUncommitted,
}

pub struct GroupClient(Consumer);

impl GroupClient {
    pub fn open(settings: &Settings, group: &str, isolation_level: IsolationLevel) -> Result<Self, ClientError> {
        let isolation_level = match isolation_level {
            IsolationLevel::ReadCommitted => "read_committed",
            IsolationLevel::ReadUncommitted => "read_uncommitted",
        };
        let mut config = settings.build_client_config();
        config
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("isolation.level", isolation_level);
        Consumer::new(&config).map(Self)
    }

    pub fn get_metadata(&self) -> Result<ConsumerGroupMetadata, ClientError> {
        self.0
            .group_metadata()
            .ok_or_else(|| ClientError::Kafka(KafkaCode::State, "the consumer has no group metadata".into()))
    }

    /// Returns the committed offsets of all partitions of some topics, without the partitions that have none.
    pub fn fetch_committed_offsets(
        &self,
        partition_counts: &BTreeMap<String, usize>,
    ) -> Result<CommittedOffsets, ClientError> {
        let mut partitions = TopicPartitionList::new();
        for (topic, partition_count) in partition_counts {
            partitions.add_partition_range(topic, 0, *partition_count as i32 - 1);
        }
        let mut offsets = BTreeMap::new();
        for entry in self.fetch_offsets(partitions, REQUEST_TIMEOUT)?.elements() {
            entry.error()?;
            if let Offset::Offset(offset) = entry.offset() {
                offsets.insert((entry.topic().to_owned(), entry.partition()), offset as u64);
            }
        }
        Ok(offsets)
    }

    /// Returns the metadata that was committed with [`SENTINEL_OFFSET`] in partition 0 of each of `topics`, where there
    /// is any. A deleted topic has none.
    pub fn fetch_sentinel_metadata(
        &self,
        topics: impl IntoIterator<Item: AsRef<str>>,
        timeout: Duration,
    ) -> Result<Vec<String>, ClientError> {
        let mut partitions = TopicPartitionList::new();
        for topic in topics {
            partitions.add_partition(topic.as_ref(), 0);
        }
        let mut metadata = Vec::new();
        for entry in self.fetch_offsets(partitions, timeout)?.elements() {
            match entry.error().map_err(ClientError::from) {
                Ok(()) if entry.offset() == SENTINEL_OFFSET => metadata.push(entry.metadata().into()),
                Ok(()) | Err(ClientError::Kafka(KafkaCode::UnknownTopicOrPartition, _)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(metadata)
    }

    /// Whether the client lacks DESCRIBE on the group, which READ implies.
    pub fn is_describe_denied(&self) -> bool {
        let result = self.fetch_sentinel_metadata([GRANT_CHECK_TOPIC], GRANT_CHECK_TIMEOUT);
        result.is_err_and(|error| is_group_denial(&error))
    }

    /// Commits an offset for a partition that cannot exist. Kafka checks the grant first, and then stores nothing.
    pub fn can_commit_offsets(&self) -> Result<bool, ClientError> {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(GRANT_CHECK_TOPIC, i32::MAX, SENTINEL_OFFSET)?;
        if self.is_describe_denied() {
            return Ok(false);
        }
        match self.0.commit(&offsets, CommitMode::Sync).map_err(ClientError::from) {
            Ok(())
            | Err(ClientError::Kafka(KafkaCode::UnknownTopicOrPartition | KafkaCode::TopicAuthorizationFailed, _)) => {
                Ok(true)
            }
            Err(error) if is_group_denial(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn fetch_offsets(
        &self,
        partitions: TopicPartitionList,
        timeout: Duration,
    ) -> Result<TopicPartitionList, ClientError> {
        let error = match self.0.committed_offsets(partitions, timeout) {
            Ok(offsets) => return Ok(offsets),
            Err(error) => error,
        };
        if let Some(denial) = self.find_queued_denial() {
            return Err(denial);
        }
        if self.0.is_descriptor_limit_reached() {
            return Err(ClientError::DescriptorLimit);
        }
        Err(error.into())
    }

    /// If the client may not look up the group's coordinator, a read times out, and only the event queue has the cause.
    fn find_queued_denial(&self) -> Option<ClientError> {
        for _ in 0..MAX_DRAINED_EVENT_COUNT {
            if let Some(Err(error)) = self.0.poll(Duration::ZERO) {
                let error = ClientError::from(error);
                if is_group_denial(&error) {
                    return Some(error);
                }
            }
        }
        None
    }
}

pub fn is_group_denial(error: &ClientError) -> bool {
    matches!(error, ClientError::Kafka(KafkaCode::GroupAuthorizationFailed, _))
}
