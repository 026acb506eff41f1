//! Creates, lists, describes, deletes, backs up and compacts databases.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use docflume::Database;
use docflume_api::{Backup, CollectionStats, Compaction, DatabaseNames, ErrorCode, Results, Task, TaskType};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::connections::read_connection_strings;
use super::topology::build_database_topology;
use crate::access::Caller;
use crate::app::{App, Routes};
use crate::error::{Error, Result};
use crate::extract::{AdminAccess, BaseUrl, JsonBody, Query, ReadAccess, TextBody, parse_json};
use crate::threads::run_blocking;
use crate::trusted_client::Role;

const BYTES_PER_MEBIBYTE: f64 = (1 << 20) as f64;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_databases))
        .routes(routes!(create_database, get_database_record, delete_databases))
        .routes(routes!(get_collection_stats))
        .routes(routes!(get_database_stats))
        .routes(routes!(create_backup))
        .routes(routes!(list_backups))
        .routes(routes!(compact_database))
}

/// Lists the databases that the caller may read.
#[utoipa::path(
    get,
    path = "/databases",
    params(("start" = Option<usize>, Query), ("pageSize" = Option<usize>, Query)),
    responses((status = OK, body = DatabaseNames)),
)]
async fn list_databases(State(app): State<Arc<App>>, caller: Caller, query: Query) -> Result<Json<DatabaseNames>> {
    let start_index = query.parse_number("start")?.unwrap_or(0);
    let page_size = query.parse_number("pageSize")?.unwrap_or(usize::MAX);
    let databases = app
        .databases
        .list_entries()
        .into_iter()
        .map(|entry| entry.name)
        .filter(|name| caller.has_role(Role::Read, name))
        .skip(start_index)
        .take(page_size)
        .collect();
    Ok(Json(DatabaseNames { databases }))
}

/// The members of RavenDB's database record that a creation reads.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct DatabaseRecord {
    database_name: Option<String>,
    encrypted: Option<bool>,
}

/// Creates an empty database, or restores the file `backup` with its tasks disabled.
#[utoipa::path(
    put,
    path = "/admin/databases",
    params(("name" = String, Query), ("backup" = Option<String>, Query)),
    responses((status = CREATED, body = Object)),
)]
async fn create_database(
    State(app): State<Arc<App>>,
    caller: Caller,
    BaseUrl(base_url): BaseUrl,
    query: Query,
    TextBody(body): TextBody,
) -> Result<(StatusCode, Json<Value>)> {
    caller.require_server_admin()?;
    let record = if body.is_empty() {
        DatabaseRecord::default()
    } else {
        parse_json(&body)?
    };
    if record.encrypted == Some(true) {
        return Err(Error::new_unsupported("encrypted databases"));
    }
    let replication_factor: u32 = query.parse_number("replicationFactor")?.unwrap_or(1);
    if replication_factor > 1 {
        let feature = format!("a 'replicationFactor' of {replication_factor}: the server has one node");
        return Err(Error::new_unsupported(feature));
    }
    let name = match query.get("name") {
        Some(name) => name.to_owned(),
        None => record.database_name.unwrap_or_default(),
    };
    let database = run_blocking(move || app.databases.create_database(&name, query.get("backup"))).await?;
    let reply = json!({
        "RaftCommandIndex": 1,
        "Name": database.get_name(),
        "Topology": build_database_topology(&database),
        "NodesAddedTo": [base_url],
    });
    Ok((StatusCode::CREATED, Json(reply)))
}

/// Returns RavenDB's database record.
#[utoipa::path(
    get,
    path = "/admin/databases",
    params(("name" = String, Query)),
    responses((status = OK, body = Object)),
)]
async fn get_database_record(State(app): State<Arc<App>>, caller: Caller, query: Query) -> Result<Json<Value>> {
    let name = query.get_required("name")?;
    caller.require_role(Role::Admin, name)?;
    let database = match app.databases.get_database(name) {
        // RavenDB's clients use this route to check whether a database exists, and expect 404 if it does not.
        Err(error) if error.get_code() == ErrorCode::DatabaseNotFound => {
            return Err(error.with_status(StatusCode::NOT_FOUND));
        }
        result => result?,
    };
    run_blocking(move || build_database_record(&database)).await.map(Json)
}

