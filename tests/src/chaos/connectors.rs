//! A workload for the five task types that do not read documents.
//!
//! ```text
//! files, rotated ──▶ Lines ──▶ documents that count and sum
//!                        └───▶ objects
//! Kinesis, resharded ──▶ Shards ──▶ Cassandra
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use docflume_client::{CassandraTask, Database, FilesTask, KinesisTask, ObjectStorageTask, SinkScript, SinkTask, Task};
use fastrand::Rng;
use serde_json::{Value, json};

use super::checker::{Coverage, Expectation};
use super::deployment::{Deployment, Principal};
use super::history::{DocumentStates, History, Mutation, Write};
use super::message::ObservedMessage;
use super::report::Report;
use super::violations::{ViolationKind, Violations};
use super::workload::Workload;
use crate::bucket::Bucket;
use crate::consumer::Event;
use crate::keyspace::Keyspace;
use crate::services::{Service, ServiceKind};

const KEY_COUNT: u64 = 7;
/// The names of these topics have the prefix that the restricted principal may write to.
const LINES_TOPIC: &str = "RestrictedLines";
const SHARDS_TOPIC: &str = "RestrictedShards";
const STREAM_NAME: &str = "s";
/// The log file is rotated once in this many lines, on average.
const LINES_PER_ROTATION: u8 = 100;
/// The midpoint of Kinesis's 128-bit hash key range.
const SPLIT_HASH_KEY: u128 = 1 << 127;
/// Long enough for an upload to start, which is then in flight during the next fault and completes after it.
const UPLOAD_START_DELAY: Duration = Duration::from_millis(300);
const TOTALS_SCRIPT: &str = "const id = 'totals/' + this.K, total = load(id) ?? { Count: 0, Sum: 0 };
    total.Count++;
    total.Sum += this.V;
    put(id, total);";

/// Writes the values 1, 2, 3... to a log file and to a stream, as `{"K": value % KEY_COUNT, "V": value}`.
pub struct ConnectorWorkload {
    log_directory: PathBuf,
    kinesis: Service,
    cassandra: Mutex<Service>,
    s3: Service,
    keyspace: Keyspace,
    bucket: Bucket,
    /// The lock also excludes writes while the stream is being resharded.
    input_state: Mutex<InputState>,
    last_verified_value: u64,
    verified_record_count: usize,
}

#[derive(Default)]
struct InputState {
    last_value: u64,
    last_shard_number: u64,
}

impl ConnectorWorkload {
    pub fn start(deployment: &Deployment) -> Self {
        let Deployment { broker, database, .. } = deployment;
        let kinesis = Service::start(ServiceKind::Kinesis);
        let cassandra = Service::start(ServiceKind::Cassandra);
        let s3 = Service::start(ServiceKind::S3);
        let tables = ["every (v int PRIMARY KEY)", "latest (k int PRIMARY KEY, v int)"];
        let keyspace = Keyspace::create(&cassandra, &tables);
        let bucket = Bucket::open(&s3);
        kinesis.change_stream("CreateStream", json!({ "StreamName": STREAM_NAME, "ShardCount": 1 }));
        broker.create_topic(LINES_TOPIC, 1, &[]);
        broker.create_topic(SHARDS_TOPIC, 3, &[]);
        for (name, service) in [("kinesis", &kinesis), ("cassandra", &cassandra), ("s3", &s3)] {
            let mut connection_string = service.build_connection_string();
            connection_string.name = name.into();
            database.put_connection_string(connection_string).unwrap();
        }
        let workload = Self {
            log_directory: deployment.file_root.path().into(),
            kinesis,
            cassandra: Mutex::new(cassandra),
            s3,
            keyspace,
            bucket,
            input_state: Mutex::default(),
            last_verified_value: 0,
            verified_record_count: 0,
        };
        for task in workload.build_tasks() {
            database.add_task(task).unwrap();
        }
        workload
    }

