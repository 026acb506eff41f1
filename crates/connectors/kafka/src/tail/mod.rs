//! Reads topics for display. A tail joins no group and commits no offset.

mod history;
mod start;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use docflume_api::{Diagnostic, TailedEvent};
use docflume_connector::{ShutdownSignal, Tail};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as KafkaCode};
use rdkafka::message::{BorrowedMessage, Message};
use rdkafka::{Offset, TopicPartitionList};

use self::history::HistoryBuffer;
use self::start::{PartitionHistory, select_newest_records};
use crate::client::consumer::Consumer;
use crate::client::metadata::{count_partitions, get_topic_error};
use crate::client::offsets::{LogExtent, fetch_log_extents};
use crate::client::producer::{Producer, REQUEST_TIMEOUT};
use crate::client::record::{copy_headers, decode_text, get_timestamp};
use crate::client::scanner::Scanner;
use crate::error::{build_read_error, get_kafka_code};
use crate::grants::{Operation, build_topic_denial_error};
use crate::settings::Settings;

const GROUP: &str = "docflume-tail";
const LEADER_ERRORS: [KafkaCode; 4] = [
    KafkaCode::NotLeaderForPartition,
    KafkaCode::LeaderNotAvailable,
    KafkaCode::UnknownTopicOrPartition,
    KafkaCode::OffsetNotAvailable,
];
const LEADER_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct KafkaTail {
    consumer: Consumer,
    topics: Vec<String>,
    /// The topics that do not exist yet. Each is read from its beginning once it does.
    missing_topics: BTreeSet<String>,
    history: HistoryBuffer,
}

impl KafkaTail {
    /// Starts with the newest `record_count` records of all partitions of `topics`.
    pub fn open(settings: &Settings, topics: &[String], record_count: u32) -> Result<Self, Diagnostic> {
        // Unlike a consumer, this client reports why it cannot connect.
        Producer::connect(&settings.build_client_config(), ShutdownSignal::default())?;
        let mut config = settings.build_consumer_config(GROUP);
        config.set("auto.offset.reset", "earliest");
        config.set("queued.max.messages.kbytes", "4096");
        let mut tail = Self {
            consumer: Consumer::new(&config)?,
            topics: topics.to_vec(),
            missing_topics: topics.iter().cloned().collect(),
            history: HistoryBuffer::default(),
        };
        let scanner = Scanner::open(settings, GROUP)?;
        tail.assign_newest_records(&scanner, record_count as usize)
            .map_err(|error| tail.diagnose_error(&error))?;
        Ok(tail)
    }

    fn assign_newest_records(&mut self, scanner: &Scanner, record_count: usize) -> KafkaResult<()> {
        let mut partitions = Vec::new();
        for (topic, partition_count) in self.take_existing_topics()? {
            let logs = self.fetch_logs(&topic, partition_count)?;
            partitions.extend(logs.into_iter().map(|log| PartitionHistory::new(topic.clone(), log)));
        }
        select_newest_records(scanner, &mut partitions, record_count)?;
        let mut assignment = TopicPartitionList::new();
        for partition in &partitions {
            let start_offset = partition.get_start_offset();
            let mut entry = assignment.add_partition(&partition.topic, partition.log.partition);
            entry.set_offset(Offset::Offset(start_offset as i64))?;
            if let Some(last_offset) = partition.get_last_selected_offset() {
                self.history
                    .expect_records(partition.topic.clone(), partition.log.partition, last_offset);
            }
        }
        if assignment.count() > 0 {
            self.consumer.incremental_assign(&assignment)?;
        }
        Ok(())
    }

