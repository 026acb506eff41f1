//! Splits bytes into lines, which end in LF, CRLF or CR, and decodes them.
//!
//! The fuzzer compiles this file on its own, so it must not import from the rest of the workspace.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};

/// The largest allowed `MaxLineBytes`. The dead letter of a line up to this size holds the whole line, so that a retry
/// can publish it.
pub const MAX_WHOLE_LINE_BYTES: usize = 16 << 20;

const LINE_FEED: u16 = b'\n' as u16;
const CARRIAGE_RETURN: u16 = b'\r' as u16;

/// The meaning of the bytes between a read offset and the next line break. The JSON names are part of the file format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LineState {
    /// The bytes are a new line.
    #[default]
    #[serde(rename = "Line")]
    AtLineStart,
    /// The bytes continue a line that became a dead letter because of its length.
    #[serde(rename = "OfLongLine")]
    InOversizedLine,
    /// The bytes continue a final line that was published without a line break.
    #[serde(rename = "OfSentLine")]
    InPublishedLine,
    /// The file ended in a CR. The bytes are a new line, unless they are the LF of that line break.
    #[serde(rename = "AfterCarriageReturn")]
    AfterCarriageReturn,
    /// The file starts with NULs. The bytes are a new line, after any further NULs.
    #[serde(rename = "AfterLeadingNuls")]
    AfterLeadingNuls,
}

/// The offsets are relative to the buffer that was passed to [`LineSplitter::split_line`].
pub struct Line {
    /// Excludes the line break.
    pub text_range: Range<usize>,
    /// The start of the next line.
    pub end_offset: usize,
    /// The state at `end_offset`.
    pub next_state: LineState,
}

/// Each message is a predicate, whose subject is the line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("is longer than the task's 'MaxLineBytes' of {max_line_bytes}")]
    TooLong { max_line_bytes: usize },
    #[error("is not {}: check the task's 'Encoding'", encoding.name())]
    Malformed { encoding: &'static Encoding },
    #[error("contains a NUL. If the file is UTF-16 without a byte order mark, set the task's 'Encoding'")]
    ContainsNul,
}

#[derive(Clone, Copy)]
pub struct LineSplitter {
    pub encoding: &'static Encoding,
    /// [`Self::decode`] rejects a longer line.
    pub max_line_bytes: usize,
    /// [`Self::split_line`] may split a longer line before its line break. It is at least `max_line_bytes`.
    pub max_whole_line_bytes: usize,
}

impl LineSplitter {
    /// Returns the line at `start_offset` in `bytes`, or `None` if more bytes could change it.
    ///
    /// `is_input_finished` is called only if `bytes` end inside the line or directly after a CR.
    pub fn split_line(
        &self,
        bytes: &[u8],
        start_offset: usize,
        is_input_finished: impl FnOnce() -> bool,
    ) -> Option<Line> {
        let Some(text_bytes) = self.find_line_break(&bytes[start_offset..]) else {
            return self.split_unterminated_line(start_offset..bytes.len(), is_input_finished);
        };
        let unit_bytes = self.get_unit_bytes();
        let break_offset = start_offset + text_bytes;
        let mut line = Line {
            text_range: start_offset..break_offset,
            end_offset: break_offset + unit_bytes,
            next_state: LineState::AtLineStart,
        };
        if self.read_unit(bytes, break_offset) == Some(CARRIAGE_RETURN) {
            match self.read_unit(bytes, line.end_offset) {
                Some(LINE_FEED) => line.end_offset += unit_bytes,
                Some(_) => {}
                None if text_bytes > self.max_whole_line_bytes || is_input_finished() => {
                    line.next_state = LineState::AfterCarriageReturn;
                }
                None => return None,
            }
        }
        Some(line)
    }

    fn split_unterminated_line(&self, range: Range<usize>, is_input_finished: impl FnOnce() -> bool) -> Option<Line> {
        let whole_unit_bytes = range.len() - range.len() % self.get_unit_bytes();
        if whole_unit_bytes > self.max_whole_line_bytes {
            let end_offset = range.start + whole_unit_bytes;
            return Some(Line {
                text_range: range.start..end_offset,
                end_offset,
                next_state: LineState::InOversizedLine,
            });
        }
        if range.is_empty() || !is_input_finished() {
            return None;
        }
        Some(Line {
            end_offset: range.end,
            text_range: range,
            next_state: LineState::InPublishedLine,
        })
    }

    /// Converts `line` to UTF-8. The result is borrowed if the bytes need no conversion.
    pub fn decode<'a>(&self, line: &'a [u8]) -> Result<Cow<'a, str>, DecodeError> {
        let Self {
            encoding,
            max_line_bytes,
            ..
        } = *self;
        if line.len() > max_line_bytes {
            return Err(DecodeError::TooLong { max_line_bytes });
        }
        match encoding.decode_without_bom_handling_and_without_replacement(line) {
            None => Err(DecodeError::Malformed { encoding }),
            Some(text) if memchr::memchr(0, text.as_bytes()).is_some() => Err(DecodeError::ContainsNul),
            Some(text) => Ok(text),
        }
    }

    /// Returns the number of bytes in the NUL code units at the start of `bytes`.
    pub fn count_leading_nul_bytes(&self, bytes: &[u8]) -> usize {
        let byte_count = bytes.iter().position(|byte| *byte != 0).unwrap_or(bytes.len());
        byte_count - byte_count % self.get_unit_bytes()
    }

    pub fn is_utf16(&self) -> bool {
        self.encoding == UTF_16LE || self.encoding == UTF_16BE
    }

    fn get_unit_bytes(&self) -> usize {
        if self.is_utf16() { 2 } else { 1 }
    }

    /// Returns the code unit at `offset`, or `None` if `bytes` end before it is complete.
    fn read_unit(&self, bytes: &[u8], offset: usize) -> Option<u16> {
        if !self.is_utf16() {
            return bytes.get(offset).copied().map(u16::from);
        }
        let unit = *bytes.get(offset..)?.first_chunk()?;
        if self.encoding == UTF_16LE {
            Some(u16::from_le_bytes(unit))
        } else {
            Some(u16::from_be_bytes(unit))
        }
    }

    /// Returns the offset of the first code unit that is a CR or an LF.
    fn find_line_break(&self, bytes: &[u8]) -> Option<usize> {
        if !self.is_utf16() {
            return memchr::memchr2(b'\n', b'\r', bytes);
        }
        memchr::memchr2_iter(b'\n', b'\r', bytes)
            .map(|byte_offset| byte_offset - byte_offset % 2)
            .find(|unit_offset| matches!(self.read_unit(bytes, *unit_offset), Some(LINE_FEED | CARRIAGE_RETURN)))
    }
}
