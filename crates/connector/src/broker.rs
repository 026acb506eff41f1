//! The interface to Kafka, which is the input or the output of every task.

use std::time::Duration;

use docflume_api::{Acls, AclsRequest, ConnectionTest, Diagnostic, KafkaSettings, TailRequest, TailedEvent, TaskTest};

use crate::context::ConnectorContext;
use crate::destination::Destination;
use crate::error::ConnectorError;
use crate::item::Item;
use crate::shutdown::ShutdownSignal;
use crate::source::Source;

/// In each method, `id_prefix` is the common prefix of the database's transactional IDs, and `contexts` are those of
/// the scripts of one task.
pub trait Broker: Send + Sync {
    /// Checks `settings` without using the network.
    fn validate_settings(&self, settings: &KafkaSettings) -> Result<(), Diagnostic>;

    fn test_connection(&self, settings: &KafkaSettings, id_prefix: &str) -> ConnectionTest;

    /// Checks the connection, the topics and the grants of a task, without interrupting it.
    fn test_task(&self, contexts: &[ConnectorContext]) -> TaskTest;

    fn describe_acls(
        &self,
        contexts: &[ConnectorContext],
        id_prefix: &str,
        request: &AclsRequest,
    ) -> Result<Acls, Diagnostic>;

    /// Returns one preview for each message of `item`.
    fn preview_messages(&self, context: &ConnectorContext, item: &Item) -> Result<Vec<MessagePreview>, Diagnostic>;

    fn open_tail(&self, settings: &KafkaSettings, request: &TailRequest) -> Result<Box<dyn Tail>, Diagnostic>;

    /// The streams of the source are named `<topic>/<partition>`.
    fn open_source(
        &self,
        context: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Source>, ConnectorError>;

    /// It does not connect yet.
    fn open_destination(
        &self,
        context: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Destination>, ConnectorError>;
}

/// The key and the headers that a message would be sent with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MessagePreview {
    pub key: String,
    pub headers: Vec<(String, String)>,
}

/// Reads topics as a `read_committed` consumer does.
pub trait Tail: Send {
    /// Returns `None` if no record arrives within `timeout`.
    fn poll_event(&mut self, timeout: Duration) -> Result<Option<TailedEvent>, Diagnostic>;
}
