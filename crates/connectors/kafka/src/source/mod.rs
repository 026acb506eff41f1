//! Reads committed messages from every partition of a script's topics. The positions are in the store. The offsets of
//! the consumer group follow them only so that monitoring tools can show the lag.

mod cluster;
mod compaction;
mod partition;
mod position;
mod resume;
pub mod start;
mod topic;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;
use docflume_connector::{
    Bytes, ConnectorContext, ConnectorError, Item, Lag, POLL_TIMEOUT, PositionReader, Record, ShutdownSignal, Source,
};
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::message::{BorrowedMessage, Message};
use rdkafka::{Offset, TopicPartitionList};

use self::cluster::ClusterClient;
use self::partition::Partition;
use self::topic::Topic;
use crate::client::consumer::Consumer;
use crate::client::offsets::{fetch_offsets, get_leader_epoch};
use crate::client::producer::Producer;
use crate::client::record::{copy_headers, get_timestamp};
use crate::error::{ClientError, build_missing_topic_error};
use crate::settings::Settings;

const MAX_ITEMS_PER_READ: usize = 2048;
const MAX_BYTES_PER_READ: usize = 2 << 20;
/// How often the source looks for new partitions, measures the lag and commits to the group.
const METADATA_REFRESH_INTERVAL: Duration = Duration::from_secs(1);

pub struct KafkaSource {
    client: ClusterClient,
    topics: HashMap<Arc<str>, Topic>,
    next_refresh_at: Instant,
}

