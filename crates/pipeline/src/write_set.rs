//! Accumulates the writes of a sink's script over several records, and the versions that the script has read.

use std::collections::HashMap;

use chrono::Utc;
use docflume_common::{ChangeVector, Precondition, fold_case};
use docflume_script::{Document, HostError, Loader, ScriptError, ScriptResult, Write};
use docflume_store::{Body, DocumentVersion, Error as StoreError, Operation, Snapshot, validate_write};
use parking_lot::Mutex;

use crate::script_input::{convert_read_error, to_script_document};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Script(#[from] ScriptError),
    #[error("cannot put '{id}': {cause}")]
    InvalidPut { id: String, cause: StoreError },
    /// A write fails its precondition, or would move a document to another collection.
    #[error(transparent)]
    Conflict(StoreError),
    /// The snapshot cannot be read. Unlike in the other variants, the record is not at fault.
    #[error(transparent)]
    Read(#[from] StoreError),
}

/// A snapshot, overlaid with the writes of the records so far.
pub struct WriteSet {
    snapshot: Snapshot,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By case-folded id, the state in which each document was read from the snapshot.
    read_set: HashMap<String, Precondition>,
    /// By case-folded id, the index of the document's last operation.
    operation_indexes: HashMap<String, usize>,
    /// Includes the puts that later ones replace, because each is a version that a task may publish.
    operations: Vec<Operation>,
    size_bytes: usize,
}

/// The arguments of an ingest command.
#[derive(Default)]
pub struct PendingWrites {
    pub read_set: Vec<(String, Precondition)>,
    pub operations: Vec<Operation>,
}

impl WriteSet {
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            state: Mutex::default(),
        }
    }

    pub fn get_size_bytes(&self) -> usize {
        self.state.lock().size_bytes
    }

    /// Adds all writes of one run of the script, or none of them.
    pub fn add_writes(&self, writes: &[Write]) -> Result<(), WriteError> {
        let state = &mut *self.state.lock();
        // By case-folded id, the versions that the earlier ones of `writes` create.
        let mut new_versions: HashMap<String, Option<DocumentVersion>> = HashMap::new();
        let mut validated_operations = Vec::new();
        for write in writes {
            let folded_id = fold_case(&write.id);
            let current_version = match new_versions.remove(&folded_id) {
                Some(version) => version,
                None => self.read_version(state, &folded_id)?,
            };
            let operation = build_operation(write)?;
            let new_collection = operation.get_body().map(Body::get_collection);
            validate_write(&write.id, &write.precondition, new_collection, current_version.as_ref())
                .map_err(WriteError::Conflict)?;
            let operation_index = state.operations.len() + validated_operations.len();
            new_versions.insert(folded_id.clone(), get_uncommitted_version(&operation, operation_index));
            validated_operations.push((folded_id, operation));
        }
        for (folded_id, operation) in validated_operations {
            state.push_operation(folded_id, operation);
        }
        Ok(())
    }

    pub fn into_pending_writes(self) -> PendingWrites {
        let state = self.state.into_inner();
        PendingWrites {
            read_set: state.read_set.into_iter().collect(),
            operations: state.operations,
        }
    }

    fn read_version(&self, state: &mut State, folded_id: &str) -> Result<Option<DocumentVersion>, StoreError> {
        if let Some((operation_index, operation)) = state.get_last_operation(folded_id) {
            return Ok(get_uncommitted_version(operation, operation_index));
        }
        let Some(document) = self.read_document(state, folded_id)? else {
            return Ok(None);
        };
        let collection = self.snapshot.get_collection_name(folded_id)?;
        Ok(collection.map(|collection| DocumentVersion {
            change_vector: document.change_vector,
            collection,
        }))
    }

    /// Reads a document from the snapshot, and adds its version to the read set.
    fn read_document(
        &self,
        state: &mut State,
        folded_id: &str,
    ) -> Result<Option<docflume_store::Document>, StoreError> {
        let document = self.snapshot.get_document(folded_id)?;
        let change_vector = document.as_ref().map(|document| document.change_vector.clone());
        state
            .read_set
            .insert(folded_id.into(), Precondition::from_version(change_vector));
        Ok(document)
    }
}

impl State {
    fn get_last_operation(&self, folded_id: &str) -> Option<(usize, &Operation)> {
        let operation_index = *self.operation_indexes.get(folded_id)?;
        Some((operation_index, &self.operations[operation_index]))
    }

    fn push_operation(&mut self, folded_id: String, operation: Operation) {
        self.operation_indexes.insert(folded_id, self.operations.len());
        self.size_bytes += operation.estimate_size_bytes();
        self.operations.push(operation);
    }
}

impl Loader for WriteSet {
    fn load_document(&self, id: &str) -> Result<Option<Document>, HostError> {
        let state = &mut *self.state.lock();
        let folded_id = fold_case(id);
        if let Some((operation_index, operation)) = state.get_last_operation(&folded_id) {
            return Ok(operation.get_body().map(|body| Document {
                id: id.into(),
                change_vector: Some(ChangeVector::for_uncommitted_write(operation_index)),
                modified: Utc::now(),
                json: body.as_json().into(),
                ..Document::default()
            }));
        }
        let document = self.read_document(state, &folded_id).map_err(convert_read_error)?;
        Ok(document.map(|document| to_script_document(document, false)))
    }
}

/// Converts the writes of a script that has read no documents. The store checks their preconditions.
pub fn convert_to_operations(script_result: ScriptResult) -> Result<Vec<Operation>, WriteError> {
    let convert_write = |write: Write| Ok(build_operation(&write)?.with_precondition(write.precondition));
    script_result?.writes.into_iter().map(convert_write).collect()
}

/// The operation has no precondition.
fn build_operation(Write { id, json, .. }: &Write) -> Result<Operation, WriteError> {
    match json {
        Some(json) => Operation::put(id, json).map_err(|cause| WriteError::InvalidPut { id: id.clone(), cause }),
        None => Ok(Operation::delete(id)),
    }
}

/// Returns `None` if `operation` is a delete.
fn get_uncommitted_version(operation: &Operation, operation_index: usize) -> Option<DocumentVersion> {
    let collection = operation.get_body()?.get_collection().into();
    Some(DocumentVersion {
        change_vector: ChangeVector::for_uncommitted_write(operation_index),
        collection,
    })
}
