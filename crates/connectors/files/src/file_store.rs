//! The interface through which the source reads a local directory or a directory in a bucket.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use docflume_connector::{Bytes, ConnectorError};

/// The metadata of a file at one point in time.
#[derive(Debug, Clone)]
pub struct FileInfo {
    /// Relative to the task's directory.
    pub path: PathBuf,
    /// The key of the stream that holds the file's checkpoint. Renaming a local file does not change it.
    pub identity: String,
    /// Changes whenever the content does.
    pub version: String,
    pub size_bytes: u64,
    pub modified_time: SystemTime,
}

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// If the file still exists, a later listing or event reports it again.
    #[error("the file has changed or been deleted since it was listed")]
    Stale,
    /// The path has had other content, whose rotated files must be read first.
    #[error("the file has been rotated")]
    Rotated,
    /// This file cannot be read, but others can. The text goes into its dead letter.
    #[error("{0}")]
    Unreadable(String),
    /// Read permission is missing, either for this file or for all files.
    #[error("{0}")]
    Denied(String),
    #[error(transparent)]
    Connector(#[from] ConnectorError),
}

pub enum ListingStep {
    File(FileInfo),
    /// The current listing has returned every file.
    Complete,
    /// The next listing is not due yet.
    NotDue,
}

/// Each `path` is relative to the task's directory.
pub trait FileStore: Send {
    /// Advances the current listing of all files, or starts the next one if that is due.
    fn advance_listing(&mut self) -> Result<ListingStep, ConnectorError>;

    /// Waits up to `timeout` for a notification that a file has changed.
    fn poll_changed_file(&mut self, timeout: Duration) -> Option<FileInfo>;

    fn build_url(&self, path: &Path) -> String;

    fn read_range(&self, file: &FileInfo, range: Range<u64>) -> Result<Bytes, FileError>;

    /// Returns the current metadata of the file at `file.path`, or `None` if there is no file.
    fn refresh_file(&self, file: FileInfo) -> Option<FileInfo> {
        Some(file)
    }

    fn has_changed(&self, file: &FileInfo) -> bool {
        self.refresh_file(file.clone())
            .is_none_or(|current_file| current_file.version != file.version)
    }

    /// Returns `None` for a store in which files cannot be rotated.
    fn as_rotating(&self) -> Option<&dyn RotatingFileStore> {
        None
    }

    /// Returns the end of the hole at `offset` in a sparse file, or `offset` if no hole is known there.
    fn find_hole_end(&self, _file: &FileInfo, offset: u64) -> Result<u64, FileError> {
        Ok(offset)
    }

    fn is_open_for_writing(&self, _file: &FileInfo) -> bool {
        false
    }
}

/// The lookups that are needed to follow files through renames and copies.
pub trait RotatingFileStore {
    fn find_file(&self, path: &Path) -> Option<FileInfo>;

    /// Returns the paths that have been deleted or moved to another directory since the last call. A path whose file
    /// was replaced atomically is not included.
    fn take_deleted_paths(&self) -> Vec<PathBuf>;

    /// Returns whether the next `take_deleted_paths` includes `path`. It waits for the notifications that are in
    /// flight.
    fn is_deletion_pending(&self, path: &Path) -> Result<bool, ConnectorError>;

    /// Returns the files in the directory of `path` whose names may be derived from its name, oldest first.
    fn list_rotations(&self, path: &Path) -> Vec<FileInfo>;

    /// Returns whether the file with `identity` is in the task's directory or in any subdirectory.
    fn contains_file(&self, identity: &str) -> bool;
}
