//! `docflume task try`, which runs a script on one input without storing or publishing the result.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use docflume_api::{RecordTest, RecordTestResult, ScriptTest, ScriptTestResult, Task, TestedError, TestedQueue};
use docflume_client::Database;
use docflume_common::is_same_name;
use serde_json::value::RawValue;

use super::file::read_task_file;
use crate::input::read_text;
use crate::output::Output;
use crate::tail::format_record;

#[derive(Args)]
pub struct DryRunArguments {
    file: PathBuf,
    /// For a Kafka ETL task, a document's id. For other task types, a record's value
    input: String,
    /// The record's key
    #[arg(long)]
    key: Option<String>,
    /// Run as if the document had been deleted, or the record were a tombstone
    #[arg(long = "deleted")]
    is_deleted: bool,
    /// The document that getPrevious() returns: a JSON object, or a file that contains one
    #[arg(long, value_name = "JSON|FILE")]
    previous: Option<String>,
    /// Required if the definition has more than one script
    #[arg(long)]
    script: Option<String>,
}

impl DryRunArguments {
    pub fn run(self, database: &Database, output: Output) -> Result<()> {
        let mut task = read_task_file(&self.file)?.definition;
        select_script(&mut task, self.script.as_deref())?;
        if let Task::QueueEtl(etl_task) = task {
            let result = database.dry_run_document(ScriptTest {
                document_id: self.input,
                is_delete: self.is_deleted,
                previous: self.previous.as_deref().map(read_previous).transpose()?,
                configuration: etl_task,
            })?;
            output.print_value(&result, format_document_result)?;
            return check_no_errors(&result.transformation_errors);
        }
        ensure!(
            self.previous.is_none(),
            "--previous applies only to a task that reads documents"
        );
        let result = database.dry_run_record(RecordTest {
            configuration: task,
            message: (!self.is_deleted).then_some(self.input),
            key: self.key,
            headers: Default::default(),
        })?;
        output.print_value(&result, format_record_result)?;
        check_no_errors(&result.transformation_errors)
    }
}

fn read_previous(argument: &str) -> Result<Box<RawValue>> {
    let is_inline = argument.trim_start().starts_with('{');
    let json = if is_inline {
        argument.into()
    } else {
        read_text(Path::new(argument))?
    };
    serde_json::from_str(&json).context("--previous is not valid JSON")
}

/// Removes every script but `script_name` from `task`, and fails unless exactly one script remains.
fn select_script(task: &mut Task, script_name: Option<&str>) -> Result<()> {
    let is_selected = |name: &str| script_name.is_none_or(|selected_name| is_same_name(selected_name, name));
    match task {
        Task::QueueEtl(etl_task) => etl_task.transforms.retain(|script| is_selected(&script.name)),
        Task::QueueSink(sink_task) => sink_task.scripts.retain(|script| is_selected(&script.name)),
        _ => {}
    }
    let script_count = task.list_script_names().len();
    ensure!(
        script_count == 1,
        "{script_count} scripts are selected: name one of the definition's scripts with --script"
    );
    Ok(())
}

fn check_no_errors(errors: &[TestedError]) -> Result<()> {
    if let Some(first_error) = errors.first() {
        bail!("{}", first_error.error);
    }
    Ok(())
}

fn format_document_result(result: &ScriptTestResult) -> String {
    format_result(&result.debug_output, format_messages(&result.summary))
}

fn format_record_result(result: &RecordTestResult) -> String {
    let mut effects = Vec::new();
    for put in &result.actions.put_document {
        effects.push(format!("put {}\n{}", put.id, put.data));
    }
    for id in &result.actions.delete_document {
        effects.push(format!("delete {id}"));
    }
    effects.extend(format_messages(&result.summary));
    format_result(&result.debug_output, effects)
}

fn format_messages(queues: &[TestedQueue]) -> Vec<String> {
    let mut records = Vec::new();
    for queue in queues {
        for message in &queue.messages {
            let value = message.body.as_deref();
            records.push(format_record(&queue.queue_name, &message.key, &message.headers, value));
        }
    }
    records
}

fn format_result(debug_output: &[String], effects: Vec<String>) -> String {
    let mut lines: Vec<_> = debug_output.iter().map(|line| format!("output: {line}")).collect();
    if effects.is_empty() {
        lines.push("No message.".into());
    }
    lines.extend(effects);
    lines.join("\n")
}
