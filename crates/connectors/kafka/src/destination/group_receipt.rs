//! The proof, stored in a consumer group's offsets, that a batch was committed.
//!
//! The transaction of a batch contains the token of its receipt as the metadata of an offset: one for partition 0 of
//! each of the batch's topics, in a consumer group named like the transactional ID.

use std::collections::BTreeSet;
use std::fmt;

use chrono::Utc;
use rdkafka::TopicPartitionList;
use uuid::Uuid;

use crate::client::group::{GroupClient, SENTINEL_OFFSET};
use crate::client::producer::REQUEST_TIMEOUT;
use crate::error::ClientError;

/// Its stored form is the token and the topics, separated by spaces.
#[derive(Debug, Clone)]
pub struct GroupReceipt {
    /// `<creation time in microseconds since 1970>/<reset count>/<random UUID>`
    pub token: String,
    pub topics: BTreeSet<String>,
}

impl GroupReceipt {
    pub fn new(reset_count: u64, topics: BTreeSet<String>) -> Self {
        let token = format!(
            "{}/{reset_count}/{}",
            Utc::now().timestamp_micros(),
            Uuid::new_v4().simple()
        );
        Self { token, topics }
    }

    pub fn parse(text: &str) -> Self {
        let mut fields = text.split(' ').map(String::from);
        Self {
            token: fields.next().unwrap_or_default(),
            topics: fields.collect(),
        }
    }

    pub fn to_offsets(&self) -> Result<TopicPartitionList, ClientError> {
        let mut offsets = TopicPartitionList::new();
        for topic in &self.topics {
            let mut entry = offsets.add_partition(topic, 0);
            entry.set_offset(SENTINEL_OFFSET)?;
            entry.set_metadata(&self.token);
        }
        Ok(offsets)
    }
}

impl fmt::Display for GroupReceipt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.token)?;
        for topic in &self.topics {
            write!(formatter, " {topic}")?;
        }
        Ok(())
    }
}

/// Returns the last token of each of `topics` that has one.
pub fn fetch_tokens(group: &GroupClient, topics: &BTreeSet<String>) -> Result<Vec<String>, ClientError> {
    group.fetch_sentinel_metadata(topics, REQUEST_TIMEOUT)
}

/// Returns the creation time of `token` in microseconds since 1970, by the clock of its producer.
pub fn parse_creation_micros(token: &str) -> Option<i64> {
    token.split('/').next()?.parse().ok()
}
