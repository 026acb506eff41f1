//! The keys of the tables, and ranges over them.

use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};

use redb::TypeName;
use serde::{Deserialize, Serialize};

/// Identifies a cursor, which is a durable reader of changes or of external records. The caller assigns it.
pub type CursorId = u64;

/// Identifies a staged batch among those of one epoch of its cursor. The caller assigns it.
pub type BatchId = u64;

/// Collections are numbered consecutively from 0, and are never renamed or removed.
pub type CollectionId = u32;

/// Locates one version of a document. Keys sort by collection, then in change order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VersionKey {
    pub collection_id: CollectionId,
    pub etag: u64,
}

/// The type that the file declares for a [`VersionKey`]. Both have the same encoding and the same order.
type VersionKeyTuple = (CollectionId, u64);

const COLLECTION_ID_BYTES: usize = size_of::<CollectionId>();
const VERSION_KEY_BYTES: usize = COLLECTION_ID_BYTES + size_of::<u64>();

impl VersionKey {
    pub const fn new(collection_id: CollectionId, etag: u64) -> Self {
        Self { collection_id, etag }
    }
}

impl redb::Value for VersionKey {
    type SelfType<'a> = Self;
    type AsBytes<'a> = [u8; VERSION_KEY_BYTES];

    fn fixed_width() -> Option<usize> {
        Some(VERSION_KEY_BYTES)
    }

    fn from_bytes<'a>(data: &'a [u8]) -> Self
    where
        Self: 'a,
    {
        let (collection_id, etag) = VersionKeyTuple::from_bytes(data);
        Self { collection_id, etag }
    }

    fn as_bytes<'a, 'b: 'a>(key: &'a Self) -> [u8; VERSION_KEY_BYTES]
    where
        Self: 'b,
    {
        let mut bytes = [0; VERSION_KEY_BYTES];
        bytes[..COLLECTION_ID_BYTES].copy_from_slice(&key.collection_id.to_le_bytes());
        bytes[COLLECTION_ID_BYTES..].copy_from_slice(&key.etag.to_le_bytes());
        bytes
    }

    fn type_name() -> TypeName {
        VersionKeyTuple::type_name()
    }
}

impl redb::Key for VersionKey {
    fn compare(left: &[u8], right: &[u8]) -> Ordering {
        <VersionKeyTuple as redb::Key>::compare(left, right)
    }
}

/// Returns the keys of one collection with `after_etag < etag <= last_etag`.
pub fn build_version_range(collection_id: CollectionId, after_etag: u64, last_etag: u64) -> RangeInclusive<VersionKey> {
    VersionKey::new(collection_id, after_etag + 1)..=VersionKey::new(collection_id, last_etag)
}

/// Returns the keys of one cursor in `collection_ids`, for a table that is keyed by cursor and version.
pub fn build_cursor_version_range(
    cursor_id: CursorId,
    collection_ids: RangeInclusive<CollectionId>,
) -> RangeInclusive<(CursorId, VersionKey)> {
    let first_key = VersionKey::new(*collection_ids.start(), 0);
    let last_key = VersionKey::new(*collection_ids.end(), u64::MAX);
    (cursor_id, first_key)..=(cursor_id, last_key)
}

/// Returns the keys of one cursor after `after_sequence`, for a table that is keyed by cursor and sequence number.
/// Sequence numbers start at 1.
pub fn build_sequence_range(cursor_id: CursorId, after_sequence: u64) -> RangeInclusive<(CursorId, u64)> {
    (cursor_id, after_sequence + 1)..=(cursor_id, u64::MAX)
}

/// Returns all keys of one cursor, for a table that is keyed by cursor and name.
pub fn build_name_range(cursor_id: CursorId) -> Range<(CursorId, &'static str)> {
    (cursor_id, "")..(cursor_id + 1, "")
}

#[cfg(test)]
mod tests {
    use redb::{Key, Value};

    use super::*;

    #[test]
    fn version_key_has_the_encoding_and_the_type_name_of_its_tuple() {
        let key = VersionKey::new(0x0102, 0x0304);
        let bytes = VersionKey::as_bytes(&key);
        assert_eq!(bytes, [2, 1, 0, 0, 4, 3, 0, 0, 0, 0, 0, 0]);
        assert_eq!(VersionKey::from_bytes(&bytes), key);
        assert_eq!(VersionKey::fixed_width(), <(u32, u64)>::fixed_width());
        assert_eq!(<(u64, VersionKey)>::type_name(), <(u64, (u32, u64))>::type_name());
    }

    #[test]
    fn encoded_version_keys_sort_by_collection_and_then_by_etag() {
        let keys = [
            VersionKey::new(1, 255),
            VersionKey::new(1, 256),
            VersionKey::new(256, 1),
        ];
        let encoded_keys = keys.map(|key| VersionKey::as_bytes(&key));
        assert!(encoded_keys.is_sorted_by(|left, right| VersionKey::compare(left, right).is_lt()));
    }
}
