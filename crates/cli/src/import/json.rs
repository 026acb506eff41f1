//! Reads JSON Lines, a JSON array, or a sequence of indented objects.

use std::io::BufRead;

use anyhow::{Context, Result, anyhow, ensure};
use docflume_common::json::Splitter;

use super::format::Format;
use super::limits::MAX_ROW_BYTES;
use super::lines::{INVALID_UTF8_MESSAGE, LineReader};
use super::members::Members;
use super::report::RowLocation;
use super::sink::RowSink;

/// `sample` is a prefix of `input`. Its layout takes precedence over `format`, since extensions are often inexact.
pub fn read_json(input: impl BufRead, sample: &[u8], format: Format, sink: &mut RowSink) -> Result<()> {
    let first_line = sample
        .split(|byte| matches!(byte, b'\r' | b'\n'))
        .map(<[u8]>::trim_ascii)
        .find(|line| !line.is_empty())
        .unwrap_or_default();
    if format == Format::Json {
        check_first_line(first_line)?;
    }
    // Reading by line is preferred, because an invalid row then cannot consume the rows after it.
    let is_multiline = matches!(first_line.last(), Some(b'{' | b'[' | b','));
    if first_line.starts_with(b"[") || is_multiline {
        read_values(Splitter::new(input, MAX_ROW_BYTES), sink)
    } else {
        read_lines(LineReader::new(input), sink)
    }
}

fn check_first_line(line: &[u8]) -> Result<()> {
    let line = String::from_utf8_lossy(line);
    ensure!(!line.is_empty(), "the file is empty");
    ensure!(
        line.starts_with(['{', '[']),
        "expected '{{' or '[' at line 1, found '{line:.40}'"
    );
    ensure!(
        !is_columnar_table(&line),
        "line 1 is a pandas table stored by column: write it with orient=\"records\", \
         or pass --format jsonl to import it as one document"
    );
    Ok(())
}

/// Detects the default layout of `DataFrame.to_json`, such as `{"Code":{"0":"a","1":"b"},"N":{"0":1,"1":2}}`.
fn is_columnar_table(line: &str) -> bool {
    let is_column = |value_json: &str| value_json.starts_with("{\"0\":");
    match line.split_once("\":") {
        Some((_, first_value)) if is_column(first_value) => {}
        _ => return false,
    }
    // A `line` that is truncated at the end of the sample does not parse, so only its first value is checked.
    let members = Members::parse(line).unwrap_or_default();
    members.iter().all(|(_, value_json)| is_column(value_json))
}

fn read_lines(mut reader: LineReader<impl BufRead>, sink: &mut RowSink) -> Result<()> {
    while let Some(line) = reader.read_line()? {
        if !line.bytes.trim_ascii().is_empty() {
            sink.push_row(RowLocation::Line(line.number), decode_utf8(line.bytes))?;
        }
    }
    Ok(())
}

fn read_values(mut splitter: Splitter<impl BufRead>, sink: &mut RowSink) -> Result<()> {
    let is_array = splitter.consume_if(b'[')?;
    loop {
        splitter.consume_if(b',')?;
        let is_at_end = if is_array {
            splitter.consume_if(b']')?
        } else {
            splitter.peek_byte()?.is_none()
        };
        if is_at_end {
            break;
        }
        let location = RowLocation::Line(splitter.get_line_number());
        let json = splitter.read_value_bytes().with_context(|| location)?;
        sink.push_row(location, decode_utf8(json))?;
    }
    let has_trailing_data = splitter.peek_byte()?.is_some();
    ensure!(
        !has_trailing_data,
        "line {}: there is data after the end of the array",
        splitter.get_line_number()
    );
    Ok(())
}

fn decode_utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| anyhow!(INVALID_UTF8_MESSAGE))
}
