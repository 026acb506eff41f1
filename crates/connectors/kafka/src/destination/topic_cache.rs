//! Checks, before a batch is sent, that its topics exist and may be written to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use docflume_connector::{ConnectorContext, ConnectorError, Item, Rejection, UnavailableCause, UnavailableTopic};
use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use super::rejection::describe_illegal_topic;
use crate::client::admin::{TopicState, describe_topic, describe_topics};
use crate::client::metadata::{count_partitions, get_topic_error};
use crate::client::producer::Producer;
use crate::error::{ClientError, build_missing_topic_error};
use crate::grants::{Operation, build_topic_denial_error};

/// How long a topic may take to be created on first use.
const CREATION_TIMEOUT: Duration = Duration::from_secs(3);
const CREATION_POLL_INTERVAL: Duration = Duration::from_millis(25);

/// The topics that one connection has used.
#[derive(Default)]
pub struct TopicCache {
    /// By the name of each topic that exists.
    partition_counts: HashMap<String, usize>,
    /// The broker has not created these within `CREATION_TIMEOUT`, so later batches do not wait for them.
    uncreated_topics: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TopicError {
    Illegal,
    Unavailable(UnavailableCause),
}

const MISSING_TOPIC_ERROR: TopicError = TopicError::Unavailable(UnavailableCause::Missing);
const DENIED_TOPIC_ERROR: TopicError = TopicError::Unavailable(UnavailableCause::Denied);

type TopicErrors<'a> = BTreeMap<&'a String, TopicError>;

/// The result of one metadata request for a topic.
enum TopicLookup {
    Exists {
        partition_count: usize,
    },
    /// The broker may still be creating the topic.
    Pending,
    Failed(TopicError),
}

impl TopicCache {
    pub fn count_partitions(&self) -> usize {
        self.partition_counts.values().sum()
    }

    pub fn list_existing_topics(&self) -> impl Iterator<Item = &String> {
        self.partition_counts.keys()
    }

    /// Rejects the items of `batch` that name an unusable one of its `topics`. The error is transient instead if the
    /// topic is the script's only one, or if the task lacks a grant that `task acls` prints.
    pub fn check_batch(
        &mut self,
        producer: &Producer,
        context: &ConnectorContext,
        batch: &[&Item],
        topics: &BTreeSet<String>,
    ) -> Result<(), ConnectorError> {
        let errors = self.find_topic_errors(producer, context, topics)?;
        if errors.is_empty() {
            return Ok(());
        }
        let has_single_topic = !context.computes_topics && context.topics.len() == 1;
        for (&topic, &error) in &errors {
            let diagnostic = match error {
                MISSING_TOPIC_ERROR if has_single_topic => build_missing_topic_error(topic),
                DENIED_TOPIC_ERROR if context.topics.contains(topic) => {
                    build_topic_denial_error(Operation::Write, &[topic])
                }
                _ => continue,
            };
            return Err(ConnectorError::from_transient(diagnostic));
        }
        let rejections = batch.iter().enumerate().filter_map(|(item_index, item)| {
            let reason = find_rejection_reason(item, &errors)?;
            Some(Rejection { item_index, reason })
        });
        Err(ConnectorError::Rejected(rejections.collect()))
    }

