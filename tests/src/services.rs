//! The servers of `scripts/servers`, each in a child process on its own port.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use docflume::{ConnectionString, ConnectionType};
use serde_json::json;
use tempfile::TempDir;

use crate::http::get_http_client;
use crate::process::{Process, find_free_port, get_repository_root};
use crate::wait::{wait_until, wait_until_with_timeout};

/// Allows for Cassandra starting while the JVMs of other tests use the same cores.
const START_TIMEOUT: Duration = Duration::from_secs(360);
/// The well-known account key of every Azure Storage emulator.
const AZURITE_KEY: &str = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

// Tests share these services, and must not stop them.
pub static S3: LazyLock<Service> = LazyLock::new(|| Service::start(ServiceKind::S3));
pub static GCS: LazyLock<Service> = LazyLock::new(|| Service::start(ServiceKind::Gcs));
pub static AZURE: LazyLock<Service> = LazyLock::new(|| Service::start(ServiceKind::Azure));
pub static KINESIS: LazyLock<Service> = LazyLock::new(|| Service::start(ServiceKind::Kinesis));
pub static CASSANDRA: LazyLock<Service> = LazyLock::new(|| Service::start(ServiceKind::Cassandra));
pub static REGISTRY: LazyLock<Service> = LazyLock::new(|| Service::start(ServiceKind::SchemaRegistry));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServiceKind {
    S3,
    /// The S3 server without authentication, which stands in for the XML API of Google Cloud Storage.
    Gcs,
    Azure,
    Kinesis,
    Cassandra,
    SchemaRegistry,
}

impl ServiceKind {
    fn get_subcommand(self) -> &'static str {
        match self {
            Self::S3 | Self::Gcs => "s3",
            Self::Azure => "azure",
            Self::Kinesis => "kinesis",
            Self::Cassandra => "cassandra",
            Self::SchemaRegistry => "registry",
        }
    }
}

pub struct Service {
    pub port: u16,
    kind: ServiceKind,
    /// Set only for a Cassandra server that requires TLS and a password.
    certificate_directory: Option<PathBuf>,
    process: Option<Process>,
    directory: TempDir,
}

impl Service {
    pub fn start(kind: ServiceKind) -> Self {
        Self::start_with(kind, None)
    }

    /// Starts a Cassandra server that requires a password and TLS, with the PEM files in `certificate_directory`.
    pub fn start_secured_cassandra(certificate_directory: &Path) -> Self {
        Self::start_with(ServiceKind::Cassandra, Some(certificate_directory.into()))
    }

    fn start_with(kind: ServiceKind, certificate_directory: Option<PathBuf>) -> Self {
        let mut service = Self {
            port: find_free_port(),
            kind,
            certificate_directory,
            process: None,
            directory: TempDir::new().unwrap(),
        };
        service.restart();
        service
    }

    /// Kills the server with `SIGKILL`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Kills the server if it is running, and starts it on the same port and data.
    pub fn restart(&mut self) {
        self.kill();
        let log_path = self.directory.path().join("log");
        let log_file = File::create(&log_path).unwrap();
        let mut command = self.build_start_command();
        command.stdout(log_file.try_clone().unwrap()).stderr(log_file);
        let process = self.process.insert(Process::spawn(command));

        let read_log = || fs::read_to_string(&log_path).unwrap();
        wait_until_with_timeout(START_TIMEOUT, &format!("{:?} to start", self.kind), || {
            assert!(
                process.is_running(),
                "{:?} exited during startup: {}",
                self.kind,
                read_log()
            );
            TcpStream::connect(("127.0.0.1", self.port)).map_err(|error| (error, read_log()))
        });
        match self.kind {
            ServiceKind::S3 | ServiceKind::Gcs | ServiceKind::Azure => self.create_bucket(),
            ServiceKind::SchemaRegistry => self.wait_for_registry(),
            ServiceKind::Kinesis | ServiceKind::Cassandra => {}
        }
    }

    fn build_start_command(&self) -> Command {
        let mut command = build_servers_command();
        command.arg(self.kind.get_subcommand());
        if self.kind != ServiceKind::SchemaRegistry {
            command.arg(self.directory.path().join("data"));
        }
        command.arg(self.port.to_string());
        if self.kind == ServiceKind::Gcs {
            command.arg("open");
        }
        command.args(&self.certificate_directory);
        command
    }

    fn create_bucket(&self) {
        let arguments = ["bucket", self.kind.get_subcommand(), &self.port.to_string()];
        let status = build_servers_command().args(arguments).status().unwrap();
        assert!(status.success(), "scripts/servers {arguments:?} failed: {status}");
    }

    fn wait_for_registry(&self) {
        wait_until("the schema registry to respond", || {
            get_http_client()
                .get(self.get_url() + "/subjects")
                .send()?
                .error_for_status()
        });
    }

    pub fn get_process(&self) -> &Process {
        self.process.as_ref().unwrap()
    }

    pub fn get_url(&self) -> String {
        let path = match self.kind {
            ServiceKind::SchemaRegistry => "/apis/ccompat/v7",
            ServiceKind::Azure => "/devstoreaccount1",
            _ => "",
        };
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Builds a connection string that is named `registry` for a schema registry, and `other` for any other service.
    pub fn build_connection_string(&self) -> ConnectionString {
        let build_with_endpoint = |connection_type, address| {
            ConnectionString::for_service("other", connection_type, address).with_option("endpoint", self.get_url())
        };
        match self.kind {
            ServiceKind::S3 => add_aws_credentials(build_with_endpoint(ConnectionType::ObjectStorage, "s3://docflume")),
            ServiceKind::Gcs => {
                let key =
                    json!({ "private_key": "x", "private_key_id": "x", "client_email": "x", "disable_oauth": true });
                build_with_endpoint(ConnectionType::ObjectStorage, "gs://docflume")
                    .with_option("service_account_key", key.to_string())
            }
            ServiceKind::Azure => build_with_endpoint(ConnectionType::ObjectStorage, "az://docflume")
                .with_option("account_name", "devstoreaccount1")
                .with_option("account_key", AZURITE_KEY),
            ServiceKind::Kinesis => add_aws_credentials(build_with_endpoint(ConnectionType::Kinesis, "us-east-1")),
            ServiceKind::Cassandra => {
                ConnectionString::for_service("other", ConnectionType::Cassandra, format!("127.0.0.1:{}", self.port))
            }
            ServiceKind::SchemaRegistry => {
                ConnectionString::for_service("registry", ConnectionType::SchemaRegistry, self.get_url())
            }
        }
    }
}

fn build_servers_command() -> Command {
    Command::new(get_repository_root().join("scripts/servers"))
}

fn add_aws_credentials(connection_string: ConnectionString) -> ConnectionString {
    connection_string
        .with_option("access_key_id", "docflume")
        .with_option("secret_access_key", "docflume-secret")
}
