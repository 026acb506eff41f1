//! Implements `loadTo`, `tombstoneTo`, `put` and `del` for both tiers, on arguments that are already JSON or text.

use std::collections::{HashMap, HashSet};

use docflume_common::{ChangeVector, Precondition, TopicError, check_topic, fold_case};

use crate::attributes::{AttributeError, parse_attributes};
use crate::document::Document;
use crate::limits::{LimitError, MAX_OUTPUT_BYTES};
use crate::metadata::strip_system_metadata;
use crate::output::{Message, Output, Write};

/// A generated id has three digits for its index within the run.
const MAX_GENERATED_ID_COUNT: usize = 1000;

/// Its text is the message of the JavaScript error that the script can catch.
#[derive(Debug, thiserror::Error)]
pub enum EmitError {
    #[error(transparent)]
    Topic(#[from] TopicError),
    #[error(transparent)]
    Attribute(#[from] AttributeError),
    #[error(transparent)]
    Limit(#[from] LimitError),
    #[error("the message for '{topic}' must be an object")]
    BodyType { topic: String },
    #[error("the attributes for '{topic}' must be an object")]
    AttributesType { topic: String },
    #[error("put() takes an object as the document")]
    DocumentType,
    #[error("put() does not support the identity prefix '{id}': end the id in '/' instead")]
    IdentityId { id: String },
    #[error("a script may put {MAX_GENERATED_ID_COUNT} ids that end in '/' for one message")]
    TooManyGeneratedIds,
}

/// The state of a document after the writes of the current run.
pub enum PendingState {
    Unchanged,
    Deleted,
    Written(Document),
}

/// Accumulates the output for one document.
#[derive(Default)]
pub struct Emitter {
    output: Output,
    output_bytes: usize,
    generated_id_count: usize,
    /// Maps each case-folded id to the index of its last write, among the first `indexed_write_count` writes. Only
    /// [`Emitter::get_pending_state`] updates it, so a script that never loads does not pay for it.
    last_write_indexes: HashMap<String, usize>,
    indexed_write_count: usize,
    /// The change vectors that [`Emitter::get_pending_state`] has assigned to this run's own writes.
    pending_versions: HashSet<ChangeVector>,
}

impl Emitter {
    pub fn into_output(self) -> Output {
        self.output
    }

    /// `body_json` is `None` for a tombstone.
    pub fn emit_message(
        &mut self,
        topic: &str,
        body_json: Option<String>,
        attributes_json: Option<&str>,
    ) -> Result<(), EmitError> {
        check_topic(topic)?;
        if body_json.as_ref().is_some_and(|json| !json.starts_with(['{', '['])) {
            return Err(EmitError::BodyType { topic: topic.into() });
        }
        let attributes = match attributes_json {
            Some(json) if json.starts_with('{') => Some(Box::new(parse_attributes(json)?)),
            Some(_) => return Err(EmitError::AttributesType { topic: topic.into() }),
            None => None,
        };
        let message = Message {
            topic: topic.into(),
            body: body_json.map(strip_system_metadata),
            attributes,
        };
        self.add_output_bytes(message.estimate_size_bytes())?;
        self.output.messages.push(message);
        Ok(())
    }

    /// Returns the document's final id, which is generated if `id` is empty or ends in `/`. `input` is the document
    /// that the script is running on.
    pub fn put_document(
        &mut self,
        id: &str,
        json: String,
        precondition: Precondition,
        input: &Document,
    ) -> Result<String, EmitError> {
        if !json.starts_with('{') {
            return Err(EmitError::DocumentType);
        }
        let (final_id, precondition) = match id.chars().last() {
            None => (uuid::Uuid::new_v4().to_string(), Precondition::Any),
            Some('|') => return Err(EmitError::IdentityId { id: id.into() }),
            Some('/') => (self.generate_id(id, input)?, Precondition::Absent),
            Some(_) => (id.to_owned(), precondition),
        };
        self.push_write(Write {
            id: final_id.clone(),
            json: Some(strip_system_metadata(json)),
            precondition,
        })?;
        Ok(final_id)
    }

    pub fn delete_document(&mut self, id: &str, precondition: Precondition) -> Result<(), EmitError> {
        self.push_write(Write {
            id: id.into(),
            json: None,
            precondition,
        })
    }

    /// Lets `load()` see the writes of the current run. `input` is the document that the script is running on.
    pub fn get_pending_state(&mut self, id: &str, input: &Document) -> PendingState {
        let Some(write_index) = self.find_last_write(id) else {
            return PendingState::Unchanged;
        };
        let write = &self.output.writes[write_index];
        let Some(json) = &write.json else {
            return PendingState::Deleted;
        };
        // `ChangeVector::for_uncommitted_write` identifies the writes of earlier runs, which must remain distinct.
        let change_vector = ChangeVector::parse(format!("pending:{write_index}"));
        self.pending_versions.extend(change_vector.clone());
        PendingState::Written(Document {
            id: write.id.clone(),
            change_vector,
            modified: input.modified,
            json: json.clone(),
            ..Document::default()
        })
    }

    fn find_last_write(&mut self, id: &str) -> Option<usize> {
        let writes = &self.output.writes;
        if writes.is_empty() {
            return None;
        }
        for (index, write) in writes.iter().enumerate().skip(self.indexed_write_count) {
            self.last_write_indexes.insert(fold_case(&write.id), index);
        }
        self.indexed_write_count = writes.len();
        self.last_write_indexes.get(&fold_case(id)).copied()
    }

    /// The id is unique because no two input records have the same timestamp in microseconds.
    fn generate_id(&mut self, prefix: &str, input: &Document) -> Result<String, EmitError> {
        let index = self.generated_id_count;
        if index == MAX_GENERATED_ID_COUNT {
            return Err(EmitError::TooManyGeneratedIds);
        }
        self.generated_id_count += 1;
        Ok(format!("{prefix}{:016}{index:03}-A", input.modified.timestamp_micros()))
    }

    fn push_write(&mut self, mut write: Write) -> Result<(), EmitError> {
        // A run's writes are applied atomically, so no other writer can replace a version that this run has created.
        if let Precondition::Matches(version) = &write.precondition
            && self.pending_versions.contains(version)
        {
            write.precondition = Precondition::Any;
        }
        self.add_output_bytes(write.estimate_size_bytes())?;
        self.output.writes.push(write);
        Ok(())
    }

    fn add_output_bytes(&mut self, size_bytes: usize) -> Result<(), LimitError> {
        self.output_bytes += size_bytes;
        if self.output_bytes > MAX_OUTPUT_BYTES {
            return Err(LimitError::OutputSize);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_precondition_on_a_version_of_the_same_run_is_dropped() {
        let input = Document::default();
        let mut emitter = Emitter::default();
        emitter
            .put_document("a", "{}".into(), Precondition::Absent, &input)
            .unwrap();
        let PendingState::Written(pending) = emitter.get_pending_state("A", &input) else {
            panic!("the put is not visible");
        };
        let own_version = Precondition::from_version(pending.change_vector);
        let earlier_version = Precondition::Matches(ChangeVector::for_uncommitted_write(0));
        emitter.put_document("a", "{}".into(), own_version, &input).unwrap();
        emitter.delete_document("a", earlier_version.clone()).unwrap();

        let preconditions = Vec::from_iter(emitter.into_output().writes.into_iter().map(|write| write.precondition));
        assert_eq!(
            preconditions,
            [Precondition::Absent, Precondition::Any, earlier_version]
        );
    }
}
