//! Short reads of a topic's partitions, with a consumer of their own.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as KafkaCode};
use rdkafka::message::{BorrowedMessage, Message};

use super::consumer::Consumer;
use super::offsets::{PartitionOffset, build_partition_list};
use super::producer::REQUEST_TIMEOUT;
use crate::error::ClientError;
use crate::settings::Settings;

/// The maximum time between two records of a read whose end offsets are known.
pub const SCAN_PROGRESS_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_mul(2);

pub struct Scanner(Consumer);

impl Scanner {
    /// `group` is neither joined nor committed to.
    pub fn open(settings: &Settings, group: &str) -> Result<Self, ClientError> {
        let mut config = settings.build_consumer_config(group);
        // With any policy but `error`, librdkafka moves a position that fails validation back to the divergence.
        config
            .set("auto.offset.reset", "earliest")
            .set("enable.partition.eof", "true");
        Consumer::new(&config).map(Self)
    }

    /// Passes the committed messages of each partition in `starts` to `visit`, until that returns `Break` or the
    /// partition ends. A start with a leader epoch is validated first: if the log was truncated below it, the scan
    /// starts where the log diverges.
    pub fn scan_partitions(
        &self,
        topic: &str,
        starts: &[PartitionOffset],
        mut visit: impl FnMut(&BorrowedMessage) -> ControlFlow<()>,
    ) -> KafkaResult<()> {
        self.assign_partitions(topic, starts)?;
        let mut open_partitions: HashSet<i32> = starts.iter().map(|start| start.partition).collect();
        let mut last_progress_at = Instant::now();
        while !open_partitions.is_empty() {
            let finished_partition = match self.0.poll(REQUEST_TIMEOUT) {
                Some(Ok(message)) => visit(&message).is_break().then(|| message.partition()),
                Some(Err(KafkaError::PartitionEOF(partition))) => Some(partition),
                Some(Err(error)) if !Consumer::is_transient_error(&error) => return Err(error),
                _ if last_progress_at.elapsed() < SCAN_PROGRESS_TIMEOUT => continue,
                _ => return Err(KafkaError::MessageConsumption(KafkaCode::OperationTimedOut)),
            };
            last_progress_at = Instant::now();
            if let Some(partition) = finished_partition {
                open_partitions.remove(&partition);
                let mut partitions = TopicPartitionList::new();
                partitions.add_partition(topic, partition);
                self.0.incremental_unassign(&partitions)?;
            }
        }
        Ok(())
    }

    fn assign_partitions(&self, topic: &str, starts: &[PartitionOffset]) -> KafkaResult<()> {
        let partitions = build_partition_list(topic, starts)?;
        self.0.incremental_assign(&partitions)?;
        // librdkafka validates the leader epoch on a seek, but not on an assignment.
        if starts.iter().any(|start| start.leader_epoch.is_some()) {
            let results = self.0.seek_partitions(partitions, REQUEST_TIMEOUT)?;
            results.elements().iter().try_for_each(|result| result.error())?;
        }
        Ok(())
    }
}
