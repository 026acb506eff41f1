//! Durable puts from one thread of an embedding program, beside the least that a durable write can do.

use std::fs::File;
use std::io::Write;
use std::ops::Range;

use tempfile::TempDir;

use crate::measurements::{Measurements, measure_rate};
use crate::orders::Orders;

const MAX_PUTS_PER_ROUND: usize = 10_000;
const MICROS_PER_SECOND: f64 = 1e6;
const LIBRARY_METRIC: &str = "Library: durable put, one thread (µs)";
const BARE_METRIC: &str = "Bare append and fdatasync (µs)";

/// Alternates between the two loops. The database stays open, so that the rounds include its checkpoints.
pub fn benchmark_durable_puts(orders: &Orders, round_count: usize, measurements: &mut Measurements) {
    let directory = TempDir::new().unwrap();
    let database = docflume::Database::open(directory.path()).unwrap();
    let mut bare_file = File::create(directory.path().join("bare-appends")).unwrap();
    let put_count = MAX_PUTS_PER_ROUND.min(orders.documents.len());
    for round_index in 0..round_count {
        let indexes = round_index * put_count..(round_index + 1) * put_count;
        let append_micros = measure_micros_per_order(orders, indexes.clone(), |id, json| {
            bare_file.write_all([id, json].concat().as_bytes()).unwrap();
            bare_file.sync_data().unwrap();
        });
        measurements.add_sample(BARE_METRIC, append_micros);
        let put_micros = measure_micros_per_order(orders, indexes, |id, json| {
            database.put(id, json).unwrap();
        });
        measurements.add_sample(LIBRARY_METRIC, put_micros);
    }
    measurements.add_ratio(LIBRARY_METRIC, BARE_METRIC, "≤ 1.3");
}

fn measure_micros_per_order(orders: &Orders, indexes: Range<usize>, mut write_order: impl FnMut(&str, &str)) -> f64 {
    let rate = measure_rate(indexes.len(), || {
        for (id, json) in orders.iter_range(indexes) {
            write_order(&id, json);
        }
    });
    MICROS_PER_SECOND / rate
}
