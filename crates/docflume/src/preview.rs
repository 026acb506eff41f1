//! Computes what a change to a task would resend, discard and delete, without making the change.

use docflume_api::{ChangePreview, ScriptChange, Task, TaskChange};
use docflume_pipeline::PipelineConfig;
use docflume_store::{ConfigurationEffects, DeadLetterKey, Snapshot};

use crate::database::Database;
use crate::definitions::Definitions;
use crate::error::Result;
use crate::notices::{describe_deletes, describe_effects, describe_kept_changes, describe_merge};
use crate::planner::{build_store_configuration, find_config};

impl Database {
    /// Fails as `change` itself would, except that it does not connect to any service.
    pub fn preview_change(&self, change: &TaskChange) -> Result<ChangePreview> {
        self.store.finish_cleanup()?;
        let snapshot = self.store.take_snapshot()?;
        let mut definitions = Definitions::load(&self.store, &snapshot, self.get_name())?;
        let current_configs = self.get_planner().plan_all_tasks(&definitions)?;
        self.apply_change(&mut definitions, change)?;
        let next_configs = self.get_planner().plan_all_tasks(&definitions)?;
        let configuration = build_store_configuration(&definitions, &current_configs, &next_configs)?;
        let effects = snapshot.preview_configuration(&configuration)?;

        let mut summary = ScriptSummary::default();
        for next in &next_configs {
            summary.add_next_script(&snapshot, &effects, find_config(&current_configs, next), next)?;
        }
        for current in &current_configs {
            if find_config(&next_configs, current).is_none() {
                summary.add_removed_script(&snapshot, &effects, current)?;
            }
        }
        let has_side_effect = summary.has_unrequested_discard || (summary.has_removed_script && summary.has_new_input);
        let is_save = matches!(change, TaskChange::Save { .. });
        let mut notices = summary.notices;
        notices.extend(describe_deletes(
            effects.deleted_document_count,
            effects.cancelled_delete_count,
        ));
        Ok(ChangePreview {
            scripts: summary.scripts,
            deleted_documents: effects.deleted_document_count,
            cancelled_deletes: effects.cancelled_delete_count,
            notices,
            needs_confirmation: effects.deleted_document_count > 0 || (is_save && has_side_effect),
        })
    }

    fn apply_change(&self, definitions: &mut Definitions, change: &TaskChange) -> Result<()> {
        match change {
            TaskChange::Save { task_id, task, reset } => {
                let reset_scripts: Vec<&str> = reset.iter().map(String::as_str).collect();
                self.apply_save(definitions, *task_id, Task::clone(task), &reset_scripts)?;
            }
            TaskChange::Reset { task_id, script } => {
                definitions.get_task_mut(*task_id)?.reset_scripts(script.as_deref())?;
            }
            TaskChange::Delete { task_id } => {
                definitions.remove_task(*task_id)?;
            }
        }
        Ok(())
    }
}

/// The effects of a change on scripts.
#[derive(Default)]
struct ScriptSummary {
    /// Only the affected scripts.
    scripts: Vec<ScriptChange>,
    notices: Vec<String>,
    has_unrequested_discard: bool,
    has_removed_script: bool,
    /// Whether an added script has existing input, which it either sends or skips.
    has_new_input: bool,
}

impl ScriptSummary {
    /// Adds a script that exists after the change. `current` is `None` if the change adds it.
    fn add_next_script(
        &mut self,
        snapshot: &Snapshot,
        effects: &ConfigurationEffects,
        current: Option<&PipelineConfig>,
        next: &PipelineConfig,
    ) -> Result<()> {
        let mut script = build_script_change(next, effects);
        script.restarted_inputs = list_restarted_inputs(snapshot, current, next)?;
        script.skipped_documents = count_skipped_documents(snapshot, current, next)?;
        self.add_script(&script);
        let Some(current) = current else {
            self.has_new_input |=
                script.backfilled_documents + script.skipped_documents > 0 || !script.restarted_inputs.is_empty();
            return Ok(());
        };
        let is_reset = current.context.reset_count != next.context.reset_count;
        let reads_every_version = next.context.plan.reads_every_version;
        let starts_merging = current.context.plan.reads_every_version && !reads_every_version;
        self.has_unrequested_discard |= script.discarded_parked > 0 && !is_reset;
        if starts_merging && script.discarded_changes > 0 {
            self.has_unrequested_discard = true;
            self.notices.push(describe_merge(&script.name));
        }
        if is_reset && reads_every_version {
            let pending_count = snapshot.get_backlog(next.cursor_id)?.pending_count;
            let kept_count = pending_count.saturating_sub(script.discarded_changes);
            self.notices.extend(describe_kept_changes(&script.name, kept_count));
        }
        Ok(())
    }

