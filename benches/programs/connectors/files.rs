//! The files task, against the bare producer and Kafka Connect's `FileStreamSource`.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{BufWriter, Write};
use std::num::Wrapping;
use std::path::Path;
use std::time::{Duration, Instant};

use docflume_benches::{
    BareProducer, BenchmarkServer, KafkaConnect, KeyedMessage, Measurements, PeakMemoryMonitor,
    measure_topic_growth_rate,
};
use docflume_client::FilesTask;
use docflume_tests::{Broker, TopicReader, WAIT_TIMEOUT, generate_order, generate_topic_name};
use serde_json::json;

use crate::context::{Context, measure_task};

const APPEND_SAMPLE_COUNT: usize = 21;
const APPEND_INTERVAL: Duration = Duration::from_millis(70);
const DISTINCT_ORDER_COUNT: u64 = 10_000;
const BYTES_PER_GIGABYTE: usize = 1_000_000_000;
const LINES_PER_SMALL_FILE: usize = 10;

pub fn run_benchmarks(context: &Context, measurements: &mut Measurements) {
    let server = BenchmarkServer::start(&context.broker);
    let connect = KafkaConnect::start(&context.broker);
    let memory_monitor = PeakMemoryMonitor::start(connect.process.child.id());
    let record_count = context.record_count as u64;
    let orders: Vec<_> = (0..record_count).map(generate_order).collect();
    let payments: Vec<_> = (0..3 * record_count).map(generate_payment_line).collect();
    for (name, lines) in [("Files of orders", orders), ("Files of short lines", payments)] {
        benchmark_throughput(context, &server, &connect, name, &lines, measurements);
    }
    measurements.add_sample(
        "FileStreamSource: peak memory (MB)",
        memory_monitor.into_peak_megabytes(),
    );
    drop(connect);
    benchmark_append_latency(&context.broker, &server, measurements);
}

fn generate_payment_line(number: u64) -> String {
    let account_number = number * 7919;
    let euros = number % 900;
    let cents = number % 100;
    format!("{number},2027-01-04T13:00:00Z,DE{account_number:020},{euros}.{cents:02},EUR,settled")
}

fn benchmark_throughput(
    context: &Context,
    server: &BenchmarkServer,
    connect: &KafkaConnect,
    name: &str,
    lines: &[String],
    measurements: &mut Measurements,
) {
    let broker = &context.broker;
    let directory = server.create_task_directory();
    let path = directory.path().join("input.txt");
    write_lines(&path, lines);
    let messages = build_line_messages(&path, lines);
    measurements.run_rounds_after_warm_up(context.round_count, |measurements| {
        let producer = BareProducer::new(broker, &[]);
        measurements.add_sample(
            &format!("{name}: bare producer (/s)"),
            producer.measure_backfill(&messages),
        );
        verify_and_delete_topic(broker, &producer.topic, lines);

        let topic = create_output_topic(broker);
        let rate = measure_task(
            &server.create_database(),
            build_task(directory.path(), &topic),
            lines.len(),
        );
        measurements.add_sample(&format!("{name}: Docflume (/s)"), rate);
        verify_and_delete_topic(broker, &topic, lines);

        for (baseline, is_tuned) in [("FileStreamSource", false), ("FileStreamSource, tuned", true)] {
            let rate = measure_file_stream_source(broker, connect, &path, lines, is_tuned);
            measurements.add_sample(&format!("{name}: {baseline} (/s)"), rate);
        }
    });
}

/// Builds messages with the keys that Docflume would use: the file's URL and the end offset of the line.
fn build_line_messages(path: &Path, lines: &[String]) -> Vec<KeyedMessage> {
    let mut messages = Vec::with_capacity(lines.len());
    let mut end_offset = 0;
    for line in lines {
        end_offset += line.len() + "\n".len();
        messages.push(KeyedMessage {
            key: format!("file://{}-{end_offset}", path.display()),
            value: line.clone(),
        });
    }
    messages
}

/// Returns lines per second. Unless `is_tuned`, the connector has its default settings apart from exactly-once
/// delivery.
fn measure_file_stream_source(
    broker: &Broker,
    connect: &KafkaConnect,
    path: &Path,
    lines: &[String],
    is_tuned: bool,
) -> f64 {
    let topic = create_output_topic(broker);
    let mut config = json!({
        "connector.class": "org.apache.kafka.connect.file.FileStreamSourceConnector",
        "file": path,
        "topic": topic,
        "value.converter": "org.apache.kafka.connect.storage.StringConverter",
        "exactly.once.support": "required",
    });
    if is_tuned {
        config["transaction.boundary"] = json!("interval");
        config["transaction.boundary.interval.ms"] = json!(100);
        config["producer.override.batch.size"] = json!(1_000_000);
        config["producer.override.linger.ms"] = json!(50);
    }
    connect.create_connector(&topic, &config);
    let rate = measure_topic_growth_rate(broker, &topic, lines.len());
    verify_and_delete_topic(broker, &topic, lines);
    connect.delete_connector(&topic);
    rate
}

