//! Extracts a whole request body, within the size limit and the memory budget.

use axum::extract::{FromRequest, Request};
use docflume_api::parse_definition;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::body_reader::BodyReader;
use crate::error::{Error, Result};

pub const MAX_REQUEST_BYTES: usize = 64 << 20;
/// Bytes reserved for each byte of a body: its text, its parsed form and its copy in the store's commit.
pub const BODY_MEMORY_FACTOR: usize = 3;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A UTF-8 body of any content type, without its byte order mark.
pub struct TextBody(pub String);

impl<S: Sync> FromRequest<S> for TextBody {
    type Rejection = Error;

    async fn from_request(request: Request, _state: &S) -> Result<Self> {
        let mut reader = BodyReader::with_limit(request, MAX_REQUEST_BYTES)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = reader.read_chunk().await? {
            // Reserving the whole body at once keeps requests from each holding a part and waiting for the remainder.
            let body_bytes = reader.declared_bytes.max(bytes.len() + chunk.len());
            reader.context.reserve_memory(body_bytes * BODY_MEMORY_FACTOR).await?;
            bytes.extend_from_slice(&chunk);
            // Reading the end of a complete body would cost another timer and another access check.
            if reader.declared_bytes > 0 && bytes.len() == reader.declared_bytes {
                break;
            }
        }
        if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self(text)),
            Err(error) => Err(Error::new_invalid(format!(
                "the body is not UTF-8: {}",
                error.utf8_error()
            ))),
        }
    }
}

/// A JSON body. An error names the invalid member, and never contains a secret.
pub struct JsonBody<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let TextBody(json) = TextBody::from_request(request, state).await?;
        Ok(Self(parse_definition(&json)?))
    }
}

/// Faster than [`JsonBody`], and `T` may borrow from `json`. An error may quote `json`, which must hold no secret.
pub fn parse_json<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::new_invalid(format!("the JSON is not valid: {error}")))
}
