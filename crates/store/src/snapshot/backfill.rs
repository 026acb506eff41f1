//! Selects the documents of a partial backfill. Selecting them on a snapshot keeps the scan out of the write transaction.

use chrono::{DateTime, Utc};
use docflume_common::fold_case;
use redb::ReadableTable;

use super::Snapshot;
use crate::codec::decode_document;
use crate::document::get_modified_time;
use crate::error::Result;
use crate::format::keys::{CursorId, VersionKey, build_version_range};
use crate::format::tables::{BACKFILL_QUEUE, DOCUMENT_DEAD_LETTERS};

/// A document must satisfy every condition that is set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BackfillFilter {
    pub collection: Option<String>,
    /// It is matched case-insensitively.
    pub id_prefix: Option<String>,
    pub modified_from: Option<DateTime<Utc>>,
    pub modified_before: Option<DateTime<Utc>>,
}

impl BackfillFilter {
    /// A corrupted row is included, so that it becomes a dead letter instead of being skipped.
    fn includes_modified_time(&self, row_bytes: &[u8]) -> bool {
        let Ok(row) = decode_document(row_bytes) else {
            return true;
        };
        let modified = get_modified_time(&row);
        self.modified_from.is_none_or(|from| modified >= from)
            && self.modified_before.is_none_or(|before| modified < before)
    }
}

impl Snapshot {
    /// Returns, in key order, the current versions that match `filter` and that the cursor has passed, except for its
    /// dead letters and the versions that are already queued.
    pub fn select_backfill(&self, cursor_id: CursorId, filter: &BackfillFilter) -> Result<Vec<VersionKey>> {
        let mut cursors = self.read_collection_cursors(cursor_id)?;
        if let Some(name) = &filter.collection {
            let selected_id = self.find_collection_id(name)?;
            cursors.retain(|collection_id, _| Some(*collection_id) == selected_id);
        }
        let dead_letters = self.open_table(DOCUMENT_DEAD_LETTERS)?;
        let queue = self.open_table(BACKFILL_QUEUE)?;
        let mut keys = Vec::new();
        let mut add_if_selected = |key: VersionKey, row_bytes: &[u8]| -> Result<()> {
            let is_listed = dead_letters.get((cursor_id, key))?.is_some() || queue.get((cursor_id, key))?.is_some();
            if !is_listed && filter.includes_modified_time(row_bytes) {
                keys.push(key);
            }
            Ok(())
        };
        if let Some(prefix) = &filter.id_prefix {
            let folded_prefix = fold_case(prefix);
            for entry in self.document_ids.range(folded_prefix.as_bytes()..)? {
                let (folded_id, key) = entry?;
                if !folded_id.value().starts_with(folded_prefix.as_bytes()) {
                    break;
                }
                let key = key.value();
                let cursor = cursors.get(&key.collection_id);
                if cursor.is_some_and(|cursor| key.etag <= cursor.confirmed_etag)
                    && let Some(row) = self.documents.get(key)?
                {
                    add_if_selected(key, row.value())?;
                }
            }
        } else {
            for (collection_id, cursor) in cursors {
                for entry in self
                    .documents
                    .range(build_version_range(collection_id, 0, cursor.confirmed_etag))?
                {
                    let (key, row) = entry?;
                    add_if_selected(key.value(), row.value())?;
                }
            }
        }
        keys.sort_unstable();
        Ok(keys)
    }
}
