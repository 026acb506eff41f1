//! The task type `QueueEtl`, which publishes changed documents.

use docflume_api::{Changes, Diagnostic, EtlStartFrom, EtlTask, Format, Task, TaskType, Transform};
use docflume_connector::{
    CollectionFilter, Connector, Endpoint, ScriptPlan, assign_script_names, build_format_error, check_distinct_names,
    check_topic_setting, downcast_task, downcast_task_mut, is_topic_pattern,
};

pub struct EtlConnector;

impl Connector for EtlConnector {
    fn get_task_type(&self) -> TaskType {
        TaskType::QueueEtl
    }

    fn validate_task(&self, task: &mut Task) -> Result<(), Diagnostic> {
        let task = downcast_task_mut::<EtlTask>(task);
        if task.format.input.is_some_and(|input| input != Format::Json) {
            return Err(build_format_error(
                "Input",
                "documents are JSON, so 'Input' does not apply",
            ));
        }
        let script_names = task.transforms.iter_mut().map(|transform| &mut transform.name);
        assign_script_names("Transforms", script_names.collect())?;
        for transform in &task.transforms {
            check_collections(transform)?;
        }
        for queue in &task.queues {
            check_queue_name(&queue.name)?;
        }
        let queue_names = task.queues.iter().map(|queue| queue.name.as_str());
        check_distinct_names("entries of 'Queues'", queue_names).map_err(|error| error.with_setting("Queues"))
    }

    fn inherit_settings(&self, task: &mut Task, previous_task: &Task) {
        let task = downcast_task_mut::<EtlTask>(task);
        let previous_task = downcast_task::<EtlTask>(previous_task);
        task.changes = task.changes.or(previous_task.changes);
        task.start_from = task.start_from.or(previous_task.start_from);
    }

    fn plan_scripts(&self, task: &Task) -> Vec<ScriptPlan> {
        let task = downcast_task::<EtlTask>(task);
        task.transforms
            .iter()
            .map(|transform| plan_script(task, transform))
            .collect()
    }
}

fn check_queue_name(name: &str) -> Result<(), Diagnostic> {
    if !is_topic_pattern(name) {
        return check_topic_setting("Queues", name);
    }
    check_topic_setting("Queues", &name.replace('*', "x")).map_err(|diagnostic| Diagnostic {
        message: format!(
            "in 'Queues': the pattern '{name:.250}' matches no valid topic name; expected up to 249 letters, digits, \
             '.', '_' and '-', with '*' for any characters"
        ),
        ..diagnostic
    })
}

fn check_collections(transform: &Transform) -> Result<(), Diagnostic> {
    let name = &transform.name;
    let message = if transform.collections.is_empty() != transform.apply_to_all_documents {
        format!("script '{name}' needs either 'Collections' or 'ApplyToAllDocuments', not both")
    } else if transform
        .collections
        .iter()
        .any(|collection| collection.trim().is_empty())
    {
        format!("script '{name}' has an empty name in 'Collections'")
    } else {
        return Ok(());
    };
    Err(Diagnostic::new_invalid(message).with_setting("Collections"))
}

fn plan_script(task: &EtlTask, transform: &Transform) -> ScriptPlan {
    let collections = if transform.apply_to_all_documents {
        CollectionFilter::All
    } else {
        CollectionFilter::Named(transform.collections.clone())
    };
    let mut plan = ScriptPlan {
        script_source: Some(transform.script.clone()),
        is_disabled: transform.disabled,
        collections,
        reads_every_version: task.changes != Some(Changes::LatestState),
        skips_backfill: task.start_from == Some(EtlStartFrom::Now),
        queues: task.queues.clone(),
        guarantee: task.guarantee,
        ..ScriptPlan::new(&transform.name, Endpoint::Documents, Endpoint::Kafka, &task.format)
    };
    plan.keeps_key_order = task.keep_key_order.unwrap_or(plan.deletes_after_push());
    plan
}
