//! Removes the positions of files that no listing has contained for a long time.

use std::time::{Duration, Instant};

use docflume_connector::{ConnectorError, Item, PositionReader, PositionUpdate};

use crate::checkpoint::{FileCheckpoint, SECONDS_PER_DAY};
use crate::stream_keys::{PATH_KEY_PREFIX, START_TIME_KEY};

/// Long, because a missing file may be on a network file system that is only unmounted.
const RETENTION_SECONDS: i64 = 30 * SECONDS_PER_DAY;
const PASS_INTERVAL: Duration = Duration::from_secs(SECONDS_PER_DAY as u64);
/// Leaves time for reading files during a pass.
const PAGE_INTERVAL: Duration = Duration::from_millis(100);
const PAGE_STREAM_COUNT: usize = 1024;

pub struct GarbageCollector {
    /// The last stream of the previous page. Empty at the start of a pass.
    last_stream: String,
    next_page_time: Instant,
}

impl GarbageCollector {
    pub fn new() -> Self {
        Self {
            last_stream: String::new(),
            next_page_time: Instant::now(),
        }
    }

    /// If the next page of streams is due, returns an item that removes each expired one, and calls `visit_retained`
    /// with the key and the checkpoint of the file of each other one.
    pub fn collect_page(
        &mut self,
        positions: &dyn PositionReader,
        mut visit_retained: impl FnMut(&str, &FileCheckpoint),
    ) -> Result<Vec<Item>, ConnectorError> {
        if self.next_page_time > Instant::now() {
            return Ok(Vec::new());
        }
        let streams = positions.list_streams(&self.last_stream, PAGE_STREAM_COUNT)?;
        self.last_stream = streams.last().cloned().unwrap_or_default();
        let mut removals = Vec::new();
        for stream in streams.into_iter().filter(|stream| stream != START_TIME_KEY) {
            let Some(position) = positions.get_position(&stream)? else {
                continue;
            };
            // A path key expires with the file that it refers to.
            let checkpoint_key: &str = if stream.starts_with(PATH_KEY_PREFIX) {
                &position.detail
            } else {
                &stream
            };
            match FileCheckpoint::load(positions, checkpoint_key)? {
                Some(checkpoint) if checkpoint.get_age_seconds() <= RETENTION_SECONDS => {
                    visit_retained(checkpoint_key, &checkpoint);
                }
                _ => removals.push(PositionUpdate::for_removal(stream).into()),
            }
        }
        let interval = if self.last_stream.is_empty() {
            PASS_INTERVAL
        } else {
            PAGE_INTERVAL
        };
        self.next_page_time = Instant::now() + interval;
        Ok(removals)
    }
}
