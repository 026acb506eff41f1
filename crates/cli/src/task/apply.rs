//! `docflume task apply`, which adds, replaces or renames a task.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use docflume_api::{Changes, EtlStartFrom, Task, TaskChange};
use docflume_client::Database;
use docflume_common::is_same_name;
use serde_json::Value;

use super::confirmation::Confirmation;
use super::file::read_task_file;
use super::report::format_saved_task;
use crate::definition::find_member;
use crate::output::{Output, sanitize_text};

#[derive(Args)]
pub struct ApplyArguments {
    file: PathBuf,
    /// A script that starts from the beginning of its input again
    #[arg(long = "reset", value_name = "SCRIPT")]
    scripts_to_reset: Vec<String>,
    /// Fail unless the task is at this revision
    #[arg(long)]
    revision: Option<u64>,
    #[command(flatten)]
    confirmation: Confirmation,
}

impl ApplyArguments {
    pub fn run(self, database: &Database, output: Output) -> Result<()> {
        let task_file = read_task_file(&self.file)?;
        let mut task = task_file.definition;
        let expected_revision = self.revision.or(task.get_revision());
        let Some(current_task) = find_task_to_replace(database, &task)? else {
            ensure!(
                expected_revision.is_none(),
                "a revision was given, but the task '{}' does not exist",
                task.get_name()
            );
            let saved_task = database.add_task(task)?;
            return output.print_value(&saved_task, |saved_task| format_saved_task("Added", saved_task));
        };
        keep_disabled_state(&mut task, &current_task, &task_file.members);
        report_inherited_settings(&task, &current_task);
        // The default revision protects against a concurrent change while the confirmation prompt is open.
        task.set_revision(expected_revision.or(current_task.get_revision()));
        let task_id = current_task.get_id();
        let change = TaskChange::Save {
            task_id: Some(task_id),
            task: task.clone().into(),
            reset: self.scripts_to_reset.clone(),
        };
        self.confirmation.confirm_change(database, &change)?;
        let scripts_to_reset = Vec::from_iter(self.scripts_to_reset.iter().map(String::as_str));
        let saved_task = database.update_task(task_id, task, &scripts_to_reset)?;
        output.print_value(&saved_task, |saved_task| format_saved_task("Replaced", saved_task))
    }
}

/// Matches by `TaskId` and then by name. A `TaskId` may come from another database, so it is trusted only if nothing
/// but the name differs.
fn find_task_to_replace(database: &Database, task: &Task) -> Result<Option<Task>> {
    let existing_tasks = database.list_tasks()?;
    let id_match = existing_tasks
        .iter()
        .find(|existing| existing.get_id() == task.get_id());
    if let Some(existing) = id_match
        && is_rename(existing, task)
    {
        return Ok(Some(existing.clone()));
    }
    let name = if task.get_name().trim().is_empty() {
        task.build_default_name()
    } else {
        task.get_name().into()
    };
    let name_match = existing_tasks
        .iter()
        .find(|existing| is_same_name(existing.get_name(), &name));
    if let Some(existing) = id_match
        && name_match.is_none()
    {
        bail!(
            "'TaskId' {} is the task '{}', which differs in more than its name: remove 'TaskId' to add a task, or \
             rename the existing task first",
            existing.get_id(),
            existing.get_name()
        );
    }
    Ok(name_match.cloned())
}

fn is_rename(current_task: &Task, new_task: &Task) -> bool {
    let mut renamed_task = current_task.clone();
    renamed_task.set_name(new_task.get_name().into());
    renamed_task.set_revision(new_task.get_revision());
    renamed_task.set_disabled(new_task.is_disabled());
    renamed_task == *new_task
}

/// Disables the task and each script that is disabled in `current_task`, unless `file_members` sets its `Disabled`.
fn keep_disabled_state(task: &mut Task, current_task: &Task, file_members: &Value) {
    if current_task.is_disabled() && !has_disabled_member(file_members) {
        task.set_disabled(true);
        eprintln!("The task stays disabled. 'docflume task enable' starts it.");
    }
    let mut current_task = current_task.clone();
    let current_scripts = list_script_states(&mut current_task);
    let file_scripts = find_member(file_members, "Transforms")
        .or(find_member(file_members, "Scripts"))
        .unwrap_or(&Value::Null);
    for (index, script) in list_script_states(task).into_iter().enumerate() {
        // A script without a name is identified by its index.
        let current_script = if script.name.trim().is_empty() {
            current_scripts.get(index)
        } else {
            current_scripts
                .iter()
                .find(|current| is_same_name(current.name, script.name))
        };
        if let Some(current_script) = current_script
            && *current_script.is_disabled
            && !has_disabled_member(&file_scripts[index])
        {
            *script.is_disabled = true;
            eprintln!(
                "The script '{}' stays disabled. 'Disabled = false' starts it.",
                sanitize_text(current_script.name)
            );
        }
    }
}

/// The server keeps the saved `Changes` and `StartFrom` if `task` omits them, instead of restoring their defaults.
fn report_inherited_settings(task: &Task, current_task: &Task) {
    let (Task::QueueEtl(task), Task::QueueEtl(current_task)) = (task, current_task) else {
        return;
    };
    if task.changes.is_none() && current_task.changes == Some(Changes::LatestState) {
        eprintln!("'Changes' stays LatestState. 'Changes = \"EveryVersion\"' changes it.");
    }
    if task.start_from.is_none() && current_task.start_from == Some(EtlStartFrom::Now) {
        eprintln!("'StartFrom' stays Now. 'StartFrom = \"Beginning\"' changes it.");
    }
}

fn has_disabled_member(object: &Value) -> bool {
    find_member(object, "Disabled").is_some_and(|value| !value.is_null())
}

struct ScriptState<'a> {
    name: &'a str,
    is_disabled: &'a mut bool,
}

/// Returns an empty list for a task type that has no list of scripts.
fn list_script_states(task: &mut Task) -> Vec<ScriptState<'_>> {
    match task {
        Task::QueueEtl(etl_task) => etl_task
            .transforms
            .iter_mut()
            .map(|script| ScriptState {
                name: &script.name,
                is_disabled: &mut script.disabled,
            })
            .collect(),
        Task::QueueSink(sink_task) => sink_task
            .scripts
            .iter_mut()
            .map(|script| ScriptState {
                name: &script.name,
                is_disabled: &mut script.disabled,
            })
            .collect(),
        _ => Vec::new(),
    }
}
