//! The dead letter of a line that the task's settings reject. It keeps the raw bytes, so that a retry can decode them.

use docflume_connector::{Headers, Record};
use encoding_rs::Encoding;

use crate::lines::{DecodeError, LineSplitter, MAX_WHOLE_LINE_BYTES};

// The header names in a dead letter's record are part of the file format.
const START_OFFSET_HEADER: &str = "start_offset";
const ENCODING_HEADER: &str = "encoding";
const BYTE_ORDER_MARK_HEADER: &str = "byte_order_mark";

/// The size to which a line above [`MAX_WHOLE_LINE_BYTES`] is truncated.
const EXCERPT_BYTES: usize = 64 << 10;

/// Each message is a predicate, whose subject is the line.
#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("was appended to a final line that had already been sent")]
    AppendedToPublishedLine,
    #[error("was split as {}, so it cannot be decoded as {}", split_encoding.name(), task_encoding.name())]
    IncompatibleEncoding {
        split_encoding: &'static Encoding,
        task_encoding: &'static Encoding,
    },
}

/// The offset of a line in its file, and the encoding with which the file was split.
pub struct LineOrigin {
    pub start_offset: u64,
    pub encoding: &'static Encoding,
    pub has_byte_order_mark: bool,
}

impl LineOrigin {
    /// Marks `record`, whose value is the undecoded line, as a dead letter that [`decode_rejected_line`] can recover.
    pub fn set_retriable_error(&self, record: &mut Record, error: LineError) {
        record.headers = self.to_headers();
        self.set_error(
            record,
            error,
            "A retry decodes it again with the task's current settings",
        );
    }

    /// Marks `record` as a dead letter that no retry recovers, and truncates a value above [`MAX_WHOLE_LINE_BYTES`].
    pub fn set_permanent_error(&self, record: &mut Record, error: LineError) {
        if let Some(value) = &mut record.value
            && value.len() > MAX_WHOLE_LINE_BYTES
        {
            value.truncate(EXCERPT_BYTES);
        }
        self.set_error(
            record,
            error,
            "A retry cannot send it: write the corrected line to a new file",
        );
    }

    fn set_error(&self, record: &mut Record, error: LineError, advice: &str) {
        let message = format!(
            "the line at byte {} of {} {error}. {advice}",
            self.start_offset, record.topic
        );
        record.read_error = Some(message);
    }

    fn to_headers(&self) -> Headers {
        let start_offset = self.start_offset.to_string();
        let encoding_header = if self.has_byte_order_mark {
            BYTE_ORDER_MARK_HEADER
        } else {
            ENCODING_HEADER
        };
        Headers::from_iter([
            (START_OFFSET_HEADER, Some(start_offset.as_bytes())),
            (encoding_header, Some(self.encoding.name().as_bytes())),
        ])
    }

    /// Returns `None` unless `record` has a retriable error.
    fn from_headers(record: &Record) -> Option<Self> {
        let start_offset = str::from_utf8(record.get_header(START_OFFSET_HEADER)?).ok()?;
        let declared_label = record.get_header(BYTE_ORDER_MARK_HEADER);
        let encoding_label = declared_label.or_else(|| record.get_header(ENCODING_HEADER))?;
        Some(Self {
            start_offset: start_offset.parse().ok()?,
            encoding: Encoding::for_label(encoding_label)?,
            has_byte_order_mark: declared_label.is_some(),
        })
    }

    /// Decodes `line` with the settings of `task_splitter`, except that a byte order mark overrides its encoding.
    fn decode_line(&self, line: &[u8], task_splitter: LineSplitter) -> Result<String, LineError> {
        let original_splitter = LineSplitter {
            encoding: self.encoding,
            ..task_splitter
        };
        let splitter = if self.has_byte_order_mark {
            original_splitter
        } else {
            task_splitter
        };
        // UTF-16 and any other encoding have different line breaks, so `line` would not be one whole line.
        if splitter.encoding != self.encoding && (splitter.is_utf16() || original_splitter.is_utf16()) {
            return Err(LineError::IncompatibleEncoding {
                split_encoding: self.encoding,
                task_encoding: splitter.encoding,
            });
        }
        Ok(splitter.decode(line)?.into_owned())
    }
}

/// Decodes the line in `record` with the task's current settings, and clears its error if that succeeds.
pub fn decode_rejected_line(record: &mut Record, task_splitter: LineSplitter) {
    let Some(origin) = LineOrigin::from_headers(record) else {
        return;
    };
    match origin.decode_line(record.value.as_deref().unwrap_or_default(), task_splitter) {
        Ok(text) => {
            record.value = Some(text.into());
            record.headers = Headers::default();
            record.read_error = None;
        }
        Err(error) => origin.set_retriable_error(record, error),
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::UTF_16LE;

    use super::*;

    #[test]
    fn stored_headers_decode_and_encode_unchanged() {
        for (encoding_header, has_byte_order_mark) in [("encoding", false), ("byte_order_mark", true)] {
            let stored_headers = [
                ("start_offset", Some(&b"42"[..])),
                (encoding_header, Some(&b"UTF-16LE"[..])),
            ];
            let record = Record {
                headers: Headers::from_iter(stored_headers),
                ..Record::default()
            };
            let origin = LineOrigin::from_headers(&record).unwrap();
            assert_eq!(origin.start_offset, 42);
            assert_eq!(origin.encoding, UTF_16LE);
            assert_eq!(origin.has_byte_order_mark, has_byte_order_mark);
            assert_eq!(Vec::from_iter(origin.to_headers().iter()), stored_headers);
        }
    }
}
