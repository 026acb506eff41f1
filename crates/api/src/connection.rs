//! Connection strings, and the result of testing one.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::choice::choice;
use crate::error::Diagnostic;
use crate::parse::NullAsDefault;

choice! {
    /// The service that a connection string connects to. Docflume rejects RavenDB's other types.
    ConnectionType {
        /// Kafka.
        #[default]
        Queue,
        ObjectStorage,
        Kinesis,
        Cassandra,
        SchemaRegistry,
    }
}

impl fmt::Display for ConnectionType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue => formatter.write_str("Kafka"),
            _ => write!(formatter, "{self:?}"),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum BrokerType {
    #[default]
    Kafka,
}

/// The named address and options of a Kafka cluster or another service. Any number of tasks can use it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct ConnectionString {
    #[serde(with = "NullAsDefault")]
    pub name: String,
    /// Set by the database. A save with any revision but the current one is rejected; 0 requires a new name.
    pub revision: Option<u64>,
    #[serde(rename = "Type", with = "NullAsDefault")]
    pub connection_type: ConnectionType,
    #[serde(with = "NullAsDefault")]
    pub broker_type: BrokerType,
    #[serde(rename = "KafkaConnectionSettings", with = "NullAsDefault")]
    pub kafka: KafkaSettings,
    /// The settings of every type except `Queue`.
    #[serde(rename = "Settings", with = "NullAsDefault")]
    pub service: ServiceSettings,
}

impl ConnectionString {
    /// `bootstrap_servers` is a list such as `a:9092, b:9093`.
    pub fn kafka(name: impl Into<String>, bootstrap_servers: impl Into<String>) -> Self {
        let kafka = KafkaSettings {
            bootstrap_servers: bootstrap_servers.into(),
            ..KafkaSettings::default()
        };
        Self {
            name: name.into(),
            kafka,
            ..Self::default()
        }
    }

    /// [`ServiceSettings::address`] describes the `address` of each `connection_type`.
    pub fn for_service(name: impl Into<String>, connection_type: ConnectionType, address: impl Into<String>) -> Self {
        let service = ServiceSettings {
            address: address.into(),
            ..ServiceSettings::default()
        };
        Self {
            name: name.into(),
            connection_type,
            service,
            ..Self::default()
        }
    }

    /// Kafka's options are those of librdkafka, such as `security.protocol`.
    pub fn with_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.get_options_mut().insert(key.into(), value.into());
        self
    }

    /// Authenticates to the broker with the server's own certificate, over TLS.
    pub fn with_server_certificate(mut self) -> Self {
        self.kafka.use_server_certificate = true;
        self
    }

    pub fn is_kafka(&self) -> bool {
        self.connection_type == ConnectionType::Queue
    }

    pub fn get_address(&self) -> &str {
        if self.is_kafka() {
            &self.kafka.bootstrap_servers
        } else {
            &self.service.address
        }
    }

    pub fn get_options(&self) -> &BTreeMap<String, String> {
        if self.is_kafka() {
            &self.kafka.options
        } else {
            &self.service.options
        }
    }

    pub fn get_options_mut(&mut self) -> &mut BTreeMap<String, String> {
        if self.is_kafka() {
            &mut self.kafka.options
        } else {
            &mut self.service.options
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct KafkaSettings {
    #[serde(with = "NullAsDefault")]
    pub bootstrap_servers: String,
    #[serde(rename = "ConnectionOptions", deserialize_with = "deserialize_options")]
    pub options: BTreeMap<String, String>,
    #[serde(rename = "UseRavenCertificate", with = "NullAsDefault")]
    pub use_server_certificate: bool,
}

/// Omits the values of the options, which may be secrets.
impl fmt::Debug for KafkaSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("KafkaSettings")
            .field("bootstrap_servers", &self.bootstrap_servers)
            .field("options", &self.options.keys())
            .field("use_server_certificate", &self.use_server_certificate)
            .finish()
    }
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default, deny_unknown_fields)]
pub struct ServiceSettings {
    /// A bucket such as `s3://orders`, a Kinesis region, Cassandra's contact points, or a registry's URL.
    pub address: String,
    #[serde(deserialize_with = "deserialize_options")]
    pub options: BTreeMap<String, String>,
}

impl ServiceSettings {
    /// `key` matches in any letter case.
    pub fn get_option(&self, key: &str) -> Option<&str> {
        let (_, value) = self
            .options
            .iter()
            .find(|(option_key, _)| option_key.eq_ignore_ascii_case(key))?;
        Some(value)
    }

    /// Rejects any option that is not in `allowed_keys`, which are lower case, so that a typo is not ignored.
    pub fn check_option_keys(&self, allowed_keys: &[&str]) -> Result<(), Diagnostic> {
        let is_allowed = |key: &str| allowed_keys.contains(&key.to_ascii_lowercase().as_str());
        match self.options.keys().find(|key| !is_allowed(key)) {
            Some(key) => Err(Diagnostic::new_invalid(format!(
                "the option '{key}' is not one of {}",
                allowed_keys.join(", ")
            ))),
            None => Ok(()),
        }
    }
}

/// Omits the values of the options, which may be secrets.
impl fmt::Debug for ServiceSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} with {:?}", self.address, self.options.keys())
    }
}

/// Converts numbers and Booleans to strings, so that `"linger.ms": 5` means `"5"`.
fn deserialize_options<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let options: BTreeMap<String, Value> = NullAsDefault::deserialize(deserializer)?;
    let convert_option = |(key, value)| match value {
        Value::String(text) => Ok((key, text)),
        Value::Number(_) | Value::Bool(_) => Ok((key, value.to_string())),
        _ => Err(D::Error::custom("an option's value must be a string")),
    };
    options.into_iter().map(convert_option).collect()
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ConnectionTest {
    pub success: bool,
    pub failure: Option<ConnectionFailure>,
    pub error: Option<String>,
    /// The findings of the test, and the checks that it could not make.
    pub log: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum ConnectionFailure {
    InvalidSettings,
    Unreachable,
    Tls,
    Credentials,
    NoTransactions,
}
