//! The errors of Kafka clients, and their conversion to diagnostics.

use std::fmt;

use docflume_api::{ConnectionFailure, Diagnostic, ErrorCode};
use docflume_connector::ConnectorError;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as KafkaCode};
use rdkafka::types::RDKafkaConfRes;

#[derive(Debug, Clone, thiserror::Error)]
pub enum ClientError {
    #[error("the task was stopped")]
    Cancelled,
    #[error(
        "cannot connect to Kafka: the process has reached its file descriptor limit (RLIMIT_NOFILE). Raise the limit, \
         as with 'ulimit -n' or systemd's LimitNOFILE, or run fewer tasks"
    )]
    DescriptorLimit,
    /// librdkafka cannot create a client.
    #[error("{0}")]
    Creation(Diagnostic),
    /// The cluster has not replied in time. `failure` is the cause.
    #[error("{message}")]
    Connection {
        failure: ConnectionFailure,
        message: String,
    },
    /// A code from librdkafka or the broker, and its description.
    #[error("Kafka failed: {1}")]
    Kafka(KafkaCode, String),
    /// The list is not empty.
    #[error("Kafka did not accept a message: {}", .0[0].code)]
    Undelivered(Vec<FailedDelivery>),
}

#[derive(Debug, Clone, Copy)]
pub struct FailedDelivery {
    /// The index of the message among all messages of its batch.
    pub message_index: usize,
    pub partition: i32,
    pub code: KafkaCode,
}

impl ClientError {
    /// `servers` are the addresses to which a connection has failed.
    pub fn from_connection_failure(failure: ConnectionFailure, servers: &str, cause: impl fmt::Display) -> Self {
        let message = match failure {
            ConnectionFailure::Tls => format!("TLS with Kafka at {servers} failed: {cause}"),
            ConnectionFailure::Credentials => format!("authentication with Kafka at {servers} failed: {cause}"),
            _ => format!("Kafka at {servers} is unreachable: {cause}"),
        };
        if is_descriptor_limit_message(&message) {
            return Self::DescriptorLimit;
        }
        Self::Connection { failure, message }
    }

    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::Cancelled => ErrorCode::Unavailable,
            Self::DescriptorLimit => ErrorCode::Io,
            Self::Creation(diagnostic) => diagnostic.code,
            Self::Connection { failure, .. } => match failure {
                ConnectionFailure::InvalidSettings => ErrorCode::InvalidRequest,
                ConnectionFailure::Unreachable => ErrorCode::KafkaUnreachable,
                ConnectionFailure::Tls => ErrorCode::KafkaTls,
                ConnectionFailure::Credentials => ErrorCode::KafkaAuthentication,
                ConnectionFailure::NoTransactions => ErrorCode::KafkaError,
            },
            Self::Kafka(code, _) => classify_kafka_code(*code),
            Self::Undelivered(failed_deliveries) => classify_kafka_code(failed_deliveries[0].code),
        }
    }
}

impl From<KafkaError> for ClientError {
    fn from(error: KafkaError) -> Self {
        match error {
            KafkaError::Transaction(error) => Self::Kafka(error.code(), error.string()),
            _ => Self::Kafka(get_kafka_code(&error), error.to_string()),
        }
    }
}

impl From<ClientError> for Diagnostic {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::Creation(diagnostic) => diagnostic,
            _ => Self::new(error.get_error_code(), error),
        }
    }
}

impl From<ClientError> for ConnectorError {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::Cancelled => Self::Cancelled,
            _ => Self::from_transient(error.into()),
        }
    }
}

pub fn get_kafka_code(error: &KafkaError) -> KafkaCode {
    error.rdkafka_error_code().unwrap_or(KafkaCode::Unknown)
}

pub fn classify_kafka_code(code: KafkaCode) -> ErrorCode {
    match code {
        KafkaCode::AllBrokersDown
        | KafkaCode::BrokerNotAvailable
        | KafkaCode::BrokerTransportFailure
        | KafkaCode::MessageTimedOut
        | KafkaCode::NetworkException
        | KafkaCode::OperationTimedOut
        | KafkaCode::Resolve => ErrorCode::KafkaUnreachable,
        KafkaCode::SSL => ErrorCode::KafkaTls,
        KafkaCode::Authentication
        | KafkaCode::IllegalSASLState
        | KafkaCode::SaslAuthenticationFailed
        | KafkaCode::UnsupportedSASLMechanism => ErrorCode::KafkaAuthentication,
        KafkaCode::ClusterAuthorizationFailed
        | KafkaCode::GroupAuthorizationFailed
        | KafkaCode::TopicAuthorizationFailed
        | KafkaCode::TransactionalIdAuthorizationFailed => ErrorCode::KafkaAuthorization,
        KafkaCode::UnknownTopic | KafkaCode::UnknownTopicOrPartition => ErrorCode::KafkaTopicMissing,
        KafkaCode::Fenced | KafkaCode::InvalidProducerEpoch | KafkaCode::ProducerFenced => {
            ErrorCode::KafkaProducerFenced
        }
        _ => ErrorCode::KafkaError,
    }
}

/// Converts the error of a configuration or of a client's creation. Unlike librdkafka's own message, the result never
/// contains the value of an option, which may be a password under a misspelled key.
pub fn convert_creation_error(error: KafkaError) -> Diagnostic {
    let message = match error {
        KafkaError::ClientCreation(reason) if is_descriptor_limit_message(&reason) => {
            return ClientError::DescriptorLimit.into();
        }
        KafkaError::ClientCreation(reason) => format!("the connection options are invalid: {reason}"),
        KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, _, key, _) => {
            format!("'{key}' is not a Kafka connection option (the options are librdkafka's, not the Java client's)")
        }
        KafkaError::ClientConfig(_, _, key, _) => format!("the option '{key}' has an invalid value"),
        _ => "a connection option contains a NUL character".into(),
    };
    Diagnostic::new_invalid(message)
}

/// librdkafka reports `EMFILE` and `ENFILE` only as text.
pub fn is_descriptor_limit_message(message: &str) -> bool {
    message.contains("Too many open files")
}

pub fn build_missing_topic_error(topic: &str) -> Diagnostic {
    let message = format!("the topic '{topic}' does not exist: create it, and the task resumes automatically");
    Diagnostic::new(ErrorCode::KafkaTopicMissing, message)
}

pub fn build_read_error(topics: &[String], error: &KafkaError) -> Diagnostic {
    let message = format!("cannot read '{}': {error}", topics.join("', '"));
    Diagnostic::new(classify_kafka_code(get_kafka_code(error)), message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversion_to_connector_error_keeps_cancellation_and_classifies_the_cause() {
        assert_eq!(ConnectorError::from(ClientError::Cancelled), ConnectorError::Cancelled);
        let cases = [
            (KafkaCode::AllBrokersDown, ErrorCode::KafkaUnreachable),
            (KafkaCode::SaslAuthenticationFailed, ErrorCode::KafkaAuthentication),
            (KafkaCode::GroupAuthorizationFailed, ErrorCode::KafkaAuthorization),
            (KafkaCode::InvalidProducerEpoch, ErrorCode::KafkaProducerFenced),
            (KafkaCode::NotEnoughReplicas, ErrorCode::KafkaError),
        ];
        for (kafka_code, expected_code) in cases {
            let error = ConnectorError::from(ClientError::from(KafkaError::MessageProduction(kafka_code)));
            assert!(matches!(error, ConnectorError::Transient { .. }), "{kafka_code}");
            assert_eq!(error.into_diagnostic().code, expected_code, "{kafka_code}");
        }
    }
}
