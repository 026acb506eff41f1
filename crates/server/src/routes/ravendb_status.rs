//! The status of tasks in RavenDB's three formats. `etl/status` reports more than all of them.

use std::sync::Arc;

use axum::Json;
use docflume::Database;
use docflume_api::{Health, Results, ScriptStatus, TaskStatus, TaskType};
use docflume_common::is_same_name;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::task_selector::{TaskSelector, run_on_task};
use super::topology::NODE_TAG;
use crate::app::Routes;
use crate::error::Result;
use crate::extract::{BaseUrl, Query, ReadAccess};
use crate::threads::run_blocking;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(get_ongoing_task))
        .routes(routes!(get_etl_stats))
        .routes(routes!(get_etl_progress))
}

#[utoipa::path(
    get,
    path = "/databases/{database}/task",
    params(("database" = String, Path), TaskSelector),
    responses((status = OK, body = Object), (status = NOT_FOUND)),
)]
async fn get_ongoing_task(
    ReadAccess(database): ReadAccess,
    BaseUrl(base_url): BaseUrl,
    query: Query,
) -> Result<Json<Value>> {
    run_on_task(database, query, move |database, task_id, _query| {
        describe_ongoing_task(database, task_id, &base_url)
    })
    .await
}

fn describe_ongoing_task(database: &Database, task_id: u64, base_url: &str) -> docflume::Result<Value> {
    let status = database.task_status(task_id)?;
    let mut task = database.get_task(task_id)?;
    // RavenDB's clients send a configuration back any number of times, and expect no conflict.
    task.set_revision(None);
    let connection = database.get_connection_string(task.get_connection_string_name())?;
    let connection_status = match status.health {
        Health::Healthy | Health::Impaired => "Active",
        Health::Failing | Health::Stalled => "Reconnect",
        Health::Disabled | Health::Connecting | Health::Stopped => "NotActive",
    };
    let first_fault = status
        .scripts
        .iter()
        .filter(|script| script.health >= Health::Failing)
        .find_map(|script| script.last_error.as_ref());
    let configuration = json!(task);
    Ok(json!({
        "TaskId": task_id,
        "TaskType": task.get_type(),
        "TaskName": task.get_name(),
        "TaskState": status.state,
        "TaskConnectionStatus": connection_status,
        "ResponsibleNode": { "NodeTag": NODE_TAG, "NodeUrl": base_url, "ResponsibleNode": NODE_TAG },
        "Error": first_fault.map(|fault| &fault.message),
        "MentorNode": configuration["MentorNode"],
        "PinToMentorNode": configuration["PinToMentorNode"],
        "BrokerType": "Kafka",
        "ConnectionStringName": task.get_connection_string_name(),
        "Url": connection.kafka.bootstrap_servers,
        "Configuration": configuration,
    }))
}

#[utoipa::path(
    get,
    path = "/databases/{database}/etl/stats",
    params(("database" = String, Path), ("name" = Option<String>, Query)),
    responses((status = OK, body = Object)),
)]
async fn get_etl_stats(ReadAccess(database): ReadAccess, query: Query) -> Result<Json<Results<Value>>> {
    describe_etl_tasks(database, query, describe_task_stats).await
}

fn describe_task_stats(task: &TaskStatus) -> Value {
    let script_stats: Vec<Value> = task.scripts.iter().map(describe_script_stats).collect();
    json!({ "TaskName": task.name, "Stats": script_stats })
}

fn describe_script_stats(script: &ScriptStatus) -> Value {
    let health_status = match script.health {
        Health::Failing | Health::Stalled | Health::Stopped => "Failed",
        Health::Impaired => "Impaired",
        Health::Disabled | Health::Healthy | Health::Connecting => "Healthy",
    };
    json!({
        "TransformationName": script.name,
        "Statistics": {
            "LastProcessedEtag": script.last_processed_etag,
            "TransformationSuccesses": script.documents_processed,
            "TransformationErrors": script.documents_failed,
            "LoadSuccesses": script.messages_published,
            "LoadErrors": script.delivery_errors,
            "LastLoadErrorTime": script.last_error.as_ref().map(|fault| fault.at),
            "HealthStatus": health_status,
            "NextBatchRetryTime": script.next_retry_at,
            "LastSuccessfulBatchTime": script.last_commit_at,
        },
    })
}

/// `NumberOfDocumentsToProcess` counts a document until Kafka has committed its messages.
#[utoipa::path(
    get,
    path = "/databases/{database}/etl/progress",
    params(("database" = String, Path), ("name" = Option<String>, Query)),
    responses((status = OK, body = Object)),
)]
async fn get_etl_progress(ReadAccess(database): ReadAccess, query: Query) -> Result<Json<Results<Value>>> {
    describe_etl_tasks(database, query, describe_task_progress).await
}

fn describe_task_progress(task: &TaskStatus) -> Value {
    let script_progress: Vec<Value> = task.scripts.iter().map(describe_script_progress).collect();
    json!({
        "TaskName": task.name,
        "EtlType": "Queue",
        "QueueBrokerType": "Kafka",
        "ProcessesProgress": script_progress,
    })
}

fn describe_script_progress(script: &ScriptStatus) -> Value {
    json!({
        "TransformationName": script.name,
        "TransactionalId": script.transactional_id,
        "Completed": script.pending == 0,
        "Disabled": script.health == Health::Disabled,
        "AverageProcessedPerSecond": script.documents_per_second,
        "NumberOfDocumentsToProcess": script.pending,
        "TotalNumberOfDocuments": script.total_documents,
    })
}

/// Describes the ETL tasks that the `name` parameters select, or all of them if there is no such parameter.
async fn describe_etl_tasks(
    database: Arc<Database>,
    query: Query,
    describe_task: fn(&TaskStatus) -> Value,
) -> Result<Json<Results<Value>>> {
    let statuses = run_blocking(move || Ok(database.list_task_statuses()?)).await?;
    let names: Vec<&str> = query.get_all("name").collect();
    let results = statuses
        .iter()
        .filter(|task| task.task_type == TaskType::QueueEtl)
        .filter(|task| names.is_empty() || names.iter().any(|name| is_same_name(name, &task.name)))
        .map(describe_task)
        .collect();
    Ok(Json(Results { results }))
}
