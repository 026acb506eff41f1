//! Limits the memory of queued commands.
//!
//! A caller that waits for its handle is throttled by the commit. The lower limits therefore apply only to the
//! *unawaited* commands: those whose handle is not being waited for, or has been dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::state_machine::QueueError;

/// At this total of unawaited commands, dropping a handle blocks until its command has been committed.
pub const THROTTLE_BYTES: usize = 64 << 20;
/// At this total of unawaited commands, new commands are rejected.
pub const MAX_UNAWAITED_BYTES: usize = 256 << 20;
/// At this total of all commands, new commands are rejected. Only many concurrent callers reach it.
pub const MAX_QUEUED_BYTES: usize = 1 << 30;

/// The total sizes of the commands of one queue.
#[derive(Clone, Default)]
pub struct QueueBudget(Arc<Totals>);

#[derive(Default)]
struct Totals {
    queued_bytes: AtomicUsize,
    unawaited_bytes: AtomicUsize,
}

impl QueueBudget {
    pub fn reserve(&self, size_bytes: usize) -> Result<Reservation, QueueError> {
        if self.get_unawaited_bytes() >= MAX_UNAWAITED_BYTES {
            return Err(QueueError::Full {
                limit_bytes: MAX_UNAWAITED_BYTES,
            });
        }
        let add_size = |queued_bytes| (queued_bytes < MAX_QUEUED_BYTES).then(|| queued_bytes + size_bytes);
        if self
            .0
            .queued_bytes
            .try_update(Ordering::Relaxed, Ordering::Relaxed, add_size)
            .is_err()
        {
            return Err(QueueError::Full {
                limit_bytes: MAX_QUEUED_BYTES,
            });
        }
        let reservation = Reservation {
            budget: self.clone(),
            size_bytes,
            is_counted: AtomicBool::new(false),
        };
        reservation.set_counted(true);
        Ok(reservation)
    }

    fn get_unawaited_bytes(&self) -> usize {
        self.0.unawaited_bytes.load(Ordering::Relaxed)
    }
}

/// One command's share of a [`QueueBudget`]. The writer drops it after the commit.
pub struct Reservation {
    budget: QueueBudget,
    pub size_bytes: usize,
    is_counted: AtomicBool,
}

impl Reservation {
    pub fn set_counted(&self, is_counted: bool) {
        let was_counted = self.is_counted.swap(is_counted, Ordering::Relaxed);
        if is_counted && !was_counted {
            self.budget
                .0
                .unawaited_bytes
                .fetch_add(self.size_bytes, Ordering::Relaxed);
        } else if was_counted && !is_counted {
            self.budget
                .0
                .unawaited_bytes
                .fetch_sub(self.size_bytes, Ordering::Relaxed);
        }
    }

    pub fn is_throttled(&self) -> bool {
        self.budget.get_unawaited_bytes() >= THROTTLE_BYTES
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set_counted(false);
        self.budget.0.queued_bytes.fetch_sub(self.size_bytes, Ordering::Relaxed);
    }
}
