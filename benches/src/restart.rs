//! The time from a crash under write load until the restarted server acknowledges a write.

use std::io::{self, BufWriter};
use std::thread::sleep;
use std::time::{Duration, Instant};

use docflume_client::Database;
use reqwest::blocking::Body;

use crate::load::{build_bulk_insert_request, send_single_writes, write_bulk_insert_body};
use crate::measurements::Measurements;
use crate::orders::Orders;
use crate::server::{BenchmarkServer, count_documents};

/// The times from the start of the load until the kill. They differ, so that the log has different lengths to replay.
const KILL_DELAYS: [Duration; 5] = [
    Duration::from_millis(500),
    Duration::from_millis(1100),
    Duration::from_millis(1700),
    Duration::from_millis(2300),
    Duration::from_millis(2900),
];
/// Each load has its own range of order indexes, so that all of its writes are inserts.
const INDEXES_PER_LOAD: usize = 100_000_000;

/// Writes new orders, starting at the given index, until the server is gone. Returns the number that it acknowledged.
type WriteLoad = fn(database_url: &str, orders: &Orders, first_index: usize) -> usize;

/// Kills and restarts `server` repeatedly, under each kind of load. The names of the metrics start with `name`.
pub fn benchmark_restarts(
    name: &str,
    server: &mut BenchmarkServer,
    database: &Database,
    orders: &Orders,
    measurements: &mut Measurements,
) {
    let loads: [(&str, WriteLoad); 2] = [("single writes", write_singly), ("a bulk insert", write_in_bulk)];
    let mut first_index = 0;
    for (load_name, write_load) in loads {
        for kill_delay in KILL_DELAYS {
            first_index += INDEXES_PER_LOAD;
            let restart_time = measure_restart(server, database, orders, write_load, first_index, kill_delay);
            let metric_name = format!("{name}: restart after kill -9 during {load_name} (s)");
            measurements.add_sample(&metric_name, restart_time.as_secs_f64());
        }
    }
}

fn measure_restart(
    server: &mut BenchmarkServer,
    database: &Database,
    orders: &Orders,
    write_load: WriteLoad,
    first_index: usize,
    kill_delay: Duration,
) -> Duration {
    let database_url = server.get_database_url(database);
    let initial_count = count_documents(database);
    let acknowledged_count = std::thread::scope(|scope| {
        let load_thread = scope.spawn(|| write_load(&database_url, orders, first_index));
        sleep(kill_delay);
        assert!(!load_thread.is_finished(), "the load ended before the kill");
        server.server.process.kill();
        load_thread.join().unwrap()
    });

    let start_time = Instant::now();
    server.restart();
    database.put("restarted", "{}").unwrap();
    let restart_time = start_time.elapsed();
    assert!(
        count_documents(database) >= initial_count + acknowledged_count,
        "acknowledged writes were lost"
    );
    restart_time
}

fn write_singly(database_url: &str, orders: &Orders, first_index: usize) -> usize {
    send_single_writes(database_url, orders, first_index..usize::MAX)
}

/// A bulk insert is acknowledged only at its end, which this one never reaches.
fn write_in_bulk(database_url: &str, orders: &Orders, first_index: usize) -> usize {
    let (reader, writer) = io::pipe().unwrap();
    let documents = orders.iter_range(first_index..usize::MAX);
    std::thread::scope(|scope| {
        scope.spawn(|| write_bulk_insert_body(BufWriter::new(writer), documents));
        build_bulk_insert_request(database_url, Body::new(reader))
            .send()
            .unwrap_err();
    });
    0
}
