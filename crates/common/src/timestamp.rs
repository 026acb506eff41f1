use chrono::{DateTime, Utc};

/// Formats `time` as RavenDB does: in UTC, with seven fraction digits.
pub fn format_timestamp(time: DateTime<Utc>) -> String {
    let fraction = time.timestamp_subsec_nanos() / 100;
    format!("{}.{fraction:07}Z", time.format("%Y-%m-%dT%H:%M:%S"))
}
