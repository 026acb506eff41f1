//! Puts and deletes single documents.

use axum::Json;
use axum::http::StatusCode;
use docflume::Operation;
use docflume_api::PutResult;
use utoipa_axum::routes;

use crate::app::Routes;
use crate::error::Result;
use crate::extract::{IdempotencyKey, IfMatch, Query, TextBody, WriteAccess};

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(put_document, delete_document))
}

/// `If-Match` is the change vector that the document must have; `""` requires that the document does not exist.
/// Within one hour, a request that repeats an `Idempotency-Key` changes nothing and gets the first request's reply.
#[utoipa::path(
    put,
    path = "/databases/{database}/docs",
    params(
        ("database" = String, Path),
        ("id" = String, Query),
        ("If-Match" = Option<String>, Header),
        ("Idempotency-Key" = Option<String>, Header),
    ),
    request_body = Object,
    responses((status = CREATED, body = PutResult), (status = CONFLICT)),
)]
async fn put_document(
    WriteAccess(database): WriteAccess,
    query: Query,
    IfMatch(precondition): IfMatch,
    idempotency_key: IdempotencyKey,
    TextBody(json): TextBody,
) -> Result<(StatusCode, Json<PutResult>)> {
    // The store generates a UUID for an empty id.
    let id = query.get_required_or_empty("id")?;
    let operation = Operation::put(id, &json)?.with_precondition(precondition);
    let write_result = idempotency_key.write(&database, vec![operation]).await?.remove(0);
    let change_vector = write_result.get_change_vector().map(ToString::to_string);
    let reply = PutResult {
        id: write_result.get_id().into(),
        change_vector: change_vector.unwrap_or_default(),
    };
    Ok((StatusCode::CREATED, Json(reply)))
}

#[utoipa::path(
    delete,
    path = "/databases/{database}/docs",
    params(
        ("database" = String, Path),
        ("id" = String, Query),
        ("If-Match" = Option<String>, Header),
        ("Idempotency-Key" = Option<String>, Header),
    ),
    responses((status = NO_CONTENT), (status = CONFLICT)),
)]
async fn delete_document(
    WriteAccess(database): WriteAccess,
    query: Query,
    IfMatch(precondition): IfMatch,
    idempotency_key: IdempotencyKey,
) -> Result<StatusCode> {
    let operation = Operation::delete(query.get_required("id")?).with_precondition(precondition);
    idempotency_key.write(&database, vec![operation]).await?;
    Ok(StatusCode::NO_CONTENT)
}
