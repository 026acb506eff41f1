//! The implementation of [`Broker`].

use docflume_api::{Acls, AclsRequest, ConnectionTest, Diagnostic, KafkaSettings, TailRequest, TaskTest};
use docflume_connector::{
    Broker, ConnectorContext, ConnectorError, Destination, Item, MessagePreview, ShutdownSignal, Source, Tail,
};

use crate::client::record::OutgoingRecord;
use crate::destination::KafkaDestination;
use crate::destination::encoder::Encoder;
use crate::identity::Identity;
use crate::settings::Settings;
use crate::source::KafkaSource;
use crate::source::start::check_start_is_chosen;
use crate::tail::KafkaTail;
use crate::{access_check, acl_commands};

/// Opens the Kafka side of every task.
#[derive(Debug, Clone, Default)]
pub struct Kafka {
    identity: Option<Identity>,
}

impl Kafka {
    /// `identity` is the client certificate of the connection strings that set `UseRavenCertificate`.
    pub fn new(identity: Option<Identity>) -> Self {
        Self { identity }
    }

    pub fn build_settings(&self, settings: &KafkaSettings) -> Result<Settings, Diagnostic> {
        Settings::new(settings, self.identity.as_ref())
    }
}

impl Broker for Kafka {
    fn validate_settings(&self, settings: &KafkaSettings) -> Result<(), Diagnostic> {
        self.build_settings(settings)?.check_option_combination()
    }

    fn test_connection(&self, settings: &KafkaSettings, id_prefix: &str) -> ConnectionTest {
        let transactional_id = format!("{id_prefix}connection-test");
        access_check::test_connection(&self.build_settings(settings), Some(&transactional_id))
    }

    fn test_task(&self, contexts: &[ConnectorContext]) -> TaskTest {
        let settings = get_task_settings(contexts).and_then(|settings| self.build_settings(settings));
        access_check::test_task(&settings, contexts)
    }

    fn describe_acls(
        &self,
        contexts: &[ConnectorContext],
        id_prefix: &str,
        request: &AclsRequest,
    ) -> Result<Acls, Diagnostic> {
        let settings = get_task_settings(contexts)?;
        acl_commands::describe_acls(settings, contexts, id_prefix, request, self.identity.as_ref())
    }

    fn preview_messages(&self, context: &ConnectorContext, item: &Item) -> Result<Vec<MessagePreview>, Diagnostic> {
        let records = Encoder::new(context)
            .encode_item(item)
            .map_err(Diagnostic::new_invalid)?;
        Ok(records.iter().map(OutgoingRecord::to_preview).collect())
    }

    fn open_tail(&self, settings: &KafkaSettings, request: &TailRequest) -> Result<Box<dyn Tail>, Diagnostic> {
        let tail = KafkaTail::open(&self.build_settings(settings)?, &request.topics, request.last)?;
        Ok(Box::new(tail))
    }

    fn open_source(
        &self,
        context: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Source>, ConnectorError> {
        check_start_is_chosen(context).map_err(ConnectorError::Fatal)?;
        let settings = self
            .build_settings(&context.kafka_settings)
            .map_err(ConnectorError::from_transient)?;
        Ok(Box::new(KafkaSource::open(settings, context.clone(), shutdown)?))
    }

    fn open_destination(
        &self,
        context: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Destination>, ConnectorError> {
        let settings = self
            .build_settings(&context.kafka_settings)
            .map_err(ConnectorError::from_transient)?;
        Ok(Box::new(KafkaDestination::new(settings, context.clone(), shutdown)))
    }
}

/// Returns the settings that all scripts of a task share.
fn get_task_settings(contexts: &[ConnectorContext]) -> Result<&KafkaSettings, Diagnostic> {
    match contexts.first() {
        Some(context) => Ok(&context.kafka_settings),
        None => Err(Diagnostic::new_invalid("the task has no script")),
    }
}
