//! Detects records that have expired unread, which Kinesis skips without an error.

use std::ops::Range;

use chrono::{DateTime, TimeDelta, Utc};
use docflume_connector::{ConnectorError, Item, PositionReader, PositionUpdate};

/// The watermark is stored whenever it has advanced by this much.
const STORE_INTERVAL: TimeDelta = TimeDelta::minutes(1);
/// The time in which a new task must read each shard once. The trim horizon advances continuously, so a watermark that
/// started at it would expire before the first read.
const STARTUP_GRACE_PERIOD: TimeDelta = TimeDelta::minutes(5);
const TIME_FORMAT: &str = "%F %T";

/// A lower bound on the arrival time of every unread record of a stream.
pub struct Watermark {
    stream_name: String,
    time: DateTime<Utc>,
    stored_time: DateTime<Utc>,
    /// The arrival times of the records that have expired, until an item reports them.
    expired_range: Option<Range<DateTime<Utc>>>,
}

impl Watermark {
    fn new(stream_name: &str, time: DateTime<Utc>) -> Self {
        Self {
            stream_name: stream_name.into(),
            time,
            stored_time: time,
            expired_range: None,
        }
    }

    /// Returns the watermark of a new task, none of whose records arrived before `lower_bound`.
    pub fn create_initial(stream_name: &str, lower_bound: DateTime<Utc>, trim_horizon: DateTime<Utc>) -> Self {
        Self::new(stream_name, lower_bound.max(trim_horizon + STARTUP_GRACE_PERIOD))
    }

    /// Returns `None` if no watermark is stored durably.
    pub fn load(stream_name: &str, positions: &dyn PositionReader) -> Result<Option<Self>, ConnectorError> {
        let position = positions.get_confirmed_position(&build_position_name(stream_name))?;
        let time = position.and_then(|position| DateTime::from_timestamp_millis(position.offset as i64));
        Ok(time.map(|time| Self::new(stream_name, time)))
    }

    pub fn to_position_update(&self) -> PositionUpdate {
        PositionUpdate::new(
            build_position_name(&self.stream_name),
            self.time.timestamp_millis() as u64,
            "",
        )
    }

    /// Records that Kinesis has deleted whatever arrived before `trim_horizon`.
    pub fn check_expiry(&mut self, trim_horizon: DateTime<Utc>) {
        if self.time < trim_horizon {
            let start = self.expired_range.as_ref().map_or(self.time, |range| range.start);
            self.expired_range = Some(start..trim_horizon);
            self.time = trim_horizon;
        }
    }

    /// Returns the item, if any, that stores the watermark or reports expired records. It follows the records that were
    /// read before `read_until`, so an outage of Kafka results in one report rather than one for each attempt.
    pub fn advance_to(&mut self, read_until: DateTime<Utc>) -> Option<Item> {
        self.time = self.time.max(read_until);
        if self.expired_range.is_none() && self.time - self.stored_time < STORE_INTERVAL {
            return None;
        }
        self.stored_time = self.time;
        let Some(Range { start, end }) = self.expired_range.take() else {
            return Some(self.to_position_update().into());
        };
        let reason = format!(
            "Kinesis deleted any records that arrived from {} to {} UTC before they were read",
            start.format(TIME_FORMAT),
            end.format(TIME_FORMAT)
        );
        Some(Item::for_missing_input(
            format!("{}/gap-{}", self.stream_name, end.timestamp()),
            reason,
            self.to_position_update(),
        ))
    }
}

fn build_position_name(stream_name: &str) -> String {
    format!("{stream_name}/watermark")
}
