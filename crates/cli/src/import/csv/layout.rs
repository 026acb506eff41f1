//! Infers the separator, and detects rows that unpaired quotes have merged.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::records::{Cell, QUOTING_HINT, Quoting, Record, RecordReader, Syntax};

/// In ascending order of precedence for a tie: a later separator is less common inside a cell.
const SEPARATORS: [char; 4] = [',', '|', ';', '\t'];
const SAMPLE_RECORD_COUNT: usize = 100;

/// The shape of the first records under one syntax.
pub struct Shape {
    /// The most frequent number of cells in a record, without the trailing columns that are always empty.
    pub column_count: usize,
    /// The number of records that have the most frequent number of cells, or 0 if they have one cell.
    regular_record_count: usize,
}

/// Returns the first records of `sample` whose quotes are valid under `syntax`.
pub fn read_sample_records(sample: &[u8], syntax: Syntax) -> Vec<Record> {
    RecordReader::new(sample, syntax)
        .take(SAMPLE_RECORD_COUNT)
        .map_while(Result::ok)
        .filter(|record| !record.has_text_after_quote)
        .collect()
}

pub fn measure_shape(sample: &[u8], syntax: Syntax) -> Shape {
    let records = read_sample_records(sample, syntax);
    let mut frequencies = HashMap::<usize, usize>::new();
    for record in &records {
        *frequencies.entry(record.cells.len()).or_default() += 1;
    }
    let most_frequent = frequencies
        .into_iter()
        .max_by_key(|&(cell_count, frequency)| (frequency, cell_count));
    let (cell_count, frequency) = most_frequent.unwrap_or_default();
    let is_column_used = |index: &usize| {
        records
            .iter()
            .filter_map(|record| record.cells.get(*index))
            .any(|cell| !cell.is_blank())
    };
    Shape {
        column_count: (0..cell_count).rfind(is_column_used).map_or(0, |index| index + 1),
        regular_record_count: if cell_count > 1 { frequency } else { 0 },
    }
}

/// Returns the separator that produces the most records of equal length, or `None` for a file with one column.
pub fn find_best_separator(sample: &[u8], quoting: Quoting) -> Option<char> {
    let shapes = SEPARATORS.map(|separator| {
        let shape = measure_shape(sample, Syntax::for_header(separator, quoting));
        (separator, shape)
    });
    let candidates = shapes.into_iter().filter(|(_, shape)| shape.regular_record_count > 0);
    let (separator, _) = candidates.max_by_key(|(_, shape)| (shape.regular_record_count, shape.column_count))?;
    Some(separator)
}

/// Returns the separator that a first line such as `sep=;` declares for Excel.
pub fn parse_separator_line(sample: &[u8]) -> Option<char> {
    match sample.split(|byte| matches!(byte, b'\r' | b'\n')).next()? {
        [b's', b'e', b'p', b'=', separator] | [b'"', b's', b'e', b'p', b'=', separator, b'"'] => {
            Some(char::from(*separator))
        }
        _ => None,
    }
}

/// Returns true if `header` has a space after every `separator`.
pub fn is_header_padded(header: &Record, separator: char) -> bool {
    header.cells.len() > 1 && header.source.split(separator).skip(1).all(|name| name.starts_with(' '))
}

pub fn has_equal_text(cells: &[Cell], other_cells: &[Cell]) -> bool {
    cells
        .iter()
        .map(|cell| cell.text.trim())
        .eq(other_cells.iter().map(|cell| cell.text.trim()))
}

/// Fails if `record` spans lines that would be rows with `cell_count` cells if quotes were ordinary characters.
pub fn check_rows_not_merged(record: &Record, cell_count: usize, syntax: Syntax) -> Result<()> {
    let Syntax {
        separator, is_padded, ..
    } = syntax;
    if record.first_line == record.last_line || (cell_count == 1 && separator != '\t') {
        return Ok(());
    }
    // A comma or a semicolon before a space is punctuation in a text.
    let has_punctuation = |line: &str| line.split(separator).skip(1).any(|cell| cell.starts_with(' '));
    let has_all_cells = |line: &str| line.split(separator).count() == cell_count;
    let is_row = |line: &&str| has_all_cells(line) && (separator == '\t' || is_padded || !has_punctuation(line));
    let lines = record.source.split(['\r', '\n']).filter(|line| !line.trim().is_empty());
    // An unpaired quote is inside a complete row, so the lines with the opening and the closing quote must be rows.
    let is_first_line_complete = lines.clone().next().is_some_and(has_all_cells);
    let is_last_line_complete = lines.clone().next_back().is_some_and(has_all_cells);
    if !is_first_line_complete || !is_last_line_complete {
        return Ok(());
    }
    let row_count = lines.clone().filter(is_row).count();
    ensure!(
        row_count < 2 || row_count * 2 <= lines.count(),
        "lines {} to {} are either {row_count} rows with unpaired quotes or one row with a quoted line break: \
         {QUOTING_HINT}, and otherwise --quoting double",
        record.first_line,
        record.last_line
    );
    Ok(())
}
