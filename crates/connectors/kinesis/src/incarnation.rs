//! Detects a stream that was deleted and created again, which Kinesis does not report.

use std::time::Duration;

use aws_sdk_kinesis::types::StreamDescriptionSummary;
use chrono::{DateTime, Utc};
use docflume_connector::{ConnectorError, Item, PositionReader, PositionUpdate};

const REPLACEMENT_REASON: &str = "the stream was replaced, and the unread records of the old one are lost. Reading \
    resumes at the beginning of the new one";

/// One of the streams that have had the same name. Its creation time identifies it.
pub struct StreamIncarnation {
    name: String,
    /// In seconds since 1970.
    pub created_at_seconds: u64,
    retention: Duration,
}

/// The arrival time from which a task reads an incarnation.
pub struct StartTime {
    /// In milliseconds since 1970. Zero means the oldest record.
    pub millis: u64,
    /// The item that stores `millis`, unless that is stored already.
    pub item: Option<Item>,
}

impl StreamIncarnation {
    pub fn new(name: &str, summary: &StreamDescriptionSummary) -> Self {
        Self {
            name: name.into(),
            created_at_seconds: summary.stream_creation_timestamp.secs() as u64,
            retention: Duration::from_hours(summary.retention_period_hours as u64),
        }
    }

    /// Returns the stored start time, or `requested_millis` on the first run. The stored position has the start time as
    /// its offset, and `created_at_seconds` as its detail.
    pub fn resolve_start_time(
        &self,
        requested_millis: u64,
        positions: &dyn PositionReader,
    ) -> Result<StartTime, ConnectorError> {
        let stream = format!("{}/start", self.name);
        let detail = self.created_at_seconds.to_string();
        Ok(match positions.get_position(&stream)? {
            None => StartTime {
                millis: requested_millis,
                item: Some(PositionUpdate::new(stream, requested_millis, detail).into()),
            },
            Some(position) if *position.detail == detail => StartTime {
                millis: position.offset,
                item: None,
            },
            Some(_) => {
                let id = format!("{}/replaced-{detail}", self.name);
                let update = PositionUpdate::new(stream, 0, detail);
                StartTime {
                    millis: 0,
                    item: Some(Item::for_missing_input(id, REPLACEMENT_REASON.into(), update)),
                }
            }
        })
    }

    pub fn get_creation_time(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_secs(self.created_at_seconds as i64).unwrap_or_default()
    }

    /// Returns the arrival time before which the stream has no records.
    pub fn get_trim_horizon(&self) -> DateTime<Utc> {
        Utc::now() - self.retention
    }
}
