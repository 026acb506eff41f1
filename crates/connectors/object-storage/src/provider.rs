//! Builds the client for S3, Google Cloud Storage or Azure Blob Storage from a connection string.

use std::sync::Arc;
use std::time::Duration;

use docflume_api::{Diagnostic, ServiceSettings};
use docflume_connector::{CredentialSource, format_error_chain, is_host_label, select_credential_source};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use url::Url;

use crate::listing::ListingConnector;

/// Applies to the transfer of a whole object, whatever its size.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
/// The client retries only briefly, because the pipeline retries too and reports that in the task's status.
const MAX_RETRY_COUNT: usize = 2;
const RETRY_TIMEOUT: Duration = Duration::from_secs(5);
/// The options whose values become part of a host name or URL.
const HOST_LABEL_OPTIONS: [&str; 3] = ["region", "account_name", "tenant_id"];

#[derive(Clone, Copy)]
enum Provider {
    S3,
    Google,
    Azure,
}

impl Provider {
    fn from_scheme(scheme: &str) -> Option<Self> {
        match scheme {
            "s3" => Some(Self::S3),
            "gs" => Some(Self::Google),
            "az" => Some(Self::Azure),
            _ => None,
        }
    }

    /// Maps each allowed option to its configuration key in `object_store`. The other keys of that library are not
    /// allowed, because some read the server's files or connect to other hosts.
    fn get_config_keys(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::S3 => &[
                ("region", "aws_region"),
                ("endpoint", "aws_endpoint"),
                ("access_key_id", "aws_access_key_id"),
                ("secret_access_key", "aws_secret_access_key"),
                ("session_token", "aws_session_token"),
                ("server_side_encryption", "aws_server_side_encryption"),
                ("sse_kms_key_id", "aws_sse_kms_key_id"),
            ],
            Self::Google => &[
                ("endpoint", "google_base_url"),
                ("service_account_key", "google_service_account_key"),
            ],
            Self::Azure => &[
                ("endpoint", "azure_storage_endpoint"),
                ("account_name", "azure_storage_account_name"),
                ("account_key", "azure_storage_account_key"),
                ("sas_token", "azure_storage_sas_key"),
                ("tenant_id", "azure_storage_tenant_id"),
                ("client_id", "azure_storage_client_id"),
                ("client_secret", "azure_storage_client_secret"),
            ],
        }
    }

    /// Returns each set of options that is a complete credential.
    fn get_credential_key_sets(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::S3 => &[&["access_key_id", "secret_access_key"]],
            Self::Google => &[&["service_account_key"]],
            Self::Azure => &[
                &["account_key"],
                &["sas_token"],
                &["tenant_id", "client_id", "client_secret"],
            ],
        }
    }
}

/// The validated address of a bucket.
pub struct BucketAddress {
    pub url: Url,
    provider: Provider,
}

impl BucketAddress {
    pub fn parse(address: &str) -> Result<Self, Diagnostic> {
        let message = format!("invalid bucket address '{address}': expected s3://name, gs://name or az://container");
        let Some(url) = Url::parse(address.trim()).ok().filter(Url::has_host) else {
            return Err(Diagnostic::new_invalid(message));
        };
        if !matches!(url.path(), "" | "/") {
            return Err(Diagnostic::new_invalid(format!(
                "{message}; set the path in the task's 'Folder'"
            )));
        }
        let provider = Provider::from_scheme(url.scheme()).ok_or_else(|| Diagnostic::new_invalid(message))?;
        Ok(Self { url, provider })
    }
}

/// Validates the options of `settings` and builds a client, without using the network.
pub fn build_client(
    address: &BucketAddress,
    settings: &ServiceSettings,
    allows_cloud_identity: bool,
) -> Result<Arc<dyn ObjectStore>, Diagnostic> {
    let config_keys = address.provider.get_config_keys();
    settings.check_option_keys(&Vec::from_iter(config_keys.iter().map(|(option, _)| *option)))?;
    let credential_key_sets = address.provider.get_credential_key_sets();
    let credential_source = select_credential_source(settings, credential_key_sets, allows_cloud_identity)?;
    check_host_labels(settings)?;
    let client_options = build_client_options(settings, credential_source)?;
    let retry_config = RetryConfig {
        max_retries: MAX_RETRY_COUNT,
        retry_timeout: RETRY_TIMEOUT,
        ..RetryConfig::default()
    };

    // The three builders have the same methods, but no common trait.
    macro_rules! build_with {
        ($builder_type:ty) => {{
            let mut builder = match credential_source {
                CredentialSource::CloudIdentity => <$builder_type>::from_env(),
                CredentialSource::Options => <$builder_type>::new(),
            };
            for (option, config_key) in config_keys {
                if let Some(value) = settings.get_option(option) {
                    let config_key = config_key
                        .parse()
                        .map_err(|error| Diagnostic::new_invalid(format_error_chain(&error)))?;
                    builder = builder.with_config(config_key, value);
                }
            }
            let client = builder
                .with_url(address.url.as_str())
                .with_http_connector(ListingConnector)
                .with_client_options(client_options)
                .with_retry(retry_config)
                .build()
                .map_err(|error| Diagnostic::new_invalid(format!("the options are invalid: {error}")))?;
            Ok(Arc::new(client))
        }};
    }
    match address.provider {
        Provider::S3 => build_with!(AmazonS3Builder),
        Provider::Google => build_with!(GoogleCloudStorageBuilder),
        Provider::Azure => build_with!(MicrosoftAzureBuilder),
    }
}

fn check_host_labels(settings: &ServiceSettings) -> Result<(), Diagnostic> {
    for option in HOST_LABEL_OPTIONS {
        if settings.get_option(option).is_some_and(|value| !is_host_label(value)) {
            return Err(Diagnostic::new_invalid(format!(
                "the option '{option}' may contain only letters, digits and '-'"
            )));
        }
    }
    Ok(())
}

fn build_client_options(
    settings: &ServiceSettings,
    credential_source: CredentialSource,
) -> Result<ClientOptions, Diagnostic> {
    // The metadata services that supply a cloud identity use plain HTTP.
    let mut allows_http = credential_source == CredentialSource::CloudIdentity;
    if let Some(endpoint) = settings.get_option("endpoint") {
        let endpoint_url = Url::parse(endpoint)
            .map_err(|error| Diagnostic::new_invalid(format!("the option 'endpoint' is not a valid URL: {error}")))?;
        allows_http |= endpoint_url.scheme() == "http";
    }
    Ok(ClientOptions::new()
        .with_timeout(REQUEST_TIMEOUT)
        .with_allow_http(allows_http))
}
