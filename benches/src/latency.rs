//! The latency from a scheduled write until a consumer reads its message.

use std::time::{Duration, Instant};

use docflume_tests::{TopicReader, WAIT_TIMEOUT, generate_order};

use crate::measurements::Measurements;

/// 1,000 writes per second.
const WRITE_INTERVAL_MICROS: u64 = 1000;
const MICROS_PER_MILLI: f64 = 1000.0;

pub struct LatencyPercentiles {
    p50_millis: f64,
    p99_millis: f64,
}

impl LatencyPercentiles {
    pub fn add_to(&self, measurements: &mut Measurements, system_name: &str) {
        measurements.add_sample(&format!("{system_name}: latency p50 (ms)"), self.p50_millis);
        measurements.add_sample(&format!("{system_name}: latency p99 (ms)"), self.p99_millis);
    }
}

fn get_unix_micros() -> i64 {
    chrono::Utc::now().timestamp_micros()
}

/// Calls each of `writers` in turn, on its own thread, with the index and the JSON of an order. The property `Due` of
/// each order is its scheduled time, so the delay of a writer that falls behind counts as latency.
pub fn write_at_fixed_rate<W: FnMut(usize, &str) + Send>(writers: Vec<W>, write_count: usize) {
    let start_micros = get_unix_micros();
    let start_time = Instant::now();
    let writer_count = writers.len();
    std::thread::scope(|scope| {
        for (first_index, mut write_order) in writers.into_iter().enumerate() {
            scope.spawn(move || {
                for index in (first_index..write_count).step_by(writer_count) {
                    let offset_micros = index as u64 * WRITE_INTERVAL_MICROS;
                    let due_micros = start_micros + offset_micros as i64;
                    let json = generate_order(index as u64).replacen('{', &format!(r#"{{"Due":{due_micros},"#), 1);
                    std::thread::sleep(Duration::from_micros(offset_micros).saturating_sub(start_time.elapsed()));
                    write_order(index, &json);
                }
            });
        }
    });
}

/// Runs `write_orders` on another thread, and measures the time from `Due` until `reader` returns each message. The
/// first third of the messages is a warm-up.
pub fn measure_latency(
    mut reader: TopicReader,
    message_count: usize,
    write_orders: impl FnOnce() + Send,
) -> LatencyPercentiles {
    let mut latencies_micros = Vec::with_capacity(message_count);
    std::thread::scope(|scope| {
        scope.spawn(write_orders);
        for _ in 0..message_count {
            let event = reader
                .poll_event(WAIT_TIMEOUT)
                .expect("timed out waiting for a message");
            let due_micros = parse_due_micros(&event.value.unwrap());
            latencies_micros.push(get_unix_micros() - due_micros);
        }
    });
    let samples = &mut latencies_micros[message_count / 3..];
    samples.sort();
    let get_percentile_millis = |percent: usize| samples[samples.len() * percent / 100] as f64 / MICROS_PER_MILLI;
    LatencyPercentiles {
        p50_millis: get_percentile_millis(50),
        p99_millis: get_percentile_millis(99),
    }
}

/// Searches the text instead of parsing it, because Debezium's messages contain the order as an escaped string.
fn parse_due_micros(message: &str) -> i64 {
    let (_, text_after_name) = message.split_once("Due").unwrap();
    let mut digit_runs = text_after_name.split(|character: char| !character.is_ascii_digit());
    digit_runs.find(|digits| !digits.is_empty()).unwrap().parse().unwrap()
}
