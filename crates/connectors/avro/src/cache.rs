//! Caches the lookups of schemas by ID, including those that fail.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use docflume_connector::{ConversionError, MessagePart};

use crate::registry::{Registry, SchemaId, build_subject};
use crate::schema::ParsedSchema;

/// Short, so that a schema that is registered later is found.
const FAILURE_TTL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SchemaCache {
    /// An ID is unique only within a schema context, which the subject selects.
    lookups_by_topic: HashMap<String, HashMap<(SchemaId, MessagePart), Lookup>>,
}

/// An outage of the registry is not cached.
enum Lookup {
    Succeeded(Arc<ParsedSchema>),
    /// The schema is missing or unusable.
    Failed {
        reason: String,
        failed_at: Instant,
    },
}

impl Lookup {
    fn is_current(&self) -> bool {
        match self {
            Self::Succeeded(_) => true,
            Self::Failed { failed_at, .. } => failed_at.elapsed() < FAILURE_TTL,
        }
    }

    fn to_result(&self) -> Result<Arc<ParsedSchema>, ConversionError> {
        match self {
            Self::Succeeded(schema) => Ok(schema.clone()),
            Self::Failed { reason, .. } => Err(ConversionError::Record(reason.clone())),
        }
    }
}

impl SchemaCache {
    /// `topic` is `None` for a record that does not come from Kafka.
    pub fn get_schema(
        &mut self,
        registry: &Registry,
        id: SchemaId,
        topic: Option<&str>,
        part: MessagePart,
    ) -> Result<Arc<ParsedSchema>, ConversionError> {
        let topic_key = topic.unwrap_or_default();
        if let Some(lookups) = self.lookups_by_topic.get(topic_key)
            && let Some(lookup) = lookups.get(&(id, part))
            && lookup.is_current()
        {
            return lookup.to_result();
        }
        let subject = topic.map(|topic| build_subject(topic, part));
        let lookup = match registry.fetch_schema(id, subject.as_deref()) {
            Ok(schema) => Lookup::Succeeded(Arc::new(schema)),
            Err(ConversionError::Record(reason)) => Lookup::Failed {
                reason,
                failed_at: Instant::now(),
            },
            Err(error @ ConversionError::Pipeline(_)) => return Err(error),
        };
        let result = lookup.to_result();
        let lookups = self.lookups_by_topic.entry(topic_key.into()).or_default();
        lookups.retain(|_, lookup| lookup.is_current());
        lookups.insert((id, part), lookup);
        result
    }
}
