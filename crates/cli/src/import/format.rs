//! The file formats of `import` and `export`.

use std::path::Path;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Jsonl,
    Json,
    Csv,
    Tsv,
    /// A .ravendbdump file
    Ravendb,
}

impl Format {
    pub fn infer_from_path(path: &Path) -> Option<Self> {
        let file_name = path.file_name()?.to_str()?.to_lowercase();
        let uncompressed_name = file_name.trim_end_matches(".gz").trim_end_matches(".zst");
        let (_, extension) = uncompressed_name.rsplit_once('.')?;
        match extension {
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "json" => Some(Self::Json),
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            "ravendbdump" => Some(Self::Ravendb),
            _ => None,
        }
    }

    /// `sample` is the start of a file, as UTF-8.
    pub fn infer_from_content(sample: &[u8]) -> Self {
        match sample.trim_ascii_start() {
            [] | [b'{' | b'[', ..] => Self::Jsonl,
            _ => Self::Csv,
        }
    }

    pub fn get_default_separator(self) -> char {
        if self == Self::Tsv { '\t' } else { ',' }
    }
}
