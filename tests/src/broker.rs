//! An Apache Kafka broker in a child process, on its own ports.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use tempfile::{NamedTempFile, TempDir};

use crate::consumer::{Event, TopicReader};
use crate::process::{Process, find_free_port, get_repository_root};
use crate::wait::{WAIT_TIMEOUT, block_on, wait_until_with_timeout};

const START_TIMEOUT: Duration = Duration::from_secs(180);
const DEFAULT_PROPERTIES: &str = include_str!("../../scripts/lib/kafka.properties");
const PROPERTIES_FILE_NAME: &str = "server.properties";
/// Number of log lines that are shown if the broker fails to start.
const LOG_TAIL_LINE_COUNT: usize = 30;
/// Keeps the producer's queue below librdkafka's limit of 100,000 messages.
const MESSAGES_PER_FLUSH: usize = 50_000;

static CLASSPATH: LazyLock<String> = LazyLock::new(|| {
    let mut command = Command::new(get_repository_root().join("scripts/kafka"));
    let output = command.arg("classpath").stderr(Stdio::inherit()).output().unwrap();
    assert!(
        output.status.success(),
        "'scripts/kafka classpath' failed to install Apache Kafka"
    );
    String::from_utf8(output.stdout).unwrap().trim().into()
});

/// A message for [`Broker::send_messages`].
#[derive(Default)]
pub struct OutgoingMessage {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(&'static str, &'static str)>,
    pub partition: Option<i32>,
    pub timestamp_millis: Option<i64>,
}

impl OutgoingMessage {
    pub fn from_value(value: impl AsRef<[u8]>) -> Self {
        Self {
            value: Some(value.as_ref().into()),
            ..Self::default()
        }
    }

    fn to_record<'a>(&'a self, topic: &'a str) -> BaseRecord<'a, Vec<u8>, Vec<u8>> {
        let mut headers = OwnedHeaders::new();
        for &(key, value) in &self.headers {
            headers = headers.insert(Header {
                key,
                value: Some(value),
            });
        }
        BaseRecord {
            key: self.key.as_ref(),
            payload: self.value.as_ref(),
            partition: self.partition,
            timestamp: self.timestamp_millis,
            headers: Some(headers),
            ..BaseRecord::to(topic)
        }
    }
}

pub struct Broker {
    port: u16,
    process: Option<Process>,
    java_options: Vec<String>,
    directory: TempDir,
}

impl Broker {
    /// JVM options for short tests, in which the optimizing compiler would use most of the CPU time.
    pub const LIGHT_JAVA_OPTIONS: [&str; 3] = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

