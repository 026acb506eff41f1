//! The object-storage connector, which writes Kafka records to objects in directories by topic and time.
//!
//! The crate also opens buckets and local directories for the text-files connector.

mod bucket;
mod connector;
mod creator;
mod directory_error;
mod layout;
mod listing;
mod manifest;
mod object_key;
mod provider;
mod receipt;
mod storage;
mod uploader;

use docflume_api::{ConnectionType, Diagnostic};
use docflume_connector::{ConnectorRegistry, HostAccess};

pub use bucket::{Bucket, find_http_error};
pub use directory_error::build_directory_error;
pub use storage::{StorageLocation, StorageService};

use connector::ObjectStorageConnector;

/// Registers the `ObjectStorage` task type and connection string type.
pub fn register(registry: &mut ConnectorRegistry, host: &HostAccess) -> Result<(), Diagnostic> {
    let storage = StorageService::new(host, registry.get_runtime().clone())?;
    let codec_provider = registry.get_codec_provider().ok();
    registry.add_service(ConnectionType::ObjectStorage, storage.clone());
    registry.add_connector(ObjectStorageConnector {
        storage,
        codec_provider,
    });
    Ok(())
}
