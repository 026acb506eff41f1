//! The manifest of an object, which lists the records in the object.
//!
//! Manifests are stored with the objects, so they survive a reset, a restore and the deletion of the task. Each is
//! written before its object, and is valid only while that object exists with the content that it describes.

use std::ops::RangeInclusive;

use docflume_connector::Record;
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{Error, ObjectMeta, ObjectStoreExt, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_64_with_seed};

use crate::bucket::Bucket;

/// Query engines and text-files tasks skip a directory whose name starts with a dot.
pub const MANIFEST_ROOT: &str = ".docflume";
const AVRO_MARKER_BYTES: usize = 16;

/// Stored as JSON under these field names, which must not change.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// Relative to the task's directory.
    pub object_key: String,
    size_bytes: u64,
    checksum: u64,
    /// The result of [`compute_fingerprint`] for each record.
    #[serde(with = "base64_integers")]
    pub fingerprints: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ObjectState {
    Stored,
    Missing,
    /// An object with other content has the key.
    Conflicting,
}

impl Manifest {
    pub fn new(object_key: String, content: &[u8], fingerprints: Vec<u64>) -> Self {
        let checksum = compute_checksum(&object_key, content);
        Self {
            object_key,
            size_bytes: content.len() as u64,
            checksum,
            fingerprints,
        }
    }

    /// Returns the key of this manifest in `directory`. Its name starts with the last of `offsets`, so that a listing
    /// can start after the manifests of all earlier records.
    pub fn build_key(&self, directory: &str, offsets: RangeInclusive<u64>) -> String {
        let mut hash = xxh3_64_with_seed(self.object_key.as_bytes(), self.checksum);
        for fingerprint in &self.fingerprints {
            hash ^= fingerprint;
        }
        format!(
            "{directory}/{:020}-{:020}-{hash:016x}.manifest",
            offsets.end(),
            offsets.start()
        )
    }

    /// Returns `None` if there is no object at `path`.
    pub async fn load(bucket: &Bucket, path: &Path) -> Result<Option<Self>> {
        let json = match bucket.store.get(path).await {
            Err(Error::NotFound { .. }) => return Ok(None),
            response => response?.bytes().await?,
        };
        serde_json::from_slice(&json).map_err(|error| Error::Generic {
            store: "manifest",
            source: format!("{path} cannot be decoded: {error}").into(),
        })
    }

    pub async fn get_object_state(&self, bucket: &Bucket) -> Result<ObjectState> {
        let path = bucket.build_path(&self.object_key);
        let is_match = match bucket.store.get(&path).await {
            Ok(object) if object.meta.size != self.size_bytes => false,
            Ok(object) => compute_checksum(&self.object_key, &object.bytes().await?) == self.checksum,
            Err(Error::NotFound { .. }) => return Ok(ObjectState::Missing),
            // The download of an object in an archive tier fails with status 403 or 409, so only its size can be
            // compared.
            Err(Error::PermissionDenied { .. } | Error::AlreadyExists { .. }) => {
                bucket.store.head(&path).await?.size == self.size_bytes
            }
            Err(error) => return Err(error),
        };
        Ok(if is_match {
            ObjectState::Stored
        } else {
            ObjectState::Conflicting
        })
    }
}

/// Returns the directory of the manifests of one partition's objects in `object_directory`.
pub fn build_manifest_directory(object_directory: &str, partition: i32, extension: &str) -> String {
    format!("{MANIFEST_ROOT}/{object_directory}/{partition}-{extension}")
}

/// Returns the fingerprints of the manifests in `directory` that span one of `sorted_offsets` and have a stored object.
pub async fn find_stored_fingerprints(bucket: &Bucket, directory: &str, sorted_offsets: &[u64]) -> Result<Vec<u64>> {
    let prefix = bucket.build_path(directory);
    let start_path = prefix.clone().join(format!("{:020}", sorted_offsets[0]));
    let listing: Vec<ObjectMeta> = bucket
        .store
        .list_with_offset(Some(&prefix), &start_path)
        .try_collect()
        .await?;
    let mut fingerprints = Vec::new();
    for ObjectMeta { location, .. } in listing {
        if has_offset_in_span(&location, sorted_offsets)
            && let Some(manifest) = Manifest::load(bucket, &location).await?
            && manifest.get_object_state(bucket).await? == ObjectState::Stored
        {
            fingerprints.extend(manifest.fingerprints);
        }
    }
    Ok(fingerprints)
}

