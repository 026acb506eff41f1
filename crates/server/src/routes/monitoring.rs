//! Liveness, readiness and Prometheus metrics.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use utoipa_axum::routes;

use crate::access::Caller;
use crate::app::{App, Routes};
use crate::databases::DatabaseEntry;
use crate::error::{Error, Result};
use crate::metrics::{METRICS_CONTENT_TYPE, encode_metrics};
use crate::threads::run_blocking;
use crate::trusted_client::Role;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(check_health))
        .routes(routes!(check_readiness))
        .routes(routes!(get_metrics))
}

/// Succeeds while the process serves requests. It needs no certificate.
#[utoipa::path(get, path = "/health", responses((status = OK, body = String)))]
async fn check_health() -> &'static str {
    "ok\n"
}

/// Succeeds while every database is open. Kafka is not checked, since writes do not depend on it. It needs no
/// certificate.
#[utoipa::path(
    get,
    path = "/ready",
    responses((status = OK, body = String), (status = SERVICE_UNAVAILABLE, body = String)),
)]
async fn check_readiness(State(app): State<Arc<App>>) -> Result<(StatusCode, &'static str)> {
    let is_ready = run_blocking(move || Ok(app.databases.list_entries().iter().all(is_readable))).await?;
    if is_ready {
        Ok((StatusCode::OK, "ready\n"))
    } else {
        Ok((StatusCode::SERVICE_UNAVAILABLE, "a database is not open: see the log\n"))
    }
}

fn is_readable(entry: &DatabaseEntry) -> bool {
    entry
        .database
        .as_ref()
        .is_ok_and(|database| database.take_snapshot().is_ok())
}

/// Returns the metrics of the databases that the caller may read.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
async fn get_metrics(State(app): State<Arc<App>>, caller: Caller) -> Result<Response> {
    let text = run_blocking(move || {
        let mut entries = app.databases.list_entries();
        entries.retain(|entry| caller.has_role(Role::Read, &entry.name));
        encode_metrics(entries).map_err(Error::new_internal)
    })
    .await?;
    Ok(([(header::CONTENT_TYPE, METRICS_CONTENT_TYPE)], text).into_response())
}
