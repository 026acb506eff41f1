//! Reads the shards of a stream. A shard is read only once its parents have ended, which keeps the order of each key.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use aws_sdk_kinesis::Client;
use aws_sdk_kinesis::error::SdkError;
use aws_sdk_kinesis::types::{self, RecordDistributionStrategy, StreamDescriptionSummary};
use chrono::{DateTime, Utc};
use docflume_api::{KinesisTask, StartPosition};
use docflume_connector::{ConnectorError, ConnectorRuntime, Item, Lag, POLL_TIMEOUT, PositionReader, Source};
use futures_util::future::try_join_all;

use crate::error::{OperationError, convert_sdk_error, is_throttled};
use crate::incarnation::StreamIncarnation;
use crate::position::{IteratorStart, ShardPosition};
use crate::shard::{Shard, THROTTLING_BACKOFF};
use crate::watermark::Watermark;

const LISTING_INTERVAL: Duration = Duration::from_secs(60);
/// Low, because each reply may hold 10 MiB.
const MAX_CONCURRENT_READS: usize = 4;
const MAX_CONCURRENT_PEEKS: usize = 16;

pub struct KinesisSource {
    client: Client,
    task: KinesisTask,
    runtime: ConnectorRuntime,
    shards: Vec<Shard>,
    next_listing_at: Instant,
    /// Whether a shard has ended since the last listing, so that `shards` may lack its children.
    is_listing_outdated: bool,
    /// `None` until the start position and the first watermark are durable. No record is read before that, since a
    /// batch that Kafka does not accept would discard them too.
    watermark: Option<Watermark>,
}

struct StreamListing {
    summary: StreamDescriptionSummary,
    shards: Vec<types::Shard>,
}

impl KinesisSource {
    pub fn new(client: Client, task: KinesisTask, runtime: ConnectorRuntime) -> Self {
        Self {
            client,
            task,
            runtime,
            shards: Vec::new(),
            next_listing_at: Instant::now(),
            is_listing_outdated: false,
            watermark: None,
        }
    }

    /// Returns `None` if a request was throttled.
    async fn fetch_listing(&self) -> Result<Option<StreamListing>, ConnectorError> {
        let summary_request = self.client.describe_stream_summary().stream_name(&self.task.stream);
        let summary_reply = filter_throttling(summary_request.send().await)?;
        let Some(summary) = summary_reply.and_then(|reply| reply.stream_description_summary) else {
            return Ok(None);
        };
        let mut shards = Vec::new();
        let mut request = self.client.list_shards().stream_name(&self.task.stream);
        while let Some(page) = filter_throttling(request.send().await)? {
            shards.extend(page.shards.into_iter().flatten());
            let Some(token) = page.next_token else {
                return Ok(Some(StreamListing { summary, shards }));
            };
            request = self.client.list_shards().next_token(token);
        }
        Ok(None)
    }

    /// Lists the shards, and returns the items that store the start time and the first watermark, if those are new.
    fn refresh_shards(&mut self, positions: &dyn PositionReader) -> Result<Vec<Item>, ConnectorError> {
        let Some(listing) = self.runtime.block_on(self.fetch_listing())?? else {
            self.next_listing_at = Instant::now() + THROTTLING_BACKOFF;
            return Ok(Vec::new());
        };
        let incarnation = StreamIncarnation::new(&self.task.stream, &listing.summary);
        let is_latest = self.task.start_position == StartPosition::Latest;
        // `Latest` is stored as a time, so that it means the same moment after a restart.
        let requested_time = if is_latest {
            Some(Utc::now())
        } else {
            self.task.start_time
        };
        let requested_millis = requested_time.map_or(0, |time| time.timestamp_millis().max(0) as u64);
        let start = incarnation.resolve_start_time(requested_millis, positions)?;
        let starts_now = is_latest && start.item.is_some() && start.millis > 0;

        self.apply_listing(listing, &incarnation, start.millis, starts_now, positions)?;
        self.next_listing_at = Instant::now() + LISTING_INTERVAL;
        self.is_listing_outdated = false;

        let mut items = Vec::from_iter(start.item);
        let trim_horizon = incarnation.get_trim_horizon();
        self.load_watermark(positions)?;
        if let Some(watermark) = &mut self.watermark {
            watermark.check_expiry(trim_horizon);
        } else {
            let start_time = DateTime::from_timestamp_millis(start.millis as i64).unwrap_or_default();
            let oldest_arrival = if starts_now {
                start_time
            } else {
                self.find_oldest_arrival()?
            };
            let lower_bound = oldest_arrival.max(start_time).max(incarnation.get_creation_time());
            let watermark = Watermark::create_initial(&self.task.stream, lower_bound, trim_horizon);
            items.push(watermark.to_position_update().into());
        }
        Ok(items)
    }

