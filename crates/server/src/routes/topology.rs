//! The version and topology that RavenDB's clients request at startup. The cluster has one node, `A`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use docflume::Database;
use docflume_api::Version;
use serde_json::{Value, json};
use utoipa_axum::routes;

use crate::access::Caller;
use crate::app::{App, Routes};
use crate::error::Result;
use crate::extract::{BaseUrl, Query, ReadAccess};
use crate::trusted_client::Role;

/// The release of RavenDB whose API the server implements. RavenDB's clients enable features according to it.
pub const RAVENDB_VERSION: &str = "7.2";
const RAVENDB_BUILD_VERSION: u32 = 72;
pub const NODE_TAG: &str = "A";

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(get_version))
        .routes(routes!(get_database_topology))
        .routes(routes!(get_cluster_topology))
        .routes(routes!(check_database_health))
}

/// Builds the `Topology` member of a database record.
pub fn build_database_topology(database: &Database) -> Value {
    json!({
        "Members": [NODE_TAG],
        "Promotables": [],
        "Rehabs": [],
        "DemotionReasons": {},
        "PromotablesStatus": {},
        "ReplicationFactor": 1,
        "DynamicNodesDistribution": false,
        "Stamp": { "Index": 1, "Term": 1, "LeadersTicks": 0 },
        "DatabaseTopologyIdBase64": database.get_id().simple().to_string(),
        "PriorityOrder": [],
    })
}

#[utoipa::path(get, path = "/build/version", responses((status = OK, body = Version)))]
async fn get_version(State(app): State<Arc<App>>) -> Json<Version> {
    Json(Version {
        product_version: RAVENDB_VERSION.into(),
        build_version: RAVENDB_BUILD_VERSION,
        commit_hash: String::new(),
        full_version: concat!("Docflume ", env!("CARGO_PKG_VERSION")).into(),
        secured: app.is_secured(),
    })
}

#[utoipa::path(get, path = "/topology", params(("name" = String, Query)), responses((status = OK, body = Object)))]
async fn get_database_topology(
    State(app): State<Arc<App>>,
    caller: Caller,
    BaseUrl(base_url): BaseUrl,
    query: Query,
) -> Result<Json<Value>> {
    let name = query.get_required("name")?;
    caller.require_role(Role::Read, name)?;
    let database = app.databases.get_database(name)?;
    let node = json!({
        "Url": base_url,
        "ClusterTag": NODE_TAG,
        "ServerRole": "Member",
        "Database": database.get_name(),
    });
    Ok(Json(json!({ "Etag": 1, "Nodes": [node], "Promotables": [] })))
}

#[utoipa::path(get, path = "/cluster/topology", responses((status = OK, body = Object)))]
async fn get_cluster_topology(_caller: Caller, BaseUrl(base_url): BaseUrl) -> Json<Value> {
    let nodes = json!({ NODE_TAG: base_url });
    Json(json!({
        "Leader": NODE_TAG,
        "NodeTag": NODE_TAG,
        "Etag": 1,
        "Status": {},
        "CurrentState": "Leader",
        "Topology": {
            "TopologyId": "docflume",
            "Etag": 1,
            "AllNodes": nodes,
            "Members": nodes,
            "Promotables": {},
            "Watchers": {},
            "LastNodeId": NODE_TAG,
        },
    }))
}

/// Succeeds if a snapshot of the database can be opened.
#[utoipa::path(
    get,
    path = "/databases/{database}/healthcheck",
    params(("database" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn check_database_health(State(app): State<Arc<App>>, ReadAccess(database): ReadAccess) -> Result<StatusCode> {
    app.readers.read_snapshot(&database, |_snapshot| Ok(())).await?;
    Ok(StatusCode::NO_CONTENT)
}
