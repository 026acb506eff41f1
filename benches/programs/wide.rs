//! Benchmarks document shapes, interfaces and database sizes that `compare` does not cover.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use clap::Parser;
use docflume_benches::{
    BenchmarkServer, Measurements, Orders, PeakMemoryMonitor, WHOLE_DOCUMENT_SCRIPT, benchmark_durable_puts,
    benchmark_restarts, count_documents, format_order_id, measure_bulk_insert, measure_rate, start_warmed_up_broker,
};
use docflume_tests::{Broker, ORDER_TOTAL_SCRIPT, generate_order, get_binary_path};
use tempfile::TempDir;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BASE_ORDER_COUNT: usize = 500_000;
const LIBRARY_PUT_ROUND_COUNT: usize = 1;
const CLI_PUT_COUNT: usize = 50;
const SMALL_COLLECTION_SIZE: u64 = 1000;
/// The size of a padded document without its padding.
const PADDED_DOCUMENT_OVERHEAD_BYTES: usize = 48;
const MILLIS_PER_SECOND: f64 = 1e3;
const MICROS_PER_SECOND: f64 = 1e6;

#[derive(Parser)]
struct Arguments {
    /// Size of the large database, as a multiple of 500,000 orders
    #[arg(long, default_value_t = 10)]
    scale: usize,
}

/// A bulk insert followed by a backfill, on a new server.
struct Workload<'a> {
    name: &'a str,
    /// The ID and the JSON of each write.
    documents: Vec<(String, String)>,
    script: &'a str,
    script_count: usize,
    messages_per_document: usize,
}

impl<'a> Workload<'a> {
    fn new(name: &'a str, documents: Vec<(String, String)>, script: &'a str) -> Self {
        Self {
            name,
            documents,
            script,
            script_count: 1,
            messages_per_document: 1,
        }
    }
}

