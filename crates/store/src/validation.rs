//! The rules that a put or a delete must satisfy, given the current version of its document.

use docflume_common::{ChangeVector, Precondition, is_same_name};

use crate::error::{Error, Result};

/// The properties of an existing document that a write is validated against.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DocumentVersion {
    pub change_vector: ChangeVector,
    pub collection: String,
}

/// Returns the error with which the store rejects a write to the document `id`. `new_collection` is `None` for a
/// delete, and `current` is `None` if the document does not exist.
pub fn validate_write(
    id: &str,
    precondition: &Precondition,
    new_collection: Option<&str>,
    current: Option<&DocumentVersion>,
) -> Result<()> {
    let current_collection = current.map(|version| version.collection.as_str());
    let get_change_vector = || Ok(current.map(|version| version.change_vector.clone()));
    validate_write_lazily(id, precondition, new_collection, current_collection, get_change_vector)
}

/// Implements [`validate_write`]. It calls `read_change_vector` only for a conditional write, so that the store
/// validates an unconditional write without reading the document.
pub fn validate_write_lazily(
    id: &str,
    precondition: &Precondition,
    new_collection: Option<&str>,
    current_collection: Option<&str>,
    read_change_vector: impl FnOnce() -> Result<Option<ChangeVector>>,
) -> Result<()> {
    if *precondition != Precondition::Any {
        let actual = read_change_vector()?;
        if !precondition.is_satisfied_by(actual.as_ref()) {
            return Err(Error::Conflict {
                id: id.into(),
                expected: precondition.clone(),
                actual,
            });
        }
    }
    if let Some(current) = current_collection
        && let Some(requested) = new_collection
        && !is_same_name(current, requested)
    {
        return Err(Error::CollectionMismatch {
            id: id.into(),
            current: current.into(),
            requested: requested.into(),
        });
    }
    Ok(())
}
