//! Authenticates a connection with SASL PLAIN, SCRAM or OAUTHBEARER.

use bytes::Bytes;
use docflume_api::ConnectionFailure;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use kafka_protocol::protocol::StrBytes;
use rsasl::prelude::{Mechname, SASLClient, SASLConfig, Session};

use super::connection::{Connection, check_error_code};
use super::oauth::OAUTH_MECHANISM;
use crate::error::ClientError;

/// librdkafka's limit. The key derivation cannot be cancelled.
const MAX_SCRAM_ITERATION_COUNT: u64 = 1_000_000;

pub enum Credentials {
    Password {
        mechanism: String,
        username: String,
        password: String,
    },
    /// The client's only message, which holds the token and the extensions.
    OAuth(Vec<u8>),
}

impl Credentials {
    pub fn authenticate_connection(&self, connection: &mut Connection) -> Result<(), ClientError> {
        match self {
            Self::Password {
                mechanism,
                username,
                password,
            } => {
                select_mechanism(connection, mechanism)?;
                let session =
                    start_session(mechanism, username, password).map_err(|error| build_error(connection, error))?;
                run_session(connection, session)
            }
            Self::OAuth(message) => {
                select_mechanism(connection, OAUTH_MECHANISM)?;
                let rejection = exchange_message(connection, message.clone())?;
                if !rejection.is_empty() {
                    return Err(build_error(connection, String::from_utf8_lossy(&rejection)));
                }
                Ok(())
            }
        }
    }
}

fn select_mechanism(connection: &mut Connection, mechanism: &str) -> Result<(), ClientError> {
    let request = SaslHandshakeRequest::default().with_mechanism(StrBytes::from_string(mechanism.into()));
    check_error_code(connection.send_request(&request)?.error_code)
}

fn start_session(mechanism: &str, username: &str, password: &str) -> Result<Session, Box<dyn std::error::Error>> {
    let config = SASLConfig::with_credentials(None, username.into(), password.into())?;
    let mechanism = Mechname::parse(mechanism.as_bytes())?;
    Ok(SASLClient::new(config).start_suggested(&[mechanism])?)
}

fn run_session(connection: &mut Connection, mut session: Session) -> Result<(), ClientError> {
    let mut challenge = None;
    loop {
        let mut message = Vec::new();
        let state = session
            .step(challenge.as_deref(), &mut message)
            .map_err(|error| build_error(connection, error))?;
        if state.has_sent_message() {
            let reply = exchange_message(connection, message)?;
            if let Some(count) = parse_iteration_count(&reply).filter(|count| *count > MAX_SCRAM_ITERATION_COUNT) {
                let cause =
                    format!("the SCRAM iteration count is {count}; expected at most {MAX_SCRAM_ITERATION_COUNT}");
                return Err(build_error(connection, cause));
            }
            challenge = Some(reply);
        }
        if state.is_finished() {
            return Ok(());
        }
    }
}

/// Returns `None` unless `challenge` is the first message of a SCRAM server (RFC 5802).
fn parse_iteration_count(challenge: &[u8]) -> Option<u64> {
    let mut attributes = challenge.split(|byte| *byte == b',');
    let digits = attributes.find_map(|attribute| attribute.strip_prefix(b"i="))?;
    str::from_utf8(digits).ok()?.parse().ok()
}

fn exchange_message(connection: &mut Connection, message: Vec<u8>) -> Result<Bytes, ClientError> {
    let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
    let response = connection.send_request(&request)?;
    if response.error_code != 0 {
        return Err(build_error(connection, response.error_message.unwrap_or_default()));
    }
    Ok(response.auth_bytes)
}

fn build_error(connection: &Connection, cause: impl std::fmt::Display) -> ClientError {
    connection.address.build_error(ConnectionFailure::Credentials, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iteration_count_is_parsed_only_from_its_own_attribute() {
        assert_eq!(
            parse_iteration_count(b"r=ai=1,s=Ymi=,i=4000000000"),
            Some(4_000_000_000)
        );
        assert_eq!(parse_iteration_count(b"v=Ymi="), None);
    }
}