    fn build_tasks(&self) -> [Task; 5] {
        let producer_connection = Principal::Restricted.get_name();
        let consumer_connection = Principal::Unrestricted.get_name();
        let files = FilesTask {
            directory: self.log_directory.display().to_string(),
            topic: LINES_TOPIC.into(),
            ..FilesTask::new(producer_connection)
        };
        let kinesis = KinesisTask {
            kinesis: "kinesis".into(),
            stream: STREAM_NAME.into(),
            topic: SHARDS_TOPIC.into(),
            ..KinesisTask::new(producer_connection)
        };
        let sink = SinkTask::new(consumer_connection).script(SinkScript::on([LINES_TOPIC], TOTALS_SCRIPT));
        let cassandra = CassandraTask {
            cassandra: "cassandra".into(),
            keyspace: self.keyspace.name.clone(),
            kcql: format!(
                "INSERT INTO every SELECT V FROM {SHARDS_TOPIC}; INSERT INTO latest SELECT * FROM {SHARDS_TOPIC}"
            ),
            ..CassandraTask::new(consumer_connection)
        };
        let objects = ObjectStorageTask {
            storage: Some("s3".into()),
            directory: self.bucket.get_directory(),
            topics: vec![LINES_TOPIC.into(), SHARDS_TOPIC.into()],
            flush_records: 13,
            flush_seconds: 1,
            ..ObjectStorageTask::new(consumer_connection)
        };
        [
            files.into(),
            kinesis.into(),
            sink.into(),
            cassandra.into(),
            objects.into(),
        ]
    }

    /// Alternately splits the only open shard and merges its two children. Each cycle creates three shards.
    fn reshard_stream(&self) {
        let mut state = self.input_state.lock().unwrap();
        let format_shard_id = |number: u64| format!("shardId-{number:012}");
        let last_shard_id = format_shard_id(state.last_shard_number);
        if state.last_shard_number.is_multiple_of(3) {
            let request = json!({
                "StreamName": STREAM_NAME,
                "ShardToSplit": last_shard_id,
                "NewStartingHashKey": SPLIT_HASH_KEY.to_string(),
            });
            self.kinesis.change_stream("SplitShard", request);
            state.last_shard_number += 2;
        } else {
            let request = json!({
                "StreamName": STREAM_NAME,
                "ShardToMerge": format_shard_id(state.last_shard_number - 1),
                "AdjacentShardToMerge": last_shard_id,
            });
            self.kinesis.change_stream("MergeShards", request);
            state.last_shard_number += 1;
        }
    }
}

impl Workload for ConnectorWorkload {
    /// Appends each line in two writes, so that the task can observe a partial line, even across a rotation.
    fn write_input(&self, _database: &Database, random: &mut Rng) {
        let mut state = self.input_state.lock().unwrap();
        state.last_value += 1;
        let value = state.last_value;
        let key = value % KEY_COUNT;
        let line = json!({ "K": key, "V": value }).to_string() + "\n";
        let (line_prefix, line_suffix) = line.as_bytes().split_at(random.usize(..line.len()));

        let log_path = self.log_directory.join("app.log");
        let mut log_file = File::options().create(true).append(true).open(&log_path).unwrap();
        log_file.write_all(line_prefix).unwrap();
        self.kinesis
            .put_records(STREAM_NAME, [(key.to_string(), line.trim().as_bytes())]);
        if random.u8(..LINES_PER_ROTATION) == 0 {
            fs::rename(&log_path, self.log_directory.join(format!("app.log.{value}"))).unwrap();
        }
        log_file.write_all(line_suffix).unwrap();
    }

