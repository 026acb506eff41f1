//! Stores a stream of documents in chunks.

use docflume_pipeline::{CommitHandle, DurableStore};
use docflume_store::{Operation, WriteResult};

use crate::error::{Error, Result};

const CHUNK_BYTES: usize = 4 << 20;
/// Bounds the time to replay a chunk of tiny documents with random ids, each of which modifies another page.
const MAX_CHUNK_OPERATIONS: usize = 32_768;

/// Stores any number of documents in bounded memory, filling one chunk while the previous one commits.
///
/// Each chunk is atomic; the whole insert is not. After a chunk fails, exactly the first
/// [`BulkInsert::get_stored_count`] operations have been applied, and every later call returns that chunk's error.
/// An operation is durable only once [`BulkInsert::flush`] has returned.
#[must_use = "call `flush` to store the last documents"]
pub struct BulkInsert<'a> {
    store: &'a DurableStore,
    chunk: Vec<Operation>,
    chunk_bytes: usize,
    pending_commit: Option<CommitHandle<Vec<WriteResult>>>,
    stored_count: u64,
    chunk_error: Option<Error>,
}

impl<'a> BulkInsert<'a> {
    pub(crate) fn new(store: &'a DurableStore) -> Self {
        Self {
            store,
            chunk: Vec::new(),
            chunk_bytes: 0,
            pending_commit: None,
            stored_count: 0,
            chunk_error: None,
        }
    }

    pub fn put(&mut self, id: impl Into<String>, json: &str) -> Result<()> {
        self.push(Operation::put(id, json)?)
    }

    pub fn push(&mut self, operation: Operation) -> Result<()> {
        self.check_not_failed()?;
        self.chunk_bytes += operation.estimate_size_bytes();
        self.chunk.push(operation);
        if self.chunk_bytes >= CHUNK_BYTES || self.chunk.len() >= MAX_CHUNK_OPERATIONS {
            self.submit_chunk()?;
        }
        Ok(())
    }

    /// Waits until all operations so far are durable, and returns their number.
    pub fn flush(&mut self) -> Result<u64> {
        self.submit_chunk()?;
        self.wait_for_commit()?;
        Ok(self.stored_count)
    }

    pub fn get_stored_count(&self) -> u64 {
        self.stored_count
    }

    fn submit_chunk(&mut self) -> Result<()> {
        self.wait_for_commit()?;
        if !self.chunk.is_empty() {
            let commit = self.store.import(std::mem::take(&mut self.chunk));
            commit.mark_awaited();
            self.pending_commit = Some(commit);
            self.chunk_bytes = 0;
        }
        Ok(())
    }

    fn wait_for_commit(&mut self) -> Result<()> {
        if let Some(commit) = self.pending_commit.take() {
            match commit.wait() {
                Ok(results) => self.stored_count += results.len() as u64,
                Err(error) => self.chunk_error = Some(error.into()),
            }
        }
        self.check_not_failed()
    }

    fn check_not_failed(&self) -> Result<()> {
        match &self.chunk_error {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }
}
