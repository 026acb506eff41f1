//! The size of a database's files while an outbox keeps writing, publishing and deleting documents with new IDs.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use docflume_benches::{BenchmarkServer, Measurements, measure_single_writes};
use walkdir::WalkDir;

use crate::context::{Context, check_whole_document};
use crate::outbox::Outbox;

/// Each interval writes as many documents as there are orders.
const INTERVAL_COUNT: usize = 4;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
const BYTES_PER_MEGABYTE: f64 = 1e6;
const ALL_FILES: &str = "all files";

pub fn run_benchmarks(context: &Context, measurements: &mut Measurements) {
    let server = BenchmarkServer::start(&context.broker);
    let outbox = Outbox::start(&server);
    let database_url = server.get_database_url(&outbox.database);
    let order_count = context.get_order_count();
    let format_name = |interval_number: usize, files: &str| {
        format!(
            "Sustained outbox: peak size of {files}, up to write {} (MB)",
            interval_number * order_count
        )
    };
    for interval_number in 1..=INTERVAL_COUNT {
        let indexes = (interval_number - 1) * order_count..interval_number * order_count;
        let mut peak_sizes = PeakSizes::default();
        let rate = std::thread::scope(|scope| {
            let load_thread = scope.spawn(|| measure_single_writes(&database_url, &context.orders, indexes));
            while !load_thread.is_finished() {
                std::thread::sleep(SAMPLE_INTERVAL);
                peak_sizes.sample_directory(server.data_directory.path());
            }
            load_thread.join().unwrap()
        });
        measurements.add_sample("Sustained outbox: writes (/s)", rate);
        for (files, size_bytes) in peak_sizes.0 {
            measurements.add_sample(
                &format_name(interval_number, files),
                size_bytes as f64 / BYTES_PER_MEGABYTE,
            );
        }
    }
    // The first interval includes the growth to the working size.
    measurements.add_ratio(
        &format_name(INTERVAL_COUNT, ALL_FILES),
        &format_name(2, ALL_FILES),
        "about 1",
    );
    outbox.wait_until_empty();
    context.verify_and_delete_topic(&outbox.topic, INTERVAL_COUNT * order_count, check_whole_document);
}

/// The largest total size that each group of files has had.
#[derive(Default)]
struct PeakSizes(BTreeMap<&'static str, u64>);

impl PeakSizes {
    /// Skips the files that are removed meanwhile.
    fn sample_directory(&mut self, directory: &Path) {
        let mut sizes: BTreeMap<_, u64> = BTreeMap::new();
        for entry in WalkDir::new(directory).into_iter().flatten() {
            if let Ok(metadata) = entry.metadata()
                && metadata.is_file()
            {
                *sizes.entry(ALL_FILES).or_default() += metadata.len();
                *sizes.entry(classify_file(entry.path())).or_default() += metadata.len();
            }
        }
        for (files, size_bytes) in sizes {
            let peak_bytes = self.0.entry(files).or_default();
            *peak_bytes = size_bytes.max(*peak_bytes);
        }
    }
}

fn classify_file(path: &Path) -> &'static str {
    if path.ends_with(docflume::Database::FILE_NAME) {
        "the data file"
    } else {
        "the log"
    }
}
