//! `docflume import`. An invalid row is reported and skipped, and the other rows are stored.

mod csv;
mod dump;
mod format;
mod json;
mod limits;
mod lines;
mod members;
mod operation_builder;
mod ravendb;
mod report;
mod sink;
mod stream;

use std::io::{BufReader, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use docflume_client::Database;
use encoding_rs::Encoding;
use indicatif::{ProgressBar, ProgressStyle};

pub use csv::encode_cell;
use csv::{CsvOptions, read_csv};
pub use format::Format;
use limits::SAMPLE_BYTES;
pub use members::{Members, decode_string, encode_string};
use operation_builder::OperationBuilder;
use report::ImportReport;
use sink::{RowSink, store_rows};
use stream::{BUFFER_BYTES, decompress_input, peek_prefix};

use crate::input::{decode_to_utf8, is_standard_stream, open_input};
use crate::output::Output;

const DUMP_PREFIX: &[u8] = b"{\"BuildVersion\":";
const UTF16_CODE_UNIT_BYTES: usize = 2;

#[derive(Args)]
pub struct ImportArguments {
    /// '-' is standard input. The content may be compressed with gzip or zstd
    file: PathBuf,
    /// [default: inferred from the file's extension or its content]
    #[arg(long)]
    format: Option<Format>,
    /// The collection of documents that have no '@collection' [default: the file's name]
    #[arg(long)]
    collection: Option<String>,
    /// The field or column that holds the id [default: '@id', or else a generated id]
    #[arg(long = "id", value_name = "FIELD")]
    id_field: Option<String>,
    /// A prefix for the value of --id, such as 'orders/'
    #[arg(long, requires = "id_field", default_value = "", hide_default_value = true)]
    id_prefix: String,
    /// The file's encoding, such as windows-1252 [default: UTF-8, or UTF-16 with a byte order mark]
    #[arg(long)]
    encoding: Option<String>,
    #[command(flatten)]
    csv_options: CsvOptions,
}

impl ImportArguments {
    pub fn run(self, database: &Database, output: Output) -> Result<()> {
        let encoding = self.encoding.as_deref().map(parse_encoding).transpose()?;
        let progress_bar = self.build_progress_bar()?;
        let input = decompress_input(progress_bar.wrap_read(open_input(&self.file)?))?;
        let (prefix, input) = peek_prefix(input, DUMP_PREFIX.len())?;
        let dump_format = (prefix == DUMP_PREFIX).then_some(Format::Ravendb);
        let format = self.format.or(Format::infer_from_path(&self.file)).or(dump_format);
        let is_dump = format == Some(Format::Ravendb);
        let operation_builder = OperationBuilder {
            collection: self.collection.clone(),
            file_stem: if is_dump { None } else { self.get_file_stem() },
            id_field: self.id_field.clone(),
            id_prefix: self.id_prefix.clone(),
        };

        let report = store_rows(database, operation_builder, |sink| {
            if is_dump {
                ravendb::import_dump(input, database, sink)
            } else {
                self.read_text_rows(decode_to_utf8(input, encoding), format, sink)
            }
        });
        progress_bar.finish_and_clear();
        // `main` treats a closed standard output as success, so an incomplete import is reported first.
        let print_result = output.print_value(&report, ImportReport::to_string);
        ensure!(
            report.is_complete(),
            "the import of {} is incomplete",
            self.file.display()
        );
        print_result
    }

    fn build_progress_bar(&self) -> Result<ProgressBar> {
        let file_bytes = self.file.metadata().map_or(0, |metadata| metadata.len());
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        Ok(ProgressBar::new(file_bytes).with_style(style))
    }

    /// Returns the file's name without its extensions, or `None` for standard input.
    fn get_file_stem(&self) -> Option<String> {
        let stem = self.file.file_prefix()?.to_str()?;
        (!is_standard_stream(stem.as_ref())).then(|| stem.into())
    }

    /// `input` is UTF-8. If `format` is `None`, it is inferred from the content.
    fn read_text_rows(&self, input: impl Read, format: Option<Format>, sink: &mut RowSink) -> Result<()> {
        let (sample, input) = peek_prefix(input, SAMPLE_BYTES)?;
        ensure!(
            !sample.iter().take(UTF16_CODE_UNIT_BYTES).any(|byte| *byte == 0),
            "line 1 has a NUL byte: if the file is UTF-16, pass --encoding utf-16le or --encoding utf-16be"
        );
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        let format = format.unwrap_or_else(|| Format::infer_from_content(&sample));
        if matches!(format, Format::Csv | Format::Tsv) {
            read_csv(
                input,
                &sample,
                format,
                &self.csv_options,
                self.id_field.as_deref(),
                sink,
            )
        } else {
            json::read_json(input, &sample, format, sink)
        }
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).with_context(|| format!("--encoding '{label}' is unknown"))
}
