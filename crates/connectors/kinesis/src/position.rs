//! Converts the records of one shard to items, and tracks the position after each.
//!
//! The detail of a stored position is `<sequence number>` after a whole record, `<sequence number>:<count>` after the
//! first user records of an aggregate, and [`SHARD_END_DETAIL`] after the last record of a closed shard.

use std::ops::RangeInclusive;
use std::sync::Arc;

use aws_sdk_kinesis::types;
use chrono::{DateTime, Utc};
use docflume_connector::{Item, PositionUpdate, Record};

use crate::aggregate::{KPL_PARTITION_KEY, decode_aggregate};

const SHARD_END_DETAIL: &str = "ended";

/// Where a new iterator starts.
pub enum IteratorStart {
    Oldest,
    AtMillis(u64),
    After(Arc<str>),
    /// At an aggregate whose first `read_count` user records have been read.
    InAggregate {
        sequence_number: String,
        read_count: usize,
    },
}

impl IteratorStart {
    pub fn from_detail(detail: Arc<str>) -> Self {
        if let Some((sequence_number, count)) = detail.split_once(':')
            && let Ok(read_count) = count.parse()
        {
            return Self::InAggregate {
                sequence_number: sequence_number.into(),
                read_count,
            };
        }
        Self::After(detail)
    }

    pub fn is_shard_end(&self) -> bool {
        matches!(self, Self::After(detail) if **detail == *SHARD_END_DETAIL)
    }
}

pub struct ShardPosition {
    /// `<stream>/<shard>`
    pub name: Arc<str>,
    pub start: IteratorStart,
    /// The arrival of the last record, and initially the creation of the stream, in seconds since 1970. It is the
    /// offset of each stored position, and so identifies the incarnation of the stream that the position belongs to.
    pub last_arrival_seconds: u64,
    /// The hash keys of the shard, if it comes from a split or a merge. A KPL with an outdated shard map puts other
    /// keys into it too, and then sends those user records again to their own shards.
    pub resharded_key_range: Option<RangeInclusive<u128>>,
}

impl ShardPosition {
    /// Appends one item for a plain `record`, or one for each unread user record of an aggregate.
    pub fn append_items(&mut self, record: types::Record, items: &mut Vec<Item>) {
        let arrival = get_arrival_time(&record).unwrap_or_default();
        let sequence_number: Arc<str> = record.sequence_number.into();
        let read_count = match &self.start {
            IteratorStart::InAggregate {
                sequence_number: aggregate_number,
                read_count,
            } if **aggregate_number == *sequence_number => *read_count,
            _ => 0,
        };
        self.start = IteratorStart::After(sequence_number.clone());
        let arrival_seconds = arrival.timestamp().try_into().unwrap_or(0);
        self.last_arrival_seconds = self.last_arrival_seconds.max(arrival_seconds);

        let id = format!("{}/{sequence_number}", self.name);
        let data = record.data.into_bytes();
        let template = Record {
            topic: self.name.clone(),
            timestamp: arrival,
            ..Record::default()
        };
        let user_records = match decode_aggregate(&data) {
            Ok(Some(user_records)) => user_records,
            // A plain record, or an invalid aggregate.
            result => {
                let record = Record {
                    key: record.partition_key.map(String::into_bytes),
                    value: Some(data),
                    read_error: result.err().map(|error| format!("invalid KPL aggregate: {error}")),
                    ..template
                };
                items.push(Item::new(id, record, self.build_position_update(sequence_number)));
                return;
            }
        };
        let is_from_kpl = record.partition_key.as_deref() == Some(KPL_PARTITION_KEY);
        let key_range = self.resharded_key_range.as_ref().filter(|_| is_from_kpl);
        for (index, user_record) in user_records.into_iter().enumerate().skip(read_count) {
            if key_range.is_some_and(|range| !user_record.is_routed_to(range)) {
                continue;
            }
            let record = Record {
                key: Some(user_record.partition_key.into_bytes()),
                value: Some(user_record.data),
                ..template.clone()
            };
            let update = self.build_position_update(format!("{sequence_number}:{}", index + 1));
            items.push(Item::new(format!("{id}/{index}"), record, update));
        }
        items.push(self.build_position_update(sequence_number).into());
    }

    pub fn build_end_item(&self) -> Item {
        self.build_position_update(SHARD_END_DETAIL).into()
    }

    fn build_position_update(&self, detail: impl Into<Arc<str>>) -> PositionUpdate {
        PositionUpdate::new(self.name.clone(), self.last_arrival_seconds, detail)
    }
}

pub fn get_arrival_time(record: &types::Record) -> Option<DateTime<Utc>> {
    let arrival = record.approximate_arrival_timestamp?;
    DateTime::from_timestamp(arrival.secs(), arrival.subsec_nanos())
}
