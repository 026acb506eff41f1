//! The connection string type `Kinesis`: its validation, its client and its test.

use std::time::Duration;

use aws_config::{BehaviorVersion, Region};
use aws_sdk_kinesis::Client;
use aws_sdk_kinesis::config::retry::RetryConfig;
use aws_sdk_kinesis::config::timeout::TimeoutConfig;
use aws_sdk_kinesis::config::{Builder, Credentials};
use aws_sdk_kinesis::error::ProvideErrorMetadata;
use docflume_api::{ConnectionFailure, Diagnostic, ServiceSettings};
use docflume_connector::{
    ConnectionError, ConnectorError, ConnectorRuntime, CredentialSource, Service, is_host_label,
    select_credential_source,
};

use crate::error::convert_sdk_error;

const OPTION_KEYS: [&str; 4] = ["endpoint", "access_key_id", "secret_access_key", "session_token"];
const CREDENTIAL_KEYS: [&str; 2] = ["access_key_id", "secret_access_key"];
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct KinesisService {
    /// Whether a connection string without credentials may use those of the machine.
    pub allows_cloud_identity: bool,
    pub runtime: ConnectorRuntime,
}

impl KinesisService {
    pub fn create_client(
        &self,
        settings: &ServiceSettings,
        runtime: &ConnectorRuntime,
    ) -> Result<Client, ConnectorError> {
        let region = Region::new(settings.address.clone());
        let builder = match self.check_settings(settings).map_err(ConnectorError::Fatal)? {
            CredentialSource::CloudIdentity => {
                let loader = aws_config::defaults(BehaviorVersion::latest()).region(region);
                Builder::from(&runtime.block_on(loader.load())?)
            }
            CredentialSource::Options => {
                let mut builder = Builder::new()
                    .region(region)
                    .credentials_provider(build_credentials(settings));
                builder.set_endpoint_url(settings.get_option("endpoint").map(String::from));
                builder
            }
        };
        let config = builder
            // With the SDK's retries, one throttled shard would delay all others.
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().operation_timeout(REQUEST_TIMEOUT).build())
            .build();
        Ok(Client::from_conf(config))
    }

    fn check_settings(&self, settings: &ServiceSettings) -> Result<CredentialSource, Diagnostic> {
        if !is_host_label(&settings.address) {
            return Err(Diagnostic::new_invalid(format!(
                "invalid region '{}': expected a name such as eu-west-1. A URL belongs in the option 'endpoint'",
                settings.address
            )));
        }
        settings.check_option_keys(&OPTION_KEYS)?;
        select_credential_source(settings, &[&CREDENTIAL_KEYS], self.allows_cloud_identity)
    }
}

impl Service for KinesisService {
    fn validate_settings(&self, settings: &ServiceSettings) -> Result<(), Diagnostic> {
        self.check_settings(settings)?;
        Ok(())
    }

    fn test_connection(&self, settings: &ServiceSettings) -> Result<String, ConnectionError> {
        let build_setup_error = |error| ConnectionError::new(ConnectionFailure::InvalidSettings, error);
        let client = self.create_client(settings, &self.runtime).map_err(build_setup_error)?;
        let error = match self
            .runtime
            .block_on(client.list_streams().send())
            .map_err(build_setup_error)?
        {
            Ok(reply) => return Ok(format!("Found {} stream(s).", reply.stream_names.len())),
            Err(error) => error,
        };
        let failure = match error.code() {
            Some("AccessDeniedException") => {
                return Ok(
                    "The credentials are valid, but may not list streams. Test a task to check its access.".into(),
                );
            }
            Some(_) => ConnectionFailure::Credentials,
            None => ConnectionFailure::Unreachable,
        };
        Err(ConnectionError::new(failure, convert_sdk_error(&error)))
    }
}

fn build_credentials(settings: &ServiceSettings) -> Credentials {
    Credentials::new(
        settings.get_option("access_key_id").unwrap_or_default(),
        settings.get_option("secret_access_key").unwrap_or_default(),
        settings.get_option("session_token").map(String::from),
        None,
        "docflume",
    )
}
