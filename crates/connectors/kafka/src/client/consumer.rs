//! librdkafka's consumer, which is closed on a background thread.

use std::ops::Deref;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as KafkaCode};

use super::callbacks::Callbacks;
use crate::error::{ClientError, convert_creation_error, get_kafka_code};

/// The number of queued events that are polled in search of an error.
pub const MAX_DRAINED_EVENT_COUNT: usize = 16;

/// The field is `None` only during `drop`.
pub struct Consumer(Option<BaseConsumer<Callbacks>>);

impl Consumer {
    pub fn new(config: &ClientConfig) -> Result<Self, ClientError> {
        match config.create_with_context(Callbacks::default()) {
            Ok(consumer) => Ok(Self(Some(consumer))),
            Err(error) => Err(ClientError::Creation(convert_creation_error(error))),
        }
    }

    /// Whether polling can continue after `error`. The consumer reconnects by itself, and reads without its group.
    pub fn is_transient_error(error: &KafkaError) -> bool {
        matches!(
            get_kafka_code(error),
            KafkaCode::BrokerTransportFailure
                | KafkaCode::AllBrokersDown
                | KafkaCode::Resolve
                | KafkaCode::GroupAuthorizationFailed
        )
    }

    /// Only for a consumer that has failed: this discards queued messages to reach the error reports behind them.
    pub fn is_descriptor_limit_reached(&self) -> bool {
        for _ in 0..MAX_DRAINED_EVENT_COUNT {
            let _ = self.poll(Duration::ZERO);
        }
        self.context().lock_errors().is_descriptor_limit_reached
    }
}

impl Deref for Consumer {
    type Target = BaseConsumer<Callbacks>;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref().expect("the consumer is taken only by `drop`")
    }
}

impl Drop for Consumer {
    /// Closing polls at intervals of 100 ms, and waits for the last commit, to which an unreachable broker never
    /// replies.
    fn drop(&mut self) {
        let consumer = self.0.take();
        let _ = std::thread::Builder::new()
            .name("kafka-close".into())
            .spawn(move || drop(consumer));
    }
}