    fn add_removed_script(
        &mut self,
        snapshot: &Snapshot,
        effects: &ConfigurationEffects,
        removed: &PipelineConfig,
    ) -> Result<()> {
        let mut script = build_script_change(removed, effects);
        let gap = snapshot.get_dead_letter(removed.cursor_id, DeadLetterKey::Gap)?;
        script.discarded_parked += u64::from(gap.is_some());
        self.add_script(&script);
        self.has_unrequested_discard |= script.discarded_parked > 0;
        self.has_removed_script = true;
        Ok(())
    }

    fn add_script(&mut self, script: &ScriptChange) {
        let notices = describe_effects(script);
        if !notices.is_empty() {
            self.notices.extend(notices);
            self.scripts.push(script.clone());
        }
    }
}

/// Counts the existing documents that `next` skips in the collections that are new to it.
fn count_skipped_documents(
    snapshot: &Snapshot,
    current: Option<&PipelineConfig>,
    next: &PipelineConfig,
) -> Result<u64> {
    if !next.context.plan.skips_backfill {
        return Ok(0);
    }
    let current_scope = current.map(|current| current.to_subscription().scope);
    let next_scope = next.to_subscription().scope;
    let is_new =
        |name: &str| next_scope.includes(name) && !current_scope.as_ref().is_some_and(|scope| scope.includes(name));
    let collections = snapshot.list_collections()?;
    let new_collections = collections.iter().filter(|collection| is_new(&collection.name));
    Ok(new_collections.map(|collection| collection.document_count).sum())
}

/// Describes the inputs of `next` in which it has no position.
fn list_restarted_inputs(
    snapshot: &Snapshot,
    current: Option<&PipelineConfig>,
    next: &PipelineConfig,
) -> Result<Vec<String>> {
    let current = current.filter(|current| current.context.reset_count == next.context.reset_count);
    if !next.context.reads_kafka() {
        let next_input = describe_input(next);
        let is_unchanged = current.and_then(describe_input) == next_input;
        return Ok(if is_unchanged {
            Vec::new()
        } else {
            Vec::from_iter(next_input)
        });
    }
    let mut topics = next.resolve_context(None).topics;
    let mut condition = "";
    if let Some(current) = current {
        if current.context.kafka_settings.bootstrap_servers == next.context.kafka_settings.bootstrap_servers {
            // A topic that was removed earlier keeps its positions, in streams named `<topic>/<partition>`.
            let streams = snapshot.list_streams(next.cursor_id, "", usize::MAX)?;
            let has_position = |topic: &str| streams.iter().any(|stream| stream.starts_with(&format!("{topic}/")));
            topics.retain(|topic| !current.context.topics.contains(topic) && !has_position(topic));
        } else {
            condition = ", if the new servers are another cluster,";
        }
    }
    Ok(topics
        .iter()
        .map(|topic| format!("the topic '{topic}'{condition}"))
        .collect())
}

/// Returns `None` for a script that reads documents or Kafka.
fn describe_input(config: &PipelineConfig) -> Option<String> {
    let description = config.context.plan.input_description.as_ref()?;
    Some(match &config.context.service_settings {
        Some(settings) => format!("{description} in {}", settings.address),
        None => description.clone(),
    })
}

fn build_script_change(config: &PipelineConfig, effects: &ConfigurationEffects) -> ScriptChange {
    let cursor_effects = effects.cursors.get(&config.cursor_id).copied().unwrap_or_default();
    ScriptChange {
        name: config.context.plan.name.clone(),
        resent_documents: cursor_effects.resent_document_count,
        backfilled_documents: cursor_effects.backfilled_document_count,
        discarded_changes: cursor_effects.discarded_change_count,
        discarded_parked: cursor_effects.discarded_dead_letter_count,
        ..ScriptChange::default()
    }
}
