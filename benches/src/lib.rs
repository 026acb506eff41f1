//! Support code for the benchmarks: load generators, baselines and reporting.

mod bare_producer;
mod broker;
mod kafka_connect;
mod latency;
mod library;
mod load;
mod measurements;
mod orders;
mod process_stats;
mod restart;
mod server;

pub use bare_producer::{BareProducer, EVENT_HEADERS, KeyedMessage};
pub use broker::start_warmed_up_broker;
pub use kafka_connect::{KafkaConnect, build_debezium_command, measure_topic_growth_rate};
pub use latency::{LatencyPercentiles, measure_latency, write_at_fixed_rate};
pub use library::benchmark_durable_puts;
pub use load::{measure_bulk_insert, measure_single_writes};
pub use measurements::{Measurements, measure_rate};
pub use orders::{DATED_TOTAL_SCRIPT, Orders, WHOLE_DOCUMENT_SCRIPT, format_order_id, parse_order_index};
pub use process_stats::{PeakMemoryMonitor, read_cpu_seconds, read_resident_megabytes, read_thread_cpu_seconds};
pub use restart::benchmark_restarts;
pub use server::{BenchmarkServer, count_documents};
