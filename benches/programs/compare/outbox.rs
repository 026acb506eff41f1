//! A database whose task publishes each order, and then deletes it.

use docflume_benches::{BenchmarkServer, WHOLE_DOCUMENT_SCRIPT, count_documents};
use docflume_client::Database;
use docflume_tests::wait_until;

pub struct Outbox<'a> {
    pub database: Database,
    pub topic: String,
    server: &'a BenchmarkServer<'a>,
    task_id: u64,
}

impl<'a> Outbox<'a> {
    /// Returns once the task has connected.
    pub fn start(server: &'a BenchmarkServer) -> Self {
        let database = server.create_database();
        let (task, topic) = server.prepare_etl_task(WHOLE_DOCUMENT_SCRIPT, 1);
        let task_id = database.add_task(task.delete_after_push(&topic)).unwrap().task_id;
        server.wait_until_drained(&database, task_id);
        Self {
            database,
            topic,
            server,
            task_id,
        }
    }

    pub fn wait_until_empty(&self) {
        self.server.wait_until_drained(&self.database, self.task_id);
        wait_until("the outbox to be empty", || match count_documents(&self.database) {
            0 => Ok(()),
            document_count => Err(document_count),
        });
    }
}
