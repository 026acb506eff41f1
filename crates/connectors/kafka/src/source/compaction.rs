//! How long a compacted topic keeps its tombstones.

use chrono::TimeDelta;

use crate::client::admin::describe_topic_config;
use crate::client::producer::Producer;
use crate::error::ClientError;

/// Kafka's default for `delete.retention.ms`.
const DEFAULT_RETENTION: TimeDelta = TimeDelta::days(1);

#[derive(Debug, Clone, Copy)]
pub struct TombstoneRetention {
    pub duration: TimeDelta,
    /// The topic's configuration is not readable, so the topic is assumed to be compacted with the default retention.
    is_assumed: bool,
}

impl TombstoneRetention {
    /// Returns `None` if `topic` is not compacted.
    pub fn fetch(producer: &Producer, topic: &str) -> Result<Option<Self>, ClientError> {
        let Some(config) = describe_topic_config(producer, topic)? else {
            return Ok(Some(Self {
                duration: DEFAULT_RETENTION,
                is_assumed: true,
            }));
        };
        let is_compacted = config
            .get("cleanup.policy")
            .is_some_and(|policy| policy.contains("compact"));
        let millis = config.get("delete.retention.ms").and_then(|millis| millis.parse().ok());
        let duration = millis
            .and_then(TimeDelta::try_milliseconds)
            .unwrap_or(DEFAULT_RETENTION);
        Ok(is_compacted.then_some(Self {
            duration,
            is_assumed: false,
        }))
    }

    /// Returns the reason of the dead letter for missing offsets that start at `first_offset`.
    pub fn describe_expiry(self, first_offset: u64) -> String {
        let origin = if self.is_assumed {
            "Kafka's default, assumed because the topic's configuration needs DESCRIBE_CONFIGS"
        } else {
            "the topic's setting"
        };
        format!(
            "compaction may have removed tombstones from offset {first_offset} on before they were read, so their \
             keys may not have been deleted: offsets are missing, and reading was behind for longer than \
             delete.retention.ms ({} ms, {origin})",
            self.duration.num_milliseconds()
        )
    }
}
