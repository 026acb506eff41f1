//! The settings of `docflume serve`. A flag takes precedence over the environment, and that over the config file.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use docflume::{DEFAULT_MAX_RETAINED_BYTES, Options};
use docflume_server::{Certificates, Config, Limits, ServerCertificate};
use figment::Figment;
use figment::providers::Serialized;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::byte_size::ByteSize;
use crate::input::read_text;
use crate::logging::LogFormat;

pub const DEFAULT_DATA_DIRECTORY: &str = "docflume-data";
const DEFAULT_LISTEN_ADDRESS: &str = "127.0.0.1:8080";
const DEFAULT_LOG_FILTER: &str = "info";
const BYTES_PER_MEBIBYTE: usize = 1 << 20;

// A field's name is that of its flag and its config key. An unset field is not serialized, so it overrides nothing.
#[skip_serializing_none]
#[derive(Args, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// The data directory [default: docflume-data]
    #[arg(long, env = "DOCFLUME_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// [default: 127.0.0.1:8080]
    #[arg(long, env = "DOCFLUME_LISTEN", value_name = "ADDRESS:PORT")]
    listen: Option<String>,
    /// A certificate chain in PEM [default: the certificate from 'docflume cert init', if any]
    #[arg(long, env = "DOCFLUME_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert, in PEM
    #[arg(long, env = "DOCFLUME_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// A directory in which tasks may read and write files. Repeat the flag, or separate paths with ':' [default: none]
    #[arg(long, env = "DOCFLUME_FILE_ROOT", value_name = "DIR", value_delimiter = ':')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    file_root: Vec<PathBuf>,
    /// Let connection strings that have no credentials use this machine's own cloud identity
    #[arg(long, env = "DOCFLUME_CLOUD_IDENTITY")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cloud_identity: bool,
    /// The maximum time that a client may pause while it sends a request or reads a reply [default: 120]
    #[arg(long, env = "DOCFLUME_IDLE_TIMEOUT", value_name = "SECONDS")]
    idle_timeout: Option<NonZeroU32>,
    /// The memory that the bodies of all requests and replies share [default: 512]
    #[arg(long, env = "DOCFLUME_REQUEST_MEMORY", value_name = "MIB")]
    request_memory: Option<NonZeroU32>,
    /// How much each database keeps of the replaced versions that its tasks have not read [default: 10GiB]
    #[arg(long, env = "DOCFLUME_MAX_RETAINED_SIZE", value_name = "SIZE")]
    max_retained_size: Option<ByteSize>,
    /// A level, or a filter such as 'info,librdkafka=debug' [default: info]
    #[arg(long, env = "DOCFLUME_LOG", value_name = "FILTER")]
    log: Option<String>,
    #[arg(long, env = "DOCFLUME_LOG_FORMAT")]
    log_format: Option<LogFormat>,
}

impl Settings {
    /// Takes each setting that is unset from the config file at `config_path`.
    pub fn merge_config_file(&mut self, config_path: &Path) -> Result<()> {
        let file_settings = Self::read_config_file(config_path)?;
        *self = Figment::from(Serialized::defaults(file_settings))
            .merge(Serialized::defaults(&*self))
            .extract()?;
        Ok(())
    }

    /// Resolves the file's relative paths against its directory.
    fn read_config_file(config_path: &Path) -> Result<Self> {
        // Figment's TOML provider reads neither a pipe nor UTF-16, and reports no line for an invalid key or value.
        let text = read_text(config_path)?;
        let mut settings: Self = toml::from_str(&text).with_context(|| format!("in {}", config_path.display()))?;
        let config_directory = config_path.with_file_name("");
        let optional_paths = [&mut settings.data, &mut settings.tls_cert, &mut settings.tls_key];
        for path in optional_paths.into_iter().flatten().chain(&mut settings.file_root) {
            *path = config_directory.join(&*path);
        }
        Ok(settings)
    }

    pub fn get_log_filter(&self) -> &str {
        self.log.as_deref().unwrap_or(DEFAULT_LOG_FILTER)
    }

    pub fn get_log_format(&self) -> LogFormat {
        self.log_format.unwrap_or_default()
    }

    pub fn build_server_config(&self) -> Result<Config> {
        Ok(Config {
            data_directory: self.get_data_directory().into(),
            listen_address: resolve_address(self.listen.as_deref().unwrap_or(DEFAULT_LISTEN_ADDRESS))?,
            certificate: self.read_certificate()?,
            limits: self.get_limits(),
        })
    }

