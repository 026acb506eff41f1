//! An embedded database in a temporary directory, with a connection string and a unique topic.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use docflume::{
    ConnectionString, Database, ErrorCode, EtlTask, Health, Operation, Options, ScriptStatus, Task, Transform,
};
use docflume_tests::{Broker, Event, generate_topic_name, wait_until};
use tempfile::TempDir;

/// Publishes the property `N` of each document. [`build_etl_task`] replaces `TOPIC`.
pub const COPY_NUMBER_SCRIPT: &str = "loadToTOPIC({ N: this.N })";

/// An address at which no broker listens, for tests that need no Kafka.
pub const UNREACHABLE_ADDRESS: &str = "127.0.0.1:1";

const DATABASE_NAME: &str = "Shop";

/// Returns the JSON of a document in `Orders` whose property `N` is `number`.
pub fn build_numbered_order(number: u64) -> String {
    format!(r#"{{"N":{number},"@metadata":{{"@collection":"Orders"}}}}"#)
}

/// Returns the property `N` of each event.
pub fn extract_numbers(events: &[Event]) -> Vec<u64> {
    events
        .iter()
        .map(|event| event.parse_json()["N"].as_u64().unwrap())
        .collect()
}

/// Returns the property `N` of each event, in ascending order.
pub fn extract_sorted_numbers(events: &[Event]) -> Vec<u64> {
    let mut numbers = extract_numbers(events);
    numbers.sort();
    numbers
}

/// Builds a task on the connection string `main` that runs `script` on `Orders`, with `TOPIC` replaced by `topic`.
pub fn build_etl_task(topic: &str, script: &str) -> EtlTask {
    EtlTask::new("main").script(Transform::on(["Orders"], script.replace("TOPIC", topic)))
}

fn open_database(root_directory: &Path) -> Database {
    let options = Options {
        file_roots: vec![root_directory.into()],
        ..Options::default()
    };
    Database::open_with(root_directory.join(DATABASE_NAME), options).unwrap()
}

pub struct TestDatabase {
    pub database: Database,
    pub topic: String,
    /// The file root, which contains the database directory and the files directory.
    pub directory: TempDir,
}

impl Deref for TestDatabase {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}

impl TestDatabase {
    /// Creates a database whose connection string `main` refers to the shared broker.
    pub fn new() -> Self {
        Self::with_broker_address(&Broker::get_shared().get_address())
    }

    pub fn with_broker_address(address: &str) -> Self {
        Self::with_connection_string(ConnectionString::kafka("main", address))
    }

    pub fn with_connection_string(connection_string: ConnectionString) -> Self {
        let directory = TempDir::new().unwrap();
        let database = Self {
            database: open_database(directory.path()),
            topic: generate_topic_name("Orders"),
            directory,
        };
        std::fs::create_dir(database.get_files_directory()).unwrap();
        database.put_connection_string(connection_string).unwrap();
        database
    }

    pub fn get_database_directory(&self) -> PathBuf {
        self.directory.path().join(DATABASE_NAME)
    }

    /// Returns a directory that tasks are allowed to read and write.
    pub fn get_files_directory(&self) -> PathBuf {
        self.directory.path().join("files")
    }

    pub fn reopen(&mut self) {
        self.database.close();
        self.database = open_database(self.directory.path());
    }

    /// Calls [`build_etl_task`] with this database's topic.
    pub fn build_etl_task(&self, script: &str) -> EtlTask {
        build_etl_task(&self.topic, script)
    }

    /// Like [`TestDatabase::build_etl_task`], but the task deletes each document that it sends to this database's
    /// topic.
    pub fn build_outbox_task(&self, script: &str) -> EtlTask {
        self.build_etl_task(script).delete_after_push(&self.topic)
    }

    /// Adds `task`, and returns its ID.
    #[track_caller]
    pub fn start_task(&self, task: impl Into<Task>) -> u64 {
        self.add_task(task).unwrap().task_id
    }

    /// Adds the task that [`TestDatabase::build_etl_task`] builds, and returns its ID.
    #[track_caller]
    pub fn start_etl_task(&self, script: &str) -> u64 {
        self.start_task(self.build_etl_task(script))
    }

    /// Writes the document `orders/{number}` for each of `numbers`, in one batch.
    pub fn put_orders(&self, numbers: impl IntoIterator<Item = u64>) {
        let build_put = |number| Operation::put(format!("orders/{number}"), &build_numbered_order(number)).unwrap();
        self.write(numbers.into_iter().map(build_put).collect()).wait().unwrap();
    }

    /// Returns the status of the task's first script.
    #[track_caller]
    pub fn get_script_status(&self, task_id: u64) -> ScriptStatus {
        self.task_status(task_id).unwrap().scripts.remove(0)
    }

    /// Waits until the status of the task's first script satisfies `predicate`, and returns that status.
    #[track_caller]
    pub fn wait_for_status(
        &self,
        task_id: u64,
        description: &str,
        predicate: impl Fn(&ScriptStatus) -> bool,
    ) -> ScriptStatus {
        wait_until(description, || {
            let status = self.get_script_status(task_id);
            if predicate(&status) {
                Ok(status)
            } else {
                Err(Box::new(status))
            }
        })
    }

    /// Waits until the task's first script is running and has no pending documents.
    #[track_caller]
    pub fn wait_until_drained(&self, task_id: u64) -> ScriptStatus {
        self.wait_for_status(task_id, "an empty backlog", |status| {
            status.pending == 0 && matches!(status.health, Health::Healthy | Health::Impaired)
        })
    }

    /// Waits until the task's first script is failing with a message that contains `expected_fragment`, and asserts
    /// that the error has `expected_code`.
    #[track_caller]
    pub fn wait_for_failure(&self, task_id: u64, expected_code: ErrorCode, expected_fragment: &str) -> ScriptStatus {
        let description = format!("a failure whose message contains '{expected_fragment}'");
        let status = self.wait_for_status(task_id, &description, |status| {
            let last_error = status.last_error.as_ref();
            status.health == Health::Failing
                && last_error.is_some_and(|error| error.message.contains(expected_fragment))
        });
        let last_error = status.last_error.as_ref().unwrap();
        assert_eq!(last_error.code, expected_code, "{}", last_error.message);
        status
    }

    /// Waits until the task is drained, and returns the events in this database's topic on the shared broker.
    #[track_caller]
    pub fn read_published_events(&self, task_id: u64) -> Vec<Event> {
        self.wait_until_drained(task_id);
        Broker::get_shared().read_events(&self.topic)
    }
}
