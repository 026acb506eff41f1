//! The handling of another producer with the script's transactional ID, such as a copy of the database.
//!
//! The copy that is publishing keeps the ID and the other one waits, because they would otherwise fence each other
//! indefinitely. This serves only liveness: fencing provides the safety.

use std::time::Duration;

use chrono::Utc;
use docflume_api::{Diagnostic, ErrorCode};
use docflume_connector::ConnectorError;

/// Another producer counts as active for this long after its last batch.
const IDLE_TIMEOUT: Duration = Duration::from_secs(6);
/// How often a script that waits for another producer checks again.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);
/// The delay after consecutive fencings grows up to this multiple of [`RECHECK_INTERVAL`].
const MAX_FENCING_BACKOFF_FACTOR: u32 = 5;

/// Whether a batch that began at `start_micros` since 1970 shows that its producer is active.
pub fn is_recent(start_micros: i64) -> bool {
    Duration::from_micros(Utc::now().timestamp_micros().abs_diff(start_micros)) < IDLE_TIMEOUT
}

pub fn build_other_producer_error(transactional_id: &str) -> ConnectorError {
    let message = format!(
        "another copy of this database is publishing under the transactional ID '{transactional_id}'. This one waits \
         until the other stops: disable the task in one of them"
    );
    ConnectorError::Transient {
        diagnostic: Diagnostic::new(ErrorCode::KafkaProducerFenced, message),
        retry_after: Some(RECHECK_INTERVAL),
    }
}

pub fn build_fencing_error(transactional_id: &str, fencing_count: u32) -> ConnectorError {
    let message = format!(
        "fenced: another producer, such as a copy of this database, uses the transactional ID '{transactional_id}', or \
         the transaction timed out"
    );
    ConnectorError::Transient {
        diagnostic: Diagnostic::new(ErrorCode::KafkaProducerFenced, message),
        // The delay lets the other producer commit a receipt, by which the next attempt detects it.
        retry_after: Some(RECHECK_INTERVAL * fencing_count.min(MAX_FENCING_BACKOFF_FACTOR)),
    }
}
