//! A put or a delete of one document, and its result.

use chrono::{DateTime, SubsecRound, Utc};
use docflume_common::{ChangeVector, Precondition};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::body::Body;
use crate::error::{Error, Result};

pub const MAX_ID_BYTES: usize = 512;
/// The number of decimal digits in `u64::MAX`.
const MAX_GENERATED_DIGITS: usize = 20;
/// The estimated size of an operation, excluding its strings.
const OPERATION_OVERHEAD_BYTES: usize = 64;
/// Modification times are stored in microseconds.
pub const STORED_SUBSECOND_DIGITS: u16 = 6;

/// A put or a delete.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    pub(crate) id: String,
    /// Whether `id` is random, and therefore differs if the same request is repeated.
    pub(crate) is_id_random: bool,
    /// `None` for a delete.
    pub(crate) body: Option<Body>,
    pub(crate) precondition: Precondition,
    /// `None` means the commit time.
    pub(crate) modified: Option<DateTime<Utc>>,
}

impl Operation {
    /// An empty `id` is replaced with a random UUID. The store appends the etag to an `id` that ends in `/`, and
    /// replaces a trailing `|` with `/` and the next number of that prefix.
    pub fn put(id: impl Into<String>, json: &str) -> Result<Self> {
        let mut id = id.into();
        if id.len() > MAX_ID_BYTES && !is_generated_from_valid_prefix(&id) {
            return Err(Error::Invalid(format!(
                "the id has {} bytes; the limit is {MAX_ID_BYTES}",
                id.len()
            )));
        }
        let is_id_random = id.is_empty();
        if is_id_random {
            id = Uuid::new_v4().to_string();
        }
        Ok(Self {
            id,
            is_id_random,
            body: Some(Body::parse(json)?),
            precondition: Precondition::Any,
            modified: None,
        })
    }

    pub fn delete(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            is_id_random: false,
            body: None,
            precondition: Precondition::Any,
            modified: None,
        }
    }

    /// Makes the whole write fail with [`Error::Conflict`] unless `precondition` holds for this document.
    pub fn with_precondition(mut self, precondition: Precondition) -> Self {
        self.precondition = precondition;
        self
    }

    /// Stores a put with `modified` as its `@last-modified` instead of the commit time, as an import does.
    pub fn with_last_modified(mut self, modified: DateTime<Utc>) -> Self {
        self.modified = Some(modified.trunc_subsecs(STORED_SUBSECOND_DIGITS));
        self
    }

    pub fn is_delete(&self) -> bool {
        self.body.is_none()
    }

    /// Returns `None` for a delete.
    pub fn get_body(&self) -> Option<&Body> {
        self.body.as_ref()
    }

    pub fn estimate_size_bytes(&self) -> usize {
        let body_bytes = self.body.as_ref().map_or(0, |body| body.as_json().len());
        let precondition_bytes = self.precondition.to_wire_format().map_or(0, str::len);
        OPERATION_OVERHEAD_BYTES + self.id.len() + body_bytes + precondition_bytes
    }

    /// Returns whether `id` is a prefix from which the store generates the id.
    pub(crate) fn has_id_prefix(&self) -> bool {
        self.body.is_some() && self.id.ends_with(['/', '|'])
    }
}

/// Returns whether `id` is a prefix of at most `MAX_ID_BYTES` followed by a number such as the store appends. The
/// number does not count toward the limit, so that every stored document can be written again.
fn is_generated_from_valid_prefix(id: &str) -> bool {
    let Some((name, suffix)) = id.rsplit_once('/') else {
        return false;
    };
    let digits = suffix.strip_suffix("-A").unwrap_or(suffix);
    name.len() < MAX_ID_BYTES && digits.len() <= MAX_GENERATED_DIGITS && digits.parse::<u64>().is_ok()
}

/// The result of one operation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum WriteResult {
    Put {
        id: String,
        collection: String,
        change_vector: ChangeVector,
        modified: DateTime<Utc>,
    },
    /// `change_vector` is `None` if the document did not exist.
    Delete {
        id: String,
        change_vector: Option<ChangeVector>,
    },
}

impl WriteResult {
    pub fn get_id(&self) -> &str {
        match self {
            Self::Put { id, .. } | Self::Delete { id, .. } => id,
        }
    }

    /// Returns `None` for a delete of a document that did not exist.
    pub fn get_change_vector(&self) -> Option<&ChangeVector> {
        match self {
            Self::Put { change_vector, .. } => Some(change_vector),
            Self::Delete { change_vector, .. } => change_vector.as_ref(),
        }
    }
}
