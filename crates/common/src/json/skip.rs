//! Finds the end of a JSON string, for all scanners.

const WORD_BYTES: usize = size_of::<u64>();
/// The lowest bit of each byte of a word.
const LOW_BITS: u64 = u64::from_ne_bytes([0x01; WORD_BYTES]);
/// The highest bit of each byte of a word.
const HIGH_BITS: u64 = u64::from_ne_bytes([0x80; WORD_BYTES]);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum StringScan {
    /// `end` is the index after the closing quote.
    Closed { end: usize },
    /// The input ends inside the string. If `is_in_escape`, its last byte is a backslash that escapes the next byte.
    Unterminated { is_in_escape: bool },
}

/// Scans the contents of a string from `index`, which must not be that of an escaped byte.
///
/// Most strings are short, so testing one word at a time is faster than calling `memchr`.
#[inline]
pub(super) fn scan_string(bytes: &[u8], mut index: usize) -> StringScan {
    while index < bytes.len() {
        if let Some(&chunk) = bytes[index..].first_chunk() {
            let word = u64::from_le_bytes(chunk);
            let matches = match_byte(word, b'"') | match_byte(word, b'\\');
            if matches == 0 {
                index += WORD_BYTES;
                continue;
            }
            index += (matches.trailing_zeros() / u8::BITS) as usize;
        }
        match bytes[index] {
            b'"' => return StringScan::Closed { end: index + 1 },
            b'\\' => index += 2,
            _ => index += 1,
        }
    }
    StringScan::Unterminated {
        is_in_escape: index > bytes.len(),
    }
}

/// Returns the index after the string that opens at `quote_index`, or the length of `bytes` if it is unterminated.
#[inline]
pub(super) fn skip_string(bytes: &[u8], quote_index: usize) -> usize {
    match scan_string(bytes, quote_index + 1) {
        StringScan::Closed { end } => end,
        StringScan::Unterminated { .. } => bytes.len(),
    }
}

/// Returns a mask whose lowest set bit is in the first byte of `word` that equals `byte`, or 0 if no byte does.
#[inline]
fn match_byte(word: u64, byte: u8) -> u64 {
    let difference = word ^ (LOW_BITS * u64::from(byte));
    difference.wrapping_sub(LOW_BITS) & !difference & HIGH_BITS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scan_handles_quotes_and_escapes_at_every_word_offset() {
        for padding_bytes in 0..=2 * WORD_BYTES {
            let padding = "a".repeat(padding_bytes);
            let scan = |suffix: &str| scan_string(format!("{padding}{suffix}").as_bytes(), 0);
            assert_eq!(scan(r#"","#), StringScan::Closed { end: padding_bytes + 1 });
            assert_eq!(scan(r#"\"\\","#), StringScan::Closed { end: padding_bytes + 5 });
            assert_eq!(scan(r#"\""#), StringScan::Unterminated { is_in_escape: false });
            assert_eq!(scan(r"\"), StringScan::Unterminated { is_in_escape: true });
        }
    }
}
