//! The receipt of a batch, which is a JSON array of its objects. The field names are part of the file format.

use std::ops::Range;

use docflume_connector::{Item, Record};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct ReceiptEntry {
    /// Relative to the task's directory.
    #[serde(rename = "name")]
    pub object_key: String,
    #[serde(flatten)]
    pub records: ObjectRecords,
}

/// Identifies the records in an object.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum ObjectRecords {
    Manifest {
        manifest_key: String,
    },
    /// Never created: a database file may hold a staged batch whose objects have no manifests.
    Offsets(OffsetRanges),
}

#[derive(Serialize, Deserialize)]
pub struct OffsetRanges {
    topic: String,
    partition: i32,
    /// `None` or empty if it was unknown.
    topic_id: Option<String>,
    /// Sorted and disjoint.
    #[serde(rename = "offsets")]
    offset_ranges: Vec<Range<u64>>,
}

impl OffsetRanges {
    /// Returns whether the ranges include `record`, which is that of `item`.
    pub fn contains_record(&self, item: &Item, record: &Record) -> bool {
        self.topic == *record.topic
            && self.partition == record.partition
            && self.is_topic_id_compatible(get_topic_id(item))
            && self.contains_offset(record.offset)
    }

    /// An unknown topic ID, which is empty, is compatible with any other.
    fn is_topic_id_compatible(&self, topic_id: &str) -> bool {
        let stored_topic_id = self.topic_id.as_deref().unwrap_or_default();
        topic_id.is_empty() || stored_topic_id.is_empty() || topic_id == stored_topic_id
    }

    fn contains_offset(&self, offset: u64) -> bool {
        let range_index = self.offset_ranges.partition_point(|range| range.end <= offset);
        self.offset_ranges
            .get(range_index)
            .is_some_and(|range| range.contains(&offset))
    }
}

/// Returns the first field of the detail of the Kafka position of `item`, or an empty string if it has no position.
fn get_topic_id(item: &Item) -> &str {
    let position = item
        .position_update
        .as_ref()
        .and_then(|update| update.position.as_ref());
    position
        .and_then(|position| position.detail.split(';').next())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_entry_with_a_manifest_decodes_and_encodes_unchanged() {
        let stored_json = r#"{"name":"topics/t/a.json","manifest_key":".docflume/a.manifest"}"#;
        let entry: ReceiptEntry = serde_json::from_str(stored_json).unwrap();
        assert_eq!(entry.object_key, "topics/t/a.json");
        let ObjectRecords::Manifest { manifest_key } = &entry.records else {
            panic!("expected the variant Manifest");
        };
        assert_eq!(manifest_key, ".docflume/a.manifest");
        assert_eq!(serde_json::to_string(&entry).unwrap(), stored_json);
    }

    #[test]
    fn stored_entry_with_offsets_decodes_and_encodes_unchanged() {
        let stored_json = concat!(
            r#"{"name":"topics/t/a.json","topic":"t","partition":2,"topic_id":"id","#,
            r#""offsets":[{"start":0,"end":1},{"start":4,"end":6}]}"#
        );
        let entry: ReceiptEntry = serde_json::from_str(stored_json).unwrap();
        assert_eq!(entry.object_key, "topics/t/a.json");
        let ObjectRecords::Offsets(ranges) = &entry.records else {
            panic!("expected the variant Offsets");
        };
        assert_eq!(ranges.topic, "t");
        assert_eq!(ranges.partition, 2);
        assert_eq!(ranges.topic_id.as_deref(), Some("id"));
        assert_eq!(ranges.offset_ranges, [0..1, 4..6]);
        assert_eq!(serde_json::to_string(&entry).unwrap(), stored_json);
    }
}
