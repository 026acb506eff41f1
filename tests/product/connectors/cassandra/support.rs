//! Setup code that the Cassandra tests share.

use docflume::CassandraTask;
use docflume_tests::{CASSANDRA, Keyspace};

use crate::test_database::TestDatabase;

pub const SELECT_ALL_KCQL: &str = "INSERT INTO t SELECT * FROM TOPIC";

/// Replaces `TOPIC` in `kcql` with the topic of `database`.
pub fn build_cassandra_task(database: &TestDatabase, keyspace: &Keyspace, kcql: &str) -> CassandraTask {
    CassandraTask {
        cassandra: "other".into(),
        keyspace: keyspace.name.clone(),
        kcql: kcql.replace("TOPIC", &database.topic),
        ..CassandraTask::new("main")
    }
}

/// Returns a database with a single-partition topic, and a new keyspace on the shared node.
pub fn create_database_and_keyspace(table_definitions: &[&str]) -> (TestDatabase, Keyspace) {
    let database = TestDatabase::with_service(&CASSANDRA).with_single_partition();
    (database, Keyspace::create(&CASSANDRA, table_definitions))
}
