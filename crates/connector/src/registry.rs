//! The connectors that a database's tasks can use.

use std::collections::HashMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use docflume_api::{ConnectionType, Diagnostic, ErrorCode, Format, TaskType};

use crate::batch_budget::BatchBudget;
use crate::broker::Broker;
use crate::clock::RecordClock;
use crate::codec::{Codec, CodecProvider};
use crate::connector::Connector;
use crate::context::ConnectorContext;
use crate::runtime::ConnectorRuntime;
use crate::service::Service;

/// The type of the `register` function of every connector crate.
pub type RegisterFunction = fn(&mut ConnectorRegistry, &HostAccess) -> Result<(), Diagnostic>;

/// The resources of this machine that connectors may use.
#[derive(Debug, Clone, Default)]
pub struct HostAccess {
    /// Tasks may read and write files only below these directories.
    pub file_roots: Vec<PathBuf>,
    /// The directory of the databases, which tasks may not access even if it is below one of `file_roots`.
    pub data_directory: PathBuf,
    /// Whether a connection string without credentials may use those of the environment or the machine's role.
    pub allows_cloud_identity: bool,
}

/// It also owns all state that the tasks of one node share, so two registries in one process are independent.
pub struct ConnectorRegistry {
    broker: Box<dyn Broker>,
    connectors: HashMap<TaskType, Box<dyn Connector>>,
    services: HashMap<ConnectionType, Box<dyn Service>>,
    codec_provider: Option<Arc<dyn CodecProvider>>,
    batch_budget: BatchBudget,
    runtime: ConnectorRuntime,
    clock: RecordClock,
}

impl ConnectorRegistry {
    pub fn new(broker: impl Broker + 'static) -> Self {
        Self {
            broker: Box::new(broker),
            connectors: HashMap::new(),
            services: HashMap::new(),
            codec_provider: None,
            batch_budget: BatchBudget::default(),
            runtime: ConnectorRuntime::default(),
            clock: RecordClock::default(),
        }
    }

    pub fn add_connector(&mut self, connector: impl Connector + 'static) {
        self.connectors.insert(connector.get_task_type(), Box::new(connector));
    }

    /// Replaces any service that is registered for `connection_type`.
    pub fn add_service(&mut self, connection_type: ConnectionType, service: impl Service + 'static) {
        self.services.insert(connection_type, Box::new(service));
    }

    pub fn set_codec_provider(&mut self, provider: impl CodecProvider + 'static) {
        self.codec_provider = Some(Arc::new(provider));
    }

    /// Replaces the default, which reads the system clock.
    pub fn set_clock(&mut self, clock: RecordClock) {
        self.clock = clock;
    }

    pub fn get_clock(&self) -> &RecordClock {
        &self.clock
    }

    pub fn get_runtime(&self) -> &ConnectorRuntime {
        &self.runtime
    }

    pub fn get_broker(&self) -> &dyn Broker {
        self.broker.as_ref()
    }

    /// Returns the budget that the scripts of all databases with this registry share.
    pub fn get_batch_budget(&self) -> &BatchBudget {
        &self.batch_budget
    }

    pub fn get_connector(&self, task_type: TaskType) -> Result<&dyn Connector, Diagnostic> {
        let connector = self.connectors.get(&task_type).map(Box::as_ref);
        connector.ok_or_else(|| build_unsupported_error("task type", task_type))
    }

    pub fn get_service(&self, connection_type: ConnectionType) -> Result<&dyn Service, Diagnostic> {
        let service = self.services.get(&connection_type).map(Box::as_ref);
        service.ok_or_else(|| build_unsupported_error("connection string type", connection_type))
    }

    /// The provider is registered before any connector, so a `register` function can call this.
    pub fn get_codec_provider(&self) -> Result<Arc<dyn CodecProvider>, Diagnostic> {
        self.codec_provider
            .clone()
            .ok_or_else(|| build_unsupported_error("format", Format::Avro))
    }

    /// Returns `None` if `context` has no schema registry.
    pub fn open_codec(&self, context: &ConnectorContext) -> Result<Option<Box<dyn Codec>>, Diagnostic> {
        if context.registry_settings.is_none() {
            return Ok(None);
        }
        self.get_codec_provider()?.open_codec(context).map(Some)
    }
}

fn build_unsupported_error(category: &str, name: impl Debug) -> Diagnostic {
    let message = format!("the cargo feature for the {category} {name:?} is not enabled in this build");
    Diagnostic::new(ErrorCode::Unsupported, message)
}
