//! Streams the documents of a snapshot.

use std::sync::Arc;

use axum::Extension;
use axum::response::Response;
use docflume::{MAX_DOCUMENT_BYTES, Snapshot};
use docflume_common::is_same_name;
use utoipa_axum::routes;

use crate::app::Routes;
use crate::context::RequestContext;
use crate::error::{Error, Result};
use crate::extract::{Query, ReadAccess};
use crate::json_lines::stream_json_lines;

/// Announces the number of documents, so that a client can detect a truncated export.
const DOCUMENT_COUNT_HEADER: &str = "docflume-document-count";
const OUTPUT_BUFFER_BYTES: usize = 2 << 20;
/// An export holds one document, its copy with metadata, and a few chunks of output.
const EXPORT_MEMORY_BYTES: usize = 2 * MAX_DOCUMENT_BYTES + OUTPUT_BUFFER_BYTES;

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(export_documents))
}

/// Streams all documents, or those of one collection, from one snapshot: one per line, with their metadata.
#[utoipa::path(
    get,
    path = "/databases/{database}/export/docs",
    params(("database" = String, Path), ("collection" = Option<String>, Query)),
    responses((status = OK, content_type = "application/jsonl", body = String)),
)]
async fn export_documents(
    ReadAccess(database): ReadAccess,
    Extension(context): Extension<Arc<RequestContext>>,
    query: Query,
) -> Result<Response> {
    context.memory.resize(EXPORT_MEMORY_BYTES).await?;
    let list_collections = |snapshot: Snapshot| Ok((snapshot.list_collections()?, snapshot));
    let (mut collections, snapshot) = context.app.readers.read_snapshot(&database, list_collections).await?;
    if let Some(name) = query.get("collection") {
        collections.retain(|collection| is_same_name(&collection.name, name));
        if collections.is_empty() {
            return Err(Error::new_not_found(format!("there is no collection named '{name}'")));
        }
    }
    let document_count: u64 = collections.iter().map(|collection| collection.document_count).sum();
    let mut response = stream_json_lines(context, move |mut writer| {
        for collection in collections {
            for entry in snapshot.scan_collection(&collection.name, 0..u64::MAX)? {
                let (_etag, document) = entry?;
                writer.write_line(&document.to_json_with_metadata())?;
            }
        }
        writer.flush()
    })?;
    response
        .headers_mut()
        .insert(DOCUMENT_COUNT_HEADER, document_count.into());
    Ok(response)
}
