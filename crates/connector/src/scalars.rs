//! Parses the numbers and timestamps of JSON values, identically for every typed destination.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveTime};

/// Parses a JSON number, `"NaN"`, `"Infinity"` or `"-Infinity"` as a `float` or a `double`, depending on `parse`.
///
/// A number with a fraction or an exponent is rounded to the nearest value of the type. Returns `None` for a number
/// that overflows, and for an integer that the type would round.
pub fn parse_real(json: &str, parse: fn(&str) -> Option<f64>) -> Option<f64> {
    if let r#""NaN""# | r#""Infinity""# | r#""-Infinity""# = json {
        return parse(json.trim_matches('"'));
    }
    let digits = trim_zero_fraction(json);
    let real = parse(digits).filter(|real| real.is_finite())?;
    let is_integer = !digits.contains(['.', 'e', 'E']);
    // A large float or double prints as an integer that is padded with zeros.
    let is_shortest_form = || real.to_string() == digits || (real as f32).to_string() == digits;
    (!is_integer || format!("{real:.0}") == digits || is_shortest_form()).then_some(real)
}

/// Converts `3.00` to `3`, and returns any other `number` unchanged.
pub fn trim_zero_fraction(number: &str) -> &str {
    match number.split_once('.') {
        Some((integer, fraction)) if fraction.bytes().all(|digit| digit == b'0') => integer,
        _ => number,
    }
}

/// Parses `YYYY-MM-DD`, an optional time after `T` or a space, and an optional offset. The default offset is UTC.
pub fn parse_timestamp(text: &str) -> Option<DateTime<FixedOffset>> {
    if let Ok(timestamp) = DateTime::parse_from_rfc3339(text) {
        return Some(timestamp);
    }
    // `%Y` alone would read `27-01-04` as a date in the year 27.
    if !text.as_bytes().get(..4)?.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let (date, remainder) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
    let (time, remainder) = match remainder.strip_prefix(['T', 't', ' ']) {
        Some(time_text) => NaiveTime::parse_and_remainder(time_text, "%H:%M:%S%.f")
            .or_else(|_| NaiveTime::parse_and_remainder(time_text, "%H:%M"))
            .ok()?,
        None => (NaiveTime::MIN, remainder),
    };
    date.and_time(time)
        .and_local_timezone(parse_offset(remainder.trim_start())?)
        .single()
}

fn parse_offset(text: &str) -> Option<FixedOffset> {
    if let "" | "UTC" | "GMT" = text {
        return FixedOffset::east_opt(0);
    }
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new("%#z")).ok()?;
    parsed.to_fixed_offset().ok()
}
