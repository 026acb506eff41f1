//! Lists, counts, retries and discards dead letters, which the HTTP API calls parked documents.

use axum::Json;
use docflume_api::{Count, ParkedCount, ParkedDocument, ParkedRetry, ParkedSelection, Results};
use utoipa_axum::routes;

use super::task_selector::{TaskSelector, run_on_task};
use crate::app::Routes;
use crate::error::Result;
use crate::extract::{AdminAccess, JsonBody, Query, ReadAccess};

const DEFAULT_PAGE_SIZE: usize = 1000;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_dead_letters))
        .routes(routes!(count_dead_letters))
        .routes(routes!(retry_dead_letters))
        .routes(routes!(discard_dead_letters))
}

/// Returns one page of the parked documents of a task, or of its script `script`.
#[utoipa::path(
    get,
    path = "/databases/{database}/etl/parked",
    params(
        ("database" = String, Path),
        TaskSelector,
        ("script" = Option<String>, Query),
        ("start" = Option<usize>, Query),
        ("pageSize" = Option<usize>, Query),
    ),
    responses((status = OK, body = Results<ParkedDocument>)),
)]
async fn list_dead_letters(ReadAccess(database): ReadAccess, query: Query) -> Result<Json<Results<ParkedDocument>>> {
    let start_index = query.parse_number("start")?.unwrap_or(0);
    let page_size = query.parse_number("pageSize")?.unwrap_or(DEFAULT_PAGE_SIZE);
    run_on_task(database, query, move |database, task_id, query| {
        let results = database.list_dead_letters(task_id, query.get("script"), start_index, page_size)?;
        Ok(Results { results })
    })
    .await
}

/// Counts the selected parked documents. With the reply's `ParkedUntil`, a retry or dismissal covers only these.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/parked/count",
    params(("database" = String, Path), TaskSelector),
    request_body = ParkedSelection,
    responses((status = OK, body = ParkedCount)),
)]
async fn count_dead_letters(
    AdminAccess(database): AdminAccess,
    query: Query,
    JsonBody(selection): JsonBody<ParkedSelection>,
) -> Result<Json<ParkedCount>> {
    run_on_task(database, query, move |database, task_id, _query| {
        database.count_dead_letters(task_id, &selection)
    })
    .await
}

/// Runs the selected parked documents through their script again. A version stays parked if a later change of its
/// document has been published, unless the selection names it or has `IncludeSuperseded`.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/parked/retry",
    params(("database" = String, Path), TaskSelector),
    request_body = ParkedSelection,
    responses((status = OK, body = ParkedRetry)),
)]
async fn retry_dead_letters(
    AdminAccess(database): AdminAccess,
    query: Query,
    JsonBody(selection): JsonBody<ParkedSelection>,
) -> Result<Json<ParkedRetry>> {
    run_on_task(database, query, move |database, task_id, _query| {
        database.retry_dead_letters(task_id, &selection)
    })
    .await
}

/// Removes the selected documents from the parked list without publishing them. They stay in the database.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/parked/dismiss",
    params(("database" = String, Path), TaskSelector),
    request_body = ParkedSelection,
    responses((status = OK, body = Count)),
)]
async fn discard_dead_letters(
    AdminAccess(database): AdminAccess,
    query: Query,
    JsonBody(selection): JsonBody<ParkedSelection>,
) -> Result<Json<Count>> {
    run_on_task(database, query, move |database, task_id, _query| {
        let count = database.discard_dead_letters(task_id, &selection)? as u64;
        Ok(Count { count })
    })
    .await
}
