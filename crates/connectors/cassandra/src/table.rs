//! Prepares the CQL statements for the tables of a task.

use std::sync::Arc;
use std::time::Duration;

use docflume_api::{CassandraTask, Consistency, Diagnostic};
use docflume_connector::{ConnectorContext, ConnectorError};
use scylla::client::session::Session;
use scylla::errors::{DbError, PrepareError, RequestAttemptError};
use scylla::policies::load_balancing::{DefaultPolicy, LoadBalancingPolicy};
use scylla::statement::Consistency as CqlConsistency;
use scylla::statement::prepared::PreparedStatement;

use crate::cql::{build_key_condition, quote_identifier};
use crate::datacenter::choose_datacenter;
use crate::kcql::{KcqlError, Statement, parse_kcql};
use crate::lists::build_reinsert_statement;
use crate::mapping::TableMapping;
use crate::session::{convert_driver_error, list_keyspace_spellings};
use crate::values::CqlJsonEncoder;

pub const KCQL_SETTING: &str = "Kcql";
pub const KEYSPACE_SETTING: &str = "Keyspace";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Table {
    pub mapping: TableMapping,
    pub insert: PreparedStatement,
    /// Replaces `insert` for a write timestamp that may have been used before. `None` if `insert` is idempotent.
    pub reinsert: Option<PreparedStatement>,
    /// `None` without `DeleteOnTombstone`.
    pub delete: Option<PreparedStatement>,
}

pub fn parse_statements(task: &CassandraTask) -> Result<Vec<Statement>, Diagnostic> {
    parse_kcql(&task.kcql).map_err(|error| match error {
        KcqlError::Syntax { line, .. } => build_kcql_error(error).with_line(line),
        _ => build_kcql_error(error),
    })
}

/// Returns one table for each KCQL statement, or [`ConnectorError::Fatal`] if the task does not match the cluster.
pub async fn prepare_tables(session: &Session, context: &ConnectorContext) -> Result<Vec<Table>, ConnectorError> {
    let task = context.get_definition::<CassandraTask>()?;
    let cluster = session.get_cluster_state();
    let keyspace_entry = list_keyspace_spellings(&task.keyspace)
        .into_iter()
        .find_map(|name| Some((cluster.get_keyspace(&name)?, name)));
    let Some((keyspace, keyspace_name)) = keyspace_entry else {
        let message = format!("Cassandra has no keyspace '{}'", task.keyspace);
        return Err(ConnectorError::Fatal(
            Diagnostic::new_invalid(message).with_setting(KEYSPACE_SETTING),
        ));
    };
    let datacenter = choose_datacenter(&cluster, context.get_service_settings()?, task.consistency)
        .await
        .map_err(ConnectorError::Fatal)?;
    let load_balancing_policy = datacenter.map(|name| DefaultPolicy::builder().prefer_datacenter(name).build());
    let preparer = StatementPreparer {
        session,
        task,
        load_balancing_policy,
    };
    let encoder = CqlJsonEncoder {
        input_format: context.plan.input_format,
    };
    let mut tables = Vec::new();
    for statement in parse_statements(task).map_err(ConnectorError::Fatal)? {
        let mapping = TableMapping::new(statement, &keyspace_name, keyspace, encoder)
            .map_err(|error| ConnectorError::Fatal(build_kcql_error(error)))?;
        tables.push(preparer.prepare_table(&keyspace_name, mapping).await?);
    }
    Ok(tables)
}

fn build_kcql_error(message: impl ToString) -> Diagnostic {
    Diagnostic::new_invalid(message).with_setting(KCQL_SETTING)
}

struct StatementPreparer<'a> {
    session: &'a Session,
    task: &'a CassandraTask,
    load_balancing_policy: Option<Arc<dyn LoadBalancingPolicy>>,
}

impl StatementPreparer<'_> {
    async fn prepare_table(&self, keyspace_name: &str, mapping: TableMapping) -> Result<Table, ConnectorError> {
        let qualified_name = format!(
            "{}.{}",
            quote_identifier(keyspace_name),
            quote_identifier(&mapping.table_name)
        );
        let absent_value = if self.task.keep_absent_columns { "UNSET" } else { "NULL" };
        let insert_text =
            format!("INSERT INTO {qualified_name} JSON ? DEFAULT {absent_value} USING TIMESTAMP ? AND TTL ?");
        let mut insert = self.prepare_statement(&insert_text).await?;
        // The driver retries only idempotent statements.
        insert.set_is_idempotent(mapping.list_columns.is_empty());

        let mut reinsert = None;
        if !mapping.list_columns.is_empty() {
            let text = build_reinsert_statement(&qualified_name, &mapping.list_columns, &insert_text);
            let mut statement = self.prepare_statement(&text).await?;
            // The statement reads the lists, and an earlier attempt may have reached any single replica.
            statement.set_consistency(CqlConsistency::All);
            reinsert = Some(statement);
        }

        let mut delete = None;
        if self.task.delete_on_tombstone {
            let text = format!(
                "DELETE FROM {qualified_name} USING TIMESTAMP ? WHERE {}",
                build_key_condition(&mapping.primary_key)
            );
            let mut statement = self.prepare_statement(&text).await?;
            statement.set_is_idempotent(true);
            delete = Some(statement);
        }
        Ok(Table {
            mapping,
            insert,
            reinsert,
            delete,
        })
    }

    async fn prepare_statement(&self, text: &str) -> Result<PreparedStatement, ConnectorError> {
        let mut statement = self.session.prepare(text).await.map_err(|error| match error {
            PrepareError::AllAttemptsFailed {
                first_attempt: RequestAttemptError::DbError(DbError::Invalid, message),
            } => ConnectorError::Fatal(build_kcql_error(format!("Cassandra rejects the statement: {message}"))),
            _ => convert_driver_error(&error),
        })?;
        statement.set_request_timeout(Some(REQUEST_TIMEOUT));
        statement.set_load_balancing_policy(self.load_balancing_policy.clone());
        statement.set_consistency(to_driver_consistency(self.task.consistency));
        Ok(statement)
    }
}

fn to_driver_consistency(consistency: Consistency) -> CqlConsistency {
    match consistency {
        Consistency::Any => CqlConsistency::Any,
        Consistency::One => CqlConsistency::One,
        Consistency::Two => CqlConsistency::Two,
        Consistency::Three => CqlConsistency::Three,
        Consistency::Quorum => CqlConsistency::Quorum,
        Consistency::All => CqlConsistency::All,
        Consistency::LocalOne => CqlConsistency::LocalOne,
        Consistency::LocalQuorum => CqlConsistency::LocalQuorum,
        Consistency::EachQuorum => CqlConsistency::EachQuorum,
    }
}
