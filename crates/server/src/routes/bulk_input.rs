//! The body of a bulk insert as a blocking reader, which reserves memory as the body arrives.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use bytes::{Buf, Bytes};
use tokio::runtime::Handle;

use crate::error::{Error, Result};
use crate::extract::{BODY_MEMORY_FACTOR, BodyReader};
use crate::memory::PERMIT_BYTES;

/// Reserved for the thread of a bulk insert, so that the budget also limits their number.
pub const BASE_MEMORY_BYTES: usize = PERMIT_BYTES;
/// A `BulkInsert` holds two chunks of 4 MiB: one that it fills, and one that it commits.
const MAX_UNCOMMITTED_BYTES: usize = 8 << 20;

pub struct BulkInput<'a> {
    body: BodyReader,
    runtime: Handle,
    chunk: Bytes,
    received_bytes: usize,
    /// The bytes consumed of the current command. The caller sets it to 0 before each command.
    command_bytes: &'a Cell<usize>,
    /// The splitter's buffer keeps this size.
    largest_command_bytes: usize,
    error: Option<Error>,
}

impl<'a> BulkInput<'a> {
    pub fn new(body: BodyReader, runtime: Handle, command_bytes: &'a Cell<usize>) -> Self {
        Self {
            body,
            runtime,
            chunk: Bytes::new(),
            received_bytes: 0,
            command_bytes,
            largest_command_bytes: 0,
            error: None,
        }
    }

    /// Returns the error that made a read fail, if there was one.
    pub fn into_result(self) -> Result<()> {
        match self.error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Leaves `chunk` empty only at the end of the body.
    async fn receive_chunk(&mut self) -> Result<()> {
        while self.chunk.is_empty() {
            let Some(chunk) = self.body.read_chunk().await? else {
                return Ok(());
            };
            self.chunk = chunk;
        }
        self.received_bytes += self.chunk.len();
        let uncommitted_bytes = self.received_bytes.min(MAX_UNCOMMITTED_BYTES);
        let required_bytes = BASE_MEMORY_BYTES + uncommitted_bytes + self.largest_command_bytes * BODY_MEMORY_FACTOR;
        self.body.context.memory.resize(required_bytes).await
    }
}

impl BufRead for BulkInput<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.is_empty()
            && let Err(error) = self.runtime.clone().block_on(self.receive_chunk())
        {
            self.error = Some(error);
            return Err(io::ErrorKind::Other.into());
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, byte_count: usize) {
        self.chunk.advance(byte_count);
        self.command_bytes.update(|command_bytes| command_bytes + byte_count);
        self.largest_command_bytes = self.largest_command_bytes.max(self.command_bytes.get());
    }
}

impl Read for BulkInput<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.fill_buf()?.read(buffer)?;
        self.consume(byte_count);
        Ok(byte_count)
    }
}
