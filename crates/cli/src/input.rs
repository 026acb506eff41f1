//! Opens and decodes the files that a command line names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Returns true for `-`, which stands for standard input or standard output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn open_input(path: &Path) -> Result<Box<dyn Read + Send>> {
    if is_standard_stream(path) {
        return Ok(Box::new(io::stdin()));
    }
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Box::new(file))
}

/// A byte order mark in `input` takes precedence over `encoding`, whose default is UTF-8.
pub fn decode_to_utf8(input: impl Read, encoding: Option<&'static Encoding>) -> impl Read {
    // Decoding UTF-8 would replace invalid bytes. Passed through, they cause an error where they are parsed.
    DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|encoding| *encoding != encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(true)
        .build(input)
}

pub fn read_text(path: &Path) -> Result<String> {
    let reader = decode_to_utf8(open_input(path)?, None);
    io::read_to_string(reader).with_context(|| format!("cannot read {}", path.display()))
}
