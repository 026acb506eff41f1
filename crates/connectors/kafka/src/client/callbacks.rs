//! Collects what librdkafka reports through callbacks: connection errors and failed deliveries.

use docflume_api::ConnectionFailure;
use docflume_connector::ConnectionError;
use parking_lot::{Mutex, MutexGuard};
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as KafkaCode};
use rdkafka::message::Message;
use rdkafka::producer::{DeliveryResult, ProducerContext};

use crate::error::{FailedDelivery, get_kafka_code, is_descriptor_limit_message};

#[derive(Default)]
pub struct Callbacks(Mutex<ReportedErrors>);

#[derive(Default)]
pub struct ReportedErrors {
    pub are_all_brokers_down: bool,
    pub is_descriptor_limit_reached: bool,
    /// The latest one, except that an unreachable broker does not replace a TLS or authentication error.
    pub connection_error: Option<ConnectionError>,
    pub failed_deliveries: Vec<FailedDelivery>,
}

impl Callbacks {
    pub fn lock_errors(&self) -> MutexGuard<'_, ReportedErrors> {
        self.0.lock()
    }

    fn record_connection_error(&self, failure: ConnectionFailure, reason: &str) {
        let error = ConnectionError::new(failure, normalize_reason(reason));
        let recorded_error = &mut self.lock_errors().connection_error;
        let has_specific_error = recorded_error
            .as_ref()
            .is_some_and(|error| error.failure != ConnectionFailure::Unreachable);
        if failure != ConnectionFailure::Unreachable || !has_specific_error {
            *recorded_error = Some(error);
        }
    }
}

impl ClientContext for Callbacks {
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(target: "librdkafka", "{facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!(target: "librdkafka", "{error}: {reason}");
        let code = get_kafka_code(&error);
        // The resolver reports an unknown host if it cannot open its configuration files.
        if is_descriptor_limit_message(reason) || (code == KafkaCode::Resolve && is_descriptor_limit_reached()) {
            self.lock_errors().is_descriptor_limit_reached = true;
        }
        match code {
            KafkaCode::AllBrokersDown => self.lock_errors().are_all_brokers_down = true,
            KafkaCode::SSL => self.record_connection_error(ConnectionFailure::Tls, reason),
            KafkaCode::Authentication => self.record_connection_error(ConnectionFailure::Credentials, reason),
            KafkaCode::BrokerTransportFailure | KafkaCode::Resolve | KafkaCode::BadMessage => {
                self.record_connection_error(classify_transport_error(reason), reason);
            }
            _ => {}
        }
    }
}

impl ConsumerContext for Callbacks {}

impl ProducerContext for Callbacks {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, message_index: usize) {
        if let Err((error, message)) = result {
            self.lock_errors().failed_deliveries.push(FailedDelivery {
                message_index,
                partition: message.partition(),
                code: get_kafka_code(error),
            });
        }
    }
}

fn is_descriptor_limit_reached() -> bool {
    std::fs::File::open("/dev/null").is_err_and(|error| is_descriptor_limit_message(&error.to_string()))
}

/// librdkafka reports most TLS and SASL failures with the code of a transport error, so only `reason` identifies them.
fn classify_transport_error(reason: &str) -> ConnectionFailure {
    if reason.contains("SASL") {
        ConnectionFailure::Credentials
    } else if reason.contains("SSL") || reason.contains("certificate") {
        ConnectionFailure::Tls
    } else {
        ConnectionFailure::Unreachable
    }
}

fn normalize_reason(reason: &str) -> &str {
    // The suffix holds timings, which would make each repetition of an error look like a new one.
    let reason = reason
        .split_once(" (after ")
        .map_or(reason, |(description, _)| description);
    // librdkafka advises raising a size limit for this error, which never fixes it.
    if reason.contains("Invalid response size") {
        return "the server at that address does not use the Kafka protocol";
    }
    reason
}
