//! `docflume task`. A `task` argument is a task's name or its id.

mod apply;
mod backfill;
mod confirmation;
mod dry_run;
mod file;
mod report;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use docflume_api::{AclsRequest, Health, Task, TaskChange, TaskStatus};
use docflume_client::Database;
use docflume_common::is_same_name;

use apply::ApplyArguments;
use backfill::BackfillArguments;
use confirmation::Confirmation;
use dry_run::DryRunArguments;
use file::read_task_file;
use report::{
    format_acls, format_saved_task, format_task_list, format_task_status, format_task_statuses, format_task_test,
};

use crate::output::{Output, print_line};

#[derive(Subcommand)]
pub enum TaskCommand {
    /// List the tasks
    List,
    /// Print a task's definition, in a form that 'apply' accepts
    Get {
        task: String,
        /// Include the revision, so that 'apply' rejects the file once the task has been changed
        #[arg(long)]
        with_revision: bool,
    },
    /// Add a task, from a JSON or TOML file or '-'
    Create { file: PathBuf },
    /// Add a task, or update the task with the same name, or rename the task with the same 'TaskId'
    Apply(ApplyArguments),
    /// Delete a task
    #[command(name = "rm")]
    Delete {
        task: String,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Show each script's health, lag and last error. Fails if a task is stalled, failing or stopped
    Status { task: Option<String> },
    /// Enable a task
    Enable { task: String },
    /// Disable a task
    Disable { task: String },
    /// Start from the beginning of the input again
    Reset {
        task: String,
        /// Only this script
        #[arg(long)]
        script: Option<String>,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Resend the current version of some documents, without moving the task's position
    Backfill {
        task: String,
        #[command(flatten)]
        arguments: BackfillArguments,
    },
    /// Print the kafka-acls commands that grant what a task needs
    Acls {
        task: String,
        /// The principal that the task authenticates as, such as User:docflume
        #[arg(long)]
        principal: String,
        /// The properties file with which your kafka-acls connects
        #[arg(long, value_name = "FILE")]
        command_config: Option<String>,
        /// Cover all of this database's transactional IDs with one prefix
        #[arg(long = "prefixed")]
        is_prefixed: bool,
    },
    /// Check a task's connection, topics and grants, without interrupting it
    Test { task: String },
    /// Show what a definition's script would do with one document or record, and change nothing
    #[command(name = "try")]
    DryRun(DryRunArguments),
}

impl TaskCommand {
    pub fn run(self, database: &Database, output: Output) -> Result<()> {
        match self {
            Self::List => output.print_value(database.list_task_statuses()?.as_slice(), format_task_list),
            Self::Get { task, with_revision } => {
                let mut definition = find_task(database, &task)?;
                if !with_revision {
                    definition.set_revision(None);
                }
                print_line(&serde_json::to_string_pretty(&definition)?)
            }
            Self::Create { file } => {
                let saved_task = database.add_task(read_task_file(&file)?.definition)?;
                output.print_value(&saved_task, |saved_task| format_saved_task("Added", saved_task))
            }
            Self::Apply(arguments) => arguments.run(database, output),
            Self::Delete { task, confirmation } => {
                let task_id = find_task_id(database, &task)?;
                confirmation.confirm_change(database, &TaskChange::Delete { task_id })?;
                database.delete_task(task_id)?;
                output.print_message(&format!("Deleted '{task}'."))
            }
            Self::Status { task: Some(task) } => {
                let status = database.task_status(find_task_id(database, &task)?)?;
                output.print_value(&status, format_task_status)?;
                check_health(&[status])
            }
            Self::Status { task: None } => {
                let statuses = database.list_task_statuses()?;
                output.print_value(statuses.as_slice(), format_task_statuses)?;
                check_health(&statuses)
            }
            Self::Enable { task } => {
                database.set_task_enabled(find_task_id(database, &task)?, true)?;
                output.print_message(&format!("Enabled '{task}'."))
            }
            Self::Disable { task } => {
                database.set_task_enabled(find_task_id(database, &task)?, false)?;
                output.print_message(&format!("Disabled '{task}'."))
            }
            Self::Reset {
                task,
                script,
                confirmation,
            } => {
                let task_id = find_task_id(database, &task)?;
                let change = TaskChange::Reset {
                    task_id,
                    script: script.clone(),
                };
                confirmation.confirm_change(database, &change)?;
                database.reset_task(task_id, script.as_deref())?;
                let name = script.unwrap_or(task);
                output.print_message(&format!("Reset '{name}': it starts from the beginning again."))
            }
            Self::Backfill { task, arguments } => arguments.run(database, find_task_id(database, &task)?, output),
            Self::Acls {
                task,
                principal,
                command_config,
                is_prefixed,
            } => {
                let request = AclsRequest {
                    principal,
                    command_config,
                };
                let acls = database.get_task_acls(find_task_id(database, &task)?, &request)?;
                output.print_value(&acls, |acls| format_acls(acls, is_prefixed))
            }
            Self::Test { task } => {
                let test = database.test_task(find_task_id(database, &task)?)?;
                output.print_value(&test, format_task_test)?;
                ensure!(test.success, "the test of the task '{task}' failed");
                Ok(())
            }
            Self::DryRun(arguments) => arguments.run(database, output),
        }
    }
}

pub fn find_task_id(database: &Database, name_or_id: &str) -> Result<u64> {
    Ok(find_task(database, name_or_id)?.get_id())
}

/// A match by name takes precedence over a match by id.
fn find_task(database: &Database, name_or_id: &str) -> Result<Task> {
    let tasks = database.list_tasks()?;
    let name_match = tasks.iter().find(|task| is_same_name(task.get_name(), name_or_id));
    let id_match = tasks.iter().find(|task| task.get_id().to_string() == name_or_id);
    name_match
        .or(id_match)
        .cloned()
        .with_context(|| format!("there is no task '{name_or_id}': 'docflume task list' shows the tasks"))
}

fn check_health(tasks: &[TaskStatus]) -> Result<()> {
    let descriptions: Vec<_> = tasks
        .iter()
        .filter(|task| task.health >= Health::Stalled)
        .map(|task| format!("'{}' is {:?}", task.name, task.health))
        .collect();
    ensure!(descriptions.is_empty(), "{}", descriptions.join(", "));
    Ok(())
}