    /// Waits for partitions that have no leader yet, as in a topic that has just been created.
    fn fetch_logs(&self, topic: &str, partition_count: i32) -> KafkaResult<Vec<LogExtent>> {
        let started_at = Instant::now();
        loop {
            let result = fetch_log_extents(&self.consumer, topic, 0..partition_count);
            let is_leader_error = result
                .as_ref()
                .is_err_and(|error| LEADER_ERRORS.contains(&get_kafka_code(error)));
            if !is_leader_error || started_at.elapsed() > REQUEST_TIMEOUT {
                return result;
            }
            std::thread::sleep(LEADER_POLL_INTERVAL);
        }
    }

    fn assign_created_topics(&mut self) -> KafkaResult<()> {
        for (topic, partition_count) in self.take_existing_topics()? {
            let mut assignment = TopicPartitionList::new();
            assignment.add_partition_range(&topic, 0, partition_count - 1);
            assignment.set_all_offsets(Offset::Beginning)?;
            self.consumer.incremental_assign(&assignment)?;
        }
        Ok(())
    }

    /// Removes the topics that exist from `missing_topics`, and returns each with its partition count.
    fn take_existing_topics(&mut self) -> KafkaResult<Vec<(String, i32)>> {
        let mut existing_topics = Vec::new();
        for topic in std::mem::take(&mut self.missing_topics) {
            let metadata = self.consumer.fetch_metadata(Some(&topic), REQUEST_TIMEOUT)?;
            if let Some(code @ (KafkaCode::TopicAuthorizationFailed | KafkaCode::InvalidTopic)) =
                get_topic_error(&metadata)
            {
                return Err(KafkaError::MetadataFetch(code));
            }
            let partition_count = count_partitions(&metadata);
            if partition_count == 0 {
                self.missing_topics.insert(topic);
            } else {
                existing_topics.push((topic, partition_count as i32));
            }
        }
        Ok(existing_topics)
    }

    fn poll_consumer(&mut self, timeout: Duration) -> Result<Option<TailedEvent>, Diagnostic> {
        match self.consumer.poll(timeout) {
            Some(Ok(message)) => return Ok(Some(convert_message(&message))),
            Some(Err(error)) if get_kafka_code(&error) == KafkaCode::TopicAuthorizationFailed => {
                return Err(self.diagnose_error(&error));
            }
            // The consumer recovers from the other errors by itself.
            Some(Err(_)) => return Ok(None),
            None => {}
        }
        self.assign_created_topics()
            .map_err(|error| self.diagnose_error(&error))?;
        Ok(None)
    }

    fn diagnose_error(&self, error: &KafkaError) -> Diagnostic {
        match get_kafka_code(error) {
            KafkaCode::TopicAuthorizationFailed => build_topic_denial_error(Operation::Read, &self.topics),
            _ => build_read_error(&self.topics, error),
        }
    }
}

impl Tail for KafkaTail {
    fn poll_event(&mut self, timeout: Duration) -> Result<Option<TailedEvent>, Diagnostic> {
        self.history.start_timeout();
        while self.history.is_filling() {
            let Some(event) = self.poll_consumer(timeout)? else {
                return Ok(None);
            };
            self.history.push(event);
        }
        match self.history.pop_oldest() {
            Some(event) => Ok(Some(event)),
            None => self.poll_consumer(timeout),
        }
    }
}

fn convert_message(message: &BorrowedMessage) -> TailedEvent {
    TailedEvent {
        topic: message.topic().into(),
        partition: message.partition(),
        offset: message.offset(),
        timestamp: get_timestamp(message),
        key: message.key().map(decode_text),
        key_base64: message.key().and_then(encode_if_binary),
        headers: copy_headers(message).unwrap_or_default().to_text_pairs(),
        value: message.payload().map(decode_text),
        value_base64: message.payload().and_then(encode_if_binary),
    }
}

/// Returns `bytes` in Base64, or `None` if they are text.
fn encode_if_binary(bytes: &[u8]) -> Option<String> {
    let is_binary = bytes.contains(&0) || str::from_utf8(bytes).is_err();
    is_binary.then(|| BASE64_STANDARD.encode(bytes))
}
