//! Publishes CloudEvents to Kafka in transactions, and reads committed messages.

mod access_check;
mod acl_commands;
mod broker;
mod client;
mod coordinator;
mod destination;
mod error;
mod grants;
mod identity;
mod options;
mod settings;
mod source;
mod tail;
mod tasks;

use docflume_api::Diagnostic;
use docflume_connector::{ConnectorRegistry, HostAccess};

pub use broker::Kafka;
pub use identity::{Identity, IdentityError};
pub use settings::Settings;

/// Adds the task types that connect documents with Kafka. [`Kafka`] itself is passed to [`ConnectorRegistry::new`].
pub fn register(registry: &mut ConnectorRegistry, _host: &HostAccess) -> Result<(), Diagnostic> {
    registry.add_connector(tasks::EtlConnector);
    registry.add_connector(tasks::SinkConnector);
    Ok(())
}
