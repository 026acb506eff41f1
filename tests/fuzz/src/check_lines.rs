//! Compares the line splitter with a split of whole code units, while the file grows a chunk at a time.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::parsers::lines::LineSplitter;

/// The first byte selects the encoding and the chunk size.
pub fn check_lines(input: &[u8]) {
    let Some((&selector, content)) = input.split_first() else {
        return;
    };
    let encoding = [UTF_8, WINDOWS_1252, UTF_16LE, UTF_16BE][usize::from(selector % 4)];
    let chunk_bytes = usize::from(selector / 4) + 1;
    let splitter = LineSplitter {
        encoding,
        max_line_bytes: usize::MAX,
        max_whole_line_bytes: usize::MAX,
    };

    let mut lines = Vec::new();
    let mut offset = 0;
    for file_bytes in (0..content.len()).step_by(chunk_bytes).chain([content.len()]) {
        while let Some(line) = splitter.split_line(&content[..file_bytes], offset, || file_bytes == content.len()) {
            assert!(line.end_offset > offset, "the splitter does not advance");
            offset = line.end_offset;
            lines.push(&content[line.text_range]);
        }
    }
    assert_eq!(offset, content.len());
    assert_eq!(lines, split_code_units(content, encoding));
    for line in lines {
        assert!(
            !splitter
                .decode(line)
                .is_ok_and(|text| text.contains(['\n', '\r', '\0']))
        );
    }
}

fn split_code_units<'a>(content: &'a [u8], encoding: &'static Encoding) -> Vec<&'a [u8]> {
    let (line_feed, carriage_return): (&[u8], &[u8]) = match encoding.name() {
        "UTF-16LE" => (b"\n\0", b"\r\0"),
        "UTF-16BE" => (b"\0\n", b"\0\r"),
        _ => (b"\n", b"\r"),
    };
    let mut lines = Vec::new();
    let mut line_start = 0;
    let mut previous_unit: &[u8] = &[];
    for (index, unit) in content.chunks(line_feed.len()).enumerate() {
        let offset = index * line_feed.len();
        if unit == carriage_return || (unit == line_feed && previous_unit != carriage_return) {
            lines.push(&content[line_start..offset]);
        }
        if unit == carriage_return || unit == line_feed {
            line_start = offset + unit.len();
        }
        previous_unit = unit;
    }
    if line_start < content.len() {
        lines.push(&content[line_start..]);
    }
    lines
}
