//! A server with TLS, and clients that connect to it.

use docflume_client::{Client, Tls};
use docflume_tests::Server;
use reqwest::blocking::Response;
use tempfile::TempDir;

use crate::cli::{build_docflume_command, run_successfully};

const SERVER_CERTIFICATE_PATH: &str = "certificates/server.crt";

pub struct SecuredServer {
    pub server: Server,
    /// Also holds the `.pem` file of each client.
    pub data_directory: TempDir,
}

impl SecuredServer {
    /// Starts a server that trusts the client `admin`.
    pub fn start() -> Self {
        let data_directory = TempDir::new().unwrap();
        run_successfully(build_docflume_command(&["cert", "init", "--data"]).arg(data_directory.path()));
        let secured = Self {
            server: Server::start(data_directory.path()),
            data_directory,
        };
        secured.issue_certificate("admin", "*=admin");
        secured
    }

    /// Runs `docflume cert` with `arguments`, and returns its standard output.
    pub fn run_cert_command(&self, arguments: &[&str]) -> String {
        let mut command = build_docflume_command(&["cert", "--url", &self.server.url, "--data", "."]);
        run_successfully(command.args(arguments).current_dir(self.data_directory.path()))
    }

    pub fn issue_certificate(&self, client_name: &str, role: &str) {
        self.run_cert_command(&["issue", client_name, "--role", role]);
    }

    pub fn revoke_certificate(&self, client_name: &str) {
        self.run_cert_command(&["revoke", client_name]);
    }

    pub fn create_login_link(&self, client_name: &str) -> String {
        self.run_cert_command(&["login", client_name]).trim().into()
    }

    /// `path` is relative to the data directory.
    pub fn read_file(&self, path: &str) -> Vec<u8> {
        std::fs::read(self.data_directory.path().join(path)).unwrap()
    }

    pub fn read_server_certificate(&self) -> Vec<u8> {
        self.read_file(SERVER_CERTIFICATE_PATH)
    }

    pub fn create_client(&self, client_name: &str) -> Client {
        let tls = Tls {
            server_certificate: Some(self.read_server_certificate()),
            client_certificate: Some(self.read_file(&format!("{client_name}.pem"))),
        };
        Client::with_tls(&self.server.url, &tls).unwrap()
    }

    /// Returns an HTTP client that has no certificate and follows no redirect.
    pub fn create_anonymous_client(&self) -> reqwest::blocking::Client {
        let trusted_certificates = reqwest::Certificate::from_pem_bundle(&self.read_server_certificate()).unwrap();
        reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only(trusted_certificates)
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap()
    }
}

/// Returns the parts of the `Set-Cookie` header: `name=value`, and then each attribute.
pub fn split_cookie_header(response: &Response) -> Vec<String> {
    let header_value = response.headers()["set-cookie"].to_str().unwrap();
    header_value.split("; ").map(String::from).collect()
}
