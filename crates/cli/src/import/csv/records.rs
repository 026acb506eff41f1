//! Splits CSV text into records. Unlike the `csv` crate, it reports quoted cells and invalid quotes.

use std::borrow::Cow;
use std::io::BufRead;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use crate::import::limits::MAX_ROW_BYTES;
use crate::import::lines::{INVALID_UTF8_MESSAGE, LineReader};

const MAX_CELL_COUNT: usize = 1 << 20;
pub const QUOTING_HINT: &str = "if quotes are ordinary characters in this file, pass --quoting none";

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Quoting {
    /// A cell may be in quotes, inside which "" is a quote
    #[default]
    Double,
    /// A cell may be in quotes, inside which \" is a quote
    Backslash,
    /// Quotes are ordinary characters
    None,
}

#[derive(Clone, Copy)]
pub struct Syntax {
    pub separator: char,
    pub quoting: Quoting,
    /// White space around a cell is padding.
    pub is_padded: bool,
}

impl Syntax {
    /// Returns the syntax that applies up to and including the header, whose names are always trimmed.
    pub fn for_header(separator: char, quoting: Quoting) -> Self {
        Self {
            separator,
            quoting,
            is_padded: true,
        }
    }
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub is_quoted: bool,
}

impl Cell {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

#[derive(Default)]
pub struct Record {
    pub first_line: u64,
    pub last_line: u64,
    /// The lines of the record as they are in the file.
    pub source: String,
    pub cells: Vec<Cell>,
    pub has_text_after_quote: bool,
    has_invalid_utf8: bool,
}

impl Record {
    pub fn check_syntax(&self) -> Result<()> {
        ensure!(!self.has_invalid_utf8, INVALID_UTF8_MESSAGE);
        ensure!(
            !self.has_text_after_quote,
            "text follows a closing quote in '{:.80}', which ends at line {}: {QUOTING_HINT}, \
             or --quoting backslash if they are escaped as \\\"",
            self.source.trim_end().replace(['\r', '\n'], " "),
            self.last_line
        );
        Ok(())
    }

    /// An empty line and a row of bare separators are blank. `""` is a row of a file with one column.
    fn is_blank(&self) -> bool {
        if self.has_text_after_quote {
            return false;
        }
        match &self.cells[..] {
            [cell] if cell.is_quoted => false,
            cells => cells.iter().all(Cell::is_blank),
        }
    }
}

/// Yields the records that are not blank. An error means that the remaining input cannot be split.
pub struct RecordReader<R> {
    lines: LineReader<R>,
    pub syntax: Syntax,
}

impl<R: BufRead> Iterator for RecordReader<R> {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Result<Record>> {
        loop {
            match self.read_record() {
                Ok(Some(record)) if record.is_blank() => {}
                result => return result.transpose(),
            }
        }
    }
}

impl<R: BufRead> RecordReader<R> {
    pub fn new(input: R, syntax: Syntax) -> Self {
        Self {
            lines: LineReader::new(input),
            syntax,
        }
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        let mut record = Record::default();
        if !self.append_line(&mut record)? {
            return Ok(None);
        }
        record.first_line = record.last_line;
        let mut cell_start = 0;
        loop {
            let cell_end = self.read_cell(&mut record, cell_start)?;
            if !record.source[cell_end..].starts_with(self.syntax.separator) {
                return Ok(Some(record));
            }
            ensure!(
                record.cells.len() < MAX_CELL_COUNT,
                "line {} has over {MAX_CELL_COUNT} cells",
                record.first_line
            );
            cell_start = cell_end + self.syntax.separator.len_utf8();
        }
    }

    /// Appends the cell at offset `cell_start` of `record.source` to `record.cells`, and returns the offset of its end.
    fn read_cell(&mut self, record: &mut Record, cell_start: usize) -> Result<usize> {
        let Syntax { quoting, is_padded, .. } = self.syntax;
        let delimiter_offset = self.find_delimiter(&record.source, cell_start);
        let raw_text = &record.source[cell_start..delimiter_offset];
        let unpadded_text = if is_padded { raw_text.trim_start() } else { raw_text };
        if quoting == Quoting::None || !unpadded_text.starts_with('"') {
            let text = if is_padded { raw_text.trim() } else { raw_text };
            record.cells.push(Cell {
                text: text.into(),
                is_quoted: false,
            });
            return Ok(delimiter_offset);
        }
        let content_start = delimiter_offset - unpadded_text.len() + 1;
        let content_end = self.find_closing_quote(record, content_start)?;
        let escaped_quote = if quoting == Quoting::Backslash { "\\\"" } else { "\"\"" };
        let text = record.source[content_start..content_end].replace(escaped_quote, "\"");
        record.cells.push(Cell { text, is_quoted: true });
        let cell_end = self.find_delimiter(&record.source, content_end + 1);
        record.has_text_after_quote |= !record.source[content_end + 1..cell_end].trim().is_empty();
        Ok(cell_end)
    }

    /// Returns the offset of the first separator or line terminator at or after `offset`, or the length of `source`.
    fn find_delimiter(&self, source: &str, offset: usize) -> usize {
        source[offset..]
            .find([self.syntax.separator, '\r', '\n'])
            .map_or(source.len(), |distance| offset + distance)
    }

    /// Appends lines to `record.source` until it has an unescaped quote at or after `offset`.
    fn find_closing_quote(&mut self, record: &mut Record, mut offset: usize) -> Result<usize> {
        let opening_line = record.last_line;
        loop {
            let Some(distance) = record.source[offset..].find('"') else {
                offset = record.source.len();
                if offset > MAX_ROW_BYTES || !self.append_line(record)? {
                    bail!(
                        "line {}: the quote opened at line {opening_line} is not closed: {QUOTING_HINT}",
                        record.first_line
                    );
                }
                continue;
            };
            let (prefix, suffix) = record.source.split_at(offset + distance);
            offset = match self.syntax.quoting {
                Quoting::Double if suffix.starts_with("\"\"") => prefix.len() + 2,
                Quoting::Backslash if prefix.ends_with('\\') => prefix.len() + 1,
                _ => return Ok(prefix.len()),
            };
        }
    }

    /// Returns false at the end of the input.
    fn append_line(&mut self, record: &mut Record) -> Result<bool> {
        let Some(line) = self.lines.read_line()? else {
            return Ok(false);
        };
        let text = String::from_utf8_lossy(line.bytes);
        record.has_invalid_utf8 |= matches!(text, Cow::Owned(_));
        record.source.push_str(&text);
        record.last_line = line.number;
        Ok(true)
    }
}
