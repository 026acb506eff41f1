//! The definitions of the task types. Each type has Kafka as its input or its output.

mod cassandra;
mod definition;
mod etl;
mod files;
mod format;
mod guarantee;
mod kinesis;
mod object_storage;
mod saved;
mod sink;
mod start_from;
mod task;

pub use cassandra::{CassandraTask, Consistency, ErrorPolicy};
pub use definition::MAIN_SCRIPT_NAME;
pub use etl::{Changes, EtlStartFrom, EtlTask, Queue, Transform};
pub use files::FilesTask;
pub use format::{Format, Formats};
pub use guarantee::Guarantee;
pub use kinesis::{KinesisTask, StartPosition};
pub use object_storage::{ObjectStorageTask, Partitioning};
pub use saved::{SavedTask, ScriptId};
pub use sink::{SinkScript, SinkTask};
pub use start_from::StartFrom;
pub use task::{Task, TaskType};
