//! The two task types that connect the documents of the database with Kafka.

mod etl;
mod sink;

pub use etl::EtlConnector;
pub use sink::SinkConnector;
