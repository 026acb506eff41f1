//! Writes compact JSON, which has no whitespace between its tokens.

use super::skip::skip_string;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the JSON is nested more than {max_depth} levels deep")]
pub struct DepthLimitError {
    pub max_depth: usize,
}

/// Appends `json` to `output` without the whitespace between its tokens.
///
/// `json` must be one valid value without surrounding whitespace, and `initial_depth` is the number of containers that
/// enclose it. After an error, `output` may end in a part of the value.
#[inline]
pub fn push_compact(
    output: &mut String,
    json: &str,
    initial_depth: usize,
    max_depth: usize,
) -> Result<(), DepthLimitError> {
    if json.starts_with(['{', '[']) {
        return push_compact_container(output, json, initial_depth, max_depth);
    }
    output.push_str(json);
    Ok(())
}

fn push_compact_container(
    output: &mut String,
    json: &str,
    mut depth: usize,
    max_depth: usize,
) -> Result<(), DepthLimitError> {
    let bytes = json.as_bytes();
    let mut uncopied_start = 0;
    let mut index = 0;
    while let Some(byte) = bytes.get(index) {
        match byte {
            b'"' => {
                index = skip_string(bytes, index);
                continue;
            }
            b'{' | b'[' if depth >= max_depth => return Err(DepthLimitError { max_depth }),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b' ' | b'\t' | b'\n' | b'\r' => {
                output.push_str(&json[uncopied_start..index]);
                uncopied_start = index + 1;
            }
            _ => {}
        }
        index += 1;
    }
    output.push_str(&json[uncopied_start..]);
    Ok(())
}

/// Returns the compact form of `json`, which must be valid.
pub fn to_compact(json: &str) -> String {
    let mut output = String::with_capacity(json.len());
    push_compact(&mut output, json.trim_ascii(), 0, usize::MAX).expect("the depth cannot reach usize::MAX");
    output
}

/// Appends a comma, unless `output` ends in the opening bracket of an object or an array.
#[inline]
pub fn push_separator(output: &mut String) {
    if !output.ends_with(['{', '[']) {
        output.push(',');
    }
}

/// Starts a member of the object that is open at the end of `output`.
#[inline]
pub fn push_name(output: &mut String, escaped_name: &str) {
    push_separator(output);
    output.extend(["\"", escaped_name, "\":"]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whitespace_is_removed_only_outside_strings() {
        let json = " { \"a b\" :\t[ 1 ,\r\n \"\\\" [ \" ] }\n";
        assert_eq!(to_compact(json), r#"{"a b":[1,"\" [ "]}"#);
    }

    #[test]
    fn depth_limit_includes_the_initial_depth_and_ignores_strings() {
        let compact = |json| push_compact(&mut String::new(), json, 1, 3);
        assert_eq!(compact(r#"[["[["],[]]"#), Ok(()));
        assert_eq!(compact("[[[]]]"), Err(DepthLimitError { max_depth: 3 }));
    }
}
