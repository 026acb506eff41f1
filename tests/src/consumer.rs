//! A Kafka consumer, with which tests read what a task has published.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{BorrowedMessage, Headers, Message};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::wait::{WAIT_TIMEOUT, wait_until};

const MAX_POLL_TIMEOUT: Duration = Duration::from_millis(100);
/// Time without a message after which [`TopicReader::read_to_end`] compares its position with the end offsets.
const IDLE_TIMEOUT: Duration = Duration::from_millis(20);

/// A consumed message. Its key, value and headers are decoded as lossy UTF-8.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub partition: i32,
    pub offset: i64,
    pub key: String,
    pub value: Option<String>,
    /// The undecoded value if it contains a NUL byte, as framed Avro does; otherwise empty.
    pub binary_value: Vec<u8>,
    pub headers: Vec<(String, String)>,
    pub timestamp_millis: i64,
}

impl Event {
    fn from_message(message: &BorrowedMessage) -> Self {
        let decode_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
        let binary_value = message.payload().filter(|bytes| bytes.contains(&0));
        Self {
            partition: message.partition(),
            offset: message.offset(),
            key: decode_text(message.key().unwrap_or_default()),
            value: message.payload().map(decode_text),
            binary_value: binary_value.unwrap_or_default().into(),
            headers: headers
                .map(|header| (header.key.into(), decode_text(header.value.unwrap())))
                .collect(),
            timestamp_millis: message.timestamp().to_millis().unwrap(),
        }
    }

    pub fn get_header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(key, _)| key == name)?;
        Some(value)
    }

    pub fn parse_json(&self) -> serde_json::Value {
        serde_json::from_str(self.value.as_ref().unwrap()).unwrap()
    }
}

/// Consumes all partitions of a topic.
pub struct TopicReader {
    consumer: BaseConsumer,
    config: ClientConfig,
    topic: String,
    /// The offset at which each partition is first read.
    start_offsets: Vec<i64>,
}

impl TopicReader {
    /// Waits until `topic` exists, and starts at its beginning. The isolation level is `read_committed` unless `config`
    /// sets another.
    pub fn new(config: ClientConfig, topic: &str) -> Self {
        Self::start_at(config, topic, &[])
    }

    /// Like [`TopicReader::new`], but each partition that has an element in `start_offsets` starts at that offset.
    pub fn start_at(mut config: ClientConfig, topic: &str, start_offsets: &[i64]) -> Self {
        config
            .set("group.id", "reader")
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "50")
            .set("fetch.queue.backoff.ms", "10");
        let consumer: BaseConsumer = config.create().unwrap();
        let partition_count = wait_until(&format!("topic '{topic}' to exist"), || {
            let metadata = consumer.fetch_metadata(Some(topic), WAIT_TIMEOUT).unwrap();
            let topic_metadata = &metadata.topics()[0];
            match topic_metadata.error() {
                Some(error) => Err(error),
                None => Ok(topic_metadata.partitions().len()),
            }
        });
        let mut assignment = TopicPartitionList::new();
        assignment.add_partition_range(topic, 0, partition_count as i32 - 1);
        assignment.set_all_offsets(Offset::Beginning).unwrap();
        for (partition, &offset) in (0..).zip(start_offsets) {
            assignment
                .set_partition_offset(topic, partition, Offset::Offset(offset))
                .unwrap();
        }
        consumer.assign(&assignment).unwrap();
        let mut start_offsets = start_offsets.to_vec();
        start_offsets.resize(partition_count, 0);
        Self {
            consumer,
            config,
            topic: topic.into(),
            start_offsets,
        }
    }

    pub fn poll_event(&mut self, timeout: Duration) -> Option<Event> {
        let start_time = Instant::now();
        while start_time.elapsed() < timeout {
            if let Some(Ok(message)) = self.consumer.poll(timeout.min(MAX_POLL_TIMEOUT)) {
                return Some(Event::from_message(&message));
            }
        }
        None
    }

    /// Reads up to the current high watermarks, and therefore waits for open transactions to end.
    pub fn read_to_end(mut self) -> Vec<Event> {
        let end_offsets = self.fetch_high_watermarks();
        let mut events = Vec::new();
        let mut last_progress_time = Instant::now();
        loop {
            while let Some(event) = self.poll_event(IDLE_TIMEOUT) {
                events.push(event);
                last_progress_time = Instant::now();
            }
            let offsets = self.get_current_offsets();
            if offsets
                .iter()
                .zip(&end_offsets)
                .all(|(offset, end_offset)| offset >= end_offset)
            {
                return events;
            }
            assert!(
                last_progress_time.elapsed() < WAIT_TIMEOUT,
                "consumer of topic '{}' stalled at offsets {offsets:?}; expected {end_offsets:?}",
                self.topic
            );
        }
    }

    fn fetch_high_watermarks(&self) -> Vec<i64> {
        // A `read_committed` consumer would report the last stable offset instead.
        let mut config = self.config.clone();
        let consumer: BaseConsumer = config.set("isolation.level", "read_uncommitted").create().unwrap();
        let fetch_high_watermark = |partition| {
            let (_, high_watermark) = wait_until("the watermarks of a partition", || {
                consumer.fetch_watermarks(&self.topic, partition, WAIT_TIMEOUT)
            });
            high_watermark
        };
        (0..self.start_offsets.len() as i32).map(fetch_high_watermark).collect()
    }

    /// Returns the next offset of each partition, which is its start offset if nothing has been consumed from it.
    fn get_current_offsets(&self) -> Vec<i64> {
        let positions = self.consumer.position().unwrap();
        let get_offset = |(partition, &start_offset)| {
            let position = positions.find_partition(&self.topic, partition).unwrap();
            position.offset().to_raw().unwrap().max(start_offset)
        };
        (0..).zip(&self.start_offsets).map(get_offset).collect()
    }
}
