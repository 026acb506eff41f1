//! Reads CSV and TSV as spreadsheets, data-frame libraries, RavenDB and `docflume export` write them.

mod cell_encoding;
mod dialect;
mod header;
mod layout;
mod object;
mod options;
mod records;
mod scalars;
mod schema;

use std::io::BufRead;

use anyhow::{Context, Result, ensure};

pub use cell_encoding::encode_cell;
use dialect::Dialect;
pub use options::CsvOptions;
use records::{Cell, Quoting, Record, RecordReader, Syntax};
use schema::Schema;

use super::format::Format;
use super::limits::SAMPLE_BYTES;
use super::report::RowLocation;
use super::sink::RowSink;

const TOTAL_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// `sample` is a prefix of `input`. `id_field` is the value of `--id`.
pub fn read_csv(
    input: impl BufRead,
    sample: &[u8],
    format: Format,
    options: &CsvOptions,
    id_field: Option<&str>,
    sink: &mut RowSink,
) -> Result<()> {
    let quoting = options.quoting.unwrap_or_default();
    let declared_separator = layout::parse_separator_line(sample);
    let separator = options
        .separator
        .or(declared_separator)
        .unwrap_or_else(|| infer_separator(sample, format, quoting));
    let mut reader = RecordReader::new(input, Syntax::for_header(separator, quoting));
    if options.header_line.is_none() {
        header::check_header_unambiguous(sample, reader.syntax)?;
    }
    let column_count = layout::measure_shape(sample, reader.syntax).column_count;
    if declared_separator.is_some() {
        // The first record is the `sep=` line.
        reader.next().transpose()?;
    }
    let header = read_header(&mut reader, options.header_line, column_count, sink)?;
    reader.syntax.is_padded = layout::is_header_padded(&header, separator);
    let syntax = reader.syntax;

    let is_repeated_header = |record: &Record| layout::has_equal_text(&record.cells, &header.cells);
    let mut records = reader.filter(|result| !result.as_ref().is_ok_and(is_repeated_header));
    let first_records = read_first_records(&mut records);
    let sample_records = Vec::from_iter(first_records.iter().flatten());
    let schema = Schema::infer(&header, &sample_records, separator, options, id_field)
        .with_context(|| RowLocation::Line(header.first_line))?;
    if schema.has_row_numbers() {
        sink.lock_report()
            .add_note("The unnamed first column numbers the rows, and is not stored.".into());
    }

    let can_have_unpaired_quotes = options.quoting.is_none() && schema.dialect == Dialect::Plain;
    let convert_record = |record: &Record, row_index: u64| {
        if can_have_unpaired_quotes {
            layout::check_rows_not_merged(record, header.cells.len(), syntax)?;
        }
        record.check_syntax()?;
        schema.build_document(&record.cells, row_index)
    };
    for (record, row_index) in first_records.into_iter().chain(records).zip(0..) {
        let record = record?;
        let line_number = record.first_line;
        if has_total_label(&record) {
            sink.lock_report().add_note(format!(
                "Line {line_number} looks like a total, and was read as an ordinary row."
            ));
        }
        sink.push_row(RowLocation::Line(line_number), convert_record(&record, row_index))?;
    }
    Ok(())
}

/// Skips the records above the header. If `header_line` is `None`, the header is inferred from `column_count`.
fn read_header(
    reader: &mut RecordReader<impl BufRead>,
    header_line: Option<u64>,
    column_count: usize,
    sink: &RowSink,
) -> Result<Record> {
    let mut has_skipped_line = false;
    let header = loop {
        let record = reader.next().context("the file has no header row")??;
        let line_number = record.first_line;
        let is_header = match header_line {
            Some(header_line) => line_number >= header_line,
            None => header::is_header(&record, column_count),
        };
        if is_header {
            break record;
        }
        has_skipped_line = true;
        sink.lock_report().add_note(format!(
            "Line {line_number} is above the header, and was skipped. \
             If it is the header, pass --header-line {line_number}."
        ));
    };
    let line_number = header.first_line;
    let separator = reader.syntax.separator;
    header
        .check_syntax()
        .with_context(|| format!("line {line_number}, read with --separator {separator:?}"))?;
    let is_number = |cell: &Cell| scalars::parse_number(&cell.text, '.').is_some();
    let is_data_row = header_line.is_none() && has_skipped_line && header.cells.iter().all(is_number);
    ensure!(
        !is_data_row,
        "line {line_number} is '{:.80}'; expected column names: pass --header-line, and --separator if needed",
        header.source.trim_end()
    );
    Ok(header)
}

/// In a TSV file, a separator other than tab is inferred only if it produces an unambiguous header.
fn infer_separator(sample: &[u8], format: Format, quoting: Quoting) -> char {
    let is_acceptable = |&separator: &char| {
        let syntax = Syntax::for_header(separator, quoting);
        format != Format::Tsv || header::check_header_unambiguous(sample, syntax).is_ok()
    };
    layout::find_best_separator(sample, quoting)
        .filter(is_acceptable)
        .unwrap_or(format.get_default_separator())
}

/// Reads records until they total `SAMPLE_BYTES`. An error is the last element.
fn read_first_records(records: &mut impl Iterator<Item = Result<Record>>) -> Vec<Result<Record>> {
    let mut first_records = Vec::new();
    let mut total_bytes = 0;
    while total_bytes < SAMPLE_BYTES
        && let Some(result) = records.next()
    {
        let Ok(record) = &result else {
            first_records.push(result);
            break;
        };
        total_bytes += record.source.len();
        first_records.push(result);
    }
    first_records
}

fn has_total_label(record: &Record) -> bool {
    let first_text = &record.cells[0].text;
    TOTAL_LABELS.iter().any(|label| first_text.eq_ignore_ascii_case(label))
}
