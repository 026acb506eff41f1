//! The read offset in a file, with the hashes that show whether the bytes before that offset have changed.

use std::ops::Range;
use std::sync::Arc;

use chrono::Utc;
use docflume_api::ErrorCode;
use docflume_connector::{ConnectorError, PositionReader, PositionUpdate};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::checksum::Checksum;
use crate::file_store::{FileError, FileInfo, FileStore};
use crate::lines::LineState;

/// The maximum size of each of the [`BoundarySamples`].
pub const SAMPLE_BYTES: u64 = 1024;
/// Enough for the timestamp at the start of a log.
const PREFIX_SAMPLE_BYTES: u64 = 32;
/// Beyond this offset, verifying the checksum after each append would cost far more than reading the new lines.
const MAX_BYTES_VERIFIED_ON_APPEND: u64 = 1 << 20;
pub const SECONDS_PER_DAY: i64 = 86_400;

/// Stored as a position, whose detail is the JSON of every field but `offset`. The JSON names are part of the file
/// format. A missing member decodes as its default, so a changed name would silently lose the stored value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileCheckpoint {
    #[serde(skip)]
    pub offset: u64,
    /// The version of the file that last matched the samples.
    pub version: String,
    /// The size of that version.
    #[serde(rename = "size")]
    pub size_bytes: u64,
    pub samples: BoundarySamples,
    /// Short enough that a file contains it as soon as a rewrite has begun.
    #[serde(rename = "opening")]
    pub prefix_sample: Sample,
    pub checksum: Checksum,
    /// The last path of the file that matched the task's pattern.
    #[serde(rename = "wanted_as")]
    pub matched_path: String,
    /// The label of the encoding that the file's byte order mark declares, if it has one.
    #[serde(rename = "encoding")]
    pub declared_encoding: Option<String>,
    #[serde(rename = "skipped_lines")]
    pub skipped_line_count: u32,
    /// The lowest `SkipLines` since the first read of the file, so that raising the setting skips no unread line.
    #[serde(rename = "skip_limit")]
    pub max_skipped_line_count: u32,
    #[serde(rename = "rest")]
    pub line_state: LineState,
    /// A version that could not be read, and has a dead letter.
    #[serde(rename = "refused")]
    pub unreadable_version: Option<String>,
    /// When the file was last listed, in seconds since 1970. It may be up to a day out of date.
    #[serde(rename = "seen")]
    pub last_seen_seconds: i64,
}

/// The first and the last bytes before the read offset. Stored as an array.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[Sample; 2]", into = "[Sample; 2]")]
pub struct BoundarySamples {
    pub head: Sample,
    pub tail: Sample,
}

impl From<[Sample; 2]> for BoundarySamples {
    fn from([head, tail]: [Sample; 2]) -> Self {
        Self { head, tail }
    }
}

impl From<BoundarySamples> for [Sample; 2] {
    fn from(samples: BoundarySamples) -> Self {
        [samples.head, samples.tail]
    }
}

/// The hash of a byte range of a file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub range: Range<u64>,
    hash: u64,
}

impl Sample {
    pub fn matches_file(&self, file: &FileInfo, store: &dyn FileStore) -> Result<bool, FileError> {
        if self.range.is_empty() {
            return Ok(true);
        }
        Ok(self.range.end <= file.size_bytes && xxh3_64(&store.read_range(file, self.range.clone())?) == self.hash)
    }
}

impl FileCheckpoint {
    /// Creates a checkpoint at the start of a file.
    pub fn new(matched_path: &str) -> Self {
        Self {
            matched_path: matched_path.into(),
            ..Self::default()
        }
    }

    pub fn load(positions: &dyn PositionReader, stream: &str) -> Result<Option<Self>, ConnectorError> {
        let Some(position) = positions.get_position(stream)? else {
            return Ok(None);
        };
        let checkpoint: Self = serde_json::from_str(&position.detail).map_err(|error| {
            ConnectorError::new_fatal(
                ErrorCode::Corrupted,
                format!("cannot decode the position of {stream}: {error}"),
            )
        })?;
        Ok(Some(Self {
            offset: position.offset,
            ..checkpoint
        }))
    }

    /// Encodes the detail of a position, with the current time as `last_seen_seconds`.
    pub fn to_position_detail(&self) -> Arc<str> {
        let checkpoint = Self {
            last_seen_seconds: Utc::now().timestamp(),
            ..self.clone()
        };
        serde_json::to_string(&checkpoint).unwrap_or_default().into()
    }

    pub fn to_position_update(&self, stream: &str) -> PositionUpdate {
        PositionUpdate::new(stream, self.offset, self.to_position_detail())
    }

    pub fn get_unread_bytes(&self) -> u64 {
        self.size_bytes.saturating_sub(self.offset)
    }

    /// Returns a copy for a file whose unread bytes have been reported as lost, or are in another file.
    pub fn to_fully_read(&self) -> Self {
        Self {
            size_bytes: self.offset,
            ..self.clone()
        }
    }

    pub fn get_age_seconds(&self) -> i64 {
        Utc::now().timestamp() - self.last_seen_seconds
    }

