//! The start position of a sink's script.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::choice::is_spelling_of;

const EXPECTED_VALUES: &str = "expected \"Beginning\", \"End\", \"NotChosen\", { ConsumerGroup = \"<group>\" } or \
    { Offsets = { <topic> = [<offset of partition 0>, ...] } }";

/// Where a sink's script starts in a topic in which it has no position: on its first run, after a reset, and in a
/// topic that is added to it. A partition that is created later is always read from its beginning.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, ToSchema)]
pub enum StartFrom {
    #[default]
    Beginning,
    /// The end of each partition at the time when the script first reaches it.
    End,
    /// The committed offsets of this group. A partition without one is read from its beginning.
    ConsumerGroup(String),
    /// By topic, the first offset to read in each partition, in partition order.
    Offsets(BTreeMap<String, Vec<u64>>),
    /// The script refuses to run until another value is saved.
    NotChosen,
}

/// The derived implementation would match the variant names in one letter case only.
impl<'de> Deserialize<'de> for StartFrom {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_start_from(&Value::deserialize(deserializer)?).ok_or_else(|| D::Error::custom(EXPECTED_VALUES))
    }
}

fn parse_start_from(value: &Value) -> Option<StartFrom> {
    match value {
        Value::String(name) if is_spelling_of("Beginning", name) => Some(StartFrom::Beginning),
        Value::String(name) if is_spelling_of("End", name) => Some(StartFrom::End),
        Value::String(name) if is_spelling_of("NotChosen", name) => Some(StartFrom::NotChosen),
        Value::Object(members) if members.len() == 1 => match members.iter().next()? {
            (name, Value::String(group)) if is_spelling_of("ConsumerGroup", name) && !group.is_empty() => {
                Some(StartFrom::ConsumerGroup(group.clone()))
            }
            (name, offsets) if is_spelling_of("Offsets", name) => {
                BTreeMap::deserialize(offsets).ok().map(StartFrom::Offsets)
            }
            _ => None,
        },
        _ => None,
    }
}
