//! Benchmarks Docflume and comparable systems in interleaved rounds, with the same orders and the same broker.

mod bare_producer;
mod context;
mod debezium;
mod docflume;
mod growth;
mod history;
mod idle;
mod outbox;
mod ravendb;
mod system;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use docflume_benches::{
    BenchmarkServer, Measurements, Orders, benchmark_durable_puts, benchmark_restarts, start_warmed_up_broker,
};
use docflume_tests::get_binary_path;

use crate::bare_producer::BareProducerSystem;
use crate::context::Context;
use crate::debezium::Debezium;
use crate::docflume::Docflume;
use crate::ravendb::RavenDb;
use crate::system::System;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    #[arg(long = "orders", default_value_t = 500_000)]
    order_count: usize,
    #[arg(long = "rounds", default_value_t = 3)]
    round_count: usize,
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "bare,docflume,ravendb,debezium,library,history,growth,idle"
    )]
    sides: Vec<Side>,
    /// Also run the side `docflume` on this other build of the `docflume` binary
    #[arg(long = "baseline")]
    baseline_path: Option<PathBuf>,
    /// The number of documents in the database of the side `restart`
    #[arg(long = "restart-orders", default_value_t = 5_000_000)]
    restart_order_count: usize,
    /// Also write the results to this file
    #[arg(long = "json")]
    json_path: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    /// A bare Kafka producer
    Bare,
    Docflume,
    Ravendb,
    Debezium,
    /// Durable puts from one thread of the library, beside a bare append and sync
    Library,
    /// A catch-up on ten versions of each document, with `getPrevious()`
    History,
    /// The size of the database's files under a sustained outbox
    Growth,
    /// The cost of 100 idle scripts
    Idle,
    /// Restarts after `kill -9` under write load
    Restart,
}

/// Starts the systems among the sides, and runs the warm-up round of those that have a JIT compiler.
fn start_systems<'a>(arguments: &Arguments, context: &'a Context) -> Vec<Box<dyn System + 'a>> {
    let mut systems: Vec<Box<dyn System>> = Vec::new();
    if let Some(path) = &arguments.baseline_path {
        systems.push(Box::new(Docflume::start(context, "Baseline", path.clone())));
    }
    for side in &arguments.sides {
        match side {
            Side::Bare => systems.push(Box::new(BareProducerSystem::new(context))),
            Side::Docflume => systems.push(Box::new(Docflume::start(context, "Docflume", get_binary_path()))),
            Side::Ravendb => systems.push(Box::new(RavenDb::start(context))),
            Side::Debezium => systems.push(Box::new(Debezium::start(context))),
            Side::Library | Side::History | Side::Growth | Side::Idle | Side::Restart => {}
        }
    }
    systems
}

fn compare_systems(mut systems: Vec<Box<dyn System + '_>>, context: &Context, measurements: &mut Measurements) {
    if systems.is_empty() {
        return;
    }
    bare_producer::warm_up_transactions(context);
    for _ in 0..context.round_count {
        for system in &systems {
            system.run_round(measurements);
        }
        // No system always runs right after the same other one.
        systems.reverse();
    }
    for system in systems {
        system.finish(measurements);
    }
}

fn add_ratios(measurements: &mut Measurements) {
    for (metric, baseline, target) in [
        ("order totals (/s)", "RavenDB", "≥ 4"),
        ("order totals (/s)", "Bare producer", "≥ 0.5"),
        ("dated totals (/s)", "RavenDB", "≥ 1.5"),
        ("whole documents (/s)", "Debezium", "≥ 5"),
        ("whole documents (/s)", "Bare producer", "≥ 0.6"),
        ("latency p99 (ms)", "Debezium", "≤ 0.2"),
        ("latency p99 (ms)", "Bare producer", "≤ 3"),
        ("bulk insert (/s)", "RavenDB", "≥ 2"),
        ("single writes (/s)", "RavenDB", "≥ 3"),
        ("peak memory (MB)", "RavenDB", "a fraction"),
        ("bulk insert (/s)", "Baseline", "≥ 1"),
        ("order totals (/s)", "Baseline", "≥ 1"),
        ("dated totals (/s)", "Baseline", "≥ 1"),
        ("whole documents (/s)", "Baseline", "≥ 1"),
        ("single writes (/s)", "Baseline", "≥ 1"),
        ("outbox (/s)", "Baseline", "≥ 1"),
        ("latency p50 (ms)", "Baseline", "≤ 1"),
        ("peak memory (MB)", "Baseline", "about 1"),
    ] {
        measurements.add_ratio(&format!("Docflume: {metric}"), &format!("{baseline}: {metric}"), target);
    }
    measurements.add_ratio("Docflume: outbox (/s)", "Docflume: single writes (/s)", "≥ 0.7");
}

fn run_restart_benchmarks(context: &Context, order_count: usize, measurements: &mut Measurements) {
    let mut server = BenchmarkServer::start(&context.broker);
    let database = server.create_database();
    let name = format!("{order_count} orders");
    let rate = server.measure_chunked_bulk_insert(&database, &context.orders, order_count);
    measurements.add_sample(&format!("{name}: bulk insert (/s)"), rate);
    benchmark_restarts(&name, &mut server, &database, &context.orders, measurements);
}

/// Runs `side` unless it is a system, whose rounds are interleaved with those of the others.
fn run_standalone_side(side: Side, arguments: &Arguments, context: &Context, measurements: &mut Measurements) {
    match side {
        Side::Library => benchmark_durable_puts(&context.orders, context.round_count, measurements),
        Side::History => history::run_benchmarks(context, measurements),
        Side::Growth => growth::run_benchmarks(context, measurements),
        Side::Idle => idle::run_benchmarks(context, measurements),
        Side::Restart => run_restart_benchmarks(context, arguments.restart_order_count, measurements),
        Side::Bare | Side::Docflume | Side::Ravendb | Side::Debezium => {}
    }
}

/// Returns whether `benchmark` has completed. If it panics, the other benchmarks still run and report their results.
fn try_benchmark(benchmark: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(benchmark)).is_ok()
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let context = Context {
        broker: start_warmed_up_broker(arguments.order_count),
        orders: Orders::generate(arguments.order_count),
        round_count: arguments.round_count,
    };
    let mut measurements = Measurements::default();
    let mut is_complete =
        try_benchmark(|| compare_systems(start_systems(&arguments, &context), &context, &mut measurements));
    add_ratios(&mut measurements);
    for &side in &arguments.sides {
        is_complete &= try_benchmark(|| run_standalone_side(side, &arguments, &context, &mut measurements));
    }
    measurements.print_tables();
    if let Some(path) = arguments.json_path {
        measurements.write_json(&path);
    }
    if !is_complete {
        eprintln!("the results are incomplete, because a benchmark has panicked; see the messages above");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
