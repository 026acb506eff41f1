//! Groups the records of a batch into objects, and encodes each object.

use std::collections::BTreeMap;

use docflume_api::{ErrorCode, Format, Partitioning};
use docflume_connector::{Codec, ConnectorError, ConversionError, Item, Record, get_schema_tag};

use crate::manifest::{build_manifest_directory, compute_fingerprint};
use crate::object_key::{build_object_stem, get_extension, get_period_seconds};

pub struct ObjectLayout {
    pub partitioning: Partitioning,
    pub format: Format,
    pub codec: Option<Box<dyn Codec>>,
}

/// Records with equal keys go into one object.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey<'a> {
    partition: i32,
    /// The number of hours or days since 1970.
    period_index: i64,
    topic: &'a str,
    /// `None` unless the format is Avro.
    schema_tag: Option<&'a [u8]>,
}

/// The records of one object.
pub struct RecordGroup<'a> {
    pub manifest_directory: String,
    pub entries: Vec<GroupEntry<'a>>,
}

pub struct GroupEntry<'a> {
    pub item: &'a Item,
    pub record: &'a Record,
    pub fingerprint: u64,
    /// Encoded in the output format.
    value: &'a [u8],
}

impl RecordGroup<'_> {
    pub fn get_sorted_offsets(&self) -> Vec<u64> {
        let mut offsets = Vec::from_iter(self.entries.iter().map(|entry| entry.record.offset));
        offsets.sort_unstable();
        offsets
    }
}

impl ObjectLayout {
    /// Omits the items that have no message to store.
    pub fn group_records<'a>(&self, batch: &[&'a Item]) -> Vec<RecordGroup<'a>> {
        let period_seconds = get_period_seconds(self.partitioning);
        let mut groups = BTreeMap::new();
        for &item in batch {
            let Some(record) = item.record.as_deref() else { continue };
            let Some(value) = item.messages.first().and_then(|message| message.body.as_deref()) else {
                continue;
            };
            let group_key = GroupKey {
                partition: record.partition,
                period_index: record.timestamp.timestamp().div_euclid(period_seconds),
                topic: &record.topic,
                schema_tag: if self.format == Format::Avro {
                    get_schema_tag(value)
                } else {
                    None
                },
            };
            let group = groups.entry(group_key).or_insert_with(|| self.create_group(record));
            group.entries.push(GroupEntry {
                item,
                record,
                fingerprint: compute_fingerprint(record),
                value,
            });
        }
        groups.into_values().collect()
    }

    fn create_group<'a>(&self, first_record: &Record) -> RecordGroup<'a> {
        let stem = self.build_stem(first_record);
        let (object_directory, _) = stem.rsplit_once('/').unwrap_or_default();
        let extension = get_extension(self.format);
        RecordGroup {
            manifest_directory: build_manifest_directory(object_directory, first_record.partition, extension),
            entries: Vec::new(),
        }
    }

    /// Returns the key of the object that starts with `record`, without an extension.
    pub fn build_stem(&self, record: &Record) -> String {
        build_object_stem(
            self.partitioning,
            &record.topic,
            record.partition,
            record.offset,
            record.timestamp,
        )
    }

    /// Returns the content of the object of `group`: an Avro container file, or one value on each line.
    pub fn encode_group(&mut self, group: &RecordGroup) -> Result<Vec<u8>, ConnectorError> {
        let values = Vec::from_iter(group.entries.iter().map(|entry| entry.value));
        let (Format::Avro, Some(codec)) = (self.format, &mut self.codec) else {
            return Ok(join_lines(&values, self.format));
        };
        match codec.build_container_file(&group.entries[0].record.topic, &values) {
            Ok(content) => Ok(content),
            Err(ConversionError::Pipeline(error)) => Err(error),
            // The pipeline has already converted each value with this schema, so no record is at fault.
            Err(ConversionError::Record(reason)) => {
                Err(ConnectorError::new_transient(ErrorCode::SchemaRegistryError, reason))
            }
        }
    }
}

fn join_lines(values: &[&[u8]], format: Format) -> Vec<u8> {
    let mut content = Vec::with_capacity(values.iter().map(|value| value.len() + 1).sum());
    for value in values {
        if format == Format::Json {
            // In valid JSON, a line break can only be white space.
            content.extend(
                value
                    .iter()
                    .map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }),
            );
        } else {
            content.extend_from_slice(value);
        }
        content.push(b'\n');
    }
    content
}
