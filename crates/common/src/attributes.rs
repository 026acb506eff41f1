use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};

/// The size of the two `String`s of a header or an extension, without their contents.
const PAIR_OVERHEAD_BYTES: usize = size_of::<(String, String)>();

/// The attributes that a script has set on a message in place of the defaults. They are valid in CloudEvents 1.0.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub id: Option<String>,
    pub event_type: Option<String>,
    pub source: Option<String>,
    pub partition_key: Option<String>,
    pub subject: Option<String>,
    pub data_schema: Option<String>,
    pub time: Option<DateTime<FixedOffset>>,
    /// Kafka headers. No name is `content-type` or starts with `ce_`.
    pub headers: Vec<(String, String)>,
    pub extensions: Vec<(String, String)>,
}

impl Attributes {
    pub fn estimate_size_bytes(&self) -> usize {
        let strings = [
            &self.id,
            &self.event_type,
            &self.source,
            &self.partition_key,
            &self.subject,
            &self.data_schema,
        ];
        let string_bytes: usize = strings.into_iter().flatten().map(String::len).sum();
        let pairs = self.headers.iter().chain(&self.extensions);
        let pair_bytes: usize = pairs
            .map(|(name, value)| PAIR_OVERHEAD_BYTES + name.len() + value.len())
            .sum();
        size_of::<Self>() + string_bytes + pair_bytes
    }
}
