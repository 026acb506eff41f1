//! Kafka records in the forms that librdkafka accepts and returns.

use std::panic::{AssertUnwindSafe, catch_unwind};

use chrono::{DateTime, Utc};
use docflume_connector::{Headers, MessagePreview};
use rdkafka::message::{BorrowedMessage, Headers as _, Message, OwnedHeaders};

pub struct OutgoingRecord<'a> {
    pub topic: &'a str,
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
    pub headers: Option<OwnedHeaders>,
}

impl OutgoingRecord<'_> {
    /// Returns the size of the key, the value and the headers.
    pub fn get_size_bytes(&self) -> usize {
        let header_bytes: usize = self
            .iterate_headers()
            .map(|(name, value)| name.len() + value.len())
            .sum();
        self.get_payload_bytes() + header_bytes
    }

    /// Returns the size of the key and the value.
    pub fn get_payload_bytes(&self) -> usize {
        self.key.len() + self.value.map_or(0, <[u8]>::len)
    }

    pub fn to_preview(&self) -> MessagePreview {
        MessagePreview {
            key: decode_text(self.key),
            headers: self
                .iterate_headers()
                .map(|(name, value)| (name.into(), decode_text(value)))
                .collect(),
        }
    }

    fn iterate_headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.headers
            .iter()
            .flat_map(OwnedHeaders::iter)
            .map(|header| (header.key, header.value.unwrap_or_default()))
    }
}

/// Converts `bytes` to text for display, replacing invalid UTF-8.
pub fn decode_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn get_timestamp(message: &BorrowedMessage) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp_millis(message.timestamp().to_millis()?)
}

/// Returns `None` if the name of a header is not UTF-8, which makes rdkafka panic.
pub fn copy_headers(message: &BorrowedMessage) -> Option<Headers> {
    let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
    let collect_headers = || headers.map(|header| (header.key, header.value)).collect();
    catch_unwind(AssertUnwindSafe(collect_headers)).ok()
}
