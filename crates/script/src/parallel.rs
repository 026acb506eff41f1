//! Divides a batch into blocks and processes them on several threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::limits::{CORE_COUNT, is_batch_budget_exhausted};

/// The maximum number of documents that a thread takes at a time, and that one request to a child process contains.
pub const BLOCK_DOCUMENT_COUNT: usize = 128;
/// Sufficient for the deepest recursion that the native tier allows, also in an unoptimized build.
const POOL_STACK_BYTES: usize = 2 << 20;

/// Created on first use, so a sandbox process never has one. `None` if its threads could not be started.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .num_threads(*CORE_COUNT)
        .stack_size(POOL_STACK_BYTES)
        .thread_name(|index| format!("script-{index}"))
        .build()
        .ok()
});
static RESERVED_THREAD_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Provides the threads that work alongside the calling thread.
#[derive(Clone, Copy)]
pub enum Executor {
    /// The process-wide pool, for CPU-bound work.
    SharedPool,
    /// New threads, for work that blocks on a child process and would starve the pool.
    DedicatedThreads,
}

impl Executor {
    /// Runs `worker` on the calling thread and on up to `extra_thread_count` others, and waits for all of them.
    fn run_workers(self, extra_thread_count: usize, worker: &(impl Fn() + Sync)) {
        match self {
            Self::SharedPool => run_on_pool(extra_thread_count, worker),
            Self::DedicatedThreads => run_on_new_threads(extra_thread_count, worker),
        }
    }
}

fn run_on_pool(extra_thread_count: usize, worker: &(impl Fn() + Sync)) {
    let Some(pool) = &*POOL else {
        return worker();
    };
    pool.in_place_scope(|scope| {
        for reservation in std::iter::from_fn(ThreadReservation::try_acquire).take(extra_thread_count) {
            scope.spawn(move |_| {
                worker();
                drop(reservation);
            });
        }
        worker();
    });
}

fn run_on_new_threads(extra_thread_count: usize, worker: &(impl Fn() + Sync)) {
    std::thread::scope(|scope| {
        for _ in 0..extra_thread_count {
            let builder = std::thread::Builder::new().name("script-boa".into());
            // The threads that have started process all blocks, so a failure only reduces parallelism.
            if builder.spawn_scoped(scope, worker).is_err() {
                break;
            }
        }
        worker();
    });
}

/// A claim on one idle thread of [`POOL`]. A scope waits for every job that it has spawned, so a job that had to queue
/// would delay its batch until another script's batch has finished.
struct ThreadReservation(());

impl ThreadReservation {
    fn try_acquire() -> Option<Self> {
        let increment = |count| (count < *CORE_COUNT).then_some(count + 1);
        RESERVED_THREAD_COUNT.try_update(Relaxed, Relaxed, increment).ok()?;
        Some(Self(()))
    }
}

impl Drop for ThreadReservation {
    fn drop(&mut self) {
        RESERVED_THREAD_COUNT.fetch_sub(1, Relaxed);
    }
}

/// Returns the results for a prefix of `inputs`, in order. The prefix ends where the batch budget was exhausted, or in
/// the first block for which `process_block` returned fewer results than inputs. The first block is always processed.
pub fn process_in_blocks<Input: Sync, Item: Send + Sync, Error: Send + Sync>(
    executor: Executor,
    inputs: &[Input],
    block_length: usize,
    estimate_size_bytes: fn(&Item) -> usize,
    process_block: impl Fn(&[Input]) -> Result<Vec<Item>, Error> + Sync,
) -> Result<Vec<Item>, Error> {
    if inputs.len() <= block_length {
        return process_block(inputs);
    }
    let blocks = Vec::from_iter(inputs.chunks(block_length));
    let block_results = Vec::from_iter(blocks.iter().map(|_| OnceLock::new()));
    let started_at = Instant::now();
    let next_index = AtomicUsize::new(0);
    let output_bytes = AtomicUsize::new(0);
    let worker = || {
        while next_index.load(Relaxed) == 0 || !is_batch_budget_exhausted(started_at, output_bytes.load(Relaxed)) {
            let index = next_index.fetch_add(1, Relaxed);
            let Some(block) = blocks.get(index) else { break };
            if let Ok(items) = block_results[index].get_or_init(|| process_block(block)) {
                output_bytes.fetch_add(items.iter().map(estimate_size_bytes).sum(), Relaxed);
            }
        }
    };
    executor.run_workers(blocks.len().min(*CORE_COUNT) - 1, &worker);

    let mut items = Vec::with_capacity(inputs.len());
    for block_result in block_results.into_iter().map_while(OnceLock::into_inner) {
        let block_items = block_result?;
        let is_partial = block_items.len() < block_length;
        items.extend(block_items);
        if is_partial {
            break;
        }
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    const INPUT_COUNT: usize = 40 * BLOCK_DOCUMENT_COUNT;
    const EXECUTORS: [Executor; 2] = [Executor::SharedPool, Executor::DedicatedThreads];

    /// Copies the numbers below [`INPUT_COUNT`], resuming after each prefix that `process_in_blocks` returns. The block
    /// that contains `failing_input` fails, and the block that contains `last_input` is cut off after it.
    fn copy_numbers(executor: Executor, last_input: usize, failing_input: usize) -> Result<Vec<usize>, usize> {
        let inputs = Vec::from_iter(0..INPUT_COUNT);
        let copy_block = |block: &[usize]| {
            if block.contains(&failing_input) {
                return Err(failing_input);
            }
            let copied = block.split_inclusive(|input| *input == last_input).next();
            Ok(copied.unwrap().to_vec())
        };
        let mut outputs = Vec::new();
        while outputs.len() <= last_input {
            outputs.extend(process_in_blocks(
                executor,
                &inputs[outputs.len()..],
                BLOCK_DOCUMENT_COUNT,
                |_| 0,
                copy_block,
            )?);
        }
        Ok(outputs)
    }

    #[test]
    fn results_and_errors_after_a_partial_block_are_discarded() {
        for executor in EXECUTORS {
            assert_eq!(copy_numbers(executor, 300, 1000), Ok(Vec::from_iter(0..=300)));
        }
    }

    #[test]
    fn error_before_a_partial_block_is_returned() {
        for executor in EXECUTORS {
            assert_eq!(copy_numbers(executor, 1000, 300), Err(300));
        }
    }

    #[test]
    fn no_block_starts_after_the_output_budget_is_exhausted() {
        let inputs = vec![(); (*CORE_COUNT + 1) * BLOCK_DOCUMENT_COUNT];
        for executor in EXECUTORS {
            let outputs = process_in_blocks(
                executor,
                &inputs,
                BLOCK_DOCUMENT_COUNT,
                |()| 1 << 20,
                |block| Ok::<_, ()>(block.to_vec()),
            );
            assert!((BLOCK_DOCUMENT_COUNT..inputs.len()).contains(&outputs.unwrap().len()));
        }
    }
}
