//! Support code for the tests, the benchmarks and the chaos campaign: real brokers and servers on 127.0.0.1.

mod broker;
mod bucket;
pub mod chaos;
mod consumer;
mod http;
mod keyspace;
mod kinesis;
mod names;
mod orders;
mod process;
mod proxy;
mod server;
mod services;
mod wait;

pub use broker::{Broker, OutgoingMessage};
pub use bucket::{Bucket, read_output_files};
pub use consumer::{Event, TopicReader};
pub use http::{HttpRequest, get_http_client, serve_http};
pub use keyspace::Keyspace;
pub use names::generate_topic_name;
pub use orders::{ORDER_TOTAL_SCRIPT, assert_order_total, compute_order_total, generate_order};
pub use process::{Process, find_free_port, get_repository_root};
pub use proxy::{ApiKey, InjectedFault, Proxy};
pub use server::{Server, get_binary_path};
pub use services::{AZURE, CASSANDRA, GCS, KINESIS, REGISTRY, S3, Service, ServiceKind};
pub use wait::{WAIT_TIMEOUT, block_on, wait_until, wait_until_with_timeout};
