//! Read access to documents.

use std::ops::Range;

use docflume_store::{CollectionSize, Document};

use crate::error::Result;

/// The documents of a database at one moment. While it is open, compaction waits and freed pages are not reused.
pub struct Snapshot(pub(crate) docflume_store::Snapshot);

impl Snapshot {
    pub fn get_document(&self, id: &str) -> Result<Option<Document>> {
        Ok(self.0.get_document(id)?)
    }

    /// Returns the name of the collection of the document `id`.
    pub fn get_collection_name(&self, id: &str) -> Result<Option<String>> {
        Ok(self.0.get_collection_name(id)?)
    }

    /// Iterates, in order of id, over the documents whose ids start with `prefix` and follow `after_id`.
    pub fn scan_prefix(
        &self,
        prefix: &str,
        after_id: Option<&str>,
    ) -> Result<impl Iterator<Item = Result<Document>> + use<'_>> {
        Ok(self.0.scan_prefix(prefix, after_id)?.map(|document| Ok(document?)))
    }

    /// Iterates, in change order, over the etags and documents of the collection `name` whose etags are in `etags`.
    pub fn scan_collection(
        &self,
        name: &str,
        etags: Range<u64>,
    ) -> Result<impl DoubleEndedIterator<Item = Result<(u64, Document)>> + use<>> {
        Ok(self.0.scan_collection(name, etags)?.map(|entry| Ok(entry?)))
    }

    pub fn list_collections(&self) -> Result<Vec<CollectionSize>> {
        Ok(self.0.list_collections()?)
    }

    pub fn get_document_count(&self) -> Result<u64> {
        Ok(self.0.get_document_count()?)
    }

    /// Returns the number of deletions that are kept until every script has processed them.
    pub fn get_deletion_count(&self) -> Result<u64> {
        Ok(self.0.get_deletion_count()?)
    }

    pub fn get_last_etag(&self) -> Result<u64> {
        Ok(self.0.get_last_etag()?)
    }
}
