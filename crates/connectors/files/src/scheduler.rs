//! Selects the next file to read.

use std::collections::VecDeque;
use std::time::Duration;

use docflume_connector::ConnectorError;
use indexmap::IndexMap;

use crate::file_store::{FileInfo, FileStore, ListingStep};

#[derive(Default)]
pub struct FileScheduler {
    /// The files that have more to read, by identity. They are read round-robin.
    unfinished_files: IndexMap<String, UnfinishedFile>,
    /// The rotations of one file, followed by that file. Each is read to its end before the next, and before any other.
    rotation_queue: VecDeque<FileInfo>,
    is_reading_rotation_queue: bool,
    /// Change notifications have priority in every second call, so that they and a backlog cannot starve each other.
    prefers_changed_file: bool,
    completed_listing_count: u64,
}

struct UnfinishedFile {
    file: FileInfo,
    estimated_line_count: u64,
}

impl FileScheduler {
    /// Waits up to `timeout` for a change if no file is ready. Also returns `None` at the end of each listing, and for
    /// a queued file that no longer exists.
    pub fn select_file(
        &mut self,
        store: &mut dyn FileStore,
        timeout: Duration,
    ) -> Result<Option<FileInfo>, ConnectorError> {
        self.is_reading_rotation_queue = !self.rotation_queue.is_empty();
        if let Some(file) = self.rotation_queue.pop_front() {
            return Ok(store.refresh_file(file));
        }
        self.prefers_changed_file = !self.prefers_changed_file;
        if self.prefers_changed_file
            && let Some(file) = store.poll_changed_file(Duration::ZERO)
        {
            return Ok(Some(file));
        }
        if let Some((_, UnfinishedFile { file, .. })) = self.unfinished_files.shift_remove_index(0) {
            return Ok(store.refresh_file(file));
        }
        match store.advance_listing()? {
            ListingStep::File(file) => Ok(Some(file)),
            ListingStep::NotDue => Ok(store.poll_changed_file(timeout)),
            ListingStep::Complete => {
                self.completed_listing_count += 1;
                Ok(None)
            }
        }
    }

    /// Schedules the last selected `file` again. `estimated_line_count` is the number of its unread lines.
    pub fn requeue_file(&mut self, file: FileInfo, estimated_line_count: u64) {
        if self.is_reading_rotation_queue {
            self.rotation_queue.push_front(file);
        } else {
            self.unfinished_files.insert(
                file.identity.clone(),
                UnfinishedFile {
                    file,
                    estimated_line_count,
                },
            );
        }
    }

    /// Schedules the rotations of `file`, oldest first, and then `file`.
    pub fn requeue_after_rotations(&mut self, file: FileInfo, store: &dyn FileStore) {
        if let Some(rotating_store) = store.as_rotating() {
            self.rotation_queue.extend(rotating_store.list_rotations(&file.path));
        }
        self.rotation_queue.push_back(file);
    }

    /// Returns whether the last selected file was queued by [`Self::requeue_after_rotations`].
    pub fn is_reading_rotation_queue(&self) -> bool {
        self.is_reading_rotation_queue
    }

    /// Returns the index of the current or next listing, which is the number of completed listings.
    pub fn get_listing_index(&self) -> u64 {
        self.completed_listing_count
    }

    /// The estimate is zero only if no file is known to be waiting.
    pub fn estimate_unread_line_count(&self) -> u64 {
        let has_unmeasured_files = self.completed_listing_count == 0 || !self.rotation_queue.is_empty();
        let line_count: u64 = self
            .unfinished_files
            .values()
            .map(|file| file.estimated_line_count)
            .sum();
        line_count + u64::from(has_unmeasured_files)
    }
}
