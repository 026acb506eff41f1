//! `docflume export`. A regular file is replaced only once the export is complete and durable.

mod encoder;
mod output_file;

use std::io;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use docflume_client::Database;
use docflume_common::is_same_name;
use indicatif::{ProgressBar, ProgressIterator, ProgressStyle};

use encoder::{write_compressed, write_documents};
use output_file::write_output_file;

use crate::import::Format;
use crate::input::is_standard_stream;

#[derive(Args)]
pub struct ExportArguments {
    /// '-' is standard output. A file whose name ends in .gz or .zst is compressed
    file: PathBuf,
    /// [default: all collections]
    #[arg(long)]
    collection: Option<String>,
    /// [default: inferred from the file's extension, or else jsonl]
    #[arg(long)]
    format: Option<Format>,
}

impl ExportArguments {
    pub fn run(self, database: &Database) -> Result<()> {
        let progress_bar = self.build_progress_bar(database)?;
        let documents = database
            .export_documents(self.collection.as_deref())?
            .progress_with(progress_bar)
            .map(|json| Ok(json?));
        // The cause becomes text because `main` treats an `io::Error` of the kind `BrokenPipe` as success.
        self.write_output(documents)
            .map_err(|error| anyhow!("the export to {} failed: {error:#}", self.file.display()))
    }

    fn build_progress_bar(&self, database: &Database) -> Result<ProgressBar> {
        let mut document_counts = database.get_collection_stats()?.collections;
        if let Some(collection) = &self.collection {
            document_counts.retain(|name, _| is_same_name(name, collection));
        }
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} documents, {eta} left")?;
        Ok(ProgressBar::new(document_counts.values().sum()).with_style(style))
    }

    fn write_output(&self, documents: impl Iterator<Item = Result<String>>) -> Result<()> {
        let format = self
            .format
            .or(Format::infer_from_path(&self.file))
            .unwrap_or(Format::Jsonl);
        if is_standard_stream(&self.file) {
            write_documents(documents, format, io::stdout().lock())?;
            return Ok(());
        }
        let document_count =
            write_output_file(&self.file, |file| write_compressed(documents, format, &self.file, file))?;
        eprintln!("Exported {document_count} document(s) to {}.", self.file.display());
        Ok(())
    }
}