    /// Makes `self.shards` match `listing`. With `starts_now`, each new shard is opened after its latest record.
    fn apply_listing(
        &mut self,
        listing: StreamListing,
        incarnation: &StreamIncarnation,
        start_millis: u64,
        starts_now: bool,
        positions: &dyn PositionReader,
    ) -> Result<(), ConnectorError> {
        let created_at_seconds = incarnation.created_at_seconds;
        // A shard is no longer listed once its records have passed the stream's retention.
        let is_listed = |shard: &Shard| {
            listing
                .shards
                .iter()
                .any(|listed_shard| listed_shard.shard_id == shard.id)
        };
        self.shards
            .retain(|shard| shard.stream_created_at_seconds == created_at_seconds && is_listed(shard));
        let is_first_listing = self.shards.is_empty();
        for listed_shard in listing.shards {
            let sequence_numbers = listed_shard.sequence_number_range.as_ref();
            let is_closed = sequence_numbers.is_some_and(|range| range.ending_sequence_number.is_some());
            if let Some(shard) = self.shards.iter_mut().find(|shard| shard.id == listed_shard.shard_id) {
                shard.is_closed = is_closed;
                continue;
            }
            let name = format!("{}/{}", self.task.stream, listed_shard.shard_id);
            let start = match positions.get_position(&name)? {
                // A position with a lower offset belongs to an earlier incarnation.
                Some(position) if position.offset >= created_at_seconds => IteratorStart::from_detail(position.detail),
                _ if is_first_listing && start_millis > 0 => IteratorStart::AtMillis(start_millis),
                _ => IteratorStart::Oldest,
            };
            let position = ShardPosition {
                name: name.into(),
                start,
                last_arrival_seconds: created_at_seconds,
                resharded_key_range: get_resharded_key_range(&listing.summary, &listed_shard),
            };
            let parent_ids = [listed_shard.parent_shard_id, listed_shard.adjacent_parent_shard_id];
            let parent_ids = parent_ids.into_iter().flatten().collect();
            let mut shard = Shard::new(listed_shard.shard_id, parent_ids, created_at_seconds, position);
            shard.is_closed = is_closed;
            if starts_now {
                self.runtime
                    .block_on(shard.open_at_latest(&self.client, &self.task.stream))??;
            }
            self.shards.push(shard);
        }
        Ok(())
    }

    fn load_watermark(&mut self, positions: &dyn PositionReader) -> Result<(), ConnectorError> {
        if self.watermark.is_none() {
            self.watermark = Watermark::load(&self.task.stream, positions)?;
        }
        Ok(())
    }

    /// Returns a lower bound on the arrival time of the unread records of all shards.
    fn find_oldest_arrival(&mut self) -> Result<DateTime<Utc>, ConnectorError> {
        let mut oldest_arrival = Utc::now();
        for shards in self.shards.chunks_mut(MAX_CONCURRENT_PEEKS) {
            let peeks: Vec<_> = shards
                .iter_mut()
                .filter(|shard| !shard.has_ended)
                .map(|shard| shard.peek_arrival_time(&self.client, &self.task.stream))
                .collect();
            for arrival in self.runtime.block_on(try_join_all(peeks))?? {
                oldest_arrival = oldest_arrival.min(arrival.unwrap_or(DateTime::UNIX_EPOCH));
            }
        }
        Ok(oldest_arrival)
    }

