//! Debezium on PostgreSQL, in Kafka Connect with exactly-once delivery. Each order is a text column of one row.

use std::io::{BufWriter, Write};
use std::process::{Child, Stdio};

use docflume_benches::{
    KafkaConnect, Measurements, Orders, PeakMemoryMonitor, build_debezium_command, measure_latency,
    measure_topic_growth_rate, write_at_fixed_rate,
};
use docflume_tests::{Process, WAIT_TIMEOUT, find_free_port, generate_topic_name, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::context::{Context, LATENCY_WRITER_COUNT};
use crate::system::System;

struct Postgres {
    port: String,
    _process: Process,
    _data_directory: TempDir,
}

impl Postgres {
    fn start() -> Self {
        let data_directory = TempDir::new().unwrap();
        let port = find_free_port().to_string();
        let command = build_debezium_command(&["postgres", data_directory.path().to_str().unwrap(), &port]);
        Self {
            port,
            _process: Process::spawn(command),
            _data_directory: data_directory,
        }
    }

    /// Starts `psql`, which reads statements from its standard input.
    fn open_session(&self) -> Child {
        build_debezium_command(&["psql", &self.port])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Retries `statement` until it succeeds, because the server may still be starting.
    fn execute_statement(&self, statement: &str) {
        wait_until(statement, || {
            let status = build_debezium_command(&["psql", &self.port, "-c", statement])
                .status()
                .unwrap();
            if status.success() { Ok(()) } else { Err(status) }
        });
    }

    fn create_table(&self, name: &str) {
        self.execute_statement(&format!("create table {name} (id text primary key, doc text)"));
    }

    fn import_orders(&self, orders: &Orders) {
        self.create_table("orders");
        let mut session = self.open_session();
        let mut input = BufWriter::new(session.stdin.take().unwrap());
        writeln!(input, "copy orders from stdin;").unwrap();
        for (id, json) in orders.iter() {
            writeln!(input, "{id}\t{json}").unwrap();
        }
        drop(input);
        assert!(session.wait().unwrap().success());
        self.execute_statement("vacuum analyze orders");
    }
}

pub struct Debezium<'a> {
    context: &'a Context,
    connect: KafkaConnect,
    postgres: Postgres,
    memory_monitor: PeakMemoryMonitor,
}

impl System for Debezium<'_> {
    fn run_round(&self, measurements: &mut Measurements) {
        self.benchmark_backfill(measurements);
        self.benchmark_latency(measurements);
    }

    fn finish(self: Box<Self>, measurements: &mut Measurements) {
        let peak_megabytes = self.memory_monitor.into_peak_megabytes();
        measurements.add_sample("Debezium: peak memory, without PostgreSQL (MB)", peak_megabytes);
    }
}

impl<'a> Debezium<'a> {
    /// Starts Kafka Connect and PostgreSQL, and runs a round to warm them up.
    pub fn start(context: &'a Context) -> Self {
        let connect = KafkaConnect::start(&context.broker);
        let debezium = Self {
            context,
            memory_monitor: PeakMemoryMonitor::start(connect.process.child.id()),
            connect,
            postgres: Postgres::start(),
        };
        debezium.postgres.import_orders(&context.orders);
        debezium.run_round(&mut Measurements::default());
        debezium
    }

    /// Creates a connector for `table` with the additional settings in `tuning`, calls `operation` with its topic, and
    /// then deletes the connector.
    fn run_with_connector(&self, table: &str, tuning: Value, operation: impl FnOnce(&str)) {
        let name = generate_topic_name("dbz");
        let topic = format!("{name}.public.{table}");
        self.context.broker.create_topic(&topic, 3, &[]);
        let mut config = json!({
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": self.postgres.port,
            "database.user": "bench",
            "database.dbname": "postgres",
            "topic.prefix": name,
            "slot.name": name,
            "slot.drop.on.stop": true,
            "table.include.list": format!("public.{table}"),
            "exactly.once.support": "required",
            "transaction.boundary": "poll",
        });
        for (key, value) in tuning.as_object().unwrap() {
            config[key] = value.clone();
        }
        self.connect.create_connector(&name, &config);
        operation(&topic);
        self.connect.delete_connector(&name);
    }

    fn benchmark_backfill(&self, measurements: &mut Measurements) {
        let context = self.context;
        let tuning = json!({
            "max.batch.size": 16384,
            "max.queue.size": 65536,
            "snapshot.fetch.size": 16384,
            "poll.interval.ms": 10,
            "producer.override.batch.size": 1_000_000,
            "producer.override.linger.ms": 50,
        });
        self.run_with_connector("orders", tuning, |topic| {
            let rate = measure_topic_growth_rate(&context.broker, topic, context.get_order_count());
            let mut reader = context.open_reader(topic);
            for _ in 0..context.get_order_count() {
                let change = reader
                    .poll_event(WAIT_TIMEOUT)
                    .expect("timed out waiting for a message")
                    .parse_json();
                let row = &change["after"];
                assert_eq!(row["doc"], context.orders.get_json(row["id"].as_str().unwrap()));
            }
            context.broker.delete_topic(topic);
            measurements.add_sample("Debezium: whole documents (/s)", rate);
        });
    }

    fn benchmark_latency(&self, measurements: &mut Measurements) {
        let table = &generate_topic_name("live");
        self.postgres.create_table(table);
        self.postgres
            .execute_statement(&format!("insert into {table} values ('first', '')"));
        let tuning = json!({
            "poll.interval.ms": 1,
            "producer.override.linger.ms": 0,
            "producer.override.retry.backoff.ms": 1,
        });
        self.run_with_connector(table, tuning, |topic| {
            let mut reader = self.context.open_reader(topic);
            reader
                .poll_event(WAIT_TIMEOUT)
                .expect("timed out waiting for the snapshot");
            let mut sessions: Vec<_> = (0..LATENCY_WRITER_COUNT)
                .map(|_| self.postgres.open_session())
                .collect();
            let mut writers = Vec::new();
            for session in &mut sessions {
                let mut input = session.stdin.take().unwrap();
                writers.push(move |index: usize, json: &str| {
                    let statement = format!("insert into {table} values ('{index}', '{json}');\n");
                    input.write_all(statement.as_bytes()).unwrap();
                });
            }
            let write_count = self.context.get_latency_write_count();
            let percentiles = measure_latency(reader, write_count, || write_at_fixed_rate(writers, write_count));
            percentiles.add_to(measurements, "Debezium");
            for mut session in sessions {
                assert!(session.wait().unwrap().success());
            }
        });
    }
}
