//! Splits a stream of JSON into values without parsing them, so that memory use does not depend on the input's size.

use std::io::{self, BufRead, ErrorKind, Read};

use super::skip::{StringScan, scan_string};

const BYTES_PER_MIB: usize = 1 << 20;

pub struct Splitter<R> {
    input: R,
    value_buffer: Vec<u8>,
    max_value_bytes: usize,
    line_counter: LineCounter,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(input: R, max_value_bytes: usize) -> Self {
        Self {
            input,
            value_buffer: Vec::new(),
            max_value_bytes,
            line_counter: LineCounter {
                line_number: 1,
                follows_carriage_return: false,
            },
        }
    }

    /// Returns the 1-based number of the current line.
    pub fn get_line_number(&self) -> u64 {
        self.line_counter.line_number
    }

    /// Skips whitespace and returns the next byte without consuming it, or `None` at the end of the input.
    pub fn peek_byte(&mut self) -> io::Result<Option<u8>> {
        loop {
            let next_byte = self.input.fill_buf()?.first().copied();
            let Some(whitespace @ (b' ' | b'\t' | b'\r' | b'\n')) = next_byte else {
                self.line_counter.follows_carriage_return = false;
                return Ok(next_byte);
            };
            self.line_counter.advance(&[whitespace]);
            self.input.consume(1);
        }
    }

    /// Skips whitespace, consumes the next byte if it equals `byte`, and returns whether it did.
    pub fn consume_if(&mut self, byte: u8) -> io::Result<bool> {
        let is_next = self.peek_byte()? == Some(byte);
        if is_next {
            self.input.consume(1);
        }
        Ok(is_next)
    }

    /// Skips whitespace and consumes the next byte, which must equal `expected`.
    pub fn expect_byte(&mut self, expected: u8) -> io::Result<()> {
        let actual = self.peek_byte()?.ok_or_else(build_truncation_error)?;
        if actual != expected {
            return Err(build_syntax_error(format!(
                "expected '{}', not '{}'",
                char::from(expected),
                actual.escape_ascii()
            )));
        }
        self.input.consume(1);
        Ok(())
    }

    /// Skips `byte_count` bytes of binary data that is embedded in the stream.
    pub fn skip_bytes(&mut self, byte_count: u64) -> io::Result<()> {
        let skipped_bytes = io::copy(&mut self.input.by_ref().take(byte_count), &mut io::sink())?;
        if skipped_bytes < byte_count {
            return Err(build_truncation_error());
        }
        Ok(())
    }

    /// Inside an array or an object, consumes the next comma, if any. Returns false after consuming `closing_bracket`.
    pub fn has_next_entry(&mut self, closing_bracket: u8) -> io::Result<bool> {
        self.consume_if(b',')?;
        Ok(!self.consume_if(closing_bracket)?)
    }

    /// Inside an object whose `{` has been consumed, skips to the value of the member `name`. Returns false after
    /// consuming the `}` if no such member remains.
    ///
    /// Unlike a derived `Deserialize`, it accepts an unpaired surrogate in the name of another member.
    pub fn find_member(&mut self, name: &str) -> io::Result<bool> {
        while self.has_next_entry(b'}')? {
            let is_match = is_string_equal_to(self.read_value()?, name);
            self.expect_byte(b':')?;
            if is_match {
                return Ok(true);
            }
            self.read_value()?;
        }
        Ok(false)
    }

    /// Returns the text of the next value. Only its encoding and the count of its brackets are validated.
    pub fn read_value(&mut self) -> io::Result<&str> {
        str::from_utf8(self.read_value_bytes()?).map_err(|_| build_syntax_error("the text is not UTF-8".into()))
    }

    /// Like [`read_value`](Self::read_value), without the UTF-8 check. It consumes at least one byte or fails.
    pub fn read_value_bytes(&mut self) -> io::Result<&[u8]> {
        let first_byte = self.peek_byte()?.ok_or_else(build_truncation_error)?;
        if matches!(first_byte, b',' | b']' | b'}') {
            let message = format!("expected a JSON value, not '{}'", char::from(first_byte));
            return Err(build_syntax_error(message));
        }
        let mut scanner = ValueScanner::new(first_byte);
        self.value_buffer.clear();
        loop {
            let chunk = self.input.fill_buf()?;
            let is_end_of_input = chunk.is_empty();
            let value_end = scanner.find_end(chunk);
            let consumed_bytes = value_end.unwrap_or(chunk.len());
            self.line_counter.advance(&chunk[..consumed_bytes]);
            self.value_buffer.extend_from_slice(&chunk[..consumed_bytes]);
            self.input.consume(consumed_bytes);

            if self.value_buffer.len() > self.max_value_bytes {
                let limit_mib = self.max_value_bytes / BYTES_PER_MIB;
                let message = format!("a JSON value exceeds the limit of {limit_mib} MiB");
                return Err(io::Error::new(ErrorKind::FileTooLarge, message));
            }
            if value_end.is_some() || (is_end_of_input && scanner.is_unquoted_scalar) {
                return Ok(&self.value_buffer);
            }
            if is_end_of_input {
                return Err(build_truncation_error());
            }
        }
    }
}

