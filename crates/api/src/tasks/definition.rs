//! What the definitions of all task types have in common.

use crate::connection::ConnectionType;

/// The name of the only script of a task type that has no list of scripts.
pub const MAIN_SCRIPT_NAME: &str = "main";

/// The properties of a task that are needed even if its connector is not in the build.
pub(crate) trait TaskDefinition {
    /// The start of the name of an unnamed task. The name of its Kafka connection string follows.
    const DEFAULT_NAME_PREFIX: &str;
    /// Whether Kafka is the input. Otherwise it is the output.
    const READS_KAFKA: bool;

    /// Returns the type and the name of the connection string of the task's other service, if it has one.
    fn get_service_connection(&self) -> Option<(ConnectionType, &str)> {
        None
    }

    fn list_script_names(&self) -> Vec<&str> {
        vec![MAIN_SCRIPT_NAME]
    }
}

/// Defines the struct of a task type, with the common fields followed by the given ones. `= value` sets a default.
macro_rules! define_task {
    ($(#[$attribute:meta])* $name:ident { $($(#[$field_attribute:meta])* $field:ident: $type:ty $(= $default:expr)?,)* }) => {
        #[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[serde(rename_all = "PascalCase", default)]
        $(#[$attribute])*
        pub struct $name {
            /// Set by the database. It stays the same through every update.
            #[serde(with = "crate::parse::NullAsDefault")]
            pub task_id: u64,
            /// Set by the database, and raised by each update, enabling and disabling. An update with any revision but
            /// the current one is rejected.
            pub revision: Option<u64>,
            /// If empty, the task is named after its type and its connection string.
            #[serde(with = "crate::parse::NullAsDefault")]
            pub name: String,
            /// The name of the Kafka connection string.
            #[serde(with = "crate::parse::NullAsDefault")]
            pub connection_string_name: String,
            #[serde(with = "crate::parse::NullAsDefault")]
            pub disabled: bool,
            #[serde(with = "crate::parse::NullAsDefault")]
            pub format: $crate::tasks::format::Formats,
            $($(#[$field_attribute])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    task_id: 0,
                    revision: None,
                    name: String::new(),
                    connection_string_name: String::new(),
                    disabled: false,
                    format: Default::default(),
                    $($field: $crate::tasks::definition::get_default!($($default)?),)*
                }
            }
        }

        impl $name {
            /// `connection_string_name` names a Kafka connection string.
            pub fn new(connection_string_name: impl Into<String>) -> Self {
                Self { connection_string_name: connection_string_name.into(), ..Self::default() }
            }

            pub fn with_name(self, name: impl Into<String>) -> Self {
                Self { name: name.into(), ..self }
            }

            pub fn with_format(self, format: $crate::tasks::format::Formats) -> Self {
                Self { format, ..self }
            }

            pub fn into_disabled(self) -> Self {
                Self { disabled: true, ..self }
            }
        }
    };
}

/// Expands to its argument, or to `Default::default()` if it has none.
macro_rules! get_default {
    () => {
        Default::default()
    };
    ($default:expr) => {
        $default
    };
}

pub(crate) use {define_task, get_default};
