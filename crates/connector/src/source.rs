//! The input side of a connector.

use std::time::Duration;

use docflume_common::Position;

use crate::error::ConnectorError;
use crate::item::Item;
use crate::record::Record;

/// The maximum time that [`Source::read_items`] waits for input, which bounds the latency of a shutdown.
pub const POLL_TIMEOUT: Duration = Duration::from_millis(100);

/// Reads streams, such as partitions, files or shards, each from its position. After an error, the pipeline drops the
/// source and opens a new one. The empty stream name is reserved for the pipeline.
pub trait Source: Send {
    /// Returns up to a few megabytes of items, or none after [`POLL_TIMEOUT`].
    fn read_items(&mut self, positions: &dyn PositionReader) -> Result<Vec<Item>, ConnectorError>;

    fn get_lag(&self) -> Lag;

    /// Called for each dead letter that is retried. It may clear `record.read_error` if the task's current settings
    /// accept the record.
    fn prepare_retry(&self, _record: &mut Record) {}
}

/// The input that a source has not read yet.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Lag {
    /// May be an estimate, but is zero only if the source has caught up.
    pub record_count: u64,
    /// The age of the oldest unread record.
    pub age: Option<Duration>,
}

/// Read access to the positions of one script's streams.
pub trait PositionReader {
    /// Returns the position after all items that the source has returned so far, whether delivered or not.
    fn get_position(&self, stream: &str) -> Result<Option<Position>, ConnectorError>;

    /// Returns the position after the last delivered item.
    fn get_confirmed_position(&self, stream: &str) -> Result<Option<Position>, ConnectorError>;

    /// Returns, in order, up to `max_count` streams after `after_stream` that have a confirmed position.
    fn list_streams(&self, after_stream: &str, max_count: usize) -> Result<Vec<String>, ConnectorError>;
}
