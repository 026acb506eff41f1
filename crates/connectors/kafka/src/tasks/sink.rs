//! The task type `QueueSink`, which stores Kafka's messages as documents.

use docflume_api::{Diagnostic, SinkScript, SinkTask, Task, TaskType};
use docflume_common::is_same_name;
use docflume_connector::{
    BatchLimits, Connector, Endpoint, ScriptPlan, assign_script_names, check_json_output, check_topic_list,
    downcast_task, downcast_task_mut,
};

/// Lower than the default, because the commit of a batch delays the writes of clients.
const MAX_BATCH_ITEM_COUNT: usize = 8192;

pub struct SinkConnector;

impl Connector for SinkConnector {
    fn get_task_type(&self) -> TaskType {
        TaskType::QueueSink
    }

    fn validate_task(&self, task: &mut Task) -> Result<(), Diagnostic> {
        let task = downcast_task_mut::<SinkTask>(task);
        check_json_output(&task.format)?;
        let script_names = task.scripts.iter_mut().map(|script| &mut script.name);
        assign_script_names("Scripts", script_names.collect())?;
        task.scripts.iter().try_for_each(check_script)
    }

    /// A script without `start_from` keeps the value that was saved under its name, because RavenDB's clients omit that
    /// member when they update a task.
    fn inherit_settings(&self, task: &mut Task, previous_task: &Task) {
        let Task::QueueSink(previous_task) = previous_task else {
            return;
        };
        for script in &mut downcast_task_mut::<SinkTask>(task).scripts {
            if script.start_from.is_none()
                && let Some(previous_script) = find_script(previous_task, &script.name)
            {
                script.start_from.clone_from(&previous_script.start_from);
            }
        }
    }

    fn plan_scripts(&self, task: &Task) -> Vec<ScriptPlan> {
        let task = downcast_task::<SinkTask>(task);
        task.scripts.iter().map(|script| plan_script(task, script)).collect()
    }
}

fn check_script(script: &SinkScript) -> Result<(), Diagnostic> {
    if script.script.trim().is_empty() {
        return Err(Diagnostic::new_invalid(format!("script '{}' is empty", script.name)));
    }
    check_topic_list("Queues", &script.queues).map_err(|error| Diagnostic {
        message: format!("script '{}': {error}", script.name),
        ..error
    })
}

fn find_script<'a>(task: &'a SinkTask, name: &str) -> Option<&'a SinkScript> {
    task.scripts.iter().find(|script| is_same_name(&script.name, name))
}

fn plan_script(task: &SinkTask, script: &SinkScript) -> ScriptPlan {
    ScriptPlan {
        script_source: Some(script.script.clone()),
        is_disabled: script.disabled,
        start_from: script.start_from.clone().unwrap_or_default(),
        topics: script.queues.clone(),
        batch_limits: BatchLimits {
            max_item_count: MAX_BATCH_ITEM_COUNT,
            ..BatchLimits::default()
        },
        ..ScriptPlan::new(&script.name, Endpoint::Kafka, Endpoint::Documents, &task.format)
    }
}
