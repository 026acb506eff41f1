//! Builds the `kafka-acls` commands that grant a task its access.

use docflume_api::{Acls, AclsRequest, Diagnostic, KafkaSettings};
use docflume_connector::ConnectorContext;

use crate::grants::{AccessMode, RequiredGrant, TaskResources};
use crate::identity::Identity;
use crate::options::parse_bootstrap_servers;

const OPTIONAL_TRANSACTIONS_NOTE: &str = "The grants on the transactional IDs are optional for an AtLeastOnce task. \
    Without them it uses no transactions, so consumers can see part of a batch.";
const TOMBSTONE_NOTE: &str = "DESCRIBE_CONFIGS on the topics is optional. Without it, the check for tombstones that \
    expired unread assumes compaction with a delete.retention.ms of one day.";

/// The arguments of one command that differ from those of the others.
struct CommandSpec<'a> {
    operations: &'a [&'a str],
    resource_flag: &'a str,
    resources: ResourcePattern<'a>,
}

#[derive(Clone, Copy)]
enum ResourcePattern<'a> {
    Literal(&'a [&'a str]),
    Prefixed(&'a str),
}

pub fn describe_acls(
    settings: &KafkaSettings,
    contexts: &[ConnectorContext],
    id_prefix: &str,
    request: &AclsRequest,
    identity: Option<&Identity>,
) -> Result<Acls, Diagnostic> {
    check_principal(&request.principal)?;
    let bootstrap_servers = parse_bootstrap_servers(&settings.bootstrap_servers)?;
    let mut common_arguments = vec!["kafka-acls", "--bootstrap-server", &bootstrap_servers];
    if let Some(path) = &request.command_config {
        common_arguments.extend(["--command-config", path]);
    }
    common_arguments.extend(["--add", "--allow-principal", &request.principal]);

    let resources = TaskResources::new(contexts);
    let presented_identity = identity.filter(|_| settings.use_server_certificate);
    Ok(Acls {
        scripts: contexts.iter().map(ConnectorContext::get_script_id).collect(),
        prefix: id_prefix.into(),
        grants: resources.list_grants().iter().map(RequiredGrant::to_grant).collect(),
        commands: build_commands(
            &common_arguments,
            &resources,
            ResourcePattern::Literal(&resources.kafka_ids),
        )?,
        prefixed_commands: build_commands(&common_arguments, &resources, ResourcePattern::Prefixed(id_prefix))?,
        notes: build_notes(contexts, resources.access_mode, presented_identity),
    })
}

fn check_principal(principal: &str) -> Result<(), Diagnostic> {
    match principal.split_once(':') {
        Some((principal_type, name)) if !principal_type.is_empty() && !name.is_empty() => Ok(()),
        _ => Err(Diagnostic::new_invalid(format!(
            "the principal '{principal}' needs a type and a name, as in 'User:docflume'"
        ))),
    }
}

fn build_notes(contexts: &[ConnectorContext], access_mode: AccessMode, identity: Option<&Identity>) -> Vec<String> {
    let mut notes = Vec::new();
    match access_mode {
        AccessMode::Consumer => notes.push(TOMBSTONE_NOTE.into()),
        AccessMode::ExactlyOnceProducer => {}
        AccessMode::AtLeastOnceProducer => notes.push(OPTIONAL_TRANSACTIONS_NOTE.into()),
    }
    for context in contexts.iter().filter(|context| context.computes_topics) {
        notes.push(format!(
            "Script '{}' computes topic names, so these commands cannot list them all. Grant each as in the first \
             command, or all that share a prefix with: --resource-pattern-type prefixed --topic PREFIX",
            context.plan.name
        ));
    }
    if let Some(identity) = identity {
        notes.push(format!(
            "Unless the broker maps it to another name, this server's certificate is '{}'.",
            identity.get_certificate().principal
        ));
    }
    notes
}

/// `kafka_ids` matches the consumer groups and the transactional IDs of the task's scripts.
fn build_commands(
    common_arguments: &[&str],
    resources: &TaskResources,
    kafka_ids: ResourcePattern,
) -> Result<Vec<String>, Diagnostic> {
    let topics = ResourcePattern::Literal(&resources.topics);
    let start_groups = ResourcePattern::Literal(&resources.start_groups);
    let specs: &[CommandSpec] = match resources.access_mode {
        AccessMode::Consumer => &[
            CommandSpec::new(&["Read", "DescribeConfigs"], "--topic", topics),
            CommandSpec::new(&["Read"], "--group", kafka_ids),
            CommandSpec::new(&["Describe"], "--group", start_groups),
        ],
        AccessMode::ExactlyOnceProducer | AccessMode::AtLeastOnceProducer => &[
            CommandSpec::new(&["Write"], "--topic", topics),
            CommandSpec::new(&["Write", "Describe"], "--transactional-id", kafka_ids),
        ],
    };
    specs
        .iter()
        .filter(|spec| !matches!(spec.resources, ResourcePattern::Literal([])))
        .map(|spec| spec.format_command(common_arguments))
        .collect()
}

impl<'a> CommandSpec<'a> {
    fn new(operations: &'a [&'a str], resource_flag: &'a str, resources: ResourcePattern<'a>) -> Self {
        Self {
            operations,
            resource_flag,
            resources,
        }
    }

    fn format_command(&self, common_arguments: &[&str]) -> Result<String, Diagnostic> {
        let mut arguments = common_arguments.to_vec();
        for operation in self.operations {
            arguments.extend(["--operation", operation]);
        }
        match self.resources {
            ResourcePattern::Literal(names) => {
                arguments.extend(names.iter().flat_map(|name| [self.resource_flag, name]));
            }
            ResourcePattern::Prefixed(prefix) => {
                arguments.extend([self.resource_flag, prefix, "--resource-pattern-type", "prefixed"]);
            }
        }
        shlex::try_join(arguments).map_err(Diagnostic::new_invalid)
    }
}
