//! Maps the columns of a file to the fields of a document.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use docflume::MAX_DEPTH;

use super::dialect::Dialect;
use super::object::ObjectBuilder;
use super::options::CsvOptions;
use super::records::{Cell, Record};
use super::scalars::{NumberFormat, convert_boolean};
use crate::import::members::{Members, encode_string};

static METADATA_PATH: LazyLock<[String; 1]> = LazyLock::new(|| [encode_string("@metadata")]);
/// The number of columns, `@id` and `@collection`, that precede the fields in Docflume's export.
const LEADING_METADATA_COLUMN_COUNT: usize = 2;
const HEADER_HINT: &str = "--header-line and --separator override the inferred layout";

#[derive(Clone, Copy, PartialEq)]
enum ColumnType {
    /// The dialect determines each value's type.
    Field,
    Number,
    Boolean,
    /// `@id` or `@collection`.
    MetadataText,
    /// `@metadata`, a JSON object.
    MetadataObject,
    /// An unnamed index that counts the rows from `start`. Only a value that deviates is stored.
    RowNumber {
        start: u64,
    },
    /// A column without a name, whose cells must be blank.
    Unnamed,
}

struct Column {
    name: String,
    column_type: ColumnType,
    /// The path of the object that contains the field, as JSON strings.
    parents: Vec<String>,
    /// The field's name, as a JSON string.
    field_json: String,
}

pub struct Schema {
    pub dialect: Dialect,
    columns: Vec<Column>,
    number_format: NumberFormat,
}

impl Schema {
    /// `sample_records` are the first records after `header`. `id_field` is the value of `--id`.
    pub fn infer(
        header: &Record,
        sample_records: &[&Record],
        separator: char,
        options: &CsvOptions,
        id_field: Option<&str>,
    ) -> Result<Self> {
        let dialect = Dialect::infer(header, sample_records);
        let mut columns = parse_header(header, sample_records, dialect)?;
        declare_types(&mut columns, &options.number_columns, ColumnType::Number).context("--number")?;
        declare_types(&mut columns, &options.boolean_columns, ColumnType::Boolean).context("--boolean")?;
        if let Some(first_column) = columns.first_mut()
            && (header.cells[0].is_blank() || is_index_header_omitted(header, sample_records, dialect))
            && first_column.column_type == ColumnType::Field
            && !id_field.is_some_and(|field| field.eq_ignore_ascii_case(&first_column.name))
            && let Some(start) = [0, 1]
                .into_iter()
                .find(|start| has_consecutive_row_numbers(sample_records, *start))
        {
            first_column.column_type = ColumnType::RowNumber { start };
        }
        let cells = sample_records
            .iter()
            .flat_map(|record| record.cells.iter().zip(&columns));
        let numbers = cells
            .filter(|(_, column)| column.column_type == ColumnType::Number)
            .map(|(cell, _)| &*cell.text);
        let number_format = match options.decimal_separator {
            Some(decimal_separator) => NumberFormat::DecimalSeparator(decimal_separator),
            None => NumberFormat::infer(numbers, separator),
        };
        Ok(Self {
            dialect,
            columns,
            number_format,
        })
    }

    pub fn has_row_numbers(&self) -> bool {
        self.columns
            .iter()
            .any(|column| matches!(column.column_type, ColumnType::RowNumber { .. }))
    }

    /// Returns the JSON of the row at `row_index`, which counts the data rows from 0.
    pub fn build_document(&self, cells: &[Cell], row_index: u64) -> Result<String> {
        let cell_count = cells.len();
        let column_count = self.columns.len();
        ensure!(
            cell_count >= column_count && cells[column_count..].iter().all(Cell::is_blank),
            "the row has {cell_count} cell(s), but the header has {column_count}; {HEADER_HINT}"
        );
        let mut document = ObjectBuilder::default();
        for (cell, column) in cells.iter().zip(&self.columns) {
            self.insert_cell(&mut document, cell, column, row_index)
                .with_context(|| format!("'{:.64}' in column '{}'", cell.text, column.name))?;
        }
        Ok(document.to_string())
    }

