//! Parses the bounds of a time range on the command line.

use anyhow::{Context, Result, bail, ensure};
use chrono::format::ParseErrorKind;
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveTime, TimeDelta, Utc};

const DATE_FORMATS: [&str; 5] = ["%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%B %d, %Y", "%B %d %Y"];
const TIME_FORMATS: [&str; 2] = ["%H:%M:%S%.f", "%H:%M"];
const EXAMPLES: &str = "2027-01-31, '2027-01-31 14:30' or 2027-01-31T14:30:00+01:00";

/// Returns the inclusive start of a range. A date without a time means the start of that day in UTC.
pub fn parse_range_start(text: &str) -> Result<DateTime<Utc>> {
    parse_bound(text, TimeDelta::zero())
}

/// Returns the exclusive end of a range. A date without a time means the end of that day in UTC.
pub fn parse_range_end(text: &str) -> Result<DateTime<Utc>> {
    parse_bound(text, TimeDelta::days(1))
}

/// `default_time` is the time since midnight if `text` has only a date.
fn parse_bound(text: &str, default_time: TimeDelta) -> Result<DateTime<Utc>> {
    let (date, rest) = parse_date(text.trim())?;
    let time_text = rest.trim_start_matches(['T', 't', ',', ' ']);
    if time_text.is_empty() {
        return Ok(date.and_time(NaiveTime::MIN).and_utc() + default_time);
    }
    let (time, offset_text) = TIME_FORMATS
        .iter()
        .find_map(|format| NaiveTime::parse_and_remainder(time_text, format).ok())
        .with_context(|| format!("'{time_text}' is not a time; expected a 24-hour time such as 14:30 or 14:30:15"))?;
    Ok(date.and_time(time).and_utc() - parse_utc_offset(offset_text.trim())?)
}

/// Returns the date at the start of `text`, and the rest of `text`.
fn parse_date(text: &str) -> Result<(NaiveDate, &str)> {
    let mut fields = text.split(['/', '.', '-']);
    let is_day_or_month = |field: Option<&str>| field.is_some_and(|field| field.parse::<u8>().is_ok());
    ensure!(
        !(is_day_or_month(fields.next()) && is_day_or_month(fields.next())),
        "the order of day, month and year is ambiguous; write a four-digit year first, as in {EXAMPLES}"
    );
    for format in DATE_FORMATS {
        match NaiveDate::parse_and_remainder(text, format) {
            Ok((date, _)) if !(1000..=9999).contains(&date.year()) => bail!("the year must have four digits"),
            Ok(date_and_rest) => return Ok(date_and_rest),
            Err(error) if error.kind() == ParseErrorKind::OutOfRange => bail!("the month or the day does not exist"),
            Err(_) => {}
        }
    }
    bail!("expected a date such as {EXAMPLES}")
}

fn parse_utc_offset(text: &str) -> Result<TimeDelta> {
    if matches!(&*text.to_ascii_uppercase(), "" | "Z" | "UTC" | "GMT") {
        return Ok(TimeDelta::zero());
    }
    let offset: FixedOffset = text.parse().ok().with_context(|| {
        format!(
            "'{text}' is not a UTC offset; expected a 24-hour time, optionally followed by Z or an offset like +01:00"
        )
    })?;
    Ok(TimeDelta::seconds(offset.local_minus_utc().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_spellings_are_parsed_as_utc_unless_they_have_an_offset() {
        let cases = [
            ("2027-01-31", "2027-01-31T00:00:00Z"),
            ("2027/1/31", "2027-01-31T00:00:00Z"),
            ("31 Jan 2027", "2027-01-31T00:00:00Z"),
            ("January 31, 2027 9:05", "2027-01-31T09:05:00Z"),
            ("2027-01-31 14:30", "2027-01-31T14:30:00Z"),
            ("2027-01-31 14:30:15 UTC", "2027-01-31T14:30:15Z"),
            ("2027-01-31T14:30:15.0447650Z", "2027-01-31T14:30:15.044765Z"),
            ("2027-01-31T00:30:00+01:00", "2027-01-30T23:30:00Z"),
            ("2027-01-31 14:30 -0500", "2027-01-31T19:30:00Z"),
        ];
        for (text, expected) in cases {
            assert_eq!(
                parse_range_start(text).unwrap(),
                expected.parse::<DateTime<Utc>>().unwrap(),
                "{text}"
            );
        }
    }

    #[test]
    fn range_end_without_a_time_includes_its_day() {
        let midnight = parse_range_start("2027-02-01").unwrap();
        assert_eq!(parse_range_end("2027-01-31").unwrap(), midnight);
        assert_eq!(parse_range_end("2027-02-01 00:00").unwrap(), midnight);
    }

    #[test]
    fn invalid_text_is_rejected_with_its_cause() {
        let cases = [
            ("01/02/2027", "ambiguous"),
            ("31.01.2027", "ambiguous"),
            ("27-01-31", "ambiguous"),
            ("31 Jan 27", "four digits"),
            ("2027-02-30", "does not exist"),
            ("2027-01-31 25:00", "not a time"),
            ("2027-01-31 2:30 pm", "24-hour time"),
            ("2027-01-31 14:30 CET", "not a UTC offset"),
            ("last week", "expected a date"),
            ("2027-01", "expected a date"),
            ("1801405800", "expected a date"),
        ];
        for (text, expected_fragment) in cases {
            let message = parse_range_start(text).unwrap_err().to_string();
            assert!(message.contains(expected_fragment), "{text}: {message}");
        }
    }
}
