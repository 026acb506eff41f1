//! The conventions by which different programs write names and types. The header identifies a file's dialect.

use super::cell_encoding::decode_quoted_cell;
use super::records::{Cell, Record};
use crate::import::members::{encode_string, is_valid_json};

/// The only unquoted words that R writes.
const R_KEYWORDS: [&str; 5] = ["NA", "NaN", "Inf", "TRUE", "FALSE"];

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Every cell is text.
    Plain,
    /// Every cell is text, except that an unquoted `NA` is null. All text is quoted.
    R,
    /// Strings are quoted, other values are JSON, an empty cell is null, and a column name is a dotted path.
    RavenDb,
    /// The encoding of `cell_encoding`. An empty cell is an absent field.
    Docflume,
}

impl Dialect {
    pub fn infer(header: &Record, sample_records: &[&Record]) -> Self {
        let is_unquoted_text = |cell: &Cell| {
            !cell.is_quoted && cell.text.starts_with(char::is_alphabetic) && !R_KEYWORDS.contains(&&*cell.text)
        };
        let has_unquoted_text = sample_records
            .iter()
            .flat_map(|record| &record.cells)
            .any(is_unquoted_text);
        if header.cells.iter().any(|cell| cell.text == "'@metadata") {
            Self::Docflume
        } else if header.cells.iter().any(|cell| cell.text.starts_with("@metadata.")) {
            Self::RavenDb
        } else if header.cells.iter().all(|cell| cell.is_quoted) && !has_unquoted_text {
            Self::R
        } else {
            Self::Plain
        }
    }

    /// Returns the cell's JSON, or `None` if the field is absent.
    pub fn convert_cell(self, cell: &Cell) -> Option<String> {
        let text = &*cell.text;
        let is_boolean = text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
        let json = match self {
            Self::R if !cell.is_quoted && text == "NA" => "null".into(),
            Self::Plain | Self::R => encode_string(text),
            Self::Docflume if !cell.is_quoted && text.is_empty() => return None,
            Self::RavenDb if !cell.is_quoted && text.is_empty() => "null".into(),
            _ if !cell.is_quoted && is_boolean => text.to_ascii_lowercase(),
            _ if !cell.is_quoted && is_valid_json(text) => text.into(),
            Self::RavenDb if text.starts_with(['[', '{']) && is_valid_json(text) => text.into(),
            _ => self.convert_text(text),
        };
        Some(json)
    }

    /// Returns the JSON of a column name, an id or another cell that is not a number, a boolean or null.
    pub fn convert_text(self, text: &str) -> String {
        if self == Self::Docflume {
            decode_quoted_cell(text)
        } else {
            encode_string(text)
        }
    }
}
