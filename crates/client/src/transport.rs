//! Builds HTTP requests to one server, and reads their replies.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use docflume_api::{ErrorCode, ErrorReply, Results};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Certificate, Identity, Method, Url};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LINE_BUFFER_BYTES: usize = 256 << 10;

/// The certificates with which a client connects to a secured server, in PEM.
#[derive(Clone, Default)]
pub struct Tls {
    /// The certificates to trust instead of the system's authorities, such as the server's self-signed certificate.
    pub server_certificate: Option<Vec<u8>>,
    /// A certificate and its private key, as `docflume cert issue` writes them.
    pub client_certificate: Option<Vec<u8>>,
}

/// Clones share one connection pool.
#[derive(Debug, Clone)]
pub struct Transport {
    http_client: reqwest::blocking::Client,
    base_url: Url,
}

impl Transport {
    pub fn new(url: &str, tls: &Tls) -> Result<Self> {
        let base_url = parse_base_url(url)?;
        let mut builder = reqwest::blocking::Client::builder()
            .no_proxy()
            .timeout(None)
            .connect_timeout(CONNECT_TIMEOUT);
        // Plain HTTP gets an empty trust store, because loading the system's takes longer than most requests.
        if tls.server_certificate.is_some() || base_url.scheme() == "http" {
            let pem = tls.server_certificate.as_deref().unwrap_or_default();
            let certificates = Certificate::from_pem_bundle(pem)
                .map_err(|error| Error::invalid_argument(format!("invalid server certificate: {error:?}")))?;
            builder = builder.tls_certs_only(certificates);
        }
        if let Some(pem) = &tls.client_certificate {
            let identity = Identity::from_pem(pem)
                .map_err(|error| Error::invalid_argument(format!("invalid client certificate: {error:?}")))?;
            builder = builder.identity(identity);
        }
        Ok(Self {
            http_client: builder.build()?,
            base_url,
        })
    }

    /// Percent-encodes each of `path_segments`, and appends them to the base URL.
    pub fn build_request<'a>(
        &self,
        method: Method,
        path_segments: impl IntoIterator<Item = &'a str>,
    ) -> RequestBuilder {
        let mut url = self.base_url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(path_segments);
        }
        self.http_client.request(method, url)
    }
}

fn parse_base_url(url: &str) -> Result<Url> {
    match Url::parse(url) {
        Ok(base_url) if matches!(base_url.scheme(), "http" | "https") => Ok(base_url),
        _ => Err(Error::invalid_argument(format!(
            "invalid server URL '{url}': expected an http or https URL, such as http://127.0.0.1:8080"
        ))),
    }
}

/// Fails unless the reply has a success status.
pub fn send_request(request: RequestBuilder) -> Result<Response> {
    check_status(request.send()?)
}

pub fn check_status(response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    // The reply of a proxy is not an `ErrorReply`.
    let reply = response.json().unwrap_or_else(|_| ErrorReply {
        code: ErrorCode::Unknown,
        message: format!("the server replied with status {status}"),
        ..ErrorReply::default()
    });
    Err(Error::Rejected {
        status: status.as_u16(),
        reply: Box::new(reply),
    })
}

pub fn fetch_json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    Ok(send_request(request)?.json()?)
}

/// Returns the items of a reply of the form `{"Results": [...]}`.
pub fn fetch_results<T: DeserializeOwned>(request: RequestBuilder) -> Result<Vec<T>> {
    Ok(fetch_json::<Results<T>>(request)?.results)
}

pub fn send_and_discard_body(request: RequestBuilder) -> Result<()> {
    fetch_json::<IgnoredAny>(request)?;
    Ok(())
}

/// Yields the lines of `response`. The server terminates every line, so an unterminated line is an error.
pub fn read_lines(response: Response) -> impl Iterator<Item = Result<String>> {
    let mut reader = BufReader::with_capacity(LINE_BUFFER_BYTES, response);
    std::iter::from_fn(move || read_line(&mut reader).transpose())
}

fn read_line(reader: &mut impl BufRead) -> Result<Option<String>> {
    let mut line = String::new();
    reader
        .read_line(&mut line)
        .map_err(|error| Error::Transport(format!("the stream was interrupted: {error}")))?;
    match line.pop() {
        None => Ok(None),
        Some('\n') => Ok(Some(line)),
        Some(_) => Err(Error::Transport("the stream ended inside a line".into())),
    }
}
