//! The options of a database, and the connectors of this build.

use std::path::{Path, PathBuf};

use docflume_connector::{ConnectorRegistry, HostAccess, RegisterFunction};
use docflume_kafka::{Identity, Kafka};
use docflume_store::DEFAULT_MAX_RETAINED_BYTES;

use crate::error::{Error, Result};

/// Avro is first, because other connectors take its codec from the registry.
const REGISTER_FUNCTIONS: &[RegisterFunction] = &[
    #[cfg(feature = "avro")]
    docflume_avro::register,
    docflume_kafka::register,
    #[cfg(feature = "cassandra")]
    docflume_cassandra::register,
    #[cfg(feature = "files")]
    docflume_files::register,
    #[cfg(feature = "kinesis")]
    docflume_kinesis::register,
    #[cfg(feature = "objects")]
    docflume_object_storage::register,
];

/// The resources of this machine that tasks may use. By default, they may use no directory and no identity.
#[derive(Debug, Clone)]
pub struct Options {
    /// The client certificate for connection strings with `UseRavenCertificate`.
    pub identity: Option<Identity>,
    /// Tasks may read and write files only below these directories.
    pub file_roots: Vec<PathBuf>,
    /// Lets a connection string without credentials use those of the environment, or the machine's role.
    pub cloud_identity: bool,
    /// The limit on the size of the replaced versions that a database keeps for its scripts. Above it the oldest are
    /// dropped, and each script that needed them reports a gap. The default is 10 GiB.
    pub max_retained_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            identity: None,
            file_roots: Vec::new(),
            cloud_identity: false,
            max_retained_bytes: DEFAULT_MAX_RETAINED_BYTES,
        }
    }
}

impl Options {
    /// `data_directory` contains the databases, and no task may access it.
    pub fn build_registry(self, data_directory: &Path) -> Result<ConnectorRegistry> {
        let host = HostAccess {
            file_roots: self.file_roots,
            data_directory: data_directory.into(),
            allows_cloud_identity: self.cloud_identity,
        };
        let mut registry = ConnectorRegistry::new(Kafka::new(self.identity));
        for register in REGISTER_FUNCTIONS {
            register(&mut registry, &host).map_err(|diagnostic| Error::Io(diagnostic.message))?;
        }
        Ok(registry)
    }
}
