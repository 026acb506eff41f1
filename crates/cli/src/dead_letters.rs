//! `docflume parked`, which manages a task's dead letters.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use docflume_api::{ParkedDocument, ParkedSelection};
use docflume_client::Database;
use serde_json::json;

use crate::output::{Output, format_table, print_notices};
use crate::task::find_task_id;

#[derive(Subcommand)]
pub enum DeadLetterCommand {
    /// List a task's parked documents and records
    List {
        task: String,
        /// Only this script's entries
        #[arg(long)]
        script: Option<String>,
        /// The number of entries to skip
        #[arg(long = "start", value_name = "START", default_value_t = 0)]
        start_index: usize,
        /// The maximum number of entries to list
        #[arg(long = "count", value_name = "COUNT", default_value_t = 100)]
        max_count: usize,
    },
    /// Run parked documents through their script again
    Retry {
        #[command(flatten)]
        arguments: SelectionArguments,
        /// With --all, also retry a version although a later change of its document has been published
        #[arg(long = "include-superseded")]
        includes_superseded: bool,
    },
    /// Remove entries without publishing them. Documents stay, but records and superseded versions are lost
    #[command(name = "dismiss")]
    Discard(SelectionArguments),
}

#[derive(Args)]
pub struct SelectionArguments {
    task: String,
    /// The documents' ids. An id selects all of the document's parked versions
    #[arg(required_unless_present = "all")]
    ids: Vec<String>,
    /// Select every entry
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Only the version with this change vector. Repeat the flag for several
    #[arg(long = "change-vector", value_name = "CHANGE_VECTOR")]
    change_vectors: Vec<String>,
    /// Only this script's entries
    #[arg(long)]
    script: Option<String>,
}

impl DeadLetterCommand {
    pub fn run(self, database: &Database, output: Output) -> Result<()> {
        match self {
            Self::List {
                task,
                script,
                start_index,
                max_count,
            } => {
                let task_id = find_task_id(database, &task)?;
                let dead_letters = database.list_dead_letters(task_id, script.as_deref(), start_index, max_count)?;
                output.print_value(dead_letters.as_slice(), format_dead_letters)
            }
            Self::Retry {
                arguments,
                includes_superseded,
            } => {
                let selection = ParkedSelection {
                    include_superseded: includes_superseded,
                    ..arguments.to_selection()
                };
                run_on_selection(database, &arguments.task, &selection, |task_id| {
                    let retry = database.retry_dead_letters(task_id, &selection)?;
                    print_notices(&retry.notices);
                    output.print_value(&retry, |retry| format!("Retrying {}.", retry.count))
                })
            }
            Self::Discard(arguments) => {
                let selection = arguments.to_selection();
                run_on_selection(database, &arguments.task, &selection, |task_id| {
                    let count = database.discard_dead_letters(task_id, &selection)?;
                    output.print_value(&json!({ "Count": count }), |_| format!("Dismissed {count}."))
                })
            }
        }
    }
}

impl SelectionArguments {
    fn to_selection(&self) -> ParkedSelection {
        ParkedSelection {
            script: self.script.clone(),
            document_ids: (!self.all).then(|| self.ids.clone()),
            change_vectors: (!self.change_vectors.is_empty()).then(|| self.change_vectors.clone()),
            ..ParkedSelection::default()
        }
    }
}

/// Calls `operation` with the id of `task`. Fails before it if no id of `selection` is parked, and after it if only
/// some are.
fn run_on_selection(
    database: &Database,
    task: &str,
    selection: &ParkedSelection,
    operation: impl FnOnce(u64) -> Result<()>,
) -> Result<()> {
    let task_id = find_task_id(database, task)?;
    if selection.document_ids.is_none() && selection.change_vectors.is_none() {
        return operation(task_id);
    }
    let matches = database.count_dead_letters(task_id, selection)?;
    let subject = if selection.change_vectors.is_some() {
        "versions"
    } else {
        "ids"
    };
    ensure!(
        matches.count > 0,
        "none of the {subject} is parked: 'docflume parked list' shows the parked entries"
    );
    operation(task_id)?;
    ensure!(
        matches.missing_ids.is_empty(),
        "these ids are not parked: {}",
        matches.missing_ids.join(", ")
    );
    Ok(())
}

fn format_dead_letters(dead_letters: &[ParkedDocument]) -> String {
    let rows = dead_letters.iter().map(|dead_letter| {
        [
            dead_letter.document_id.clone(),
            dead_letter.script.clone(),
            dead_letter.parked_at.format("%F %T").to_string(),
            format_version(dead_letter),
            dead_letter.error.clone(),
        ]
    });
    format_table(["ID", "SCRIPT", "PARKED (UTC)", "VERSION", "ERROR"], rows)
}

/// Returns an empty string for a record and for the gap.
fn format_version(dead_letter: &ParkedDocument) -> String {
    let deletion_note = if dead_letter.deleted { " (deletion)" } else { "" };
    let superseded_note = if dead_letter.superseded { " (superseded)" } else { "" };
    format!("{}{deletion_note}{superseded_note}", dead_letter.change_vector)
}
