//! The requests that concern a whole server.

use docflume_api::{Backup, DatabaseNames, Version};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::json;

use crate::database::Database;
use crate::error::Result;
use crate::transport::{Tls, Transport, fetch_json, fetch_results, send_and_discard_body};

/// A handle to a server. Clones share one connection pool.
#[derive(Debug, Clone)]
pub struct Client {
    transport: Transport,
}

impl Client {
    /// Validates `url`. The first request opens the connection.
    pub fn new(url: &str) -> Result<Self> {
        Self::with_tls(url, &Tls::default())
    }

    pub fn with_tls(url: &str, tls: &Tls) -> Result<Self> {
        Ok(Self {
            transport: Transport::new(url, tls)?,
        })
    }

    pub fn get_version(&self) -> Result<Version> {
        fetch_json(self.build_request(Method::GET, "build/version"))
    }

    /// Returns a handle without checking that the database exists.
    pub fn get_database(&self, name: &str) -> Database {
        Database::new(self.transport.clone(), name)
    }

    /// Returns the names of the databases that this client may read.
    pub fn list_database_names(&self) -> Result<Vec<String>> {
        let reply: DatabaseNames = fetch_json(self.build_request(Method::GET, "databases"))?;
        Ok(reply.databases)
    }

    pub fn create_database(&self, name: &str) -> Result<Database> {
        let request = self.build_request(Method::PUT, "admin/databases");
        send_and_discard_body(request.query(&[("name", name)]))?;
        Ok(self.get_database(name))
    }

    /// Creates a database from one of the server's [backups](Self::list_backups), with its tasks disabled.
    pub fn restore_database(&self, name: &str, backup_file: &str) -> Result<Database> {
        let request = self.build_request(Method::PUT, "admin/databases");
        send_and_discard_body(request.query(&[("name", name), ("backup", backup_file)]))?;
        Ok(self.get_database(name))
    }

    /// Unless `is_hard_delete` is set, the server keeps the files in its `deleted` directory.
    pub fn delete_database(&self, name: &str, is_hard_delete: bool) -> Result<()> {
        let body = json!({ "DatabaseNames": [name], "HardDelete": is_hard_delete });
        send_and_discard_body(self.build_request(Method::DELETE, "admin/databases").json(&body))
    }

    pub fn list_backups(&self) -> Result<Vec<Backup>> {
        fetch_results(self.build_request(Method::GET, "admin/backups"))
    }

    fn build_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.transport.build_request(method, path.split('/'))
    }
}
