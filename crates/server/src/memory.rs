//! The memory budget that all requests and replies share.

use std::sync::Arc;
use std::time::Duration;

use docflume_api::ErrorCode;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Error, Result};

/// Sizes are rounded down to a multiple of this, so a small request needs no permit and never waits.
pub const PERMIT_BYTES: usize = 256 << 10;

pub struct MemoryBudget {
    pub total_bytes: usize,
    permits: Arc<Semaphore>,
    /// Has one permit, whose holder may exceed the budget. Without it, requests that each hold a part of the budget and
    /// wait for more would deadlock, and a request larger than the budget could never run.
    overcommit: Arc<Semaphore>,
    wait_timeout: Duration,
}

impl MemoryBudget {
    pub fn new(total_bytes: usize, wait_timeout: Duration) -> Self {
        Self {
            total_bytes,
            permits: Arc::new(Semaphore::new(total_bytes / PERMIT_BYTES)),
            overcommit: Arc::new(Semaphore::new(1)),
            wait_timeout,
        }
    }
}

/// One request's share of the budget. It starts empty, and is released on drop.
pub struct Reservation {
    budget: Arc<MemoryBudget>,
    held: Mutex<HeldPermits>,
}

#[derive(Default)]
struct HeldPermits {
    /// The size that was last requested. It exceeds `permits` while `overcommit` is held.
    requested_bytes: usize,
    permits: Option<OwnedSemaphorePermit>,
    overcommit: Option<OwnedSemaphorePermit>,
}

impl HeldPermits {
    fn count_permits(&self) -> usize {
        self.permits.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
    }

    /// `permits` must cover the whole deficit of the reservation.
    fn add_missing_permits(&mut self, permits: OwnedSemaphorePermit) {
        match &mut self.permits {
            Some(held) => held.merge(permits),
            None => self.permits = Some(permits),
        }
        self.overcommit = None;
    }

    fn release_permits(&mut self, permit_count: usize) {
        if let Some(held) = &mut self.permits {
            drop(held.split(permit_count));
        }
        self.overcommit = None;
    }
}

impl Reservation {
    pub fn new(budget: Arc<MemoryBudget>) -> Self {
        Self {
            budget,
            held: Mutex::default(),
        }
    }

    /// Sets the size to `size_bytes` if that is possible without waiting. Shrinking always succeeds.
    pub fn try_resize(&self, size_bytes: usize) -> bool {
        let mut held = self.held.lock();
        held.requested_bytes = size_bytes;
        let required_count = size_bytes / PERMIT_BYTES;
        let held_count = held.count_permits();
        if required_count <= held_count {
            held.release_permits(held_count - required_count);
            return true;
        }
        let missing_count = (required_count - held_count) as u32;
        if let Ok(permits) = self.budget.permits.clone().try_acquire_many_owned(missing_count) {
            held.add_missing_permits(permits);
            return true;
        }
        if held.overcommit.is_none() {
            held.overcommit = self.budget.overcommit.clone().try_acquire_owned().ok();
        }
        held.overcommit.is_some()
    }

    /// Sets the size to `size_bytes`. Fails with status 503 if the memory is not available within `wait_timeout`.
    pub async fn resize(&self, size_bytes: usize) -> Result<()> {
        if self.try_resize(size_bytes) {
            return Ok(());
        }
        let required_count = size_bytes / PERMIT_BYTES;
        let missing_count = required_count - self.held.lock().count_permits();
        let budget = &self.budget;
        // The semaphore is FIFO: waiting for more permits than exist would block every later request.
        let is_within_budget = required_count <= budget.total_bytes / PERMIT_BYTES;
        tokio::select! {
            Ok(permits) = budget.permits.clone().acquire_many_owned(missing_count as u32), if is_within_budget => {
                self.held.lock().add_missing_permits(permits);
            }
            Ok(overcommit) = budget.overcommit.clone().acquire_owned() => {
                self.held.lock().overcommit = Some(overcommit);
            }
            () = tokio::time::sleep(budget.wait_timeout) => return Err(build_timeout_error(budget.wait_timeout)),
        }
        Ok(())
    }

    /// Exchanges the overcommit permit for ordinary permits if enough are free. A long-lived holder calls this as it
    /// proceeds, since other requests need that permit to avoid a deadlock.
    pub fn try_exchange_overcommit(&self) {
        let held = self.held.lock();
        if held.overcommit.is_some() {
            let size_bytes = held.requested_bytes;
            drop(held);
            self.try_resize(size_bytes);
        }
    }

    pub fn release(&self) {
        *self.held.lock() = HeldPermits::default();
    }
}

fn build_timeout_error(wait_timeout: Duration) -> Error {
    let message = format!(
        "the server is overloaded: other requests held its memory budget (--request-memory) for {wait_timeout:?}; \
         retry later"
    );
    Error::new(ErrorCode::Unavailable, message)
}
