//! `docflume task backfill`, which resends a selection of existing documents.

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::Args;
use docflume_api::{BackfillRequest, BackfillResult};
use docflume_client::Database;

use super::confirmation::Confirmation;
use crate::output::Output;
use crate::time_bound::{parse_range_end, parse_range_start};

const EMPTY_SELECTION_MESSAGE: &str = "No document matches, apart from any that are already pending or parked.";

#[derive(Args)]
pub struct BackfillArguments {
    /// Only this script
    #[arg(long)]
    script: Option<String>,
    /// Only the documents of this collection
    #[arg(long)]
    collection: Option<String>,
    /// Only the documents whose ids start with this text
    #[arg(long, value_name = "PREFIX")]
    id_prefix: Option<String>,
    /// Only the documents last modified at or after this time, such as '2027-01-31 14:30'. UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = parse_range_start)]
    from: Option<DateTime<Utc>>,
    /// Only the documents last modified before this time. A date without a time includes that day
    #[arg(long, value_name = "TIME", value_parser = parse_range_end)]
    to: Option<DateTime<Utc>>,
    /// Count the documents, and resend nothing
    #[arg(long = "dry-run")]
    is_dry_run: bool,
    #[command(flatten)]
    confirmation: Confirmation,
}

impl BackfillArguments {
    pub fn run(self, database: &Database, task_id: u64, output: Output) -> Result<()> {
        let mut request = BackfillRequest {
            script: self.script,
            collection: self.collection,
            id_prefix: self.id_prefix,
            from: self.from,
            to: self.to,
            dry_run: true,
        };
        let preview = database.backfill_task(task_id, &request)?;
        if preview.count == 0 {
            return output.print_value(&preview, |_| EMPTY_SELECTION_MESSAGE.into());
        }
        if self.is_dry_run {
            return output.print_value(&preview, |_| describe_effects(&request, &preview, "would").join("\n"));
        }
        let deletes_documents = preview
            .scripts
            .iter()
            .any(|script| script.count > 0 && script.deletes_after_push);
        self.confirmation
            .confirm_effects(&describe_effects(&request, &preview, "will"), !deletes_documents)?;
        request.dry_run = false;
        let result = database.backfill_task(task_id, &request)?;
        output.print_value(&result, |result| {
            format!("Queued {}.", format_document_count(result.count))
        })
    }
}

/// Returns one sentence for each script that resends a document. It shows the time range as it was interpreted.
fn describe_effects(request: &BackfillRequest, preview: &BackfillResult, modal_verb: &str) -> Vec<String> {
    let time_range = match (request.from, request.to) {
        (Some(from), Some(to)) => format!(" last modified from {from} and before {to}"),
        (Some(from), None) => format!(" last modified since {from}"),
        (None, Some(to)) => format!(" last modified before {to}"),
        (None, None) => String::new(),
    };
    let scripts = preview.scripts.iter().filter(|script| script.count > 0);
    let sentences = scripts.map(|script| {
        let documents = format_document_count(script.count);
        let deletion = if script.deletes_after_push {
            ", and delete those that it publishes to a topic with delete-after-push"
        } else {
            ""
        };
        format!(
            "The script '{}' {modal_verb} resend {documents}{time_range}{deletion}.",
            script.name
        )
    });
    sentences.collect()
}

fn format_document_count(count: u64) -> String {
    format!("{count} {}", if count == 1 { "document" } else { "documents" })
}
