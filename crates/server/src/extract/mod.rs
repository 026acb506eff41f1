//! The axum extractors with which handlers read a request.

mod base_url;
mod body;
mod body_reader;
mod database;
mod query;
mod write_headers;

pub use base_url::BaseUrl;
pub use body::{BODY_MEMORY_FACTOR, JsonBody, MAX_REQUEST_BYTES, TextBody, parse_json};
pub use body_reader::BodyReader;
pub use database::{AdminAccess, ReadAccess, WriteAccess};
pub use query::Query;
pub use write_headers::{IdempotencyKey, IfMatch};
