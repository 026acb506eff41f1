//! Saves, lists and tests connection strings, and reads Kafka topics through them.

use docflume_api::{
    ConnectionFailure, ConnectionString, ConnectionTest, ConnectionType, Diagnostic, KafkaSettings, ServiceSettings,
    TailRequest, Task,
};
use docflume_common::{check_topic, is_same_name};
use docflume_connector::{ConnectionError, ConnectorRegistry, Tail, check_name};

use crate::database::Database;
use crate::definitions::Definitions;
use crate::error::{Error, Result};
use crate::location_conflicts::check_location_conflicts;
use crate::secrets::{redact_secrets, restore_secrets};
use crate::thread::run_on_new_thread;
use crate::validation::check_revision;

/// The common prefix of the transactional IDs of all databases.
const GLOBAL_ID_PREFIX: &str = "docflume.";

/// Tests `settings` that belong to no database.
pub fn test_kafka_connection(registry: &ConnectorRegistry, settings: &KafkaSettings) -> ConnectionTest {
    registry.get_broker().test_connection(settings, GLOBAL_ID_PREFIX)
}

impl Database {
    /// Adds or replaces a connection string, and reconnects the tasks that use it. Fails with [`Error::Conflict`] if
    /// `connection` has a revision other than the current one.
    pub fn put_connection_string(&self, mut connection: ConnectionString) -> Result<()> {
        self.change_definitions(|definitions| {
            let stored = definitions.find_connection(&connection.name);
            let subject = format!("the connection string '{}'", connection.name);
            check_revision(&subject, connection.revision, stored.and_then(|stored| stored.revision))?;
            restore_secrets(&mut connection, stored)?;
            run_on_new_thread(|| self.validate_connection(&connection))?;
            check_name("a connection string", &connection.name)?;
            if stored.is_some_and(|stored| stored.connection_type != connection.connection_type) {
                check_unused(definitions, &connection.name)?;
            }
            self.replace_connection(definitions, connection)
        })
    }

    /// Each secret is returned as `<secret>`, and saving that value keeps the secret.
    pub fn list_connection_strings(&self) -> Result<Vec<ConnectionString>> {
        Ok(self
            .load_definitions()?
            .connections
            .into_iter()
            .map(redact_secrets)
            .collect())
    }

    /// Each secret is returned as `<secret>`, and saving that value keeps the secret.
    pub fn get_connection_string(&self, name: &str) -> Result<ConnectionString> {
        Ok(redact_secrets(self.load_definitions()?.get_connection(name)?.clone()))
    }

    /// Fails if a task uses the connection string.
    pub fn delete_connection_string(&self, name: &str) -> Result<()> {
        self.change_definitions(|definitions| {
            check_unused(definitions, name)?;
            definitions
                .connections
                .retain(|connection| !is_same_name(&connection.name, name));
            Ok(())
        })
    }

    pub fn test_connection(&self, mut connection: ConnectionString) -> Result<ConnectionTest> {
        let definitions = self.load_definitions()?;
        let stored = definitions.find_connection(&connection.name);
        restore_secrets(&mut connection, stored)?;
        if connection.is_kafka() {
            let id_prefix = &definitions.transactional_id_prefix;
            return Ok(self.registry.get_broker().test_connection(&connection.kafka, id_prefix));
        }
        let service = self.registry.get_service(connection.connection_type)?;
        let test_result = run_on_new_thread(|| {
            self.validate_connection(&connection)
                .map_err(|error| ConnectionError::new(ConnectionFailure::InvalidSettings, error))?;
            service.test_connection(&connection.service)
        });
        Ok(match test_result {
            Ok(finding) => ConnectionTest {
                success: true,
                failure: None,
                error: None,
                log: vec![finding],
            },
            Err(ConnectionError { failure, message }) => ConnectionTest {
                success: false,
                failure: Some(failure),
                error: Some(message),
                log: Vec::new(),
            },
        })
    }

    /// Reads topics as a `read_committed` consumer does.
    pub fn tail(&self, request: &TailRequest) -> Result<Box<dyn Tail>> {
        for topic in &request.topics {
            check_topic(topic).map_err(Error::new_invalid)?;
        }
        let definitions = self.load_definitions()?;
        let connection = definitions.resolve_connection(ConnectionType::Queue, &request.connection_string_name)?;
        Ok(self.registry.get_broker().open_tail(&connection.kafka, request)?)
    }

    fn replace_connection(&self, definitions: &mut Definitions, mut connection: ConnectionString) -> Result<()> {
        let name = connection.name.clone();
        connection.revision = Some(definitions.revision);
        definitions
            .connections
            .retain(|other| !is_same_name(&other.name, &name));
        definitions.connections.push(connection);
        // The new address may be the bucket or the cluster of another task.
        for task in list_dependent_tasks(definitions, &name) {
            check_location_conflicts(definitions, self.get_planner(), task)?;
        }
        Ok(())
    }

    fn validate_connection(&self, connection: &ConnectionString) -> Result<(), Diagnostic> {
        let ConnectionString {
            connection_type,
            kafka,
            service,
            ..
        } = connection;
        if connection.is_kafka() {
            if *service != ServiceSettings::default() {
                return Err(Diagnostic::new_invalid("'Settings' needs a 'Type' other than Queue"));
            }
            return self.registry.get_broker().validate_settings(kafka);
        }
        if *kafka != KafkaSettings::default() {
            let message = format!("a connection string of the type {connection_type} takes only 'Settings'");
            return Err(Diagnostic::new_invalid(message));
        }
        if service.address.contains(['@', '?']) {
            return Err(Diagnostic::new_invalid(
                "credentials belong in the options, not in the address",
            ));
        }
        self.registry.get_service(*connection_type)?.validate_settings(service)
    }
}

fn list_dependent_tasks<'a>(definitions: &'a Definitions, connection_name: &str) -> Vec<&'a Task> {
    let uses_connection = |task: &Task| {
        task.list_connections()
            .iter()
            .any(|(_, name)| is_same_name(name, connection_name))
    };
    definitions
        .tasks
        .iter()
        .map(|task| &task.definition)
        .filter(|task| uses_connection(task))
        .collect()
}

fn check_unused(definitions: &Definitions, connection_name: &str) -> Result<()> {
    match list_dependent_tasks(definitions, connection_name).first() {
        Some(task) => Err(Error::new_invalid(format!(
            "the connection string '{connection_name}' is used by the task '{}'",
            task.get_name()
        ))),
        None => Ok(()),
    }
}
