//! Converts between plain JSON and Avro in the wire format of a Schema Registry.

mod binary;
mod cache;
mod codec;
mod defaults;
mod from_json;
mod http;
mod registry;
mod scalars;
mod schema;
mod to_json;
mod unions;

use docflume_api::{ConnectionType, Diagnostic};
use docflume_connector::{ConnectorRegistry, HostAccess};

use crate::codec::AvroProvider;
use crate::http::RegistryService;

/// Adds the format `Avro` and the connection string type `SchemaRegistry`.
pub fn register(registry: &mut ConnectorRegistry, _host: &HostAccess) -> Result<(), Diagnostic> {
    registry.set_codec_provider(AvroProvider);
    registry.add_service(ConnectionType::SchemaRegistry, RegistryService);
    Ok(())
}
