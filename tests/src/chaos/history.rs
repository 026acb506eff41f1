//! Reconstructs the sequence of committed changes from the writes that were sent.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::message::ObservedMessage;
use super::violations::{ViolationKind, Violations};

/// A put of `value`, which no other put has, or a deletion if that is `None`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Mutation {
    pub id: String,
    pub value: Option<u64>,
}

/// One atomic request. Its mutations have distinct IDs.
#[derive(Debug, Clone)]
pub struct Write {
    pub mutations: Vec<Mutation>,
    /// The acknowledged etag of each changed document, or `None` if the outcome is unknown. The deletion of a document
    /// that does not exist has no etag.
    pub etags: Option<HashMap<String, u64>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    pub etag: u64,
    pub value: u64,
}

/// The current version of each existing document, by ID.
pub type DocumentStates = HashMap<String, Version>;

#[derive(Debug, Clone)]
pub(super) struct Change {
    pub mutation: Mutation,
    pub previous_value: Option<u64>,
    /// `None` for a deletion with an unknown outcome, which several writes could have made.
    pub write_index: Option<usize>,
}

pub struct History {
    pub(super) initial_states: DocumentStates,
    /// The keys are etags, whose order is the commit order.
    pub(super) changes: BTreeMap<u64, Change>,
}

impl History {
    /// A write with an unknown outcome counts as committed if any of `messages` shows it, so that all scripts have to
    /// agree on it.
    pub fn build<'a>(
        initial_states: DocumentStates,
        writes: &[Write],
        messages: impl IntoIterator<Item = &'a ObservedMessage>,
        violations: &mut Violations,
    ) -> Self {
        let mut history = Self {
            initial_states,
            changes: BTreeMap::new(),
        };
        history.add_acknowledged_writes(writes, violations);
        history.add_unacknowledged_writes(writes, messages, violations);
        history.link_previous_values();
        history
    }

    /// Records a violation for each document with `id_prefix` whose last state is not the one in `actual_states`.
    pub fn check_final_states(
        &self,
        source_name: &str,
        id_prefix: &str,
        actual_states: &DocumentStates,
        violations: &mut Violations,
    ) {
        let expected_states = self.get_states_at(u64::MAX);
        let ids: HashSet<_> = expected_states.keys().chain(actual_states.keys()).collect();
        for id in ids.into_iter().filter(|id| id.starts_with(id_prefix)) {
            let actual = actual_states.get(id);
            let expected = expected_states.get(id);
            if actual != expected {
                let example = format!("{source_name}: '{id}' ends as {actual:?}; expected {expected:?}");
                violations.record(ViolationKind::Diverged, example);
            }
        }
    }

    /// Returns the states after all changes up to and including `last_etag`.
    pub(super) fn get_states_at(&self, last_etag: u64) -> DocumentStates {
        let mut states = self.initial_states.clone();
        for (&etag, Change { mutation, .. }) in self.changes.range(..=last_etag) {
            apply_change(&mut states, &mutation.id, etag, mutation.value);
        }
        states
    }

    fn add_acknowledged_writes(&mut self, writes: &[Write], violations: &mut Violations) {
        for (write_index, write) in writes.iter().enumerate() {
            let Some(etags) = &write.etags else { continue };
            for mutation in &write.mutations {
                let Some(&etag) = etags.get(&mutation.id) else { continue };
                if let Some(other) = self.insert_change(etag, mutation.clone(), Some(write_index)) {
                    let example = format!("{mutation:?} and {:?} both have etag {etag}", other.mutation);
                    violations.record(ViolationKind::ReusedEtag, example);
                }
            }
        }
    }

    fn add_unacknowledged_writes<'a>(
        &mut self,
        writes: &[Write],
        messages: impl IntoIterator<Item = &'a ObservedMessage>,
        violations: &mut Violations,
    ) {
        let mut unmatched_mutations = index_unacknowledged_mutations(writes);
        let mut committed_write_indexes = HashSet::new();
        for message in messages {
            if self.changes.contains_key(&message.etag) {
                continue;
            }
            let mutation = Mutation {
                id: message.id.clone(),
                value: message.value,
            };
            let Some(candidate_index) = unmatched_mutations.get_mut(&mutation).and_then(Vec::pop) else {
                continue;
            };
            let write_index = mutation.value.is_some().then_some(candidate_index);
            committed_write_indexes.extend(write_index);
            self.insert_change(message.etag, mutation, write_index);
        }
        // An unmatched deletion proves nothing, because its document may not have existed.
        for (mutation, write_indexes) in unmatched_mutations {
            let is_committed = write_indexes
                .iter()
                .any(|index| committed_write_indexes.contains(index));
            if is_committed && mutation.value.is_some() {
                let example = format!("no script published {mutation:?}, unlike another put of the same write");
                violations.record(ViolationKind::Torn, example);
            }
        }
    }

    /// Returns the change that had `etag` before.
    fn insert_change(&mut self, etag: u64, mutation: Mutation, write_index: Option<usize>) -> Option<Change> {
        let change = Change {
            mutation,
            previous_value: None,
            write_index,
        };
        self.changes.insert(etag, change)
    }

    fn link_previous_values(&mut self) {
        let mut states = self.initial_states.clone();
        for (&etag, change) in &mut self.changes {
            let previous = apply_change(&mut states, &change.mutation.id, etag, change.mutation.value);
            change.previous_value = previous.map(|version| version.value);
        }
    }
}

/// Puts `value`, or deletes the document if that is `None`. Returns the previous version.
pub(super) fn apply_change(states: &mut DocumentStates, id: &str, etag: u64, value: Option<u64>) -> Option<Version> {
    match value {
        Some(value) => states.insert(id.into(), Version { etag, value }),
        None => states.remove(id),
    }
}

/// Returns the indexes of the writes with an unknown outcome that contain each mutation.
fn index_unacknowledged_mutations(writes: &[Write]) -> HashMap<Mutation, Vec<usize>> {
    let mut write_indexes: HashMap<_, Vec<_>> = HashMap::new();
    for (write_index, write) in writes.iter().enumerate() {
        if write.etags.is_some() {
            continue;
        }
        for mutation in &write.mutations {
            write_indexes.entry(mutation.clone()).or_default().push(write_index);
        }
    }
    write_indexes
}
