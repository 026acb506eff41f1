//! Isolates connector calls from the caller's asynchronous runtime.

/// Connectors block on a runtime of their own, which panics on a thread that belongs to another runtime.
pub fn run_on_new_thread<T: Send>(operation: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(operation).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
