//! Adds, changes, lists and deletes tasks.

use docflume_api::{SavedTask, Task};
use docflume_connector::{ConnectorContext, ConnectorError};

use crate::database::Database;
use crate::definitions::{Definitions, StoredTask};
use crate::error::{Error, Result};
use crate::task_editor::TaskEditor;
use crate::thread::run_on_new_thread;

impl Database {
    /// Saves a task, and starts it. Repeating the call adds no second task: a repeated name is rejected, and an
    /// unnamed task is recognized by its definition.
    pub fn add_task(&self, task: impl Into<Task>) -> Result<SavedTask> {
        self.add_task_once(task, None)
    }

    /// Like [`Database::add_task`], but a call with the `request_id` of an earlier call returns the task of that call.
    pub fn add_task_once(&self, task: impl Into<Task>, request_id: Option<&str>) -> Result<SavedTask> {
        let task = task.into();
        self.check_and_save(|definitions| {
            TaskEditor {
                definitions,
                planner: self.get_planner(),
            }
            .add_task_once(task.clone(), request_id)
        })
    }

    /// Replaces the task `id`. A script that keeps its name keeps its transactional ID and, unless it is in
    /// `reset_scripts`, its position. Fails with [`Error::Conflict`] if `task` has a revision other than the current
    /// one.
    pub fn update_task(&self, id: u64, task: impl Into<Task>, reset_scripts: &[&str]) -> Result<SavedTask> {
        let task = task.into();
        self.check_and_save(|definitions| self.apply_save(definitions, Some(id), task.clone(), reset_scripts))
    }

    pub fn set_task_enabled(&self, id: u64, is_enabled: bool) -> Result<()> {
        self.change_definitions(|definitions| {
            let revision = definitions.revision;
            let task = definitions.get_task_mut(id)?;
            task.definition.set_disabled(!is_enabled);
            task.revision = revision;
            Ok(())
        })
    }

    /// Restarts the script `script_name`, or all scripts of the task, from the beginning of the input. Pending versions
    /// of documents are still sent.
    pub fn reset_task(&self, id: u64, script_name: Option<&str>) -> Result<()> {
        self.change_definitions(|definitions| definitions.get_task_mut(id)?.reset_scripts(script_name))
    }

    pub fn delete_task(&self, id: u64) -> Result<()> {
        self.change_definitions(|definitions| definitions.remove_task(id))?;
        Ok(())
    }

    pub fn list_tasks(&self) -> Result<Vec<Task>> {
        Ok(self
            .load_definitions()?
            .tasks
            .iter()
            .map(StoredTask::to_definition)
            .collect())
    }

    pub fn get_task(&self, id: u64) -> Result<Task> {
        Ok(self.load_definitions()?.get_task(id)?.to_definition())
    }

    pub fn get_task_by_name(&self, name: &str) -> Result<Task> {
        let task = self
            .load_definitions()?
            .find_task_by_name(name)
            .map(StoredTask::to_definition);
        task.ok_or_else(|| Error::NotFound(format!("there is no task named '{name}'")))
    }

    /// Returns the number of changes to tasks and connection strings so far.
    pub fn get_revision(&self) -> Result<u64> {
        Ok(self.load_definitions()?.revision)
    }

    /// Runs `save` on a copy of the definitions first, so that the connector's check, which may wait for the network,
    /// does not block other changes.
    fn check_and_save(&self, save: impl Fn(&mut Definitions) -> Result<SavedTask>) -> Result<SavedTask> {
        let mut trial_definitions = self.load_definitions()?;
        let task_id = save(&mut trial_definitions)?.task_id;
        let trial_task = trial_definitions.get_task(task_id)?;
        for config in self.get_planner().plan_task(&trial_definitions, trial_task)? {
            if let Err(ConnectorError::Fatal(diagnostic)) = self.check_access(&config.resolve_context(None)) {
                return Err(diagnostic.into());
            }
        }
        self.change_definitions(save)
    }

    pub(crate) fn apply_save(
        &self,
        definitions: &mut Definitions,
        replaced_id: Option<u64>,
        task: Task,
        reset_scripts: &[&str],
    ) -> Result<SavedTask> {
        let previous_task = replaced_id.map(|id| definitions.get_task(id).cloned()).transpose()?;
        let saved_task = TaskEditor {
            definitions,
            planner: self.get_planner(),
        }
        .save_task(replaced_id, task)?;
        let next_task = definitions.get_task_mut(saved_task.task_id)?;
        if let Some(previous_task) = previous_task {
            self.check_no_record_is_dropped(&previous_task, next_task)?;
        }
        for script_name in reset_scripts {
            next_task.reset_scripts(Some(script_name))?;
        }
        Ok(saved_task)
    }

    /// A dead letter may hold the last copy of its record, and would be removed with a renamed or removed script.
    fn check_no_record_is_dropped(&self, previous_task: &StoredTask, next_task: &StoredTask) -> Result<()> {
        for (name, script) in previous_task.list_scripts() {
            let is_kept = next_task.scripts.iter().any(|next| next.cursor_id == script.cursor_id);
            if !is_kept
                && self
                    .store
                    .take_snapshot()?
                    .get_record_dead_letter_count(script.cursor_id)?
                    > 0
            {
                return Err(Error::new_invalid(format!(
                    "the script '{name}' has parked records: retry or dismiss them before you rename or remove it"
                )));
            }
        }
        Ok(())
    }

    /// Checks the codec and the service of `context`, as [`docflume_connector::Connector::check_access`] describes.
    pub(crate) fn check_access(&self, context: &ConnectorContext) -> Result<Option<String>, ConnectorError> {
        run_on_new_thread(|| {
            self.registry.open_codec(context).map_err(ConnectorError::Fatal)?;
            let connector = self
                .registry
                .get_connector(context.task_type)
                .map_err(ConnectorError::Fatal)?;
            connector.check_access(context)
        })
    }
}
