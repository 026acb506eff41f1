//! Obtains an OAUTHBEARER message from librdkafka.
//!
//! librdkafka implements the grant types, assertions, extensions and trust stores of its `sasl.oauthbearer.*` options,
//! but has no function that returns the token. So a temporary client authenticates to a loopback listener in this
//! process, which keeps the message.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use bytes::Buf;
use docflume_api::ConnectionFailure;
use docflume_connector::ShutdownSignal;
use kafka_protocol::messages::ApiKey;
use rdkafka::producer::{BaseProducer, Producer};
use uuid::Uuid;

use super::socket::{Socket, read_frame, write_frame};
use crate::client::callbacks::Callbacks;
use crate::client::producer::PROGRESS_TIMEOUT;
use crate::error::{ClientError, convert_creation_error};
use crate::settings::Settings;

pub const OAUTH_MECHANISM: &str = "OAUTHBEARER";

const POLL_TIMEOUT: Duration = Duration::from_millis(2);

/// Version 3. It offers the versions of the SASL requests that have no tagged fields.
#[rustfmt::skip]
const API_VERSIONS_RESPONSE: &[u8] = &[
    0, 0, // error code
    4, // API count + 1
    0, ApiKey::SaslHandshake as u8, 0, 0, 0, 1, 0, // API key, minimum and maximum version, tagged field count
    0, ApiKey::ApiVersions as u8, 0, 0, 0, 3, 0,
    0, ApiKey::SaslAuthenticate as u8, 0, 0, 0, 1, 0,
    0, 0, 0, 0, // throttle time
    0, // tagged field count
];
/// No error, and a list of one mechanism.
const HANDSHAKE_RESPONSE: &[u8] = b"\0\0\0\0\0\x01\0\x0bOAUTHBEARER";

/// Returns the client's initial response (RFC 7628), with a new token.
pub fn fetch_oauth_message(settings: &Settings, shutdown: &ShutdownSignal) -> Result<Vec<u8>, ClientError> {
    let build_error = |cause: &dyn std::fmt::Display| {
        let cause = format!("cannot obtain an OAuth token: {cause}");
        ClientError::from_connection_failure(ConnectionFailure::Credentials, settings.get_bootstrap_servers(), cause)
    };
    let (listener, address) = bind_listener().map_err(|error| build_error(&error))?;
    // Another local process can connect to the listener, but cannot guess this ID.
    let client_id = Uuid::new_v4().to_string();
    let client = create_client(settings, &address, &client_id)?;

    let started_at = Instant::now();
    while started_at.elapsed() < PROGRESS_TIMEOUT && !shutdown.is_grace_period_expired() {
        client.poll(POLL_TIMEOUT);
        if let Some(error) = &client.context().lock_errors().connection_error {
            return Err(build_error(error));
        }
        match listener.accept() {
            Ok((stream, _)) => {
                return receive_message(stream, &client_id, shutdown).map_err(|error| build_error(&error));
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(build_error(&error)),
        }
    }
    Err(build_error(&"the token endpoint has not replied"))
}

fn bind_listener() -> io::Result<(TcpListener, String)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?.to_string();
    Ok((listener, address))
}

fn create_client(settings: &Settings, address: &str, client_id: &str) -> Result<BaseProducer<Callbacks>, ClientError> {
    settings
        .build_client_config()
        .set("bootstrap.servers", address)
        .set("security.protocol", "sasl_plaintext")
        .set("client.id", client_id)
        .remove("api.version.request")
        .remove("broker.address.family")
        .remove("client.dns.lookup")
        .create_with_context(Callbacks::default())
        .map_err(|error| ClientError::Creation(convert_creation_error(error)))
}

/// Replies as a broker does, up to the first `SaslAuthenticate` request.
fn receive_message(stream: TcpStream, client_id: &str, shutdown: &ShutdownSignal) -> io::Result<Vec<u8>> {
    let mut socket = Socket::new(stream, shutdown)?;
    for response_body in [API_VERSIONS_RESPONSE, HANDSHAKE_RESPONSE] {
        let (correlation_id, _) = read_request(&mut socket, client_id)?;
        write_frame(&mut socket, &[&correlation_id.to_be_bytes(), response_body].concat())?;
    }
    let (_, request_body) = read_request(&mut socket, client_id)?;
    let mut message = request_body.as_slice();
    let _message_bytes = message.try_get_i32()?;
    Ok(message.into())
}

/// Returns the correlation ID and the body of the next request.
fn read_request(socket: &mut Socket, client_id: &str) -> io::Result<(i32, Vec<u8>)> {
    let payload = read_frame(socket)?;
    let mut remainder = payload.as_slice();
    let _api_key_and_version = remainder.try_get_i32()?;
    let correlation_id = remainder.try_get_i32()?;
    let _client_id_bytes = remainder.try_get_i16()?;
    match remainder.strip_prefix(client_id.as_bytes()) {
        Some(body) => Ok((correlation_id, body.into())),
        None => Err(io::Error::other(
            "another client has connected to the loopback listener",
        )),
    }
}
