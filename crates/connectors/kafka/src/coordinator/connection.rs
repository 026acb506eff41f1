//! One connection to a broker, which exchanges a request at a time.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Read, Write};

use bytes::Bytes;
use docflume_api::ConnectionFailure;
use kafka_protocol::messages::{ApiVersionsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
use rdkafka::error::RDKafkaErrorCode as KafkaCode;
use rdkafka::types::RDKafkaRespErr;

use super::request::Request;
use super::socket::{Socket, read_frame, write_frame};
use super::tls::TlsConnector;
use crate::error::ClientError;

const DEFAULT_PORT: u16 = 9092;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BrokerAddress {
    pub host: String,
    pub port: u16,
}

impl BrokerAddress {
    /// `server` is a validated bootstrap server, whose scheme and port are optional.
    pub fn parse(server: &str) -> Self {
        let address = server.split_once("://").map_or(server, |(_, address)| address);
        // An IPv6 address has a port only if it is in brackets.
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port.parse().ok()),
            _ => (address, None),
        };
        Self {
            host: host.trim_matches(['[', ']']).into(),
            port: port.unwrap_or(DEFAULT_PORT),
        }
    }

    pub fn build_error(&self, failure: ConnectionFailure, cause: impl fmt::Display) -> ClientError {
        ClientError::from_connection_failure(failure, &format!("{}:{}", self.host, self.port), cause)
    }
}

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Connection {
    pub address: BrokerAddress,
    stream: Box<dyn Stream>,
    client_id: StrBytes,
    correlation_id: i32,
    /// By the API key of each request that the broker supports.
    max_versions: HashMap<i16, i16>,
}

impl Connection {
    /// The result is not authenticated with SASL yet.
    pub fn open(
        address: &BrokerAddress,
        socket: Socket,
        tls_connector: Option<&TlsConnector>,
        client_id: &str,
    ) -> Result<Self, ClientError> {
        let stream: Box<dyn Stream> = match tls_connector {
            Some(tls_connector) => match tls_connector.perform_handshake(&address.host, socket) {
                Ok(stream) => Box::new(stream),
                Err(error) => return Err(address.build_error(ConnectionFailure::Tls, error)),
            },
            None => Box::new(socket),
        };
        let mut connection = Self {
            address: address.clone(),
            stream,
            client_id: StrBytes::from_string(client_id.into()),
            correlation_id: 0,
            max_versions: HashMap::new(),
        };
        let response = connection.send_with_version(&ApiVersionsRequest::default(), ApiVersionsRequest::MAX_VERSION)?;
        check_error_code(response.error_code)?;
        let apis = response.api_keys.iter();
        connection.max_versions = apis.map(|api| (api.api_key, api.max_version)).collect();
        Ok(connection)
    }

    /// Fails with [`KafkaCode::UnsupportedFeature`] if the broker lacks the request `R`.
    pub fn get_max_version<R: Request>(&self) -> Result<i16, ClientError> {
        self.max_versions.get(&(R::KEY as i16)).copied().ok_or_else(|| {
            let message = format!("the broker does not support {:?} requests", R::KEY);
            ClientError::Kafka(KafkaCode::UnsupportedFeature, message)
        })
    }

    /// Uses the highest version up to [`Request::MAX_VERSION`] that the broker supports.
    pub fn send_request<R: Request>(&mut self, request: &R) -> Result<R::Response, ClientError> {
        let version = self.get_max_version::<R>()?.min(R::MAX_VERSION);
        self.send_with_version(request, version)
    }

    fn send_with_version<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response, ClientError> {
        self.exchange_messages(request, version)
            .map_err(|error| self.address.build_error(ConnectionFailure::Unreachable, error))
    }

    fn exchange_messages<R: Request>(&mut self, request: &R, version: i16) -> io::Result<R::Response> {
        self.correlation_id = self.correlation_id.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY as i16)
            .with_request_api_version(version)
            .with_correlation_id(self.correlation_id)
            .with_client_id(Some(self.client_id.clone()));
        let mut payload = Vec::new();
        header
            .encode(&mut payload, R::header_version(version))
            .map_err(io::Error::other)?;
        request.encode(&mut payload, version).map_err(io::Error::other)?;
        write_frame(&mut self.stream, &payload)?;

        let mut payload = Bytes::from(read_frame(&mut self.stream)?);
        let header_version = R::Response::header_version(version);
        let header = ResponseHeader::decode(&mut payload, header_version).map_err(io::Error::other)?;
        if header.correlation_id != self.correlation_id {
            return Err(io::Error::other(format!(
                "a reply has the correlation ID {}; expected {}",
                header.correlation_id, self.correlation_id
            )));
        }
        R::Response::decode(&mut payload, version).map_err(io::Error::other)
    }
}

pub fn check_error_code(error_code: i16) -> Result<(), ClientError> {
    match RDKafkaRespErr::try_from(i32::from(error_code)).map_or(KafkaCode::Unknown, KafkaCode::from) {
        KafkaCode::NoError => Ok(()),
        code => Err(ClientError::Kafka(code, code.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn address_is_parsed_with_and_without_scheme_port_and_brackets() {
        let cases = [
            ("a:1", "a", 1),
            ("a", "a", DEFAULT_PORT),
            ("SASL_SSL://a.example:9093", "a.example", 9093),
            ("[::1]:9093", "::1", 9093),
            ("[::1]", "::1", DEFAULT_PORT),
            ("::1", "::1", DEFAULT_PORT),
        ];
        for (server, host, port) in cases {
            let host = host.into();
            assert_eq!(BrokerAddress::parse(server), BrokerAddress { host, port }, "{server}");
        }
    }
}
