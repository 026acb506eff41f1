//! Defines, tests and monitors tasks.

use axum::Json;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{any, put};
use docflume::Database;
use docflume_api::{
    Acls, AclsRequest, BackfillRequest, BackfillResult, ChangePreview, RecordTest, RecordTestResult, Results,
    SavedTask, ScriptTest, ScriptTestResult, Task, TaskChange, TaskStatus, TaskTest,
};
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::task_selector::{TaskSelector, run_on_task};
use super::unsupported::reject_request;
use crate::app::Routes;
use crate::error::Result;
use crate::extract::{AdminAccess, JsonBody, Query, ReadAccess, TextBody};
use crate::threads::run_blocking;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(save_task))
        .route("/databases/{database}/admin/etl", any(dispatch_custom_method))
        .route("/databases/{database}/admin/queue-sink", put(save_task))
        .routes(routes!(preview_change))
        .routes(routes!(list_tasks))
        .routes(routes!(reset_task))
        .routes(routes!(backfill_task))
        .routes(routes!(set_task_state))
        .routes(routes!(delete_task))
        .routes(routes!(list_task_statuses))
        .routes(routes!(get_task_acls))
        .routes(routes!(test_task))
        .routes(routes!(dry_run_document))
        .routes(routes!(dry_run_record))
}

/// Adds a task of any type, or replaces the task `id`. Each `reset` names a script that restarts from the beginning.
/// An update whose body has a `Revision` other than the current one is rejected with 409. A repeated `requestId`
/// returns the task that its first request added. `PUT /databases/{database}/admin/queue-sink` is an alias.
#[utoipa::path(
    put,
    path = "/databases/{database}/admin/etl",
    params(
        ("database" = String, Path),
        ("id" = Option<u64>, Query),
        ("reset" = Option<Vec<String>>, Query),
        ("requestId" = Option<String>, Query),
    ),
    request_body = Task,
    responses((status = CREATED, body = SavedTask)),
)]
async fn save_task(
    AdminAccess(database): AdminAccess,
    query: Query,
    TextBody(json): TextBody,
) -> Result<(StatusCode, Json<SavedTask>)> {
    let task = Task::from_json(&json)?;
    let saved_task = run_blocking(move || {
        let Some(task_id) = query.parse_number("id")? else {
            return Ok(database.add_task_once(task, query.get("requestId"))?);
        };
        let scripts_to_reset: Vec<&str> = query.get_all("reset").collect();
        Ok(database.update_task(task_id, task, &scripts_to_reset)?)
    })
    .await?;
    Ok((StatusCode::CREATED, Json(saved_task)))
}

/// Returns what saving, resetting or deleting a task would resend, discard and delete. It changes nothing.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/preview",
    params(("database" = String, Path)),
    request_body = TaskChange,
    responses((status = OK, body = ChangePreview)),
)]
async fn preview_change(
    AdminAccess(database): AdminAccess,
    JsonBody(change): JsonBody<TaskChange>,
) -> Result<Json<ChangePreview>> {
    run_blocking(move || Ok(Json(database.preview_change(&change)?))).await
}

#[utoipa::path(
    get,
    path = "/databases/{database}/etl/tasks",
    params(("database" = String, Path)),
    responses((status = OK, body = Results<Task>)),
)]
async fn list_tasks(ReadAccess(database): ReadAccess) -> Result<Json<Results<Task>>> {
    let results = run_blocking(move || Ok(database.list_tasks()?)).await?;
    Ok(Json(Results { results }))
}

/// Restarts one script, or all scripts of a task, from the beginning of the input.
/// `RESET /databases/{database}/admin/etl` is an alias.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/reset",
    params(("database" = String, Path), TaskSelector, ("transformationName" = Option<String>, Query)),
    responses((status = OK, body = Object)),
)]
async fn reset_task(AdminAccess(database): AdminAccess, query: Query) -> Result<Json<Value>> {
    run_on_task(database, query, |database, task_id, query| {
        database.reset_task(task_id, query.get("transformationName"))?;
        build_change_reply(database, task_id)
    })
    .await
}

/// Resends the current version of each selected document, without moving the scripts' positions. With `DryRun`, it only
/// counts them.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/backfill",
    params(("database" = String, Path), TaskSelector),
    request_body = BackfillRequest,
    responses((status = OK, body = BackfillResult)),
)]
async fn backfill_task(
    AdminAccess(database): AdminAccess,
    query: Query,
    JsonBody(request): JsonBody<BackfillRequest>,
) -> Result<Json<BackfillResult>> {
    run_on_task(database, query, move |database, task_id, _query| {
        database.backfill_task(task_id, &request)
    })
    .await
}

