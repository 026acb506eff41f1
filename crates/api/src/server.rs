//! The replies about a server, its databases and their documents.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Results<T> {
    pub results: Vec<T>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Count {
    pub count: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Version {
    pub product_version: String,
    pub build_version: u32,
    pub commit_hash: String,
    pub full_version: String,
    /// Whether the server has a certificate, which `UseRavenCertificate` requires.
    pub secured: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct DatabaseNames {
    pub databases: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct CollectionStats {
    pub count_of_documents: u64,
    pub count_of_conflicts: u64,
    pub collections: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct PutResult {
    pub id: String,
    pub change_vector: String,
}

/// A file in the server's `backups` directory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Backup {
    pub file: String,
    pub bytes: u64,
    pub made_at: DateTime<Utc>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Compaction {
    pub bytes_before: u64,
    pub bytes_after: u64,
}

/// A record as a `read_committed` consumer sees it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TailedEvent {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub timestamp: Option<DateTime<Utc>>,
    pub key: Option<String>,
    /// The exact bytes of a key that is not text.
    pub key_base64: Option<String>,
    pub headers: Vec<(String, String)>,
    /// Null for a tombstone.
    pub value: Option<String>,
    /// The exact bytes of a value that is not text, such as Avro.
    pub value_base64: Option<String>,
}

/// Selects the records of some topics to read back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct TailRequest {
    pub connection_string_name: String,
    pub topics: Vec<String>,
    /// The number of existing records to start with, newest across all partitions.
    pub last: u32,
}
