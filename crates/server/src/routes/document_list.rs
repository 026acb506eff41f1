//! Builds the reply `{"Results": [...], "Includes": {}}` within the reply limit and the memory budget.

use std::sync::Arc;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use docflume::{Database, Document, Snapshot};

use crate::context::RequestContext;
use crate::error::{Error, Result};
use crate::extract::{MAX_REQUEST_BYTES, Query};

const MAX_REPLY_BYTES: usize = 2 * MAX_REQUEST_BYTES;
/// Bytes reserved for each byte of a reply while it grows, since its buffer doubles.
const REPLY_MEMORY_FACTOR: usize = 2;
/// The query parameters with which RavenDB's clients ask for related data.
const INCLUDE_PARAMETERS: [&str; 6] = [
    "include",
    "counter",
    "timeseries",
    "revisions",
    "revisionsBefore",
    "cmpxchg",
];

pub enum ListError {
    /// The reply outgrew the memory that is available without waiting.
    MemoryExhausted {
        required_bytes: usize,
    },
    Failed(Error),
}

impl<E: Into<Error>> From<E> for ListError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub struct DocumentList {
    context: Arc<RequestContext>,
    is_metadata_only: bool,
    json: String,
    /// Memory that was reserved in advance, and is kept until the list is complete.
    reserved_bytes: usize,
}

impl DocumentList {
    /// `None` stands for a document that does not exist.
    pub fn add_document(&mut self, document: Option<&Document>) -> Result<(), ListError> {
        if !self.json.ends_with('[') {
            self.json.push(',');
        }
        match document {
            Some(document) if self.is_metadata_only => {
                self.json
                    .extend([r#"{"@metadata":"#, &document.to_metadata_json(), "}"])
            }
            Some(document) => self.json += &document.to_json_with_metadata(),
            None => self.json += "null",
        }
        if self.json.len() > MAX_REPLY_BYTES {
            let limit_mebibytes = MAX_REPLY_BYTES >> 20;
            let message =
                format!("the reply would exceed {limit_mebibytes} MiB: request fewer documents, or export them");
            return Err(Error::new_too_large(message).into());
        }
        let required_bytes = self.json.len() * REPLY_MEMORY_FACTOR;
        if required_bytes > self.reserved_bytes && !self.context.memory.try_resize(required_bytes) {
            return Err(ListError::MemoryExhausted { required_bytes });
        }
        Ok(())
    }

    /// `extra_members` is empty, or JSON members that each start with a comma.
    pub fn into_response(self, extra_members: &str) -> Response {
        let json = self.json + r#"],"Includes":{}"# + extra_members + "}";
        ([(header::CONTENT_TYPE, "application/json")], json).into_response()
    }
}

/// Calls `build_reply` on a snapshot. If the memory budget is exhausted, it waits for twice the size that was denied,
/// holding neither a thread nor a snapshot, and calls `build_reply` again.
pub async fn read_documents<F>(
    context: Arc<RequestContext>,
    database: Arc<Database>,
    query: Query,
    build_reply: F,
) -> Result<Response>
where
    F: Fn(&Snapshot, &Query, DocumentList) -> Result<Response, ListError> + Send + Sync + 'static,
{
    if INCLUDE_PARAMETERS.iter().any(|name| query.get(name).is_some()) {
        return Err(Error::new_unsupported(
            "includes: load the related documents by their ids",
        ));
    }
    let is_metadata_only = query.parse_flag("metadataOnly")?;
    let build_reply = Arc::new(move |snapshot: &Snapshot, list| build_reply(snapshot, &query, list));
    let mut reserved_bytes = 0;
    loop {
        let list = DocumentList {
            context: context.clone(),
            is_metadata_only,
            json: r#"{"Results":["#.into(),
            reserved_bytes,
        };
        let build_reply = build_reply.clone();
        let result = context
            .app
            .readers
            .read_snapshot(&database, move |snapshot| Ok(build_reply(&snapshot, list)))
            .await?;
        let required_bytes = match result {
            Ok(response) => return Ok(response),
            Err(ListError::Failed(error)) => return Err(error),
            Err(ListError::MemoryExhausted { required_bytes }) => required_bytes,
        };
        context.memory.release();
        reserved_bytes = (2 * required_bytes)
            .min(context.app.memory_budget.total_bytes)
            .max(required_bytes);
        context.memory.resize(reserved_bytes).await?;
        context.check_access()?;
    }
}
