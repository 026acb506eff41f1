//! Divides a fixed amount of memory among the batches that scripts fill concurrently.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// All large batches share the size of this many full batches.
const FULL_BATCH_COUNT: usize = 3;

/// Clones refer to the same budget.
#[derive(Debug, Clone, Default)]
pub struct BatchBudget {
    share_count: Arc<AtomicUsize>,
}

/// Counts one large batch against a [`BatchBudget`] until it is dropped.
#[derive(Debug)]
pub struct BudgetShare(BatchBudget);

impl BatchBudget {
    /// A batch of at least this size needs a share. The budget never limits a batch to less.
    pub const LARGE_BATCH_BYTES: usize = 256 << 10;

    pub fn acquire_share(&self) -> BudgetShare {
        self.share_count.fetch_add(1, Ordering::Relaxed);
        BudgetShare(self.clone())
    }

    /// Returns the current size limit of a batch whose limit without contention is `full_batch_bytes`.
    pub fn get_max_bytes(&self, full_batch_bytes: usize) -> usize {
        let share_count = self.share_count.load(Ordering::Relaxed).max(FULL_BATCH_COUNT);
        (full_batch_bytes * FULL_BATCH_COUNT / share_count).max(Self::LARGE_BATCH_BYTES)
    }
}

impl Drop for BudgetShare {
    fn drop(&mut self) {
        self.0.share_count.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_reduce_the_limit_of_only_their_budget_until_they_are_dropped() {
        const FULL_BATCH_BYTES: usize = 6 << 20;
        let budget = BatchBudget::default();
        let shares: Vec<_> = (0..6).map(|_| budget.acquire_share()).collect();
        assert_eq!(budget.get_max_bytes(FULL_BATCH_BYTES), FULL_BATCH_BYTES / 2);
        assert_eq!(BatchBudget::default().get_max_bytes(FULL_BATCH_BYTES), FULL_BATCH_BYTES);
        drop(shares);
        assert_eq!(budget.get_max_bytes(FULL_BATCH_BYTES), FULL_BATCH_BYTES);
    }
}
