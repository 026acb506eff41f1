//! Everything that a connector knows about the script that it serves.

use docflume_api::{Diagnostic, ErrorCode, KafkaSettings, ScriptId, ServiceSettings, Task, TaskType};

use crate::error::ConnectorError;
use crate::plan::{Endpoint, ScriptPlan};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConnectorContext {
    pub database_name: String,
    pub task_name: String,
    pub task_type: TaskType,
    /// The whole task, if the input or the output is [`Endpoint::Connector`]. Otherwise it is left out, so that editing
    /// one script of a task does not restart the others.
    pub definition: Option<Task>,
    pub plan: ScriptPlan,
    /// The transactional ID of a script that writes to Kafka, or the consumer group of one that reads it.
    pub kafka_id: String,
    pub reset_count: u64,

    pub kafka_settings: KafkaSettings,
    /// The settings of the connection string that [`Task::get_service_connection`] names.
    pub service_settings: Option<ServiceSettings>,
    pub registry_settings: Option<ServiceSettings>,
    /// The task's `Format.Schema`.
    pub output_schema: Option<String>,
    /// The task's `Format.LookUpOnly`.
    pub is_schema_lookup_only: bool,

    /// The topics of `plan`, and those that the compiled script is known to write, sorted and without duplicates.
    pub topics: Vec<String>,
    /// Whether the script may write topics other than `topics`.
    pub computes_topics: bool,
    /// Whether a tombstone that is read from Kafka has an effect, so that missing one must be reported.
    pub applies_tombstones: bool,
}

impl ConnectorContext {
    /// Creates the context of a script of `task` that has no identity and no connection settings yet.
    pub fn new(database_name: &str, task: &Task, plan: ScriptPlan) -> Self {
        let uses_connector = [plan.input, plan.output].contains(&Endpoint::Connector);
        Self {
            database_name: database_name.into(),
            task_name: task.get_name().into(),
            task_type: task.get_type(),
            definition: uses_connector.then(|| task.clone()),
            kafka_id: String::new(),
            reset_count: 0,
            kafka_settings: KafkaSettings::default(),
            service_settings: None,
            registry_settings: None,
            output_schema: task.get_formats().schema.clone(),
            is_schema_lookup_only: task.get_formats().look_up_only,
            topics: plan.topics.clone(),
            computes_topics: false,
            applies_tombstones: false,
            plan,
        }
    }

    /// Returns the task as `T`, the definition type of the calling connector.
    pub fn get_definition<'a, T>(&'a self) -> Result<&'a T, ConnectorError>
    where
        &'a T: TryFrom<&'a Task>,
    {
        let definition = self.definition.as_ref().and_then(|task| task.try_into().ok());
        definition.ok_or_else(|| {
            let message = format!(
                "a task of the type {:?} was passed to another type's connector",
                self.task_type
            );
            ConnectorError::new_fatal(ErrorCode::Internal, message)
        })
    }

    pub fn get_service_settings(&self) -> Result<&ServiceSettings, ConnectorError> {
        self.service_settings.as_ref().ok_or_else(|| {
            ConnectorError::Fatal(Diagnostic::new_invalid(
                "the task names no connection string for its service",
            ))
        })
    }

    pub fn get_script_id(&self) -> ScriptId {
        ScriptId::new(self.task_type, &self.plan.name, &self.kafka_id)
    }

    pub fn reads_kafka(&self) -> bool {
        self.plan.input == Endpoint::Kafka
    }

    /// Whether messages come from JavaScript, in which case they are CloudEvents.
    pub fn has_script(&self) -> bool {
        self.plan.script_source.is_some()
    }
}
