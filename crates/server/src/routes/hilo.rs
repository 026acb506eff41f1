//! The HiLo algorithm: allocates the ranges of numbers from which RavenDB's clients generate document ids.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use chrono::{DateTime, NaiveDateTime, Utc};
use docflume::{Database, Operation, Precondition, StoreError};
use docflume_common::format_timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::topology::NODE_TAG;
use crate::app::{App, Routes};
use crate::error::Result;
use crate::extract::{Query, WriteAccess, parse_json};

const MIN_RANGE_SIZE: u64 = 32;
const MAX_RANGE_SIZE: u64 = 1 << 20;
/// A client that exhausts a range in less time gets one of twice the size.
const GROWTH_THRESHOLD_SECONDS: i64 = 30;
/// A client that needs longer gets a range of half the size.
const SHRINK_THRESHOLD_SECONDS: i64 = 60;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(allocate_range))
        .routes(routes!(return_range))
}

#[derive(Deserialize)]
struct HiloDocument {
    /// The highest number that has been allocated.
    #[serde(rename = "Max")]
    max: u64,
}

#[utoipa::path(
    get,
    path = "/databases/{database}/hilo/next",
    params(("database" = String, Path), ("tag" = String, Query)),
    responses((status = CREATED, body = Object)),
)]
async fn allocate_range(
    State(app): State<Arc<App>>,
    WriteAccess(database): WriteAccess,
    query: Query,
) -> Result<(StatusCode, Json<Value>)> {
    let tag = query.get_required("tag")?;
    let previous_size = query.parse_number("lastBatchSize")?.unwrap_or(0);
    let previous_time = query.get("lastRangeAt").and_then(parse_range_time);
    let range_size = compute_range_size(previous_size, previous_time);
    let client_max = query.parse_number("lastMax")?.unwrap_or(0);

    let advance_max = |stored_max: u64| stored_max.max(client_max).saturating_add(range_size);
    let high = update_max(&app, &database, tag, advance_max).await?;
    let separator = query.get("identityPartsSeparator").unwrap_or("/");
    let reply = json!({
        "Prefix": format!("{tag}{separator}"),
        "Low": high - range_size + 1,
        "High": high,
        "LastSize": range_size,
        "ServerTag": NODE_TAG,
        "LastRangeAt": format_timestamp(Utc::now()),
    });
    Ok((StatusCode::CREATED, Json(reply)))
}

/// Ignores whatever follows the seconds.
fn parse_range_time(text: &str) -> Option<DateTime<Utc>> {
    let (time, _remainder) = NaiveDateTime::parse_and_remainder(text, "%Y-%m-%dT%H:%M:%S").ok()?;
    Some(time.and_utc())
}

fn compute_range_size(previous_size: u64, previous_time: Option<DateTime<Utc>>) -> u64 {
    let elapsed_seconds = previous_time.map(|time| (Utc::now() - time).num_seconds());
    let range_size = match elapsed_seconds {
        Some(..GROWTH_THRESHOLD_SECONDS) => previous_size.saturating_mul(2),
        Some(GROWTH_THRESHOLD_SECONDS..=SHRINK_THRESHOLD_SECONDS) => previous_size,
        _ => previous_size / 2,
    };
    range_size.clamp(MIN_RANGE_SIZE, MAX_RANGE_SIZE)
}

/// Releases the numbers after `last` of the range that ends at `end`, unless a later range has been allocated.
#[utoipa::path(
    put,
    path = "/databases/{database}/hilo/return",
    params(("database" = String, Path), ("tag" = String, Query), ("end" = u64, Query), ("last" = u64, Query)),
    responses((status = NO_CONTENT)),
)]
async fn return_range(
    State(app): State<Arc<App>>,
    WriteAccess(database): WriteAccess,
    query: Query,
) -> Result<StatusCode> {
    let range_end = query.parse_number::<u64>("end")?;
    let last_used = query.parse_number::<u64>("last")?;
    if let Some(range_end) = range_end
        && let Some(last_used) = last_used
    {
        let release_unused = |stored_max| {
            if stored_max == range_end {
                last_used.min(range_end)
            } else {
                stored_max
            }
        };
        update_max(&app, &database, query.get_required("tag")?, release_unused).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Applies `compute_max` to the stored maximum of `tag` in a compare-and-set loop, and returns the new maximum.
async fn update_max(app: &App, database: &Arc<Database>, tag: &str, compute_max: impl Fn(u64) -> u64) -> Result<u64> {
    let id = format!("Raven/Hilo/{tag}");
    loop {
        let document_id = id.clone();
        let document = app
            .readers
            .read_snapshot(database, move |snapshot| Ok(snapshot.get_document(&document_id)?))
            .await?;
        let stored_max = match &document {
            Some(document) => parse_json::<HiloDocument>(&document.json)?.max,
            None => 0,
        };
        let new_max = compute_max(stored_max);
        let json = json!({ "Max": new_max, "@metadata": { "@collection": "@hilo" } }).to_string();
        let precondition = Precondition::from_version(document.map(|document| document.change_vector));
        let operation = Operation::put(&id, &json)?.with_precondition(precondition);
        match database.write(vec![operation]).await {
            Ok(_) => return Ok(new_max),
            Err(StoreError::Conflict { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
