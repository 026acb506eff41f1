//! The tests of a connection string and of a task. Neither publishes, creates a topic or fences a producer.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};

use docflume_api::{ConnectionFailure, ConnectionTest, Diagnostic, ErrorCode, GrantCheck, TaskTest};
use docflume_connector::{ConnectorContext, ShutdownSignal};
use openssl::ssl::{Ssl, SslContext, SslMethod};
use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use crate::client::admin::{TopicState, describe_topic};
use crate::client::group::{GroupClient, IsolationLevel};
use crate::client::producer::{Producer, REQUEST_TIMEOUT};
use crate::coordinator::Coordinator;
use crate::error::{ClientError, build_missing_topic_error};
use crate::grants::{AccessMode, Operation, RequiredGrant, ResourceType, TaskResources, build_denial_error};
use crate::settings::Settings;
use crate::source::start::check_start_is_chosen;

/// Longer than a broker allows. librdkafka adds 100 to the value, which must not overflow.
const EXCESSIVE_TRANSACTION_TIMEOUT_MILLIS: i32 = i32::MAX - 100;
const GROUP_RECEIPT_NOTE: &str = "The cluster cannot describe transactions, which requires Kafka 3.0. Exactly once \
    therefore needs READ on the topics, and on a group named like each transactional ID.";

/// With a `transactional_id`, also checks that the cluster supports transactions.
pub fn test_connection(settings: &Result<Settings, Diagnostic>, transactional_id: Option<&str>) -> ConnectionTest {
    let mut log = Vec::new();
    let error = match settings {
        Ok(settings) => check_connection(settings, transactional_id, &mut log).err(),
        Err(diagnostic) => Some(ClientError::Creation(diagnostic.clone())),
    };
    ConnectionTest {
        success: error.is_none(),
        failure: error.as_ref().map(get_connection_failure),
        error: error.map(|error| error.to_string()),
        log,
    }
}

fn get_connection_failure(error: &ClientError) -> ConnectionFailure {
    match error {
        ClientError::Creation(_) => ConnectionFailure::InvalidSettings,
        ClientError::Connection { failure, .. } => *failure,
        ClientError::DescriptorLimit => ConnectionFailure::Unreachable,
        // Only the transaction check returns any other error.
        _ => ConnectionFailure::NoTransactions,
    }
}

fn check_connection(
    settings: &Settings,
    transactional_id: Option<&str>,
    log: &mut Vec<String>,
) -> Result<(), ClientError> {
    let broker_count = connect_to_brokers(settings)?;
    log.push(format!("Reached {broker_count} broker(s)."));
    let Some(transactional_id) = transactional_id else {
        return Ok(());
    };
    if can_use_transactional_id(settings, transactional_id)? {
        log.push("The cluster supports transactions.".into());
        if !Coordinator::new(settings, transactional_id, &ShutdownSignal::default()).can_describe_transactions()? {
            log.push(GROUP_RECEIPT_NOTE.into());
        }
    } else {
        log.push(
            "Transactions were not tested, because that requires a grant. Test a task to check its grants.".into(),
        );
    }
    Ok(())
}

/// Connects to the advertised address of every broker, and returns the number of brokers.
fn connect_to_brokers(settings: &Settings) -> Result<usize, ClientError> {
    let metadata = match connect_client(settings) {
        Ok(producer) => producer.fetch_metadata(None)?,
        Err(ClientError::Connection {
            failure: ConnectionFailure::Unreachable,
            ..
        }) if !settings.uses_tls() && has_tls_listener(settings) => {
            return Err(ClientError::Connection {
                failure: ConnectionFailure::Tls,
                message: format!(
                    "Kafka at {} expects TLS: set 'security.protocol' to ssl or sasl_ssl",
                    settings.get_bootstrap_servers()
                ),
            });
        }
        Err(error) => return Err(error),
    };
    for broker in metadata.brokers() {
        let host = broker.host();
        let port = broker.port() as u16;
        let mut addresses = (host, port).to_socket_addrs().into_iter().flatten();
        if !addresses.any(|address| TcpStream::connect_timeout(&address, REQUEST_TIMEOUT).is_ok()) {
            return Err(ClientError::Connection {
                failure: ConnectionFailure::Unreachable,
                message: format!(
                    "broker {} advertises {host}:{port}, which is unreachable: check its advertised.listeners",
                    broker.id()
                ),
            });
        }
    }
    Ok(metadata.brokers().len())
}

fn connect_client(settings: &Settings) -> Result<Producer, ClientError> {
    Producer::connect(&settings.build_client_config(), ShutdownSignal::default())
}

/// A TLS listener closes a plaintext connection without an error message, so only a handshake identifies it.
fn has_tls_listener(settings: &Settings) -> bool {
    settings
        .get_bootstrap_servers()
        .split(',')
        .flat_map(|server| server.to_socket_addrs())
        .flatten()
        .any(|address| perform_tls_handshake(address).is_ok())
}

