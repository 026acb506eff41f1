//! Limits the size of a transaction to what the destination delivers well within its timeout.
//!
//! The limit starts low, doubles after each fast delivery that reaches it, and falls after a slow one. So a quota or a
//! slow link neither aborts transactions nor delays `read_committed` consumers for long.

use std::time::Duration;

use crate::work_item::WorkItem;

const INITIAL_MAX_BYTES: usize = 2 << 20;
const MIN_MAX_BYTES: usize = 64 << 10;
/// A delivery is slow if it takes longer than the timeout divided by this.
const TIMEOUT_DIVISOR: u32 = 6;

/// It outlives a failed attempt, so that the next one starts with the lower limit.
pub struct BatchSizer {
    max_bytes: usize,
}

/// A prefix of a batch that is delivered in one transaction.
#[derive(Clone, Copy)]
pub struct BatchPart {
    pub item_count: usize,
    size_bytes: usize,
    timeout: Option<Duration>,
}

impl Default for BatchSizer {
    fn default() -> Self {
        Self {
            max_bytes: INITIAL_MAX_BYTES,
        }
    }
}

impl BatchSizer {
    /// Selects the items of at least one transaction of the store, and all of `items` if the destination has no
    /// `timeout`.
    pub fn select_part(&self, items: &[WorkItem], timeout: Option<Duration>) -> BatchPart {
        if timeout.is_none() {
            return BatchPart {
                item_count: items.len(),
                size_bytes: 0,
                timeout,
            };
        }
        let mut part = BatchPart {
            item_count: 0,
            size_bytes: 0,
            timeout,
        };
        for transaction in items.chunk_by(WorkItem::shares_transaction_with) {
            part.item_count += transaction.len();
            part.size_bytes += transaction.iter().map(WorkItem::estimate_size_bytes).sum::<usize>();
            if part.size_bytes >= self.max_bytes {
                break;
            }
        }
        part
    }

    pub fn record_delivery(&mut self, part: BatchPart, elapsed: Duration, is_committed: bool) {
        let Some(timeout) = part.timeout else { return };
        let max_duration = timeout / TIMEOUT_DIVISOR;
        if elapsed > max_duration {
            // The size that would have taken half of `max_duration` at the same rate.
            let target_bytes = part.size_bytes as f64 * max_duration.div_duration_f64(elapsed) / 2.0;
            self.max_bytes = (target_bytes as usize).max(MIN_MAX_BYTES);
        } else if is_committed {
            self.max_bytes = self.max_bytes.max(2 * part.size_bytes);
        }
    }
}
