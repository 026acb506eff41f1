//! The connections of a source, and its requests other than fetches.

use docflume_api::{Diagnostic, ErrorCode};
use docflume_connector::{ConnectorContext, ConnectorError};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as KafkaCode};

use crate::client::admin::{TopicState, describe_topic};
use crate::client::consumer::Consumer;
use crate::client::metadata::count_partitions;
use crate::client::producer::{Producer, REQUEST_TIMEOUT};
use crate::error::{ClientError, build_missing_topic_error, build_read_error, get_kafka_code};
use crate::grants::{Operation, build_group_denial_error, build_topic_denial_error};
use crate::settings::Settings;

pub struct ClusterClient {
    pub consumer: Consumer,
    /// Sends the admin requests, which on the consumer's connections would wait behind a fetch.
    pub admin_client: Producer,
    pub settings: Settings,
    pub context: ConnectorContext,
}

impl ClusterClient {
    pub fn fetch_partition_count(&self, topic: &str) -> Result<usize, ConnectorError> {
        match self.consumer.fetch_metadata(Some(topic), REQUEST_TIMEOUT) {
            Ok(metadata) => Ok(count_partitions(&metadata)),
            Err(error) => Err(self.diagnose_error(error)),
        }
    }

    /// Converts an error of the consumer to one that names the cause. The consumer must not be used afterwards.
    pub fn diagnose_error(&self, error: KafkaError) -> ConnectorError {
        let topics = &self.context.topics;
        let diagnostic = match get_kafka_code(&error) {
            KafkaCode::TopicAuthorizationFailed => build_topic_denial_error(Operation::Read, topics),
            KafkaCode::GroupAuthorizationFailed => build_group_denial_error(Operation::Read, &self.context.kafka_id),
            // The next attempt determines the lost offsets, and reports them in a dead letter.
            KafkaCode::AutoOffsetReset => Diagnostic::new(
                ErrorCode::KafkaError,
                format!(
                    "a read position in '{}' is no longer in Kafka's log",
                    topics.join("', '")
                ),
            ),
            _ if self.consumer.is_descriptor_limit_reached() => ClientError::DescriptorLimit.into(),
            KafkaCode::OperationTimedOut | KafkaCode::BrokerTransportFailure => Diagnostic::new(
                ErrorCode::KafkaUnreachable,
                format!("Kafka at {} is unreachable", self.settings.get_bootstrap_servers()),
            ),
            _ => build_read_error(topics, &error),
        };
        ConnectorError::from_transient(diagnostic)
    }
}

/// Returns an empty ID only if the broker has replied without one.
pub fn fetch_topic_id(admin_client: &Producer, topic: &str) -> Result<String, ConnectorError> {
    let state = describe_topic(admin_client, topic)?;
    let diagnostic = match state {
        TopicState::Exists { id, .. } if state.is_readable() => {
            return Ok(id.map(|id| format!("{id:x}")).unwrap_or_default());
        }
        TopicState::Missing => build_missing_topic_error(topic),
        _ => build_topic_denial_error(Operation::Read, &[topic]),
    };
    Err(ConnectorError::from_transient(diagnostic))
}
