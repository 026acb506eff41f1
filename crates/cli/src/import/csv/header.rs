//! Distinguishes the header from the titles above it.

use anyhow::{Result, bail};

use super::layout::{is_header_padded, measure_shape, read_sample_records};
use super::records::{Cell, Record, Syntax};

/// With fewer columns, the lines below a title may be single values such as `Smith,John`.
const MIN_WIDE_TABLE_COLUMN_COUNT: usize = 3;

/// A header has a cell for each column, and names most columns or all but the leading index columns.
pub fn is_header(record: &Record, column_count: usize) -> bool {
    if record.source.starts_with("# ") && record.cells.len() != column_count {
        return false;
    }
    // R's `write.table` quotes every name, and has no cell for the column of row names.
    let omitted_count = usize::from(record.cells.iter().all(|cell| cell.is_quoted));
    if record.cells.len() + omitted_count < column_count {
        return false;
    }
    let name_count = record.cells.iter().filter(|cell| !cell.is_blank()).count();
    let index_column_count = record.cells.iter().take_while(|cell| cell.is_blank()).count();
    name_count * 2 > column_count
        || (name_count == index_column_count && name_count + index_column_count == column_count)
}

/// Fails if a line above the inferred header could be the header instead, with fewer columns.
pub fn check_header_unambiguous(sample: &[u8], syntax: Syntax) -> Result<()> {
    let column_count = measure_shape(sample, syntax).column_count;
    let records = read_sample_records(sample, syntax);
    let Some(header_index) = records.iter().position(|record| is_header(record, column_count)) else {
        return Ok(());
    };
    let header = &records[header_index];
    if has_name_above_numbers(header, &records[header_index + 1..]) {
        return Ok(());
    }
    let is_wide_table = column_count >= MIN_WIDE_TABLE_COLUMN_COUNT && !is_header_padded(header, syntax.separator);
    let is_unambiguous_title = |record: &Record| {
        let is_directive = record.source.starts_with('#') || record.source.trim_start_matches('"').starts_with("sep=");
        // A spreadsheet fills the row of a title with empty cells.
        is_directive || record.cells.len() >= column_count || (record.cells.len() == 1 && is_wide_table)
    };
    // Everything above an empty line is a title.
    let pairs = records[..=header_index].windows(2).rev();
    let adjacent_records = pairs
        .take_while(|pair| pair[0].last_line + 1 == pair[1].first_line)
        .map(|pair| &pair[0]);
    let Some(candidate) = adjacent_records.filter(|record| !is_unambiguous_title(record)).last() else {
        return Ok(());
    };
    let candidate_line = candidate.first_line;
    let header_line = header.first_line;
    bail!(
        "the header is ambiguous: with the separator {:?}, line {candidate_line} has {} cell(s) and line {header_line} \
         has {}. If line {candidate_line} is a title, pass --header-line {header_line}. If it is the header, pass \
         --header-line {candidate_line}, and for a file with one column also --separator '\\t'",
        syntax.separator,
        candidate.cells.len(),
        header.cells.len()
    )
}

/// Returns true if a column has a word in `header`, and a number or a date in most of its non-blank cells in `rows`.
fn has_name_above_numbers(header: &Record, rows: &[Record]) -> bool {
    let mut name_cells = header.cells.iter().enumerate();
    name_cells.any(|(column_index, name_cell)| has_letter(name_cell) && is_mostly_numeric(rows, column_index))
}

fn is_mostly_numeric(rows: &[Record], column_index: usize) -> bool {
    let cells = rows
        .iter()
        .filter_map(|row| row.cells.get(column_index))
        .filter(|cell| !cell.is_blank());
    let is_numeric = |cell: &&Cell| !has_letter(cell) && cell.text.contains(char::is_numeric);
    let numeric_count = cells.clone().filter(is_numeric).count();
    numeric_count * 2 > cells.count()
}

fn has_letter(cell: &Cell) -> bool {
    cell.text.contains(char::is_alphabetic)
}
