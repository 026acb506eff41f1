//! The task type that publishes the lines of text files to Kafka.

use super::definition::{TaskDefinition, define_task};
use super::guarantee::Guarantee;
use crate::connection::ConnectionType;

define_task! {
    /// Publishes each line of the text files in a directory and its subdirectories.
    #[serde(deny_unknown_fields)]
    FilesTask {
        /// The name of an `ObjectStorage` connection string. Null for a directory on the server.
        storage: Option<String>,
        /// An absolute path on the server, or a path in the bucket.
        #[serde(rename = "Folder")]
        directory: String,
        /// The topic that the lines are published to. Empty if there is a `Script`.
        topic: String,
        /// Runs on each line, and publishes with `loadTo`.
        script: Option<String>,
        /// A glob such as `*.csv`, matched in any letter case. With a `/` it matches the path relative to `Folder`.
        pattern: String = "*".into(),
        /// A label such as `windows-1252` or `utf-16le`. A byte order mark overrides it.
        encoding: String = "utf-8".into(),
        /// The number of lines to skip at the start of each file.
        skip_lines: u32,
        /// The maximum number of lines in one transaction.
        batch_size: u32 = 65_536,
        /// A longer line is parked.
        max_line_bytes: u32 = 1_000_000,
        /// A last line without a line break is sent once its file has been closed and unchanged for this long.
        finished_after_seconds: u32 = 10,
        /// The interval between listings of a bucket.
        poll_seconds: u32 = 5,
        guarantee: Guarantee,
    }
}

impl TaskDefinition for FilesTask {
    const DEFAULT_NAME_PREFIX: &str = "Text files to";
    const READS_KAFKA: bool = false;

    fn get_service_connection(&self) -> Option<(ConnectionType, &str)> {
        Some((ConnectionType::ObjectStorage, self.storage.as_deref()?))
    }
}
