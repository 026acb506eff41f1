//! Reads documents. Their JSON is forwarded as text, so that no number is parsed.

use std::sync::Arc;

use axum::Extension;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use docflume::{Database, Document, Snapshot};
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use wildmatch::WildMatch;

use super::document_list::{DocumentList, ListError, read_documents};
use crate::app::Routes;
use crate::context::RequestContext;
use crate::error::Result;
use crate::extract::{JsonBody, Query, ReadAccess};

const DEFAULT_COLLECTION_PAGE_SIZE: usize = 100;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(get_documents, load_documents))
        .routes(routes!(get_collection_page))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
#[expect(dead_code, reason = "it only describes the parameters for OpenAPI")]
struct DocumentParameters {
    /// May be repeated. A missing document is a 404 if it is the only one requested, and otherwise null.
    id: Option<Vec<String>>,
    /// Without `id`, selects the documents whose ids have this prefix, in order of id.
    starts_with: Option<String>,
    start_after: Option<String>,
    /// Patterns for the part of the id after the prefix, separated by `|`, with the wildcards `*` and `?`.
    matches: Option<String>,
    exclude: Option<String>,
    start: Option<usize>,
    page_size: Option<usize>,
    metadata_only: Option<bool>,
}

/// Returns `{"Results": [...], "Includes": {}}`.
#[utoipa::path(
    get,
    path = "/databases/{database}/docs",
    params(("database" = String, Path), DocumentParameters),
    responses((status = OK, body = Object), (status = NOT_FOUND)),
)]
async fn get_documents(
    ReadAccess(database): ReadAccess,
    Extension(context): Extension<Arc<RequestContext>>,
    query: Query,
    headers: HeaderMap,
) -> Result<Response> {
    let mut ids: Vec<String> = query.get_all("id").map(String::from).collect();
    if ids.len() > 1 {
        return read_by_ids(context, database, query, ids).await;
    }
    let Some(id) = ids.pop() else {
        return read_documents(context, database, query, build_prefix_reply).await;
    };
    read_documents(context, database, query, move |snapshot, _query, list| {
        build_single_document_reply(snapshot, &id, &headers, list)
    })
    .await
}

fn build_single_document_reply(
    snapshot: &Snapshot,
    id: &str,
    headers: &HeaderMap,
    mut list: DocumentList,
) -> Result<Response, ListError> {
    // As in RavenDB, this 404 is an empty result and has no `ErrorReply`.
    let Some(document) = snapshot.get_document(id)? else {
        return Ok(StatusCode::NOT_FOUND.into_response());
    };
    let etag = format!("\"{}\"", document.change_vector);
    let cached_etag = headers.get(header::IF_NONE_MATCH);
    if cached_etag.is_some_and(|cached_etag| *cached_etag == etag) {
        return Ok((StatusCode::NOT_MODIFIED, [(header::ETAG, etag)]).into_response());
    }
    list.add_document(Some(&document))?;
    Ok(([(header::ETAG, etag)], list.into_response("")).into_response())
}

fn build_prefix_reply(snapshot: &Snapshot, query: &Query, mut list: DocumentList) -> Result<Response, ListError> {
    let prefix = query.get("startsWith").unwrap_or_default();
    let start_index = query.parse_number("start")?.unwrap_or(0);
    let page_size = query.parse_number("pageSize")?.unwrap_or(usize::MAX);
    let filter = IdFilter::new(prefix, query);
    let page = snapshot
        .scan_prefix(prefix, query.get("startAfter"))?
        .filter(|result| match result {
            Ok(document) => filter.is_selected(document),
            Err(_) => true,
        })
        .skip(start_index)
        .take(page_size);
    for document in page {
        list.add_document(Some(&document?))?;
    }
    Ok(list.into_response(""))
}

/// Selects documents by the part of their id that follows the prefix.
struct IdFilter {
    prefix_char_count: usize,
    include_patterns: Option<Vec<WildMatch>>,
    exclude_patterns: Option<Vec<WildMatch>>,
}

impl IdFilter {
    fn new(prefix: &str, query: &Query) -> Self {
        let parse_patterns = |list: &str| list.split('|').map(WildMatch::new_case_insensitive).collect();
        Self {
            prefix_char_count: prefix.chars().count(),
            include_patterns: query.get("matches").map(parse_patterns),
            exclude_patterns: query.get("exclude").map(parse_patterns),
        }
    }

    fn is_selected(&self, document: &Document) -> bool {
        let has_match = |patterns: &[WildMatch]| {
            let suffix: String = document.id.chars().skip(self.prefix_char_count).collect();
            patterns.iter().any(|pattern| pattern.matches(&suffix))
        };
        let is_included = self.include_patterns.as_deref().is_none_or(has_match);
        is_included && !self.exclude_patterns.as_deref().is_some_and(has_match)
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
struct LoadDocumentsRequest {
    ids: Vec<String>,
}

/// Like the GET with `id`, for more ids than fit into a URL.
#[utoipa::path(
    post,
    path = "/databases/{database}/docs",
    params(("database" = String, Path)),
    request_body = LoadDocumentsRequest,
    responses((status = OK, body = Object)),
)]
async fn load_documents(
    ReadAccess(database): ReadAccess,
    Extension(context): Extension<Arc<RequestContext>>,
    query: Query,
    JsonBody(request): JsonBody<LoadDocumentsRequest>,
) -> Result<Response> {
    read_by_ids(context, database, query, request.ids).await
}

async fn read_by_ids(
    context: Arc<RequestContext>,
    database: Arc<Database>,
    query: Query,
    ids: Vec<String>,
) -> Result<Response> {
    read_documents(context, database, query, move |snapshot, _query, mut list| {
        for id in &ids {
            list.add_document(snapshot.get_document(id)?.as_ref())?;
        }
        Ok(list.into_response(""))
    })
    .await
}

/// Returns a collection's documents, most recently changed first. `Next` in the reply is the `before` of the next page.
#[utoipa::path(
    get,
    path = "/databases/{database}/collections/docs",
    params(
        ("database" = String, Path),
        ("name" = String, Query),
        ("before" = Option<u64>, Query),
        ("pageSize" = Option<usize>, Query),
        ("metadataOnly" = Option<bool>, Query),
    ),
    responses((status = OK, body = Object)),
)]
async fn get_collection_page(
    ReadAccess(database): ReadAccess,
    Extension(context): Extension<Arc<RequestContext>>,
    query: Query,
) -> Result<Response> {
    let end_etag = query.parse_number("before")?.unwrap_or(u64::MAX);
    let page_size = query.parse_number("pageSize")?.unwrap_or(DEFAULT_COLLECTION_PAGE_SIZE);
    read_documents(context, database, query, move |snapshot, query, mut list| {
        let mut entries = snapshot
            .scan_collection(query.get_required("name")?, 0..end_etag)?
            .rev();
        for entry in entries.by_ref().take(page_size) {
            let (_etag, document) = entry?;
            list.add_document(Some(&document))?;
        }
        let next_entry = entries.next().transpose()?;
        let next_end_etag = next_entry.map(|(etag, _document)| etag + 1);
        Ok(list.into_response(&format!(r#","Next":{}"#, json!(next_end_etag))))
    })
    .await
}
