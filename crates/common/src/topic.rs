//! Kafka's rules for topic names.

const MAX_TOPIC_BYTES: usize = 249;
const INTERNAL_TOPICS: [&str; 4] = [
    "__consumer_offsets",
    "__transaction_state",
    "__share_group_state",
    "__cluster_metadata",
];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TopicError {
    /// Holds the name, truncated to one character more than the limit.
    #[error("invalid topic name {0:?}: expected 1 to {MAX_TOPIC_BYTES} letters, digits, '.', '_' or '-'")]
    InvalidName(String),
    #[error("invalid topic name {0:?}: it is reserved for Kafka's internal use")]
    Reserved(String),
}

pub fn check_topic(topic: &str) -> Result<(), TopicError> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-');
    if matches!(topic, "" | "." | "..") || topic.len() > MAX_TOPIC_BYTES || !topic.bytes().all(is_allowed) {
        return Err(TopicError::InvalidName(
            topic.chars().take(MAX_TOPIC_BYTES + 1).collect(),
        ));
    }
    if INTERNAL_TOPICS.contains(&topic) {
        return Err(TopicError::Reserved(topic.into()));
    }
    Ok(())
}
