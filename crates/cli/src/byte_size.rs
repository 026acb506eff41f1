//! Parses and formats sizes such as `10GiB`.

use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The symbol at index `n` stands for 1024 to the power of `n` bytes.
const BINARY_UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
const DECIMAL_UNITS: [&str; 5] = ["B", "kB", "MB", "GB", "TB"];

/// A positive number of bytes. Its text needs a unit, so that `10` is not taken for 10 bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl FromStr for ByteSize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let describe_syntax =
            || format!("'{text}' is not a size; expected a number and a unit, such as 500MB or 10GiB");
        let number_text = text.trim_end_matches(|character: char| character.is_ascii_alphabetic() || character == ' ');
        let number: f64 = number_text.trim().parse().ok().with_context(describe_syntax)?;
        let unit_bytes = find_unit_bytes(text[number_text.len()..].trim()).with_context(describe_syntax)?;
        let size_bytes = (number * unit_bytes as f64).round() as u64;
        ensure!(size_bytes > 0, "the size '{text}' must be at least 1 byte");
        Ok(Self(size_bytes))
    }
}

impl Serialize for ByteSize {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}B", self.0))
    }
}

/// Accepts any JSON-like value, so that a number without a unit gets the error of [`ByteSize::from_str`].
impl<'de> Deserialize<'de> for ByteSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        text.parse().map_err(serde::de::Error::custom)
    }
}

/// Ignores letter case. `G` and `Gi` mean `GiB`.
fn find_unit_bytes(symbol: &str) -> Option<u64> {
    let symbol = symbol.to_ascii_lowercase();
    let is_prefix_of = |unit: &&str| !symbol.is_empty() && unit.to_ascii_lowercase().starts_with(&symbol);
    if let Some(exponent) = BINARY_UNITS.iter().position(is_prefix_of) {
        return Some(1024_u64.pow(exponent as u32));
    }
    let exponent = DECIMAL_UNITS.iter().position(is_prefix_of)?;
    Some(1000_u64.pow(exponent as u32))
}

/// Uses the largest binary unit that `size_bytes` reaches.
pub fn format_size(size_bytes: u64) -> String {
    let exponent = size_bytes.max(1).ilog(1024).min(BINARY_UNITS.len() as u32 - 1);
    let number = size_bytes as f64 / 1024_u64.pow(exponent) as f64;
    let decimal_count = usize::from(exponent > 0);
    format!("{number:.decimal_count$} {}", BINARY_UNITS[exponent as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_accepts_binary_and_decimal_units_in_any_letter_case() {
        let cases = [
            ("10GiB", 10 << 30),
            (" 10 gib ", 10 << 30),
            ("10G", 10 << 30),
            ("10Gi", 10 << 30),
            ("1.5MiB", 3 << 19),
            ("500MB", 500_000_000),
            ("2kb", 2000),
            ("7B", 7),
        ];
        for (text, expected_bytes) in cases {
            assert_eq!(text.parse::<ByteSize>().unwrap(), ByteSize(expected_bytes), "{text}");
        }
    }

    #[test]
    fn size_needs_a_unit_and_a_positive_number() {
        for text in ["", "10", "GiB", "10 gigs", "1,5GiB", "infGiB"] {
            let message = text.parse::<ByteSize>().unwrap_err().to_string();
            assert!(message.contains("expected a number and a unit"), "{text}: {message}");
        }
        for text in ["0GiB", "-1GiB"] {
            let message = text.parse::<ByteSize>().unwrap_err().to_string();
            assert!(message.contains("at least 1 byte"), "{text}: {message}");
        }
    }

    #[test]
    fn size_is_formatted_in_the_largest_unit() {
        let texts = [0, 1023, 1536, 10 << 30, 2048 << 40].map(format_size);
        assert_eq!(texts, ["0 B", "1023 B", "1.5 KiB", "10.0 GiB", "2048.0 TiB"]);
    }
}
