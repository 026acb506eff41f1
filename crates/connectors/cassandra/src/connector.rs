//! The `Cassandra` task type.

use docflume_api::{CassandraTask, Diagnostic, MAIN_SCRIPT_NAME, Task, TaskType};
use docflume_connector::{
    Connector, ConnectorContext, ConnectorError, ConnectorRuntime, Destination, Endpoint, ScriptPlan, ShutdownSignal,
    TombstonePolicy, check_json_output, check_topic_setting, downcast_task,
};

use crate::connection::Connection;
use crate::table::{KCQL_SETTING, KEYSPACE_SETTING, parse_statements};
use crate::writer::Writer;

pub struct CassandraConnector {
    pub runtime: ConnectorRuntime,
}

impl Connector for CassandraConnector {
    fn get_task_type(&self) -> TaskType {
        TaskType::Cassandra
    }

    fn validate_task(&self, task: &mut Task) -> Result<(), Diagnostic> {
        let task = downcast_task::<CassandraTask>(task);
        check_json_output(&task.format)?;
        for statement in parse_statements(task)? {
            check_topic_setting(KCQL_SETTING, &statement.topic)?;
        }
        Ok(())
    }

    fn plan_scripts(&self, task: &Task) -> Vec<ScriptPlan> {
        let task = downcast_task::<CassandraTask>(task);
        // `validate_task` rejects KCQL that does not parse, and so does the destination when it connects.
        let statements = parse_statements(task).unwrap_or_default();
        let tombstone_policy = if task.delete_on_tombstone {
            TombstonePolicy::Forward
        } else {
            TombstonePolicy::Reject {
                enabling_setting: "DeleteOnTombstone",
            }
        };
        vec![ScriptPlan {
            topics: statements.into_iter().map(|statement| statement.topic).collect(),
            tombstone_policy,
            uses_removable_union_tags: true,
            at_least_once_reason: Some("a crash repeats writes, which leaves the same rows"),
            orders_writes_by_timestamp: true,
            error_policy: task.error_policy,
            ..ScriptPlan::new(MAIN_SCRIPT_NAME, Endpoint::Kafka, Endpoint::Connector, &task.format)
        }]
    }

    fn check_access(&self, context: &ConnectorContext) -> Result<Option<String>, ConnectorError> {
        let task = context.get_definition::<CassandraTask>()?;
        if task.keyspace.is_empty() {
            let diagnostic = Diagnostic::new_invalid("the task needs a 'Keyspace'").with_setting(KEYSPACE_SETTING);
            return Err(ConnectorError::Fatal(diagnostic));
        }
        self.runtime.block_on(Connection::open(context))??;
        Ok(Some(format!(
            "Each statement matches its table in '{}'.",
            task.keyspace
        )))
    }

    fn open_destination(
        &self,
        context: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Destination>, ConnectorError> {
        Ok(Box::new(Writer::new(
            context.clone(),
            self.runtime.with_shutdown(shutdown),
        )))
    }
}
