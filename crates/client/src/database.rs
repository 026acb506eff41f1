//! The handle to one database, and its maintenance requests.

use docflume_api::{Backup, CollectionStats, Compaction};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;

use crate::error::Result;
use crate::transport::{Transport, fetch_json};

/// A handle to one database of a server.
#[derive(Debug, Clone)]
pub struct Database {
    transport: Transport,
    name: String,
}

impl Database {
    pub(crate) fn new(transport: Transport, name: &str) -> Self {
        Self {
            transport,
            name: name.into(),
        }
    }

    pub fn get_name(&self) -> &str {
        &self.name
    }

    pub fn get_collection_stats(&self) -> Result<CollectionStats> {
        fetch_json(self.build_request(Method::GET, "collections/stats"))
    }

    /// Writes a backup into the server's `backups` directory. Writes and tasks continue meanwhile.
    pub fn back_up(&self) -> Result<Backup> {
        fetch_json(self.build_request(Method::POST, "admin/backups"))
    }

    /// Returns unused space to the file system. Reads and writes block until the compaction ends.
    pub fn compact(&self) -> Result<Compaction> {
        fetch_json(self.build_request(Method::POST, "admin/compact"))
    }

    /// `path` is relative to `/databases/{name}`.
    pub(crate) fn build_request(&self, method: Method, path: &str) -> RequestBuilder {
        let path_segments = ["databases", &self.name].into_iter().chain(path.split('/'));
        self.transport.build_request(method, path_segments)
    }
}
