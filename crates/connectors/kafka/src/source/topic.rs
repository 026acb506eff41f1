//! The read state of one topic, and the assignment of its partitions.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use docflume_connector::{ConnectorError, Item, PositionReader};
use rdkafka::consumer::Consumer as _;

use super::cluster::{ClusterClient, fetch_topic_id};
use super::compaction::TombstoneRetention;
use super::partition::Partition;
use super::position::PartitionPosition;
use super::resume::{find_divergences, find_gap, get_position_to_validate};
use super::start::resolve_start_offsets;
use crate::client::offsets::{LogExtent, PartitionOffset, build_partition_list, fetch_log_extents};
use crate::client::producer::Producer;
use crate::client::scanner::Scanner;
use crate::error::ClientError;

/// How long a topic ID is assumed to be current. After a topic is deleted, the consumer backs off five times as long.
const ID_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub struct Topic {
    name: Arc<str>,
    /// Distinguishes the topic from a deleted one of the same name. Empty if the broker has no topic IDs.
    id: Arc<str>,
    id_checked_at: Instant,
    tombstone_retention: Option<TombstoneRetention>,
    /// The assigned partitions, indexed by their numbers.
    pub partitions: Vec<Partition>,
}

impl Topic {
    pub fn open(admin_client: &Producer, name: Arc<str>, applies_tombstones: bool) -> Result<Self, ConnectorError> {
        let id = fetch_topic_id(admin_client, &name)?.into();
        let tombstone_retention = if applies_tombstones {
            TombstoneRetention::fetch(admin_client, &name)?
        } else {
            None
        };
        Ok(Self {
            name,
            id,
            id_checked_at: Instant::now(),
            tombstone_retention,
            partitions: Vec::new(),
        })
    }

    /// Checks that the topic was not deleted and created again before its records among `items` were read. librdkafka
    /// would continue at the same offsets in the new topic, without an error.
    pub fn check_id(&mut self, admin_client: &Producer, items: &[Item]) -> Result<(), ConnectorError> {
        let is_from_topic = |item: &Item| item.record.as_ref().is_some_and(|record| record.topic == self.name);
        if self.id.is_empty() || self.id_checked_at.elapsed() < ID_CHECK_INTERVAL || !items.iter().any(is_from_topic) {
            return Ok(());
        }
        self.id_checked_at = Instant::now();
        if fetch_topic_id(admin_client, &self.name)? != *self.id {
            // The next attempt creates a dead letter, and reads the new topic from its beginning.
            return Err(ConnectorError::Cancelled);
        }
        Ok(())
    }

    /// Starts to fetch the partitions that are not assigned yet. It appends to `items` their initial positions, and a
    /// dead letter for each stored position that is no longer in the log. `partition_counts` covers all of the script's
    /// topics.
    pub fn assign_new_partitions(
        &mut self,
        client: &ClusterClient,
        partition_counts: &BTreeMap<String, usize>,
        positions: &dyn PositionReader,
        items: &mut Vec<Item>,
    ) -> Result<(), ConnectorError> {
        let partition_numbers = self.partitions.len() as i32..partition_counts[&*self.name] as i32;
        if partition_numbers.is_empty() {
            return Ok(());
        }
        let logs = fetch_log_extents(&client.consumer, &self.name, partition_numbers)
            .map_err(|error| client.diagnose_error(error))?;
        let mut stored_positions = Vec::new();
        for log in &logs {
            let position = positions.get_position(&self.format_stream(log.partition))?;
            stored_positions.push(position.as_ref().map(PartitionPosition::parse));
        }
        let is_first_read = self.partitions.is_empty() && stored_positions[0].is_none();
        let start_offsets = if is_first_read {
            resolve_start_offsets(&client.settings, &client.context, &self.name, &logs, partition_counts)?
        } else {
            logs.iter().map(|log| log.offsets.start).collect()
        };
        let divergences = self.validate_positions(client, &logs, &stored_positions)?;

        let mut new_partitions = Vec::new();
        let mut assignment = Vec::new();
        // `is_first_read` tests partition 0, so its position is stored last.
        for ((log, stored_position), start_offset) in logs.iter().zip(stored_positions).zip(start_offsets).rev() {
            let divergence = divergences.get(&log.partition).copied();
            let partition = self.resume_partition(log, stored_position, start_offset, divergence, items);
            assignment.push(PartitionOffset {
                partition: log.partition,
                offset: partition.get_next_offset(),
                leader_epoch: log.leader_epoch,
            });
            new_partitions.push(partition);
        }
        let assignment = build_partition_list(&self.name, &assignment).map_err(ClientError::from)?;
        client
            .consumer
            .incremental_assign(&assignment)
            .map_err(|error| client.diagnose_error(error))?;
        self.partitions.extend(new_partitions.into_iter().rev());
        Ok(())
    }

    /// Creates the state of the partition of `log`. `start_offset` applies if there is no `stored_position`.
    fn resume_partition(
        &self,
        log: &LogExtent,
        stored_position: Option<PartitionPosition>,
        start_offset: u64,
        divergence: Option<u64>,
        items: &mut Vec<Item>,
    ) -> Partition {
        let is_new = stored_position.is_none();
        let previous = stored_position.unwrap_or_else(|| PartitionPosition::new(start_offset, self.id.clone()));
        let gap = find_gap(&previous, &self.id, &log.offsets, divergence);
        let offset = gap.as_ref().map_or(previous.offset, |gap| gap.resume_offset);
        let position = PartitionPosition {
            offset,
            topic_id: self.id.clone(),
            // The offset is valid in the current leader's log. librdkafka validates it again when the leader changes.
            leader_epoch: log.leader_epoch,
            caught_up_at: previous.caught_up_at,
        };
        let stream = self.format_stream(log.partition).into();
        let partition = Partition::new(stream, position, is_new, self.tombstone_retention);
        if let Some(gap) = gap {
            let id = format!("{}/gap-{offset}", partition.stream);
            items.push(Item::for_missing_input(id, gap.reason, partition.to_position_update()));
        } else if is_new || previous.leader_epoch != log.leader_epoch {
            // Without a stored position, the expiry of the partition's first messages could not be detected.
            items.push(partition.to_position_update().into());
        }
        partition
    }

    /// Returns, by partition, the offset from which a truncated log differs from what was read.
    fn validate_positions(
        &self,
        client: &ClusterClient,
        logs: &[LogExtent],
        stored_positions: &[Option<PartitionPosition>],
    ) -> Result<HashMap<i32, u64>, ConnectorError> {
        let positions: Vec<_> = logs
            .iter()
            .zip(stored_positions)
            .filter_map(|(log, position)| get_position_to_validate(position.as_ref()?, &self.id, log))
            .collect();
        if positions.is_empty() {
            return Ok(HashMap::new());
        }
        let scanner = Scanner::open(&client.settings, &client.context.kafka_id)?;
        find_divergences(&scanner, &self.name, &positions).map_err(|error| client.diagnose_error(error))
    }

    fn format_stream(&self, partition: i32) -> String {
        format!("{}/{partition}", self.name)
    }
}
