//! The read state of one assigned partition.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use docflume_connector::{Item, PositionUpdate};

use super::compaction::TombstoneRetention;
use super::position::PartitionPosition;

/// `caught_up_at` trails by about a second even at the end of the log, where nothing is compacted. So while the
/// consumer runs, a shorter tombstone retention counts as this long.
const MIN_RUNNING_RETENTION: TimeDelta = TimeDelta::seconds(5);
/// How often in one tombstone retention `caught_up_at` is stored, if no message stores it.
const CHECKPOINTS_PER_RETENTION: i32 = 10;

pub struct Partition {
    pub stream: Arc<str>,
    /// The last offset that was committed to the consumer group.
    pub committed_offset: Option<u64>,
    position: PartitionPosition,
    /// `position.format_detail()`, which the position updates share.
    detail: Arc<str>,
    end_offset: u64,
    /// Becomes `caught_up_at` once the position reaches it.
    catch_up_target: Option<EndObservation>,
    has_caught_up: bool,
    /// The `caught_up_at` of the last checkpoint.
    checkpointed_at: DateTime<Utc>,
    /// `None` if the topic keeps its tombstones, or the script ignores them.
    tombstone_retention: Option<TombstoneRetention>,
}

#[derive(Clone, Copy)]
struct EndObservation {
    end_offset: u64,
    observed_at: DateTime<Utc>,
}

impl Partition {
    /// `is_new` is true if the script had no position in the partition.
    pub fn new(
        stream: Arc<str>,
        position: PartitionPosition,
        is_new: bool,
        tombstone_retention: Option<TombstoneRetention>,
    ) -> Self {
        Self {
            stream,
            committed_offset: None,
            detail: position.format_detail(),
            end_offset: position.offset,
            catch_up_target: None,
            has_caught_up: is_new,
            checkpointed_at: position.caught_up_at,
            position,
            tombstone_retention,
        }
    }

    pub fn get_next_offset(&self) -> u64 {
        self.position.offset
    }

    pub fn get_lag(&self) -> u64 {
        self.end_offset.saturating_sub(self.position.offset)
    }

    pub fn to_position_update(&self) -> PositionUpdate {
        PositionUpdate::new(self.stream.clone(), self.position.offset, self.detail.clone())
    }

    /// Moves the position past the message at `offset`.
    pub fn advance_past(&mut self, offset: u64, leader_epoch: Option<i32>) {
        self.position.offset = offset + 1;
        if leader_epoch != self.position.leader_epoch {
            self.position.leader_epoch = leader_epoch;
            self.detail = self.position.format_detail();
        }
    }

    /// Moves the position over offsets without a readable message, up to `offset`. Returns a dead letter if they
    /// may have held a tombstone: a consumer cannot tell compacted offsets from transaction markers.
    pub fn skip_to(&mut self, offset: u64) -> Option<Item> {
        if offset <= self.position.offset {
            return None;
        }
        let first_offset = self.position.offset;
        self.position.offset = offset;
        let retention = self.tombstone_retention?;
        let min_retention = if self.has_caught_up {
            MIN_RUNNING_RETENTION
        } else {
            TimeDelta::zero()
        };
        let now = Utc::now();
        if now - self.position.caught_up_at <= retention.duration.max(min_retention) {
            return None;
        }
        // One dead letter covers all the messages that exist by now.
        self.set_caught_up_at(now);
        let id = format!("{}/tombstones-{first_offset}", self.stream);
        Some(Item::for_missing_input(
            id,
            retention.describe_expiry(first_offset),
            self.to_position_update(),
        ))
    }

    /// Records the partition's end offset as of `observed_at`. Returns an update if `caught_up_at` is due to be stored.
    pub fn record_end_offset(&mut self, end_offset: u64, observed_at: DateTime<Utc>) -> Option<PositionUpdate> {
        self.end_offset = end_offset;
        let latest = EndObservation {
            end_offset,
            observed_at,
        };
        let target = match self.catch_up_target {
            Some(target) if self.position.offset < end_offset => target,
            _ => latest,
        };
        if self.position.offset < target.end_offset {
            self.catch_up_target = Some(target);
            return None;
        }
        self.catch_up_target = Some(latest);
        self.set_caught_up_at(target.observed_at);

        let interval = (self.tombstone_retention?.duration / CHECKPOINTS_PER_RETENTION).max(MIN_RUNNING_RETENTION);
        if self.position.caught_up_at - self.checkpointed_at < interval {
            return None;
        }
        self.checkpointed_at = self.position.caught_up_at;
        Some(self.to_position_update())
    }

    fn set_caught_up_at(&mut self, time: DateTime<Utc>) {
        self.has_caught_up = true;
        self.position.caught_up_at = self.position.caught_up_at.max(time);
        self.detail = self.position.format_detail();
    }
}
