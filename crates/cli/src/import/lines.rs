//! Splits text at LF, CRLF and CR.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};

use super::limits::MAX_ROW_BYTES;

pub const INVALID_UTF8_MESSAGE: &str = "the text is not UTF-8: name its encoding, as in --encoding windows-1252";

pub struct Line<'a> {
    /// Counted from 1.
    pub number: u64,
    /// Includes the line terminator.
    pub bytes: &'a [u8],
}

pub struct LineReader<R> {
    input: R,
    line: Vec<u8>,
    line_number: u64,
}

impl<R: BufRead> LineReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            line: Vec::new(),
            line_number: 0,
        }
    }

    /// Returns `None` at the end of the input.
    pub fn read_line(&mut self) -> Result<Option<Line<'_>>> {
        self.line_number += 1;
        self.fill_line().with_context(|| format!("line {}", self.line_number))?;
        if self.line.is_empty() {
            return Ok(None);
        }
        Ok(Some(Line {
            number: self.line_number,
            bytes: &self.line,
        }))
    }

    fn fill_line(&mut self) -> Result<()> {
        self.line.clear();
        while !matches!(self.line.last(), Some(b'\r' | b'\n')) {
            let chunk = self.input.fill_buf()?;
            if chunk.is_empty() {
                return Ok(());
            }
            let consumed_bytes = memchr::memchr2(b'\r', b'\n', chunk).map_or(chunk.len(), |index| index + 1);
            self.line.extend_from_slice(&chunk[..consumed_bytes]);
            self.input.consume(consumed_bytes);
            ensure!(
                self.line.len() <= MAX_ROW_BYTES,
                "the line is longer than {} MiB",
                MAX_ROW_BYTES >> 20
            );
        }
        if self.line.ends_with(b"\r") && self.input.fill_buf()?.starts_with(b"\n") {
            self.line.push(b'\n');
            self.input.consume(1);
        }
        Ok(())
    }
}
