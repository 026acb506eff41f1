//! Inspects and decompresses an input stream that cannot seek.

use std::io::{BufReader, Chain, Cursor, Read};

use anyhow::{Context, Result, bail};

pub const BUFFER_BYTES: usize = 256 << 10;
const MAX_MAGIC_NUMBER_BYTES: usize = 4;
const GZIP_MAGIC_NUMBER: &[u8] = b"\x1f\x8b";
const ZSTD_MAGIC_NUMBER: &[u8] = b"\x28\xb5\x2f\xfd";
const ZIP_MAGIC_NUMBER: &[u8] = b"PK\x03\x04";

/// A reader that yields a buffered prefix again before the remainder of its input.
type ReplayReader<R> = Chain<Cursor<Vec<u8>>, R>;

/// Returns up to `prefix_bytes` bytes from the start of `input`, and a reader of the whole input.
pub fn peek_prefix<R: Read>(mut input: R, prefix_bytes: usize) -> Result<(Vec<u8>, ReplayReader<R>)> {
    let mut prefix = Vec::new();
    input
        .by_ref()
        .take(prefix_bytes as u64)
        .read_to_end(&mut prefix)
        .context("cannot read the start of the file")?;
    let reader = Cursor::new(prefix.clone()).chain(input);
    Ok((prefix, reader))
}

/// Decompresses `input` if it starts with the magic number of gzip or zstd.
pub fn decompress_input<'a>(input: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let (prefix, input) = peek_prefix(input, MAX_MAGIC_NUMBER_BYTES)?;
    let input = BufReader::with_capacity(BUFFER_BYTES, input);
    if prefix.starts_with(GZIP_MAGIC_NUMBER) {
        Ok(Box::new(flate2::bufread::MultiGzDecoder::new(input)))
    } else if prefix.starts_with(ZSTD_MAGIC_NUMBER) {
        Ok(Box::new(zstd::Decoder::with_buffer(input)?))
    } else if prefix.starts_with(ZIP_MAGIC_NUMBER) {
        bail!("the file is a ZIP archive or a workbook: unpack it, or save it as CSV")
    } else {
        Ok(Box::new(input))
    }
}
