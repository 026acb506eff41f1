//! Validates a new or changed task, and applies it to the definitions in memory.

use docflume_api::{Diagnostic, SavedTask, Task};
use docflume_connector::{Endpoint, check_name};
use docflume_script::Script;

use crate::definitions::{Definitions, ScriptIdentity, StoredTask};
use crate::error::{Error, Result};
use crate::location_conflicts::check_location_conflicts;
use crate::planner::Planner;
use crate::validation::{check_revision, validate_task};

/// After an error, `definitions` may be partly changed, and must be dropped.
pub struct TaskEditor<'a> {
    pub definitions: &'a mut Definitions,
    pub planner: Planner<'a>,
}

impl TaskEditor<'_> {
    /// Adds `task`, or replaces the task `replaced_id` with it. A script keeps its identity if it keeps its name.
    pub fn save_task(&mut self, replaced_id: Option<u64>, mut task: Task) -> Result<SavedTask> {
        let previous = replaced_id.map(|id| self.definitions.remove_task(id)).transpose()?;
        if let Some(previous) = &previous {
            check_replacement(previous, &task)?;
        }
        task.set_revision(None);
        for (connection_type, name) in task.list_connections() {
            self.definitions.resolve_connection(connection_type, name)?;
        }
        self.assign_name(&mut task, previous.as_ref())?;
        validate_task(self.planner.registry, &mut task)?;
        if let Some(previous) = &previous {
            self.planner
                .registry
                .get_connector(task.get_type())?
                .inherit_settings(&mut task, &previous.definition);
        }
        check_location_conflicts(self.definitions, self.planner, &task)?;
        task.set_id(replaced_id.unwrap_or_else(|| self.definitions.assign_id()));

        let stored_task = StoredTask {
            scripts: self.assign_identities(&task, previous.as_ref())?,
            definition: task,
            revision: self.definitions.revision,
            request_id: previous.and_then(|previous| previous.request_id),
        };
        let saved_task = stored_task.to_saved_task(self.definitions.revision);
        self.definitions.insert_task(stored_task);
        Ok(saved_task)
    }

    /// Adds `task`, unless an earlier attempt of the same request has added it.
    pub fn add_task_once(&mut self, task: Task, request_id: Option<&str>) -> Result<SavedTask> {
        if let Some(added_task) = self.find_added_task(task.clone(), request_id)? {
            return Ok(added_task.to_saved_task(self.definitions.revision));
        }
        let saved_task = self.save_task(None, task)?;
        self.definitions.get_task_mut(saved_task.task_id)?.request_id = request_id.map(String::from);
        Ok(saved_task)
    }

    /// Returns the task with `request_id`. Without an id, returns an identical task that has a default name; a repeated
    /// request for a named task needs no such search, because the duplicate name is rejected.
    fn find_added_task(&self, mut task: Task, request_id: Option<&str>) -> Result<Option<&StoredTask>> {
        validate_task(self.planner.registry, &mut task)?;
        let mut stored_tasks = self.definitions.tasks.iter();
        let Some(request_id) = request_id else {
            return Ok(stored_tasks.find(|stored| is_unnamed(&task) && is_result_of_adding(&stored.definition, &task)));
        };
        match stored_tasks.find(|stored| stored.request_id.as_deref() == Some(request_id)) {
            Some(StoredTask { definition, .. }) if !is_result_of_adding(definition, &task) => {
                Err(Error::Conflict(format!(
                    "this request has already added the task '{}' (id {}), which has another definition",
                    definition.get_name(),
                    definition.get_id()
                )))
            }
            added_task => Ok(added_task),
        }
    }

    /// Names `task` if it is unnamed, and checks that its name is valid and unique.
    fn assign_name(&self, task: &mut Task, previous: Option<&StoredTask>) -> Result<()> {
        if is_unnamed(task) {
            let name = match previous {
                Some(previous) => previous.definition.get_name().into(),
                None => self.generate_unused_name(&task.build_default_name()),
            };
            task.set_name(name);
        }
        let name = task.get_name();
        check_name("a task", name).map_err(|diagnostic| diagnostic.with_setting("Name"))?;
        if self.definitions.find_task_by_name(name).is_some() {
            let diagnostic = Diagnostic::new_invalid(format!("there is already a task named '{name}'"));
            return Err(diagnostic.with_setting("Name").into());
        }
        Ok(())
    }

    fn generate_unused_name(&self, default_name: &str) -> String {
        let mut name = default_name.to_owned();
        let mut number = 1;
        while self.definitions.find_task_by_name(&name).is_some() {
            number += 1;
            name = format!("{default_name} #{number}");
        }
        name
    }

    /// Compiles each script of `task`, and returns its identity.
    fn assign_identities(&mut self, task: &Task, previous: Option<&StoredTask>) -> Result<Vec<ScriptIdentity>> {
        let mut identities = Vec::new();
        for config in self.planner.plan_scripts(task) {
            let plan = &config.context.plan;
            let document_script = config.compile_script()?.filter(|_| plan.input == Endpoint::Documents);
            let mut identity = if let Some(previous) = previous
                && let Some(index) = previous.find_script_index(&plan.name)
            {
                previous.scripts[index].clone()
            } else {
                self.definitions.create_identity(task.get_name(), &plan.name)
            };
            identity.reads_deletions = document_script.as_ref().is_some_and(Script::handles_deletes);
            identity.reads_previous = document_script.as_ref().is_some_and(Script::reads_previous);
            identities.push(identity);
        }
        Ok(identities)
    }
}

pub fn is_unnamed(task: &Task) -> bool {
    task.get_name().trim().is_empty()
}

fn check_replacement(previous: &StoredTask, task: &Task) -> Result<()> {
    let subject = format!("the task '{}'", previous.definition.get_name());
    check_revision(&subject, task.get_revision(), Some(previous.revision))?;
    let previous_type = previous.definition.get_type();
    if task.get_type() != previous_type {
        let message = format!("the task is of the type {previous_type:?}, which cannot change: delete it first");
        return Err(Error::new_invalid(message));
    }
    Ok(())
}

/// Whether `stored` equals `requested`, except for the settings that adding a task fills in.
fn is_result_of_adding(stored: &Task, requested: &Task) -> bool {
    let mut expected = requested.clone();
    expected.set_id(stored.get_id());
    expected.set_revision(None);
    if is_unnamed(requested) && stored.get_name().starts_with(&requested.build_default_name()) {
        expected.set_name(stored.get_name().into());
    }
    expected == *stored
}
