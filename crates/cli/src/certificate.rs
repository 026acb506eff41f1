//! `docflume cert`. It accesses the data directory directly, so it needs no certificate and no running server.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use docflume_server::{Certificates, Role, TrustedClient};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::x509::X509;

use crate::output::{Output, format_table};
use crate::serve::DEFAULT_DATA_DIRECTORY;

const LOOPBACK_HOSTS: [&str; 2] = ["localhost", "127.0.0.1"];
const CLIENT_NAME_PUNCTUATION: &str = "-_.@";
const MAX_VALIDITY_DAYS: u64 = 36_500;
const PRIVATE_FILE_MODE: u32 = 0o600;

#[derive(Args)]
pub struct CertificateArguments {
    /// The server's data directory
    #[arg(long = "data", global = true, env = "DOCFLUME_DATA", value_name = "DIR")]
    #[arg(default_value = DEFAULT_DATA_DIRECTORY)]
    data_directory: PathBuf,
    #[command(subcommand)]
    command: CertificateCommand,
}

#[derive(Subcommand)]
enum CertificateCommand {
    /// Create a self-signed server certificate. The server uses it from its next start, or after SIGHUP if it has TLS
    /// already
    Init {
        /// A name or address by which clients reach the server, besides localhost and 127.0.0.1
        #[arg(long = "host", value_name = "HOST")]
        hosts: Vec<String>,
    },
    /// Write NAME.pem and NAME.pfx for a new client
    Issue(IssueArguments),
    /// List the clients
    List,
    /// Revoke a client's access, with immediate effect
    Revoke { name: String },
    /// Print a link that signs a browser in as a client. The link is valid for one use within ten minutes
    Login { name: String },
}

#[derive(Args)]
struct IssueArguments {
    name: String,
    /// read, write or admin; '*' is every database, and '*=admin' includes the server
    #[arg(long = "role", required = true, value_name = "DATABASE=ROLE", value_parser = parse_role_assignment)]
    roles: Vec<(String, Role)>,
    /// The certificate's validity period
    #[arg(long = "days", value_name = "DAYS", default_value_t = 365)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_VALIDITY_DAYS))]
    validity_days: u64,
    /// The output directory
    #[arg(long = "out", default_value = ".", value_name = "DIR")]
    output_directory: PathBuf,
}

impl CertificateArguments {
    pub fn run(self, server_url: &str, output: Output) -> Result<()> {
        let can_create_directory = matches!(self.command, CertificateCommand::Init { .. });
        ensure!(
            can_create_directory || self.data_directory.is_dir(),
            "the data directory {} does not exist: pass the server's data directory as --data",
            self.data_directory.display()
        );
        let certificates = Certificates::new(&self.data_directory);
        match self.command {
            CertificateCommand::Init { hosts } => create_server_certificate(&certificates, hosts, output),
            CertificateCommand::Issue(arguments) => arguments.run(&certificates, output),
            CertificateCommand::List => print_clients(&certificates, output),
            CertificateCommand::Revoke { name } => {
                certificates.revoke_client(&name)?;
                output.print_message(&format!("Revoked '{name}'."))
            }
            CertificateCommand::Login { name } => {
                let base_url = server_url.trim_end_matches('/').replacen("http://", "https://", 1);
                let token = certificates.create_login_token(&name)?;
                output.print_value(&format!("{base_url}/login?token={token}"), String::clone)
            }
        }
    }
}

impl IssueArguments {
    fn run(self, certificates: &Certificates, output: Output) -> Result<()> {
        let name = &self.name;
        let is_allowed = |character: char| character.is_alphanumeric() || CLIENT_NAME_PUNCTUATION.contains(character);
        ensure!(
            !name.is_empty() && name.chars().all(is_allowed),
            "invalid client name '{name}': expected letters, digits or any of {CLIENT_NAME_PUNCTUATION}"
        );
        let pem_path = self.output_directory.join(format!("{name}.pem"));
        let pfx_path = self.output_directory.join(format!("{name}.pfx"));
        let pem = certificates.issue_client_certificate(name, self.roles.into_iter().collect(), self.validity_days)?;
        if let Err(error) = write_client_files(name, &pem, &pem_path, &pfx_path) {
            certificates.revoke_client(name)?;
            return Err(error);
        }
        output.print_message(&format!(
            "Wrote {} and {}. Each holds the private key, with no password.",
            pem_path.display(),
            pfx_path.display()
        ))
    }
}

fn parse_role_assignment(text: &str) -> Result<(String, Role)> {
    let (database_name, role_name) = text.split_once('=').context("expected DATABASE=ROLE")?;
    let role = serde_json::from_value(role_name.to_lowercase().into())
        .with_context(|| format!("the role is '{role_name}'; expected read, write or admin"))?;
    Ok((database_name.into(), role))
}

fn create_server_certificate(certificates: &Certificates, mut hosts: Vec<String>, output: Output) -> Result<()> {
    hosts.extend(LOOPBACK_HOSTS.map(String::from));
    certificates.create_server_certificate(&hosts)?;
    output.print_message(&format!(
        "Wrote {}, which clients must trust.\nNext: docflume cert issue admin --role '*=admin'",
        certificates.get_server_certificate_path().display()
    ))
}

fn print_clients(certificates: &Certificates, output: Output) -> Result<()> {
    let mut clients = certificates.list_clients()?;
    // The output of `--json` must not include pending login tokens.
    for client in &mut clients {
        client.login = None;
    }
    output.print_value(&clients, |clients| {
        format_table(
            ["NAME", "ROLES", "EXPIRES", "SHA-256"],
            clients.iter().map(build_client_row),
        )
    })
}

fn build_client_row(client: &TrustedClient) -> [String; 4] {
    let role_assignments: Vec<_> = client
        .roles
        .iter()
        .map(|(database_name, role)| format!("{database_name}={role}"))
        .collect();
    [
        client.name.clone(),
        role_assignments.join(" "),
        client.expires_at.format("%F").to_string(),
        client.fingerprint.clone(),
    ]
}

fn write_client_files(client_name: &str, pem: &str, pem_path: &Path, pfx_path: &Path) -> Result<()> {
    create_private_file(pem_path, pem.as_bytes())?;
    create_private_file(pfx_path, &convert_to_pkcs12(client_name, pem)?)
}

/// `pem` holds a certificate and its private key. The archive has an empty password.
fn convert_to_pkcs12(client_name: &str, pem: &str) -> Result<Vec<u8>> {
    let private_key = PKey::private_key_from_pem(pem.as_bytes())?;
    let certificate = X509::from_pem(pem.as_bytes())?;
    let archive = Pkcs12::builder()
        .name(client_name)
        .pkey(&private_key)
        .cert(&certificate)
        .build2("")?;
    Ok(archive.to_der()?)
}

/// Fails if `path` exists.
fn create_private_file(path: &Path, content: &[u8]) -> Result<()> {
    let describe_failure = || format!("cannot write {}", path.display());
    fs::create_dir_all(path.with_file_name("")).with_context(describe_failure)?;
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(PRIVATE_FILE_MODE)
        .open(path)
        .with_context(describe_failure)?;
    file.write_all(content).with_context(describe_failure)
}
