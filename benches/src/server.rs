//! A Docflume server with default settings, in temporary directories.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use docflume_client::{ConnectionString, Database, EtlTask, Health, Results, Transform};
use docflume_tests::{Broker, Server, find_free_port, generate_topic_name, get_binary_path};
use serde::Deserialize;
use tempfile::TempDir;

use crate::load::measure_bulk_insert;
use crate::measurements::measure_rate;
use crate::orders::Orders;

const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The members of a task's status that every release has, so that an older build can serve as a baseline.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TaskProgress {
    task_id: u64,
    health: Health,
    scripts: Vec<ScriptProgress>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ScriptProgress {
    pending: u64,
}

pub struct BenchmarkServer<'a> {
    pub server: Server,
    pub data_directory: TempDir,
    file_root: TempDir,
    binary_path: PathBuf,
    port: u16,
    broker: &'a Broker,
}

impl<'a> BenchmarkServer<'a> {
    pub fn start(broker: &'a Broker) -> Self {
        Self::start_binary(broker, get_binary_path())
    }

    pub fn start_binary(broker: &'a Broker, binary_path: PathBuf) -> Self {
        let data_directory = TempDir::new().unwrap();
        let file_root = TempDir::new().unwrap();
        let port = find_free_port();
        Self {
            server: start_server(&binary_path, port, data_directory.path(), file_root.path()),
            data_directory,
            file_root,
            binary_path,
            port,
            broker,
        }
    }

    /// Kills the server if it is running, and starts it on the same port and data.
    pub fn restart(&mut self) {
        self.server.process.kill();
        self.server = start_server(
            &self.binary_path,
            self.port,
            self.data_directory.path(),
            self.file_root.path(),
        );
    }

    pub fn get_process_id(&self) -> u32 {
        self.server.process.child.id()
    }

    /// Creates a directory that tasks are allowed to use.
    pub fn create_task_directory(&self) -> TempDir {
        TempDir::new_in(&self.file_root).unwrap()
    }

    /// Creates a database whose connection string `main` refers to the broker.
    pub fn create_database(&self) -> Database {
        let database = self.server.create_database(&generate_topic_name("Shop"));
        database
            .put_connection_string(ConnectionString::kafka("main", self.broker.get_address()))
            .unwrap();
        database
    }

    pub fn delete_database(&self, database: &Database) {
        self.server
            .create_client()
            .delete_database(database.get_name(), true)
            .unwrap();
    }

    pub fn get_database_url(&self, database: &Database) -> String {
        format!("{}/databases/{}", self.server.url, database.get_name())
    }

    /// Creates a topic, and returns a task with `script_count` copies of `script` and the topic's name. The copies
    /// publish to that topic instead of `Orders`.
    pub fn prepare_etl_task(&self, script: &str, script_count: usize) -> (EtlTask, String) {
        let topic = generate_topic_name("Orders");
        self.broker
            .create_topic(&topic, 3, &[("max.message.bytes", "20000000")]);
        let transform = Transform::on(["Orders"], script.replace("loadToOrders", &format!("loadTo{topic}")));
        let task = EtlTask {
            transforms: vec![transform; script_count],
            ..EtlTask::new("main")
        };
        (task, topic)
    }

    /// Waits until Kafka has committed all of the task's messages. Panics if the task reports an error.
    pub fn wait_until_drained(&self, database: &Database, task_id: u64) {
        let status_path = format!("/databases/{}/etl/status", database.get_name());
        loop {
            let (_, status_json) = self.server.send_request("GET", &status_path, "");
            let tasks: Results<TaskProgress> = serde_json::from_str(&status_json).unwrap();
            let task = tasks.results.iter().find(|task| task.task_id == task_id).unwrap();
            assert!(
                !matches!(task.health, Health::Impaired | Health::Failing | Health::Stopped),
                "{status_json}"
            );
            if task.health == Health::Healthy && task.scripts.iter().all(|script| script.pending == 0) {
                return;
            }
            std::thread::sleep(STATUS_POLL_INTERVAL);
        }
    }

    /// Returns documents per second, from adding `task` to its last commit. The task is then deleted.
    pub fn measure_backfill(&self, database: &Database, task: EtlTask, document_count: usize) -> f64 {
        let mut task_id = 0;
        let rate = measure_rate(document_count, || {
            task_id = database.add_task(task).unwrap().task_id;
            self.wait_until_drained(database, task_id);
        });
        database.delete_task(task_id).unwrap();
        rate
    }

    /// Inserts `order_count` orders, with one request for each repetition of `orders`. Returns documents per second.
    pub fn measure_chunked_bulk_insert(&self, database: &Database, orders: &Orders, order_count: usize) -> f64 {
        let database_url = self.get_database_url(database);
        let chunk_size = orders.documents.len();
        let mut total_seconds = 0.0;
        for first_index in (0..order_count).step_by(chunk_size) {
            let indexes = first_index..order_count.min(first_index + chunk_size);
            total_seconds += indexes.len() as f64 / measure_bulk_insert(&database_url, orders.iter_range(indexes));
        }
        order_count as f64 / total_seconds
    }
}

pub fn count_documents(database: &Database) -> usize {
    database.get_collection_stats().unwrap().count_of_documents as usize
}

fn start_server(binary_path: &Path, port: u16, data_directory: &Path, file_root: &Path) -> Server {
    let listen_address = format!("127.0.0.1:{port}");
    let arguments = ["--listen", &listen_address, "--file-root", file_root.to_str().unwrap()];
    Server::start_with_launcher(Command::new(binary_path), data_directory, &arguments)
}
