//! Lists, saves, deletes and tests connection strings.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use docflume::Database;
use docflume_api::{ConnectionString, ConnectionTest, KafkaSettings, Task, TaskType};
use docflume_common::is_same_name;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::Caller;
use crate::app::{App, Routes};
use crate::error::Result;
use crate::extract::{AdminAccess, JsonBody, Query};
use crate::threads::run_blocking;

/// The members of a connection string that RavenDB's clients read for other brokers. They are always null.
const UNSUPPORTED_BROKER_MEMBERS: [&str; 4] = [
    "RabbitMqConnectionSettings",
    "AzureQueueStorageConnectionSettings",
    "AmazonSqsConnectionSettings",
    "AzureServiceBusConnectionSettings",
];
/// The members of the list that RavenDB's clients read for other connection types. They are always empty.
const UNSUPPORTED_TYPE_MEMBERS: [&str; 6] = [
    "RavenConnectionStrings",
    "SqlConnectionStrings",
    "OlapConnectionStrings",
    "ElasticSearchConnectionStrings",
    "SnowflakeConnectionStrings",
    "AiConnectionStrings",
];

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(
            list_connection_strings,
            put_connection_string,
            delete_connection_string
        ))
        .routes(routes!(test_connection_string))
        .routes(routes!(test_kafka_connection))
        .routes(routes!(test_kafka_connection_without_database))
}

/// A connection string, and the tasks that use it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ListedConnection {
    #[serde(flatten)]
    connection: ConnectionString,
    used_by: Vec<ConnectionUser>,
    #[serde(flatten)]
    #[schema(ignore)]
    unsupported_brokers: BTreeMap<&'static str, Option<bool>>,
}

/// A task that uses a connection string.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
struct ConnectionUser {
    #[serde(rename = "Kind")]
    task_type: TaskType,
    id: u64,
    name: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ConnectionStrings {
    /// Kafka connection strings, by name.
    pub queue_connection_strings: BTreeMap<String, ListedConnection>,
    /// The connection strings of every other type, by name.
    service_connection_strings: BTreeMap<String, ListedConnection>,
    #[serde(flatten)]
    #[schema(ignore)]
    unsupported_types: BTreeMap<&'static str, Value>,
}

/// Reads all connection strings, or only the one named `name_filter`.
pub fn read_connection_strings(database: &Database, name_filter: Option<&str>) -> Result<ConnectionStrings> {
    let tasks = database.list_tasks()?;
    let mut list = ConnectionStrings {
        queue_connection_strings: BTreeMap::new(),
        service_connection_strings: BTreeMap::new(),
        unsupported_types: UNSUPPORTED_TYPE_MEMBERS.map(|member| (member, json!({}))).into(),
    };
    for connection in database.list_connection_strings()? {
        if name_filter.is_some_and(|name| !is_same_name(name, &connection.name)) {
            continue;
        }
        let group = if connection.is_kafka() {
            &mut list.queue_connection_strings
        } else {
            &mut list.service_connection_strings
        };
        let name = connection.name.clone();
        let listed_connection = ListedConnection {
            connection,
            used_by: list_connection_users(&tasks, &name),
            unsupported_brokers: UNSUPPORTED_BROKER_MEMBERS.map(|member| (member, None)).into(),
        };
        group.insert(name, listed_connection);
    }
    Ok(list)
}

fn list_connection_users(tasks: &[Task], connection_name: &str) -> Vec<ConnectionUser> {
    tasks
        .iter()
        .filter(|task| is_connection_used_by(task, connection_name))
        .map(|task| ConnectionUser {
            task_type: task.get_type(),
            id: task.get_id(),
            name: task.get_name().into(),
        })
        .collect()
}

fn is_connection_used_by(task: &Task, connection_name: &str) -> bool {
    task.list_connections()
        .iter()
        .any(|(_connection_type, name)| is_same_name(name, connection_name))
}

/// Lists connection strings, with each secret replaced by `<secret>`.
#[utoipa::path(
    get,
    path = "/databases/{database}/admin/connection-strings",
    params(("database" = String, Path), ("connectionStringName" = Option<String>, Query)),
    responses((status = OK, body = ConnectionStrings)),
)]
async fn list_connection_strings(AdminAccess(database): AdminAccess, query: Query) -> Result<Json<ConnectionStrings>> {
    let list = run_blocking(move || read_connection_strings(&database, query.get("connectionStringName"))).await?;
    Ok(Json(list))
}

/// `<secret>` keeps the stored value, as long as the servers and the security options stay the same. A body with a
/// `Revision` other than the current one is rejected with 409; revision 0 means that the name must be new.
#[utoipa::path(
    put,
    path = "/databases/{database}/admin/connection-strings",
    params(("database" = String, Path)),
    request_body = ConnectionString,
    responses((status = CREATED, body = Object)),
)]
async fn put_connection_string(
    AdminAccess(database): AdminAccess,
    JsonBody(connection): JsonBody<ConnectionString>,
) -> Result<(StatusCode, Json<Value>)> {
    run_blocking(move || {
        database.put_connection_string(connection)?;
        Ok((StatusCode::CREATED, build_revision_reply(&database)?))
    })
    .await
}

#[utoipa::path(
    delete,
    path = "/databases/{database}/admin/connection-strings",
    params(("database" = String, Path), ("connectionString" = String, Query)),
    responses((status = OK, body = Object)),
)]
async fn delete_connection_string(AdminAccess(database): AdminAccess, query: Query) -> Result<Json<Value>> {
    run_blocking(move || {
        database.delete_connection_string(query.get_required("connectionString")?)?;
        build_revision_reply(&database)
    })
    .await
}

fn build_revision_reply(database: &Database) -> Result<Json<Value>> {
    Ok(Json(json!({ "RaftCommandIndex": database.get_revision()? })))
}

/// Tests a connection string of any type. A failed test also has status 200.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/connection-strings/test",
    params(("database" = String, Path)),
    request_body = ConnectionString,
    responses((status = OK, body = ConnectionTest)),
)]
async fn test_connection_string(
    AdminAccess(database): AdminAccess,
    JsonBody(connection): JsonBody<ConnectionString>,
) -> Result<Json<ConnectionTest>> {
    run_blocking(move || Ok(Json(database.test_connection(connection)?))).await
}

/// Tests Kafka settings, in RavenDB's request format. The stored secrets of the connection string `name` replace
/// `<secret>`.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/queue/kafka/test-connection",
    params(("database" = String, Path), ("name" = Option<String>, Query)),
    request_body = KafkaSettings,
    responses((status = OK, body = ConnectionTest)),
)]
async fn test_kafka_connection(
    access: AdminAccess,
    query: Query,
    JsonBody(settings): JsonBody<KafkaSettings>,
) -> Result<Json<ConnectionTest>> {
    let connection = ConnectionString {
        name: query.get("name").unwrap_or_default().into(),
        kafka: settings,
        ..ConnectionString::default()
    };
    test_connection_string(access, JsonBody(connection)).await
}

#[utoipa::path(
    post,
    path = "/admin/etl/queue/kafka/test-connection",
    request_body = KafkaSettings,
    responses((status = OK, body = ConnectionTest)),
)]
async fn test_kafka_connection_without_database(
    State(app): State<Arc<App>>,
    caller: Caller,
    JsonBody(settings): JsonBody<KafkaSettings>,
) -> Result<Json<ConnectionTest>> {
    caller.require_server_admin()?;
    run_blocking(move || {
        Ok(Json(docflume::test_kafka_connection(
            &app.databases.registry,
            &settings,
        )))
    })
    .await
}
