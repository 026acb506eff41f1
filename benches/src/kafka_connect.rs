//! A Kafka Connect worker with exactly-once delivery.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use docflume_tests::{Broker, Process, WAIT_TIMEOUT, find_free_port, get_http_client, get_repository_root, wait_until};
use rdkafka::consumer::{BaseConsumer, Consumer};
use serde_json::Value;
use tempfile::NamedTempFile;

const PARTITION_COUNT: i32 = 3;
const WATERMARK_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct KafkaConnect {
    pub process: Process,
    connectors_url: String,
    _properties_file: NamedTempFile,
}

/// Builds a command that runs `scripts/debezium` and discards its output.
pub fn build_debezium_command(arguments: &[&str]) -> Command {
    let mut command = Command::new(get_repository_root().join("scripts/debezium"));
    command.args(arguments).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

impl KafkaConnect {
    pub fn start(broker: &Broker) -> Self {
        let install_status = build_debezium_command(&["install"])
            .stderr(Stdio::inherit())
            .status()
            .unwrap();
        assert!(
            install_status.success(),
            "'scripts/debezium install' failed: {install_status}"
        );
        let port = find_free_port();
        let storage_properties = ["config", "offset", "status"]
            .map(|kind| format!("{kind}.storage.topic=connect-{kind}\n{kind}.storage.replication.factor=1"));
        let properties = format!(
            "bootstrap.servers={}
            listeners=http://127.0.0.1:{port}
            group.id=connect
            {}
            exactly.once.source.support=enabled
            plugin.discovery=service_load
            key.converter=org.apache.kafka.connect.json.JsonConverter
            key.converter.schemas.enable=false
            value.converter=org.apache.kafka.connect.json.JsonConverter
            value.converter.schemas.enable=false",
            broker.get_address(),
            storage_properties.join("\n"),
        );
        let properties_file = NamedTempFile::new().unwrap();
        std::fs::write(&properties_file, properties).unwrap();
        Self {
            process: Process::spawn(build_debezium_command(&[
                "connect",
                properties_file.path().to_str().unwrap(),
            ])),
            connectors_url: format!("http://127.0.0.1:{port}/connectors"),
            _properties_file: properties_file,
        }
    }

    pub fn create_connector(&self, name: &str, config: &Value) {
        let url = format!("{}/{name}/config", self.connectors_url);
        wait_until("Kafka Connect to accept the connector", || {
            get_http_client().put(&url).json(config).send()?.error_for_status()
        });
    }

    pub fn delete_connector(&self, name: &str) {
        get_http_client()
            .delete(format!("{}/{name}", self.connectors_url))
            .send()
            .unwrap();
    }
}

/// Waits until `topic`, which has three partitions, contains `message_count` messages, and returns messages per second.
/// The clock starts at the first commit, which excludes the connector's startup time.
pub fn measure_topic_growth_rate(broker: &Broker, topic: &str, message_count: usize) -> f64 {
    let consumer: BaseConsumer = broker.build_client_config().create().unwrap();
    let initial_count = wait_for_offset_sum(&consumer, topic, 1);
    let start_time = Instant::now();
    wait_for_offset_sum(&consumer, topic, message_count);
    (message_count - initial_count) as f64 / start_time.elapsed().as_secs_f64()
}

/// Waits until the end offsets of the partitions add up to at least `min_sum`, and returns their sum.
fn wait_for_offset_sum(consumer: &BaseConsumer, topic: &str, min_sum: usize) -> usize {
    loop {
        let mut offset_sum = 0;
        for partition in 0..PARTITION_COUNT {
            let (_, end_offset) = consumer.fetch_watermarks(topic, partition, WAIT_TIMEOUT).unwrap();
            offset_sum += end_offset as usize;
        }
        if offset_sum >= min_sum {
            return offset_sum;
        }
        std::thread::sleep(WATERMARK_POLL_INTERVAL);
    }
}
