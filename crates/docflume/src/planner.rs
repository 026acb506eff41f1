//! Derives the configuration of each script's pipeline, and that of the store, from the definitions.

use docflume_api::{ConnectionType, Queue, ServiceSettings, Task};
use docflume_connector::{ConnectorContext, ConnectorRegistry, Endpoint, ScriptPlan, find_queue, is_topic_pattern};
use docflume_pipeline::PipelineConfig;
use docflume_store::{Configuration, DeleteCancellation};

use crate::definitions::{Definitions, StoredTask};
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub registry: &'a ConnectorRegistry,
    pub database_name: &'a str,
}

impl Planner<'_> {
    /// Returns one configuration for each script of `task`, with neither a cursor nor connection settings.
    pub fn plan_scripts(&self, task: &Task) -> Vec<PipelineConfig> {
        let plans = match self.registry.get_connector(task.get_type()) {
            Ok(connector) => connector.plan_scripts(task),
            Err(_) => build_placeholder_plans(task),
        };
        let contexts = plans
            .into_iter()
            .map(|plan| ConnectorContext::new(self.database_name, task, plan));
        contexts.map(PipelineConfig::from_context).collect()
    }

    /// Returns the complete configuration of each script of `task`, which is one of `definitions`.
    pub fn plan_task(&self, definitions: &Definitions, task: &StoredTask) -> Result<Vec<PipelineConfig>> {
        let definition = &task.definition;
        let kafka = definitions.resolve_connection(ConnectionType::Queue, definition.get_connection_string_name())?;
        let service_settings = resolve_service_settings(definitions, definition.get_service_connection())?;
        let registry_name = definition.get_formats().schema_registry.as_deref();
        let registry_connection = registry_name.map(|name| (ConnectionType::SchemaRegistry, name));
        let registry_settings = resolve_service_settings(definitions, registry_connection)?;

        let mut configs = self.plan_scripts(definition);
        for (config, identity) in configs.iter_mut().zip(&task.scripts) {
            config.cursor_id = identity.cursor_id;
            config.is_enabled = !definition.is_disabled() && !config.context.plan.is_disabled;
            config.reads_deletions = identity.reads_deletions;
            config.reads_previous = identity.reads_previous;
            config.context.kafka_id = identity.kafka_id.clone();
            config.context.reset_count = identity.reset_count;
            config.context.kafka_settings = kafka.kafka.clone();
            config.context.service_settings = service_settings.clone();
            config.context.registry_settings = registry_settings.clone();
        }
        Ok(configs)
    }

    pub fn plan_all_tasks(&self, definitions: &Definitions) -> Result<Vec<PipelineConfig>> {
        let mut configs = Vec::new();
        for task in &definitions.tasks {
            configs.extend(self.plan_task(definitions, task)?);
        }
        Ok(configs)
    }
}

/// Builds the argument of the command that stores `definitions`, whose scripts are `next_configs`. The definitions that
/// they replace have `current_configs`.
pub fn build_store_configuration(
    definitions: &Definitions,
    current_configs: &[PipelineConfig],
    next_configs: &[PipelineConfig],
) -> Result<Configuration> {
    Ok(Configuration {
        expected_revision: definitions.store_revision,
        settings: definitions.to_json()?,
        cursors: next_configs
            .iter()
            .map(|config| (config.cursor_id, config.to_subscription()))
            .collect(),
        delete_cancellations: current_configs
            .iter()
            .filter_map(|current| find_delete_cancellation(current, next_configs))
            .collect(),
    })
}

pub fn find_config<'a>(configs: &'a [PipelineConfig], other: &PipelineConfig) -> Option<&'a PipelineConfig> {
    configs.iter().find(|config| config.cursor_id == other.cursor_id)
}

/// Keeps the cursors of a task whose connector is not in this build. Its jobs stop until a build with it runs them.
fn build_placeholder_plans(task: &Task) -> Vec<ScriptPlan> {
    let build_plan = |name| ScriptPlan::new(name, Endpoint::Connector, Endpoint::Connector, task.get_formats());
    task.list_script_names().into_iter().map(build_plan).collect()
}

fn resolve_service_settings(
    definitions: &Definitions,
    connection: Option<(ConnectionType, &str)>,
) -> Result<Option<ServiceSettings>> {
    let Some((connection_type, name)) = connection else {
        return Ok(None);
    };
    Ok(Some(
        definitions.resolve_connection(connection_type, name)?.service.clone(),
    ))
}

