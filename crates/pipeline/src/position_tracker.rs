//! Tracks the positions of a source's streams, including those that are not confirmed yet.

use std::collections::HashMap;
use std::sync::Arc;

use docflume_common::Position;
use docflume_connector::{ConnectorError, Item, PositionReader, PositionUpdate};
use docflume_store::CursorId;

use crate::durable_store::DurableStore;
use crate::error::Result;

/// With more recently updated streams than this, the tracker starts a checkpoint, so that it can drop confirmed ones.
const MAX_RECENT_STREAMS: usize = 1024;
/// The stream whose offset counts checkpoints. Once a checkpoint is confirmed, so is every earlier position.
const CHECKPOINT_STREAM: &str = "";

/// The stored positions, overlaid with the updates of the items in flight.
pub struct PositionTracker<'a> {
    store: &'a DurableStore,
    cursor_id: CursorId,
    /// The updates since the last checkpoint.
    recent_updates: HashMap<Arc<str>, Option<Position>>,
    /// The updates between the last two checkpoints.
    earlier_updates: HashMap<Arc<str>, Option<Position>>,
    last_checkpoint: u64,
}

impl<'a> PositionTracker<'a> {
    pub fn open(store: &'a DurableStore, cursor_id: CursorId) -> Result<Self> {
        let mut tracker = Self {
            store,
            cursor_id,
            recent_updates: HashMap::new(),
            earlier_updates: HashMap::new(),
            last_checkpoint: 0,
        };
        tracker.last_checkpoint = tracker.read_confirmed_checkpoint()?;
        Ok(tracker)
    }

    /// Records the position updates of `items`, and appends a checkpoint to them if one is due.
    pub fn record_updates(&mut self, items: &mut Vec<Item>) -> Result<()> {
        let mut updates = items.iter().filter_map(|item| item.position_update.as_ref()).peekable();
        while let Some(update) = updates.next() {
            let is_superseded = updates
                .peek()
                .is_some_and(|next| Arc::ptr_eq(&next.stream, &update.stream));
            if !is_superseded {
                self.recent_updates
                    .insert(update.stream.clone(), update.position.clone());
            }
        }
        if self.recent_updates.len() > MAX_RECENT_STREAMS && self.read_confirmed_checkpoint()? == self.last_checkpoint {
            self.earlier_updates = std::mem::take(&mut self.recent_updates);
            items.push(self.create_checkpoint());
        }
        Ok(())
    }

    pub fn create_checkpoint(&mut self) -> Item {
        self.last_checkpoint += 1;
        PositionUpdate::new(CHECKPOINT_STREAM, self.last_checkpoint, "").into()
    }

    fn read_confirmed_checkpoint(&self) -> Result<u64> {
        Ok(self
            .read_position(CHECKPOINT_STREAM)?
            .map_or(0, |position| position.offset))
    }

    fn read_position(&self, stream: &str) -> Result<Option<Position>> {
        Ok(self.store.take_snapshot()?.get_position(self.cursor_id, stream)?)
    }

    fn read_streams(&self, after_stream: &str, max_count: usize) -> Result<Vec<String>> {
        Ok(self
            .store
            .take_snapshot()?
            .list_streams(self.cursor_id, after_stream, max_count)?)
    }
}

impl PositionReader for PositionTracker<'_> {
    fn get_position(&self, stream: &str) -> Result<Option<Position>, ConnectorError> {
        match self
            .recent_updates
            .get(stream)
            .or_else(|| self.earlier_updates.get(stream))
        {
            Some(position) => Ok(position.clone()),
            None => self.get_confirmed_position(stream),
        }
    }

    fn get_confirmed_position(&self, stream: &str) -> Result<Option<Position>, ConnectorError> {
        Ok(self.read_position(stream)?)
    }

    fn list_streams(&self, after_stream: &str, max_count: usize) -> Result<Vec<String>, ConnectorError> {
        Ok(self.read_streams(after_stream, max_count)?)
    }
}