    fn prepare_fault(&self, _fault_index: usize, _deployment: &Deployment, random: &mut Rng) -> Option<&'static str> {
        match random.u8(..20) {
            0 => {
                self.cassandra.lock().unwrap().restart();
                Some("Cassandra killed")
            }
            1..3 => {
                self.reshard_stream();
                Some("shards split or merged")
            }
            3..6 => {
                self.s3.get_process().send_signal(libc::SIGSTOP);
                std::thread::sleep(UPLOAD_START_DELAY);
                Some("S3 paused during a fault")
            }
            _ => None,
        }
    }

    fn finish_fault(&self) {
        self.s3.get_process().send_signal(libc::SIGCONT);
    }

    /// Reads the output of all rounds again, because objects and rows have no position to resume from.
    fn verify_round(&mut self, deployment: &Deployment, report: &mut Report) {
        let last_value = self.input_state.get_mut().unwrap().last_value;
        let read_topic = |topic| Vec::from_iter(deployment.broker.read_events(topic).iter().map(Event::parse_json));
        let objects = self.bucket.read_objects();
        let mut checker = RecordChecker {
            last_value,
            record_count: 0,
            violations: &mut report.violations,
        };

        // The records of these outputs have no order, so each value is its own ID.
        for (name, records) in [
            ("objects of lines", parse_object_records(&objects, LINES_TOPIC)),
            ("objects of shards", parse_object_records(&objects, SHARDS_TOPIC)),
            ("table 'every'", self.keyspace.read_rows("every")),
            (LINES_TOPIC, read_topic(LINES_TOPIC)),
        ] {
            checker.check_records(name, &records, |value| value, Coverage::EveryVersion);
        }
        for (name, records, coverage) in [
            (SHARDS_TOPIC, read_topic(SHARDS_TOPIC), Coverage::EveryVersion),
            (
                "table 'latest'",
                self.keyspace.read_rows("latest"),
                Coverage::LatestState,
            ),
        ] {
            checker.check_records(name, &records, |value| value % KEY_COUNT, coverage);
        }
        for key in 0..KEY_COUNT {
            check_total(&deployment.database, key, last_value, checker.violations);
        }

        // Each value is written to both the log file and the stream.
        report.acknowledged_write_count += 2 * (last_value - self.last_verified_value) as usize;
        report.message_count += checker.record_count.saturating_sub(self.verified_record_count);
        self.last_verified_value = last_value;
        self.verified_record_count = checker.record_count;
    }
}

fn parse_object_records(objects: &BTreeMap<String, Vec<u8>>, topic: &str) -> Vec<Value> {
    objects
        .iter()
        .filter(|(object_key, _)| object_key.contains(topic))
        .flat_map(|(_, content)| serde_json::Deserializer::from_slice(content).into_iter())
        .map(Result::unwrap)
        .collect()
}

struct RecordChecker<'a> {
    last_value: u64,
    record_count: usize,
    violations: &'a mut Violations,
}

impl RecordChecker<'_> {
    /// Checks `records` against the values from 1 to `last_value`. Each value counts as a put of the document
    /// `get_id(value)`, and as its etag.
    fn check_records(&mut self, output_name: &str, records: &[Value], get_id: fn(u64) -> u64, coverage: Coverage) {
        let build_write = |value| {
            let id = get_id(value).to_string();
            Write {
                etags: Some([(id.clone(), value)].into()),
                mutations: vec![Mutation { id, value: Some(value) }],
            }
        };
        let parse_record = |record: &Value| {
            // Cassandra returns column names in lower case.
            let value = record.get("V").unwrap_or(&record["v"]).as_u64().unwrap();
            ObservedMessage {
                id: get_id(value).to_string(),
                etag: value,
                value: Some(value),
                ..ObservedMessage::default()
            }
        };
        let writes: Vec<_> = (1..=self.last_value).map(build_write).collect();
        let messages: Vec<_> = records.iter().map(parse_record).collect();
        let history = History::build(DocumentStates::new(), &writes, &messages, self.violations);
        let expectation = Expectation {
            script_name: output_name.into(),
            id_prefix: String::new(),
            part_count: 1,
            coverage,
        };
        expectation.check_messages(&history, &messages, self.violations);
        self.record_count += records.len();
    }
}

fn check_total(database: &Database, key: u64, last_value: u64, violations: &mut Violations) {
    let document = database.get(&format!("totals/{key}")).unwrap().unwrap();
    let total: Value = serde_json::from_str(&document.json).unwrap();
    let values: Vec<_> = (1..=last_value).filter(|value| value % KEY_COUNT == key).collect();
    let expected_count = values.len();
    let expected_sum: u64 = values.iter().sum();
    if total["Count"] != expected_count || total["Sum"] != expected_sum {
        let example = format!("{total}; expected the count {expected_count} and the sum {expected_sum}");
        violations.record(ViolationKind::WrongTotal, example);
    }
}