/// RavenDB's clients reset a task with the nonstandard method `RESET`, which axum cannot route.
async fn dispatch_custom_method(method: Method, uri: Uri, access: AdminAccess, query: Query) -> Result<Json<Value>> {
    if method != "RESET" {
        return Err(reject_request(method, uri).await);
    }
    reset_task(access, query).await
}

#[utoipa::path(
    post,
    path = "/databases/{database}/admin/tasks/state",
    params(("database" = String, Path), TaskSelector, ("disable" = bool, Query)),
    responses((status = OK, body = Object)),
)]
async fn set_task_state(AdminAccess(database): AdminAccess, query: Query) -> Result<Json<Value>> {
    let is_enabled = !query.parse_required_flag("disable")?;
    run_on_task(database, query, move |database, task_id, _query| {
        database.set_task_enabled(task_id, is_enabled)?;
        build_change_reply(database, task_id)
    })
    .await
}

#[utoipa::path(
    delete,
    path = "/databases/{database}/admin/tasks",
    params(("database" = String, Path), TaskSelector),
    responses((status = OK, body = Object)),
)]
async fn delete_task(AdminAccess(database): AdminAccess, query: Query) -> Result<Json<Value>> {
    run_on_task(database, query, |database, task_id, _query| {
        database.delete_task(task_id)?;
        build_change_reply(database, task_id)
    })
    .await
}

fn build_change_reply(database: &Database, task_id: u64) -> docflume::Result<Value> {
    Ok(json!({ "TaskId": task_id, "RaftCommandIndex": database.get_revision()? }))
}

#[utoipa::path(
    get,
    path = "/databases/{database}/etl/status",
    params(("database" = String, Path)),
    responses((status = OK, body = Results<TaskStatus>)),
)]
async fn list_task_statuses(ReadAccess(database): ReadAccess) -> Result<Json<Results<TaskStatus>>> {
    let results = run_blocking(move || Ok(database.list_task_statuses()?)).await?;
    Ok(Json(Results { results }))
}

/// Returns the Kafka ACLs that a task needs, with the commands that grant them.
#[utoipa::path(
    get,
    path = "/databases/{database}/admin/etl/acls",
    params(
        ("database" = String, Path),
        TaskSelector,
        ("principal" = String, Query),
        ("commandConfig" = Option<String>, Query),
    ),
    responses((status = OK, body = Acls)),
)]
async fn get_task_acls(AdminAccess(database): AdminAccess, query: Query) -> Result<Json<Acls>> {
    let request = AclsRequest {
        principal: query.get_required("principal")?.into(),
        command_config: query.get("commandConfig").map(String::from),
    };
    run_on_task(database, query, move |database, task_id, _query| {
        database.get_task_acls(task_id, &request)
    })
    .await
}

/// Checks a task's connection, topics and grants, without interrupting the task.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/test",
    params(("database" = String, Path), TaskSelector),
    responses((status = OK, body = TaskTest)),
)]
async fn test_task(AdminAccess(database): AdminAccess, query: Query) -> Result<Json<TaskTest>> {
    run_on_task(database, query, |database, task_id, _query| database.test_task(task_id)).await
}

/// Returns what a script would publish for one document.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/queue/test",
    params(("database" = String, Path)),
    request_body = ScriptTest,
    responses((status = OK, body = ScriptTestResult)),
)]
async fn dry_run_document(
    AdminAccess(database): AdminAccess,
    JsonBody(test): JsonBody<ScriptTest>,
) -> Result<Json<ScriptTestResult>> {
    run_blocking(move || Ok(Json(database.dry_run_document(test)?))).await
}

/// Returns what the script of a task that reads an external source would do with one record.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/queue-sink/test",
    params(("database" = String, Path)),
    request_body = RecordTest,
    responses((status = OK, body = RecordTestResult)),
)]
async fn dry_run_record(
    AdminAccess(database): AdminAccess,
    JsonBody(test): JsonBody<RecordTest>,
) -> Result<Json<RecordTestResult>> {
    run_blocking(move || Ok(Json(database.dry_run_record(test)?))).await
}
