//! A build of Docflume's server, through its HTTP API.

use std::path::PathBuf;

use docflume_benches::{
    BenchmarkServer, DATED_TOTAL_SCRIPT, Measurements, PeakMemoryMonitor, WHOLE_DOCUMENT_SCRIPT, format_order_id,
    measure_bulk_insert, measure_latency, measure_rate, measure_single_writes, write_at_fixed_rate,
};
use docflume_tests::ORDER_TOTAL_SCRIPT;

use crate::context::{Context, LATENCY_WRITER_COUNT, MessageCheck, check_order_total, check_whole_document};
use crate::outbox::Outbox;
use crate::system::System;

pub struct Docflume<'a> {
    context: &'a Context,
    /// The prefix of the names of the metrics.
    name: &'static str,
    server: BenchmarkServer<'a>,
    memory_monitor: PeakMemoryMonitor,
}

impl<'a> Docflume<'a> {
    pub fn start(context: &'a Context, name: &'static str, binary_path: PathBuf) -> Self {
        let server = BenchmarkServer::start_binary(&context.broker, binary_path);
        Self {
            context,
            name,
            memory_monitor: PeakMemoryMonitor::start(server.get_process_id()),
            server,
        }
    }

    fn benchmark_backfills(&self, measurements: &mut Measurements) {
        let Self {
            context, name, server, ..
        } = self;
        let database = server.create_database();
        let rate = measure_bulk_insert(&server.get_database_url(&database), context.orders.iter());
        measurements.add_sample(&format!("{name}: bulk insert (/s)"), rate);
        let workloads: [(&str, &str, MessageCheck); 3] = [
            ("order totals", ORDER_TOTAL_SCRIPT, check_order_total),
            ("dated totals", DATED_TOTAL_SCRIPT, check_order_total),
            ("whole documents", WHOLE_DOCUMENT_SCRIPT, check_whole_document),
        ];
        for (workload_name, script, check_message) in workloads {
            let (task, topic) = server.prepare_etl_task(script, 1);
            let rate = server.measure_backfill(&database, task, context.get_order_count());
            measurements.add_sample(&format!("{name}: {workload_name} (/s)"), rate);
            context.verify_and_delete_topic(&topic, context.get_order_count(), check_message);
        }
        server.delete_database(&database);
    }

    fn benchmark_single_writes(&self, measurements: &mut Measurements) {
        let Self {
            context, name, server, ..
        } = self;
        let database = server.create_database();
        context.benchmark_single_writes(name, &server.get_database_url(&database), measurements);
        server.delete_database(&database);
    }

    fn benchmark_outbox(&self, measurements: &mut Measurements) {
        let Self {
            context, name, server, ..
        } = self;
        let outbox = Outbox::start(server);
        let database_url = server.get_database_url(&outbox.database);
        let write_count = context.get_single_write_count();
        let rate = measure_rate(write_count, || {
            measure_single_writes(&database_url, &context.orders, 0..write_count);
            outbox.wait_until_empty();
        });
        measurements.add_sample(&format!("{name}: outbox (/s)"), rate);
        context.verify_and_delete_topic(&outbox.topic, write_count, check_whole_document);
        server.delete_database(&outbox.database);
    }

    fn benchmark_latency(&self, measurements: &mut Measurements) {
        let Self {
            context, name, server, ..
        } = self;
        let database = server.create_database();
        let (task, topic) = server.prepare_etl_task(WHOLE_DOCUMENT_SCRIPT, 1);
        let task_id = database.add_task(task).unwrap().task_id;
        server.wait_until_drained(&database, task_id);
        let write_order = |index: usize, json: &str| {
            database.put(&format_order_id(index), json).unwrap();
        };
        let write_count = context.get_latency_write_count();
        let percentiles = measure_latency(context.open_reader(&topic), write_count, || {
            write_at_fixed_rate(vec![write_order; LATENCY_WRITER_COUNT], write_count);
        });
        percentiles.add_to(measurements, name);
        server.delete_database(&database);
    }
}

impl System for Docflume<'_> {
    fn run_round(&self, measurements: &mut Measurements) {
        self.benchmark_backfills(measurements);
        self.benchmark_single_writes(measurements);
        self.benchmark_outbox(measurements);
        self.benchmark_latency(measurements);
    }

    fn finish(self: Box<Self>, measurements: &mut Measurements) {
        let name = self.name;
        measurements.add_sample(
            &format!("{name}: peak memory (MB)"),
            self.memory_monitor.into_peak_megabytes(),
        );
    }
}
