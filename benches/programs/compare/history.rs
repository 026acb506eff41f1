//! A paused script catches up on many versions of each document, and reads the version before each.

use std::collections::HashMap;

use docflume_benches::{
    BenchmarkServer, Measurements, PeakMemoryMonitor, format_order_id, measure_bulk_insert, measure_rate,
    parse_order_index,
};
use docflume_tests::{ORDER_TOTAL_SCRIPT, WAIT_TIMEOUT, assert_order_total};
use serde_json::Value;

use crate::context::Context;

const VERSIONS_PER_DOCUMENT: usize = 10;
const PUBLISH_STATEMENT: &str = "loadToOrders(order);";
const PREVIOUS_STATEMENT: &str = "order.PreviousCompany = getPrevious()?.Company ?? null;";

pub fn run_benchmarks(context: &Context, measurements: &mut Measurements) {
    let server = BenchmarkServer::start(&context.broker);
    let memory_monitor = PeakMemoryMonitor::start(server.get_process_id());
    for _ in 0..context.round_count {
        benchmark_catch_up(context, &server, measurements);
    }
    measurements.add_sample(
        "Ten versions each: peak memory (MB)",
        memory_monitor.into_peak_megabytes(),
    );
    for (name, baseline_name) in [
        (
            "Ten versions each: bulk insert, all retained (/s)",
            "Docflume: bulk insert (/s)",
        ),
        (
            "Ten versions each: order totals with getPrevious() (/s)",
            "Docflume: order totals (/s)",
        ),
    ] {
        measurements.add_ratio(name, baseline_name, "");
    }
}

fn benchmark_catch_up(context: &Context, server: &BenchmarkServer, measurements: &mut Measurements) {
    let database = server.create_database();
    let script = ORDER_TOTAL_SCRIPT.replace(PUBLISH_STATEMENT, &format!("{PREVIOUS_STATEMENT} {PUBLISH_STATEMENT}"));
    let (task, topic) = server.prepare_etl_task(&script, 1);
    let task_id = database.add_task(task.into_disabled()).unwrap().task_id;

    let document_count = context.get_order_count().div_ceil(VERSIONS_PER_DOCUMENT);
    let ids = (0..document_count).cycle().map(format_order_id);
    let rate = measure_bulk_insert(
        &server.get_database_url(&database),
        ids.zip(context.orders.documents.iter()),
    );
    measurements.add_sample("Ten versions each: bulk insert, all retained (/s)", rate);

    let rate = measure_rate(context.get_order_count(), || {
        database.set_task_enabled(task_id, true).unwrap();
        server.wait_until_drained(&database, task_id);
    });
    measurements.add_sample("Ten versions each: order totals with getPrevious() (/s)", rate);
    verify_and_delete_topic(context, &topic, document_count);
    server.delete_database(&database);
}

/// Version `v` of document `d` is the order at the index `d + v * document_count`.
fn verify_and_delete_topic(context: &Context, topic: &str, document_count: usize) {
    let mut reader = context.open_reader(topic);
    let mut last_indexes: HashMap<String, usize> = HashMap::new();
    for _ in 0..context.get_order_count() {
        let event = reader
            .poll_event(WAIT_TIMEOUT)
            .expect("timed out waiting for a message");
        let message = event.parse_json();
        let previous_index = last_indexes.get(&event.key).copied();
        let index = previous_index.map_or_else(|| parse_order_index(&event.key), |index| index + document_count);
        assert_order_total(&event.key, &context.orders.documents[index], &message);
        let previous_json = previous_index.map_or("null", |index| &context.orders.documents[index]);
        let previous: Value = serde_json::from_str(previous_json).unwrap();
        assert_eq!(message["PreviousCompany"], previous["Company"], "order {index}");
        last_indexes.insert(event.key, index);
    }
    assert_eq!(reader.read_to_end(), []);
    context.broker.delete_topic(topic);
}
