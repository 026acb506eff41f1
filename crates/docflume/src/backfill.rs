//! Resends a selection of existing documents, without moving a script's position.

use docflume_api::{BackfillRequest, BackfillResult, Diagnostic, ScriptBackfill};
use docflume_connector::Endpoint;
use docflume_pipeline::PipelineConfig;
use docflume_store::BackfillFilter;

use crate::database::Database;
use crate::error::{Error, Result};
use crate::warnings::{has_match, suggest_name};

impl Database {
    /// Queues the current version of each selected document to run through the scripts of the task `task_id` again.
    /// The queue is durable, and live changes go before it.
    pub fn backfill_task(&self, task_id: u64, request: &BackfillRequest) -> Result<BackfillResult> {
        check_time_range(request)?;
        self.store.finish_cleanup()?;
        let configs = self.select_backfill_scripts(task_id, request)?;
        if let Some(name) = &request.collection {
            self.check_collection_exists(name)?;
        }
        let filter = BackfillFilter {
            collection: request.collection.clone(),
            id_prefix: request.id_prefix.clone(),
            modified_from: request.from,
            modified_before: request.to,
        };
        let mut result = BackfillResult::default();
        for config in configs {
            let cursor_id = config.cursor_id;
            let keys = self.store.take_snapshot()?.select_backfill(cursor_id, &filter)?;
            let document_count = if request.dry_run || keys.is_empty() {
                keys.len()
            } else {
                // A running reader may already be past some of `keys`.
                self.run_with_job_paused(cursor_id, || self.store.queue_backfill(cursor_id, &keys))?
            };
            result.count += document_count as u64;
            result.scripts.push(ScriptBackfill {
                deletes_after_push: config.context.plan.deletes_after_push(),
                name: config.context.plan.name,
                count: document_count as u64,
            });
        }
        Ok(result)
    }

    /// Fails if `request` selects no script that reads documents.
    fn select_backfill_scripts(&self, task_id: u64, request: &BackfillRequest) -> Result<Vec<PipelineConfig>> {
        let definitions = self.load_definitions()?;
        let task = definitions.get_task(task_id)?;
        let task_name = task.definition.get_name();
        let script_indexes = task.select_scripts(request.script.as_deref())?;
        let mut configs = self.get_planner().plan_task(&definitions, task)?[script_indexes].to_vec();
        if configs
            .iter()
            .any(|config| config.context.plan.input != Endpoint::Documents)
        {
            return Err(Error::new_invalid(format!(
                "the task '{task_name}' reads no documents, so it has none to backfill; a reset reads its input again"
            )));
        }
        let Some(collection) = &request.collection else {
            return Ok(configs);
        };
        configs.retain(|config| config.to_subscription().scope.includes(collection));
        if configs.is_empty() {
            let message = match &request.script {
                Some(script_name) => format!("the script '{script_name}' does not read the collection '{collection}'"),
                None => format!("no script of the task '{task_name}' reads the collection '{collection}'"),
            };
            return Err(Diagnostic::new_invalid(message).with_setting("Collection").into());
        }
        Ok(configs)
    }

    fn check_collection_exists(&self, name: &str) -> Result<()> {
        let collections = self.store.take_snapshot()?.list_collections()?;
        let existing_names: Vec<String> = collections.into_iter().map(|collection| collection.name).collect();
        if has_match(name, &existing_names) {
            return Ok(());
        }
        let message = format!(
            "the collection '{name}' does not exist{}",
            suggest_name(name, &existing_names)
        );
        Err(Diagnostic::new_invalid(message).with_setting("Collection").into())
    }
}

fn check_time_range(request: &BackfillRequest) -> Result<(), Diagnostic> {
    if let (Some(from), Some(to)) = (request.from, request.to)
        && from >= to
    {
        let message = format!("the time range is empty: 'From' ({from}) must be earlier than 'To' ({to})");
        return Err(Diagnostic::new_invalid(message).with_setting("From"));
    }
    Ok(())
}
