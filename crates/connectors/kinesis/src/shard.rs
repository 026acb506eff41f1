//! Reads one shard, within the rate limits of Kinesis.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use aws_sdk_kinesis::Client;
use aws_sdk_kinesis::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_kinesis::operation::get_records::GetRecordsOutput;
use aws_sdk_kinesis::operation::get_shard_iterator::builders::GetShardIteratorFluentBuilder as IteratorRequest;
use aws_sdk_kinesis::primitives;
use aws_sdk_kinesis::types::{self, ShardIteratorType};
use chrono::{DateTime, Utc};
use docflume_connector::{ConnectorError, Item};

use crate::error::{OperationError, convert_sdk_error, is_throttled};
use crate::position::{IteratorStart, ShardPosition, get_arrival_time};

/// One reply can hold a million user records. A read converts no further record once it has this many items.
const MAX_ITEMS_PER_READ: usize = 10_000;
/// A shard allows five requests a second, from all of its readers together.
const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(200);
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The first delay after throttling. AWS recommends at least a second, and an exponential backoff.
pub const THROTTLING_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF_EXPONENT: u32 = 3;

/// What the last reply indicates about the end of the shard.
#[derive(Clone, Copy, PartialEq)]
enum EndState {
    NotReached,
    /// The reply has neither an iterator nor child shards. AWS calls that invalid, but emulators end a shard this way.
    Suspected,
    Confirmed,
}

pub struct Shard {
    pub id: String,
    pub position: ShardPosition,
    /// In seconds since 1970.
    pub stream_created_at_seconds: u64,
    pub parent_ids: Vec<String>,
    /// Whether the last listing showed an ending sequence number.
    pub is_closed: bool,
    pub has_ended: bool,
    /// `None` once the reader has caught up.
    pub lag: Option<Duration>,
    /// A lower bound on the arrival time of the first unread record.
    pub read_until: Option<DateTime<Utc>>,
    /// The value of `read_until` once `buffered_records` is empty.
    fetched_until: Option<DateTime<Utc>>,
    buffered_records: VecDeque<types::Record>,
    end_state: EndState,
    next_request_at: Instant,
    iterator: Option<String>,
    /// The number of consecutive throttled requests, up to [`MAX_BACKOFF_EXPONENT`].
    backoff_exponent: u32,
}

impl Shard {
    pub fn new(id: String, parent_ids: Vec<String>, stream_created_at_seconds: u64, position: ShardPosition) -> Self {
        let has_ended = position.start.is_shard_end();
        Self {
            id,
            position,
            stream_created_at_seconds,
            parent_ids,
            is_closed: false,
            has_ended,
            lag: (!has_ended).then_some(Duration::ZERO),
            read_until: None,
            fetched_until: None,
            buffered_records: VecDeque::new(),
            end_state: EndState::NotReached,
            next_request_at: Instant::now(),
            iterator: None,
            backoff_exponent: 0,
        }
    }

    /// Returns the time from which the shard can be read. `None`, which sorts first, means that it has buffered
    /// records.
    pub fn get_due_time(&self) -> Option<Instant> {
        self.buffered_records.is_empty().then_some(self.next_request_at)
    }

    /// Whether a new listing could confirm the end of the shard, or show its children.
    pub fn requires_listing(&self) -> bool {
        self.has_ended || (self.end_state == EndState::Suspected && !self.is_closed)
    }

    pub async fn open_at_latest(&mut self, client: &Client, stream: &str) -> Result<(), ConnectorError> {
        let request = client
            .get_shard_iterator()
            .shard_iterator_type(ShardIteratorType::Latest);
        self.open_iterator(request, stream).await
    }

    async fn open_at_position(&mut self, client: &Client, stream: &str) -> Result<(), ConnectorError> {
        let request = client.get_shard_iterator();
        let request = match &self.position.start {
            IteratorStart::Oldest => request.shard_iterator_type(ShardIteratorType::TrimHorizon),
            IteratorStart::AtMillis(millis) => request
                .shard_iterator_type(ShardIteratorType::AtTimestamp)
                .timestamp(primitives::DateTime::from_millis(*millis as i64)),
            IteratorStart::After(sequence_number) => request
                .shard_iterator_type(ShardIteratorType::AfterSequenceNumber)
                .starting_sequence_number(&**sequence_number),
            IteratorStart::InAggregate { sequence_number, .. } => request
                .shard_iterator_type(ShardIteratorType::AtSequenceNumber)
                .starting_sequence_number(sequence_number),
        };
        self.open_iterator(request, stream).await
    }