fn benchmark_append_latency(broker: &Broker, server: &BenchmarkServer, measurements: &mut Measurements) {
    let directory = server.create_task_directory();
    let database = server.create_database();
    let topic = create_output_topic(broker);
    let mut log_file = File::create(directory.path().join("log")).unwrap();
    let mut reader = TopicReader::new(broker.build_client_config(), &topic);
    let task_id = database.add_task(build_task(directory.path(), &topic)).unwrap().task_id;
    server.wait_until_drained(&database, task_id);
    for _ in 0..APPEND_SAMPLE_COUNT {
        std::thread::sleep(APPEND_INTERVAL);
        let start_time = Instant::now();
        log_file.write_all(b"line\n").unwrap();
        reader.poll_event(WAIT_TIMEOUT).unwrap();
        measurements.add_sample(
            "Files: append to consumer (ms)",
            start_time.elapsed().as_secs_f64() * 1000.0,
        );
    }
}

pub fn run_scale_benchmarks(context: &Context, measurements: &mut Measurements) {
    let orders: Vec<_> = (0..DISTINCT_ORDER_COUNT).map(generate_order).collect();
    let mean_order_bytes = orders.iter().map(String::len).sum::<usize>() / orders.len();
    for gigabytes in [1, 10] {
        let line_count = gigabytes * BYTES_PER_GIGABYTE / mean_order_bytes;
        let write_input =
            |directory: &Path| write_lines(&directory.join("large"), orders.iter().cycle().take(line_count));
        benchmark_directory(
            &context.broker,
            &format!("A file of {gigabytes} GB"),
            line_count,
            write_input,
            measurements,
        );
    }
    let small_file_content = orders[..LINES_PER_SMALL_FILE].join("\n") + "\n";
    for file_count in [100_000, 300_000] {
        let write_input = |directory: &Path| {
            for index in 0..file_count {
                fs::write(directory.join(format!("{index}.txt")), &small_file_content).unwrap();
            }
        };
        let name = format!("{file_count} files of ten lines");
        benchmark_directory(
            &context.broker,
            &name,
            file_count * LINES_PER_SMALL_FILE,
            write_input,
            measurements,
        );
    }
}

/// Measures the throughput and peak memory of a new server on a directory that `write_input` fills.
fn benchmark_directory(
    broker: &Broker,
    name: &str,
    line_count: usize,
    write_input: impl FnOnce(&Path),
    measurements: &mut Measurements,
) {
    let server = BenchmarkServer::start(broker);
    let directory = server.create_task_directory();
    let memory_monitor = PeakMemoryMonitor::start(server.get_process_id());
    write_input(directory.path());
    let topic = create_output_topic(broker);
    let rate = measure_task(
        &server.create_database(),
        build_task(directory.path(), &topic),
        line_count,
    );
    measurements.add_sample(&format!("{name} (lines/s)"), rate);
    measurements.add_sample(
        &format!("{name}: peak memory (MB)"),
        memory_monitor.into_peak_megabytes(),
    );
    broker.delete_topic(&topic);
}

fn write_lines<'a>(path: &Path, lines: impl IntoIterator<Item = &'a String>) {
    let mut writer = BufWriter::new(File::create(path).unwrap());
    for line in lines {
        writeln!(writer, "{line}").unwrap();
    }
    writer.into_inner().unwrap().sync_all().unwrap();
}

fn create_output_topic(broker: &Broker) -> String {
    let topic = generate_topic_name("Lines");
    broker.create_topic(&topic, 3, &[]);
    topic
}

fn build_task(directory: &Path, topic: &str) -> FilesTask {
    FilesTask {
        directory: directory.display().to_string(),
        topic: topic.into(),
        ..FilesTask::new("main")
    }
}

/// Compares sums of hashes, which do not depend on the order of the lines.
fn verify_and_delete_topic(broker: &Broker, topic: &str, expected_lines: &[String]) {
    let hasher = RandomState::new();
    let mut reader = TopicReader::new(broker.build_client_config(), topic);
    let mut expected_sum = Wrapping(0_u64);
    let mut actual_sum = Wrapping(0_u64);
    for line in expected_lines {
        let event = reader.poll_event(WAIT_TIMEOUT).expect("timed out waiting for a line");
        expected_sum += hasher.hash_one(line);
        actual_sum += hasher.hash_one(event.value.unwrap());
    }
    assert_eq!(
        actual_sum, expected_sum,
        "the lines in topic '{topic}' differ from the input"
    );
    assert!(
        reader.read_to_end().is_empty(),
        "topic '{topic}' has more lines than the input"
    );
    broker.delete_topic(topic);
}
