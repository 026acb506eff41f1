//! The `certificates` directory, which holds the server's certificate and the list of trusted clients.
//!
//! Commands edit the list as a file, and a running server detects the change. Anyone who can write the data directory
//! can therefore always regain access.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use chrono::{DateTime, Datelike, Days, TimeDelta, Utc};
use rcgen::{CertificateParams, CertifiedKey, DnType, ExtendedKeyUsagePurpose, KeyPair};

use crate::trusted_client::{LoginToken, Role, TrustedClient};

const SERVER_CERTIFICATE_FILE: &str = "server.crt";
const SERVER_KEY_FILE: &str = "server.key";
const CLIENTS_FILE: &str = "clients.json";
const PRIVATE_DIRECTORY_MODE: u32 = 0o700;
const SERVER_VALIDITY_DAYS: u64 = 825;
const LOGIN_TOKEN_LIFETIME: TimeDelta = TimeDelta::minutes(10);

type Result<T> = std::result::Result<T, CertificateError>;

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} exists: delete it first to create a new certificate", .path.display())]
    ServerCertificateExists { path: PathBuf },
    #[error("there is already a client named '{name}'")]
    DuplicateClient { name: String },
    #[error("there is no client named '{name}'")]
    UnknownClient { name: String },
    #[error("the login token is unknown or has expired")]
    InvalidLoginToken,
    #[error(transparent)]
    Generation(#[from] rcgen::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Clone)]
pub struct ServerCertificate {
    pub chain_pem: String,
    pub key_pem: String,
}

impl ServerCertificate {
    pub fn read(chain_path: &Path, key_path: &Path) -> Result<Self> {
        Ok(Self {
            chain_pem: read_pem_file(chain_path)?,
            key_pem: read_pem_file(key_path)?,
        })
    }
}

/// Omits the private key.
impl fmt::Debug for ServerCertificate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ServerCertificate").finish_non_exhaustive()
    }
}

/// Differs after each change of the client list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ClientListVersion {
    inode: u64,
    change_time_seconds: i64,
    change_time_nanoseconds: i64,
}

pub struct Certificates {
    directory: PathBuf,
}

impl Certificates {
    pub fn new(data_directory: &Path) -> Self {
        Self {
            directory: data_directory.join("certificates"),
        }
    }

    /// Returns the path of the certificate that clients must trust.
    pub fn get_server_certificate_path(&self) -> PathBuf {
        self.directory.join(SERVER_CERTIFICATE_FILE)
    }

    /// Returns `None` if no server certificate has been created.
    pub fn read_server_certificate(&self) -> Result<Option<ServerCertificate>> {
        let chain_path = self.get_server_certificate_path();
        if !chain_path.try_exists()? {
            return Ok(None);
        }
        let certificate = ServerCertificate::read(&chain_path, &self.directory.join(SERVER_KEY_FILE))?;
        Ok(Some(certificate))
    }

    /// Creates a self-signed certificate for `hosts`, which are host names and IP addresses.
    pub fn create_server_certificate(&self, hosts: &[String]) -> Result<()> {
        let _lock = self.lock_directory()?;
        if self.read_server_certificate()?.is_some() {
            let path = self.get_server_certificate_path();
            return Err(CertificateError::ServerCertificateExists { path });
        }
        let usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let generated = generate_self_signed("docflume", hosts, SERVER_VALIDITY_DAYS, usages)?;
        self.write_atomically(SERVER_KEY_FILE, generated.signing_key.serialize_pem().as_bytes())?;
        self.write_atomically(SERVER_CERTIFICATE_FILE, generated.cert.pem().as_bytes())?;
        Ok(())
    }

