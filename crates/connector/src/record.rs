//! A Kafka message, a line of a file or a Kinesis record, as its source has read it.

use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use docflume_api::{Diagnostic, ErrorCode};
use serde::{Deserialize, Serialize};

/// The size of the headers of a CloudEvent.
const TYPICAL_HEADER_BYTES: usize = 256;

/// Its postcard encoding is part of the file format, because a dead letter stores the whole record.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// The topic, the URL of the file, or the stream and the shard. Empty in the placeholder for missing input.
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: u64,
    #[serde(with = "chrono::serde::ts_microseconds")]
    pub timestamp: DateTime<Utc>,
    pub key: Option<Vec<u8>>,
    /// `None` is a tombstone.
    pub value: Option<Bytes>,
    pub headers: Headers,
    /// Why the source could not read the record. It becomes a dead letter, which a retry delivers only if
    /// [`Source::prepare_retry`](crate::Source::prepare_retry) clears this field.
    pub read_error: Option<String>,
    /// Set by the pipeline, in microseconds since 1970. It comes from the [`RecordClock`](crate::RecordClock), and a
    /// retry keeps it.
    pub read_at_micros: i64,
}

impl Record {
    /// Returns the value of the last header named `name`.
    pub fn get_header(&self, name: &str) -> Option<&[u8]> {
        let (_, value) = self
            .headers
            .iter()
            .filter(|(header_name, _)| *header_name == name)
            .last()?;
        value
    }

    /// Whether the record is that of [`Item::for_missing_input`](crate::Item::for_missing_input).
    pub fn is_missing_input(&self) -> bool {
        self.read_error.is_some() && self.topic.is_empty()
    }

    pub fn estimate_size_bytes(&self) -> usize {
        let key_bytes = self.key.as_ref().map_or(0, Vec::len);
        let value_bytes = self.value.as_ref().map_or(0, Bytes::len);
        size_of::<Self>() + key_bytes + value_bytes + self.headers.0.capacity()
    }

    pub fn to_stored_bytes(&self) -> Result<Vec<u8>, Diagnostic> {
        postcard::to_vec(self)
            .map_err(|error| Diagnostic::new(ErrorCode::Internal, format!("cannot encode a record: {error}")))
    }

    pub fn from_stored_bytes(bytes: &[u8]) -> Result<Self, Diagnostic> {
        postcard::from_bytes(bytes)
            .map_err(|error| Diagnostic::new(ErrorCode::Corrupted, format!("cannot decode a parked record: {error}")))
    }
}

/// A sequence of postcard pairs of name and value. Most headers are never read, so all share one allocation.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Headers(Vec<u8>);

type Header<'a> = (&'a str, Option<&'a [u8]>);

impl Headers {
    pub fn iter(&self) -> impl Iterator<Item = Header<'_>> {
        let mut unread_bytes = self.0.as_slice();
        std::iter::from_fn(move || {
            let (header, remainder) = postcard::take_from_bytes(unread_bytes).ok()?;
            unread_bytes = remainder;
            Some(header)
        })
    }

    /// Converts the values to text for display, replacing invalid UTF-8.
    pub fn to_text_pairs(&self) -> Vec<(String, String)> {
        self.iter()
            .map(|(name, value)| (name.into(), String::from_utf8_lossy(value.unwrap_or_default()).into()))
            .collect()
    }
}

impl<'a> FromIterator<Header<'a>> for Headers {
    fn from_iter<I: IntoIterator<Item = Header<'a>>>(headers: I) -> Self {
        let mut bytes = Vec::new();
        for (name, value) in headers {
            if bytes.is_empty() {
                bytes.reserve(TYPICAL_HEADER_BYTES);
            }
            // Serde would serialize `value` byte by byte, so only its length goes through postcard.
            let value_length = value.map(<[u8]>::len);
            postcard::to_extend(&(name, value_length), &mut bytes).expect("extending a vector cannot fail");
            bytes.extend_from_slice(value.unwrap_or_default());
        }
        Self(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_encoding_is_that_of_format_1() {
        let stored_bytes = b"\x01t\x04\x03\x08\x01\x01k\x01\x02vv\x05\x01h\x01\x01x\x01\x01e\x0a";
        let record = Record::from_stored_bytes(stored_bytes).unwrap();
        assert_eq!(&*record.topic, "t");
        assert_eq!(record.partition, 2);
        assert_eq!(record.offset, 3);
        assert_eq!(record.timestamp.timestamp_micros(), 4);
        assert_eq!(record.key.as_deref(), Some(&b"k"[..]));
        assert_eq!(record.value.as_deref(), Some(&b"vv"[..]));
        assert_eq!(record.get_header("h"), Some(&b"x"[..]));
        assert_eq!(record.read_error.as_deref(), Some("e"));
        assert_eq!(record.read_at_micros, 5);
        assert_eq!(record.to_stored_bytes().unwrap(), stored_bytes);
    }
}
