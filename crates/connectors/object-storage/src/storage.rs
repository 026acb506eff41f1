//! Resolves a task's directory to a bucket, or to a local path that the server allows.

use std::io;
use std::path::{Component, Path, PathBuf};

use docflume_api::{ConnectionFailure, Diagnostic, ErrorCode, ServiceSettings};
use docflume_connector::{
    ConnectionError, ConnectorContext, ConnectorError, ConnectorRuntime, HostAccess, Service, resolve_symbolic_links,
};

use crate::bucket::Bucket;
use crate::directory_error::build_directory_error;

/// Also implements the `ObjectStorage` connection string type.
#[derive(Clone)]
pub struct StorageService {
    /// The paths are absolute and contain no symbolic link.
    host: HostAccess,
    pub runtime: ConnectorRuntime,
}

pub enum StorageLocation {
    /// The path contains no symbolic link, and may not exist yet.
    Local(PathBuf),
    Bucket(Bucket),
}

impl StorageService {
    /// Fails if one of `host.file_roots` does not exist.
    pub fn new(host: &HostAccess, runtime: ConnectorRuntime) -> Result<Self, Diagnostic> {
        let build_error = |path: &Path, error: io::Error| {
            Diagnostic::new(
                ErrorCode::Io,
                format!("cannot use the directory {}: {error}", path.display()),
            )
        };
        let mut file_roots = Vec::new();
        for root in &host.file_roots {
            file_roots.push(root.canonicalize().map_err(|error| build_error(root, error))?);
        }
        let data_directory =
            std::path::absolute(&host.data_directory).map_err(|error| build_error(&host.data_directory, error))?;
        let host = HostAccess {
            file_roots,
            data_directory: resolve_symbolic_links(&data_directory),
            allows_cloud_identity: host.allows_cloud_identity,
        };
        Ok(Self { host, runtime })
    }

    /// Resolves `directory` in the bucket of `context`, or on the server if `context` has no service settings. Every
    /// error is [`ConnectorError::Fatal`].
    pub fn resolve_location(
        &self,
        context: &ConnectorContext,
        directory: &str,
    ) -> Result<StorageLocation, ConnectorError> {
        let location = match &context.service_settings {
            Some(settings) => self.open_bucket(settings, directory).map(StorageLocation::Bucket),
            None => self
                .resolve_local_directory(Path::new(directory))
                .map(StorageLocation::Local),
        };
        location.map_err(ConnectorError::Fatal)
    }

    fn open_bucket(&self, settings: &ServiceSettings, directory: &str) -> Result<Bucket, Diagnostic> {
        Bucket::open(settings, directory, self.host.allows_cloud_identity)
    }

    fn resolve_local_directory(&self, directory: &Path) -> Result<PathBuf, Diagnostic> {
        let HostAccess {
            file_roots,
            data_directory,
            ..
        } = &self.host;
        if !directory.is_absolute()
            || directory
                .components()
                .any(|component| component == Component::ParentDir)
        {
            return Err(build_directory_error(
                "'Folder' must be an absolute path without '..', or else 'Storage' must name a bucket",
            ));
        }
        let resolved_path = resolve_symbolic_links(directory);
        if !file_roots.iter().any(|root| resolved_path.starts_with(root)) {
            return Err(build_directory_error(format!(
                "the directory {} is outside the roots that the server allows: see its --file-root",
                directory.display()
            )));
        }
        if resolved_path.starts_with(data_directory) || data_directory.starts_with(&resolved_path) {
            return Err(build_directory_error(format!(
                "the directory {} overlaps the data directory, which contains the databases",
                directory.display()
            )));
        }
        Ok(resolved_path)
    }
}

impl Service for StorageService {
    fn validate_settings(&self, settings: &ServiceSettings) -> Result<(), Diagnostic> {
        self.open_bucket(settings, "")?;
        Ok(())
    }

    fn test_connection(&self, settings: &ServiceSettings) -> Result<String, ConnectionError> {
        let bucket = self
            .open_bucket(settings, "")
            .map_err(|error| ConnectionError::new(ConnectionFailure::InvalidSettings, error))?;
        bucket.test_listing(&self.runtime)
    }
}
