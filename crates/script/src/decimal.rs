//! Exact decimal numbers, for comparing and formatting those that a double cannot hold.

use std::cmp::Ordering;
use std::ops::Range;

/// `toPrecision` uses exponential notation below 1e-6, which is `0.1 × 10^-5`.
const MIN_FIXED_NOTATION_EXPONENT: i64 = -5;

/// The value `0.digits × 10^exponent`. Equal values have equal fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Decimal {
    is_negative: bool,
    /// Without leading or trailing zeros, and so empty for zero.
    digits: String,
    exponent: i64,
}

impl Decimal {
    /// `text` must be a number in JSON's syntax, which may have leading zeros.
    pub fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let mantissa = mantissa.trim_start_matches('-');
        let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        // The cast saturates, so that no later addition overflows.
        let exponent = exponent.parse::<f64>().unwrap_or_default() as i32;
        Self::new(
            text.starts_with('-'),
            &[integer, fraction].concat(),
            integer.len() as i64 + i64::from(exponent),
        )
    }

    fn new(is_negative: bool, digits: &str, exponent: i64) -> Self {
        let significant_digits = digits.trim_start_matches('0');
        if significant_digits.is_empty() {
            return Self::default();
        }
        let leading_zero_count = (digits.len() - significant_digits.len()) as i64;
        let digits = significant_digits.trim_end_matches('0').into();
        Self {
            is_negative,
            digits,
            exponent: exponent - leading_zero_count,
        }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let get_magnitude = |number: &Self| (!number.digits.is_empty(), number.exponent);
        let magnitude_ordering = get_magnitude(self)
            .cmp(&get_magnitude(other))
            .then_with(|| self.digits.cmp(&other.digits));
        let sign_ordering = other.is_negative.cmp(&self.is_negative);
        sign_ordering.then(if self.is_negative {
            magnitude_ordering.reverse()
        } else {
            magnitude_ordering
        })
    }

    pub fn is_integer(&self) -> bool {
        self.exponent >= self.digits.len() as i64
    }

    pub fn multiply_by_power_of_ten(&self, power: u8) -> Self {
        Self::new(self.is_negative, &self.digits, self.exponent + i64::from(power))
    }

    /// Formats like `Number.prototype.toFixed`. The result has `exponent` digits before the point, so the caller must
    /// bound the magnitude.
    pub fn to_fixed(&self, fraction_digit_count: u8) -> String {
        let fraction_digit_count = i64::from(fraction_digit_count);
        // As in JavaScript, a negative number that rounds to zero keeps its sign.
        let rounded = Self {
            is_negative: self.is_negative,
            ..self.round(self.exponent + fraction_digit_count)
        };
        rounded.format_digits(rounded.get_integer_indexes(), fraction_digit_count)
    }

    /// Formats like `Number.prototype.toExponential`. `None` selects all significant digits.
    pub fn to_exponential(&self, fraction_digit_count: Option<u8>) -> String {
        let fraction_digit_count = fraction_digit_count.map_or(self.digits.len() as i64 - 1, i64::from);
        let rounded = self.round(fraction_digit_count + 1);
        format!(
            "{}e{:+}",
            rounded.format_digits(0..1, fraction_digit_count),
            rounded.exponent - 1
        )
    }

    /// Formats like `Number.prototype.toPrecision`. `precision` must be from 1 to 100.
    pub fn to_precision(&self, precision: u8) -> String {
        let rounded = self.round(precision.into());
        if (MIN_FIXED_NOTATION_EXPONENT..=i64::from(precision)).contains(&rounded.exponent) {
            rounded.format_digits(rounded.get_integer_indexes(), i64::from(precision) - rounded.exponent)
        } else {
            rounded.to_exponential(Some(precision - 1))
        }
    }

    /// Rounds to `digit_count` significant digits, with ties away from zero.
    fn round(&self, digit_count: i64) -> Self {
        let Ok(digit_count) = usize::try_from(digit_count) else {
            return Self::default();
        };
        let (kept_digits, dropped_digits) = self.digits.split_at(digit_count.min(self.digits.len()));
        if dropped_digits < "5" {
            return Self::new(self.is_negative, kept_digits, self.exponent);
        }
        let mut digits = kept_digits.trim_end_matches('9').to_owned();
        let Some(last_digit) = digits.pop() else {
            return Self::new(self.is_negative, "1", self.exponent + 1);
        };
        digits.push(char::from(last_digit as u8 + 1));
        Self::new(self.is_negative, &digits, self.exponent)
    }

    /// Returns the indexes of the digits before the point. For a magnitude below 1, that is one leading zero.
    fn get_integer_indexes(&self) -> Range<i64> {
        (self.exponent - 1).min(0)..self.exponent
    }

    /// Formats the sign, the digits at `integer_indexes`, and the next `fraction_digit_count` digits after a point.
    fn format_digits(&self, integer_indexes: Range<i64>, fraction_digit_count: i64) -> String {
        let get_digit = |index: i64| {
            let digit = usize::try_from(index)
                .ok()
                .and_then(|index| self.digits.as_bytes().get(index));
            digit.map_or('0', |digit| char::from(*digit))
        };
        let fraction_indexes = integer_indexes.end..integer_indexes.end + fraction_digit_count;
        let mut text = String::from(if self.is_negative { "-" } else { "" });
        text.extend(integer_indexes.map(get_digit));
        if fraction_digit_count > 0 {
            text.push('.');
            text.extend(fraction_indexes.map(get_digit));
        }
        text
    }
}
