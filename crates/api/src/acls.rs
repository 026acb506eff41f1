//! The Kafka ACLs of a task, and the test of a task's access.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::connection::ConnectionTest;
use crate::tasks::ScriptId;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct AclsRequest {
    /// The principal that the task authenticates as, such as `User:docflume`.
    pub principal: String,
    /// The properties file with which an administrator's `kafka-acls` connects.
    pub command_config: Option<String>,
}

impl AclsRequest {
    pub fn for_principal(principal: impl Into<String>) -> Self {
        Self {
            principal: principal.into(),
            command_config: None,
        }
    }
}

/// The ACLs that a task requires, and the commands that grant them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Acls {
    pub scripts: Vec<ScriptId>,
    /// The common prefix of all transactional IDs of this database.
    pub prefix: String,
    pub grants: Vec<Grant>,
    /// POSIX shell commands that name each transactional ID.
    pub commands: Vec<String>,
    /// An alternative to `Commands` that covers every script that this database has or will have, for these topics.
    pub prefixed_commands: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Grant {
    /// `WRITE`, `READ` or `DESCRIBE`.
    pub operation: String,
    /// `Topic`, `TransactionalId` or `Group`.
    pub resource_type: String,
    pub resource_name: String,
    /// If true, the task still runs without the grant, but delivers at least once.
    pub only_for_exactly_once: bool,
}

/// The result of checking a task's connections and grants, which publishes nothing and does not interrupt the task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TaskTest {
    pub success: bool,
    pub connection: ConnectionTest,
    pub grants: Vec<GrantCheck>,
    /// Errors of the service that is not Kafka, and of the schema registry.
    pub problems: Vec<String>,
    /// Collections and topics that the task names but that match nothing. They do not fail the test.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GrantCheck {
    pub grant: Grant,
    /// Null if the grant exists.
    pub problem: Option<String>,
}
