//! Bulk insert, and the operation routes with which RavenDB's clients monitor it.

use std::cell::Cell;
use std::io::{self, BufRead};
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use docflume::{BulkInsert, Database};
use docflume_common::json::Splitter;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use utoipa_axum::routes;

use super::bulk_input::{BASE_MEMORY_BYTES, BulkInput};
use super::commands::{Command, CommandOptions};
use super::topology::NODE_TAG;
use crate::app::{App, Routes};
use crate::error::{Error, Result};
use crate::extract::{BodyReader, IdempotencyKey, MAX_REQUEST_BYTES, Query, WriteAccess, parse_json};
use crate::operations::OperationKey;
use crate::threads::spawn_thread;

const FAILURE_RESULT_TYPE: &str = "Raven.Client.Documents.Operations.OperationExceptionResult, Raven.Client";

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(run_bulk_insert))
        .routes(routes!(allocate_operation_id))
        .routes(routes!(get_operation_state))
        .routes(routes!(kill_operation))
}

/// Stores a JSON array of PUT commands of any length. In an error, `Stored` is the number of leading commands that
/// were stored.
#[utoipa::path(
    post,
    path = "/databases/{database}/bulk_insert",
    params(("database" = String, Path), ("id" = Option<u64>, Query), ("preserveLastModified" = Option<bool>, Query)),
    request_body = Vec<Object>,
    responses((status = OK)),
)]
async fn run_bulk_insert(
    State(app): State<Arc<App>>,
    WriteAccess(database): WriteAccess,
    query: Query,
    IdempotencyKey(idempotency_key): IdempotencyKey,
    body: BodyReader,
) -> Result<()> {
    if idempotency_key.is_some() {
        return Err(Error::new_unsupported(
            "'Idempotency-Key' on a bulk insert, which is not atomic: use 'bulk_docs'",
        ));
    }
    if query.parse_flag("skipOverwriteIfUnchanged")? {
        return Err(Error::new_unsupported("'skipOverwriteIfUnchanged'"));
    }
    let options = CommandOptions::from_query(&query)?;
    let operation_key = parse_operation_key(&database, &query)?;
    body.context.memory.resize(BASE_MEMORY_BYTES).await?;
    let runtime = Handle::current();
    let completion = spawn_thread("bulk-insert", move || {
        let result = store_body(database.start_bulk_insert(), body, runtime, options);
        if let Err(error) = &result {
            app.operations.record_failure(operation_key, error.clone());
        }
        result
    })?;
    completion.await
}

/// Also stores the commands that precede an error.
fn store_body(mut bulk_insert: BulkInsert, body: BodyReader, runtime: Handle, options: CommandOptions) -> Result<()> {
    let command_bytes = Cell::new(0);
    let mut input = BulkInput::new(body, runtime, &command_bytes);
    let push_result = push_commands(&mut bulk_insert, &mut input, &command_bytes, options);
    let flush_result = bulk_insert.flush().map_err(Error::from);
    // If reading the body failed, `push_result` holds only a placeholder for the error in `body_result`.
    let body_result = input.into_result();
    let result = flush_result.and(body_result).and(push_result);
    result.map_err(|error| error.with_stored_count(bulk_insert.get_stored_count()))
}

/// Returns at the closing bracket, because the Node.js client keeps its body open until it has the reply.
fn push_commands(
    bulk_insert: &mut BulkInsert,
    input: impl BufRead,
    command_bytes: &Cell<usize>,
    options: CommandOptions,
) -> Result<()> {
    // A command may be as large as in a batch. The store enforces the size limit of a document.
    let mut splitter = Splitter::new(input, MAX_REQUEST_BYTES);
    splitter.expect_byte(b'[').map_err(convert_splitter_error)?;
    while splitter.has_next_entry(b']').map_err(convert_splitter_error)? {
        command_bytes.set(0);
        let command_json = splitter.read_value().map_err(convert_splitter_error)?;
        let command: Command = parse_json(command_json)?;
        if !command.is_heartbeat() {
            bulk_insert.push(command.into_operation(options)?)?;
        }
    }
    Ok(())
}

fn convert_splitter_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::FileTooLarge => Error::new_too_large(error),
        _ => Error::new_invalid(error),
    }
}

fn parse_operation_key(database: &Database, query: &Query) -> Result<OperationKey> {
    Ok(OperationKey {
        operation_id: query.parse_number("id")?.unwrap_or(0),
        database_id: database.get_id(),
    })
}

#[utoipa::path(
    get,
    path = "/databases/{database}/operations/next-operation-id",
    params(("database" = String, Path)),
    responses((status = OK, body = Object)),
)]
async fn allocate_operation_id(State(app): State<Arc<App>>, _access: WriteAccess) -> Json<Value> {
    Json(json!({ "Id": app.operations.allocate_id(), "NodeTag": NODE_TAG }))
}

/// Returns the error of a recent bulk insert.
#[utoipa::path(
    get,
    path = "/databases/{database}/operations/state",
    params(("database" = String, Path), ("id" = u64, Query)),
    responses((status = OK, body = Object), (status = NOT_FOUND)),
)]
async fn get_operation_state(
    State(app): State<Arc<App>>,
    WriteAccess(database): WriteAccess,
    query: Query,
) -> Result<Json<Value>> {
    let key = parse_operation_key(&database, &query)?;
    let Some(error) = app.operations.get_failure(key) else {
        let message = format!("no failure is recorded for operation {}", key.operation_id);
        return Err(Error::new_not_found(message));
    };
    let reply = error.get_reply();
    Ok(Json(json!({
        "Status": "Faulted",
        "Result": {
            "$type": FAILURE_RESULT_TYPE,
            "Type": reply.exception_type,
            "Message": reply.message,
            "Error": reply.error,
        },
    })))
}

/// Has no effect: a bulk insert ends when its client closes the connection, which RavenDB's clients do next.
#[utoipa::path(
    post,
    path = "/databases/{database}/operations/kill",
    params(("database" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn kill_operation(_access: WriteAccess) -> StatusCode {
    StatusCode::NO_CONTENT
}
