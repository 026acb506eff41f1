//! The ACL entries that a task requires, and the error for a missing one.

use std::collections::BTreeSet;
use std::fmt;

use docflume_api::{Diagnostic, ErrorCode, Grant, Guarantee, StartFrom};
use docflume_connector::ConnectorContext;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Read,
    Write,
    Describe,
}

impl fmt::Display for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Read => "READ",
            Self::Write => "WRITE",
            Self::Describe => "DESCRIBE",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResourceType {
    Topic,
    Group,
    TransactionalId,
}

impl fmt::Display for ResourceType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Topic => "Topic",
            Self::Group => "Group",
            Self::TransactionalId => "TransactionalId",
        })
    }
}

/// How a task uses Kafka.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AccessMode {
    Consumer,
    ExactlyOnceProducer,
    /// Uses transactions only if the broker and the grants allow them.
    AtLeastOnceProducer,
}

pub struct RequiredGrant<'a> {
    pub operation: Operation,
    pub resource_type: ResourceType,
    pub resource_name: &'a str,
    /// Whether the task runs without the grant.
    pub is_optional: bool,
}

impl RequiredGrant<'_> {
    pub fn to_grant(&self) -> Grant {
        Grant {
            operation: self.operation.to_string(),
            resource_type: self.resource_type.to_string(),
            resource_name: self.resource_name.into(),
            only_for_exactly_once: self.is_optional,
        }
    }
}

/// The Kafka resources that the scripts of one task use.
pub struct TaskResources<'a> {
    pub access_mode: AccessMode,
    /// Sorted, and without duplicates.
    pub topics: Vec<&'a str>,
    /// The consumer group or the transactional ID of each script.
    pub kafka_ids: Vec<&'a str>,
    /// The consumer groups whose committed offsets are start positions. Sorted, and without duplicates.
    pub start_groups: Vec<&'a str>,
}

impl<'a> TaskResources<'a> {
    pub fn new(contexts: &'a [ConnectorContext]) -> Self {
        let access_mode = if contexts.iter().any(ConnectorContext::reads_kafka) {
            AccessMode::Consumer
        } else if contexts
            .iter()
            .any(|context| context.plan.guarantee == Guarantee::ExactlyOnce)
        {
            AccessMode::ExactlyOnceProducer
        } else {
            AccessMode::AtLeastOnceProducer
        };
        let mut topics = BTreeSet::new();
        let mut start_groups = BTreeSet::new();
        for context in contexts {
            topics.extend(context.topics.iter().map(String::as_str));
            if let StartFrom::ConsumerGroup(group) = &context.plan.start_from {
                start_groups.insert(group.as_str());
            }
        }
        Self {
            access_mode,
            topics: topics.into_iter().collect(),
            kafka_ids: contexts.iter().map(|context| context.kafka_id.as_str()).collect(),
            start_groups: start_groups.into_iter().collect(),
        }
    }

    pub fn list_grants(&self) -> Vec<RequiredGrant<'a>> {
        let mut grants = Vec::new();
        let mut add_grants = |operation, resource_type, names: &[&'a str]| {
            grants.extend(names.iter().map(|resource_name| RequiredGrant {
                operation,
                resource_type,
                resource_name,
                is_optional: resource_type == ResourceType::TransactionalId
                    && self.access_mode == AccessMode::AtLeastOnceProducer,
            }));
        };
        if self.access_mode == AccessMode::Consumer {
            add_grants(Operation::Read, ResourceType::Topic, &self.topics);
            add_grants(Operation::Read, ResourceType::Group, &self.kafka_ids);
            add_grants(Operation::Describe, ResourceType::Group, &self.start_groups);
        } else {
            add_grants(Operation::Write, ResourceType::Topic, &self.topics);
            for &kafka_id in &self.kafka_ids {
                add_grants(Operation::Write, ResourceType::TransactionalId, &[kafka_id]);
                add_grants(Operation::Describe, ResourceType::TransactionalId, &[kafka_id]);
            }
        }
        grants
    }
}

/// `operation` is an [`Operation`], or the names of several if Kafka does not report which one it denies.
pub fn build_denial_error(operation: impl fmt::Display, resource_type: ResourceType, name: &str) -> Diagnostic {
    let message = format!(
        "Kafka denies {operation} on {resource_type} '{name}' ('docflume task acls' prints the command to grant it)"
    );
    Diagnostic::new(ErrorCode::KafkaAuthorization, message)
}

pub fn build_topic_denial_error(operation: Operation, topics: &[impl AsRef<str>]) -> Diagnostic {
    let names: Vec<&str> = topics.iter().map(AsRef::as_ref).collect();
    build_denial_error(operation, ResourceType::Topic, &names.join("', '"))
}

pub fn build_group_denial_error(operation: Operation, group: &str) -> Diagnostic {
    build_denial_error(operation, ResourceType::Group, group)
}
