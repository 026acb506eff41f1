//! Operation ids, with which RavenDB's clients label a bulk insert and later ask why it failed.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use uuid::Uuid;

use crate::error::Error;

const MAX_FAILURE_COUNT: usize = 256;

/// Sorts by `operation_id` first, so that the oldest operation is the first to be evicted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct OperationKey {
    pub operation_id: u64,
    pub database_id: Uuid,
}

#[derive(Default)]
pub struct OperationRegistry {
    last_id: AtomicU64,
    failures: Mutex<BTreeMap<OperationKey, Error>>,
}

impl OperationRegistry {
    pub fn allocate_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn record_failure(&self, key: OperationKey, error: Error) {
        let mut failures = self.failures.lock();
        failures.insert(key, error);
        if failures.len() > MAX_FAILURE_COUNT {
            failures.pop_first();
        }
    }

    pub fn get_failure(&self, key: OperationKey) -> Option<Error> {
        self.failures.lock().get(&key).cloned()
    }
}
