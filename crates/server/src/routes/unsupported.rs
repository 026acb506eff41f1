//! The reply to a request that no route handles.

use axum::http::{Method, Uri};

use crate::error::Error;

/// `uri` may be a path of RavenDB's API, in which case the error names the missing feature.
pub async fn reject_request(method: Method, uri: Uri) -> Error {
    match uri.path().split('/').find_map(get_unsupported_feature) {
        Some(feature) => Error::new_unsupported(feature),
        None => Error::new_unsupported(format!("{method} {}", uri.path())),
    }
}

fn get_unsupported_feature(path_segment: &str) -> Option<&'static str> {
    let feature = match path_segment {
        "queries" => "RQL queries",
        "indexes" => "indexes",
        "attachments" => "attachments",
        "counters" => "counters",
        "timeseries" => "time series",
        "revisions" => "revisions",
        "subscriptions" => "subscriptions",
        "cmpxchg" => "compare-exchange values",
        "changes" => "the Changes API",
        "multi_get" => "lazy operations",
        "smuggler" => "Smuggler: use 'docflume import' and 'docflume export'",
        _ => return None,
    };
    Some(feature)
}
