//! State that lasts from the head of a request to the last byte of its reply.

use std::sync::{Arc, OnceLock};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::{Extensions, header};
use axum::middleware::Next;
use axum::response::Response;

use crate::access::DatabaseGrant;
use crate::app::App;
use crate::error::{Error, Result};
use crate::memory::{PERMIT_BYTES, Reservation};

/// A reply is sent in chunks of about this size, with an access check before each.
pub const REPLY_CHUNK_BYTES: usize = 256 << 10;

/// Handlers extract it with `Extension<Arc<RequestContext>>`.
pub struct RequestContext {
    pub app: Arc<App>,
    pub memory: Reservation,
    /// Set by the extractor that authorizes a request on a database.
    pub grant: OnceLock<DatabaseGrant>,
}

impl RequestContext {
    /// Fails on a route that [`run_with_context`] does not wrap.
    pub fn from_extensions(extensions: &Extensions) -> Result<&Arc<Self>> {
        extensions
            .get()
            .ok_or_else(|| Error::new_internal("the request has no context"))
    }

    /// Resizes the request's reservation to `size_bytes`. If that requires waiting, access is checked again afterwards.
    pub async fn reserve_memory(&self, size_bytes: usize) -> Result<()> {
        if self.memory.try_resize(size_bytes) {
            return Ok(());
        }
        self.memory.resize(size_bytes).await?;
        self.check_access()
    }

    /// Fails if the request would no longer be authorized, or if its database has been deleted.
    pub fn check_access(&self) -> Result<()> {
        match self.grant.get() {
            Some(grant) => grant.check_validity(),
            None => Ok(()),
        }
    }
}

/// Middleware that creates the context, and keeps it alive while a large buffered reply is sent.
pub async fn run_with_context(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Result<Response> {
    let context = Arc::new(RequestContext {
        memory: Reservation::new(app.memory_budget.clone()),
        grant: OnceLock::new(),
        app,
    });
    request.extensions_mut().insert(context.clone());
    let is_read_only = request.method().is_safe();
    let response = next.run(request).await;

    // A streamed body has no known size. Its producer holds the context.
    let size_bytes = response.body().size_hint().lower() as usize;
    if size_bytes < PERMIT_BYTES {
        return Ok(response);
    }
    if is_read_only {
        context.memory.resize(size_bytes).await?;
    } else {
        // The write has already been applied, so its reply is sent even if the budget is exhausted.
        context.memory.try_resize(size_bytes);
    }
    let (mut head, body) = response.into_parts();
    head.headers.insert(header::CONTENT_LENGTH, size_bytes.into());
    let bytes = axum::body::to_bytes(body, size_bytes)
        .await
        .map_err(Error::new_internal)?;
    Ok(Response::from_parts(head, split_into_chunks(bytes, context)))
}

fn split_into_chunks(bytes: Bytes, context: Arc<RequestContext>) -> Body {
    let bytes = Bytes::from_owner(ReservedBytes {
        bytes,
        _context: context.clone(),
    });
    let start_offsets = (0..bytes.len()).step_by(REPLY_CHUNK_BYTES);
    let take_chunk = move |start_offset: usize| -> Result<Bytes> {
        context.memory.try_exchange_overcommit();
        context.check_access()?;
        let end_offset = bytes.len().min(start_offset + REPLY_CHUNK_BYTES);
        Ok(bytes.slice(start_offset..end_offset))
    };
    Body::from_stream(futures_util::stream::iter(start_offsets.map(take_chunk)))
}

/// Keeps the reservation until the last slice of `bytes` has left the connection's write buffer.
struct ReservedBytes {
    bytes: Bytes,
    _context: Arc<RequestContext>,
}

impl AsRef<[u8]> for ReservedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
