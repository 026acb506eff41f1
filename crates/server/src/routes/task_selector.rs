//! Resolves the query parameters that select a task.

use std::sync::Arc;

use axum::Json;
use docflume::Database;
use docflume_api::TaskType;
use serde_json::json;
use utoipa::IntoParams;

use crate::error::{Error, Result};
use crate::extract::Query;
use crate::threads::run_blocking;

#[derive(IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
#[expect(dead_code, reason = "it only describes the parameters for OpenAPI")]
pub struct TaskSelector {
    /// The task's id.
    key: Option<u64>,
    /// The task's name, instead of `key`.
    task_name: Option<String>,
}

/// Runs `operation` on the blocking pool, with the id of the task that `query` selects.
pub async fn run_on_task<T: Send + 'static>(
    database: Arc<Database>,
    query: Query,
    operation: impl FnOnce(&Database, u64, &Query) -> docflume::Result<T> + Send + 'static,
) -> Result<Json<T>> {
    run_blocking(move || {
        let task_id = resolve_task_id(&database, &query)?;
        Ok(Json(operation(&database, task_id, &query)?))
    })
    .await
}

/// RavenDB's routes use different parameter names to select a task. Every route here accepts all of them.
fn resolve_task_id(database: &Database, query: &Query) -> Result<u64> {
    if let Some(type_name) = query.get("type")
        && serde_json::from_value::<TaskType>(json!(type_name)).is_err()
    {
        return Err(Error::new_unsupported(format!("tasks of the type '{type_name}'")));
    }
    if let Some(task_id) = query.parse_number("key")?.or(query.parse_number("id")?)
        && task_id > 0
    {
        return Ok(task_id);
    }
    match query.get("taskName").or(query.get("configurationName")) {
        Some(task_name) => Ok(database.get_task_by_name(task_name)?.get_id()),
        None => Err(Error::new_invalid(
            "the query parameter 'key' or 'taskName' is required",
        )),
    }
}
