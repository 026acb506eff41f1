//! Atomic batches of puts and deletes.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::{Extension, Json};
use docflume::{ChangeVector, WriteResult};
use docflume_api::Results;
use docflume_common::format_timestamp;
use serde::{Deserialize, Serialize};
use utoipa_axum::routes;

use super::commands::{Command, CommandOptions};
use crate::app::Routes;
use crate::context::RequestContext;
use crate::error::{Error, Result};
use crate::extract::{BODY_MEMORY_FACTOR, IdempotencyKey, Query, TextBody, WriteAccess, parse_json};

/// Memory that a command needs apart from its document: the operation, its result and its part of the reply.
const COMMAND_OVERHEAD_BYTES: usize = 512;

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(write_batch))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Batch<'a> {
    #[serde(borrow)]
    commands: Vec<Command<'a>>,
    transaction_mode: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "Type", rename_all = "UPPERCASE")]
enum CommandResult {
    Put {
        #[serde(rename = "@id")]
        id: String,
        #[serde(rename = "@collection")]
        collection: String,
        #[serde(rename = "@change-vector")]
        change_vector: ChangeVector,
        #[serde(rename = "@last-modified")]
        last_modified: String,
    },
    #[serde(rename_all = "PascalCase")]
    Delete {
        id: String,
        #[serde(rename = "Deleted")]
        is_deleted: bool,
        change_vector: Option<ChangeVector>,
    },
}

impl From<WriteResult> for CommandResult {
    fn from(result: WriteResult) -> Self {
        match result {
            WriteResult::Put {
                id,
                collection,
                change_vector,
                modified,
            } => Self::Put {
                id,
                collection,
                change_vector,
                last_modified: format_timestamp(modified),
            },
            WriteResult::Delete { id, change_vector } => Self::Delete {
                id,
                is_deleted: change_vector.is_some(),
                change_vector,
            },
        }
    }
}

/// Applies `{"Commands": [{"Type": "PUT" or "DELETE", "Id", "ChangeVector", "Document"}]}` atomically.
/// With `preserveLastModified`, a put that has `@metadata.@last-modified` is stored with that time.
/// Within one hour, a request that repeats an `Idempotency-Key` changes nothing and gets the first request's reply.
#[utoipa::path(
    post,
    path = "/databases/{database}/bulk_docs",
    params(
        ("database" = String, Path),
        ("preserveLastModified" = Option<bool>, Query),
        ("Idempotency-Key" = Option<String>, Header),
    ),
    request_body = Object,
    responses((status = CREATED, body = Object), (status = CONFLICT)),
)]
async fn write_batch(
    WriteAccess(database): WriteAccess,
    Extension(context): Extension<Arc<RequestContext>>,
    query: Query,
    idempotency_key: IdempotencyKey,
    TextBody(body): TextBody,
) -> Result<(StatusCode, Json<Results<CommandResult>>)> {
    check_replication_options(&query)?;
    let batch: Batch = parse_json(&body)?;
    if batch.transaction_mode.as_deref() == Some("ClusterWide") {
        return Err(Error::new_unsupported("cluster-wide transactions"));
    }
    let required_bytes = body.len() * BODY_MEMORY_FACTOR + batch.commands.len() * COMMAND_OVERHEAD_BYTES;
    context.reserve_memory(required_bytes).await?;
    // Access may have been revoked while a large body was being parsed.
    context.check_access()?;

    let options = CommandOptions::from_query(&query)?;
    let operations = batch
        .commands
        .into_iter()
        .map(|command| command.into_operation(options))
        .collect::<Result<_>>()?;
    drop(body);
    let write_results = idempotency_key.write(&database, operations).await?;
    let results = write_results.into_iter().map(CommandResult::from).collect();
    Ok((StatusCode::CREATED, Json(Results { results })))
}

/// A single node has no replicas, so a batch that requires some is rejected before it is stored.
fn check_replication_options(query: &Query) -> Result<()> {
    if query.get("waitForReplicasTimeout").is_none() || query.get("numberOfReplicasToWaitFor") == Some("majority") {
        return Ok(());
    }
    let replica_count: u32 = query.parse_number("numberOfReplicasToWaitFor")?.unwrap_or(1);
    let is_required = query.parse_flag_or("throwOnTimeoutInWaitForReplicas", true)?;
    if replica_count > 0 && is_required {
        return Err(Error::new_unsupported(format!(
            "replication: 'numberOfReplicasToWaitFor' is {replica_count}, but the server is a single node. \
             Nothing was stored"
        )));
    }
    Ok(())
}
