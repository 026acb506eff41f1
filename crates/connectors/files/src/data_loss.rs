//! Detects a file that disappears before all of its known bytes have been read.

use std::collections::HashMap;
use std::path::Path;

use docflume_connector::{ConnectorError, Item, PositionReader};

use crate::checkpoint::FileCheckpoint;
use crate::file_pattern::FilePattern;
use crate::file_store::FileStore;

/// The number of listings after which a file that none contained counts as lost. The first may have passed the file
/// before it was recorded, and a rename can hide it from one more.
const LISTING_COUNT_UNTIL_LOST: u64 = 3;

#[derive(Default)]
pub struct DataLossDetector {
    /// For each stream whose checkpoint has unread bytes, the index of the listing during which its file was last seen.
    listing_index_by_stream: HashMap<String, u64>,
    /// [`Self::take_loss_items`] runs once for each listing index.
    checked_listing_index: u64,
}

impl DataLossDetector {
    /// Records that the file of `stream` exists.
    pub fn record_file(&mut self, stream: &str, checkpoint: &FileCheckpoint, listing_index: u64) {
        if checkpoint.get_unread_bytes() == 0 {
            self.listing_index_by_stream.remove(stream);
        } else {
            self.listing_index_by_stream.insert(stream.into(), listing_index);
        }
    }

    /// Starts tracking a stored `checkpoint`, whose file may not exist, unless `stream` is tracked already.
    pub fn record_stored_checkpoint(&mut self, stream: &str, checkpoint: &FileCheckpoint, listing_index: u64) {
        if !self.listing_index_by_stream.contains_key(stream) {
            self.record_file(stream, checkpoint, listing_index);
        }
    }

    /// Stops tracking each lost file, and returns its dead letter. Its offset is kept, in case the file reappears.
    pub fn take_loss_items(
        &mut self,
        listing_index: u64,
        store: &dyn FileStore,
        pattern: &FilePattern,
        positions: &dyn PositionReader,
    ) -> Result<Vec<Item>, ConnectorError> {
        if self.checked_listing_index == listing_index {
            return Ok(Vec::new());
        }
        self.checked_listing_index = listing_index;
        let lost_files = self
            .listing_index_by_stream
            .extract_if(|_, last_index| listing_index >= *last_index + LISTING_COUNT_UNTIL_LOST);
        let mut items = Vec::new();
        for (stream, _) in lost_files {
            items.extend(build_loss_item(&stream, store, pattern, positions)?);
        }
        Ok(items)
    }
}

/// Returns the dead letter for the lost file of `stream`, or `None` if it had no unread bytes or `pattern` excludes it.
pub fn build_loss_item(
    stream: &str,
    store: &dyn FileStore,
    pattern: &FilePattern,
    positions: &dyn PositionReader,
) -> Result<Option<Item>, ConnectorError> {
    let Some(checkpoint) = FileCheckpoint::load(positions, stream)? else {
        return Ok(None);
    };
    let path = Path::new(&checkpoint.matched_path);
    let unread_bytes = checkpoint.get_unread_bytes();
    if unread_bytes == 0 || !pattern.matches_path(path) {
        return Ok(None);
    }
    let url = store.build_url(path);
    let reason = format!(
        "the file {url} was deleted, overwritten or moved away with at least {unread_bytes} bytes unread, from byte {} \
         on. A retry cannot send them: write them to a new file",
        checkpoint.offset
    );
    let position_update = checkpoint.to_fully_read().to_position_update(stream);
    Ok(Some(Item::for_missing_input(
        format!("{url}-unread"),
        reason,
        position_update,
    )))
}
