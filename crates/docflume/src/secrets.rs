//! Secrets in connection options are write-only. They are read back as a placeholder, which can be saved again.

use std::collections::BTreeMap;

use docflume_api::{ConnectionString, ConnectionType};

use crate::error::{Error, Result};

const PLACEHOLDER: &str = "<secret>";
/// An option is a secret if its key contains one of these.
const SECRET_KEY_FRAGMENTS: [&str; 11] = [
    "password",
    "passphrase",
    "secret",
    "key.pem",
    "ssl_key",
    ".config",
    ".extensions",
    "jwt",
    "_token",
    "account_key",
    "private_key",
];
/// A Kafka option affects the [`SecretRecipient`] if its key contains one of these. For other services, any option
/// does.
const SECURITY_KEY_FRAGMENTS: [&str; 4] = ["security", "ssl", "sasl", "https"];

/// The settings that determine who receives the secrets of a connection string, and how they are protected in transit.
#[derive(PartialEq, Eq)]
struct SecretRecipient<'a> {
    connection_type: ConnectionType,
    servers: Vec<&'a str>,
    uses_server_certificate: bool,
    /// By lower-case key.
    security_options: BTreeMap<String, &'a str>,
}

impl<'a> SecretRecipient<'a> {
    /// A placeholder in `connection` stands for the value in `stored`.
    fn new(connection: &'a ConnectionString, stored: &'a ConnectionString) -> Self {
        let mut security_options = BTreeMap::new();
        for (key, value) in connection.get_options() {
            let affects_security = !connection.is_kafka() || has_fragment(key, &SECURITY_KEY_FRAGMENTS);
            if affects_security && !has_fragment(key, &SECRET_KEY_FRAGMENTS) {
                let value = if value == PLACEHOLDER {
                    find_option(stored, key).unwrap_or(value)
                } else {
                    value
                };
                security_options.insert(key.to_lowercase(), value);
            }
        }
        Self {
            connection_type: connection.connection_type,
            // A space also separates servers, so a space inside a host name makes it two other hosts.
            servers: connection
                .get_address()
                .split([',', ' '])
                .filter(|server| !server.is_empty())
                .collect(),
            uses_server_certificate: connection.kafka.use_server_certificate,
            security_options,
        }
    }
}

pub fn redact_secrets(mut connection: ConnectionString) -> ConnectionString {
    for (key, value) in connection.get_options_mut() {
        if is_secret(key, value) {
            *value = PLACEHOLDER.into();
        }
    }
    connection
}

/// Replaces the placeholders in `connection` with the secrets of `stored`. Fails if their recipient would change.
pub fn restore_secrets(connection: &mut ConnectionString, stored: Option<&ConnectionString>) -> Result<()> {
    let stored =
        stored.filter(|stored| SecretRecipient::new(stored, stored) == SecretRecipient::new(connection, stored));
    for (key, value) in connection.get_options_mut() {
        if value != PLACEHOLDER {
            continue;
        }
        let Some(secret) = stored.and_then(|stored| find_option(stored, key)) else {
            return Err(Error::new_invalid(format!(
                "enter '{key}' again: a stored secret is kept only while the servers and the security options stay \
                 the same"
            )));
        };
        *value = secret.into();
    }
    Ok(())
}

fn is_secret(key: &str, value: &str) -> bool {
    let is_url_with_credentials = has_fragment(key, &["url"]) && value.contains(['@', '?']);
    has_fragment(key, &SECRET_KEY_FRAGMENTS) || is_url_with_credentials
}

fn find_option<'a>(connection: &'a ConnectionString, key: &str) -> Option<&'a str> {
    let (_, value) = connection
        .get_options()
        .iter()
        .find(|(option_key, _)| option_key.eq_ignore_ascii_case(key))?;
    Some(value)
}

fn has_fragment(key: &str, fragments: &[&str]) -> bool {
    let lowercase_key = key.to_lowercase();
    fragments.iter().any(|fragment| lowercase_key.contains(fragment))
}
