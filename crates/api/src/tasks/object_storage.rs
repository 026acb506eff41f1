//! The task type that writes Kafka's messages to object storage.

use super::definition::{TaskDefinition, define_task};
use crate::choice::choice;
use crate::connection::ConnectionType;

define_task! {
    /// Writes Kafka's messages to objects, in directories by topic and time.
    #[serde(deny_unknown_fields)]
    ObjectStorageTask {
        /// The name of an `ObjectStorage` connection string. Null for a directory on the server.
        storage: Option<String>,
        /// An absolute path on the server, or a path in the bucket. The task creates `topics/` in it.
        #[serde(rename = "Folder")]
        directory: String,
        topics: Vec<String>,
        partitioning: Partitioning,
        /// Objects are written once the task has buffered this many records.
        flush_records: u32 = 100_000,
        /// Objects are written once the task has buffered this many bytes.
        flush_bytes: u32 = 32 << 20,
        /// Objects are written once the task has buffered a record for this long.
        flush_seconds: u32 = 60,
        /// If true, messages with a null value are skipped. Otherwise they are parked.
        skip_tombstones: bool,
    }
}

impl TaskDefinition for ObjectStorageTask {
    const DEFAULT_NAME_PREFIX: &str = "Object storage from";
    const READS_KAFKA: bool = true;

    fn get_service_connection(&self) -> Option<(ConnectionType, &str)> {
        Some((ConnectionType::ObjectStorage, self.storage.as_deref()?))
    }
}

choice! {
    /// The period that one directory of objects covers, by the records' timestamps in UTC.
    Partitioning {
        #[default]
        Hourly,
        Daily,
    }
}