    pub fn list_clients(&self) -> Result<Vec<TrustedClient>> {
        match fs::read(self.directory.join(CLIENTS_FILE)) {
            Ok(json) => Ok(serde_json::from_slice(&json)?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(error.into()),
        }
    }

    /// Returns `None` if there is no client list.
    pub(crate) fn get_client_list_version(&self) -> Option<ClientListVersion> {
        let metadata = fs::metadata(self.directory.join(CLIENTS_FILE)).ok()?;
        Some(ClientListVersion {
            inode: metadata.ino(),
            change_time_seconds: metadata.ctime(),
            change_time_nanoseconds: metadata.ctime_nsec(),
        })
    }

    /// Returns a new certificate and its private key, in PEM. The server stores only the certificate's fingerprint.
    pub fn issue_client_certificate(
        &self,
        name: &str,
        roles: BTreeMap<String, Role>,
        validity_days: u64,
    ) -> Result<String> {
        let generated = generate_self_signed(name, &[], validity_days, vec![ExtendedKeyUsagePurpose::ClientAuth])?;
        self.update_clients(|clients| {
            if clients.iter().any(|client| client.name == name) {
                return Err(CertificateError::DuplicateClient { name: name.into() });
            }
            clients.push(TrustedClient {
                name: name.into(),
                fingerprint: compute_fingerprint(generated.cert.der()),
                roles,
                expires_at: Utc::now() + Days::new(validity_days),
                login: None,
            });
            Ok(())
        })?;
        Ok(generated.cert.pem() + &generated.signing_key.serialize_pem())
    }

    pub fn revoke_client(&self, name: &str) -> Result<()> {
        self.update_clients(|clients| {
            let index = find_client_index(clients, name)?;
            clients.remove(index);
            Ok(())
        })
    }

    /// Returns a single-use token with which a browser can sign in as the client `name`.
    pub fn create_login_token(&self, name: &str) -> Result<String> {
        let token = generate_token();
        self.update_clients(|clients| {
            let index = find_client_index(clients, name)?;
            clients[index].login = Some(LoginToken {
                hash: compute_fingerprint(token.as_bytes()),
                expires_at: Utc::now() + LOGIN_TOKEN_LIFETIME,
            });
            Ok(token)
        })
    }

    /// Invalidates `token`, and returns the client for which it was created.
    pub(crate) fn redeem_login_token(&self, token: &str) -> Result<TrustedClient> {
        let token_hash = compute_fingerprint(token.as_bytes());
        self.update_clients(|clients| {
            let client = clients
                .iter_mut()
                .find(|client| client.has_valid_login_token(&token_hash))
                .ok_or(CertificateError::InvalidLoginToken)?;
            client.login = None;
            Ok(client.clone())
        })
    }

    /// Runs `update` under the directory lock, and saves the list if it succeeds.
    fn update_clients<T>(&self, update: impl FnOnce(&mut Vec<TrustedClient>) -> Result<T>) -> Result<T> {
        let _lock = self.lock_directory()?;
        let mut clients = self.list_clients()?;
        let result = update(&mut clients)?;
        self.write_atomically(CLIENTS_FILE, &serde_json::to_vec_pretty(&clients)?)?;
        Ok(result)
    }

    /// Creates the directory if necessary. The lock is held until the returned file is dropped.
    fn lock_directory(&self) -> io::Result<File> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(PRIVATE_DIRECTORY_MODE)
            .create(&self.directory)?;
        let directory = File::open(&self.directory)?;
        directory.lock()?;
        Ok(directory)
    }

    fn write_atomically(&self, file_name: &str, contents: &[u8]) -> io::Result<()> {
        let mut temporary_file = tempfile::NamedTempFile::new_in(&self.directory)?;
        temporary_file.write_all(contents)?;
        temporary_file.as_file().sync_all()?;
        temporary_file.persist(self.directory.join(file_name))?;
        File::open(&self.directory)?.sync_all()
    }
}

fn read_pem_file(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(|cause| CertificateError::Unreadable {
        path: path.into(),
        cause,
    })
}

fn find_client_index(clients: &[TrustedClient], name: &str) -> Result<usize> {
    clients
        .iter()
        .position(|client| client.name == name)
        .ok_or_else(|| CertificateError::UnknownClient { name: name.into() })
}

fn generate_self_signed(
    common_name: &str,
    hosts: &[String],
    validity_days: u64,
    usages: Vec<ExtendedKeyUsagePurpose>,
) -> Result<CertifiedKey<KeyPair>> {
    let to_start_of_day = |time: DateTime<Utc>| rcgen::date_time_ymd(time.year(), time.month() as u8, time.day() as u8);
    let mut parameters = CertificateParams::new(hosts)?;
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters.extended_key_usages = usages;
    parameters.not_before = to_start_of_day(Utc::now() - Days::new(1));
    parameters.not_after = to_start_of_day(Utc::now() + Days::new(validity_days));
    let signing_key = KeyPair::generate()?;
    Ok(CertifiedKey {
        cert: parameters.self_signed(&signing_key)?,
        signing_key,
    })
}

/// Returns the SHA-256 hash of `bytes` in hexadecimal.
pub fn compute_fingerprint(bytes: &[u8]) -> String {
    let hash = digest(&SHA256, bytes);
    hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn generate_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