    /// Reads the shards that have been due for the longest time, or sleeps if none is due.
    fn read_due_shards(&mut self) -> Result<Vec<Item>, ConnectorError> {
        let readable_names: HashSet<_> = self
            .list_readable_shards()
            .map(|shard| shard.position.name.clone())
            .collect();
        let now = Instant::now();
        let mut due_shards: Vec<_> = self
            .shards
            .iter_mut()
            .filter(|shard| shard.get_due_time() <= Some(now) && readable_names.contains(&shard.position.name))
            .collect();
        due_shards.sort_by_key(|shard| shard.get_due_time());
        due_shards.truncate(MAX_CONCURRENT_READS);
        if due_shards.is_empty() {
            self.runtime.get_shutdown().sleep(POLL_TIMEOUT / 2);
        }
        let reads: Vec<_> = due_shards
            .iter_mut()
            .map(|shard| shard.read_items(&self.client, &self.task.stream))
            .collect();
        let items_by_shard = self.runtime.block_on(try_join_all(reads))??;
        if due_shards.iter().any(|shard| shard.requires_listing()) {
            self.next_listing_at = Instant::now();
        }
        self.is_listing_outdated |= due_shards.iter().any(|shard| shard.has_ended);
        Ok(items_by_shard.into_iter().flatten().collect())
    }

    /// Returns the time up to which every shard has been read, or `None` while the progress of any shard is unknown.
    fn get_read_until(&self) -> Option<DateTime<Utc>> {
        if self.is_listing_outdated {
            return None;
        }
        self.list_readable_shards()
            .map(|shard| shard.read_until)
            .min()
            .flatten()
    }

    /// Returns the shards that have not ended, and whose parents have.
    fn list_readable_shards(&self) -> impl Iterator<Item = &Shard> {
        let unfinished_shards = self.shards.iter().filter(|shard| !shard.has_ended);
        let unfinished_ids: HashSet<_> = unfinished_shards.clone().map(|shard| &shard.id).collect();
        unfinished_shards.filter(move |shard| !shard.parent_ids.iter().any(|id| unfinished_ids.contains(id)))
    }
}

impl Source for KinesisSource {
    fn read_items(&mut self, positions: &dyn PositionReader) -> Result<Vec<Item>, ConnectorError> {
        if self.next_listing_at <= Instant::now() {
            return self.refresh_shards(positions);
        }
        self.load_watermark(positions)?;
        if self.watermark.is_none() {
            self.runtime.get_shutdown().sleep(POLL_TIMEOUT / 2);
            return Ok(Vec::new());
        }
        let mut items = self.read_due_shards()?;
        if let Some(read_until) = self.get_read_until()
            && let Some(watermark) = &mut self.watermark
        {
            items.extend(watermark.advance_to(read_until));
        }
        Ok(items)
    }

    /// Kinesis reports no record counts, so each shard that is behind counts as one record, as does a missing listing.
    fn get_lag(&self) -> Lag {
        let shard_lags = self.shards.iter().filter_map(|shard| shard.lag);
        Lag {
            record_count: shard_lags.clone().count() as u64 + u64::from(self.shards.is_empty()),
            age: shard_lags.max(),
        }
    }
}

/// See [`ShardPosition::resharded_key_range`]. A stream with automatic distribution ignores hash keys.
fn get_resharded_key_range(summary: &StreamDescriptionSummary, shard: &types::Shard) -> Option<RangeInclusive<u128>> {
    let ignores_hash_keys = summary.record_distribution_strategy == Some(RecordDistributionStrategy::Auto);
    if shard.parent_shard_id.is_none() || ignores_hash_keys {
        return None;
    }
    let range = shard.hash_key_range.as_ref()?;
    Some(range.starting_hash_key.parse().ok()?..=range.ending_hash_key.parse().ok()?)
}

/// Returns `None` if the request was throttled.
fn filter_throttling<T>(result: Result<T, SdkError<impl OperationError>>) -> Result<Option<T>, ConnectorError> {
    match result {
        Ok(reply) => Ok(Some(reply)),
        Err(error) if is_throttled(&error) => Ok(None),
        Err(error) => Err(ConnectorError::from_transient(convert_sdk_error(&error))),
    }
}
