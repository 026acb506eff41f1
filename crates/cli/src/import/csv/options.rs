//! The flags of `docflume import` that apply to CSV and TSV files.

use anyhow::{Result, ensure};
use clap::Args;

use super::records::Quoting;

#[derive(Args)]
#[command(next_help_heading = "CSV")]
pub struct CsvOptions {
    /// Columns to store as numbers, with all their digits
    #[arg(long = "number", value_name = "COLUMNS", value_delimiter = ',')]
    pub number_columns: Vec<String>,
    /// Columns to store as true or false
    #[arg(long = "boolean", value_name = "COLUMNS", value_delimiter = ',')]
    pub boolean_columns: Vec<String>,
    /// '.' or ',' [default: inferred from the --number columns]
    #[arg(long, value_name = "CHARACTER", value_parser = parse_decimal_separator)]
    pub decimal_separator: Option<char>,
    /// A character, or '\t' [default: inferred among , ; | and tab]
    #[arg(long, value_parser = parse_separator)]
    pub separator: Option<char>,
    /// [default: double, but lines that look like separate rows inside quotes are rejected]
    #[arg(long)]
    pub quoting: Option<Quoting>,
    /// [default: the first line that names most columns]
    #[arg(long, value_name = "LINE")]
    pub header_line: Option<u64>,
}

fn parse_separator(text: &str) -> Result<char> {
    let separator = if text == "\\t" { '\t' } else { text.parse()? };
    ensure!(
        !matches!(separator, '"' | '\r' | '\n'),
        "a quote or a line terminator cannot be the separator"
    );
    Ok(separator)
}

fn parse_decimal_separator(text: &str) -> Result<char> {
    ensure!(text == "." || text == ",", "expected '.' or ','");
    Ok(text.parse()?)
}
