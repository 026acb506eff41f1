//! The parameters, input and measurements that the connector benchmarks share.

use std::time::Duration;

use docflume_benches::{
    BareProducer, BenchmarkServer, EVENT_HEADERS, KeyedMessage, Orders, PeakMemoryMonitor, measure_rate,
};
use docflume_client::{Database, Task};
use docflume_tests::{Broker, Service};

const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Suspending a destination can cause a few timeouts.
const MAX_DELIVERY_ERROR_COUNT: u64 = 3;
/// The time for which a task runs before its destination is suspended.
const STALL_DELAY: Duration = Duration::from_millis(200);
const STALL_DURATION: Duration = Duration::from_secs(10);

pub struct Context {
    pub broker: Broker,
    pub record_count: usize,
    pub round_count: usize,
}

impl Context {
    /// Creates a topic with three partitions that contains `messages` as CloudEvents, and returns its name.
    pub fn create_input_topic(&self, messages: &[KeyedMessage]) -> String {
        let producer = BareProducer::new(&self.broker, &EVENT_HEADERS);
        producer.measure_backfill(messages);
        producer.topic
    }

    /// Suspends `destination` while `task` has a backlog, and returns the server's peak memory in megabytes until the
    /// task has caught up.
    pub fn measure_memory_with_stall(&self, destination: &Service, task: impl Into<Task>, record_count: usize) -> f64 {
        let server = BenchmarkServer::start(&self.broker);
        let database = server.create_database();
        let memory_monitor = PeakMemoryMonitor::start(server.get_process_id());
        database
            .put_connection_string(destination.build_connection_string())
            .unwrap();
        let task_id = database.add_task(task).unwrap().task_id;
        std::thread::sleep(STALL_DELAY);
        destination.get_process().send_signal(libc::SIGSTOP);
        std::thread::sleep(STALL_DURATION);
        assert!(database.task_status(task_id).unwrap().scripts[0].pending > 0);
        destination.get_process().send_signal(libc::SIGCONT);
        wait_for_records(&database, task_id, record_count);
        memory_monitor.into_peak_megabytes()
    }
}

/// Generates orders that have their ID as the key and in the property `Id`.
pub fn generate_order_messages(order_count: usize) -> Vec<KeyedMessage> {
    let build_message = |(id, json): (String, &String)| {
        let value = json.replacen('{', &format!(r#"{{"Id":"{id}","#), 1);
        KeyedMessage { key: id, value }
    };
    Orders::generate(order_count).iter().map(build_message).collect()
}

/// Returns records per second, from adding `task` until it has delivered `record_count` records. The task is then
/// deleted.
pub fn measure_task(database: &Database, task: impl Into<Task>, record_count: usize) -> f64 {
    let mut task_id = 0;
    let rate = measure_rate(record_count, || {
        task_id = database.add_task(task).unwrap().task_id;
        wait_for_records(database, task_id, record_count);
    });
    database.delete_task(task_id).unwrap();
    rate
}

fn wait_for_records(database: &Database, task_id: u64, record_count: usize) {
    loop {
        let status = database.task_status(task_id).unwrap().scripts.remove(0);
        assert!(
            status.delivery_errors <= MAX_DELIVERY_ERROR_COUNT && status.documents_failed == 0,
            "{status:#?}"
        );
        if status.documents_processed >= record_count as u64 {
            assert_eq!(status.documents_processed, record_count as u64);
            return;
        }
        std::thread::sleep(STATUS_POLL_INTERVAL);
    }
}
