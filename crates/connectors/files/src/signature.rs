//! Detects by its first bytes a file that cannot be split into lines, so that it causes only one dead letter.

use encoding_rs::Encoding;

/// The signatures of gzip, zip, zstd, xz, bzip2 and LZ4.
const COMPRESSION_SIGNATURES: [&[u8]; 6] = [
    b"\x1f\x8b",
    b"PK\x03\x04",
    b"\x28\xb5\x2f\xfd",
    b"\xfd7zXZ",
    b"BZh91AY&SY",
    b"\x04\x22\x4d\x18",
];
const UTF_32_BYTE_ORDER_MARKS: [&[u8]; 2] = [b"\xff\xfe\0\0", b"\0\0\xfe\xff"];
const UTF_16_LINE_BREAKS: [[u8; 2]; 4] = [*b"\n\0", *b"\0\n", *b"\r\0", *b"\0\r"];
const MAX_INSPECTED_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum ContentError {
    #[error("the content is compressed; exclude the file with the task's 'Pattern'")]
    Compressed,
    #[error("the encoding UTF-32 is not supported; save the file as UTF-8")]
    Utf32,
    #[error(
        "the content looks like UTF-16 without a byte order mark; set the task's 'Encoding' to utf-16le or utf-16be"
    )]
    UndeclaredUtf16,
}

/// Checks that a file that starts with `bytes` is text.
pub fn check_is_text(bytes: &[u8], is_utf16_expected: bool) -> Result<(), ContentError> {
    if COMPRESSION_SIGNATURES
        .iter()
        .any(|signature| bytes.starts_with(signature))
    {
        return Err(ContentError::Compressed);
    }
    if UTF_32_BYTE_ORDER_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
        return Err(ContentError::Utf32);
    }
    if !is_utf16_expected && Encoding::for_bom(bytes).is_none() && is_probably_utf16(bytes) {
        return Err(ContentError::UndeclaredUtf16);
    }
    Ok(())
}

/// In UTF-16, each ASCII character has one NUL byte, and no character of a text has two.
fn is_probably_utf16(bytes: &[u8]) -> bool {
    let (units, _) = bytes[..bytes.len().min(MAX_INSPECTED_BYTES)].as_chunks::<2>();
    let nul_count = memchr::memchr_iter(0, units.as_flattened()).count();
    let is_mostly_ascii = 2 * nul_count > units.len();
    nul_count > 1
        && !units.contains(&[0, 0])
        && (is_mostly_ascii || units.iter().any(|unit| UTF_16_LINE_BREAKS.contains(unit)))
}
