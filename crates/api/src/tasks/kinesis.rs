//! The task type that publishes a Kinesis stream to Kafka.

use chrono::{DateTime, Utc};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::definition::{TaskDefinition, define_task};
use super::guarantee::Guarantee;
use crate::choice::choice;
use crate::connection::ConnectionType;

define_task! {
    /// Publishes the records of a Kinesis stream.
    #[serde(deny_unknown_fields)]
    KinesisTask {
        /// The name of a `Kinesis` connection string.
        kinesis: String,
        stream: String,
        /// The topic that the records are published to. Empty if there is a `Script`.
        topic: String,
        /// Runs on each record, and publishes with `loadTo`.
        script: Option<String>,
        /// Applies when the task first starts, and after a reset.
        start_position: StartPosition,
        /// The time for a `StartPosition` of `AtTimestamp`.
        #[serde(deserialize_with = "deserialize_start_time")]
        start_time: Option<DateTime<Utc>>,
        guarantee: Guarantee,
    }
}

impl TaskDefinition for KinesisTask {
    const DEFAULT_NAME_PREFIX: &str = "Kinesis to";
    const READS_KAFKA: bool = false;

    fn get_service_connection(&self) -> Option<(ConnectionType, &str)> {
        Some((ConnectionType::Kinesis, &self.kinesis))
    }
}

choice! {
    StartPosition {
        #[default]
        TrimHorizon,
        Latest,
        AtTimestamp,
    }
}

/// Replaces chrono's error, which does not show the expected format.
fn deserialize_start_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<DateTime<Utc>>, D::Error> {
    let Some(text) = Option::<String>::deserialize(deserializer)? else {
        return Ok(None);
    };
    match text.parse() {
        Ok(time) => Ok(Some(time)),
        Err(_) => Err(D::Error::custom(format!(
            "'{text}' is invalid; expected a date, a time and a zone, as in 2027-01-31T09:00:00Z"
        ))),
    }
}
