//! Benchmarks the tasks that do not read documents, each against a bare loop that performs the same writes.

mod cassandra;
mod context;
mod documents;
mod files;
mod objects;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use docflume_benches::{Measurements, start_warmed_up_broker};

use crate::context::Context;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    #[arg(long = "records", default_value_t = 1_000_000)]
    record_count: usize,
    #[arg(long = "rounds", default_value_t = 3)]
    round_count: usize,
    /// `scale` writes about 25 GB
    #[arg(
        long = "parts",
        value_delimiter = ',',
        default_value = "files,scale,documents,cassandra,objects"
    )]
    suites: Vec<Suite>,
    /// Also write the results to this file
    #[arg(long = "json")]
    json_path: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    Files,
    Scale,
    Documents,
    Cassandra,
    Objects,
}

fn add_ratios(measurements: &mut Measurements) {
    for (workload, baseline, target) in [
        ("Files of orders", "bare producer", "≥ 0.6"),
        ("Files of short lines", "bare producer", "≥ 0.6"),
        ("Files of orders", "FileStreamSource", "≥ 2"),
        ("Files of short lines", "FileStreamSource", "≥ 2"),
        ("Files of orders", "FileStreamSource, tuned", "≥ 2"),
        ("Files of short lines", "FileStreamSource, tuned", "≥ 2"),
        ("Documents", "bulk insert", "≥ 0.7"),
        ("Cassandra", "bare loop", "≥ 0.7"),
        ("Objects, cores apart", "bare loop", "≥ 0.7"),
        ("Objects, cores shared", "bare loop", "≥ 0.7"),
        ("Objects, cores shared", "bare loop that reads Kafka too", ""),
    ] {
        measurements.add_ratio(
            &format!("{workload}: Docflume (/s)"),
            &format!("{workload}: {baseline} (/s)"),
            target,
        );
    }
}

fn main() {
    let arguments = Arguments::parse();
    let context = Context {
        broker: start_warmed_up_broker(arguments.record_count),
        record_count: arguments.record_count,
        round_count: arguments.round_count,
    };
    let mut measurements = Measurements::default();
    for suite in arguments.suites {
        match suite {
            Suite::Files => files::run_benchmarks(&context, &mut measurements),
            Suite::Scale => files::run_scale_benchmarks(&context, &mut measurements),
            Suite::Documents => documents::run_benchmarks(&context, &mut measurements),
            Suite::Cassandra => cassandra::run_benchmarks(&context, &mut measurements),
            Suite::Objects => objects::run_benchmarks(&context, &mut measurements),
        }
    }
    add_ratios(&mut measurements);
    measurements.print_tables();
    if let Some(path) = arguments.json_path {
        measurements.write_json(&path);
    }
}
