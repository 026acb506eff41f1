//! Discards the part of a request body that its handler has not read.
//!
//! Otherwise hyper closes the connection without announcing it. A client that is still sending then gets a broken pipe
//! instead of the reply, and one that reuses the connection loses its next request.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures_util::StreamExt;
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use tokio::runtime::Handle;

/// The connection is closed if the rest of the body takes longer than this to arrive.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);

pub struct DrainingBody {
    /// `None` once the body has ended.
    body: Option<Incoming>,
    /// A bulk insert drops its body on a thread outside the runtime.
    runtime: Handle,
}

impl DrainingBody {
    pub fn new(body: Incoming) -> Self {
        Self {
            body: Some(body),
            runtime: Handle::current(),
        }
    }
}

impl HttpBody for DrainingBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Some(body) = &mut self.body else {
            return Poll::Ready(None);
        };
        let frame = ready!(Pin::new(body).poll_frame(context));
        if !matches!(frame, Some(Ok(_))) {
            self.body = None;
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        match &self.body {
            Some(body) => body.size_hint(),
            None => SizeHint::with_exact(0),
        }
    }
}

impl Drop for DrainingBody {
    fn drop(&mut self) {
        if let Some(body) = self.body.take()
            && !body.is_end_stream()
        {
            self.runtime.spawn(discard_body(body));
        }
    }
}

async fn discard_body(body: Incoming) {
    let mut chunks = Body::new(body).into_data_stream();
    let discard_chunks = async { while let Some(Ok(_)) = chunks.next().await {} };
    let _ = tokio::time::timeout(DISCARD_TIMEOUT, discard_chunks).await;
}
