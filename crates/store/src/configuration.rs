//! The set of cursors that the caller requests, and the effects of changing it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::format::collection::CollectionRow;
use crate::format::keys::CursorId;
use crate::format::rows::{Scope, Subscription};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Configuration {
    /// The `Snapshot::get_configuration_revision` of the configuration that this one replaces.
    pub expected_revision: u64,
    /// Text that is opaque to the store. It may contain secrets.
    pub settings: String,
    pub cursors: Vec<(CursorId, Subscription)>,
    pub delete_cancellations: Vec<DeleteCancellation>,
}

/// Cancels the pending deletes in the collections that a cursor read before the configuration change. A pending delete
/// does not record its cursor, so those that other cursors requested in these collections are cancelled too.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DeleteCancellation {
    pub cursor_id: CursorId,
    /// The collections whose pending deletes are kept.
    pub excluded_scopes: Vec<Scope>,
}

impl DeleteCancellation {
    pub(crate) fn is_applicable_to(&self, collection: &CollectionRow) -> bool {
        collection.get_cursor(self.cursor_id).is_some()
            && !self
                .excluded_scopes
                .iter()
                .any(|scope| scope.includes(&collection.name))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ConfigurationEffects {
    pub cursors: BTreeMap<CursorId, CursorEffects>,
    /// The number of published documents whose pending delete waits only for cursors that are removed.
    pub deleted_document_count: u64,
    pub cancelled_delete_count: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CursorEffects {
    /// The number of documents that the cursor has delivered and will read again.
    pub resent_document_count: u64,
    /// The number of documents in the collections that are new to the cursor.
    pub backfilled_document_count: u64,
    /// The number of pending changes that the cursor will never read.
    pub discarded_change_count: u64,
    /// The number of dead letters that the cursor will not read again.
    pub discarded_dead_letter_count: u64,
}
