//! Reads a request body chunk by chunk, for as long as the client keeps sending and has access.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::BoxError;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use docflume_api::ErrorCode;
use futures_util::StreamExt;
use http_body_util::{BodyDataStream, LengthLimitError, Limited};

use crate::context::RequestContext;
use crate::error::{Error, Result};

const ACCESS_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// As an extractor, it accepts a body of any size.
pub struct BodyReader {
    pub context: Arc<RequestContext>,
    chunks: BodyDataStream<Limited<Body>>,
    max_body_bytes: usize,
    /// The `Content-Length`, or 0 if there is none. The decompression layer removes that of a compressed body.
    pub declared_bytes: usize,
}

impl<S: Sync> FromRequest<S> for BodyReader {
    type Rejection = Error;

    async fn from_request(request: Request, _state: &S) -> Result<Self> {
        Self::with_limit(request, usize::MAX)
    }
}

impl BodyReader {
    /// `max_body_bytes` applies after decompression. A larger `Content-Length` is rejected before the body is read.
    pub fn with_limit(request: Request, max_body_bytes: usize) -> Result<Self> {
        let declared_bytes = parse_content_length(request.headers()).unwrap_or(0);
        if declared_bytes > max_body_bytes {
            return Err(build_limit_error(max_body_bytes));
        }
        check_content_encoding(request.headers())?;
        Ok(Self {
            context: RequestContext::from_extensions(request.extensions())?.clone(),
            chunks: BodyDataStream::new(Limited::new(request.into_body(), max_body_bytes)),
            max_body_bytes,
            declared_bytes,
        })
    }

    /// Returns decompressed bytes, or `None` at the end of the body.
    pub async fn read_chunk(&mut self) -> Result<Option<Bytes>> {
        let idle_timeout = self.context.app.limits.idle_timeout;
        let start_time = Instant::now();
        while start_time.elapsed() < idle_timeout {
            let timed_read = tokio::time::timeout(ACCESS_CHECK_INTERVAL, self.chunks.next()).await;
            self.context.check_access()?;
            if let Ok(chunk) = timed_read {
                return chunk.transpose().map_err(|error| self.convert_read_error(&error));
            }
        }
        let message = format!("the client sent no part of the request body for {idle_timeout:?} (--idle-timeout)");
        Err(Error::new(ErrorCode::Timeout, message))
    }

    fn convert_read_error(&self, error: &BoxError) -> Error {
        if error.is::<LengthLimitError>() {
            return build_limit_error(self.max_body_bytes);
        }
        Error::new_invalid(format!("cannot read the request body: {error}"))
    }
}

fn parse_content_length(headers: &HeaderMap) -> Option<usize> {
    headers.get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// The decompression layer removes the header if it supports the encoding.
fn check_content_encoding(headers: &HeaderMap) -> Result<()> {
    if let Some(encoding) = headers.get(header::CONTENT_ENCODING)
        && encoding != "identity"
    {
        let encoding = encoding.as_bytes().escape_ascii();
        let message = format!("'Content-Encoding' is '{encoding}'; expected gzip, deflate, br or zstd");
        return Err(Error::new_invalid(message).with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
    }
    Ok(())
}

fn build_limit_error(max_body_bytes: usize) -> Error {
    let limit_mebibytes = max_body_bytes >> 20;
    Error::new_too_large(format!(
        "the request body exceeds the limit of {limit_mebibytes} MiB; use bulk insert for more"
    ))
}