impl KafkaSource {
    pub fn open(
        settings: Settings,
        context: ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Self, ConnectorError> {
        // Unlike a consumer, this client reports why it cannot connect.
        let admin_client = Producer::connect(&settings.build_client_config(), shutdown)?;
        let mut topics = HashMap::new();
        for name in &context.topics {
            let name = Arc::<str>::from(name.as_str());
            let topic = Topic::open(&admin_client, name.clone(), context.applies_tombstones)?;
            topics.insert(name, topic);
        }
        let mut config = settings.build_consumer_config(&context.kafka_id);
        config.set("auto.offset.reset", "error");
        let client = ClusterClient {
            consumer: Consumer::new(&config)?,
            admin_client,
            settings,
            context,
        };
        Ok(Self {
            client,
            topics,
            next_refresh_at: Instant::now(),
        })
    }

    /// Assigns any new partitions, and records the end offset of every partition.
    fn refresh_metadata(
        &mut self,
        positions: &dyn PositionReader,
        items: &mut Vec<Item>,
    ) -> Result<(), ConnectorError> {
        self.client.admin_client.clear_reported_errors();
        let partition_counts = self.fetch_partition_counts()?;
        for (name, &partition_count) in &partition_counts {
            let Some(topic) = self.topics.get_mut(name.as_str()) else {
                continue;
            };
            topic.assign_new_partitions(&self.client, &partition_counts, positions, items)?;
            let observed_at = Utc::now();
            let ends = fetch_offsets(&self.client.consumer, name, 0..partition_count as i32, Offset::End)
                .map_err(|error| self.client.diagnose_error(error))?;
            for (partition, end) in topic.partitions.iter_mut().zip(ends) {
                if let Some(checkpoint) = partition.record_end_offset(end.offset, observed_at) {
                    items.push(checkpoint.into());
                }
            }
        }
        Ok(())
    }

    fn fetch_partition_counts(&self) -> Result<BTreeMap<String, usize>, ConnectorError> {
        let mut partition_counts = BTreeMap::new();
        for (name, topic) in &self.topics {
            let partition_count = self.client.fetch_partition_count(name)?;
            // A topic loses partitions only by being deleted.
            if partition_count < topic.partitions.len().max(1) {
                return Err(ConnectorError::from_transient(build_missing_topic_error(name)));
            }
            partition_counts.insert(name.to_string(), partition_count);
        }
        Ok(partition_counts)
    }

    fn commit_group_offsets(&mut self, positions: &dyn PositionReader) -> Result<(), ConnectorError> {
        let mut offsets = TopicPartitionList::new();
        for (name, topic) in &mut self.topics {
            for (partition_number, partition) in (0..).zip(&mut topic.partitions) {
                if let Some(position) = positions.get_confirmed_position(&partition.stream)?
                    && partition.committed_offset != Some(position.offset)
                {
                    offsets
                        .add_partition_offset(name, partition_number, Offset::Offset(position.offset as i64))
                        .map_err(ClientError::from)?;
                    partition.committed_offset = Some(position.offset);
                }
            }
        }
        if offsets.count() > 0 {
            self.client
                .consumer
                .commit(&offsets, CommitMode::Async)
                .map_err(|error| self.client.diagnose_error(error))?;
        }
        Ok(())
    }

    /// Advances the positions over transaction markers and aborted messages, which the consumer never returns.
    fn skip_invisible_offsets(&mut self, items: &mut Vec<Item>) -> Result<(), ConnectorError> {
        let consumer_positions = self
            .client
            .consumer
            .position()
            .map_err(|error| self.client.diagnose_error(error))?;
        for entry in consumer_positions.elements() {
            if let Some(topic) = self.topics.get_mut(entry.topic())
                && let Offset::Offset(offset) = entry.offset()
            {
                let partition = &mut topic.partitions[entry.partition() as usize];
                if offset as u64 > partition.get_next_offset() {
                    let dead_letter = partition.skip_to(offset as u64);
                    items.push(dead_letter.unwrap_or_else(|| partition.to_position_update().into()));
                }
            }
        }
        Ok(())
    }

    fn poll_messages(&mut self, items: &mut Vec<Item>) -> Result<(), ConnectorError> {
        let mut size_bytes = 0;
        // Consecutive records of a topic share this allocation.
        let mut topic_name = Arc::<str>::from("");
        while items.len() < MAX_ITEMS_PER_READ && size_bytes < MAX_BYTES_PER_READ {
            let timeout = if items.is_empty() { POLL_TIMEOUT } else { Duration::ZERO };
            let message = match self.client.consumer.poll(timeout) {
                None => break,
                Some(Ok(message)) => message,
                // The next metadata refresh fails if the consumer cannot reconnect.
                Some(Err(error)) if Consumer::is_transient_error(&error) => {
                    tracing::debug!(group = self.client.context.kafka_id, "{error}");
                    break;
                }
                Some(Err(error)) => return Err(self.client.diagnose_error(error)),
            };
            if *topic_name != *message.topic() {
                topic_name = message.topic().into();
            }
            let Some(topic) = self.topics.get_mut(&topic_name) else {
                continue;
            };
            let partition = &mut topic.partitions[message.partition() as usize];
            if let Some(dead_letter) = partition.skip_to(message.offset() as u64) {
                items.push(dead_letter);
            }
            partition.advance_past(message.offset() as u64, get_leader_epoch(&message));
            size_bytes += message.payload_len() + message.key_len();
            let id = [&partition.stream, "/", itoa::Buffer::new().format(message.offset())].concat();
            let record = convert_message(topic_name.clone(), &message);
            items.push(Item::new(id, record, partition.to_position_update()));
        }
        Ok(())
    }
}

impl Source for KafkaSource {
    fn read_items(&mut self, positions: &dyn PositionReader) -> Result<Vec<Item>, ConnectorError> {
        let mut items = Vec::new();
        if self.next_refresh_at <= Instant::now() {
            // An idle partition must be able to catch up even while another one keeps `items` from being empty.
            self.skip_invisible_offsets(&mut items)?;
            self.refresh_metadata(positions, &mut items)?;
            self.commit_group_offsets(positions)?;
            self.next_refresh_at = Instant::now() + METADATA_REFRESH_INTERVAL;
        }
        self.poll_messages(&mut items)?;
        for topic in self.topics.values_mut() {
            topic.check_id(&self.client.admin_client, &items)?;
        }
        if items.is_empty() {
            self.skip_invisible_offsets(&mut items)?;
        }
        Ok(items)
    }

    fn get_lag(&self) -> Lag {
        let partitions = self.topics.values().flat_map(|topic| &topic.partitions);
        Lag {
            record_count: partitions.map(Partition::get_lag).sum(),
            age: None,
        }
    }
}

fn convert_message(topic: Arc<str>, message: &BorrowedMessage) -> Record {
    let headers = copy_headers(message);
    Record {
        topic,
        partition: message.partition(),
        offset: message.offset() as u64,
        timestamp: get_timestamp(message).unwrap_or_default(),
        key: message.key().map(Vec::from),
        value: message.payload().map(Bytes::copy_from_slice),
        read_error: headers
            .is_none()
            .then(|| "the name of one of its headers is not UTF-8".into()),
        headers: headers.unwrap_or_default(),
        ..Record::default()
    }
}
