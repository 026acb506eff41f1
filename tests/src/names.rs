//! Unique names, which isolate tests that share a server.

use std::sync::atomic::{AtomicU32, Ordering};

/// Appends a unique alphanumeric suffix to `prefix`. The result is valid after `loadTo` in a script, and as the name
/// of a stream, keyspace or directory.
pub fn generate_topic_name(prefix: &str) -> String {
    static NEXT_SEQUENCE: AtomicU32 = AtomicU32::new(1);
    let sequence = NEXT_SEQUENCE.fetch_add(1, Ordering::Relaxed);
    format!("{prefix}{}x{sequence}", std::process::id())
}
