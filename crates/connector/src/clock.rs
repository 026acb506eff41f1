//! Assigns the timestamps of the records that the tasks of one node read.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, Utc};

/// Its timestamps are in microseconds since 1970. They are unique and increasing, even if the time is set back.
pub struct RecordClock {
    read_time: Box<dyn Fn() -> DateTime<Utc> + Send + Sync>,
    next_micros: AtomicI64,
}

impl Default for RecordClock {
    fn default() -> Self {
        Self::new(Utc::now)
    }
}

impl RecordClock {
    /// `read_time` returns the current time.
    pub fn new(read_time: impl Fn() -> DateTime<Utc> + Send + Sync + 'static) -> Self {
        Self {
            read_time: Box::new(read_time),
            next_micros: AtomicI64::new(0),
        }
    }

    /// Reserves `count` consecutive timestamps, of which none is earlier than the current time or `min_micros`.
    pub fn reserve_timestamps(&self, count: usize, min_micros: i64) -> Range<i64> {
        let now_micros = (self.read_time)().timestamp_micros();
        self.next_micros
            .fetch_max(now_micros.max(min_micros), Ordering::Relaxed);
        let first_micros = self.next_micros.fetch_add(count as i64, Ordering::Relaxed);
        first_micros..first_micros + count as i64
    }
}
