//! Publishes the records of a Kinesis stream to Kafka.

mod aggregate;
mod connector;
mod error;
mod incarnation;
mod position;
mod service;
mod shard;
mod source;
mod watermark;

use docflume_api::{ConnectionType, Diagnostic};
use docflume_connector::{ConnectorRegistry, HostAccess};

use crate::connector::KinesisConnector;
use crate::service::KinesisService;

/// Adds the task type and the connection string type `Kinesis`.
pub fn register(registry: &mut ConnectorRegistry, host: &HostAccess) -> Result<(), Diagnostic> {
    let service = KinesisService {
        allows_cloud_identity: host.allows_cloud_identity,
        runtime: registry.get_runtime().clone(),
    };
    registry.add_service(ConnectionType::Kinesis, service.clone());
    registry.add_connector(KinesisConnector { service });
    Ok(())
}
