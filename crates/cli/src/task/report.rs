//! Formats tasks, their status, their ACLs and their test results as text.

use docflume_api::{
    Acls, GrantCheck, Guarantee, Health, Retention, SavedTask, ScriptId, ScriptStatus, TaskStatus, TaskTest, TaskType,
};

use crate::byte_size::format_size;
use crate::connection::format_connection_test;
use crate::output::format_table;

const TIME_FORMAT: &str = "%F %T UTC";
const STATUS_LABEL_WIDTH: usize = 17;
/// The status has a warning once the retained versions reach this percentage of their limit.
const RETENTION_WARNING_PERCENT: f64 = 50.0;

pub fn format_task_list(tasks: &[TaskStatus]) -> String {
    format_table(
        ["ID", "NAME", "TYPE", "HEALTH", "CONNECTION", "PENDING", "PARKED"],
        tasks.iter().map(build_task_row),
    )
}

fn build_task_row(task: &TaskStatus) -> [String; 7] {
    let pending_count: u64 = task.scripts.iter().map(|script| script.pending).sum();
    let dead_letter_count: u64 = task.scripts.iter().map(|script| script.parked).sum();
    [
        task.task_id.to_string(),
        task.name.clone(),
        format!("{:?}", task.task_type),
        format!("{:?}", task.health),
        task.connection_string_name.clone(),
        pending_count.to_string(),
        dead_letter_count.to_string(),
    ]
}

pub fn format_saved_task(verb: &str, task: &SavedTask) -> String {
    let id_label = task.scripts.first().map(get_kafka_id_label).unwrap_or_default();
    let rows = task
        .scripts
        .iter()
        .map(|script| [script.name.clone(), get_kafka_id(script).into()]);
    let id_table = format_table(["SCRIPT", &id_label.to_uppercase()], rows);
    let SavedTask { name, task_id, .. } = task;
    let mut lines = vec![format!("{verb} '{name}' (id {task_id})."), id_table];
    lines.push(format!(
        "For Kafka's ACLs: docflume task acls {task_id} --principal User:NAME"
    ));
    lines.extend(format_warnings(&task.warnings));
    lines.join("\n")
}

fn format_warnings(warnings: &[String]) -> impl Iterator<Item = String> {
    warnings.iter().map(|warning| format!("warning: {warning}"))
}

/// Returns the consumer group of a script that reads from Kafka, and otherwise its transactional ID.
fn get_kafka_id(script: &ScriptId) -> &str {
    script.consumer_group.as_deref().unwrap_or(&script.transactional_id)
}

fn get_kafka_id_label(script: &ScriptId) -> &'static str {
    if script.consumer_group.is_some() {
        "Consumer group"
    } else {
        "Transactional ID"
    }
}

pub fn format_task_statuses(tasks: &[TaskStatus]) -> String {
    let sections: Vec<_> = tasks.iter().map(format_task_status).collect();
    sections.join("\n\n")
}

pub fn format_task_status(task: &TaskStatus) -> String {
    let retention = (task.task_type == TaskType::QueueEtl).then_some(task.retention);
    let scripts: Vec<_> = task
        .scripts
        .iter()
        .map(|script| format_script_status(script, retention))
        .collect();
    format!(
        "{} (id {}, revision {}): {:?}\n{}",
        task.name,
        task.task_id,
        task.revision,
        task.health,
        scripts.join("\n")
    )
}

/// `retention` is `None` for a script that reads no documents.
fn format_script_status(script: &ScriptStatus, retention: Option<Retention>) -> String {
    let mut lines = vec![format!("  {}: {:?}", script.name, script.health)];
    let mut add_line = |label: &str, value: &str| lines.push(format!("    {label:<STATUS_LABEL_WIDTH$} {value}"));
    match &script.consumer_group {
        Some(consumer_group) => add_line("consumer group", consumer_group),
        None => add_line("transactional ID", &script.transactional_id),
    }
    let guarantee = match script.guarantee {
        Guarantee::ExactlyOnce => "exactly once",
        Guarantee::AtLeastOnce => "at least once",
    };
    add_line(
        "delivery",
        &append_reason(guarantee, script.guarantee_reason.as_deref()),
    );
    let backlog = match script.oldest_pending_seconds {
        Some(age_seconds) => format!("{}, the oldest for {age_seconds:.1} s", script.pending),
        None => script.pending.to_string(),
    };
    add_line("pending", &backlog);
    if let Some(retention) = retention {
        add_line("retained", &format_retention(script.retained_bytes, retention));
    }
    add_line("parked", &script.parked.to_string());
    let throughput = format!(
        "{} messages, from {} inputs/s",
        script.messages_published, script.documents_per_second
    );
    add_line("delivered", &throughput);
    if let Some(tier) = script.tier {
        add_line(
            "tier",
            &append_reason(&format!("{tier:?}"), script.tier_reason.as_deref()),
        );
    }
    if let Some(error) = &script.last_error {
        let label = if script.health >= Health::Failing {
            "error"
        } else {
            "past error"
        };
        add_line(label, &format!("{} ({})", error.message, error.at.format(TIME_FORMAT)));
    }
    if let Some(retry_time) = script.next_retry_at {
        add_line("next retry", &retry_time.format(TIME_FORMAT).to_string());
    }
    lines.join("\n")
}

fn format_retention(script_bytes: u64, retention: Retention) -> String {
    let percent = 100.0 * retention.retained_bytes as f64 / retention.max_retained_bytes as f64;
    let mut text = format!(
        "{}; the database retains {} of at most {}",
        format_size(script_bytes),
        format_size(retention.retained_bytes),
        format_size(retention.max_retained_bytes)
    );
    if script_bytes > 0 && percent >= RETENTION_WARNING_PERCENT {
        text += &format!(" (warning: {percent:.0}%; past the limit, the oldest versions are skipped)");
    }
    text
}

fn append_reason(text: &str, reason: Option<&str>) -> String {
    match reason {
        Some(reason) => format!("{text}: {reason}"),
        None => text.into(),
    }
}

/// Every line that is not a command is a comment, so that the output can be pasted into a shell.
pub fn format_acls(acls: &Acls, is_prefixed: bool) -> String {
    let mut comments = Vec::new();
    for script in &acls.scripts {
        let label = get_kafka_id_label(script);
        comments.push(format!("{label} of '{}': {}", script.name, get_kafka_id(script)));
    }
    comments.extend_from_slice(&acls.notes);
    if !is_prefixed {
        comments.push(format!(
            "With --prefixed, one grant covers every ID that starts with {}",
            acls.prefix
        ));
    }
    let commands = if is_prefixed {
        &acls.prefixed_commands
    } else {
        &acls.commands
    };
    let mut lines: Vec<_> = comments
        .iter()
        .map(|comment| format!("# {}", comment.replace('\n', " ")))
        .collect();
    lines.extend_from_slice(commands);
    lines.join("\n")
}

pub fn format_task_test(test: &TaskTest) -> String {
    let mut sections = vec![format_connection_test(&test.connection)];
    if !test.grants.is_empty() {
        sections.push(format_table(
            ["OPERATION", "RESOURCE", "RESULT"],
            test.grants.iter().map(build_grant_row),
        ));
    }
    sections.extend_from_slice(&test.problems);
    sections.extend(format_warnings(&test.warnings));
    sections.join("\n")
}

fn build_grant_row(check: &GrantCheck) -> [String; 3] {
    let grant = &check.grant;
    [
        grant.operation.clone(),
        format!("{} {}", grant.resource_type, grant.resource_name),
        check.problem.as_deref().unwrap_or("granted").into(),
    ]
}
