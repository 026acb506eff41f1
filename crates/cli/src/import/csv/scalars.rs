//! Converts the cells of `--number` and `--boolean` columns to JSON. A number keeps its significant digits.

use anyhow::{Result, bail};

use crate::import::members::is_valid_json;

/// The spellings of a missing value in spreadsheets, data-frame libraries and databases. Letter case is ignored.
const MISSING_VALUES: [&str; 9] = ["", "NA", "N/A", "#N/A", "<NA>", "NaN", "null", "None", "\\N"];
const GROUP_SEPARATORS: [char; 7] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];
const DIGIT_GROUP_LENGTH: usize = 3;

#[derive(Clone, Copy)]
pub enum NumberFormat {
    DecimalSeparator(char),
    /// No sampled value identifies the decimal separator, and `1.204` has a decimal point.
    AssumedPoint,
    /// `1.204` is ambiguous: the sampled values conflict, or the file is from a locale that may use decimal commas.
    Unknown,
}

impl NumberFormat {
    pub fn infer<'a>(values: impl Iterator<Item = &'a str>, cell_separator: char) -> Self {
        let mut is_point_required = false;
        let mut is_comma_required = false;
        for value in values {
            match (parse_number(value.trim(), '.'), parse_number(value.trim(), ',')) {
                (Some(_), None) => is_point_required = true,
                (None, Some(_)) => is_comma_required = true,
                _ => {}
            }
        }
        match (is_point_required, is_comma_required) {
            (true, false) => Self::DecimalSeparator('.'),
            (false, true) => Self::DecimalSeparator(','),
            (false, false) if cell_separator != ';' => Self::AssumedPoint,
            _ => Self::Unknown,
        }
    }

    pub fn convert_number(self, text: &str) -> Result<String> {
        let text = text.trim();
        if is_missing_value(text) {
            return Ok("null".into());
        }
        if let Self::DecimalSeparator(separator) = self
            && let Some(json) = parse_number(text, separator)
        {
            return Ok(json);
        }
        match (self, parse_number(text, '.'), parse_number(text, ',')) {
            (_, None, None) => bail!("expected a number such as -1234.50 for --number"),
            (Self::DecimalSeparator(separator), ..) => {
                bail!("expected the decimal separator '{separator}'; --decimal-separator selects it")
            }
            (_, Some(json), None) => Ok(json),
            (Self::AssumedPoint, Some(json), _) if !text.contains(',') => Ok(json),
            (_, Some(json), Some(json_with_comma)) if json == json_with_comma => Ok(json),
            _ => {
                bail!("the file's decimal separator is ambiguous: pass --decimal-separator . or --decimal-separator ,")
            }
        }
    }
}

pub fn convert_boolean(text: &str) -> Result<String> {
    let json = match &*text.trim().to_ascii_lowercase() {
        "true" | "1" => "true",
        "false" | "0" => "false",
        lowercase_text if is_missing_value(lowercase_text) => "null",
        _ => bail!("expected true, false, 1 or 0 for --boolean"),
    };
    Ok(json.into())
}

fn is_missing_value(text: &str) -> bool {
    MISSING_VALUES.iter().any(|missing| missing.eq_ignore_ascii_case(text))
}

/// Returns the JSON of `text` if it is a number with `decimal_separator`.
pub fn parse_number(text: &str, decimal_separator: char) -> Option<String> {
    let (sign, unsigned) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (grouped_integer, fraction) = mantissa.split_once(decimal_separator).unwrap_or((mantissa, ""));
    let integer = remove_group_separators(grouped_integer)?;
    let has_only_digits = integer
        .bytes()
        .chain(fraction.bytes())
        .all(|byte| byte.is_ascii_digit());
    if !has_only_digits || (integer.is_empty() && fraction.is_empty()) {
        return None;
    }
    let integer = match integer.trim_start_matches('0') {
        "" => "0",
        digits => digits,
    };
    let point = if fraction.is_empty() { "" } else { "." };
    let json = [sign, integer, point, fraction, exponent].concat();
    is_valid_json(&json).then_some(json)
}

/// Returns `None` unless the separators are at every third digit.
fn remove_group_separators(integer: &str) -> Option<String> {
    let Some(separator) = integer.matches(GROUP_SEPARATORS).next() else {
        return Some(integer.into());
    };
    let mut groups = integer.split(separator);
    let first_group = groups.next()?;
    let has_valid_start = (1..=DIGIT_GROUP_LENGTH).contains(&first_group.len()) && !first_group.starts_with('0');
    (has_valid_start && groups.all(|group| group.len() == DIGIT_GROUP_LENGTH)).then(|| integer.replace(separator, ""))
}
