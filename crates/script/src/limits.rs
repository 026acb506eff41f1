//! The resource limits of a script. `docs/scripts.md` documents those that apply to one document.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

const BYTES_PER_MIB: usize = 1 << 20;

pub const MAX_SOURCE_BYTES: usize = 256 << 10;
pub const MAX_SOURCE_DEPTH: usize = 500;
/// CPU time rather than wall-clock time, so that load on the machine fails no document.
pub const MAX_CPU_TIME: Duration = Duration::from_secs(3);
pub const MAX_MEMORY_BYTES: usize = 512 * BYTES_PER_MIB;
pub const MAX_CALL_DEPTH: usize = 1000;
pub const MAX_OUTPUT_BYTES: usize = 64 * BYTES_PER_MIB;
pub const MAX_JSON_DEPTH: usize = 256;
/// The number of `output()` calls that a dry run records.
pub const MAX_LOG_LINE_COUNT: usize = 1000;
/// Applies to an error message and to each line of `output()`.
const MAX_MESSAGE_CHARS: usize = 4000;

const MAX_BATCH_TIME: Duration = Duration::from_millis(250);
const MAX_BATCH_OUTPUT_BYTES: usize = 4 * BYTES_PER_MIB;

pub static CORE_COUNT: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum LimitError {
    #[error("the script has {size_bytes} bytes: the limit is {MAX_SOURCE_BYTES}")]
    SourceSize { size_bytes: usize },
    #[error("the script is nested too deeply: the limit is {MAX_SOURCE_DEPTH} levels")]
    SourceDepth,
    #[error("the script exceeded the time limit of {} seconds", MAX_CPU_TIME.as_secs())]
    CpuTime,
    #[error("the script exceeded the memory limit of {} MiB", MAX_MEMORY_BYTES / BYTES_PER_MIB)]
    Memory,
    #[error("the script exceeded the recursion limit of {MAX_CALL_DEPTH} nested calls")]
    CallDepth,
    #[error("the script overflowed the stack: it exceeded the limit on recursion or nesting")]
    StackOverflow,
    #[error("the script's output for one document is too large: the limit is {} MiB", MAX_OUTPUT_BYTES / BYTES_PER_MIB)]
    OutputSize,
}

/// Returns whether a tier must start no further documents of a batch, and return the results that it has.
pub fn is_batch_budget_exhausted(started_at: Instant, output_bytes: usize) -> bool {
    output_bytes > MAX_BATCH_OUTPUT_BYTES || started_at.elapsed() > MAX_BATCH_TIME
}

pub fn truncate_message(mut message: String) -> String {
    if let Some((byte_offset, _)) = message.char_indices().nth(MAX_MESSAGE_CHARS) {
        message.replace_range(byte_offset.., "…");
    }
    message
}
