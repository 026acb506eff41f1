//! Extracts the request headers that modify a write.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::header::{self, HeaderName};
use axum::http::request::Parts;
use docflume::{CommitHandle, Database, Operation, Precondition, WriteResult};

use crate::error::{Error, Result};

static IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// The precondition that the `If-Match` header states.
pub struct IfMatch(pub Precondition);

impl<S: Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _state: &S) -> Result<Self, Infallible> {
        let Some(header_value) = parts.headers.get(header::IF_MATCH) else {
            return Ok(Self(Precondition::Any));
        };
        let quoted_text = String::from_utf8_lossy(header_value.as_bytes());
        Ok(Self(Precondition::from_wire_format(Some(
            quoted_text.trim_matches('"'),
        ))))
    }
}

/// The value of the `Idempotency-Key` header, without the optional quotes around it.
pub struct IdempotencyKey(pub Option<String>);

impl IdempotencyKey {
    /// Applies `operations` atomically, unless an earlier request with this key has applied them.
    pub fn write(self, database: &Database, operations: Vec<Operation>) -> CommitHandle<Vec<WriteResult>> {
        match self.0 {
            Some(request_id) => database.write_once(request_id, operations),
            None => database.write(operations),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _state: &S) -> Result<Self> {
        let Some(header_value) = parts.headers.get(&IDEMPOTENCY_KEY) else {
            return Ok(Self(None));
        };
        let text = str::from_utf8(header_value.as_bytes())
            .map_err(|error| Error::new_invalid(format!("the header 'Idempotency-Key' is not UTF-8: {error}")))?;
        let unquoted_text = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        Ok(Self(Some(unquoted_text.unwrap_or(text).into())))
    }
}
