//! A client of the transaction coordinator, for the requests that librdkafka does not offer.

mod connection;
mod dialer;
mod oauth;
mod options;
mod request;
mod sasl;
mod socket;
mod tls;
mod transaction;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use docflume_connector::ShutdownSignal;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    DescribeTransactionsRequest, FindCoordinatorRequest, InitProducerIdRequest, TransactionalId,
};
use kafka_protocol::protocol::StrBytes;
use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use self::connection::{BrokerAddress, Connection, check_error_code};
use self::dialer::Dialer;
pub use self::transaction::{ProducerSession, Transaction, TransactionState};
use crate::client::admin::build_incomplete_reply_error;
use crate::client::producer::{PROGRESS_TIMEOUT, build_no_transactions_error};
use crate::error::ClientError;
use crate::settings::Settings;

const RETRY_INTERVAL: Duration = Duration::from_millis(50);
/// A connection is not reused after this, because a load balancer may have dropped it silently.
const IDLE_TIMEOUT: Duration = Duration::from_secs(180);

const TRANSACTION_KEY_TYPE: i8 = 1;
/// Kafka assigns a new producer ID instead of this epoch, so no producer has it.
const UNASSIGNED_EPOCH: i16 = i16::MAX;

/// Connects on first use, and again when the connection has been closed or the coordinator has moved.
pub struct Coordinator {
    settings: Settings,
    transactional_id: TransactionalId,
    shutdown: ShutdownSignal,
    /// The seed brokers and the coordinators so far. Each lookup starts at the next one, so that one broker with stale
    /// metadata cannot answer all lookups.
    addresses: VecDeque<BrokerAddress>,
    /// Whether the last attempt to connect to one of `addresses` has succeeded.
    has_reachable_address: bool,
    /// Reused until a broker rejects it.
    oauth_message: Option<Vec<u8>>,
    connection: Option<Connection>,
    last_request_at: Instant,
}

impl Coordinator {
    pub fn new(settings: &Settings, transactional_id: &str, shutdown: &ShutdownSignal) -> Self {
        Self {
            settings: settings.clone(),
            transactional_id: StrBytes::from_string(transactional_id.into()).into(),
            shutdown: shutdown.clone(),
            addresses: VecDeque::new(),
            has_reachable_address: false,
            oauth_message: None,
            connection: None,
            last_request_at: Instant::now(),
        }
    }

    pub fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    pub fn disconnect(&mut self) {
        self.connection = None;
    }

