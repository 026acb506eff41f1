//! The trait that implements one type of connection string.

use docflume_api::{ConnectionFailure, Diagnostic, ServiceSettings};

pub trait Service: Send + Sync {
    /// Checks `settings` without using the network.
    fn validate_settings(&self, settings: &ServiceSettings) -> Result<(), Diagnostic>;

    /// Connects to the service, and returns a sentence that describes the result.
    fn test_connection(&self, settings: &ServiceSettings) -> Result<String, ConnectionError>;
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ConnectionError {
    pub failure: ConnectionFailure,
    pub message: String,
}

impl ConnectionError {
    pub fn new(failure: ConnectionFailure, message: impl ToString) -> Self {
        Self {
            failure,
            message: message.to_string(),
        }
    }
}
