//! Resolves a script's `StartFrom` setting to offsets.

use std::collections::BTreeMap;

use docflume_api::{Diagnostic, StartFrom};
use docflume_connector::{ConnectorContext, ConnectorError};

use crate::client::group::{CommittedOffsets, GroupClient, IsolationLevel, is_group_denial};
use crate::client::offsets::LogExtent;
use crate::grants::{Operation, build_group_denial_error};
use crate::settings::Settings;

/// Fails, with the possible choices, if the script's start position is `NotChosen`.
pub fn check_start_is_chosen(context: &ConnectorContext) -> Result<(), Diagnostic> {
    if context.plan.start_from != StartFrom::NotChosen {
        return Ok(());
    }
    Err(build_start_error(format!(
        "script '{}' has no start position, and may count messages twice if it reads them all. Set its 'StartFrom' \
         to {{ ConsumerGroup = \"<group>\" }} to continue from a group's committed offsets (RavenDB's group is \
         '<database group id>/<task>/<script>'; 'kafka-consumer-groups --list' shows it), to \
         {{ Offsets = {{ <topic> = [<offset of partition 0>, ...] }} }}, to \"End\" or to \"Beginning\", and save the \
         task",
        context.plan.name
    )))
}

/// Returns the first offset to read in each partition of `topic`, in the order of `logs`. `partition_counts` covers
/// all topics of the script.
pub fn resolve_start_offsets(
    settings: &Settings,
    context: &ConnectorContext,
    topic: &str,
    logs: &[LogExtent],
    partition_counts: &BTreeMap<String, usize>,
) -> Result<Vec<u64>, ConnectorError> {
    check_start_is_chosen(context).map_err(ConnectorError::Fatal)?;
    let start_offsets = match &context.plan.start_from {
        StartFrom::Beginning | StartFrom::NotChosen => logs.iter().map(|log| log.offsets.start).collect(),
        StartFrom::End => logs.iter().map(|log| log.offsets.end).collect(),
        StartFrom::Offsets(offsets) => offsets.get(topic).cloned().unwrap_or_default(),
        StartFrom::ConsumerGroup(group) => {
            let committed_offsets = fetch_group_offsets(settings, group, partition_counts)?;
            let get_offset = |log: &LogExtent| {
                let committed_offset = committed_offsets.get(&(topic.to_owned(), log.partition));
                committed_offset.copied().unwrap_or(log.offsets.start)
            };
            logs.iter().map(get_offset).collect()
        }
    };
    check_start_offsets(topic, &start_offsets, logs).map_err(ConnectorError::Fatal)?;
    Ok(start_offsets)
}

/// A group without any offset is misspelled or has expired. Starting at the beginning instead could process messages
/// twice, so that is a fatal error.
fn fetch_group_offsets(
    settings: &Settings,
    group: &str,
    partition_counts: &BTreeMap<String, usize>,
) -> Result<CommittedOffsets, ConnectorError> {
    let client = GroupClient::open(settings, group, IsolationLevel::ReadCommitted)?;
    match client.fetch_committed_offsets(partition_counts) {
        Ok(offsets) if offsets.is_empty() => Err(ConnectorError::Fatal(build_start_error(format!(
            "the consumer group '{group}' in 'StartFrom' has no committed offset in the script's topics: its name is \
             misspelled, or its offsets have expired"
        )))),
        Ok(offsets) => Ok(offsets),
        Err(error) if is_group_denial(&error) => {
            let diagnostic = build_group_denial_error(Operation::Describe, group);
            Err(ConnectorError::from_transient(diagnostic))
        }
        Err(error) => Err(error.into()),
    }
}

fn check_start_offsets(topic: &str, start_offsets: &[u64], logs: &[LogExtent]) -> Result<(), Diagnostic> {
    if start_offsets.len() != logs.len() {
        return Err(build_start_error(format!(
            "'StartFrom' has {} offset(s) for the topic '{topic}'; expected {}, one for each partition",
            start_offsets.len(),
            logs.len()
        )));
    }
    for (&offset, log) in start_offsets.iter().zip(logs) {
        if offset > log.offsets.end {
            return Err(build_start_error(format!(
                "'StartFrom' has offset {offset} for partition {} of the topic '{topic}', whose end offset is {}",
                log.partition, log.offsets.end
            )));
        }
    }
    Ok(())
}

fn build_start_error(message: String) -> Diagnostic {
    Diagnostic::new_invalid(message).with_setting("StartFrom")
}