    pub fn can_describe_transactions(&mut self) -> Result<bool, ClientError> {
        match self.describe_transaction() {
            Ok(_) => Ok(true),
            Err(ClientError::Kafka(KafkaCode::UnsupportedFeature, _)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Returns `None` if the transactional ID has never been initialized, or has expired. Fails with
    /// [`KafkaCode::UnsupportedFeature`] if the broker is older than Kafka 3.0.
    pub fn describe_transaction(&mut self) -> Result<Option<Transaction>, ClientError> {
        let request =
            DescribeTransactionsRequest::default().with_transactional_ids(vec![self.transactional_id.clone()]);
        self.run_exchange(|connection| {
            let response = connection.send_request(&request)?;
            let [state] = response.transaction_states.as_slice() else {
                return Err(build_incomplete_reply_error("DescribeTransactions"));
            };
            if state.error_code == ResponseError::TransactionalIdNotFound.code() {
                return Ok(None);
            }
            check_error_code(state.error_code)?;
            Ok(Some(state.into()))
        })
    }

    /// Requests that `transaction` be aborted and its producer fenced if it is still open, and that nothing change
    /// otherwise. Only [`Self::describe_transaction`] shows the effect.
    ///
    /// `InitProducerId` aborts an open transaction before it checks the caller's epoch, and in any other state rejects
    /// a wrong epoch. With a valid epoch or none, it would erase the outcome of a commit that has just arrived. `EndTxn`
    /// does not fence, so a producer that is still running would commit the remainder of its batch as a new transaction.
    pub fn fence_open_transaction(&mut self, transaction: &Transaction) -> Result<(), ClientError> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(self.transactional_id.clone()))
            .with_transaction_timeout_ms(transaction.timeout_millis)
            .with_producer_id(transaction.session.producer_id.into())
            .with_producer_epoch(UNASSIGNED_EPOCH);
        self.run_exchange(|connection| {
            let response = connection.send_request(&request)?;
            match check_error_code(response.error_code) {
                Err(ClientError::Kafka(KafkaCode::ConcurrentTransactions | KafkaCode::ProducerFenced, _)) => Ok(()),
                result => result,
            }
        })
    }

    /// Fails with [`KafkaCode::TransactionalIdAuthorizationFailed`] unless the transactional ID may be initialized.
    ///
    /// The coordinator checks the grant first, and then rejects the timeout of 0 before it changes any state. A broker
    /// that accepts that timeout rejects the epoch.
    pub fn check_write_grant(&mut self) -> Result<(), ClientError> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(self.transactional_id.clone()))
            .with_transaction_timeout_ms(0)
            .with_producer_id(0.into())
            .with_producer_epoch(UNASSIGNED_EPOCH);
        self.run_exchange(
            |connection| match check_error_code(connection.send_request(&request)?.error_code) {
                Err(ClientError::Kafka(
                    KafkaCode::InvalidTransactionTimeout
                    | KafkaCode::InvalidProducerEpoch
                    | KafkaCode::ProducerFenced
                    | KafkaCode::ConcurrentTransactions,
                    _,
                )) => Ok(()),
                result => result,
            },
        )
    }

    /// Repeats `exchange`, which must be idempotent, while the coordinator is moving or loading its state.
    fn run_exchange<T>(
        &mut self,
        exchange: impl Fn(&mut Connection) -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        if self.shutdown.is_grace_period_expired() {
            return Err(ClientError::Cancelled);
        }
        if self.last_request_at.elapsed() > IDLE_TIMEOUT {
            self.connection = None;
        }
        self.last_request_at = Instant::now();
        loop {
            let is_reused = self.connection.is_some();
            let error = match self.get_connection().and_then(&exchange) {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if !matches!(error, ClientError::Kafka(KafkaCode::CoordinatorLoadInProgress, _)) {
                self.connection = None;
            }
            let is_retriable = match &error {
                ClientError::Kafka(code, _) => is_coordinator_unavailable(*code),
                // A broker closes a connection that is idle, or whose SASL session has expired.
                _ => is_reused,
            };
            if self.shutdown.is_grace_period_expired() {
                return Err(ClientError::Cancelled);
            }
            if !is_retriable || self.last_request_at.elapsed() > PROGRESS_TIMEOUT {
                return Err(error);
            }
            if matches!(error, ClientError::Kafka(..)) {
                std::thread::sleep(RETRY_INTERVAL);
            }
        }
    }

    fn get_connection(&mut self) -> Result<&mut Connection, ClientError> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect_to_coordinator()?,
        };
        Ok(self.connection.insert(connection))
    }

    fn connect_to_coordinator(&mut self) -> Result<Connection, ClientError> {
        let dialer = Dialer::new(&self.settings, &self.transactional_id, &self.shutdown)?;
        if !self.has_reachable_address {
            for address in dialer.list_seed_addresses()? {
                self.add_address(address);
            }
        }
        let result = self.connect_to_any_broker(&dialer);
        self.has_reachable_address = result.is_ok();
        let mut connection = result?;
        let address = self.find_coordinator(&mut connection)?;
        if address != connection.address {
            connection = dialer.open_connection(&address, &mut self.oauth_message)?;
        }
        self.add_address(address);
        Ok(connection)
    }

    fn add_address(&mut self, address: BrokerAddress) {
        if !self.addresses.contains(&address) {
            self.addresses.push_back(address);
        }
    }

    /// Returns the error of the last address if none accepts a connection.
    fn connect_to_any_broker(&mut self, dialer: &Dialer) -> Result<Connection, ClientError> {
        let mut result = Err(build_incomplete_reply_error("Metadata"));
        for _ in 0..self.addresses.len() {
            result = dialer.open_connection(&self.addresses[0], &mut self.oauth_message);
            self.addresses.rotate_left(1);
            if !matches!(result, Err(ClientError::Connection { .. })) {
                break;
            }
        }
        result
    }

    /// The first lookup in a cluster also creates the transaction log, and fails until that has a leader.
    fn find_coordinator(&self, connection: &mut Connection) -> Result<BrokerAddress, ClientError> {
        let request = FindCoordinatorRequest::default()
            .with_key(self.transactional_id.0.clone())
            .with_key_type(TRANSACTION_KEY_TYPE);
        let started_at = Instant::now();
        while started_at.elapsed() < PROGRESS_TIMEOUT && !self.shutdown.is_grace_period_expired() {
            let response = connection.send_request(&request)?;
            match check_error_code(response.error_code) {
                Err(ClientError::Kafka(code, _)) if is_coordinator_unavailable(code) => {
                    std::thread::sleep(RETRY_INTERVAL);
                }
                Err(error) => return Err(error),
                Ok(()) => {
                    return Ok(BrokerAddress {
                        host: response.host.to_string(),
                        port: response.port as u16,
                    });
                }
            }
        }
        Err(build_no_transactions_error())
    }
}

fn is_coordinator_unavailable(code: KafkaCode) -> bool {
    matches!(
        code,
        KafkaCode::CoordinatorLoadInProgress | KafkaCode::CoordinatorNotAvailable | KafkaCode::NotCoordinator
    )
}
