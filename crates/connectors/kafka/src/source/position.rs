//! The stored form of a position in a partition.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use docflume_common::Position;

/// The stored `Position::detail` is `<topic_id>;<leader_epoch>;<caught_up_at in milliseconds>`. Any field may be
/// empty, and the last two may be absent.
#[derive(Debug, Clone)]
pub struct PartitionPosition {
    /// The next offset to read.
    pub offset: u64,
    /// Empty if the broker has no topic IDs.
    pub topic_id: Arc<str>,
    /// No message below `offset` was appended in a later leader epoch.
    pub leader_epoch: Option<i32>,
    /// No message at or above `offset` was readable before this time.
    pub caught_up_at: DateTime<Utc>,
}

impl PartitionPosition {
    pub fn new(offset: u64, topic_id: Arc<str>) -> Self {
        Self {
            offset,
            topic_id,
            leader_epoch: None,
            caught_up_at: Utc::now(),
        }
    }

    pub fn parse(position: &Position) -> Self {
        let mut fields = position.detail.split(';');
        let topic_id = fields.next().unwrap_or_default().into();
        let leader_epoch = fields.next().and_then(|epoch| epoch.parse().ok());
        let caught_up_at = fields
            .next()
            .and_then(|millis| DateTime::from_timestamp_millis(millis.parse().ok()?));
        Self {
            offset: position.offset,
            topic_id,
            leader_epoch,
            caught_up_at: caught_up_at.unwrap_or_else(Utc::now),
        }
    }

    pub fn format_detail(&self) -> Arc<str> {
        let leader_epoch = self.leader_epoch.map(|epoch| epoch.to_string()).unwrap_or_default();
        format!(
            "{};{leader_epoch};{}",
            self.topic_id,
            self.caught_up_at.timestamp_millis()
        )
        .into()
    }
}
