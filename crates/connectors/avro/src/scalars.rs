//! Parses JSON as a value of a primitive, enum, fixed or logical Avro type.

use std::ops::Range;

use apache_avro::schema::{DecimalSchema, EnumSchema};
use apache_avro::types::Value;
use apache_avro::{Days, Decimal, Duration, Millis, Months, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use bigdecimal::{BigDecimal, ToPrimitive};
use chrono::{DateTime, FixedOffset, NaiveTime};
use docflume_connector::{parse_real, parse_timestamp};

/// The limit on the length and the scale of a decimal, which keeps `1e999999999` from being expanded.
const MAX_DIGIT_COUNT: usize = 1000;

// The units of time, in nanoseconds.
const NANOSECOND: i128 = 1;
const MICROSECOND: i128 = 1000 * NANOSECOND;
const MILLISECOND: i128 = 1000 * MICROSECOND;
const SECOND: i128 = 1000 * MILLISECOND;
const DAY: i128 = 86_400 * SECOND;
/// The years 1 to 9999, in nanoseconds since 1970. Many readers support no others.
const TIMESTAMP_RANGE: Range<i128> = -719_162 * DAY..2_932_897 * DAY;

/// Returns `None` if `json` is not a value of `schema`, or if `schema` is not a scalar type.
pub fn parse_scalar(json: &str, schema: &Schema) -> Option<Value> {
    Some(match schema {
        Schema::Null if json == "null" => Value::Null,
        Schema::Boolean => Value::Boolean(json.parse().ok()?),
        Schema::Int => Value::Int(parse_integer(json)?.try_into().ok()?),
        Schema::Long => Value::Long(parse_integer(json)?),
        Schema::Float => Value::Float(parse_real(json, |text| text.parse::<f32>().ok().map(f64::from))? as f32),
        Schema::Double => Value::Double(parse_real(json, |text| text.parse().ok())?),
        Schema::String => Value::String(parse_string(json)?),
        Schema::Bytes => Value::Bytes(parse_base64(json)?),
        Schema::Fixed(fixed) => Value::Fixed(
            fixed.size,
            parse_base64(json).filter(|bytes| bytes.len() == fixed.size)?,
        ),
        Schema::Enum(enum_schema) => parse_enum(json, enum_schema)?,
        Schema::Uuid(_) => Value::Uuid(parse_string(json)?.parse().ok()?),
        Schema::Decimal(decimal_schema) => Value::Decimal(parse_scaled_decimal(json, decimal_schema)?),
        Schema::BigDecimal => Value::BigDecimal(parse_decimal(json.trim_matches('"'))?),
        Schema::Date => Value::Date(parse_instant(json, DAY)? as i32),
        Schema::TimeMillis => Value::TimeMillis(parse_time_of_day(json, MILLISECOND)? as i32),
        Schema::TimeMicros => Value::TimeMicros(parse_time_of_day(json, MICROSECOND)?),
        Schema::TimestampMillis => Value::TimestampMillis(parse_instant(json, MILLISECOND)?),
        Schema::TimestampMicros => Value::TimestampMicros(parse_instant(json, MICROSECOND)?),
        Schema::TimestampNanos => Value::TimestampNanos(parse_instant(json, NANOSECOND)?),
        Schema::LocalTimestampMillis => Value::LocalTimestampMillis(parse_local_timestamp(json, MILLISECOND)?),
        Schema::LocalTimestampMicros => Value::LocalTimestampMicros(parse_local_timestamp(json, MICROSECOND)?),
        Schema::LocalTimestampNanos => Value::LocalTimestampNanos(parse_local_timestamp(json, NANOSECOND)?),
        Schema::Duration(_) => {
            let [months, days, millis] = serde_json::from_str(json).ok()?;
            Value::Duration(Duration::new(Months::new(months), Days::new(days), Millis::new(millis)))
        }
        _ => return None,
    })
}

fn parse_string(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

fn parse_base64(json: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(parse_string(json)?).ok()
}

fn parse_enum(json: &str, schema: &EnumSchema) -> Option<Value> {
    let symbol = parse_string(json)?;
    let index = schema.symbols.iter().position(|candidate| *candidate == symbol)?;
    Some(Value::Enum(index as u32, symbol))
}

/// Also accepts an integer that is written with a fraction or an exponent, such as `1.0` or `1e3`.
fn parse_integer(json: &str) -> Option<i64> {
    match json.parse() {
        Ok(integer) => Some(integer),
        Err(_) => parse_decimal(json).filter(BigDecimal::is_integer)?.to_i64(),
    }
}

fn parse_decimal(text: &str) -> Option<BigDecimal> {
    if text.len() > MAX_DIGIT_COUNT {
        return None;
    }
    let number: BigDecimal = text.parse().ok()?;
    (number.fractional_digit_count().unsigned_abs() <= MAX_DIGIT_COUNT as u64).then_some(number)
}

/// Returns `None` if the number would be rounded to the scale of `schema`, or exceeds its precision.
fn parse_scaled_decimal(json: &str, schema: &DecimalSchema) -> Option<Decimal> {
    let number = parse_decimal(json.trim_matches('"'))?;
    let scaled_number = number.with_scale(schema.scale as i64);
    if scaled_number != number || scaled_number.digits() as usize > schema.precision.get() {
        return None;
    }
    let (unscaled_value, _) = scaled_number.into_bigint_and_scale();
    Decimal::new(unscaled_value.to_signed_bytes_be()).ok()
}

fn parse_instant(json: &str, unit_nanos: i128) -> Option<i64> {
    parse_time(json, unit_nanos, TIMESTAMP_RANGE, |text| {
        parse_timestamp(text).map(to_epoch_nanos)
    })
}

/// Rejects a time with a UTC offset, which a local timestamp cannot represent.
fn parse_local_timestamp(json: &str, unit_nanos: i128) -> Option<i64> {
    parse_time(json, unit_nanos, TIMESTAMP_RANGE, |text| {
        let time = parse_timestamp(text)?;
        (time.offset().local_minus_utc() == 0).then(|| to_epoch_nanos(time))
    })
}

fn parse_time_of_day(json: &str, unit_nanos: i128) -> Option<i64> {
    parse_time(json, unit_nanos, 0..DAY, |text| {
        let since_midnight = text.parse::<NaiveTime>().ok()? - NaiveTime::MIN;
        since_midnight.num_nanoseconds().map(i128::from)
    })
}

/// Returns a number of units of `unit_nanos`. `json` is either that number, or a string that `parse_nanos` converts to
/// nanoseconds, which are then rounded down. The time must be within `nanos_range`.
fn parse_time(
    json: &str,
    unit_nanos: i128,
    nanos_range: Range<i128>,
    parse_nanos: fn(&str) -> Option<i128>,
) -> Option<i64> {
    let nanos = match parse_integer(json) {
        Some(unit_count) => i128::from(unit_count) * unit_nanos,
        None => parse_nanos(&parse_string(json)?)?,
    };
    if !nanos_range.contains(&nanos) {
        return None;
    }
    nanos.div_euclid(unit_nanos).try_into().ok()
}

fn to_epoch_nanos(time: DateTime<FixedOffset>) -> i128 {
    i128::from(time.timestamp()) * SECOND + i128::from(time.timestamp_subsec_nanos())
}
