//! Accessors for the reply to a metadata request for a single topic.

use rdkafka::error::RDKafkaErrorCode as KafkaCode;
use rdkafka::metadata::Metadata;

pub fn get_topic_error(metadata: &Metadata) -> Option<KafkaCode> {
    metadata.topics().first()?.error().map(KafkaCode::from)
}

/// Returns 0 if the topic does not exist.
pub fn count_partitions(metadata: &Metadata) -> usize {
    metadata.topics().iter().map(|topic| topic.partitions().len()).sum()
}
