//! The keys of the objects that hold records. Users' queries depend on their format.

use chrono::{DateTime, Utc};
use docflume_api::{Format, Partitioning};

/// The directory, relative to the task's, that has one subdirectory for each topic.
pub const TOPICS_DIRECTORY: &str = "topics";

const SECONDS_PER_HOUR: i64 = 3600;
const SECONDS_PER_DAY: i64 = 24 * SECONDS_PER_HOUR;

/// Returns the key of an object, without an extension and relative to the task's directory, from the fields of its
/// first record.
pub fn build_object_stem(
    partitioning: Partitioning,
    topic: &str,
    partition: i32,
    offset: u64,
    timestamp: DateTime<Utc>,
) -> String {
    let time_directory = timestamp.format(match partitioning {
        Partitioning::Hourly => "year=%Y/month=%m/day=%d/hour=%H",
        Partitioning::Daily => "year=%Y/month=%m/day=%d",
    });
    format!("{TOPICS_DIRECTORY}/{topic}/{time_directory}/{topic}+{partition}+{offset:010}")
}

/// Returns the length of the period that one time directory covers.
pub fn get_period_seconds(partitioning: Partitioning) -> i64 {
    match partitioning {
        Partitioning::Hourly => SECONDS_PER_HOUR,
        Partitioning::Daily => SECONDS_PER_DAY,
    }
}

pub fn get_extension(format: Format) -> &'static str {
    match format {
        Format::Json => "json",
        Format::Bytes => "bin",
        Format::Avro => "avro",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn object_keys_have_the_documented_format() {
        let timestamp = "2027-01-04T13:59:59Z".parse().unwrap();
        assert_eq!(
            build_object_stem(Partitioning::Hourly, "orders", 2, 17, timestamp),
            "topics/orders/year=2027/month=01/day=04/hour=13/orders+2+0000000017"
        );
        assert_eq!(
            build_object_stem(Partitioning::Daily, "orders", 2, 17, timestamp),
            "topics/orders/year=2027/month=01/day=04/orders+2+0000000017"
        );
        assert_eq!(
            [Format::Json, Format::Bytes, Format::Avro].map(get_extension),
            ["json", "bin", "avro"]
        );
    }
}
