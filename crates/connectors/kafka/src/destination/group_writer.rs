//! Writes receipts to a consumer group's offsets, for a broker that cannot describe transactions.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use super::group_receipt::GroupReceipt;
use super::missing_grants::{Resource, find_denied_topics, find_missing_receipt_grant};
use crate::client::group::GroupClient;
use crate::client::producer::Producer;
use crate::error::ClientError;
use crate::grants::Operation;

/// How often a script that lacks the grants for receipts checks them again.
const GRANT_RECHECK_INTERVAL: Duration = Duration::from_secs(2);

pub struct GroupWriter {
    group_name: String,
    group_metadata: Arc<ConsumerGroupMetadata>,
    /// While this is set, a batch sends its receipt only if a recheck is due.
    missing_grant: Option<MissingGrant>,
}

/// A READ grant that receipts require.
struct MissingGrant {
    resource: Resource,
    denied_at: Instant,
}

impl MissingGrant {
    fn is_recheck_due(&self) -> bool {
        self.denied_at.elapsed() >= GRANT_RECHECK_INTERVAL
    }
}

impl GroupWriter {
    pub fn new(group: &GroupClient, group_name: &str) -> Result<Self, ClientError> {
        // This check keeps an idle script from reporting exactly once. The first batch checks the grants on the topics.
        let missing_grant = group.is_describe_denied().then(|| MissingGrant {
            resource: Resource::Group,
            // The grant may be added at any time, so the first batch must try to send its receipt.
            denied_at: Instant::now() - GRANT_RECHECK_INTERVAL,
        });
        Ok(Self {
            group_name: group_name.into(),
            group_metadata: Arc::new(group.get_metadata()?),
            missing_grant,
        })
    }

    /// Adds `receipt` to the transaction that has just begun. It precedes the messages, so that a missing grant aborts
    /// a transaction that has no message yet.
    pub fn send_receipt(&mut self, producer: &mut Producer, receipt: &GroupReceipt) -> Result<(), ClientError> {
        if self.missing_grant.as_ref().is_some_and(|grant| !grant.is_recheck_due()) {
            return Ok(());
        }
        let resource = match producer.send_offsets(receipt.to_offsets()?, self.group_metadata.clone()) {
            Ok(()) => {
                self.missing_grant = None;
                return Ok(());
            }
            Err(ClientError::Kafka(KafkaCode::GroupAuthorizationFailed, _)) => Resource::Group,
            Err(ClientError::Kafka(KafkaCode::TopicAuthorizationFailed, _)) => {
                Resource::Topics(find_denied_topics(producer, Operation::Read, &receipt.topics))
            }
            Err(error) => return Err(error),
        };
        self.missing_grant = Some(MissingGrant {
            resource,
            denied_at: Instant::now(),
        });
        producer.abort_transaction()?;
        producer.begin_transaction()
    }

    pub fn get_downgrade_reason(&self) -> Option<String> {
        let resource = match &self.missing_grant.as_ref()?.resource {
            Resource::Group => format!("Group '{}'", self.group_name),
            Resource::Topics(topics) => format!("Topic '{}'", topics.join("', '")),
        };
        Some(format!(
            "the broker cannot describe transactions as Kafka 3.0 does, and denies READ on {resource}, so a crash may \
             repeat a batch"
        ))
    }

    /// Checks whether the missing grant has been added, if that check is due.
    pub fn recheck_grants(&mut self, producer: &Producer, topics: BTreeSet<&String>) -> Result<(), ClientError> {
        let Some(grant) = self.missing_grant.as_mut().filter(|grant| grant.is_recheck_due()) else {
            return Ok(());
        };
        match find_missing_receipt_grant(producer, &self.group_name, topics)? {
            // `denied_at` is unchanged, so that the next batch still tries to send its receipt.
            Some(resource) => grant.resource = resource,
            None => self.missing_grant = None,
        }
        Ok(())
    }
}
