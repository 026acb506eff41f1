//! `docflume doc`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use docflume_client::{Database, Operation};
use docflume_common::Precondition;

use crate::input::read_text;
use crate::output::{Output, print_line};

#[derive(Subcommand)]
pub enum DocumentCommand {
    /// Store a JSON object. Its '@metadata.@collection' names its collection
    Put {
        id: String,
        /// A file, '-' for standard input, or the JSON itself
        #[arg(default_value = "-")]
        document: String,
        /// The document's expected change vector, or '' if the document must not exist
        #[arg(long, value_name = "CHANGE_VECTOR")]
        if_match: Option<String>,
    },
    /// Print a document
    Get { id: String },
    /// Delete a document
    Delete {
        id: String,
        /// The document's expected change vector
        #[arg(long, value_name = "CHANGE_VECTOR")]
        if_match: Option<String>,
    },
}

impl DocumentCommand {
    pub fn run(self, database: &Database, output: Output) -> Result<()> {
        match self {
            Self::Put { id, document, if_match } => {
                let json = read_document(document)?;
                let precondition = Precondition::from_wire_format(if_match.as_deref());
                let results = database.write(&[Operation::put(id, &json)?.with_precondition(precondition)])?;
                let result = results
                    .first()
                    .context("the server's reply has no result for the put")?;
                output.print_value(result, |result| {
                    format!("Stored {} as {}", result.id, result.change_vector)
                })
            }
            Self::Get { id } => {
                let document = database.get(&id)?.with_context(|| describe_missing_document(&id))?;
                print_line(&document.json)
            }
            Self::Delete { id, if_match } => {
                let precondition = Precondition::from_wire_format(if_match.as_deref());
                let results = database.write(&[Operation::delete(&id).with_precondition(precondition)])?;
                ensure!(!results.is_empty(), describe_missing_document(&id));
                output.print_message(&format!("Deleted {id}"))
            }
        }
    }
}

fn read_document(json_or_path: String) -> Result<String> {
    if json_or_path.trim_start().starts_with('{') {
        return Ok(json_or_path);
    }
    read_text(Path::new(&json_or_path))
}

fn describe_missing_document(id: &str) -> String {
    format!("there is no document '{id}'")
}
