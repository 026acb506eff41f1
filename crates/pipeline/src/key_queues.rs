//! Indexes the versions that block Kafka keys: by their order, by key and by document.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use docflume_common::fold_case;
use docflume_store::{DeadLetterKey, VersionKey};
use serde::{Deserialize, Serialize};

use crate::work_item::PartitionKeys;

/// The position of an entry in its queues. The ranks of one document's entries are in the order of their etags.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// The etag of the entry's version, or of the failed version whose position it has taken over.
    pub sequence: u64,
    pub etag: u64,
}

/// A version that has a dead letter. It is stored as JSON in the detail of a position.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    /// The collection id and the etag.
    pub version: (u32, u64),
    pub is_deletion: bool,
    pub keys: PartitionKeys,
    /// Whether the version has not failed itself, but waits behind an earlier entry.
    pub is_held: bool,
    /// Whether the next version of the document removes this entry instead of waiting behind it.
    #[serde(skip)]
    pub is_replaceable: bool,
}

impl Entry {
    /// Returns the keys of the entry's queues. `None` is the queue of the entries with unknown keys.
    pub fn list_queues(&self) -> Vec<Option<String>> {
        match &self.keys {
            Some(keys) => keys.iter().cloned().map(Some).collect(),
            None => vec![None],
        }
    }

    pub fn get_etag(&self) -> u64 {
        let (_, etag) = self.version;
        etag
    }

    pub fn get_dead_letter_key(&self) -> DeadLetterKey {
        let (collection_id, etag) = self.version;
        DeadLetterKey::Document(VersionKey { collection_id, etag })
    }
}

#[derive(Default)]
pub struct KeyQueues {
    entries: BTreeMap<Rank, Entry>,
    ranks_by_queue: HashMap<Option<String>, BTreeSet<Rank>>,
    /// By case-folded id, and then by etag.
    ranks_by_document: HashMap<String, BTreeMap<u64, Rank>>,
}

impl KeyQueues {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Iterates in the order of the ranks.
    pub fn list_entries(&self) -> impl Iterator<Item = (Rank, &Entry)> {
        self.entries.iter().map(|(&rank, entry)| (rank, entry))
    }

    /// Returns the first entry of `queue`, if it precedes `rank`.
    pub fn find_blocker(&self, queue: Option<String>, rank: Rank) -> Option<&Entry> {
        let first_rank = self.ranks_by_queue.get(&queue)?.first()?;
        (*first_rank < rank).then(|| &self.entries[first_rank])
    }

    /// Iterates over the entries of the document `folded_id` up to and including `etag`, latest first.
    pub fn list_versions_through(&self, folded_id: &str, etag: u64) -> impl Iterator<Item = (Rank, &Entry)> {
        let versions = self.ranks_by_document.get(folded_id).into_iter();
        let ranks = versions.flat_map(move |versions| versions.range(..=etag).rev());
        ranks.map(|(_, rank)| (*rank, &self.entries[rank]))
    }

    /// Returns the rank of the first entry of the document `folded_id` after `etag`.
    pub fn find_next_version(&self, folded_id: &str, etag: u64) -> Option<Rank> {
        let (_, rank) = self.ranks_by_document.get(folded_id)?.range(etag + 1..).next()?;
        Some(*rank)
    }

    pub fn insert_entry(&mut self, rank: Rank, entry: Entry) {
        for queue in entry.list_queues() {
            self.ranks_by_queue.entry(queue).or_default().insert(rank);
        }
        let versions = self.ranks_by_document.entry(fold_case(&entry.id)).or_default();
        versions.insert(rank.etag, rank);
        self.entries.insert(rank, entry);
    }

    pub fn remove_entry(&mut self, rank: Rank) {
        let Some(entry) = self.entries.remove(&rank) else {
            return;
        };
        for queue in entry.list_queues() {
            let ranks = self.ranks_by_queue.entry(queue.clone()).or_default();
            ranks.remove(&rank);
            if ranks.is_empty() {
                self.ranks_by_queue.remove(&queue);
            }
        }
        let folded_id = fold_case(&entry.id);
        let versions = self.ranks_by_document.entry(folded_id.clone()).or_default();
        versions.remove(&rank.etag);
        if versions.is_empty() {
            self.ranks_by_document.remove(&folded_id);
        }
    }
}
