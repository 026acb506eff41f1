//! librdkafka's producer, with blocking calls that time out, can be cancelled, and report why they failed.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use docflume_api::ConnectionFailure;
use docflume_connector::{ConnectionError, ShutdownSignal};
use parking_lot::MutexGuard;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as KafkaCode};
use rdkafka::metadata::Metadata;
use rdkafka::producer::{BaseProducer, Producer as _, PurgeConfig};
use rdkafka::types::{RDKafka, RDKafkaRespErr};
use rdkafka::{ClientConfig, TopicPartitionList};

use super::callbacks::{Callbacks, ReportedErrors};
use super::enqueue::enqueue_records;
use super::record::OutgoingRecord;
use crate::error::{ClientError, FailedDelivery, convert_creation_error};

/// The timeout of a call that starts from the beginning when it is repeated.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);
/// The maximum time in which an operation makes no progress.
pub const PROGRESS_TIMEOUT: Duration = Duration::from_secs(10);
/// Replaces [`PROGRESS_TIMEOUT`] once every connection has failed. It is long enough to try a host's other addresses.
const ALL_BROKERS_DOWN_TIMEOUT: Duration = Duration::from_millis(1500);
/// The timeout of a call that resumes its work when it is repeated.
const RESUMABLE_CALL_TIMEOUT: Duration = Duration::from_millis(100);
/// Short, because `fetch_cluster_id` can miss an immediate reply, and then blocks for its whole timeout.
const CLUSTER_ID_TIMEOUT: Duration = Duration::from_millis(5);
const ABORT_TIMEOUT: Duration = Duration::from_secs(1);
const FLUSH_CALL_TIMEOUT_MILLIS: i32 = 10;
const CALLBACK_POLL_TIMEOUT: Duration = Duration::from_millis(1);
const QUEUE_DRAIN_TIMEOUT: Duration = Duration::from_millis(50);
const QUEUE_DRAIN_POLL_INTERVAL: Duration = Duration::from_micros(200);

const NO_TRANSACTIONS_MESSAGE: &str = "Kafka is reachable, but cannot start transactions. A cluster of fewer than \
    three brokers needs transaction.state.log.replication.factor=1, transaction.state.log.min.isr=1 and \
    offsets.topic.replication.factor=1. For a broker without transactions, set the task's Guarantee to AtLeastOnce";

pub struct Producer {
    inner: Arc<BaseProducer<Callbacks>>,
    config: ClientConfig,
    shutdown: ShutdownSignal,
    are_transactions_initialized: bool,
    /// Whether a transaction is open, and neither its commit nor its abort has been requested.
    has_abortable_transaction: bool,
}

impl Producer {
    /// Blocks until a broker has replied.
    pub fn connect(config: &ClientConfig, shutdown: ShutdownSignal) -> Result<Self, ClientError> {
        let inner = config
            .create_with_context(Callbacks::default())
            .map_err(|error| ClientError::Creation(convert_creation_error(error)))?;
        let producer = Self {
            inner: Arc::new(inner),
            config: config.clone(),
            shutdown,
            are_transactions_initialized: false,
            has_abortable_transaction: false,
        };
        producer.wait_for_reply("a new connection", || {
            Ok(producer.inner.client().fetch_cluster_id(CLUSTER_ID_TIMEOUT))
        })?;
        producer.clear_reported_errors();
        Ok(producer)
    }

    /// The pointer is valid for as long as `self` is.
    pub fn as_native_ptr(&self) -> *mut RDKafka {
        self.inner.client().native_ptr()
    }

    /// Fences every other producer with this transactional ID, and ends its transaction. A repeated call does nothing.
    pub fn init_transactions(&mut self) -> Result<(), ClientError> {
        if self.are_transactions_initialized {
            return Ok(());
        }
        let result = self.wait_for_reply("a request to start transactions", || {
            filter_retriable_error(self.inner.init_transactions(RESUMABLE_CALL_TIMEOUT))
        });
        self.are_transactions_initialized = result.is_ok();
        match result {
            Err(ClientError::Connection { .. }) if self.is_cluster_reachable() => Err(build_no_transactions_error()),
            _ => result,
        }
    }

    /// Uses a new client, because `self` may be blocked in its lookup of the transaction coordinator.
    fn is_cluster_reachable(&self) -> bool {
        let mut config = self.config.clone();
        config.remove("transactional.id");
        let producer: KafkaResult<BaseProducer<Callbacks>> = config.create_with_context(Callbacks::default());
        producer.is_ok_and(|producer| producer.client().fetch_metadata(None, REQUEST_TIMEOUT).is_ok())
    }

    /// Fetches the metadata of `topic`, or of all topics if that is `None`.
    pub fn fetch_metadata(&self, topic: Option<&str>) -> Result<Metadata, ClientError> {
        self.wait_for_reply("a request for metadata", || {
            Ok(self.inner.client().fetch_metadata(topic, REQUEST_TIMEOUT).ok())
        })
    }

