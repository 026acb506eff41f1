//! The router, and the OpenAPI description that is generated from its routes.

mod batch;
mod bulk_input;
mod bulk_insert;
mod commands;
mod connections;
mod databases;
mod dead_letters;
mod document_list;
mod document_reads;
mod document_writes;
mod export;
mod hilo;
mod monitoring;
mod ravendb_status;
mod sessions;
mod studio;
mod tail;
mod task_selector;
mod tasks;
mod topology;
mod unsupported;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router, middleware};
use docflume_api::{ErrorCode, ErrorReply};
use utoipa::OpenApi;

use crate::app::{App, Routes};
use crate::context::run_with_context;

pub use topology::RAVENDB_VERSION;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Docflume",
        description = "RavenDB's HTTP API for documents and Kafka ETL, extended. An error's body is an `ErrorReply`."
    ),
    components(schemas(ErrorCode, ErrorReply))
)]
struct ApiDescription;

fn build_routes() -> Routes {
    Routes::with_openapi(ApiDescription::openapi())
        .merge(databases::build_routes())
        .merge(topology::build_routes())
        .merge(document_reads::build_routes())
        .merge(document_writes::build_routes())
        .merge(export::build_routes())
        .merge(batch::build_routes())
        .merge(bulk_insert::build_routes())
        .merge(hilo::build_routes())
        .merge(connections::build_routes())
        .merge(tail::build_routes())
        .merge(tasks::build_routes())
        .merge(dead_letters::build_routes())
        .merge(ravendb_status::build_routes())
        .merge(monitoring::build_routes())
        .merge(sessions::build_routes())
}

pub fn build_openapi() -> utoipa::openapi::OpenApi {
    build_routes().into_openapi()
}

pub fn build_router(app: Arc<App>) -> Router {
    Router::from(build_routes())
        .layer(middleware::from_fn_with_state(app.clone(), run_with_context))
        .route("/openapi.json", get(async || Json(build_openapi())))
        .method_not_allowed_fallback(unsupported::reject_request)
        .fallback(studio::serve_file)
        .with_state(app)
}
