//! Reads documents and collections.

use std::ops::{Bound, Range};

use docflume_common::fold_case;
use redb::{ReadableTable, ReadableTableMetadata};

use super::Snapshot;
use crate::codec::decode_row;
use crate::document::Document;
use crate::error::{Result, build_dangling_index_error};
use crate::format::collection::CollectionRow;
use crate::format::keys::{CollectionId, VersionKey};
use crate::format::tables::{COLLECTIONS, DELETIONS};

/// A byte that sorts after every byte of UTF-8 text.
const PREFIX_END_BYTE: u8 = 0xff;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CollectionSize {
    pub name: String,
    pub document_count: u64,
}

impl Snapshot {
    pub fn get_document(&self, id: &str) -> Result<Option<Document>> {
        self.find_version_key(id)?.map(|key| self.read_version(key)).transpose()
    }

    /// Returns the name of the collection of the document `id`, or `None` if the document does not exist.
    pub fn get_collection_name(&self, id: &str) -> Result<Option<String>> {
        let Some(key) = self.find_version_key(id)? else {
            return Ok(None);
        };
        Ok(self
            .read_collection(key.collection_id)?
            .map(|collection| collection.name))
    }

    /// Iterates in id order over the documents whose ids start with `prefix` and sort after `after_id`.
    pub fn scan_prefix(
        &self,
        prefix: &str,
        after_id: Option<&str>,
    ) -> Result<impl Iterator<Item = Result<Document>> + use<'_>> {
        let folded_prefix = fold_case(prefix);
        let folded_after_id = after_id.map(fold_case);
        let start_bound = match &folded_after_id {
            Some(id) if *id >= folded_prefix => Bound::Excluded(id.as_bytes()),
            _ => Bound::Included(folded_prefix.as_bytes()),
        };
        let end_key = [folded_prefix.as_bytes(), &[PREFIX_END_BYTE]].concat();
        let entries = self
            .document_ids
            .range_owned((start_bound, Bound::Excluded(end_key.as_slice())))?;
        Ok(entries.map(|entry| {
            let (_, key) = entry?;
            self.read_version(key.value())
        }))
    }

    /// Iterates in change order over the etag and the document of each version of a collection within `etags`.
    pub fn scan_collection(
        &self,
        name: &str,
        etags: Range<u64>,
    ) -> Result<impl DoubleEndedIterator<Item = Result<(u64, Document)>> + use<>> {
        let key_range = self
            .find_collection_id(name)?
            .map(|id| VersionKey::new(id, etags.start)..VersionKey::new(id, etags.end));
        let entries = key_range.map(|range| self.documents.range_owned(range)).transpose()?;
        let instance = self.reader.instance.clone();
        Ok(entries.into_iter().flatten().map(move |entry| {
            // The iterator may outlive `self`, so it captures its own reference to the instance.
            let _instance = &instance;
            let (key, bytes) = entry?;
            let etag = key.value().etag;
            Ok((etag, Document::decode(etag, bytes.value())?))
        }))
    }

    pub fn list_collections(&self) -> Result<Vec<CollectionSize>> {
        let collections = self.read_all_collections()?;
        let sizes = collections.into_iter().map(|(_, collection)| CollectionSize {
            name: collection.name,
            document_count: collection.document_count,
        });
        Ok(sizes.collect())
    }

    pub fn get_document_count(&self) -> Result<u64> {
        Ok(self.documents.len()?)
    }

    /// Returns the number of deletions that are retained for cursors that have not processed them.
    pub fn get_deletion_count(&self) -> Result<u64> {
        Ok(self.open_table(DELETIONS)?.len()?)
    }

    /// Collections are numbered consecutively and never renamed or removed, so all snapshots share one index of names.
    /// The result may be a collection that is newer than this snapshot, and therefore has no documents in it.
    pub(super) fn find_collection_id(&self, name: &str) -> Result<Option<CollectionId>> {
        let collections = self.open_table(COLLECTIONS)?;
        let mut collection_ids = self.reader.instance.collection_ids.lock();
        let first_unindexed_id = collection_ids.len() as CollectionId;
        for entry in collections.range(first_unindexed_id..)? {
            let (collection_id, bytes) = entry?;
            let collection: CollectionRow = decode_row(bytes.value())?;
            collection_ids.insert(fold_case(&collection.name), collection_id.value());
        }
        Ok(collection_ids.get(&fold_case(name)).copied())
    }

    fn read_version(&self, key: VersionKey) -> Result<Document> {
        let bytes = self.documents.get(key)?.ok_or_else(build_dangling_index_error)?;
        Document::decode(key.etag, bytes.value())
    }
}
