//! The text-files connector, which reads the lines of the files in a local directory or a bucket.
//!
//! ```text
//! file_store ──▶ scheduler ──file──▶ lineage ──checkpoint──▶ chunk_reader ──▶ items
//! ```

mod bucket_store;
mod checkpoint;
mod checksum;
mod chunk_reader;
mod connector;
mod data_loss;
mod denials;
mod directory_walk;
mod file_pattern;
mod file_store;
mod garbage_collector;
mod line_item;
mod lineage;
mod lines;
mod linux;
mod local_store;
mod rejected_line;
mod rotation_names;
mod scheduler;
mod signature;
mod source;
mod stream_keys;
mod watcher;

use docflume_api::{ConnectionType, Diagnostic};
use docflume_connector::{ConnectorRegistry, HostAccess};
use docflume_object_storage::StorageService;

use connector::FilesConnector;

/// Registers the `TextFiles` task type. It also registers the `ObjectStorage` connection string type, because a build
/// may omit the object-storage connector.
pub fn register(registry: &mut ConnectorRegistry, host: &HostAccess) -> Result<(), Diagnostic> {
    let storage = StorageService::new(host, registry.get_runtime().clone())?;
    registry.add_service(ConnectionType::ObjectStorage, storage.clone());
    registry.add_connector(FilesConnector { storage });
    Ok(())
}
