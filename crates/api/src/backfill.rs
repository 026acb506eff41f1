//! A partial backfill, which resends existing documents without moving a script's position.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Selects the documents to resend. A document must match every filter that is set; the default selects all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default, deny_unknown_fields)]
pub struct BackfillRequest {
    /// If null, every script of the task that reads `Collection`.
    pub script: Option<String>,
    pub collection: Option<String>,
    /// Matches in any letter case.
    pub id_prefix: Option<String>,
    /// The inclusive lower bound of `@last-modified`.
    pub from: Option<DateTime<Utc>>,
    /// The exclusive upper bound of `@last-modified`.
    pub to: Option<DateTime<Utc>>,
    /// Counts the documents without queueing them.
    pub dry_run: bool,
}

/// The documents that a backfill has queued, or would queue. Those that are already pending or parked are excluded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct BackfillResult {
    /// The sum over `Scripts`.
    pub count: u64,
    pub scripts: Vec<ScriptBackfill>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ScriptBackfill {
    pub name: String,
    pub count: u64,
    /// Whether delete-after-push deletes the documents that the script publishes to its topics.
    pub deletes_after_push: bool,
}
