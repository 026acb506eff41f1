//! Resolves the API's selection of parked entries to dead letters.

use std::collections::HashSet;

use docflume_api::ParkedSelection;
use docflume_common::fold_case;
use docflume_store::{CursorId, DeadLetterKey, DeadLetterPayload, DeadLetterSelection, DeadLetterSummary, Snapshot};

use crate::error::Result;

/// The selected dead letters of one script.
pub struct SelectedDeadLetters {
    pub cursor_id: CursorId,
    pub summaries: Vec<DeadLetterSummary>,
}

impl SelectedDeadLetters {
    /// Applies every filter of `selection` except its script.
    pub fn read(snapshot: &Snapshot, cursor_id: CursorId, selection: &ParkedSelection) -> Result<Self> {
        let ids = selection.document_ids.clone();
        let id_selection = ids.map_or(DeadLetterSelection::All, DeadLetterSelection::Ids);
        let mut summaries = snapshot.select_dead_letters(cursor_id, &id_selection)?;
        if let Some(parked_until) = selection.parked_until {
            summaries.retain(|summary| summary.created_at <= parked_until);
        }
        let mut selected = Self { cursor_id, summaries };
        if let Some(change_vectors) = &selection.change_vectors {
            selected.retain_versions(snapshot, change_vectors)?;
        }
        Ok(selected)
    }

    pub fn list_keys(&self) -> Vec<DeadLetterKey> {
        self.summaries.iter().map(|summary| summary.key).collect()
    }

    /// Removes the entries for which `is_removed` returns true, and returns their number.
    pub fn remove_if(&mut self, is_removed: impl Fn(&DeadLetterSummary) -> bool) -> usize {
        self.summaries.extract_if(.., |summary| is_removed(summary)).count()
    }

    pub fn has_documents(&self) -> bool {
        self.summaries
            .iter()
            .any(|summary| matches!(summary.key, DeadLetterKey::Document(_)))
    }

    fn retain_versions(&mut self, snapshot: &Snapshot, change_vectors: &[String]) -> Result<()> {
        let change_vectors: HashSet<&str> = change_vectors.iter().map(String::as_str).collect();
        for summary in std::mem::take(&mut self.summaries) {
            if let Some(dead_letter) = snapshot.get_dead_letter(self.cursor_id, summary.key)?
                && let DeadLetterPayload::Document { change_vector, .. } = dead_letter.payload
                && change_vectors.contains(change_vector.as_str())
            {
                self.summaries.push(summary);
            }
        }
        Ok(())
    }
}

/// Returns those of `ids` that no entry in `scripts` has. Only the id of a record is case-sensitive.
pub fn find_missing_ids(snapshot: &Snapshot, scripts: &[SelectedDeadLetters], ids: &[String]) -> Result<Vec<String>> {
    let mut record_ids = HashSet::new();
    let mut folded_ids = HashSet::new();
    for script in scripts {
        for summary in &script.summaries {
            let id = snapshot
                .get_dead_letter(script.cursor_id, summary.key)?
                .map(|dead_letter| dead_letter.id);
            match summary.key {
                DeadLetterKey::Record(_) => record_ids.extend(id),
                _ => folded_ids.extend(id.as_deref().map(fold_case)),
            }
        }
    }
    let is_missing = |id: &&String| !record_ids.contains(*id) && !folded_ids.contains(&fold_case(id));
    Ok(ids.iter().filter(is_missing).cloned().collect())
}
