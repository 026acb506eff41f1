//! The state that all requests share.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;

use crate::authenticator::Authenticator;
use crate::databases::Databases;
use crate::limits::Limits;
use crate::memory::MemoryBudget;
use crate::operations::OperationRegistry;
use crate::readers::Readers;

/// A group of routes, with their OpenAPI description.
pub type Routes = OpenApiRouter<Arc<App>>;

pub struct App {
    pub databases: Databases,
    /// `None` without TLS, where every client that can reach the loopback address has every role.
    pub authenticator: Option<Authenticator>,
    pub limits: Limits,
    pub memory_budget: Arc<MemoryBudget>,
    pub readers: Readers,
    pub operations: OperationRegistry,
    /// Cancelled when the server begins to shut down.
    pub shutdown: CancellationToken,
}

impl App {
    pub fn new(databases: Databases, authenticator: Option<Authenticator>, limits: Limits) -> Self {
        let memory_budget = MemoryBudget::new(limits.request_memory_bytes, limits.get_memory_wait_timeout());
        Self {
            databases,
            authenticator,
            limits,
            memory_budget: Arc::new(memory_budget),
            readers: Readers::default(),
            operations: OperationRegistry::default(),
            shutdown: CancellationToken::new(),
        }
    }

    pub fn is_secured(&self) -> bool {
        self.authenticator.is_some()
    }

    pub fn get_scheme(&self) -> &'static str {
        if self.is_secured() { "https" } else { "http" }
    }
}
