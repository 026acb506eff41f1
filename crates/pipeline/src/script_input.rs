//! Presents stored documents to a script.

use docflume_script::{ChangeInfo, ChangeOperation, Document, HostError, Loader, Script};
use docflume_store::{Change, Error as StoreError, Snapshot};

pub fn to_script_document(document: docflume_store::Document, is_deleted: bool) -> Document {
    Document {
        id: document.id,
        change_vector: Some(document.change_vector),
        modified: document.modified,
        json: document.json,
        is_deleted,
        envelope: None,
        change: None,
    }
}

/// Converts `change` to the input of `script`, which has a [`ChangeInfo`] only if the script can read it.
pub fn to_change_input(script: &Script, mut change: Change) -> Document {
    let change_info = (script.reads_change() || script.reads_previous()).then(|| ChangeInfo {
        operation: classify_operation(change.is_deleted, change.is_update),
        is_backfill: change.is_backfill,
        transaction_id: change.get_transaction_id().map(String::from),
        previous: change
            .previous
            .take()
            .map(|previous| to_script_document(previous, false)),
    });
    Document {
        change: change_info.map(Box::new),
        ..to_script_document(change.document, change.is_deleted)
    }
}

/// Builds the input of a change that is the only one of its transaction. The `previous` of a deletion defaults to
/// `document`.
pub fn build_sample_input(
    document: docflume_store::Document,
    is_deleted: bool,
    previous: Option<docflume_store::Document>,
) -> Document {
    let previous = previous.or_else(|| is_deleted.then(|| document.clone()));
    let change_info = ChangeInfo {
        operation: classify_operation(is_deleted, previous.is_some()),
        is_backfill: false,
        transaction_id: Some(document.change_vector.to_string()),
        previous: previous.map(|previous| to_script_document(previous, false)),
    };
    Document {
        change: Some(change_info.into()),
        ..to_script_document(document, is_deleted)
    }
}

fn classify_operation(is_deleted: bool, is_update: bool) -> ChangeOperation {
    match (is_deleted, is_update) {
        (true, _) => ChangeOperation::Delete,
        (false, true) => ChangeOperation::Update,
        (false, false) => ChangeOperation::Insert,
    }
}

/// Serves a script's `load()` calls from one snapshot.
pub struct SnapshotLoader<'a>(pub &'a Snapshot);

impl Loader for SnapshotLoader<'_> {
    fn load_document(&self, id: &str) -> Result<Option<Document>, HostError> {
        let document = self.0.get_document(id).map_err(convert_read_error)?;
        Ok(document.map(|document| to_script_document(document, false)))
    }
}

/// Converts the error of reading a document for a script.
pub fn convert_read_error(error: StoreError) -> HostError {
    match error {
        StoreError::Corrupted(_) => HostError::CorruptedDocument(error.to_string()),
        _ => HostError::Load(error.to_string()),
    }
}
