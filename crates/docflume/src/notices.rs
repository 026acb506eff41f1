//! The sentences that describe the effects of a change to a task.

use docflume_api::ScriptChange;

pub fn describe_effects(script: &ScriptChange) -> Vec<String> {
    let effects = [
        (script.resent_documents, "will resend", "document", "documents"),
        (
            script.backfilled_documents,
            "will send",
            "existing document",
            "existing documents",
        ),
        (
            script.skipped_documents,
            "will skip",
            "existing document",
            "existing documents",
        ),
        (
            script.discarded_changes,
            "will never send",
            "pending change",
            "pending changes",
        ),
        (
            script.discarded_parked,
            "will discard",
            "parked entry",
            "parked entries",
        ),
    ];
    let name = &script.name;
    let mut sentences = Vec::new();
    for (count, verb, singular, plural) in effects {
        if count > 0 {
            sentences.push(format!(
                "The script '{name}' {verb} {}.",
                format_count(count, singular, plural)
            ));
        }
    }
    for input in &script.restarted_inputs {
        sentences.push(format!(
            "The script '{name}' will read {input} from its start position."
        ));
    }
    sentences
}

pub fn describe_merge(script_name: &str) -> String {
    format!(
        "With LatestState, the script '{script_name}' merges the pending versions of each document into the latest one."
    )
}

/// Returns `None` if `pending_count` is 0.
pub fn describe_kept_changes(script_name: &str, pending_count: u64) -> Option<String> {
    let changes = format_count(pending_count, "pending change", "pending changes");
    (pending_count > 0).then(|| format!("The reset keeps {changes} of the script '{script_name}'."))
}

pub fn describe_deletes(deleted_count: u64, cancelled_count: u64) -> Vec<String> {
    let mut sentences = Vec::new();
    if deleted_count > 0 {
        let documents = format_count(deleted_count, "document", "documents");
        sentences.push(format!(
            "Delete-after-push will delete {documents} that another script has published."
        ));
    }
    if cancelled_count > 0 {
        let documents = format_count(cancelled_count, "published document", "published documents");
        sentences.push(format!(
            "{documents} will stay in the database instead of being deleted after push."
        ));
    }
    sentences
}

pub fn format_count(count: u64, singular: &str, plural: &str) -> String {
    format!("{count} {}", if count == 1 { singular } else { plural })
}
