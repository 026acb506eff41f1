//! Decodes the aggregates of the Kinesis Producer Library (KPL): a magic number, a protobuf message and its MD5 hash.

use std::num::ParseIntError;
use std::ops::RangeInclusive;

use docflume_connector::Bytes;
use md5::{Digest, Md5};
use prost::{DecodeError, Message};

const MAGIC_NUMBER: [u8; 4] = [0xf3, 0x89, 0x9a, 0xc2];
const CHECKSUM_BYTES: usize = 16;
/// The limit of Kinesis. It bounds the memory of many user records that share one key.
const MAX_KEY_CHARS: usize = 256;
/// The partition key that the KPL assigns to every aggregate. Other libraries use the key of a user record.
pub const KPL_PARTITION_KEY: &str = "a";

/// One record that the producer has put into an aggregate.
pub struct UserRecord {
    pub partition_key: String,
    pub data: Bytes,
    explicit_hash_key: Option<u128>,
}

impl UserRecord {
    pub fn is_routed_to(&self, hash_key_range: &RangeInclusive<u128>) -> bool {
        let hash_partition_key = || u128::from_be_bytes(Md5::digest(&self.partition_key).into());
        hash_key_range.contains(&self.explicit_hash_key.unwrap_or_else(hash_partition_key))
    }
}

#[derive(Message)]
struct AggregateMessage {
    #[prost(string, repeated, tag = "1")]
    partition_keys: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    explicit_hash_keys: Vec<String>,
    #[prost(message, repeated, tag = "3")]
    records: Vec<RecordMessage>,
}

#[derive(Message)]
struct RecordMessage {
    #[prost(uint64, tag = "1")]
    partition_key_index: u64,
    #[prost(uint64, optional, tag = "2")]
    explicit_hash_key_index: Option<u64>,
    #[prost(bytes = "bytes", tag = "3")]
    data: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub enum AggregateError {
    #[error(transparent)]
    Protobuf(#[from] DecodeError),
    #[error("it contains no records")]
    Empty,
    #[error("{key_kind} index {index} is outside a table of {key_count} keys")]
    KeyIndexOutOfRange {
        key_kind: &'static str,
        index: u64,
        key_count: usize,
    },
    #[error("{key_kind} {index} has more than {MAX_KEY_CHARS} characters")]
    KeyTooLong { key_kind: &'static str, index: u64 },
    #[error("explicit hash key {index}: {cause}")]
    InvalidHashKey { index: u64, cause: ParseIntError },
}

/// Returns `None` if `data` lacks the magic number or the checksum, and so is a plain record.
pub fn decode_aggregate(data: &Bytes) -> Result<Option<Vec<UserRecord>>, AggregateError> {
    match find_message(data) {
        Some(message) => decode_message(data.slice_ref(message)).map(Some),
        None => Ok(None),
    }
}

fn find_message(data: &[u8]) -> Option<&[u8]> {
    let (message, checksum) = data.strip_prefix(&MAGIC_NUMBER)?.split_last_chunk::<CHECKSUM_BYTES>()?;
    (Md5::digest(message)[..] == checksum[..]).then_some(message)
}

fn decode_message(message: Bytes) -> Result<Vec<UserRecord>, AggregateError> {
    let aggregate = AggregateMessage::decode(message)?;
    if aggregate.records.is_empty() {
        return Err(AggregateError::Empty);
    }
    let mut user_records = Vec::with_capacity(aggregate.records.len());
    for record in aggregate.records {
        let partition_key = get_key(&aggregate.partition_keys, record.partition_key_index, "partition key")?;
        let explicit_hash_key = match record.explicit_hash_key_index {
            Some(index) => Some(parse_hash_key(&aggregate.explicit_hash_keys, index)?),
            None => None,
        };
        user_records.push(UserRecord {
            partition_key: partition_key.into(),
            data: record.data,
            explicit_hash_key,
        });
    }
    Ok(user_records)
}

fn parse_hash_key(keys: &[String], index: u64) -> Result<u128, AggregateError> {
    let digits = get_key(keys, index, "explicit hash key")?;
    digits
        .parse()
        .map_err(|cause| AggregateError::InvalidHashKey { index, cause })
}

fn get_key<'a>(keys: &'a [String], index: u64, key_kind: &'static str) -> Result<&'a str, AggregateError> {
    let Some(key) = usize::try_from(index).ok().and_then(|index| keys.get(index)) else {
        return Err(AggregateError::KeyIndexOutOfRange {
            key_kind,
            index,
            key_count: keys.len(),
        });
    };
    if key.len() > MAX_KEY_CHARS && key.chars().nth(MAX_KEY_CHARS).is_some() {
        return Err(AggregateError::KeyTooLong { key_kind, index });
    }
    Ok(key)
}
