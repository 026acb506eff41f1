//! Encodes a stream of documents in an export format. Each `write_` function returns the number of documents.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use flate2::write::GzEncoder;
use indexmap::IndexSet;

use crate::import::{Format, Members, decode_string, encode_cell, encode_string};

const BUFFER_BYTES: usize = 256 << 10;
const MAX_FIELD_COLUMN_COUNT: usize = 16_384;
/// The members of `@metadata` that have a CSV column of their own, before the fields.
const LEADING_COLUMNS: [&str; 2] = ["@id", "@collection"];

/// Writes to `file`, with the compression that the extension of `path` selects.
pub fn write_compressed(
    documents: impl Iterator<Item = Result<String>>,
    format: Format,
    path: &Path,
    file: &File,
) -> Result<u64> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("gz") => {
            let mut encoder = GzEncoder::new(file, flate2::Compression::default());
            let document_count = write_documents(documents, format, &mut encoder)?;
            encoder.finish()?;
            Ok(document_count)
        }
        Some("zst") => {
            let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            let document_count = write_documents(documents, format, &mut encoder)?;
            encoder.finish()?;
            Ok(document_count)
        }
        _ => write_documents(documents, format, file),
    }
}

pub fn write_documents(
    documents: impl Iterator<Item = Result<String>>,
    format: Format,
    output: impl Write,
) -> Result<u64> {
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    let document_count = match format {
        Format::Jsonl => write_json_lines(documents, &mut output)?,
        Format::Json => write_json_array(documents, &mut output)?,
        Format::Csv | Format::Tsv => write_csv(documents, format.get_default_separator(), &mut output)?,
        Format::Ravendb => bail!("the format 'ravendb' is supported only for import"),
    };
    output.flush()?;
    Ok(document_count)
}

fn write_json_lines(documents: impl Iterator<Item = Result<String>>, output: &mut impl Write) -> Result<u64> {
    let mut document_count = 0;
    for json in documents {
        writeln!(output, "{}", json?)?;
        document_count += 1;
    }
    Ok(document_count)
}

fn write_json_array(documents: impl Iterator<Item = Result<String>>, output: &mut impl Write) -> Result<u64> {
    let mut document_count = 0;
    for json in documents {
        let prefix = if document_count == 0 { '[' } else { ',' };
        write!(output, "{prefix}\n{}", json?)?;
        document_count += 1;
    }
    let suffix = if document_count == 0 { "[]" } else { "\n]" };
    writeln!(output, "{suffix}")?;
    Ok(document_count)
}

/// The columns are known only after the last document, so the documents go to a temporary file first.
fn write_csv(documents: impl Iterator<Item = Result<String>>, separator: char, output: &mut impl Write) -> Result<u64> {
    let mut field_columns = IndexSet::new();
    let mut spool = BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?);
    let mut document_count = 0;
    for json in documents {
        let json = json?;
        let mut fields = Members::parse(&json)?;
        fields.remove("@metadata");
        field_columns.extend(fields.iter().map(|(name_json, _)| encode_cell(name_json)));
        ensure!(
            field_columns.len() <= MAX_FIELD_COLUMN_COUNT,
            "the documents have more than {MAX_FIELD_COLUMN_COUNT} field names: export JSON Lines"
        );
        writeln!(spool, "{json}")?;
        document_count += 1;
    }
    let mut spool = spool.into_inner()?;
    spool.rewind()?;

    let separator = separator.to_string();
    let mut header = Vec::from(LEADING_COLUMNS.map(encode_column_name));
    header.extend(field_columns.iter().cloned());
    header.push(encode_column_name("@metadata"));
    // Excel reads UTF-8 only after a byte order mark.
    writeln!(output, "\u{feff}{}", header.join(&separator))?;
    for json in BufReader::with_capacity(BUFFER_BYTES, spool).lines() {
        let cells = build_csv_row(&json?, &field_columns)?;
        writeln!(output, "{}", cells.join(&separator))?;
    }
    Ok(document_count)
}

fn encode_column_name(name: &str) -> String {
    encode_cell(&encode_string(name))
}

/// Returns the encoded cells `@id`, `@collection`, one for each of `field_columns`, and the remaining `@metadata`.
fn build_csv_row(json: &str, field_columns: &IndexSet<String>) -> Result<Vec<String>> {
    let fields = Members::parse(json)?;
    let mut metadata = fields.parse_metadata()?;
    metadata.remove("@change-vector");
    let mut cells = Vec::with_capacity(LEADING_COLUMNS.len() + field_columns.len() + 1);
    for name in LEADING_COLUMNS {
        if let Some(value_json) = metadata.get(name)
            && decode_string(value_json).is_some_and(|text| !text.is_empty())
        {
            cells.push(encode_cell(value_json));
            metadata.remove(name);
        } else {
            cells.push(String::new());
        }
    }
    let mut field_cells = vec![String::new(); field_columns.len()];
    for (name_json, value_json) in fields.iter() {
        if let Some(column_index) = field_columns.get_index_of(&encode_cell(name_json)) {
            field_cells[column_index] = encode_cell(value_json);
        }
    }
    cells.extend(field_cells);
    cells.push(encode_cell(&metadata.to_string()));
    Ok(cells)
}
