//! Reads the next lines of one file, and advances its checkpoint.

use docflume_connector::{Bytes, Item};
use encoding_rs::Encoding;

use crate::checkpoint::FileCheckpoint;
use crate::file_store::{FileError, FileInfo, FileStore};
use crate::line_item::{LineItemBuilder, SelectedLine};
use crate::lines::{Line, LineSplitter, LineState, MAX_WHOLE_LINE_BYTES};
use crate::signature::check_is_text;

const MAX_CHUNK_LINE_COUNT: usize = 2048;
const BLOCK_BYTES: usize = 4 << 20;
/// The size of CRLF in UTF-16.
const MAX_LINE_BREAK_BYTES: usize = 4;

pub struct ChunkReader {
    /// Has the task's encoding, which a file's byte order mark overrides.
    splitter: LineSplitter,
    /// The task's `SkipLines`.
    header_line_count: u32,
    has_script: bool,
    /// The bytes that the last read returned after the end of its chunk.
    buffered_block: Option<Block>,
}

struct Block {
    file: FileInfo,
    start_offset: u64,
    bytes: Bytes,
}

impl ChunkReader {
    pub fn new(splitter: LineSplitter, header_line_count: u32, has_script: bool) -> Self {
        Self {
            splitter,
            header_line_count,
            has_script,
            buffered_block: None,
        }
    }

    pub fn get_task_splitter(&self) -> LineSplitter {
        self.splitter
    }

    /// Returns one item for each line of the next chunk of `file`, and advances `checkpoint` past the chunk.
    ///
    /// A final line without a line break is included only if `is_file_finished` returns true.
    pub fn read_chunk(
        &mut self,
        file: &FileInfo,
        checkpoint: &mut FileCheckpoint,
        store: &dyn FileStore,
        is_file_finished: impl Fn() -> bool,
    ) -> Result<Vec<Item>, FileError> {
        let previous_offset = checkpoint.offset;
        if checkpoint.line_state == LineState::AfterLeadingNuls {
            checkpoint.offset = store.find_hole_end(file, checkpoint.offset)?;
        }
        let block_offset = checkpoint.offset;
        let block = self.read_block(file, checkpoint, store)?;
        let preamble_bytes = self.process_preamble(&block, checkpoint)?;
        let splitter = self.build_file_splitter(checkpoint);
        let is_last_block = block_offset + block.len() as u64 == file.size_bytes;

        let mut lines = Vec::new();
        let mut chunk_bytes = preamble_bytes;
        for _ in 0..MAX_CHUNK_LINE_COUNT {
            let Some(line) = splitter.split_line(&block, chunk_bytes, || is_last_block && is_file_finished()) else {
                break;
            };
            chunk_bytes = line.end_offset;
            if let Some(selected_line) = advance_line_state(checkpoint, line) {
                lines.push(selected_line);
            }
        }
        checkpoint.offset += chunk_bytes as u64;
        if checkpoint.offset == previous_offset {
            return Ok(Vec::new());
        }

        checkpoint.checksum.add_bytes(
            block_offset + preamble_bytes as u64,
            &block[preamble_bytes..chunk_bytes],
        );
        checkpoint.update_samples(&block[..chunk_bytes], file, store)?;
        self.buffered_block = Some(Block {
            file: file.clone(),
            start_offset: checkpoint.offset,
            bytes: block.slice(chunk_bytes..),
        });

        let url = store.build_url(&file.path);
        let builder = LineItemBuilder::new(&url, &file.identity, checkpoint, splitter, self.has_script);
        Ok(lines
            .iter()
            .map(|line| builder.build_item(&block, block_offset, line))
            .collect())
    }