fn build_database_record(database: &Database) -> Result<Value> {
    let tasks = database.list_tasks()?;
    Ok(json!({
        "DatabaseName": database.get_name(),
        "Etag": database.get_revision()? + 1,
        "Disabled": false,
        "Encrypted": false,
        "LockMode": "Unlock",
        "DatabaseState": "Normal",
        "Topology": build_database_topology(database),
        "Settings": {},
        "AutoIndexes": {},
        "Indexes": {},
        "QueueEtls": select_tasks(&tasks, TaskType::QueueEtl),
        "QueueSinks": select_tasks(&tasks, TaskType::QueueSink),
        "QueueConnectionStrings": read_connection_strings(database, None)?.queue_connection_strings,
    }))
}

fn select_tasks(tasks: &[Task], task_type: TaskType) -> Vec<&Task> {
    tasks.iter().filter(|task| task.get_type() == task_type).collect()
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
struct DeleteDatabasesRequest {
    database_names: Vec<String>,
    /// Unless it is true, the files move to the server's `deleted` directory.
    hard_delete: Option<bool>,
}

#[utoipa::path(
    delete,
    path = "/admin/databases",
    request_body = DeleteDatabasesRequest,
    responses((status = OK, body = Object)),
)]
async fn delete_databases(
    State(app): State<Arc<App>>,
    caller: Caller,
    JsonBody(request): JsonBody<DeleteDatabasesRequest>,
) -> Result<Json<Value>> {
    caller.require_server_admin()?;
    let is_hard_delete = request.hard_delete == Some(true);
    run_blocking(move || {
        for name in &request.database_names {
            app.databases.delete_database(name, is_hard_delete)?;
        }
        Ok(Json(json!({ "RaftCommandIndex": 1, "PendingDeletes": [] })))
    })
    .await
}

#[utoipa::path(
    get,
    path = "/databases/{database}/collections/stats",
    params(("database" = String, Path)),
    responses((status = OK, body = CollectionStats)),
)]
async fn get_collection_stats(ReadAccess(database): ReadAccess) -> Result<Json<CollectionStats>> {
    run_blocking(move || read_collection_stats(&database)).await.map(Json)
}

fn read_collection_stats(database: &Database) -> Result<CollectionStats> {
    let snapshot = database.take_snapshot()?;
    let collections = snapshot
        .list_collections()?
        .into_iter()
        .map(|collection| (collection.name, collection.document_count))
        .collect();
    Ok(CollectionStats {
        count_of_documents: snapshot.get_document_count()?,
        count_of_conflicts: 0,
        collections,
    })
}

#[utoipa::path(
    get,
    path = "/databases/{database}/stats",
    params(("database" = String, Path)),
    responses((status = OK, body = Object)),
)]
async fn get_database_stats(ReadAccess(database): ReadAccess) -> Result<Json<Value>> {
    run_blocking(move || read_database_stats(&database)).await.map(Json)
}

fn read_database_stats(database: &Database) -> Result<Value> {
    let snapshot = database.take_snapshot()?;
    Ok(json!({
        "DatabaseId": database.get_id(),
        "CountOfDocuments": snapshot.get_document_count()?,
        "CountOfTombstones": snapshot.get_deletion_count()?,
        "CountOfIndexes": 0,
        "Indexes": [],
        "LastDocEtag": snapshot.get_last_etag()?,
        "LastIndexingTime": null,
        "SizeOnDisk": describe_size(database.get_file_bytes()?),
        "TempBuffersSizeOnDisk": describe_size(0),
    }))
}

fn describe_size(size_bytes: u64) -> Value {
    let size_mebibytes = size_bytes as f64 / BYTES_PER_MEBIBYTE;
    json!({ "SizeInBytes": size_bytes, "HumaneSize": format!("{size_mebibytes:.2} MBytes") })
}

/// Writes a backup into the server's `backups` directory. It contains secrets, so no route serves it.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/backups",
    params(("database" = String, Path)),
    responses((status = OK, body = Backup)),
)]
async fn create_backup(State(app): State<Arc<App>>, AdminAccess(database): AdminAccess) -> Result<Json<Backup>> {
    run_blocking(move || app.databases.create_backup(&database))
        .await
        .map(Json)
}

#[utoipa::path(get, path = "/admin/backups", responses((status = OK, body = Results<Backup>)))]
async fn list_backups(State(app): State<Arc<App>>, caller: Caller) -> Result<Json<Results<Backup>>> {
    caller.require_server_admin()?;
    let results = run_blocking(move || app.databases.list_backups()).await?;
    Ok(Json(Results { results }))
}

/// Shrinks the database file. Other requests to the database block until it ends.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/compact",
    params(("database" = String, Path)),
    responses((status = OK, body = Compaction)),
)]
async fn compact_database(AdminAccess(database): AdminAccess) -> Result<Json<Compaction>> {
    run_blocking(move || Ok(Json(database.compact()?))).await
}
