//! Converts between doubles and number literals. A literal is the text of a number, exactly as a document has it.

use std::cmp::Ordering;

use crate::decimal::Decimal;

/// From 2^53 on, distinct integers have the same nearest double.
pub const FIRST_UNSAFE_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
/// A number with up to this many significant digits survives a round trip through a double.
const SAFE_DIGIT_COUNT: usize = f64::DIGITS as usize;

#[inline]
pub fn parse_double(literal: &str) -> f64 {
    literal.parse().unwrap_or(f64::NAN)
}

/// Appends the result of JavaScript's `String(number)`.
pub fn push_text(output: &mut String, number: f64) {
    let integer = number as i32;
    if f64::from(integer) == number {
        output.push_str(itoa::Buffer::new().format(integer));
    } else {
        output.push_str(ryu_js::Buffer::new().format(number));
    }
}

/// JSON has no NaN or Infinity, so they become strings, as in RavenDB.
pub fn push_json(output: &mut String, number: f64) {
    let quote = if number.is_finite() { "" } else { "\"" };
    output.push_str(quote);
    push_text(output, number);
    output.push_str(quote);
}

/// Returns whether `literal` is so short that its nearest double has the same significant digits.
#[inline]
pub fn is_short(literal: &str) -> bool {
    literal.len() <= SAFE_DIGIT_COUNT && !literal.contains(['e', 'E'])
}

/// Returns whether formatting the nearest double is certain to reproduce `literal`.
pub fn is_canonical(literal: &str) -> bool {
    let has_trailing_zero = literal.contains('.') && literal.ends_with('0');
    // JavaScript formats numbers below 1e-6 with an exponent.
    let may_format_with_exponent = literal.contains("0.000000");
    is_short(literal) && !has_trailing_zero && !may_format_with_exponent && literal != "-0"
}

/// Returns whether conversions to text must use `literal`, because its double can have other significant digits.
pub fn needs_exact_digits(literal: &str) -> bool {
    if is_short(literal) {
        return false;
    }
    let double = parse_double(literal);
    if double.abs() >= FIRST_UNSAFE_INTEGER && !literal.contains(['e', 'E']) {
        return true;
    }
    iterate_significant_digits(literal).ne(iterate_significant_digits(ryu_js::Buffer::new().format(double)))
}

/// Returns the value to format instead of the double, if `literal` [needs its exact digits](needs_exact_digits).
/// Returns `None` beyond the range of doubles, where the length of fixed notation is unbounded.
pub fn to_exact_decimal(literal: &str) -> Option<Decimal> {
    (needs_exact_digits(literal) && parse_double(literal).is_finite()).then(|| Decimal::parse(literal))
}

/// Compares two numbers in decimal notation. Long literals that round to the same double are ordered by their digits.
/// Returns `None` if either text is not such a number.
pub fn compare_literals(left: &str, right: &str) -> Option<Ordering> {
    let left_double = parse_decimal_notation(left)?;
    let ordering = left_double.partial_cmp(&parse_decimal_notation(right)?)?;
    // On Boa, a short number below 2^53 is a primitive double, so its digits must not affect the result on either tier.
    let are_both_long = left.len().min(right.len()) > SAFE_DIGIT_COUNT || left_double.abs() >= FIRST_UNSAFE_INTEGER;
    if ordering.is_ne() || !are_both_long || left == right {
        return Some(ordering);
    }
    Some(Decimal::parse(left).compare(&Decimal::parse(right)))
}

pub fn are_literals_equal(left: &str, right: &str) -> bool {
    compare_literals(left, right).is_some_and(Ordering::is_eq)
}

fn parse_decimal_notation(text: &str) -> Option<f64> {
    // Rust also parses `inf`, `NaN` and a leading `+` or `.`.
    let magnitude = text.trim_start_matches('-');
    if !magnitude.starts_with(|character: char| character.is_ascii_digit()) {
        return None;
    }
    text.parse().ok()
}

fn iterate_significant_digits(literal: &str) -> impl Iterator<Item = u8> {
    let mantissa = literal.split(['e', 'E']).next().unwrap_or_default();
    mantissa
        .trim_matches(['-', '0', '.'])
        .bytes()
        .filter(u8::is_ascii_digit)
}
