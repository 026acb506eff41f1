//! Reads and writes documents. Their JSON stays text, so that no number is rounded.

use std::io;

use docflume_api::{PutResult, Results};
use docflume_common::ChangeVector;
use docflume_common::json::Splitter;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::database::Database;
use crate::error::{Error, Result};
use crate::operation::Operation;
use crate::transport::{check_status, fetch_json, fetch_results, read_lines, send_request};

/// The header in which an export's reply announces its number of documents.
const DOCUMENT_COUNT_HEADER: &str = "docflume-document-count";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    pub id: String,
    pub change_vector: ChangeVector,
    /// The document, with `@id`, `@change-vector` and `@last-modified` in its `@metadata`.
    pub json: String,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Batch<'a> {
    commands: &'a [Operation],
}

/// An item of a batch's reply. The members of a put's result and of a delete's have different names.
#[derive(Deserialize)]
struct CommandResult {
    #[serde(rename = "@id", alias = "Id")]
    id: String,
    /// `None` for a delete of a document that does not exist.
    #[serde(rename = "@change-vector", alias = "ChangeVector")]
    change_vector: Option<String>,
}

impl Database {
    /// Stores a JSON object, and returns once it is durable.
    pub fn put(&self, id: &str, json: &str) -> Result<PutResult> {
        let request = self.build_request(Method::PUT, "docs").query(&[("id", id)]);
        fetch_json(request.body(json.to_owned()))
    }

    pub fn get(&self, id: &str) -> Result<Option<Document>> {
        let response = self.build_request(Method::GET, "docs").query(&[("id", id)]).send()?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let mut reply: Results<Box<RawValue>> = check_status(response)?.json()?;
        reply.results.pop().map(parse_document).transpose()
    }

    /// Returns true if the document existed.
    pub fn delete(&self, id: &str) -> Result<bool> {
        let results = self.write(&[Operation::delete(id)])?;
        Ok(!results.is_empty())
    }

    /// Applies `operations` atomically. Returns a result for each operation that changed a document.
    pub fn write(&self, operations: &[Operation]) -> Result<Vec<PutResult>> {
        send_batch(self.build_request(Method::POST, "bulk_docs"), operations)
    }

    /// Like [`write`](Self::write), but safe to repeat after an unclear failure: within one hour, a call with the
    /// `request_id` of a successful call changes nothing and returns that call's results.
    pub fn write_once(&self, request_id: &str, operations: &[Operation]) -> Result<Vec<PutResult>> {
        let header_value = HeaderValue::from_bytes(request_id.as_bytes())
            .map_err(|_| Error::invalid_argument(format!("the request id {request_id:?} has a control character")))?;
        let request = self.build_request(Method::POST, "bulk_docs");
        send_batch(request.header("idempotency-key", header_value), operations)
    }

    /// Like [`write`](Self::write), but a document that has `@last-modified` in its `@metadata` keeps that time.
    pub fn write_preserving_last_modified(&self, operations: &[Operation]) -> Result<Vec<PutResult>> {
        let request = self.build_request(Method::POST, "bulk_docs");
        send_batch(request.query(&[("preserveLastModified", true)]), operations)
    }

    /// Returns up to `max_count` documents whose ids start with `prefix` and sort after `after_id`, ordered by id.
    pub fn scan_prefix(&self, prefix: &str, after_id: Option<&str>, max_count: usize) -> Result<Vec<Document>> {
        let request = self
            .build_request(Method::GET, "docs")
            .query(&[("startsWith", Some(prefix)), ("startAfter", after_id)])
            .query(&[("pageSize", max_count)]);
        fetch_results(request)?.into_iter().map(parse_document).collect()
    }

    /// Streams the JSON of all documents, or of those in `collection`, from one snapshot.
    ///
    /// If the stream is truncated, the iterator yields an error instead of ending.
    pub fn export_documents(&self, collection: Option<&str>) -> Result<impl Iterator<Item = Result<String>> + use<>> {
        let request = self.build_request(Method::GET, "export/docs");
        let response = send_request(request.query(&[("collection", collection)]))?;
        // A proxy that delimits replies by closing the connection hides a truncation between two lines.
        let mut expected_count = parse_document_count(&response);
        let mut received_count = 0;
        let mut lines = read_lines(response);
        Ok(std::iter::from_fn(move || {
            if let Some(line) = lines.next() {
                received_count += 1;
                return Some(line);
            }
            let expected_count = expected_count.take()?;
            if received_count == expected_count {
                return None;
            }
            let message = format!("the export ended after {received_count} of {expected_count} documents");
            Some(Err(Error::Transport(message)))
        }))
    }
}

fn send_batch(request: RequestBuilder, operations: &[Operation]) -> Result<Vec<PutResult>> {
    let results: Vec<CommandResult> = fetch_results(request.json(&Batch { commands: operations }))?;
    let changes = results.into_iter().filter_map(|result| {
        Some(PutResult {
            id: result.id,
            change_vector: result.change_vector?,
        })
    });
    Ok(changes.collect())
}

fn parse_document_count(response: &Response) -> Option<u64> {
    let header_value = response.headers().get(DOCUMENT_COUNT_HEADER)?;
    header_value.to_str().ok()?.parse().ok()
}

fn parse_document(raw_json: Box<RawValue>) -> Result<Document> {
    let json = Box::<str>::from(raw_json).into_string();
    parse_metadata(json).map_err(|error| Error::Transport(format!("invalid document in the reply: {error}")))
}

fn parse_metadata(json: String) -> io::Result<Document> {
    let metadata = read_member(&json, "@metadata")?;
    Ok(Document {
        id: serde_json::from_str(&read_member(&metadata, "@id")?)?,
        change_vector: serde_json::from_str(&read_member(&metadata, "@change-vector")?)?,
        json,
    })
}

/// Returns the JSON of the member `name`. A derived `Deserialize` would fail on any name with an unpaired surrogate.
fn read_member(object_json: &str, name: &str) -> io::Result<String> {
    let mut splitter = Splitter::new(object_json.as_bytes(), object_json.len());
    splitter.expect_byte(b'{')?;
    if !splitter.find_member(name)? {
        return Err(io::Error::other(format!("'{name}' is missing")));
    }
    Ok(splitter.read_value()?.into())
}