    fn insert_cell<'a>(
        &self,
        document: &mut ObjectBuilder<'a>,
        cell: &'a Cell,
        column: &'a Column,
        row_index: u64,
    ) -> Result<()> {
        let json = match column.column_type {
            ColumnType::Number => self.number_format.convert_number(&cell.text)?,
            ColumnType::Boolean => convert_boolean(&cell.text)?,
            ColumnType::MetadataText | ColumnType::MetadataObject if cell.text.is_empty() => return Ok(()),
            ColumnType::MetadataText => self.dialect.convert_text(&cell.text),
            ColumnType::MetadataObject => {
                for (name_json, json) in Members::parse(&cell.text)?.iter() {
                    document.insert(&*METADATA_PATH, name_json, json.into())?;
                }
                return Ok(());
            }
            ColumnType::Unnamed if cell.is_blank() => return Ok(()),
            ColumnType::Unnamed => bail!("the header has no name for this column; {HEADER_HINT}"),
            ColumnType::RowNumber { start } if cell.text == (start + row_index).to_string() => return Ok(()),
            ColumnType::Field | ColumnType::RowNumber { .. } => match self.dialect.convert_cell(cell) {
                Some(json) => json,
                None => return Ok(()),
            },
        };
        document.insert(&column.parents, &column.field_json, json)
    }
}

fn parse_header(header: &Record, sample_records: &[&Record], dialect: Dialect) -> Result<Vec<Column>> {
    let mut cells = header.cells.clone();
    if is_index_header_omitted(header, sample_records, dialect) {
        cells.insert(0, Cell::default());
    }
    while cells.last().is_some_and(Cell::is_blank) {
        cells.pop();
    }
    for (index, cell) in cells.iter_mut().take_while(|cell| cell.is_blank()).enumerate() {
        cell.text = format!("Column{}", index + 1);
    }
    let mut columns = Vec::new();
    let mut paths = HashSet::new();
    for (index, cell) in cells.iter().enumerate() {
        let column = parse_column(cell, index, dialect)?;
        let is_new = paths.insert((column.parents.clone(), column.field_json.clone()));
        ensure!(
            is_new || column.column_type == ColumnType::Unnamed,
            "the header names '{}' twice; {HEADER_HINT}",
            column.name
        );
        columns.push(column);
    }
    Ok(columns)
}

fn parse_column(cell: &Cell, index: usize, dialect: Dialect) -> Result<Column> {
    let is_export = dialect == Dialect::Docflume;
    let text = if is_export { &cell.text } else { cell.text.trim() };
    let name = text
        .strip_prefix('\'')
        .filter(|name| name.starts_with('@'))
        .unwrap_or(text);
    let mut column = Column {
        name: name.into(),
        column_type: ColumnType::Field,
        parents: Vec::new(),
        field_json: dialect.convert_text(if is_export { text } else { name }),
    };
    match &*name.to_ascii_lowercase() {
        "" if !(is_export && cell.is_quoted) => column.column_type = ColumnType::Unnamed,
        _ if name == "@metadata" => column.column_type = ColumnType::MetadataObject,
        // After the first two columns of an export, these are names of ordinary fields.
        metadata_name @ ("@id" | "@collection") if !is_export || index < LEADING_METADATA_COLUMN_COUNT => {
            column.column_type = ColumnType::MetadataText;
            column.parents = METADATA_PATH.to_vec();
            column.field_json = encode_string(metadata_name);
        }
        _ if dialect == Dialect::RavenDb => {
            column.parents = name.split('.').map(encode_string).collect();
            ensure!(
                column.parents.len() <= MAX_DEPTH,
                "the column '{name:.64}' has over {MAX_DEPTH} levels"
            );
            column.field_json = column.parents.pop().unwrap_or_default();
        }
        _ => {}
    }
    Ok(column)
}

fn declare_types(columns: &mut [Column], names: &[String], column_type: ColumnType) -> Result<()> {
    for name in names {
        let mut has_match = false;
        for column in columns
            .iter_mut()
            .filter(|column| column.name.eq_ignore_ascii_case(name.trim()))
        {
            column.column_type = column_type;
            has_match = true;
        }
        if !has_match {
            let header = Vec::from_iter(columns.iter().map(|column| &*column.name)).join(", ");
            bail!("there is no column '{name}' in the header '{header:.400}'");
        }
    }
    Ok(())
}

/// R's `write.table` starts each row with its quoted name, and has no header cell for that column.
fn is_index_header_omitted(header: &Record, sample_records: &[&Record], dialect: Dialect) -> bool {
    let has_row_name = |record: &&Record| record.cells.len() == header.cells.len() + 1 && record.cells[0].is_quoted;
    let is_last_cell_filled = |record: &&Record| record.cells.last().is_some_and(|cell| !cell.is_blank());
    dialect == Dialect::R && sample_records.iter().all(has_row_name) && sample_records.iter().any(is_last_cell_filled)
}

fn has_consecutive_row_numbers(records: &[&Record], start: u64) -> bool {
    records
        .iter()
        .zip(start..)
        .all(|(record, number)| record.cells[0].text == number.to_string())
}
