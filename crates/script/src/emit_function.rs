//! The signatures of the functions that emit a message: `loadTo`, `tombstoneTo`, and those with a topic as a suffix.

use serde::{Deserialize, Serialize};

const MESSAGE_PREFIX: &str = "loadTo";
const TOMBSTONE_PREFIX: &str = "tombstoneTo";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EmitFunction {
    pub is_tombstone: bool,
    /// `None` if the topic is the first argument.
    pub topic: Option<String>,
}

impl EmitFunction {
    pub fn from_name(function_name: &str) -> Option<Self> {
        let is_tombstone = function_name.starts_with(TOMBSTONE_PREFIX);
        let prefix = if is_tombstone { TOMBSTONE_PREFIX } else { MESSAGE_PREFIX };
        let topic = function_name.strip_prefix(prefix)?;
        Some(Self {
            is_tombstone,
            topic: (!topic.is_empty()).then(|| topic.into()),
        })
    }

    /// Returns the number of arguments before the optional attributes.
    pub fn get_required_argument_count(&self) -> usize {
        usize::from(self.topic.is_none()) + usize::from(!self.is_tombstone)
    }

    pub fn accepts_argument_count(&self, argument_count: usize) -> bool {
        let required_count = self.get_required_argument_count();
        (required_count..=required_count + 1).contains(&argument_count)
    }

    pub fn format_signature(&self) -> String {
        let prefix = if self.is_tombstone {
            TOMBSTONE_PREFIX
        } else {
            MESSAGE_PREFIX
        };
        let body_parameter = if self.is_tombstone { "" } else { "object, " };
        match &self.topic {
            Some(topic) => format!("{prefix}{topic}({body_parameter}[attributes])"),
            None => format!("{prefix}(topic, {body_parameter}[attributes])"),
        }
    }
}
