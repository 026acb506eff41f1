//! The task type that writes Kafka's messages to Cassandra.

use super::definition::{TaskDefinition, define_task};
use crate::choice::choice;
use crate::connection::ConnectionType;

define_task! {
    /// Writes Kafka's messages to Cassandra tables.
    #[serde(deny_unknown_fields)]
    CassandraTask {
        /// The name of a `Cassandra` connection string.
        cassandra: String,
        keyspace: String,
        /// Statements such as `INSERT INTO orders SELECT * FROM orders-topic`, separated by `;`.
        kcql: String,
        consistency: Consistency,
        error_policy: ErrorPolicy,
        /// If true, a message with a null value deletes the row that its key identifies. Otherwise it is a bad record.
        delete_on_tombstone: bool,
        /// If true, a column that is absent from a message keeps its value. Otherwise it is set to null.
        keep_absent_columns: bool,
    }
}

impl TaskDefinition for CassandraTask {
    const DEFAULT_NAME_PREFIX: &str = "Cassandra from";
    const READS_KAFKA: bool = true;

    fn get_service_connection(&self) -> Option<(ConnectionType, &str)> {
        Some((ConnectionType::Cassandra, &self.cassandra))
    }
}

choice! {
    Consistency {
        Any,
        One,
        Two,
        Three,
        Quorum,
        All,
        LocalOne,
        #[default]
        LocalQuorum,
        EachQuorum,
    }
}

choice! {
    /// How a task handles a bad record. An outage is always retried.
    ErrorPolicy {
        /// The record is parked, and later records are delivered.
        #[default]
        Park,
        /// The record is retried until it is delivered, and later records wait.
        Retry,
        /// The task stops before the record.
        Stop,
    }
}
