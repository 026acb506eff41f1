//! Opens authenticated connections with the address and security options of a connection string.

use std::time::Duration;

use docflume_api::ConnectionFailure;
use docflume_connector::ShutdownSignal;
use kafka_protocol::messages::DescribeTransactionsRequest;

use super::connection::{BrokerAddress, Connection};
use super::oauth::{OAUTH_MECHANISM, fetch_oauth_message};
use super::options::ResolvedOptions;
use super::sasl::Credentials;
use super::socket::{ConnectOptions, Socket};
use super::tls::TlsConnector;
use crate::client::producer::{Producer, REQUEST_TIMEOUT};
use crate::error::ClientError;
use crate::settings::Settings;

/// Distinguishes these connections from the producer's in the broker's logs and metrics.
const CLIENT_ID_SUFFIX: &str = "-probe";
const SETUP_TIMEOUT_KEY: &str = "socket.connection.setup.timeout.ms";

/// Each reconnection uses a new one, and so the current certificate files.
pub struct Dialer {
    settings: Settings,
    options: ResolvedOptions,
    shutdown: ShutdownSignal,
    connect_options: ConnectOptions,
    tls_connector: Option<TlsConnector>,
}

impl Dialer {
    pub fn new(settings: &Settings, transactional_id: &str, shutdown: &ShutdownSignal) -> Result<Self, ClientError> {
        let config = settings.build_producer_config(Some(transactional_id));
        let options = ResolvedOptions::new(&config)?;
        let tls_connector = settings.uses_tls().then(|| TlsConnector::new(&options));
        let timeout_millis = config.get(SETUP_TIMEOUT_KEY).and_then(|value| value.parse().ok());
        Ok(Self {
            tls_connector: tls_connector
                .transpose()
                .map_err(|error| build_tls_error(settings, error))?,
            connect_options: ConnectOptions {
                timeout: timeout_millis.map_or(REQUEST_TIMEOUT, Duration::from_millis),
                allows_ipv4: !options.has_value("broker.address.family", "v6"),
                allows_ipv6: !options.has_value("broker.address.family", "v4"),
            },
            settings: settings.clone(),
            shutdown: shutdown.clone(),
            options,
        })
    }

    /// Returns the bootstrap servers, or the advertised brokers if the former are aliases that certificates may omit.
    pub fn list_seed_addresses(&self) -> Result<Vec<BrokerAddress>, ClientError> {
        if !self
            .options
            .has_value("client.dns.lookup", "resolve_canonical_bootstrap_servers_only")
        {
            return Ok(self
                .settings
                .get_bootstrap_servers()
                .split(',')
                .map(BrokerAddress::parse)
                .collect());
        }
        let producer = Producer::connect(&self.settings.build_client_config(), self.shutdown.clone())?;
        let metadata = producer.fetch_metadata(None)?;
        let addresses = metadata.brokers().iter().map(|broker| BrokerAddress {
            host: broker.host().into(),
            port: broker.port() as u16,
        });
        Ok(addresses.collect())
    }

    /// Fails before the authentication if the broker cannot describe transactions. With OAUTHBEARER, it replaces
    /// `oauth_message` if that is `None` or is rejected.
    pub fn open_connection(
        &self,
        address: &BrokerAddress,
        oauth_message: &mut Option<Vec<u8>>,
    ) -> Result<Connection, ClientError> {
        let mut connection = self.open_unauthenticated_connection(address)?;
        connection.get_max_version::<DescribeTransactionsRequest>()?;
        if !self.uses_sasl() {
            return Ok(connection);
        }
        if let Some(message) = oauth_message {
            if Credentials::OAuth(message.clone())
                .authenticate_connection(&mut connection)
                .is_ok()
            {
                return Ok(connection);
            }
            connection = self.open_unauthenticated_connection(address)?;
        }
        self.load_credentials(oauth_message)?
            .authenticate_connection(&mut connection)?;
        Ok(connection)
    }

    /// librdkafka withholds a client certificate whose issuer the broker does not list. The `openssl` crate does not
    /// expose that list, so a failed attempt is repeated without the certificate if SASL provides the principal.
    fn open_unauthenticated_connection(&self, address: &BrokerAddress) -> Result<Connection, ClientError> {
        let client_id = self.get_option("client.id") + CLIENT_ID_SUFFIX;
        let tls_connector = self.tls_connector.as_ref();
        let result = Connection::open(address, self.connect_socket(address)?, tls_connector, &client_id);
        match result {
            Err(error) if self.uses_sasl() && tls_connector.is_some_and(TlsConnector::has_certificate) => {
                let tls_connector = TlsConnector::new_anonymous(&self.options)
                    .map_err(|error| build_tls_error(&self.settings, error))?;
                Connection::open(address, self.connect_socket(address)?, Some(&tls_connector), &client_id)
                    .or(Err(error))
            }
            result => result,
        }
    }

    fn connect_socket(&self, address: &BrokerAddress) -> Result<Socket, ClientError> {
        Socket::connect(&address.host, address.port, self.connect_options, &self.shutdown)
            .map_err(|error| address.build_error(ConnectionFailure::Unreachable, error))
    }

    /// With OAUTHBEARER, it fetches a new token and stores its message in `oauth_message`.
    fn load_credentials(&self, oauth_message: &mut Option<Vec<u8>>) -> Result<Credentials, ClientError> {
        let mechanism = self.get_option("sasl.mechanisms");
        if mechanism == OAUTH_MECHANISM {
            let message = oauth_message.insert(fetch_oauth_message(&self.settings, &self.shutdown)?);
            return Ok(Credentials::OAuth(message.clone()));
        }
        Ok(Credentials::Password {
            mechanism,
            username: self.get_option("sasl.username"),
            password: self.get_option("sasl.password"),
        })
    }

    fn uses_sasl(&self) -> bool {
        self.get_option("security.protocol").starts_with("sasl_")
    }

    fn get_option(&self, key: &str) -> String {
        self.options.get_value(key).unwrap_or_default()
    }
}

fn build_tls_error(settings: &Settings, error: std::io::Error) -> ClientError {
    ClientError::from_connection_failure(ConnectionFailure::Tls, settings.get_bootstrap_servers(), error)
}