    /// Returns bytes of `file` from `checkpoint.offset`: enough for one line, or else all that remain.
    fn read_block(
        &mut self,
        file: &FileInfo,
        checkpoint: &FileCheckpoint,
        store: &dyn FileStore,
    ) -> Result<Bytes, FileError> {
        let start_offset = checkpoint.offset;
        let mut bytes = self.take_buffered_bytes(file, start_offset);
        let splitter = self.build_file_splitter(checkpoint);
        for read_bytes in [BLOCK_BYTES, MAX_WHOLE_LINE_BYTES + MAX_LINE_BREAK_BYTES] {
            let has_end_of_file = start_offset + bytes.len() as u64 >= file.size_bytes;
            if has_end_of_file || splitter.split_line(&bytes, 0, || false).is_some() {
                break;
            }
            bytes = store.read_range(
                file,
                start_offset..file.size_bytes.min(start_offset + read_bytes as u64),
            )?;
        }
        Ok(bytes)
    }

    /// Empties the buffer. Returns its bytes only if they are those at `start_offset` in this version of `file`.
    fn take_buffered_bytes(&mut self, file: &FileInfo, start_offset: u64) -> Bytes {
        let is_current = |block: &Block| {
            block.file.identity == file.identity
                && block.file.version == file.version
                && block.start_offset == start_offset
        };
        match self.buffered_block.take() {
            Some(block) if is_current(&block) => block.bytes,
            _ => Bytes::new(),
        }
    }

    /// Returns the size of the byte order mark or the leading NULs in `block`, which starts at `checkpoint.offset`.
    /// Records in `checkpoint` the file's encoding and the number of lines to skip.
    fn process_preamble(&self, block: &[u8], checkpoint: &mut FileCheckpoint) -> Result<usize, FileError> {
        if checkpoint.offset == 0 {
            checkpoint.max_skipped_line_count = self.header_line_count;
            check_is_text(block, self.splitter.is_utf16()).map_err(|error| FileError::Unreadable(error.to_string()))?;
            if let Some((encoding, mark_bytes)) = Encoding::for_bom(block) {
                checkpoint.declared_encoding = Some(encoding.name().into());
                return Ok(mark_bytes);
            }
        } else {
            checkpoint.max_skipped_line_count = checkpoint.max_skipped_line_count.min(self.header_line_count);
            if checkpoint.line_state != LineState::AfterLeadingNuls {
                return Ok(0);
            }
        }
        // A writer without `O_APPEND` keeps its offset when its file is truncated, which leaves NULs before its next
        // line. The truncation has removed any header.
        let nul_bytes = self.splitter.count_leading_nul_bytes(block);
        if nul_bytes > 0 {
            checkpoint.line_state = LineState::AfterLeadingNuls;
            checkpoint.max_skipped_line_count = 0;
        }
        Ok(nul_bytes)
    }

    fn build_file_splitter(&self, checkpoint: &FileCheckpoint) -> LineSplitter {
        let declared_encoding = checkpoint
            .declared_encoding
            .as_ref()
            .and_then(|label| Encoding::for_label(label.as_bytes()));
        LineSplitter {
            encoding: declared_encoding.unwrap_or(self.splitter.encoding),
            ..self.splitter
        }
    }
}

/// Advances the line state and the skip count of `checkpoint` past `line`. Returns `line` if it needs an item.
fn advance_line_state(checkpoint: &mut FileCheckpoint, line: Line) -> Option<SelectedLine> {
    let start_state = std::mem::replace(&mut checkpoint.line_state, line.next_state);
    let is_header_line = checkpoint.skipped_line_count < checkpoint.max_skipped_line_count;
    match start_state {
        // The line has its dead letter, and stays oversized until a line break ends it.
        LineState::InOversizedLine if line.next_state == LineState::InPublishedLine => {
            checkpoint.line_state = LineState::InOversizedLine;
        }
        LineState::InOversizedLine => {}
        // These bytes are only the line break of the previous line.
        LineState::InPublishedLine | LineState::AfterCarriageReturn if line.text_range.is_empty() => {}
        LineState::AtLineStart | LineState::AfterCarriageReturn if is_header_line => checkpoint.skipped_line_count += 1,
        _ => return Some(SelectedLine { line, start_state }),
    }
    None
}
