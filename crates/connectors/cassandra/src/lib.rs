//! The Cassandra connector, which writes Kafka records to the tables that KCQL statements specify.

mod connection;
mod connector;
mod cql;
mod datacenter;
mod field_path;
mod kcql;
mod lists;
mod mapping;
mod session;
mod table;
mod values;
mod writer;

use docflume_api::{ConnectionType, Diagnostic};
use docflume_connector::{ConnectorRegistry, HostAccess};

use connector::CassandraConnector;
use session::CassandraService;

/// Registers the `Cassandra` task type and connection string type.
pub fn register(registry: &mut ConnectorRegistry, _host: &HostAccess) -> Result<(), Diagnostic> {
    let runtime = registry.get_runtime().clone();
    registry.add_service(
        ConnectionType::Cassandra,
        CassandraService {
            runtime: runtime.clone(),
        },
    );
    registry.add_connector(CassandraConnector { runtime });
    Ok(())
}
