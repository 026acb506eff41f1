//! The input that every system receives, and the verification of its output.

use std::collections::HashSet;

use docflume_benches::{Measurements, Orders, measure_single_writes, read_thread_cpu_seconds};
use docflume_tests::{Broker, TopicReader, WAIT_TIMEOUT, assert_order_total, get_http_client};
use serde_json::Value;

pub const LATENCY_WRITER_COUNT: usize = 8;
const MAX_LATENCY_WRITE_COUNT: usize = 9000;
const MAX_SINGLE_WRITE_COUNT: usize = 200_000;
const MICROS_PER_SECOND: f64 = 1e6;

/// Asserts that `message` is the correct output for the order with this `id` and `order_json`.
pub type MessageCheck = fn(id: &str, order_json: &str, message: &str);

pub struct Context {
    pub broker: Broker,
    pub orders: Orders,
    pub round_count: usize,
}

impl Context {
    pub fn get_order_count(&self) -> usize {
        self.orders.documents.len()
    }

    pub fn get_single_write_count(&self) -> usize {
        MAX_SINGLE_WRITE_COUNT.min(self.get_order_count())
    }

    pub fn get_latency_write_count(&self) -> usize {
        MAX_LATENCY_WRITE_COUNT.min(self.get_order_count())
    }

    /// Writes to an empty database. The CPU time of the load generator is recorded too, since the server competes with
    /// it for the cores.
    pub fn benchmark_single_writes(&self, system_name: &str, database_url: &str, measurements: &mut Measurements) {
        let write_count = self.get_single_write_count();
        let initial_cpu_seconds = read_thread_cpu_seconds();
        let rate = measure_single_writes(database_url, &self.orders, 0..write_count);
        let cpu_micros = (read_thread_cpu_seconds() - initial_cpu_seconds) * MICROS_PER_SECOND;
        measurements.add_sample(&format!("{system_name}: single writes (/s)"), rate);
        measurements.add_sample(
            &format!("{system_name}: load generator, for one write (CPU µs)"),
            cpu_micros / write_count as f64,
        );
        let request = get_http_client().get(format!("{database_url}/collections/stats"));
        let statistics: Value = request.send().unwrap().json().unwrap();
        assert_eq!(statistics["CountOfDocuments"], write_count);
    }

    pub fn open_reader(&self, topic: &str) -> TopicReader {
        TopicReader::new(self.broker.build_client_config(), topic)
    }

    /// Asserts that `topic` has exactly one correct message for each of `order_count` orders, and then deletes it.
    pub fn verify_and_delete_topic(&self, topic: &str, order_count: usize, check_message: MessageCheck) {
        let mut reader = self.open_reader(topic);
        let mut ids = HashSet::new();
        while ids.len() < order_count {
            let event = reader
                .poll_event(WAIT_TIMEOUT)
                .expect("timed out waiting for a message");
            check_message(&event.key, self.orders.get_json(&event.key), &event.value.unwrap());
            assert!(ids.insert(event.key), "topic '{topic}' contains a duplicate");
        }
        assert_eq!(reader.read_to_end(), []);
        self.broker.delete_topic(topic);
    }
}

pub fn check_order_total(id: &str, order_json: &str, message: &str) {
    assert_order_total(id, order_json, &serde_json::from_str(message).unwrap());
}

pub fn check_whole_document(_id: &str, order_json: &str, message: &str) {
    assert_eq!(order_json, message);
}
