//! Holds the batch that a reader fills while its runner delivers the previous one.

use std::time::{Duration, Instant};

use docflume_connector::{BatchBudget, BatchLimits, BudgetShare};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::error::Result;
use crate::work_item::{WorkItem, count_inputs};

/// A transaction costs as much as hundreds of messages, so after a batch with this many inputs, the runner waits up to
/// `FILL_TIME` for the next one to fill.
const BUSY_INPUT_COUNT: usize = 100;
const FILL_TIME: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Batch {
    pub items: Vec<WorkItem>,
    /// The number of `items` that are documents or records.
    input_count: usize,
    size_bytes: usize,
    /// Set once the batch is large.
    budget_share: Option<BudgetShare>,
    first_added_at: Option<Instant>,
}

/// The runner takes the buffered items as soon as it is idle, so a single write is delivered at once, and batches grow
/// only under load.
pub struct BatchBuffer {
    limits: BatchLimits,
    budget: BatchBudget,
    state: Mutex<State>,
    reader_condition: Condvar,
    runner_condition: Condvar,
}

#[derive(Default)]
struct State {
    batch: Batch,
    /// A batch for the reader to drop. Its items are freed fastest by the thread that has allocated them.
    delivered_batch: Option<Batch>,
    /// Whether the store may hold changes that the reader has not read.
    has_unread_changes: bool,
    /// Whether the last batch had at least [`BUSY_INPUT_COUNT`] inputs.
    is_busy: bool,
    /// Set once either thread has ended. It holds the reader's error, if there was one.
    close_result: Option<Result<()>>,
}

impl State {
    fn is_closed(&self) -> bool {
        self.close_result.is_some()
    }
}

impl BatchBuffer {
    pub fn new(limits: BatchLimits, budget: BatchBudget) -> Self {
        Self {
            limits,
            budget,
            state: Mutex::default(),
            reader_condition: Condvar::new(),
            runner_condition: Condvar::new(),
        }
    }

    pub fn notify_unread_changes(&self) {
        self.state.lock().has_unread_changes = true;
        self.reader_condition.notify_one();
    }

    /// Waits until there may be changes to read and the batch is not full. Returns `false` if the buffer is closed.
    pub fn wait_for_changes(&self) -> bool {
        let mut state = self.wait_as_reader(|state| state.has_unread_changes && !self.is_full(&state.batch));
        state.has_unread_changes = false;
        !state.is_closed()
    }

    /// Waits until the batch is not full, and returns the length of the prefix of `items` that fills it. Returns `None`
    /// if the buffer is closed.
    pub fn wait_for_capacity(&self, items: &[WorkItem]) -> Option<usize> {
        let state = self.wait_as_reader(|state| !self.is_full(&state.batch));
        if state.is_closed() {
            return None;
        }
        let mut input_count = state.batch.input_count;
        let mut size_bytes = state.batch.size_bytes;
        drop(state);
        let max_bytes = self.get_max_bytes();
        for (index, work_item) in items.iter().enumerate() {
            input_count += usize::from(!work_item.item.is_position_only());
            size_bytes += work_item.estimate_size_bytes();
            if input_count >= self.limits.max_item_count || size_bytes >= max_bytes {
                return Some(index + 1);
            }
        }
        Some(items.len())
    }

    /// Adds all of `items` to one batch, even if that exceeds its limits.
    pub fn add_items(&self, items: Vec<WorkItem>) {
        let size_bytes: usize = items.iter().map(WorkItem::estimate_size_bytes).sum();
        let input_count = count_inputs(&items);
        let batch = &mut self.state.lock().batch;
        batch.size_bytes += size_bytes;
        batch.input_count += input_count;
        if self.limits.linger.is_none() && batch.size_bytes >= BatchBudget::LARGE_BATCH_BYTES {
            batch.budget_share.get_or_insert_with(|| self.budget.acquire_share());
        }
        let was_empty = batch.first_added_at.is_none();
        batch.first_added_at.get_or_insert_with(Instant::now);
        batch.items.extend(items);
        if was_empty || self.is_full(batch) {
            self.runner_condition.notify_one();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().batch.items.is_empty()
    }

    /// Waits for a batch, which is empty if no item arrives within `timeout`. Returns `None` if the buffer is closed.
    /// The reader's error is returned after the items that it has added.
    pub fn take_batch(&self, timeout: Duration) -> Result<Option<Batch>> {
        let mut state = self.state.lock();
        let has_backlog = state.is_busy && !state.batch.items.is_empty();
        let fill_deadline = has_backlog.then(|| Instant::now() + FILL_TIME);
        let is_waiting_for_item = |state: &mut State| !state.is_closed() && state.batch.items.is_empty();
        self.runner_condition
            .wait_while_for(&mut state, is_waiting_for_item, timeout);

        let linger_deadline = state
            .batch
            .first_added_at
            .zip(self.limits.linger)
            .map(|(start, linger)| start + linger);
        if let Some(deadline) = linger_deadline.or(fill_deadline) {
            let is_filling = |state: &mut State| !state.is_closed() && !self.is_full(&state.batch);
            self.runner_condition.wait_while_until(&mut state, is_filling, deadline);
        }
        state.is_busy = state.batch.input_count >= BUSY_INPUT_COUNT;
        self.reader_condition.notify_one();
        match &state.close_result {
            Some(Ok(())) => return Ok(None),
            Some(Err(error)) if state.batch.items.is_empty() => return Err(error.clone()),
            _ => {}
        }
        let batch = std::mem::take(&mut state.batch);
        if self.is_full(&batch) {
            // The next batch is probably as large, and growing its vector would copy the items repeatedly.
            state.batch.items.reserve(batch.items.len() * 9 / 8);
        }
        Ok(Some(batch))
    }

    /// Drops a small `batch`, and passes a large one to the reader to drop.
    pub fn recycle_batch(&self, batch: Batch) {
        if batch.input_count >= BUSY_INPUT_COUNT {
            // Bound to a variable, so that it is dropped after the lock is released.
            let _previous_batch = self.state.lock().delivered_batch.replace(batch);
            self.reader_condition.notify_one();
        }
    }

    /// Makes both threads end. Only the first `result` is kept.
    pub fn close(&self, result: Result<()>) {
        self.state.lock().close_result.get_or_insert(result);
        self.reader_condition.notify_one();
        self.runner_condition.notify_one();
    }

    fn get_max_bytes(&self) -> usize {
        if self.limits.linger.is_some() {
            return self.limits.max_bytes;
        }
        self.budget.get_max_bytes(self.limits.max_bytes)
    }

    fn is_full(&self, batch: &Batch) -> bool {
        batch.input_count >= self.limits.max_item_count || batch.size_bytes >= self.get_max_bytes()
    }

    /// Waits until `is_ready` or the buffer is closed, and drops delivered batches meanwhile.
    fn wait_as_reader(&self, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        loop {
            if let Some(batch) = state.delivered_batch.take() {
                MutexGuard::unlocked(&mut state, || drop(batch));
            } else if state.is_closed() || is_ready(&state) {
                return state;
            } else {
                self.reader_condition.wait(&mut state);
            }
        }
    }
}
