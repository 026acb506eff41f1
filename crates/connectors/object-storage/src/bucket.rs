//! A task's directory in a bucket, or a local directory that is accessed like one.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use docflume_api::{ConnectionFailure, Diagnostic, ErrorCode, ServiceSettings};
use docflume_connector::{ConnectionError, ConnectorError, ConnectorRuntime, format_error_chain};
use futures_util::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryError};
use url::Url;

use crate::directory_error::{DIRECTORY_SETTING, build_directory_error};
use crate::provider::{BucketAddress, build_client};

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// Unauthorized and Forbidden.
const CREDENTIAL_ERROR_STATUSES: [u16; 2] = [401, 403];

#[derive(Clone)]
pub struct Bucket {
    pub store: Arc<dyn ObjectStore>,
    /// The task's directory in `store`.
    pub directory: Path,
    /// The URL of the root of `store`.
    pub url: Url,
    /// The root of `store`, if that is on the server.
    local_root: Option<PathBuf>,
}

impl Bucket {
    /// Validates `settings` and `directory`, without using the network.
    pub fn open(settings: &ServiceSettings, directory: &str, allows_cloud_identity: bool) -> Result<Self, Diagnostic> {
        let address = BucketAddress::parse(&settings.address)?;
        Ok(Self {
            store: build_client(&address, settings, allows_cloud_identity)?,
            directory: parse_directory(directory)?,
            url: address.url,
            local_root: None,
        })
    }

    /// Opens the absolute path `directory` as the root of a store, and creates it if it does not exist.
    pub(crate) fn open_local(directory: &std::path::Path) -> Result<Self, Diagnostic> {
        let build_error = |cause: &dyn std::fmt::Display| {
            build_directory_error(format!("cannot use the directory {}: {cause}", directory.display()))
        };
        std::fs::create_dir_all(directory).map_err(|error| build_error(&error))?;
        let store = LocalFileSystem::new_with_prefix(directory).map_err(|error| build_error(&error))?;
        let url = Url::from_directory_path(directory).map_err(|()| build_error(&"the path is not absolute"))?;
        Ok(Self {
            store: Arc::new(store.with_fsync(true)),
            directory: Path::default(),
            url,
            local_root: Some(directory.into()),
        })
    }

    /// Returns the path of the object at `relative_key` below the task's directory.
    pub fn build_path(&self, relative_key: &str) -> Path {
        relative_key.split('/').fold(self.directory.clone(), Path::join)
    }

    pub(crate) async fn has_object(&self, relative_key: &str) -> object_store::Result<bool> {
        match self.store.head(&self.build_path(relative_key)).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Removes the file that a crash during the upload of `object_key` leaves in a local directory, if there is one.
    pub(crate) fn remove_staging_file(&self, object_key: &str) {
        if let Some(root) = &self.local_root {
            // `LocalFileSystem` writes to this name and then renames the file.
            let _ = std::fs::remove_file(root.join(format!("{object_key}#1")));
        }
    }

    /// Lists the first object in the directory, and returns a sentence that describes the result.
    pub fn check_access(&self, runtime: &ConnectorRuntime) -> Result<String, ConnectorError> {
        self.test_listing(runtime)
            .map_err(|error| ConnectorError::new_transient(ErrorCode::ServiceError, error))
    }

    /// Like [`Self::check_access`], but the error distinguishes rejected credentials.
    pub(crate) fn test_listing(&self, runtime: &ConnectorRuntime) -> Result<String, ConnectionError> {
        let first_object = self.list_first_object(runtime)?.map_err(|error| {
            let status = find_http_error(&error).and_then(RetryError::status);
            let failure = match status {
                Some(status) if CREDENTIAL_ERROR_STATUSES.contains(&status.as_u16()) => ConnectionFailure::Credentials,
                _ => ConnectionFailure::Unreachable,
            };
            ConnectionError::new(failure, self.format_error(&error))
        })?;
        let contents = if first_object.is_some() {
            "objects"
        } else {
            "no objects"
        };
        let root_url = self.url.as_str().trim_end_matches('/');
        Ok(format!(
            "Listed {root_url}/{}, which contains {contents}.",
            self.directory
        ))
    }

    /// The outer error means that the request did not complete.
    fn list_first_object(
        &self,
        runtime: &ConnectorRuntime,
    ) -> Result<object_store::Result<Option<object_store::ObjectMeta>>, ConnectionError> {
        let request =
            async { tokio::time::timeout(PROBE_TIMEOUT, self.store.list(Some(&self.directory)).try_next()).await };
        let message = match runtime.block_on(request) {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(_)) => format!("listing {} timed out after {PROBE_TIMEOUT:?}", self.url),
            Err(error) => error.to_string(),
        };
        Err(ConnectionError::new(ConnectionFailure::Unreachable, message))
    }

    /// Converts an `error` from `store` to one that the pipeline retries.
    pub fn convert_error(&self, error: &object_store::Error) -> ConnectorError {
        let message = self.format_error(error);
        if self.local_root.is_some() {
            return ConnectorError::from_transient(build_directory_error(message));
        }
        ConnectorError::new_transient(ErrorCode::ServiceError, message)
    }

    /// Formats an `error` from `store` without the query of any URL, which may be an Azure shared access signature.
    pub fn format_error(&self, error: &object_store::Error) -> String {
        let message = format_error_chain(error);
        let words = Vec::from_iter(message.split_whitespace().map(strip_url_query));
        format!("cannot use {}: {}", self.url, words.join(" "))
    }
}

/// Returns the failed HTTP request that caused `error`, which has the status and the body of the response.
pub fn find_http_error(error: &object_store::Error) -> Option<&RetryError> {
    std::iter::successors(error.source(), |cause| Error::source(*cause)).find_map(|cause| cause.downcast_ref())
}

fn parse_directory(directory: &str) -> Result<Path, Diagnostic> {
    let build_error = |message: String| Diagnostic::new_invalid(message).with_setting(DIRECTORY_SETTING);
    if directory.contains("://") {
        return Err(build_error(
            "'Folder' is only the path in the bucket, such as 'incoming/orders'".into(),
        ));
    }
    Path::parse(directory).map_err(|error| build_error(format!("in 'Folder': {error}")))
}

fn strip_url_query(word: &str) -> &str {
    match word.split_once('?') {
        Some((url, _query)) if word.contains("://") => url,
        _ => word,
    }
}
