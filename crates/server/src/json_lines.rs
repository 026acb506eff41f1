//! Replies in JSON Lines, which a thread produces as fast as the client reads them.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use docflume_api::ErrorCode;
use futures_util::TryStreamExt;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::context::{REPLY_CHUNK_BYTES, RequestContext};
use crate::error::{Error, Result};
use crate::threads::stream_from_thread;

/// If `write_lines` fails or panics, the connection is aborted, so the client cannot mistake that for the end.
pub fn stream_json_lines(
    context: Arc<RequestContext>,
    write_lines: impl FnOnce(LineWriter) -> Result<()> + Send + 'static,
) -> Result<Response> {
    let chunks = stream_from_thread(move |sender| {
        write_lines(LineWriter {
            context,
            sender,
            buffer: Vec::new(),
            has_sent_partial_line: false,
        })
    })?;
    let chunks = chunks.inspect_err(|error| tracing::warn!("a streamed reply was aborted: {error}"));
    let body = Body::from_stream(chunks);
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], body).into_response())
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ErrorLine {
    error: String,
    code: ErrorCode,
}

/// Buffers lines until [`LineWriter::flush`] is called or a chunk is full.
pub struct LineWriter {
    context: Arc<RequestContext>,
    sender: mpsc::Sender<Bytes>,
    buffer: Vec<u8>,
    has_sent_partial_line: bool,
}

impl LineWriter {
    pub fn write_line(&mut self, line: &str) -> Result<()> {
        for part in line.as_bytes().chunks(REPLY_CHUNK_BYTES) {
            if self.buffer.len() + part.len() > REPLY_CHUNK_BYTES {
                self.flush()?;
            }
            self.buffer.extend_from_slice(part);
        }
        self.buffer.push(b'\n');
        Ok(())
    }

    /// Fails if the caller's access has ended or the connection is closed, even if the buffer is empty.
    pub fn flush(&mut self) -> Result<()> {
        self.context.check_access()?;
        self.context.memory.try_exchange_overcommit();
        let chunk = std::mem::take(&mut self.buffer);
        if let Some(last_byte) = chunk.last() {
            self.has_sent_partial_line = *last_byte != b'\n';
        }
        // The HTTP layer skips an empty chunk.
        self.send_chunk(chunk.into())
    }

    /// Discards the buffer and sends `error` as the last line, which a caller without access may also read. If only a
    /// part of a line has been sent, it returns `error` instead, which aborts the connection.
    pub fn finish_with_error(self, error: Error) -> Result<()> {
        if self.has_sent_partial_line {
            return Err(error);
        }
        let error_line = ErrorLine {
            error: error.to_string(),
            code: error.get_code(),
        };
        let mut chunk = serde_json::to_vec(&error_line).map_err(Error::new_internal)?;
        chunk.push(b'\n');
        self.send_chunk(chunk.into())
    }

    fn send_chunk(&self, chunk: Bytes) -> Result<()> {
        self.sender
            .blocking_send(chunk)
            .map_err(|_| Error::new_invalid("the connection is closed"))
    }
}
