//! Reads a task's definition from a file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use docflume_api::{EtlTask, SinkScript, SinkTask, Task, TaskType, Transform};
use serde::Deserialize;
use serde_json::Value;

use crate::definition::{DefinitionFile, find_member, read_definition};

/// The task types that a definition without `TaskType` can have.
const IMPLICIT_TASK_TYPES: [TaskType; 2] = [TaskType::QueueEtl, TaskType::QueueSink];
/// Members that indicate a missing `TaskType`. The list only improves the error message, and need not be complete.
const CONNECTOR_MEMBER_NAMES: [&str; 3] = ["Folder", "Stream", "Kcql"];

pub fn read_task_file(path: &Path) -> Result<DefinitionFile<Task>> {
    read_definition(path, build_template)
}

/// Returns a task of the type of `members`, with an entry in each list, so that it has every allowed member name.
fn build_template(members: &Value) -> Result<Task> {
    Ok(match infer_task_type(members)? {
        TaskType::QueueEtl => EtlTask::default()
            .script(Transform::default())
            .delete_after_push("")
            .into(),
        TaskType::QueueSink => SinkTask::default().script(SinkScript::default()).into(),
        task_type => Task::new(task_type),
    })
}

fn infer_task_type(members: &Value) -> Result<TaskType> {
    if let Some(task_type) = find_member(members, "TaskType") {
        return TaskType::deserialize(task_type).context("in 'TaskType'");
    }
    if find_member(members, "Scripts").is_some() {
        return Ok(TaskType::QueueSink);
    }
    let has_connector_member = CONNECTOR_MEMBER_NAMES
        .iter()
        .any(|name| find_member(members, name).is_some());
    ensure!(
        !has_connector_member,
        "the definition needs a 'TaskType'; expected one of {}",
        list_explicit_task_types().join(", ")
    );
    Ok(TaskType::QueueEtl)
}

fn list_explicit_task_types() -> Vec<String> {
    TaskType::ALL
        .iter()
        .filter(|task_type| !IMPLICIT_TASK_TYPES.contains(task_type))
        .map(|task_type| format!("{task_type:?}"))
        .collect()
}
