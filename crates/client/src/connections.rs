//! Manages connection strings, and reads topics through them.

use std::collections::BTreeMap;

use docflume_api::{ConnectionString, ConnectionTest, ErrorReply, TailRequest, TailedEvent};
use docflume_common::is_same_name;
use reqwest::Method;
use serde::Deserialize;

use crate::database::Database;
use crate::error::{Error, Result};
use crate::transport::{fetch_json, read_lines, send_and_discard_body, send_request};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ConnectionStringList {
    queue_connection_strings: BTreeMap<String, ConnectionString>,
    service_connection_strings: BTreeMap<String, ConnectionString>,
}

impl Database {
    /// Adds or replaces a connection string. Tasks that use it reconnect.
    pub fn put_connection_string(&self, connection: ConnectionString) -> Result<()> {
        let request = self.build_request(Method::PUT, "admin/connection-strings");
        send_and_discard_body(request.json(&connection))
    }

    /// Each secret is replaced by `<secret>`. Saving that placeholder keeps the stored value.
    pub fn list_connection_strings(&self) -> Result<Vec<ConnectionString>> {
        let list: ConnectionStringList = fetch_json(self.build_request(Method::GET, "admin/connection-strings"))?;
        let queue_connections = list.queue_connection_strings.into_values();
        let service_connections = list.service_connection_strings.into_values();
        Ok(queue_connections.chain(service_connections).collect())
    }

    pub fn get_connection_string(&self, name: &str) -> Result<ConnectionString> {
        self.list_connection_strings()?
            .into_iter()
            .find(|connection| is_same_name(&connection.name, name))
            .ok_or_else(|| Error::not_found(format!("there is no connection string named '{name}'")))
    }

    /// Fails while a task uses the connection string.
    pub fn delete_connection_string(&self, name: &str) -> Result<()> {
        let request = self.build_request(Method::DELETE, "admin/connection-strings");
        send_and_discard_body(request.query(&[("connectionString", name)]))
    }

    pub fn test_connection(&self, connection: ConnectionString) -> Result<ConnectionTest> {
        let request = self.build_request(Method::POST, "admin/connection-strings/test");
        fetch_json(request.json(&connection))
    }

    /// Reads topics as a `read_committed` consumer, until the iterator is dropped.
    pub fn tail(&self, request: &TailRequest) -> Result<impl Iterator<Item = Result<TailedEvent>> + use<>> {
        let response = send_request(self.build_request(Method::POST, "admin/etl/tail").json(request))?;
        Ok(read_lines(response).map(|line| parse_tail_line(&line?)))
    }
}

/// A line is an event, or the reason for which the server has ended the tail.
fn parse_tail_line(line: &str) -> Result<TailedEvent> {
    let parse_error = match serde_json::from_str(line) {
        Ok(event) => return Ok(event),
        Err(parse_error) => parse_error,
    };
    match serde_json::from_str::<ErrorReply>(line) {
        Ok(reply) => Err(Error::Transport(reply.error)),
        Err(_) => Err(Error::Transport(parse_error.to_string())),
    }
}