    pub fn begin_transaction(&mut self) -> Result<(), ClientError> {
        self.inner.begin_transaction()?;
        self.has_abortable_transaction = true;
        Ok(())
    }

    /// Adds `offsets` of `group` to the open transaction.
    ///
    /// librdkafka ignores the timeout while it looks up the group's coordinator, so the call runs on a detached thread.
    /// After a timeout, that thread ends when a broker is reachable again, and by then its producer has been fenced.
    pub fn send_offsets(
        &self,
        offsets: TopicPartitionList,
        group: Arc<ConsumerGroupMetadata>,
    ) -> Result<(), ClientError> {
        let producer = self.inner.clone();
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new()
            .name("kafka-receipt".into())
            .spawn(move || sender.send(producer.send_offsets_to_transaction(&offsets, &group, PROGRESS_TIMEOUT)))
            .map_err(|error| ClientError::Kafka(KafkaCode::CriticalSystemResource, error.to_string()))?;
        self.wait_for_reply("the start of a transaction", || {
            if let Ok(result) = receiver.recv_timeout(RESUMABLE_CALL_TIMEOUT) {
                return Ok(Some(result?));
            }
            // The coordinator lookup advances only when a connection opens, and may not open one itself.
            let _ = self.inner.client().fetch_metadata(None, RESUMABLE_CALL_TIMEOUT);
            Ok(None)
        })
    }

    /// Enqueues `records`, and returns the indexes of those that exceed the producer's size limit. A
    /// [`FailedDelivery`] numbers the records from `first_message_index`.
    pub fn send_records(
        &self,
        records: &mut [OutgoingRecord],
        first_message_index: usize,
    ) -> Result<Vec<usize>, ClientError> {
        let mut oversized_indexes = Vec::new();
        let mut index = 0;
        // A record that finds the queue full is retried only once, after a flush.
        let mut retried_index = None;
        while index < records.len() {
            for code in enqueue_records(&self.inner, &mut records[index..], first_message_index + index) {
                match code {
                    KafkaCode::NoError => {}
                    KafkaCode::MessageSizeTooLarge => oversized_indexes.push(index),
                    KafkaCode::QueueFull if retried_index != Some(index) => {
                        retried_index = Some(index);
                        self.flush()?;
                        break;
                    }
                    _ => {
                        // The cause is usually the failure of an earlier message, which the flush returns.
                        self.flush()?;
                        return Err(KafkaError::MessageProduction(code).into());
                    }
                }
                index += 1;
            }
        }
        Ok(oversized_indexes)
    }

    /// Waits briefly until at most `max_queued_count` messages are unacknowledged.
    ///
    /// Full record batches are sent without a flush. During a flush, librdkafka busy-waits for as long as a partition
    /// has both a request in flight and further messages to send.
    pub fn wait_for_full_record_batches(&self, max_queued_count: usize) {
        let started_at = Instant::now();
        while self.inner.in_flight_count() as usize > max_queued_count && started_at.elapsed() < QUEUE_DRAIN_TIMEOUT {
            std::thread::sleep(QUEUE_DRAIN_POLL_INTERVAL);
        }
    }

    /// Blocks until every message has been acknowledged or has failed. Each acknowledgement restarts the timeout.
    pub fn flush(&self) -> Result<(), ClientError> {
        let mut is_flushed = false;
        while !is_flushed {
            let initial_count = self.inner.in_flight_count();
            is_flushed = self.wait_for_reply("a batch of messages", || {
                let is_complete = self.try_flush();
                let has_progressed = is_complete || self.inner.in_flight_count() < initial_count;
                Ok(has_progressed.then_some(is_complete))
            })?;
        }
        let failed_deliveries = std::mem::take(&mut self.lock_errors().failed_deliveries);
        if !failed_deliveries.is_empty() {
            return Err(ClientError::Undelivered(failed_deliveries));
        }
        Ok(())
    }

    /// Flushes briefly, and returns whether no message is outstanding.
    #[allow(unsafe_code)]
    fn try_flush(&self) -> bool {
        // After a failed delivery, the queued messages would wait for the transaction to be aborted.
        if !self.lock_errors().failed_deliveries.is_empty() {
            self.inner.purge(PurgeConfig::default().queue());
        }
        // rdkafka's wrapper sleeps in steps of 100 ms, during which `linger.ms` applies again.
        // SAFETY: the pointer is that of the live producer that `self` owns.
        let result = unsafe { rdkafka::bindings::rd_kafka_flush(self.as_native_ptr(), FLUSH_CALL_TIMEOUT_MILLIS) };
        result == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR
    }

    pub fn commit_transaction(&mut self) -> Result<(), ClientError> {
        // Even a commit that fails cannot be followed by an abort.
        self.has_abortable_transaction = false;
        self.wait_for_reply("a commit", || {
            filter_retriable_error(self.inner.commit_transaction(RESUMABLE_CALL_TIMEOUT))
        })
    }

