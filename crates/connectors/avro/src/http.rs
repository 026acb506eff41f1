//! The connection string type `SchemaRegistry`: its validation, its HTTP client and its test.

use std::time::Duration;

use docflume_api::{ConnectionFailure, Diagnostic, ServiceSettings};
use docflume_connector::{ConnectionError, Service, format_error_chain};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{Certificate, Method, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const OPTION_KEYS: [&str; 3] = ["username", "password", "ca_certificate"];
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The registry's codes for a subject, a version and a schema that it does not have.
const NOT_FOUND_CODES: [u32; 3] = [40401, 40402, 40403];

pub struct RegistryService;

impl Service for RegistryService {
    fn validate_settings(&self, settings: &ServiceSettings) -> Result<(), Diagnostic> {
        HttpClient::new(settings)?;
        Ok(())
    }

    fn test_connection(&self, settings: &ServiceSettings) -> Result<String, ConnectionError> {
        let client = HttpClient::new(settings)
            .map_err(|error| ConnectionError::new(ConnectionFailure::InvalidSettings, error))?;
        let request = client.build_request(Method::GET, &["subjects"]);
        let subjects: Vec<String> = client.send_request(request).map_err(|error| {
            let failure = match error.kind {
                RequestErrorKind::Tls => ConnectionFailure::Tls,
                RequestErrorKind::Unauthorized => ConnectionFailure::Credentials,
                _ => ConnectionFailure::Unreachable,
            };
            ConnectionError::new(failure, error)
        })?;
        Ok(format!("Found {} subject(s).", subjects.len()))
    }
}

pub struct HttpClient {
    client: Client,
    /// As configured, for messages.
    pub address: String,
    base_url: Url,
    username: Option<String>,
    password: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct RequestError {
    pub kind: RequestErrorKind,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestErrorKind {
    Tls,
    Unauthorized,
    /// The registry does not have the subject, the version or the schema.
    NotFound,
    /// The schema in the request is invalid, or incompatible with its subject.
    SchemaRejected,
    Other,
}

#[derive(Deserialize)]
struct ErrorReply {
    error_code: u32,
    message: String,
}

impl HttpClient {
    pub fn new(settings: &ServiceSettings) -> Result<Self, Diagnostic> {
        settings.check_option_keys(&OPTION_KEYS)?;
        let address = settings.address.trim().trim_end_matches('/');
        let base_url = parse_base_url(address)?;
        let username = settings.get_option("username").map(String::from);
        let password = settings.get_option("password").map(String::from);
        if username.is_none() && password.is_some() {
            return Err(Diagnostic::new_invalid("the option 'password' needs 'username'"));
        }
        let mut builder = Client::builder().timeout(REQUEST_TIMEOUT);
        if let Some(pem) = settings.get_option("ca_certificate") {
            builder = builder.tls_certs_only(parse_root_certificates(pem)?);
        }
        Ok(Self {
            client: builder
                .build()
                .map_err(|error| Diagnostic::new_invalid(format_error_chain(&error)))?,
            address: address.into(),
            base_url,
            username,
            password,
        })
    }

    pub fn build_request(&self, method: Method, path_segments: &[&str]) -> RequestBuilder {
        let mut url = self.base_url.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(path_segments);
        let request = self.client.request(method, url);
        match &self.username {
            Some(username) => request.basic_auth(username, self.password.as_ref()),
            None => request,
        }
    }

    pub fn send_request<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, RequestError> {
        let response = request.send().map_err(|error| {
            let cause = format_error_chain(&error);
            self.build_error(classify_transport_error(&cause), &format!("is unreachable: {cause}"))
        })?;
        if !response.status().is_success() {
            return Err(self.convert_error_response(response));
        }
        response.json().map_err(|error| {
            let description = format!("sent an invalid reply: {}", format_error_chain(&error));
            self.build_error(RequestErrorKind::Other, &description)
        })
    }

    fn convert_error_response(&self, response: Response) -> RequestError {
        let status = response.status();
        let reply: Option<ErrorReply> = response.json().ok();
        let is_not_found = reply
            .as_ref()
            .is_some_and(|reply| NOT_FOUND_CODES.contains(&reply.error_code));
        let kind = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => RequestErrorKind::Unauthorized,
            StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY => RequestErrorKind::SchemaRejected,
            _ if is_not_found => RequestErrorKind::NotFound,
            _ => RequestErrorKind::Other,
        };
        let description = match reply {
            Some(reply) => format!("returned {status}: {}", reply.message),
            None => format!("returned {status}"),
        };
        self.build_error(kind, &description)
    }

    fn build_error(&self, kind: RequestErrorKind, description: &str) -> RequestError {
        let message = format!("the registry at {} {description}", self.address);
        RequestError { kind, message }
    }
}

fn parse_base_url(address: &str) -> Result<Url, Diagnostic> {
    match Url::parse(address) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Diagnostic::new_invalid(format!(
            "invalid registry URL '{address}': expected a URL such as https://registry:8081"
        ))),
    }
}

fn parse_root_certificates(pem: &str) -> Result<Vec<Certificate>, Diagnostic> {
    match Certificate::from_pem_bundle(pem.as_bytes()) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Diagnostic::new_invalid(
            "the option 'ca_certificate' contains no PEM certificate",
        )),
    }
}

/// reqwest has no predicate for a rejected certificate, so only the text of its error chain identifies one.
fn classify_transport_error(error_chain: &str) -> RequestErrorKind {
    if error_chain.contains("certificate") {
        RequestErrorKind::Tls
    } else {
        RequestErrorKind::Other
    }
}
