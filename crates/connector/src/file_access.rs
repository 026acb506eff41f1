//! The files or objects that a task reads or writes.

use std::path::{Path, PathBuf};

/// Each `directory` is in the bucket of the task's service connection string, or on the server if it has none.
pub enum FileAccess {
    Read {
        directory: String,
        /// Whether the task reads the file at a path relative to `directory`.
        matches_path: Box<dyn Fn(&Path) -> bool>,
    },
    Write {
        directory: String,
        /// One for each input topic. Two tasks with an equal sample in one directory would overwrite each other's
        /// files.
        sample_outputs: Vec<SampleOutput>,
    },
}

/// The file that a task would write for the record at partition 0 and offset 0 of `topic`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SampleOutput {
    pub topic: String,
    pub relative_path: String,
}

/// Resolves the symbolic links in the longest prefix of `path` that exists.
pub fn resolve_symbolic_links(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(resolved_ancestor) = ancestor.canonicalize()
            && let Ok(suffix) = path.strip_prefix(ancestor)
        {
            // Collecting the components removes the trailing separator that an empty `suffix` leaves.
            return resolved_ancestor.join(suffix).components().collect();
        }
    }
    path.into()
}
