//! A blocking Cassandra client, with which tests create tables and read rows.

use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use serde_json::Value;

use crate::names::generate_topic_name;
use crate::services::Service;
use crate::wait::{block_on, wait_until};

/// A keyspace that no other test uses.
pub struct Keyspace {
    pub name: String,
    pub session: Session,
}

impl Keyspace {
    /// Creates the keyspace and its tables. A table definition has the form `orders (id int PRIMARY KEY)`.
    pub fn create(cassandra: &Service, table_definitions: &[&str]) -> Self {
        let builder = SessionBuilder::new().known_node(format!("127.0.0.1:{}", cassandra.port));
        Self::create_with(builder, table_definitions)
    }

    pub fn create_with(builder: SessionBuilder, table_definitions: &[&str]) -> Self {
        let builder = builder.fetch_schema_metadata(false).auto_await_schema_agreement(false);
        let session = wait_until("a Cassandra session", || block_on(builder.build()).map_err(Box::new));
        let keyspace = Self {
            name: generate_topic_name("k"),
            session,
        };
        keyspace.execute_statement(
            "CREATE KEYSPACE IF NOT EXISTS KS WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
        );
        for definition in table_definitions {
            keyspace.execute_statement(&format!("CREATE TABLE IF NOT EXISTS KS.{definition}"));
        }
        keyspace
    }

    /// Executes `statement`, with `KS` replaced by the keyspace's name, and retries it until it succeeds. Returns the
    /// sorted rows of a `SELECT JSON`.
    pub fn execute_statement(&self, statement: &str) -> Vec<String> {
        let statement = statement.replace("KS", &self.name);
        let result = wait_until(&statement, || {
            block_on(self.session.query_unpaged(statement.as_str(), ())).map_err(Box::new)
        });
        let Ok(result) = result.into_rows_result() else {
            return Vec::new();
        };
        let mut rows: Vec<_> = result.rows::<(String,)>().unwrap().map(|row| row.unwrap().0).collect();
        rows.sort();
        rows
    }

    pub fn read_rows(&self, table: &str) -> Vec<Value> {
        let rows = self.execute_statement(&format!("SELECT JSON * FROM KS.{table}"));
        rows.iter().map(|row| serde_json::from_str(row).unwrap()).collect()
    }
}