/// Returns whether the unvalidated `json` is a string that decodes to `expected`.
fn is_string_equal_to(json: &str, expected: &str) -> bool {
    if json.contains('\\') {
        return serde_json::from_str::<String>(json).is_ok_and(|decoded| decoded == expected);
    }
    json.strip_prefix('"').and_then(|json| json.strip_suffix('"')) == Some(expected)
}

/// Counts LF, CRLF and CR as one line terminator each.
struct LineCounter {
    line_number: u64,
    follows_carriage_return: bool,
}

impl LineCounter {
    #[inline]
    fn advance(&mut self, bytes: &[u8]) {
        for index in memchr::memchr2_iter(b'\r', b'\n', bytes) {
            let follows_carriage_return = if index == 0 {
                self.follows_carriage_return
            } else {
                bytes[index - 1] == b'\r'
            };
            self.line_number += u64::from(bytes[index] == b'\r' || !follows_carriage_return);
        }
        self.follows_carriage_return = bytes.ends_with(b"\r");
    }
}

/// Finds the end of one value, which may span several chunks.
struct ValueScanner {
    /// The value is a number, `true`, `false` or `null`, so it ends before the next delimiter.
    is_unquoted_scalar: bool,
    depth: usize,
    is_in_string: bool,
    /// The previous chunk ended in a backslash, which escapes the first byte of the next chunk.
    is_in_escape: bool,
}

impl ValueScanner {
    #[inline]
    fn new(first_byte: u8) -> Self {
        Self {
            is_unquoted_scalar: !matches!(first_byte, b'{' | b'[' | b'"'),
            depth: 0,
            is_in_string: false,
            is_in_escape: false,
        }
    }

    /// Scans the next `chunk`, and returns the index after the value if it ends there.
    fn find_end(&mut self, chunk: &[u8]) -> Option<usize> {
        if self.is_unquoted_scalar {
            return chunk
                .iter()
                .position(|byte| matches!(byte, b',' | b']' | b'}' | b'\r' | b'\n'));
        }
        let mut index = usize::from(std::mem::take(&mut self.is_in_escape));
        while index < chunk.len() {
            if self.is_in_string {
                match scan_string(chunk, index) {
                    StringScan::Closed { end } => index = end,
                    StringScan::Unterminated { is_in_escape } => {
                        self.is_in_escape = is_in_escape;
                        return None;
                    }
                }
                self.is_in_string = false;
            } else {
                match chunk[index] {
                    b'"' => self.is_in_string = true,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
                index += 1;
            }
            if self.depth == 0 && !self.is_in_string {
                return Some(index);
            }
        }
        None
    }
}

fn build_syntax_error(message: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message)
}

fn build_truncation_error() -> io::Error {
    build_syntax_error("the JSON ends too early".into())
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use super::*;

    #[test]
    fn values_do_not_depend_on_the_buffer_size() {
        let expected = [r#"{"a\"}":["\\",{}]}"#, r#""]\\\"""#, "12"];
        let input = expected.join("\r\n");
        for buffer_bytes in 1..=input.len() {
            let mut splitter = Splitter::new(BufReader::with_capacity(buffer_bytes, input.as_bytes()), input.len());
            for value in expected {
                assert_eq!(splitter.read_value().unwrap(), value);
            }
            assert_eq!(splitter.get_line_number(), 3);
            assert_eq!(splitter.peek_byte().unwrap(), None);
        }
    }

    #[test]
    fn find_member_decodes_names_and_ignores_nested_members() {
        let input = r#"{"\ud800": {"id": 1}, "\u0069d": 2, "last": 3}"#;
        let mut splitter = Splitter::new(input.as_bytes(), input.len());
        splitter.expect_byte(b'{').unwrap();
        assert!(splitter.find_member("id").unwrap());
        assert_eq!(splitter.read_value().unwrap(), "2");
        assert!(!splitter.find_member("id").unwrap());
    }
}
