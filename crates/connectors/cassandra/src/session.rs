//! The `Cassandra` connection string type, from which driver sessions are opened.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use docflume_api::{ConnectionFailure, Diagnostic, ErrorCode, ServiceSettings};
use docflume_connector::{ConnectionError, ConnectorError, ConnectorRuntime, Service, format_error_chain};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;

pub const DATACENTER_OPTION: &str = "datacenter";
const USERNAME_OPTION: &str = "username";
const PASSWORD_OPTION: &str = "password";
const CA_CERTIFICATE_OPTION: &str = "ca_certificate";
const CLIENT_CERTIFICATE_OPTION: &str = "client_certificate";
const CLIENT_KEY_OPTION: &str = "client_private_key";
const ALLOWED_OPTIONS: [&str; 6] = [
    USERNAME_OPTION,
    PASSWORD_OPTION,
    DATACENTER_OPTION,
    CA_CERTIFICATE_OPTION,
    CLIENT_CERTIFICATE_OPTION,
    CLIENT_KEY_OPTION,
];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct CassandraService {
    pub runtime: ConnectorRuntime,
}

impl Service for CassandraService {
    fn validate_settings(&self, settings: &ServiceSettings) -> Result<(), Diagnostic> {
        configure_session(settings)?;
        Ok(())
    }

    fn test_connection(&self, settings: &ServiceSettings) -> Result<String, ConnectionError> {
        let session = self
            .runtime
            .block_on(open_session(settings, None))
            .map_err(|error| ConnectionError::new(ConnectionFailure::Unreachable, error))??;
        let node_count = session.get_cluster_state().get_nodes_info().len();
        Ok(format!("Reached {node_count} node(s)."))
    }
}

/// Connects to the cluster, and fetches the schema of only `keyspace`.
pub async fn open_session(settings: &ServiceSettings, keyspace: Option<&str>) -> Result<Session, ConnectionError> {
    let keyspace_names = keyspace.into_iter().flat_map(list_keyspace_spellings);
    let builder = configure_session(settings)
        .map_err(|error| ConnectionError::new(ConnectionFailure::InvalidSettings, error))?
        .fetch_schema_metadata(keyspace.is_some())
        .keyspaces_to_fetch(keyspace_names);
    let cause = match tokio::time::timeout(CONNECT_TIMEOUT, builder.build()).await {
        Ok(Ok(session)) => return Ok(session),
        Ok(Err(error)) => format_error_chain(&error),
        Err(_) => format!("timed out after {CONNECT_TIMEOUT:?}"),
    };
    let failure = classify_driver_message(&cause);
    let summary = match failure {
        ConnectionFailure::Credentials => "rejects the credentials",
        ConnectionFailure::Tls => "fails the TLS handshake",
        _ => "is unreachable",
    };
    Err(ConnectionError::new(
        failure,
        format!("Cassandra at {} {summary}: {cause}", settings.address),
    ))
}

/// Returns the names that the task's `keyspace` may have in the schema, in order of precedence. Cassandra converts an
/// unquoted name to lower case.
pub fn list_keyspace_spellings(keyspace: &str) -> [String; 2] {
    [keyspace.into(), keyspace.to_lowercase()]
}

pub fn split_contact_points(settings: &ServiceSettings) -> Vec<&str> {
    settings
        .address
        .split([',', ' '])
        .filter(|contact_point| !contact_point.is_empty())
        .collect()
}

/// Converts an `error` of the driver to one that the pipeline retries.
pub fn convert_driver_error(error: &dyn Error) -> ConnectorError {
    ConnectorError::new_transient(
        ErrorCode::ServiceError,
        format!("Cassandra failed: {}", format_error_chain(error)),
    )
}

/// Classifies a connection error by its text. The driver nests the cause many levels deep, in types that it may change.
fn classify_driver_message(message: &str) -> ConnectionFailure {
    let message = message.to_lowercase();
    if message.contains("authenticat") {
        ConnectionFailure::Credentials
    } else if message.contains("certificate") || message.contains("tls") {
        ConnectionFailure::Tls
    } else {
        ConnectionFailure::Unreachable
    }
}

/// Validates `settings`, without using the network.
fn configure_session(settings: &ServiceSettings) -> Result<SessionBuilder, Diagnostic> {
    settings.check_option_keys(&ALLOWED_OPTIONS)?;
    let contact_points = split_contact_points(settings);
    if contact_points.is_empty() || settings.address.contains('/') {
        return Err(Diagnostic::new_invalid(
            "the address must list contact points, such as 'a:9042, b:9042'",
        ));
    }
    let builder = SessionBuilder::new().known_nodes(contact_points);
    let builder = match (
        settings.get_option(USERNAME_OPTION),
        settings.get_option(PASSWORD_OPTION),
    ) {
        (Some(username), Some(password)) => builder.user(username, password),
        (None, None) => builder,
        _ => {
            return Err(Diagnostic::new_invalid(
                "the options 'username' and 'password' must be set together",
            ));
        }
    };
    Ok(builder.tls_context(build_tls_config(settings)?.map(Arc::new)))
}

/// Returns `None` if `settings` do not enable TLS.
fn build_tls_config(settings: &ServiceSettings) -> Result<Option<ClientConfig>, Diagnostic> {
    let ca_pem = settings.get_option(CA_CERTIFICATE_OPTION);
    let certificate_pem = settings.get_option(CLIENT_CERTIFICATE_OPTION);
    let key_pem = settings.get_option(CLIENT_KEY_OPTION);
    if certificate_pem.is_some() != key_pem.is_some() || (certificate_pem.is_some() && ca_pem.is_none()) {
        return Err(Diagnostic::new_invalid(
            "the options 'client_certificate' and 'client_private_key' must be set together, \
             and require 'ca_certificate'",
        ));
    }
    let Some(ca_pem) = ca_pem else { return Ok(None) };

    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(parse_certificates(CA_CERTIFICATE_OPTION, ca_pem)?);
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(Diagnostic::new_invalid)?
        .with_root_certificates(roots);
    let (Some(certificate_pem), Some(key_pem)) = (certificate_pem, key_pem) else {
        return Ok(Some(builder.with_no_client_auth()));
    };
    let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes())
        .map_err(|_| Diagnostic::new_invalid(format!("the option '{CLIENT_KEY_OPTION}' contains no key in PEM")))?;
    let config = builder
        .with_client_auth_cert(parse_certificates(CLIENT_CERTIFICATE_OPTION, certificate_pem)?, key)
        .map_err(|error| Diagnostic::new_invalid(format!("the client certificate is invalid: {error}")))?;
    Ok(Some(config))
}

/// `pem` is the value of `option`.
fn parse_certificates(option: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Diagnostic> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Diagnostic::new_invalid(format!(
            "the option '{option}' contains no certificate in PEM"
        ))),
    }
}
