//! Converts the lines of one chunk to items.

use std::borrow::Cow;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use docflume_connector::{Bytes, Item, PositionUpdate, Record};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::checkpoint::FileCheckpoint;
use crate::lines::{Line, LineSplitter, LineState, MAX_WHOLE_LINE_BYTES};
use crate::rejected_line::{LineError, LineOrigin};

/// A line that is published or becomes a dead letter.
pub struct SelectedLine {
    pub line: Line,
    pub start_state: LineState,
}

/// Holds the values that all items of a chunk share.
pub struct LineItemBuilder<'a> {
    url: Arc<str>,
    stream: Arc<str>,
    /// The checkpoint at the end of the chunk.
    checkpoint: &'a FileCheckpoint,
    /// The position detail after a line that ends in a complete line break.
    line_start_detail: Arc<str>,
    splitter: LineSplitter,
    timestamp: DateTime<Utc>,
    /// The seed of the hash in each item's version. `None` without a script, since only CloudEvents use the version.
    version_seed: Option<u64>,
}

impl<'a> LineItemBuilder<'a> {
    /// `url` and `identity` are those of the file.
    pub fn new(
        url: &str,
        identity: &str,
        checkpoint: &'a FileCheckpoint,
        splitter: LineSplitter,
        has_script: bool,
    ) -> Self {
        Self {
            url: url.into(),
            stream: identity.into(),
            checkpoint,
            line_start_detail: build_position_detail(checkpoint, LineState::AtLineStart),
            splitter,
            timestamp: Utc::now(),
            version_seed: has_script.then(|| xxh3_64(identity.as_bytes())),
        }
    }

    /// The offsets of `selected_line` are relative to `block`, which starts at `block_offset` in the file.
    pub fn build_item(&self, block: &Bytes, block_offset: u64, selected_line: &SelectedLine) -> Item {
        let SelectedLine { line, start_state } = selected_line;
        let decode_result = self.splitter.decode(&block[line.text_range.clone()]);
        let decode_error = decode_result.as_ref().err().copied();
        let value = match decode_result {
            Ok(Cow::Owned(text)) => Bytes::from(text),
            Ok(Cow::Borrowed(_)) | Err(_) => block.slice(line.text_range.clone()),
        };
        let end_offset = block_offset + line.end_offset as u64;
        let id = [&self.url, "-", itoa::Buffer::new().format(end_offset)].concat();
        // After a rotation or a truncation, another line has the same id.
        let version = match self.version_seed {
            Some(seed) => format!("{id}-{:016x}", xxh3_64_with_seed(&value, seed)),
            None => String::new(),
        };

        let mut record = Record {
            topic: self.url.clone(),
            offset: end_offset,
            timestamp: self.timestamp,
            value: Some(value),
            ..Record::default()
        };
        let origin = LineOrigin {
            start_offset: block_offset + line.text_range.start as u64,
            encoding: self.splitter.encoding,
            has_byte_order_mark: self.checkpoint.declared_encoding.is_some(),
        };
        if *start_state == LineState::InPublishedLine {
            origin.set_permanent_error(&mut record, LineError::AppendedToPublishedLine);
        } else if let Some(error) = decode_error {
            if line.text_range.len() > MAX_WHOLE_LINE_BYTES {
                origin.set_permanent_error(&mut record, error.into());
            } else {
                origin.set_retriable_error(&mut record, error.into());
            }
        }

        let detail = match line.next_state {
            LineState::AtLineStart => self.line_start_detail.clone(),
            next_state => build_position_detail(self.checkpoint, next_state),
        };
        let mut item = Item::new(id, record, PositionUpdate::new(self.stream.clone(), end_offset, detail));
        item.version = version;
        item
    }
}

fn build_position_detail(checkpoint: &FileCheckpoint, line_state: LineState) -> Arc<str> {
    FileCheckpoint {
        line_state,
        ..checkpoint.clone()
    }
    .to_position_detail()
}
