//! Reports the status, the ACLs and the access of saved tasks.

use std::sync::Arc;

use docflume_api::{Acls, AclsRequest, ConnectionType, Health, ScriptStatus, TaskState, TaskStatus, TaskTest};
use docflume_connector::ConnectorContext;
use docflume_pipeline::{Job, describe_awaited_topics};
use docflume_store::Snapshot;

use crate::database::Database;
use crate::definitions::StoredTask;
use crate::error::Result;
use crate::thread::run_on_new_thread;
use crate::warnings::find_unmatched_names;

impl Database {
    pub fn task_status(&self, id: u64) -> Result<TaskStatus> {
        self.build_task_status(self.load_definitions()?.get_task(id)?, &self.store.take_snapshot()?)
    }

    pub fn list_task_statuses(&self) -> Result<Vec<TaskStatus>> {
        let definitions = self.load_definitions()?;
        let snapshot = self.store.take_snapshot()?;
        definitions
            .tasks
            .iter()
            .map(|task| self.build_task_status(task, &snapshot))
            .collect()
    }

    /// Returns the Kafka ACLs that the task `id` requires, with the commands that grant them.
    pub fn get_task_acls(&self, id: u64, request: &AclsRequest) -> Result<Acls> {
        let definitions = self.load_definitions()?;
        let contexts = self.resolve_contexts(definitions.get_task(id)?)?;
        Ok(self
            .registry
            .get_broker()
            .describe_acls(&contexts, &definitions.transactional_id_prefix, request)?)
    }

    /// Checks the connections, topics and grants of the task `id`. It publishes nothing, and does not interrupt the
    /// task.
    pub fn test_task(&self, id: u64) -> Result<TaskTest> {
        let definitions = self.load_definitions()?;
        let task = definitions.get_task(id)?;
        let contexts = self.resolve_contexts(task)?;
        let mut test = self.registry.get_broker().test_task(&contexts);
        if let Some(context) = contexts.first() {
            self.test_services(context, &mut test)?;
        }
        let snapshot = self.store.take_snapshot()?;
        // Some errors, such as a schema that the registry rejects, occur only in a real delivery.
        for script in self.build_task_status(task, &snapshot)?.scripts {
            if let (Health::Stopped, Some(error)) = (script.health, script.last_error) {
                test.problems.push(format!("it has stopped: {}", error.message));
            }
        }
        for script in &task.scripts {
            let diagnostics = describe_awaited_topics(&snapshot, script.cursor_id)?;
            test.problems
                .extend(diagnostics.into_iter().map(|diagnostic| diagnostic.message));
        }
        test.warnings = find_unmatched_names(&self.list_jobs(task), &snapshot.list_collections()?)?;
        test.warnings.extend(task.list_warnings());
        test.success &= test.problems.is_empty();
        Ok(test)
    }

    /// Adds the results for the connector's service and for the schema registry to `test`.
    fn test_services(&self, context: &ConnectorContext, test: &mut TaskTest) -> Result<()> {
        match self.check_access(context) {
            Ok(finding) => test.connection.log.extend(finding),
            Err(error) => test.problems.push(error.to_string()),
        }
        if let Some(settings) = &context.registry_settings {
            let service = self.registry.get_service(ConnectionType::SchemaRegistry)?;
            match run_on_new_thread(|| service.test_connection(settings)) {
                Ok(finding) => test.connection.log.push(finding),
                Err(error) => test.problems.push(error.message),
            }
        }
        Ok(())
    }

    fn list_jobs(&self, task: &StoredTask) -> Vec<Arc<Job>> {
        task.scripts
            .iter()
            .filter_map(|script| self.scheduler.find_job(script.cursor_id))
            .collect()
    }

    fn resolve_contexts(&self, task: &StoredTask) -> Result<Vec<ConnectorContext>> {
        // Without its connector, the task has only placeholder plans.
        self.registry.get_connector(task.definition.get_type())?;
        self.list_jobs(task)
            .iter()
            .map(|job| Ok(job.resolve_context()?))
            .collect()
    }

    fn build_task_status(&self, task: &StoredTask, snapshot: &Snapshot) -> Result<TaskStatus> {
        let mut scripts = Vec::new();
        for job in self.list_jobs(task) {
            scripts.push(job.get_status(snapshot)?);
        }
        Ok(TaskStatus {
            task_id: task.definition.get_id(),
            revision: task.revision,
            task_type: task.definition.get_type(),
            name: task.definition.get_name().into(),
            connection_string_name: task.definition.get_connection_string_name().into(),
            state: get_task_state(task, &scripts),
            health: scripts
                .iter()
                .map(|script| script.health)
                .max()
                .unwrap_or(Health::Connecting),
            scripts,
            retention: self.read_retention(snapshot)?,
        })
    }
}

fn get_task_state(task: &StoredTask, scripts: &[ScriptStatus]) -> TaskState {
    let disabled_count = scripts
        .iter()
        .filter(|script| script.health == Health::Disabled)
        .count();
    if task.definition.is_disabled() {
        TaskState::Disabled
    } else if disabled_count == 0 {
        TaskState::Enabled
    } else if disabled_count == scripts.len() {
        TaskState::Disabled
    } else {
        TaskState::PartiallyEnabled
    }
}
