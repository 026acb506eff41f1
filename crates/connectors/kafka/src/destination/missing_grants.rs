//! Finds out which grants a producer lacks.

use std::collections::BTreeSet;

use crate::client::admin::{TopicState, describe_topics, is_group_readable};
use crate::client::producer::Producer;
use crate::error::ClientError;
use crate::grants::Operation;

/// A resource on which group receipts require READ.
pub enum Resource {
    Group,
    Topics(Vec<String>),
}

/// Returns the first resource that lacks the READ grant for group receipts, without starting a transaction.
pub fn find_missing_receipt_grant(
    producer: &Producer,
    group: &str,
    topics: BTreeSet<&String>,
) -> Result<Option<Resource>, ClientError> {
    if !is_group_readable(producer, group)? {
        return Ok(Some(Resource::Group));
    }
    let unreadable_topics: Vec<String> = describe_topics(producer, topics)?
        .into_iter()
        .filter(|(_, state)| *state != TopicState::Missing && !state.is_readable())
        .map(|(topic, _)| topic.clone())
        .collect();
    if unreadable_topics.is_empty() {
        return Ok(None);
    }
    Ok(Some(Resource::Topics(unreadable_topics)))
}

/// Returns those of `topics` on which Kafka denies `operation`, READ or WRITE. The error of a transaction does not name
/// them, so they are looked up. If that identifies none, the result is all of `topics`.
pub fn find_denied_topics(producer: &Producer, operation: Operation, topics: &BTreeSet<String>) -> Vec<String> {
    let is_granted = |state: TopicState| match operation {
        Operation::Write => state.is_writable(),
        _ => state.is_readable(),
    };
    let mut denied_topics: Vec<String> = describe_topics(producer, topics)
        .unwrap_or_default()
        .into_iter()
        .filter(|(_, state)| !is_granted(*state))
        .map(|(topic, _)| topic.clone())
        .collect();
    if denied_topics.is_empty() {
        denied_topics.extend(topics.iter().cloned());
    }
    denied_topics
}