    pub fn abort_transaction(&mut self) -> Result<(), ClientError> {
        self.has_abortable_transaction = false;
        self.inner.purge(PurgeConfig::default().queue().inflight());
        self.drain_callbacks();
        Ok(self.inner.abort_transaction(ABORT_TIMEOUT)?)
    }

    /// Most of `failed_deliveries` were only purged, after another message or the transaction had failed.
    pub fn find_root_cause(&self, failed_deliveries: Vec<FailedDelivery>) -> ClientError {
        let mut codes = failed_deliveries.iter().map(|delivery| delivery.code);
        if let Some(code) = codes.find(|code| !is_secondary_failure(*code)) {
            return ClientError::Kafka(code, code.to_string());
        }
        // Inside a failed transaction, `begin_transaction` has no effect and returns the original error.
        match self.inner.begin_transaction() {
            Err(KafkaError::Transaction(error)) if error.txn_requires_abort() => {
                ClientError::Kafka(error.code(), error.string())
            }
            _ => ClientError::Undelivered(failed_deliveries),
        }
    }

    /// Returns the error that has made the producer unusable, which is the cause of any later error.
    pub fn get_fatal_error(&self) -> Option<ClientError> {
        let (code, reason) = self.inner.client().fatal_error()?;
        Some(ClientError::Kafka(code, reason))
    }

    /// Discards the errors from an idle period, so that they are not attributed to the next operation.
    pub fn clear_reported_errors(&self) {
        self.drain_callbacks();
        *self.lock_errors() = ReportedErrors::default();
    }

    /// Returns the error for `request` having had no reply within `timeout`, with the cause that librdkafka reports.
    pub fn build_timeout_error(&self, request: &str, timeout: Duration) -> ClientError {
        self.drain_callbacks();
        let errors = self.lock_errors();
        if errors.is_descriptor_limit_reached {
            return ClientError::DescriptorLimit;
        }
        let cause = errors.connection_error.clone().unwrap_or_else(|| {
            let message = format!("no reply to {request} within {} s", timeout.as_secs_f32());
            ConnectionError::new(ConnectionFailure::Unreachable, message)
        });
        let servers = self.config.get("bootstrap.servers").unwrap_or_default();
        ClientError::from_connection_failure(cause.failure, servers, &cause)
    }

    /// Repeats `attempt`, which blocks briefly, until it returns a value. `request` describes it in a timeout error.
    fn wait_for_reply<T>(
        &self,
        request: &str,
        mut attempt: impl FnMut() -> Result<Option<T>, ClientError>,
    ) -> Result<T, ClientError> {
        let started_at = Instant::now();
        loop {
            if let Some(reply) = attempt()? {
                return Ok(reply);
            }
            self.inner.poll(CALLBACK_POLL_TIMEOUT);
            self.drain_callbacks();
            let are_all_brokers_down = self.lock_errors().are_all_brokers_down;
            if self.shutdown.is_grace_period_expired() || (self.shutdown.is_requested() && are_all_brokers_down) {
                return Err(ClientError::Cancelled);
            }
            let timeout = if are_all_brokers_down {
                ALL_BROKERS_DOWN_TIMEOUT
            } else {
                PROGRESS_TIMEOUT
            };
            if started_at.elapsed() > timeout {
                return Err(self.build_timeout_error(request, timeout));
            }
        }
    }

    /// Polls until the number of outstanding messages and events stops falling.
    fn drain_callbacks(&self) {
        let mut previous_count = i32::MAX;
        while previous_count > self.inner.in_flight_count() {
            previous_count = self.inner.in_flight_count();
            self.inner.poll(Duration::ZERO);
        }
    }

    fn lock_errors(&self) -> MutexGuard<'_, ReportedErrors> {
        self.inner.context().lock_errors()
    }
}

impl Drop for Producer {
    /// An open transaction would block `read_committed` consumers until it timed out.
    fn drop(&mut self) {
        if self.has_abortable_transaction && self.get_fatal_error().is_none() {
            let _ = self.abort_transaction();
        }
    }
}

pub fn build_no_transactions_error() -> ClientError {
    ClientError::Connection {
        failure: ConnectionFailure::NoTransactions,
        message: NO_TRANSACTIONS_MESSAGE.into(),
    }
}

fn is_secondary_failure(code: KafkaCode) -> bool {
    matches!(
        code,
        KafkaCode::PurgeQueue | KafkaCode::PurgeInflight | KafkaCode::OutOfOrderSequenceNumber
    )
}

/// Returns `None` if the call that returned `result` has timed out, or can be repeated for another reason.
fn filter_retriable_error(result: KafkaResult<()>) -> Result<Option<()>, ClientError> {
    match result {
        Ok(()) => Ok(Some(())),
        Err(KafkaError::Transaction(error)) if error.is_retriable() => Ok(None),
        Err(KafkaError::Flush(_)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
