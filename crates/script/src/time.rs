//! Parses and validates the times that scripts use.

use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Utc};

const RFC_3339_YEARS: RangeInclusive<i32> = 0..=9999;
const DATE_FORMATS: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%B %d, %Y", "%B %d %Y", "%d %B %Y"];
const TIME_FORMATS: [&str; 5] = ["T%H:%M:%S%.f", " %H:%M:%S%.f", "T%H:%M", " %H:%M", " %I:%M:%S %p"];
const NANOS_PER_SECOND: u32 = 1_000_000_000;

/// The reason why a JavaScript `Date` cannot be output.
#[derive(Debug, thiserror::Error)]
pub enum DateError {
    #[error("an invalid Date cannot be serialized")]
    Invalid,
    #[error("the Date of {millis} milliseconds since 1970 is outside the years 0000 to 9999")]
    OutOfRange { millis: f64 },
}

/// Its text is a predicate whose subject is the time.
#[derive(Debug, thiserror::Error)]
pub enum Rfc3339Error {
    #[error("is outside the years 0000 to 9999")]
    YearOutOfRange,
    #[error("has a leap second that is not at 23:59 UTC")]
    InvalidLeapSecond,
}

/// Parses the formats that .NET's invariant culture accepts. A time without an offset is in UTC.
pub fn parse_time(text: &str) -> Option<DateTime<FixedOffset>> {
    let text = text.trim();
    if let Ok(time) = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc2822(text)) {
        return Some(time);
    }
    for date_format in DATE_FORMATS {
        let Ok((date, remainder)) = NaiveDate::parse_and_remainder(text, date_format) else {
            continue;
        };
        // `%Y` also matches fewer than four digits, such as the 1 of 1/2/20.
        if !text.contains(&date.format("%Y").to_string()) {
            continue;
        }
        if remainder.is_empty() {
            return Some(date.and_time(NaiveTime::MIN).and_utc().into());
        }
        return TIME_FORMATS
            .iter()
            .find_map(|time_format| parse_with_optional_offset(text, &format!("{date_format}{time_format}")));
    }
    None
}

fn parse_with_optional_offset(text: &str, format: &str) -> Option<DateTime<FixedOffset>> {
    if let Ok(time) = DateTime::parse_from_str(text, &format!("{format}%#z")) {
        return Some(time);
    }
    let time = NaiveDateTime::parse_from_str(text, format).ok()?;
    Some(time.and_utc().into())
}

/// Converts the time value of a `Date` that is to be output.
pub fn convert_date(millis: f64) -> Result<DateTime<Utc>, DateError> {
    if millis.is_nan() {
        return Err(DateError::Invalid);
    }
    DateTime::from_timestamp_millis(millis as i64)
        .filter(|time| RFC_3339_YEARS.contains(&time.year()))
        .ok_or(DateError::OutOfRange { millis })
}

/// Checks that RFC 3339 can express `time`, both with its own offset and in UTC.
pub fn check_rfc_3339(time: DateTime<FixedOffset>) -> Result<(), Rfc3339Error> {
    let utc = time.to_utc();
    if !RFC_3339_YEARS.contains(&time.year()) || !RFC_3339_YEARS.contains(&utc.year()) {
        return Err(Rfc3339Error::YearOutOfRange);
    }
    let is_leap_second = utc.nanosecond() >= NANOS_PER_SECOND;
    let is_last_minute_of_day = utc.hour() == 23 && utc.minute() == 59;
    if is_leap_second && !is_last_minute_of_day {
        return Err(Rfc3339Error::InvalidLeapSecond);
    }
    Ok(())
}