    pub fn build_database_options(&self) -> Options {
        Options {
            file_roots: self.file_root.clone(),
            cloud_identity: self.cloud_identity,
            identity: None,
            max_retained_bytes: self.max_retained_size.map_or(DEFAULT_MAX_RETAINED_BYTES, |size| size.0),
        }
    }

    /// Returns `None` if no certificate is configured and the data directory has none.
    pub fn read_certificate(&self) -> Result<Option<ServerCertificate>> {
        match (&self.tls_cert, &self.tls_key) {
            (Some(chain_path), Some(key_path)) => Ok(Some(ServerCertificate::read(chain_path, key_path)?)),
            (None, None) => Ok(Certificates::new(self.get_data_directory()).read_server_certificate()?),
            _ => bail!("--tls-cert and --tls-key must be set together"),
        }
    }

    fn get_data_directory(&self) -> &Path {
        self.data.as_deref().unwrap_or(Path::new(DEFAULT_DATA_DIRECTORY))
    }

    fn get_limits(&self) -> Limits {
        let mut limits = Limits::default();
        if let Some(seconds) = self.idle_timeout {
            limits.idle_timeout = Duration::from_secs(seconds.get().into());
        }
        if let Some(mebibytes) = self.request_memory {
            limits.request_memory_bytes = mebibytes.get() as usize * BYTES_PER_MEBIBYTE;
        }
        limits
    }
}

/// Resolves the value of `--listen`, which may have a host name.
pub fn resolve_address(text: &str) -> Result<SocketAddr> {
    let mut addresses = text.to_socket_addrs().unwrap_or_default();
    addresses
        .next()
        .with_context(|| format!("--listen is '{text}'; expected an address such as {DEFAULT_LISTEN_ADDRESS}"))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn merge_config_text(flags: &mut Settings, directory: &TempDir, text: &str) -> Result<()> {
        let config_path = directory.path().join("docflume.toml");
        std::fs::write(&config_path, text)?;
        flags.merge_config_file(&config_path)
    }

    #[test]
    fn unset_flags_take_config_values_with_paths_relative_to_the_file() {
        let directory = TempDir::new().unwrap();
        let mut settings = Settings::default();
        let text = "data = 'data'\nfile-root = ['in', '/out']\ncloud-identity = true\nidle-timeout = 7\n\
            log-format = 'json'\nmax-retained-size = '1.5 GiB'";
        merge_config_text(&mut settings, &directory, text).unwrap();
        assert_eq!(settings.get_data_directory(), directory.path().join("data"));
        assert_eq!(settings.file_root, [directory.path().join("in"), "/out".into()]);
        assert!(settings.cloud_identity);
        assert_eq!(settings.get_limits().idle_timeout, Duration::from_secs(7));
        assert_eq!(settings.build_database_options().max_retained_bytes, 3 << 29);
        assert!(settings.get_log_format() == LogFormat::Json);
    }

    #[test]
    fn flags_replace_config_values_and_their_paths_are_unchanged() {
        let directory = TempDir::new().unwrap();
        let mut settings = Settings {
            data: Some("flag-data".into()),
            file_root: vec!["flag-root".into()],
            cloud_identity: true,
            ..Settings::default()
        };
        let text = "data = 'data'\nfile-root = ['in', 'out']\ncloud-identity = false";
        merge_config_text(&mut settings, &directory, text).unwrap();
        assert_eq!(settings.get_data_directory(), Path::new("flag-data"));
        assert_eq!(settings.file_root, [Path::new("flag-root")]);
        assert!(settings.cloud_identity);
    }

    #[test]
    fn config_size_without_a_unit_is_rejected() {
        let directory = TempDir::new().unwrap();
        let error = merge_config_text(&mut Settings::default(), &directory, "max-retained-size = 10").unwrap_err();
        let message = format!("{error:#}");
        assert!(message.contains("expected a number and a unit"), "{message}");
    }

    #[test]
    fn unknown_config_key_is_named_in_the_error() {
        let directory = TempDir::new().unwrap();
        let error = merge_config_text(&mut Settings::default(), &directory, "log = 'warn'\nlisen = 'a'").unwrap_err();
        let message = format!("{error:#}");
        assert!(message.contains("unknown field `lisen`"), "{message}");
        assert!(message.contains("line 2"), "{message}");
    }
}
