//! The output of a script.

use docflume_common::{Attributes, Precondition};
use serde::{Deserialize, Serialize};

use crate::error::ScriptError;

/// The result of running a script on one document. A failed run has no partial output.
pub type ScriptResult = Result<Output, ScriptError>;

pub(crate) fn estimate_result_size_bytes(result: &ScriptResult) -> usize {
    match result {
        Ok(output) => output.estimate_size_bytes(),
        Err(error) => error.message.len(),
    }
}

/// The output for one document: either messages or writes, depending on the script's [`Role`](crate::Role).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub messages: Vec<Message>,
    pub writes: Vec<Write>,
}

impl Output {
    pub(crate) fn estimate_size_bytes(&self) -> usize {
        let message_bytes: usize = self.messages.iter().map(Message::estimate_size_bytes).sum();
        let write_bytes: usize = self.writes.iter().map(Write::estimate_size_bytes).sum();
        message_bytes + write_bytes
    }
}

/// One `loadTo` or `tombstoneTo` call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// A valid topic name, in the letter case that the script used.
    pub topic: String,
    /// JSON, or `None` for a tombstone.
    pub body: Option<String>,
    pub attributes: Option<Box<Attributes>>,
}

impl Message {
    pub(crate) fn estimate_size_bytes(&self) -> usize {
        let body_bytes = self.body.as_ref().map_or(0, String::len);
        let attribute_bytes = self.attributes.as_deref().map_or(0, Attributes::estimate_size_bytes);
        size_of::<Self>() + self.topic.len() + body_bytes + attribute_bytes
    }
}

/// One `put` or `del` call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Write {
    pub id: String,
    /// `None` for a deletion.
    pub json: Option<String>,
    pub precondition: Precondition,
}

impl Write {
    pub(crate) fn estimate_size_bytes(&self) -> usize {
        size_of::<Self>() + self.id.len() + self.json.as_ref().map_or(0, String::len)
    }
}
