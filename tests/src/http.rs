//! A shared HTTP client, and a minimal HTTP server for mocking a service or injecting faults in front of one.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};

use reqwest::blocking::Client;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::wait::WAIT_TIMEOUT;

/// Returns the status code and the body of the response.
type Handler = dyn Fn(HttpRequest) -> (u16, String) + Send + Sync;

pub struct HttpRequest {
    pub method: String,
    pub path: String,
    /// Header names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl HttpRequest {
    /// Returns an empty string if the header is absent. `name` must be in lower case.
    pub fn get_header(&self, name: &str) -> &str {
        let header = self.headers.iter().find(|(key, _)| key == name);
        header.map_or("", |(_, value)| value)
    }
}

/// Returns a client that ignores proxy settings and times out after `WAIT_TIMEOUT`.
pub fn get_http_client() -> &'static Client {
    static CLIENT: LazyLock<Client> =
        LazyLock::new(|| Client::builder().no_proxy().timeout(WAIT_TIMEOUT).build().unwrap());
    &CLIENT
}

/// Starts a server that runs until the process exits, and returns its URL. `handler` returns the status code and the
/// body of each response. The server uses TLS if `identity_pem`, a private key and its certificate, is given.
pub fn serve_http(
    identity_pem: Option<&str>,
    handler: impl Fn(HttpRequest) -> (u16, String) + Send + Sync + 'static,
) -> String {
    let tls_config = identity_pem.map(build_tls_config);
    let handler = Arc::new(handler);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let scheme = if tls_config.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let tls_config = tls_config.clone();
            let handler = handler.clone();
            std::thread::spawn(move || serve_connection(socket, tls_config, &*handler));
        }
    });
    url
}

fn build_tls_config(identity_pem: &str) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_slice(identity_pem.as_bytes()).unwrap();
    let private_key = PrivateKeyDer::from_pem_slice(identity_pem.as_bytes()).unwrap();
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], private_key)
        .unwrap();
    Arc::new(config)
}

fn serve_connection(socket: TcpStream, tls_config: Option<Arc<ServerConfig>>, handler: &Handler) -> io::Result<()> {
    let Some(tls_config) = tls_config else {
        return serve_requests(socket, handler);
    };
    let connection = ServerConnection::new(tls_config).unwrap();
    serve_requests(StreamOwned::new(connection, socket), handler)
}

fn serve_requests(stream: impl Read + Write, handler: &Handler) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    while let Some(request) = read_request(&mut reader)? {
        let (status, body) = handler(request);
        let response = format_response(status, &body);
        reader.get_mut().write_all(response.as_bytes())?;
        reader.get_mut().flush()?;
    }
    Ok(())
}

/// A `body` that starts with `{` is declared as JSON, which librdkafka requires of a token endpoint.
fn format_response(status: u16, body: &str) -> String {
    let content_type_header = if body.starts_with('{') {
        "content-type: application/json\r\n"
    } else {
        ""
    };
    let body_bytes = body.len();
    format!("HTTP/1.1 {status} -\r\netag: \"0\"\r\n{content_type_header}content-length: {body_bytes}\r\n\r\n{body}")
}

/// Returns `None` if the connection is closed or the request line is malformed.
fn read_request(reader: &mut impl BufRead) -> io::Result<Option<HttpRequest>> {
    let mut head_lines = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let request_line = head_lines.next().unwrap_or_default();
    let request_fields: Vec<_> = request_line.split(' ').collect();
    let [method, path, _version] = request_fields[..] else {
        return Ok(None);
    };
    let mut request = HttpRequest {
        method: method.into(),
        path: path.into(),
        headers: Vec::new(),
        body: Vec::new(),
    };
    for line in head_lines {
        if let Some((name, value)) = line.split_once(": ") {
            request.headers.push((name.to_lowercase(), value.into()));
        }
    }
    let body_bytes = request.get_header("content-length").parse().unwrap_or(0);
    request.body.resize(body_bytes, 0);
    reader.read_exact(&mut request.body)?;
    Ok(Some(request))
}