/// Returns whether the offset range in the name of a manifest contains one of `sorted_offsets`.
fn has_offset_in_span(manifest_path: &Path, sorted_offsets: &[u64]) -> bool {
    let mut fields = manifest_path
        .filename()
        .unwrap_or_default()
        .split('-')
        .map(str::parse::<u64>);
    let (Some(Ok(last_offset)), Some(Ok(first_offset))) = (fields.next(), fields.next()) else {
        return false;
    };
    let index = sorted_offsets.partition_point(|offset| *offset < first_offset);
    sorted_offsets.get(index).is_some_and(|offset| *offset <= last_offset)
}

/// Identifies a record. Its offset alone does not: offsets repeat after a log is truncated or a topic is created again.
pub fn compute_fingerprint(record: &Record) -> u64 {
    let numeric_fields = [
        record.partition.into(),
        record.offset as i64,
        record.timestamp.timestamp_millis(),
    ];
    let seed = xxh3_64(numeric_fields.map(i64::to_le_bytes).as_flattened());
    let key = record.key.as_deref().unwrap_or_default();
    let value = record.value.as_deref().unwrap_or_default();
    [record.topic.as_bytes(), key, value]
        .into_iter()
        .fold(seed, |hash, field| xxh3_64_with_seed(field, hash))
}

/// Returns a checksum that is equal for every attempt to write the same records. For an Avro container file it
/// therefore covers only the blocks, and neither the header nor the random sync marker that follows the header and each
/// block.
fn compute_checksum(object_key: &str, content: &[u8]) -> u64 {
    let marker = match content.last_chunk::<AVRO_MARKER_BYTES>() {
        Some(marker) if object_key.ends_with(".avro") => marker,
        _ => return xxh3_64(content),
    };
    let marker_offsets = Vec::from_iter(memchr::memmem::find_iter(content, marker));
    let mut hasher = Xxh3::new();
    for [previous_offset, next_offset] in marker_offsets.array_windows() {
        hasher.update(&content[previous_offset + AVRO_MARKER_BYTES..*next_offset]);
    }
    hasher.digest()
}

/// Serializes 64-bit integers as one Base64 string of their little-endian bytes.
mod base64_integers {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(integers: &[u64], serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = Vec::from_iter(integers.iter().map(|integer| integer.to_le_bytes())).into_flattened();
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u64>, D::Error> {
        let bytes = BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(D::Error::custom)?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED_JSON: &str =
        r#"{"object_key":"topics/t/a.json","size_bytes":4,"checksum":7,"fingerprints":"AQAAAAAAAAAAAgAAAAAAAA=="}"#;

    #[test]
    fn stored_manifest_decodes_and_encodes_unchanged() {
        let manifest: Manifest = serde_json::from_str(STORED_JSON).unwrap();
        assert_eq!(manifest.object_key, "topics/t/a.json");
        assert_eq!(manifest.size_bytes, 4);
        assert_eq!(manifest.checksum, 7);
        assert_eq!(manifest.fingerprints, [1, 512]);
        assert_eq!(serde_json::to_string(&manifest).unwrap(), STORED_JSON);
    }

    #[test]
    fn manifest_key_encodes_its_offset_span() {
        let manifest: Manifest = serde_json::from_str(STORED_JSON).unwrap();
        let key = manifest.build_key(&build_manifest_directory("topics/t", 3, "json"), 5..=8);
        assert!(
            key.starts_with(".docflume/topics/t/3-json/00000000000000000008-00000000000000000005-"),
            "{key}"
        );
        assert!(key.ends_with(".manifest"), "{key}");

        let path = Path::from(key);
        assert!(has_offset_in_span(&path, &[1, 5]));
        assert!(has_offset_in_span(&path, &[8, 9]));
        assert!(!has_offset_in_span(&path, &[4, 9]));
    }
}