    /// Returns whether the checkpoint must be stored again, to show that its file still exists.
    pub fn is_renewal_due(&self) -> bool {
        self.get_age_seconds() > SECONDS_PER_DAY
    }

    /// Updates the samples after `chunk`, which ends at `offset`, has been read from `file`.
    pub fn update_samples(&mut self, chunk: &[u8], file: &FileInfo, store: &dyn FileStore) -> Result<(), FileError> {
        let end_offset = self.offset;
        let chunk_offset = end_offset - chunk.len() as u64;
        let compute_sample = |range: Range<u64>| -> Result<Sample, FileError> {
            let hash = if range.start >= chunk_offset {
                xxh3_64(&chunk[(range.start - chunk_offset) as usize..(range.end - chunk_offset) as usize])
            } else {
                xxh3_64(&store.read_range(file, range.clone())?)
            };
            Ok(Sample { range, hash })
        };
        if self.samples.head.range.end < SAMPLE_BYTES {
            self.samples.head = compute_sample(0..end_offset.min(SAMPLE_BYTES))?;
        }
        if self.prefix_sample.range.end < PREFIX_SAMPLE_BYTES {
            self.prefix_sample = compute_sample(0..end_offset.min(PREFIX_SAMPLE_BYTES))?;
        }
        self.samples.tail = compute_sample(end_offset.saturating_sub(SAMPLE_BYTES)..end_offset)?;
        Ok(())
    }

    /// Returns whether `file` contains both boundary samples.
    pub fn matches_samples(&self, file: &FileInfo, store: &dyn FileStore) -> Result<bool, FileError> {
        let BoundarySamples { head, tail } = &self.samples;
        Ok(head.matches_file(file, store)? && (tail == head || tail.matches_file(file, store)?))
    }

    /// Returns whether `file`, a later version of the same file, starts with the bytes that have been read.
    pub fn is_prefix_of(&self, file: &FileInfo, store: &dyn FileStore) -> Result<bool, FileError> {
        let is_append_to_large_file = file.size_bytes > self.size_bytes && self.offset > MAX_BYTES_VERIFIED_ON_APPEND;
        Ok(self.matches_samples(file, store)?
            && (is_append_to_large_file || self.checksum.matches_file(file, store)?))
    }

    /// Returns whether `file` is shorter than `offset`, and matches the longest leading sample that it can contain.
    pub fn is_possible_extension_of(&self, file: &FileInfo, store: &dyn FileStore) -> Result<bool, FileError> {
        if file.size_bytes >= self.offset {
            return Ok(false);
        }
        let leading_samples = [&self.samples.head, &self.prefix_sample];
        match leading_samples
            .into_iter()
            .find(|sample| sample.range.end <= file.size_bytes)
        {
            Some(sample) => sample.matches_file(file, store),
            None => Ok(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_checkpoint_decodes_and_encodes_unchanged() {
        let stored_json = concat!(
            r#"{"version":"v2","size":5000,"samples":[{"range":{"start":0,"end":1024},"hash":11},"#,
            r#"{"range":{"start":2976,"end":4000},"hash":12}],"opening":{"range":{"start":0,"end":32},"hash":13},"#,
            r#""checksum":{"range":{"start":2,"end":4000},"crc32":14},"wanted_as":"a/b.log","encoding":"UTF-16LE","#,
            r#""skipped_lines":1,"skip_limit":3,"rest":"OfSentLine","refused":"v1","seen":1799067600}"#
        );
        let expected = FileCheckpoint {
            offset: 0,
            version: "v2".into(),
            size_bytes: 5000,
            samples: BoundarySamples {
                head: Sample {
                    range: 0..1024,
                    hash: 11,
                },
                tail: Sample {
                    range: 2976..4000,
                    hash: 12,
                },
            },
            prefix_sample: Sample { range: 0..32, hash: 13 },
            checksum: Checksum {
                range: 2..4000,
                crc32: 14,
            },
            matched_path: "a/b.log".into(),
            declared_encoding: Some("UTF-16LE".into()),
            skipped_line_count: 1,
            max_skipped_line_count: 3,
            line_state: LineState::InPublishedLine,
            unreadable_version: Some("v1".into()),
            last_seen_seconds: 1_799_067_600,
        };
        assert_eq!(serde_json::from_str::<FileCheckpoint>(stored_json).unwrap(), expected);
        assert_eq!(serde_json::to_string(&expected).unwrap(), stored_json);
    }

    #[test]
    fn stored_line_states_decode_and_encode_unchanged() {
        let stored_json = r#"["Line","OfLongLine","OfSentLine","AfterCarriageReturn","AfterLeadingNuls"]"#;
        let expected = [
            LineState::AtLineStart,
            LineState::InOversizedLine,
            LineState::InPublishedLine,
            LineState::AfterCarriageReturn,
            LineState::AfterLeadingNuls,
        ];
        assert_eq!(serde_json::from_str::<Vec<LineState>>(stored_json).unwrap(), expected);
        assert_eq!(serde_json::to_string(&expected).unwrap(), stored_json);
    }
}
