//! The stored form of a database's connection strings and tasks.
//!
//! It is one JSON row, whose member names are part of the file format. A new member needs a default.

use std::ops::Range;

use docflume_api::{Changes, ConnectionString, ConnectionType, Diagnostic, SavedTask, ScriptId, Task};
use docflume_common::is_same_name;
use docflume_pipeline::DurableStore;
use docflume_store::{CursorId, Error as StoreError, Snapshot};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MAX_SLUG_CHARS: usize = 40;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Definitions {
    /// It is stored, so that renaming the database's directory changes no transactional ID.
    #[serde(rename = "prefix")]
    pub transactional_id_prefix: String,
    /// The number of changes so far.
    pub revision: u64,
    /// The last task id or cursor id. Both come from one sequence.
    #[serde(rename = "last_number")]
    last_assigned_id: u64,
    pub connections: Vec<ConnectionString>,
    /// In order of id.
    pub tasks: Vec<StoredTask>,
    /// The store's configuration revision in the snapshot that these definitions were read from.
    #[serde(skip)]
    pub store_revision: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredTask {
    pub definition: Task,
    /// One for each script of `definition`.
    pub scripts: Vec<ScriptIdentity>,
    /// The revision of the definitions in which the task last changed.
    #[serde(default = "get_first_revision")]
    pub revision: u64,
    /// The id of the request that added the task.
    #[serde(default)]
    pub request_id: Option<String>,
}

/// The state that a script keeps when it is edited.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScriptIdentity {
    #[serde(rename = "cursor")]
    pub cursor_id: CursorId,
    /// The transactional ID, or the consumer group.
    #[serde(rename = "transactional_id")]
    pub kafka_id: String,
    #[serde(rename = "resets")]
    pub reset_count: u64,
    /// Derived from the compiled script, and stored so that opening a database compiles none.
    #[serde(rename = "handles_deletes")]
    pub reads_deletions: bool,
    /// Whether the script calls `getPrevious()`. It is derived and stored like `reads_deletions`.
    #[serde(default)]
    pub reads_previous: bool,
}

/// Returns the revision of a task or connection string that is stored without one.
fn get_first_revision() -> u64 {
    1
}

impl Definitions {
    pub fn load(store: &DurableStore, snapshot: &Snapshot, database_name: &str) -> Result<Self> {
        let store_revision = snapshot.get_configuration_revision()?;
        if let Some(json) = store.get_store().read_settings(snapshot)? {
            return Ok(Self {
                store_revision,
                ..Self::from_json(&json)?
            });
        }
        let (_, random_bits) = store.get_database_id().as_u64_pair();
        Ok(Self {
            transactional_id_prefix: format!("docflume.{}.{random_bits:016x}.", slugify(database_name)),
            revision: 0,
            last_assigned_id: 0,
            connections: Vec::new(),
            tasks: Vec::new(),
            store_revision,
        })
    }

    fn from_json(json: &str) -> Result<Self> {
        let mut definitions: Self = serde_json::from_str(json)
            .map_err(|error| StoreError::Corrupted(format!("cannot decode the task definitions: {error}")))?;
        for connection in &mut definitions.connections {
            connection.revision.get_or_insert_with(get_first_revision);
        }
        Ok(definitions)
    }

    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self)
            .map_err(|error| Error::Internal(format!("cannot encode the task definitions: {error}")))
    }

    pub fn find_connection(&self, name: &str) -> Option<&ConnectionString> {
        self.connections
            .iter()
            .find(|connection| is_same_name(&connection.name, name))
    }

    pub fn get_connection(&self, name: &str) -> Result<&ConnectionString> {
        self.find_connection(name)
            .ok_or_else(|| Error::NotFound(describe_missing_connection(name)))
    }

    /// Returns a connection string that a task refers to. An error means that the task is invalid.
    pub fn resolve_connection(&self, expected_type: ConnectionType, name: &str) -> Result<&ConnectionString> {
        let message = match self.find_connection(name) {
            Some(connection) if connection.connection_type == expected_type => return Ok(connection),
            Some(ConnectionString { connection_type, .. }) => {
                format!("the connection string '{name}' is of the type {connection_type}, not {expected_type}")
            }
            None if !name.is_empty() => describe_missing_connection(name),
            None if expected_type == ConnectionType::Queue => {
                let diagnostic = Diagnostic::new_invalid("the task needs a 'ConnectionStringName'");
                return Err(diagnostic.with_setting("ConnectionStringName").into());
            }
            None => format!("the task names no connection string of the type {expected_type}"),
        };
        Err(Error::new_invalid(message))
    }

    pub fn get_task(&self, id: u64) -> Result<&StoredTask> {
        Ok(&self.tasks[self.get_task_index(id)?])
    }

    pub fn get_task_mut(&mut self, id: u64) -> Result<&mut StoredTask> {
        let index = self.get_task_index(id)?;
        Ok(&mut self.tasks[index])
    }

    pub fn find_task_by_name(&self, name: &str) -> Option<&StoredTask> {
        self.tasks
            .iter()
            .find(|task| is_same_name(task.definition.get_name(), name))
    }

    pub fn insert_task(&mut self, task: StoredTask) {
        self.tasks.push(task);
        self.tasks.sort_by_key(|task| task.definition.get_id());
    }

    pub fn remove_task(&mut self, id: u64) -> Result<StoredTask> {
        let index = self.get_task_index(id)?;
        Ok(self.tasks.remove(index))
    }

    fn get_task_index(&self, id: u64) -> Result<usize> {
        let index = self.tasks.iter().position(|task| task.definition.get_id() == id);
        index.ok_or_else(|| Error::NotFound(format!("there is no task with the id {id}")))
    }

    pub fn assign_id(&mut self) -> u64 {
        self.last_assigned_id += 1;
        self.last_assigned_id
    }

    /// The names make the Kafka id readable, and the cursor id makes it unique.
    pub fn create_identity(&mut self, task_name: &str, script_name: &str) -> ScriptIdentity {
        let cursor_id = self.assign_id();
        let prefix = &self.transactional_id_prefix;
        let kafka_id = format!("{prefix}{}.{}.{cursor_id}", slugify(task_name), slugify(script_name));
        ScriptIdentity {
            cursor_id,
            kafka_id,
            reset_count: 0,
            reads_deletions: false,
            reads_previous: false,
        }
    }
}