    /// Returns a broker that creates topics on first use, with three partitions. Tests must not stop it.
    pub fn get_shared() -> &'static Self {
        static BROKER: LazyLock<Broker> = LazyLock::new(|| Broker::start("log.cleaner.backoff.ms=500"));
        &BROKER
    }

    /// Returns a broker that does not create topics on first use. Tests must not stop it.
    pub fn get_shared_without_auto_creation() -> &'static Self {
        static BROKER: LazyLock<Broker> = LazyLock::new(|| Broker::start("auto.create.topics.enable=false"));
        &BROKER
    }

    /// Starts a broker whose `properties` override those of `scripts/kafka`. `@PORT@` and `@CONTROLLER_PORT@` in
    /// `properties` are replaced with the broker's ports.
    pub fn start(properties: &str) -> Self {
        Self::start_with(properties, &Self::LIGHT_JAVA_OPTIONS, &[])
    }

    /// Like [`Broker::start`]. `format_options` are appended to the arguments of `kafka-storage format`.
    pub fn start_with(properties: &str, java_options: &[&str], format_options: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let port = find_free_port();
        let properties = [DEFAULT_PROPERTIES, "num.partitions=3", properties]
            .join("\n")
            .replace("@PORT@", &port.to_string())
            .replace("@CONTROLLER_PORT@", &find_free_port().to_string())
            .replace("@DATA@", directory.path().join("data").to_str().unwrap());
        fs::write(directory.path().join(PROPERTIES_FILE_NAME), properties).unwrap();

        let java_options = java_options.iter().map(ToString::to_string).collect();
        let mut broker = Self {
            port,
            process: None,
            java_options,
            directory,
        };
        let format_arguments = ["format", "-t", "docflume-tests", "-c", PROPERTIES_FILE_NAME];
        broker.run_tool("kafka.tools.StorageTool", &[&format_arguments, format_options].concat());
        broker.restart();
        broker
    }

    /// Kills the broker with `SIGKILL`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Kills the broker if it is running, and starts it on the same ports and data.
    pub fn restart(&mut self) {
        self.kill();
        let log_path = self.directory.path().join("log");
        let mut command = self.build_java_command("kafka.Kafka");
        command.arg(PROPERTIES_FILE_NAME);
        command.stdout(Stdio::null()).stderr(File::create(&log_path).unwrap());
        let process = self.process.insert(Process::spawn(command));
        wait_until_with_timeout(START_TIMEOUT, "Kafka to start", || {
            let log = fs::read_to_string(&log_path).unwrap();
            let log_tail: Vec<_> = log.lines().rev().take(LOG_TAIL_LINE_COUNT).map(String::from).collect();
            assert!(process.is_running(), "Kafka exited during startup: {log_tail:#?}");
            if log.contains("Kafka Server started") {
                Ok(())
            } else {
                Err(log_tail)
            }
        });
    }

    pub fn get_address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn get_port(&self) -> u16 {
        self.port
    }

    pub fn get_process(&self) -> &Process {
        self.process.as_ref().unwrap()
    }

    /// Returns the path of the first log segment of partition 0 of `topic`.
    pub fn get_segment_path(&self, topic: &str) -> PathBuf {
        self.directory.path().join(format!("data/{topic}-0/{:020}.log", 0))
    }

    /// Runs one of Kafka's command-line tools, and returns its standard output.
    pub fn run_tool(&self, main_class: &str, arguments: &[&str]) -> String {
        self.run_tool_with_input(main_class, arguments, "")
    }

    pub fn run_tool_with_input(&self, main_class: &str, arguments: &[&str], input: &str) -> String {
        let mut input_file = NamedTempFile::new().unwrap();
        input_file.write_all(input.as_bytes()).unwrap();
        let mut command = self.build_java_command(main_class);
        let output = command
            .args(arguments)
            .stdin(input_file.reopen().unwrap())
            .output()
            .unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{main_class} failed: {stdout}{stderr}");
        stdout
    }

    fn build_java_command(&self, main_class: &str) -> Command {
        let mut command = Command::new("java");
        command.current_dir(self.directory.path());
        command.args(&self.java_options);
        command.args(["-Dfile.encoding=UTF-8", "-cp", &CLASSPATH, main_class]);
        command
    }

    pub fn build_client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.get_address());
        config
    }

    pub fn create_admin_client(&self) -> AdminClient<DefaultClientContext> {
        self.build_client_config().create().unwrap()
    }

    pub fn create_topic(&self, name: &str, partition_count: i32, settings: &[(&str, &str)]) {
        let mut topic = NewTopic::new(name, partition_count, TopicReplication::Fixed(1));
        topic.config = settings.to_vec();
        let options = AdminOptions::new().operation_timeout(Some(WAIT_TIMEOUT));
        let mut results = block_on(self.create_admin_client().create_topics([&topic], &options)).unwrap();
        results.remove(0).unwrap();
    }

    pub fn delete_topic(&self, name: &str) {
        let mut results = block_on(self.create_admin_client().delete_topics(&[name], &AdminOptions::new())).unwrap();
        results.remove(0).unwrap();
    }

    pub fn send_messages(&self, topic: &str, messages: impl IntoIterator<Item = OutgoingMessage>) {
        let mut config = self.build_client_config();
        let producer: BaseProducer = config.set("enable.idempotence", "true").create().unwrap();
        for (index, message) in messages.into_iter().enumerate() {
            producer.send(message.to_record(topic)).unwrap();
            if (index + 1).is_multiple_of(MESSAGES_PER_FLUSH) {
                producer.flush(WAIT_TIMEOUT).unwrap();
            }
        }
        producer.flush(WAIT_TIMEOUT).unwrap();
    }

    /// Returns the events that a `read_committed` consumer reads from `topic` once its open transactions have ended.
    pub fn read_events(&self, topic: &str) -> Vec<Event> {
        TopicReader::new(self.build_client_config(), topic).read_to_end()
    }

    /// Like [`Broker::read_events`], but first waits until `topic` has at least `min_count` events.
    pub fn wait_for_events(&self, topic: &str, min_count: usize) -> Vec<Event> {
        let mut reader = TopicReader::new(self.build_client_config(), topic);
        let mut events = Vec::new();
        while events.len() < min_count {
            let Some(event) = reader.poll_event(WAIT_TIMEOUT) else {
                panic!(
                    "timed out after reading {} of {min_count} events from topic '{topic}'",
                    events.len()
                );
            };
            events.push(event);
        }
        events.extend(reader.read_to_end());
        events
    }
}