    fn find_topic_errors<'a>(
        &mut self,
        producer: &Producer,
        context: &ConnectorContext,
        topics: &'a BTreeSet<String>,
    ) -> Result<TopicErrors<'a>, ClientError> {
        let new_topics: Vec<_> = topics
            .iter()
            .filter(|topic| !self.partition_counts.contains_key(*topic))
            .collect();
        let mut errors = self.load_metadata(producer, new_topics.clone())?;
        if errors.values().any(|error| *error == MISSING_TOPIC_ERROR) {
            mark_collisions(producer, &mut errors)?;
        }
        // Metadata needs only DESCRIBE, and a computed topic without WRITE would fail every transaction.
        let computed_topics: Vec<_> = new_topics
            .into_iter()
            .filter(|topic| !context.topics.contains(topic) && !errors.contains_key(topic))
            .collect();
        if !computed_topics.is_empty() {
            for (topic, state) in describe_topics(producer, computed_topics)? {
                if state != TopicState::Missing && !state.is_writable() {
                    self.partition_counts.remove(topic);
                    errors.insert(topic, DENIED_TOPIC_ERROR);
                }
            }
        }
        Ok(errors)
    }

    /// Requests the metadata of `pending_topics`, which makes the broker create them if it is configured to.
    fn load_metadata<'a>(
        &mut self,
        producer: &Producer,
        mut pending_topics: Vec<&'a String>,
    ) -> Result<TopicErrors<'a>, ClientError> {
        let mut errors = BTreeMap::new();
        let mut last_progress_at = Instant::now();
        while !pending_topics.is_empty() {
            let is_timed_out = last_progress_at.elapsed() > CREATION_TIMEOUT;
            for topic in std::mem::take(&mut pending_topics) {
                match self.look_up_topic(producer, topic, is_timed_out)? {
                    TopicLookup::Exists { partition_count } => {
                        self.partition_counts.insert(topic.clone(), partition_count);
                        last_progress_at = Instant::now();
                    }
                    TopicLookup::Pending => pending_topics.push(topic),
                    TopicLookup::Failed(error) => {
                        errors.insert(topic, error);
                    }
                }
            }
            if !pending_topics.is_empty() {
                std::thread::sleep(CREATION_POLL_INTERVAL);
            }
        }
        Ok(errors)
    }

    fn look_up_topic(
        &mut self,
        producer: &Producer,
        topic: &str,
        is_timed_out: bool,
    ) -> Result<TopicLookup, ClientError> {
        let metadata = producer.fetch_metadata(Some(topic))?;
        let Some(code) = get_topic_error(&metadata) else {
            let partition_count = count_partitions(&metadata);
            return Ok(TopicLookup::Exists { partition_count });
        };
        let error = match code {
            KafkaCode::InvalidTopic => TopicError::Illegal,
            // A topic that may be described but not created has this code too.
            KafkaCode::TopicAuthorizationFailed => match describe_topic(producer, topic)? {
                TopicState::Missing => MISSING_TOPIC_ERROR,
                _ => DENIED_TOPIC_ERROR,
            },
            KafkaCode::UnknownTopicOrPartition if is_timed_out || self.uncreated_topics.contains(topic) => {
                self.uncreated_topics.insert(topic.into());
                MISSING_TOPIC_ERROR
            }
            // `code` may be the error of the broker's attempt to create the topic.
            _ if is_timed_out => match describe_topic(producer, topic)? {
                TopicState::Missing => MISSING_TOPIC_ERROR,
                _ => {
                    return Err(ClientError::Kafka(
                        code,
                        format!("the topic '{topic}' is not available: {code}"),
                    ));
                }
            },
            _ => return Ok(TopicLookup::Pending),
        };
        Ok(TopicLookup::Failed(error))
    }
}

fn find_rejection_reason(item: &Item, errors: &TopicErrors) -> Option<String> {
    let (topic, error) = item
        .messages
        .iter()
        .find_map(|message| errors.get_key_value(&message.topic))?;
    Some(match *error {
        TopicError::Illegal => describe_illegal_topic(&item.id, topic),
        TopicError::Unavailable(cause) => UnavailableTopic { topic, cause }.to_stored_reason(),
    })
}

/// Kafka never creates a topic whose name differs from that of another only by `.` in place of `_`.
fn mark_collisions(producer: &Producer, errors: &mut TopicErrors) -> Result<(), ClientError> {
    let normalize_name = |name: &str| name.replace('.', "_");
    let metadata = producer.fetch_metadata(None)?;
    let existing_topics: HashMap<String, &str> = metadata
        .topics()
        .iter()
        .map(|topic| (normalize_name(topic.name()), topic.name()))
        .collect();
    for (topic, error) in errors {
        if let Some(existing_topic) = existing_topics.get(&normalize_name(topic))
            && *existing_topic != topic.as_str()
        {
            *error = TopicError::Illegal;
        }
    }
    Ok(())
}