    async fn open_iterator(&mut self, request: IteratorRequest, stream: &str) -> Result<(), ConnectorError> {
        match request.stream_name(stream).shard_id(&self.id).send().await {
            Ok(reply) => self.iterator = reply.shard_iterator,
            Err(error) => self.schedule_retry(&error)?,
        }
        Ok(())
    }

    /// Returns a lower bound on the arrival time of the first unread record without consuming it, or `None` if
    /// throttled.
    pub async fn peek_arrival_time(
        &mut self,
        client: &Client,
        stream: &str,
    ) -> Result<Option<DateTime<Utc>>, ConnectorError> {
        let Some(reply) = self.fetch_records(client, stream, Some(1)).await? else {
            return Ok(None);
        };
        Ok(match reply.records.first() {
            Some(record) => get_arrival_time(record),
            None => Some(Utc::now() - get_lag(&reply)),
        })
    }

    pub async fn read_items(&mut self, client: &Client, stream: &str) -> Result<Vec<Item>, ConnectorError> {
        if self.buffered_records.is_empty()
            && let Some(reply) = self.fetch_records(client, stream, None).await?
        {
            self.apply_reply(reply);
        }
        let mut items = Vec::new();
        while items.len() < MAX_ITEMS_PER_READ
            && let Some(record) = self.buffered_records.pop_front()
        {
            self.position.append_items(record, &mut items);
        }
        if self.buffered_records.is_empty() {
            self.read_until = self.fetched_until;
            if self.end_state == EndState::Confirmed {
                self.has_ended = true;
                self.lag = None;
                items.push(self.position.build_end_item());
            }
        }
        Ok(items)
    }

    /// Returns `None` if the shard is throttled or its iterator has expired.
    async fn fetch_records(
        &mut self,
        client: &Client,
        stream: &str,
        limit: Option<i32>,
    ) -> Result<Option<GetRecordsOutput>, ConnectorError> {
        if self.iterator.is_none() {
            self.open_at_position(client, stream).await?;
        }
        let Some(iterator) = &self.iterator else {
            return Ok(None);
        };
        let request = client.get_records().shard_iterator(iterator).set_limit(limit);
        match request.send().await {
            Ok(reply) => Ok(Some(reply)),
            Err(error) => {
                self.schedule_retry(&error)?;
                Ok(None)
            }
        }
    }

    fn apply_reply(&mut self, reply: GetRecordsOutput) {
        let lag = get_lag(&reply);
        let has_records = !reply.records.is_empty();
        let has_children = !reply.child_shards().is_empty();
        let repeats_end = self.end_state == EndState::Suspected && self.is_closed && !has_records;
        match reply.next_shard_iterator {
            Some(iterator) => {
                self.end_state = EndState::NotReached;
                self.iterator = Some(iterator);
                self.fetched_until = Some(Utc::now() - lag);
            }
            None if has_children || repeats_end => self.end_state = EndState::Confirmed,
            None => {
                self.end_state = EndState::Suspected;
                // The next request repeats this one, or opens an iterator after these records.
                if has_records {
                    self.iterator = None;
                }
            }
        }
        self.buffered_records = reply.records.into();
        self.backoff_exponent = 0;
        let is_caught_up = !has_records && lag.is_zero() && self.end_state == EndState::NotReached;
        self.lag = (!is_caught_up).then_some(lag);
        let poll_interval = if is_caught_up || self.requires_listing() {
            IDLE_POLL_INTERVAL
        } else {
            BUSY_POLL_INTERVAL
        };
        self.next_request_at = Instant::now() + poll_interval;
    }

    /// An expired iterator and throttling affect only this shard. Any other `error` is returned for the pipeline to
    /// retry.
    fn schedule_retry(&mut self, error: &SdkError<impl OperationError>) -> Result<(), ConnectorError> {
        if error.code() == Some("ExpiredIteratorException") {
            self.iterator = None;
            self.next_request_at = Instant::now() + BUSY_POLL_INTERVAL;
        } else if is_throttled(error) {
            self.next_request_at = Instant::now() + THROTTLING_BACKOFF * (1 << self.backoff_exponent);
            self.backoff_exponent = MAX_BACKOFF_EXPONENT.min(self.backoff_exponent + 1);
            // The shard may have new records, so it no longer counts as caught up.
            self.lag.get_or_insert(Duration::ZERO);
        } else {
            let mut diagnostic = convert_sdk_error(error);
            diagnostic.message = format!("{diagnostic} (in {})", self.position.name);
            return Err(ConnectorError::from_transient(diagnostic));
        }
        Ok(())
    }
}

fn get_lag(reply: &GetRecordsOutput) -> Duration {
    Duration::from_millis(reply.millis_behind_latest.unwrap_or(0).max(0) as u64)
}
