//! Collects the inotify events of a local directory tree.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexSet;
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::{Condvar, Mutex};

/// The capacity of each collection in [`EventState`]. A directory scan finds the changes that do not fit.
const MAX_PATH_COUNT: usize = 4096;

pub struct DirectoryWatcher {
    shared: Arc<SharedState>,
    /// Events stop when it is dropped. `None` if the directory cannot be watched.
    watcher: Option<Mutex<RecommendedWatcher>>,
}

#[derive(Default)]
struct SharedState {
    state: Mutex<EventState>,
    event_signal: Condvar,
}

#[derive(Default)]
struct EventState {
    changed_paths: IndexSet<PathBuf>,
    /// Whether changes are missing from `changed_paths`.
    has_overflowed: bool,
    deleted_paths: Vec<PathBuf>,
    /// Set if the last event was the first half of a rename.
    pending_rename: Option<PendingRename>,
    /// The files that have been written to and not closed since.
    open_paths: HashSet<PathBuf>,
}

struct PendingRename {
    source_path: PathBuf,
    /// inotify gives both halves of a rename the same cookie.
    cookie: Option<usize>,
}

impl DirectoryWatcher {
    /// If `directory` cannot be watched, this logs a warning and returns a watcher that reports no events.
    pub fn start(directory: &Path) -> Self {
        let shared = Arc::new(SharedState::default());
        let watcher = start_inotify(directory, shared.clone());
        if let Err(error) = &watcher {
            tracing::warn!(
                "cannot watch {}, so only periodic scans will detect changes: {error}",
                directory.display()
            );
        }
        Self {
            shared,
            watcher: watcher.ok().map(Mutex::new),
        }
    }

    /// Removes and returns the oldest changed path. Blocks until there is one, or until `deadline`.
    pub fn pop_changed_path(&self, deadline: Instant) -> Option<PathBuf> {
        let mut state = self.shared.state.lock();
        self.shared
            .event_signal
            .wait_while_until(&mut state, |state| state.changed_paths.is_empty(), deadline);
        state.changed_paths.shift_remove_index(0)
    }

    /// Reports `paths` as changed. It consumes only as many as it takes to cause an overflow.
    pub fn add_changed_paths(&self, paths: impl Iterator<Item = PathBuf>) {
        for path in paths.take(MAX_PATH_COUNT + 1) {
            self.shared.state.lock().add_changed_path(path);
        }
    }

    /// Returns whether changes have been dropped since the last call.
    pub fn take_overflow_flag(&self) -> bool {
        std::mem::take(&mut self.shared.state.lock().has_overflowed)
    }

    /// Returns the paths that have been deleted, or moved to another directory, since the last call.
    pub fn take_deleted_paths(&self) -> Vec<PathBuf> {
        std::mem::take(&mut self.shared.state.lock().deleted_paths)
    }

    /// Returns whether the next [`DirectoryWatcher::take_deleted_paths`] includes `path`, given every change so far.
    pub fn is_deletion_pending(&self, path: &Path) -> notify::Result<bool> {
        if let Some(watcher) = &self.watcher {
            // The first request makes the event thread read the kernel's queue. It replies before it has delivered
            // those events, but handles the second request only afterwards.
            let mut watcher = watcher.lock();
            watcher.update_paths(Vec::new())?;
            watcher.watched_paths()?;
        }
        Ok(self
            .shared
            .state
            .lock()
            .deleted_paths
            .iter()
            .any(|deleted_path| deleted_path == path))
    }

    pub fn is_open_for_writing(&self, path: &Path) -> bool {
        self.shared.state.lock().open_paths.contains(path)
    }
}

fn start_inotify(directory: &Path, shared: Arc<SharedState>) -> notify::Result<RecommendedWatcher> {
    let handle_event = move |event: notify::Result<Event>| {
        if let Ok(event) = event {
            shared.state.lock().record_event(event);
        }
        shared.event_signal.notify_one();
    };
    // The default mask would report each read by the task itself.
    let event_kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
    let config = Config::default()
        .with_follow_symlinks(false)
        .with_event_kinds(event_kinds);
    let mut watcher = RecommendedWatcher::new(handle_event, config)?;
    watcher.watch(directory, RecursiveMode::Recursive)?;
    Ok(watcher)
}

impl EventState {
    fn record_event(&mut self, event: Event) {
        self.has_overflowed |= event.need_rescan();
        let cookie = event.tracker();
        for path in event.paths {
            self.finish_pending_rename(&path, cookie);
            self.record_path_event(path, event.kind, cookie);
        }
    }

    /// Records the source of the pending rename as deleted, unless the event at `path` completes a rename within one
    /// directory. That is a rotation or an editor's backup, after which the source path stays in use.
    fn finish_pending_rename(&mut self, path: &Path, cookie: Option<usize>) {
        let Some(rename) = self.pending_rename.take() else {
            return;
        };
        if rename.cookie != cookie || rename.source_path.parent() != path.parent() {
            self.add_deleted_path(rename.source_path);
        }
    }

    fn record_path_event(&mut self, path: PathBuf, kind: EventKind, cookie: Option<usize>) {
        match kind {
            // If `path` were reported as changed, a new file there could be read before the next event.
            EventKind::Modify(ModifyKind::Name(RenameMode::From)) => {
                self.open_paths.remove(&path);
                self.pending_rename = Some(PendingRename {
                    source_path: path,
                    cookie,
                });
                return;
            }
            EventKind::Modify(ModifyKind::Data(_)) if self.open_paths.len() < MAX_PATH_COUNT => {
                self.open_paths.insert(path.clone());
            }
            EventKind::Remove(_) => {
                self.open_paths.remove(&path);
                self.add_deleted_path(path.clone());
            }
            EventKind::Access(AccessKind::Close(AccessMode::Write)) | EventKind::Modify(ModifyKind::Name(_)) => {
                self.open_paths.remove(&path);
            }
            EventKind::Access(_) => return,
            _ => {}
        }
        self.add_changed_path(path);
    }

    fn add_changed_path(&mut self, path: PathBuf) {
        if self.changed_paths.len() < MAX_PATH_COUNT {
            self.changed_paths.insert(path);
        } else {
            self.has_overflowed = true;
        }
    }

    fn add_deleted_path(&mut self, path: PathBuf) {
        if self.deleted_paths.len() < MAX_PATH_COUNT {
            self.deleted_paths.push(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    #[test]
    fn move_out_of_the_directory_is_visible_as_soon_as_a_new_file_has_its_path() {
        let directory = TempDir::new().unwrap();
        let other_directory = TempDir::new().unwrap();
        let path = directory.path().join("report");
        fs::write(&path, "line").unwrap();
        let watcher = DirectoryWatcher::start(directory.path());
        for round in 0..500 {
            assert!(!watcher.is_deletion_pending(&path).unwrap(), "round {round}");
            fs::rename(&path, other_directory.path().join("moved")).unwrap();
            fs::write(&path, "line").unwrap();
            assert!(watcher.is_deletion_pending(&path).unwrap(), "round {round}");
            assert_eq!(watcher.take_deleted_paths(), [path.as_path()]);
        }
    }
}
