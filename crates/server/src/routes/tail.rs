//! Streams the records of topics through a connection string.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::response::Response;
use docflume::Tail;
use docflume_api::{ErrorCode, TailRequest, TailedEvent};
use utoipa_axum::routes;

use crate::app::Routes;
use crate::context::RequestContext;
use crate::error::{Error, Result};
use crate::extract::{AdminAccess, JsonBody};
use crate::json_lines::{LineWriter, stream_json_lines};
use crate::threads::run_blocking;

const POLL_TIMEOUT: Duration = Duration::from_millis(250);

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(tail_topics))
}

/// Streams committed records, one per line, until the client disconnects. If the server ends the stream, the last line
/// is `{"Error", "Code"}`.
#[utoipa::path(
    post,
    path = "/databases/{database}/admin/etl/tail",
    params(("database" = String, Path)),
    request_body = TailRequest,
    responses((status = OK, content_type = "application/jsonl", body = TailedEvent)),
)]
async fn tail_topics(
    AdminAccess(database): AdminAccess,
    Extension(context): Extension<Arc<RequestContext>>,
    JsonBody(request): JsonBody<TailRequest>,
) -> Result<Response> {
    let mut tail = run_blocking(move || Ok(database.tail(&request)?)).await?;
    let shutdown = context.app.shutdown.clone();
    stream_json_lines(context, move |mut writer| {
        while !shutdown.is_cancelled() {
            if let Err(error) = forward_event(&mut *tail, &mut writer) {
                return writer.finish_with_error(error);
            }
        }
        writer.finish_with_error(Error::new(ErrorCode::Unavailable, "the server is shutting down"))
    })
}

/// Waits up to `POLL_TIMEOUT` for an event. The flush checks access and the connection even if there is none.
fn forward_event(tail: &mut dyn Tail, writer: &mut LineWriter) -> Result<()> {
    if let Some(event) = tail.poll_event(POLL_TIMEOUT)? {
        writer.write_line(&serde_json::to_string(&event).map_err(Error::new_internal)?)?;
    }
    writer.flush()
}
