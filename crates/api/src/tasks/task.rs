//! A task of any type.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::cassandra::CassandraTask;
use super::definition::TaskDefinition;
use super::etl::EtlTask;
use super::files::FilesTask;
use super::format::Formats;
use super::kinesis::KinesisTask;
use super::object_storage::ObjectStorageTask;
use super::sink::SinkTask;
use crate::choice::choice;
use crate::connection::ConnectionType;
use crate::error::Diagnostic;
use crate::parse::parse_definition;

/// Defines [`Task`] and [`TaskType`], with one variant for each definition.
macro_rules! define_task_types {
    ($($variant:ident($definition:ident),)*) => {
        /// A task of any type. Without `TaskType` it is a `QueueSink` if it has `Scripts`, and otherwise a `QueueEtl`.
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
        #[serde(tag = "TaskType")]
        pub enum Task {
            $($variant($definition),)*
        }

        choice! {
            TaskType {
                #[default]
                $($variant,)*
            }
        }

        impl TaskType {
            /// Whether Kafka is the input of a task of this type. Otherwise it is the output.
            pub fn reads_kafka(self) -> bool {
                match self { $(Self::$variant => $definition::READS_KAFKA,)* }
            }
        }

        $(impl From<$definition> for Task {
            fn from(task: $definition) -> Self {
                Self::$variant(task)
            }
        })*

        $(impl<'a> TryFrom<&'a Task> for &'a $definition {
            type Error = TaskType;

            fn try_from(task: &'a Task) -> Result<Self, TaskType> {
                match task {
                    Task::$variant(task) => Ok(task),
                    other => Err(other.get_type()),
                }
            }
        })*

        $(impl<'a> TryFrom<&'a mut Task> for &'a mut $definition {
            type Error = TaskType;

            fn try_from(task: &'a mut Task) -> Result<Self, TaskType> {
                match task {
                    Task::$variant(task) => Ok(task),
                    other => Err(other.get_type()),
                }
            }
        })*

        impl Task {
            /// Creates a task of `task_type` in which every setting has its default.
            pub fn new(task_type: TaskType) -> Self {
                match task_type { $(TaskType::$variant => Self::$variant($definition::default()),)* }
            }

            fn parse(task_type: TaskType, json: &str) -> Result<Self, Diagnostic> {
                match task_type { $(TaskType::$variant => parse_definition(json).map(Self::$variant),)* }
            }

            pub fn get_type(&self) -> TaskType {
                match self { $(Self::$variant(_) => TaskType::$variant,)* }
            }

            /// Returns the name that the task gets if it has none, unless another task has that name.
            pub fn build_default_name(&self) -> String {
                let prefix = match self { $(Self::$variant(_) => $definition::DEFAULT_NAME_PREFIX,)* };
                format!("{prefix} {}", self.get_connection_string_name())
            }

            pub fn get_id(&self) -> u64 {
                match self { $(Self::$variant(task) => task.task_id,)* }
            }

            pub fn get_revision(&self) -> Option<u64> {
                match self { $(Self::$variant(task) => task.revision,)* }
            }

            pub fn get_name(&self) -> &str {
                match self { $(Self::$variant(task) => &task.name,)* }
            }

            pub fn get_connection_string_name(&self) -> &str {
                match self { $(Self::$variant(task) => &task.connection_string_name,)* }
            }

            pub fn is_disabled(&self) -> bool {
                match self { $(Self::$variant(task) => task.disabled,)* }
            }

            pub fn get_formats(&self) -> &Formats {
                match self { $(Self::$variant(task) => &task.format,)* }
            }

            /// Returns the type and the name of the connection string of the service that is not Kafka.
            pub fn get_service_connection(&self) -> Option<(ConnectionType, &str)> {
                match self { $(Self::$variant(task) => task.get_service_connection(),)* }
            }

            pub fn list_script_names(&self) -> Vec<&str> {
                match self { $(Self::$variant(task) => task.list_script_names(),)* }
            }

            pub fn set_id(&mut self, id: u64) {
                match self { $(Self::$variant(task) => task.task_id = id,)* }
            }

            pub fn set_revision(&mut self, revision: Option<u64>) {
                match self { $(Self::$variant(task) => task.revision = revision,)* }
            }

            pub fn set_name(&mut self, name: String) {
                match self { $(Self::$variant(task) => task.name = name,)* }
            }

            pub fn set_disabled(&mut self, disabled: bool) {
                match self { $(Self::$variant(task) => task.disabled = disabled,)* }
            }
        }
    };
}

define_task_types! {
    QueueEtl(EtlTask),
    QueueSink(SinkTask),
    TextFiles(FilesTask),
    Kinesis(KinesisTask),
    Cassandra(CassandraTask),
    ObjectStorage(ObjectStorageTask),
}

impl Task {
    /// Returns the required type and the name of every connection string that the task uses.
    pub fn list_connections(&self) -> Vec<(ConnectionType, &str)> {
        let mut connections = vec![(ConnectionType::Queue, self.get_connection_string_name())];
        connections.extend(self.get_service_connection());
        if let Some(name) = &self.get_formats().schema_registry {
            connections.push((ConnectionType::SchemaRegistry, name));
        }
        connections
    }
}

impl Task {
    /// Like [`parse_definition`], but an error also has its `setting`, which `Deserialize` cannot return.
    pub fn from_json(json: &str) -> Result<Self, Diagnostic> {
        Self::from_members(parse_definition(json)?)
    }

    fn from_members(mut members: Map<String, Value>) -> Result<Self, Diagnostic> {
        let task_type = match members.remove("TaskType").filter(|tag| !tag.is_null()) {
            Some(tag) => TaskType::deserialize(tag)
                .map_err(|error| Diagnostic::new_invalid(format!("in 'TaskType': {error}")).with_setting("TaskType"))?,
            None if members.contains_key("Scripts") => TaskType::QueueSink,
            None => TaskType::QueueEtl,
        };
        Self::parse(task_type, &Value::Object(members).to_string())
    }
}

/// The derived implementation would require `TaskType`, and its errors would not name the invalid member.
impl<'de> Deserialize<'de> for Task {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_members(Map::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