/// Turning delete-after-push off cancels a script's pending deletes. Removing the script, or one of its collections,
/// cancels them in the collections where no other script deletes after push.
fn find_delete_cancellation(current: &PipelineConfig, next_configs: &[PipelineConfig]) -> Option<DeleteCancellation> {
    let current_plan = &current.context.plan;
    if !current_plan.deletes_after_push() {
        return None;
    }
    let is_turned_off = find_config(next_configs, current)
        .is_some_and(|next| is_deletion_turned_off(&current_plan.queues, &next.context.plan.queues));
    let mut excluded_scopes = Vec::new();
    if !is_turned_off {
        let deleting_configs = next_configs
            .iter()
            .filter(|next| next.context.plan.deletes_after_push());
        excluded_scopes.extend(deleting_configs.map(|next| next.to_subscription().scope));
    }
    Some(DeleteCancellation {
        cursor_id: current.cursor_id,
        excluded_scopes,
    })
}

/// Whether some topic has delete-after-push in `current_queues` but not in `next_queues`.
fn is_deletion_turned_off(current_queues: &[Queue], next_queues: &[Queue]) -> bool {
    let deletes = |queues, topic: &str| find_queue(queues, topic).is_some_and(|queue| queue.delete_processed_documents);
    let names: Vec<&str> = current_queues
        .iter()
        .chain(next_queues)
        .map(|queue| queue.name.as_str())
        .collect();
    generate_sample_topics(&names).any(|topic| deletes(current_queues, &topic) && !deletes(next_queues, &topic))
}

/// Yields a topic for each of `queue_names`, and one in the intersection of any two patterns among them that overlap.
fn generate_sample_topics(queue_names: &[&str]) -> impl Iterator<Item = String> {
    let patterns = queue_names.iter().filter(|name| is_topic_pattern(name));
    let pairs = patterns
        .clone()
        .flat_map(move |first| patterns.clone().map(move |second| (first, second)));
    // Of two patterns that overlap, one has the longer prefix and one has the longer suffix.
    let intersections =
        pairs.flat_map(|(first, second)| [format!("{first}{second}"), format!("{first}{second}{first}")]);
    let names = queue_names.iter().map(ToString::to_string);
    // No name contains '?', so only a wildcard matches it.
    names.chain(intersections).map(|name| name.replace('*', "?"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::options::Options;

    /// A name that starts with `!` has no delete-after-push.
    fn parse_queues(names: &str) -> Vec<Queue> {
        let parse_queue = |name: &str| Queue {
            name: name.trim_start_matches('!').into(),
            delete_processed_documents: !name.starts_with('!'),
        };
        names.split_whitespace().map(parse_queue).collect()
    }

    #[test]
    fn deletion_is_turned_off_if_any_topic_loses_it() {
        let cases = [
            ("orders", "ORDERS", false),
            ("orders", "!orders", true),
            ("orders", "", true),
            ("orders.eu", "orders.*", false),
            ("orders.*", "*", false),
            ("orders.*", "orders.eu", true),
            ("*", "orders.*", true),
            ("orders.*", "orders.* !orders.eu", true),
            ("orders.* !orders.eu", "orders.*", false),
            ("orders.*", "orders.* !*", false),
            ("orders.*", "!* orders.*", true),
            ("orders.*", "!*.eu orders.*", true),
            ("orders.*", "!users.* orders.*", false),
            ("ab*yz", "!a*m*z ab*yz", true),
        ];
        for (current_names, next_names, expected) in cases {
            let actual = is_deletion_turned_off(&parse_queues(current_names), &parse_queues(next_names));
            assert_eq!(actual, expected, "from '{current_names}' to '{next_names}'");
        }
    }

    /// The store's migration gives every cursor these flags.
    #[test]
    fn format_1_etl_script_is_planned_as_its_cursor_is_migrated() {
        let stored_json = include_str!("../../../tests/formats/definitions-1.json");
        let definitions: Definitions = serde_json::from_str(stored_json).unwrap();
        let planner = Planner {
            registry: &Options::default().build_registry(Path::new("Shop")).unwrap(),
            database_name: "Shop",
        };
        let configs = planner.plan_task(&definitions, &definitions.tasks[0]).unwrap();
        let subscription = configs[0].to_subscription();
        assert!(subscription.reads_every_version);
        assert!(!subscription.reads_previous);
        assert!(!subscription.starts_at_end);
    }
}