/// No data follows the handshake, so the peer's certificate is not verified.
fn perform_tls_handshake(address: SocketAddr) -> Result<(), Box<dyn std::error::Error>> {
    let socket = TcpStream::connect_timeout(&address, REQUEST_TIMEOUT)?;
    socket.set_read_timeout(Some(REQUEST_TIMEOUT))?;
    let context = SslContext::builder(SslMethod::tls_client())?.build();
    Ssl::new(&context)?.connect(socket)?;
    Ok(())
}

fn can_use_transactional_id(settings: &Settings, transactional_id: &str) -> Result<bool, ClientError> {
    let result = match Coordinator::new(settings, transactional_id, &ShutdownSignal::default()).check_write_grant() {
        Err(ClientError::Kafka(KafkaCode::UnsupportedFeature, _)) => {
            check_grant_with_producer(settings, transactional_id)
        }
        result => result,
    };
    match result {
        Ok(()) | Err(ClientError::Kafka(KafkaCode::InvalidTransactionTimeout, _)) => Ok(true),
        Err(ClientError::Kafka(KafkaCode::TransactionalIdAuthorizationFailed, _)) => Ok(false),
        Err(error) => Err(error),
    }
}

/// For a broker before Kafka 3.0. It checks the grant first, and then rejects the excessive timeout before it fences any
/// producer. If it allows that timeout, the fencing erases no outcome, because its receipts are group offsets.
fn check_grant_with_producer(settings: &Settings, transactional_id: &str) -> Result<(), ClientError> {
    let mut config = settings.build_producer_config(Some(transactional_id));
    config.set(
        "transaction.timeout.ms",
        EXCESSIVE_TRANSACTION_TIMEOUT_MILLIS.to_string(),
    );
    Producer::connect(&config, ShutdownSignal::default())?.init_transactions()
}

pub fn test_task(settings: &Result<Settings, Diagnostic>, contexts: &[ConnectorContext]) -> TaskTest {
    let resources = TaskResources::new(contexts);
    let transactional_id = match resources.access_mode {
        AccessMode::ExactlyOnceProducer => resources.kafka_ids.first().copied(),
        AccessMode::Consumer | AccessMode::AtLeastOnceProducer => None,
    };
    let connection = test_connection(settings, transactional_id);
    let grants = match settings {
        Ok(settings) if connection.success => check_grants(settings, &resources),
        _ => Vec::new(),
    };
    let start_errors: Vec<String> = contexts
        .iter()
        .filter_map(|context| check_start_is_chosen(context).err())
        .map(|error| error.message)
        .collect();
    TaskTest {
        success: connection.success && start_errors.is_empty() && grants.iter().all(|check| check.problem.is_none()),
        warnings: Vec::new(),
        connection,
        grants,
        problems: start_errors,
    }
}

fn check_grants(settings: &Settings, resources: &TaskResources) -> Vec<GrantCheck> {
    let mut checker = GrantChecker {
        settings,
        results_by_transactional_id: HashMap::new(),
    };
    let mut checks = Vec::new();
    for grant in resources.list_grants().into_iter().filter(|grant| !grant.is_optional) {
        let error = checker.check_grant(&grant).err();
        checks.push(GrantCheck {
            grant: grant.to_grant(),
            problem: error.map(|error| error.message),
        });
    }
    checks
}

struct GrantChecker<'a> {
    settings: &'a Settings,
    /// One request checks both grants of a transactional ID.
    results_by_transactional_id: HashMap<String, Result<bool, ClientError>>,
}

impl GrantChecker<'_> {
    fn check_grant(&mut self, grant: &RequiredGrant) -> Result<(), Diagnostic> {
        let name = grant.resource_name;
        let is_granted = match grant.resource_type {
            ResourceType::Topic => self.is_topic_granted(grant.operation, name)?,
            ResourceType::Group => self.is_group_granted(grant.operation, name)?,
            ResourceType::TransactionalId => self.is_transactional_id_granted(name)?,
        };
        if !is_granted {
            return Err(build_denial_error(grant.operation, grant.resource_type, name));
        }
        Ok(())
    }

    fn is_topic_granted(&self, operation: Operation, topic: &str) -> Result<bool, Diagnostic> {
        match describe_topic(&connect_client(self.settings)?, topic)? {
            TopicState::Missing => Err(build_missing_topic_error(topic)),
            TopicState::Exists { permissions: None, .. } => Err(Diagnostic::new(
                ErrorCode::KafkaError,
                format!("the broker does not report the authorized operations of the topic '{topic}'"),
            )),
            state if operation == Operation::Write => Ok(state.is_writable()),
            state => Ok(state.is_readable()),
        }
    }

    fn is_group_granted(&self, operation: Operation, group: &str) -> Result<bool, ClientError> {
        let client = GroupClient::open(self.settings, group, IsolationLevel::ReadUncommitted)?;
        if operation == Operation::Describe {
            Ok(!client.is_describe_denied())
        } else {
            client.can_commit_offsets()
        }
    }

    fn is_transactional_id_granted(&mut self, transactional_id: &str) -> Result<bool, ClientError> {
        self.results_by_transactional_id
            .entry(transactional_id.into())
            .or_insert_with(|| can_use_transactional_id(self.settings, transactional_id))
            .clone()
    }
}
