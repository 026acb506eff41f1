//! The certificate authorities that are trusted when the connection string names none.

use std::path::Path;
use std::process::Command;
use std::sync::mpsc;

use docflume_tests::{Server, WAIT_TIMEOUT, get_binary_path, serve_http, wait_until};
use tempfile::{NamedTempFile, TempDir};

use super::broker::SECURED;
use super::certificates::Certificate;
use crate::test_database::{COPY_NUMBER_SCRIPT, build_etl_task};

/// Starts a server with one task that requests an OIDC token. The task needs a separate process because OpenSSL reads
/// `SSL_CERT_FILE` from the environment.
fn start_oidc_client(data_directory: &Path, token_endpoint_url: &str, ssl_cert_file: Option<&Path>) -> Server {
    let mut command = Command::new(get_binary_path());
    command.env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
    if let Some(path) = ssl_cert_file {
        command.env("SSL_CERT_FILE", path);
    }
    let arguments = ["--listen", "127.0.0.1:0", "--log", "rdkafka=debug,librdkafka=debug"];
    let server = Server::start_with_launcher(command, data_directory, &arguments);

    let database = server.create_database("Shop");
    let connection_string = SECURED
        .build_oidc_connection(token_endpoint_url)
        .with_option("debug", "security");
    database.put_connection_string(connection_string).unwrap();
    database.add_task(build_etl_task("Unused", COPY_NUMBER_SCRIPT)).unwrap();
    server
}

/// A test cannot add an authority to the system's store, so it checks in librdkafka's log that the store is loaded.
#[test]
fn token_endpoint_is_verified_with_system_trust_store() {
    let certificate = Certificate::generate_for_server("endpoint");
    let token_endpoint_url = serve_http(Some(&certificate.to_identity_pem()), |_| (500, String::new()));
    let data_directory = TempDir::new().unwrap();
    let server = start_oidc_client(data_directory.path(), &token_endpoint_url, None);
    let log_line = wait_until("a log line about the trust store for HTTPS", || {
        let log = server.read_log();
        match log
            .lines()
            .find(|line| line.contains("for https to") || line.contains("for `https`"))
        {
            Some(line) => Ok(line.to_owned()),
            None => Err(log),
        }
    });
    assert!(
        log_line.contains("CA certificate location for https to \"/etc/"),
        "{log_line}"
    );
}

#[test]
fn ssl_cert_file_replaces_system_trust_store_for_token_endpoint() {
    let certificate = Certificate::generate_for_server("endpoint");
    let certificate_file = NamedTempFile::new().unwrap();
    std::fs::write(&certificate_file, &certificate.certificate_pem).unwrap();
    let (method_sender, method_receiver) = mpsc::channel();
    let token_endpoint_url = serve_http(Some(&certificate.to_identity_pem()), move |request| {
        let _ = method_sender.send(request.method);
        (500, String::new())
    });
    let data_directory = TempDir::new().unwrap();
    let _server = start_oidc_client(
        data_directory.path(),
        &token_endpoint_url,
        Some(certificate_file.path()),
    );
    assert_eq!(method_receiver.recv_timeout(WAIT_TIMEOUT).unwrap(), "POST");
}