fn build_order(members: &str) -> String {
    format!(r#"{{{members},"@metadata":{{"@collection":"Orders"}}}}"#)
}

fn build_padded_order(size_bytes: usize) -> String {
    build_order(&format!(
        r#""Text":"{}""#,
        "x".repeat(size_bytes - PADDED_DOCUMENT_OVERHEAD_BYTES)
    ))
}

fn repeat_document(json: &str, document_count: usize) -> Vec<(String, String)> {
    (0..document_count)
        .map(|index| (format_order_id(index), json.to_owned()))
        .collect()
}

fn generate_orders(order_count: usize, generate_id: fn(usize) -> String) -> Vec<(String, String)> {
    (0..order_count)
        .map(|index| (generate_id(index), generate_order(index as u64)))
        .collect()
}

fn benchmark_workload(broker: &Broker, workload: Workload, measurements: &mut Measurements) {
    let name = workload.name;
    let server = BenchmarkServer::start(broker);
    let memory_monitor = PeakMemoryMonitor::start(server.get_process_id());
    let database = server.create_database();
    let rate = measure_bulk_insert(&server.get_database_url(&database), workload.documents.into_iter());
    measurements.add_sample(&format!("{name}: bulk insert (/s)"), rate);

    let document_count = count_documents(&database);
    let (task, topic) = server.prepare_etl_task(workload.script, workload.script_count);
    measurements.add_sample(
        &format!("{name}: backfill (/s)"),
        server.measure_backfill(&database, task, document_count),
    );
    measurements.add_sample(
        &format!("{name}: peak memory (MB)"),
        memory_monitor.into_peak_megabytes(),
    );

    let expected_message_count = document_count * workload.script_count * workload.messages_per_document;
    assert_eq!(broker.read_events(&topic).len(), expected_message_count);
    broker.delete_topic(&topic);
}

fn benchmark_shapes(broker: &Broker, measurements: &mut Measurements) {
    let mut run_workload = |workload: Workload| benchmark_workload(broker, workload, measurements);
    for (name, size_bytes, document_count) in [
        ("100 bytes", 100, BASE_ORDER_COUNT),
        ("50 KB", 50_000, 5000),
        ("5 MB", 5_000_000, 50),
    ] {
        let documents = repeat_document(&build_padded_order(size_bytes), document_count);
        run_workload(Workload::new(name, documents, WHOLE_DOCUMENT_SCRIPT));
    }

    let members: Vec<_> = (0..1000).map(|index| format!(r#""Field{index}":{index}"#)).collect();
    let documents = repeat_document(&build_order(&members.join(",")), 20_000);
    run_workload(Workload::new(
        "1,000 fields",
        documents,
        "loadToOrders({ A: this.Field1, B: this.Field999 });",
    ));

    let nested_member = format!(r#""A":{}1{}"#, r#"{"A":"#.repeat(100), "}".repeat(100));
    let documents = repeat_document(&build_order(&nested_member), 200_000);
    let script = format!("loadToOrders({{ A: this{} }});", ".A".repeat(40));
    run_workload(Workload::new("100 levels", documents, &script));

    let documents = generate_orders(BASE_ORDER_COUNT, |_| format!("{:032x}", fastrand::u128(..)));
    run_workload(Workload::new("random ids", documents, ORDER_TOTAL_SCRIPT));

    let documents = generate_orders(BASE_ORDER_COUNT, |_| {
        format_order_id(fastrand::usize(..BASE_ORDER_COUNT / 10))
    });
    // The task is added after the writes, so its backfill has only the last version of each document.
    run_workload(Workload::new("ten updates each", documents, ORDER_TOTAL_SCRIPT));

    let script = "loadToOrders({ Id: id(this), First: load('orders/0').Company });";
    run_workload(Workload::new(
        "load()",
        generate_orders(200_000, format_order_id),
        script,
    ));

    let script = "for (var i = 0; i < 50; i++) loadToOrders({ Id: id(this), N: i });";
    let documents = generate_orders(20_000, format_order_id);
    run_workload(Workload {
        messages_per_document: 50,
        ..Workload::new("50 messages each", documents, script)
    });

    let documents = generate_orders(50_000, format_order_id);
    run_workload(Workload {
        script_count: 20,
        ..Workload::new("20 scripts", documents, ORDER_TOTAL_SCRIPT)
    });
}

fn benchmark_interfaces(broker: &Broker, measurements: &mut Measurements) {
    let orders = Orders::generate(BASE_ORDER_COUNT);
    let directory = TempDir::new().unwrap();
    let database = docflume::Database::open(directory.path().join("Shop")).unwrap();
    benchmark_library(&database, &orders, measurements);
    benchmark_durable_puts(&orders, LIBRARY_PUT_ROUND_COUNT, measurements);
    benchmark_cli(broker, &orders, &directory.path().join("orders.jsonl"), measurements);
}

fn benchmark_library(database: &docflume::Database, orders: &Orders, measurements: &mut Measurements) {
    let rate = measure_rate(BASE_ORDER_COUNT, || {
        let mut bulk_insert = database.start_bulk_insert();
        for (id, json) in orders.iter() {
            bulk_insert.put(id, json).unwrap();
        }
        bulk_insert.flush().unwrap();
    });
    measurements.add_sample("library: bulk insert (/s)", rate);

    let rate = measure_rate(BASE_ORDER_COUNT, || {
        for (id, _) in orders.iter() {
            assert!(database.get(&id).unwrap().is_some());
        }
    });
    measurements.add_sample("library: get (/s)", rate);
}

fn benchmark_cli(broker: &Broker, orders: &Orders, file_path: &Path, measurements: &mut Measurements) {
    let server = BenchmarkServer::start(broker);
    let database = server.create_database();
    let mut writer = BufWriter::new(File::create(file_path).unwrap());
    for json in orders.documents.iter() {
        writeln!(writer, "{json}").unwrap();
    }
    drop(writer);
    let file_argument = file_path.to_str().unwrap();
    let run_cli = |arguments: &[&str]| {
        let mut command = Command::new(get_binary_path());
        command.args(arguments).args(["--url", &server.server.url]);
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        assert!(status.success(), "docflume {arguments:?} failed: {status}");
    };

    let rate = measure_rate(BASE_ORDER_COUNT, || run_cli(&["import", file_argument]));
    measurements.add_sample("CLI: import (/s)", rate);
    assert_eq!(count_documents(&database), BASE_ORDER_COUNT);

    let rate = measure_rate(BASE_ORDER_COUNT, || run_cli(&["export", file_argument]));
    measurements.add_sample("CLI: export (/s)", rate);

    let rate = measure_rate(CLI_PUT_COUNT, || {
        for _ in 0..CLI_PUT_COUNT {
            run_cli(&["doc", "put", "a", "{}"]);
        }
    });
    measurements.add_sample("CLI: doc put (ms)", MILLIS_PER_SECOND / rate);
}

/// Benchmarks a database of `scale` times `BASE_ORDER_COUNT` orders.
fn benchmark_database_size(broker: &Broker, scale: usize, measurements: &mut Measurements) {
    let order_count = scale * BASE_ORDER_COUNT;
    let name = format!("{order_count} orders");
    let orders = Orders::generate(BASE_ORDER_COUNT);
    let mut server = BenchmarkServer::start(broker);
    let memory_monitor = PeakMemoryMonitor::start(server.get_process_id());
    let database = server.create_database();
    let database_url = server.get_database_url(&database);

    let rate = server.measure_chunked_bulk_insert(&database, &orders, order_count);
    measurements.add_sample(&format!("{name}: bulk insert (µs)"), MICROS_PER_SECOND / rate);

    let (task, _topic) = server.prepare_etl_task(ORDER_TOTAL_SCRIPT, 1);
    let rate = server.measure_backfill(&database, task, order_count);
    measurements.add_sample(&format!("{name}: backfill (µs)"), MICROS_PER_SECOND / rate);

    let small_collection = (0..SMALL_COLLECTION_SIZE).map(|number| {
        (
            format!("few/{number}"),
            generate_order(number).replace("\"Orders\"", "\"Few\""),
        )
    });
    measure_bulk_insert(&database_url, small_collection);
    let (mut task, _topic) = server.prepare_etl_task(ORDER_TOTAL_SCRIPT, 1);
    task.transforms[0].collections = vec!["Few".into()];
    let backfills_per_second = server.measure_backfill(&database, task, 1);
    measurements.add_sample(
        &format!("{name}: backfill of 1,000 others (ms)"),
        MILLIS_PER_SECOND / backfills_per_second,
    );
    measurements.add_sample(
        &format!("{name}: peak memory (MB)"),
        memory_monitor.into_peak_megabytes(),
    );

    benchmark_restarts(&name, &mut server, &database, &orders, measurements);
}

fn main() {
    let Arguments { scale } = Arguments::parse();
    let mut measurements = Measurements::default();
    let broker = start_warmed_up_broker(BASE_ORDER_COUNT);
    benchmark_shapes(&broker, &mut measurements);
    benchmark_interfaces(&broker, &mut measurements);
    benchmark_database_size(&broker, 1, &mut measurements);
    benchmark_database_size(&broker, scale, &mut measurements);
    for (metric, target) in [
        ("bulk insert (µs)", "≤ 1.3"),
        ("backfill (µs)", "≤ 1.3"),
        ("peak memory (MB)", "about 1"),
    ] {
        let name = format!("{} orders: {metric}", scale * BASE_ORDER_COUNT);
        measurements.add_ratio(&name, &format!("{BASE_ORDER_COUNT} orders: {metric}"), target);
    }
    measurements.print_tables();
}