impl StoredTask {
    pub fn to_saved_task(&self, definitions_revision: u64) -> SavedTask {
        let task_type = self.definition.get_type();
        let scripts = self
            .list_scripts()
            .map(|(name, identity)| ScriptId::new(task_type, name, &identity.kafka_id));
        SavedTask {
            task_id: self.definition.get_id(),
            name: self.definition.get_name().into(),
            revision: self.revision,
            raft_command_index: definitions_revision,
            scripts: scripts.collect(),
            warnings: self.list_warnings(),
        }
    }

    /// Describes the valid settings that probably do not have the intended effect.
    pub fn list_warnings(&self) -> Vec<String> {
        let merges_versions =
            matches!(&self.definition, Task::QueueEtl(task) if task.changes == Some(Changes::LatestState));
        let describe_script = |(name, _)| {
            format!(
                "script '{name}' can call getPrevious(), which returns null for every put while 'Changes' is LatestState; \
                 only a deletion has a previous version"
            )
        };
        self.list_scripts()
            .filter(|(_, identity)| merges_versions && identity.reads_previous)
            .map(describe_script)
            .collect()
    }

    /// Returns the definition with its revision.
    pub fn to_definition(&self) -> Task {
        let mut definition = self.definition.clone();
        definition.set_revision(Some(self.revision));
        definition
    }

    /// Returns the name and the identity of each script.
    pub fn list_scripts(&self) -> impl Iterator<Item = (&str, &ScriptIdentity)> {
        self.definition.list_script_names().into_iter().zip(&self.scripts)
    }

    pub fn find_script_index(&self, script_name: &str) -> Option<usize> {
        self.list_scripts()
            .position(|(name, _)| is_same_name(name, script_name))
    }

    /// Returns the index of the script `script_name`, or those of all scripts if that is `None`.
    pub fn select_scripts(&self, script_name: Option<&str>) -> Result<Range<usize>> {
        let Some(script_name) = script_name else {
            return Ok(0..self.scripts.len());
        };
        let index = self.find_script_index(script_name).ok_or_else(|| {
            Error::NotFound(format!(
                "the task '{}' has no script named '{script_name}'",
                self.definition.get_name()
            ))
        })?;
        Ok(index..index + 1)
    }

    pub fn reset_scripts(&mut self, script_name: Option<&str>) -> Result<()> {
        for index in self.select_scripts(script_name)? {
            self.scripts[index].reset_count += 1;
        }
        Ok(())
    }
}

fn describe_missing_connection(name: &str) -> String {
    format!("there is no connection string named '{name}'")
}

/// Reduces `name` to characters that need no quoting in a shell.
fn slugify(name: &str) -> String {
    let is_separator = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    let words: Vec<&str> = name.split(is_separator).filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        return "_".into();
    }
    words.join("-").chars().take(MAX_SLUG_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const FORMAT_1_JSON: &str = include_str!("../../../tests/formats/definitions-1.json");
    /// Has only a task with the members that format 2 adds.
    const FORMAT_2_JSON: &str = include_str!("../../../tests/formats/definitions-2.json");

    /// Checks that `actual` has every member of `expected`, at any depth. It may have more.
    fn assert_contains(actual: &Value, expected: &Value, path: &str) {
        match expected {
            Value::Object(members) => {
                for (name, member) in members {
                    assert_contains(&actual[name], member, &format!("{path}.{name}"));
                }
            }
            Value::Array(elements) => {
                assert_eq!(actual.as_array().map(Vec::len), Some(elements.len()), "{path}");
                for (index, element) in elements.iter().enumerate() {
                    assert_contains(&actual[index], element, &format!("{path}[{index}]"));
                }
            }
            _ => assert_eq!(actual, expected, "{path}"),
        }
    }

    /// Every value in the files differs from its default, so that a renamed member cannot pass by being ignored.
    #[test]
    fn stored_definitions_keep_every_member() {
        for stored_json in [FORMAT_1_JSON, FORMAT_2_JSON] {
            let rewritten_json = Definitions::from_json(stored_json).unwrap().to_json().unwrap();
            let actual = serde_json::from_str(&rewritten_json).unwrap();
            assert_contains(&actual, &serde_json::from_str(stored_json).unwrap(), "");
        }
    }
}
