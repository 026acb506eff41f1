//! A directory on the server.
//!
//! inotify reports most changes at once. Periodic scans find the others, such as those on a network file system.

use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use docflume_api::Diagnostic;
use docflume_connector::{Bytes, ConnectorError};
use docflume_object_storage::build_directory_error;
use rustix::fs::{OFlags, SeekFrom};
use url::Url;

use crate::directory_walk::DirectoryWalk;
use crate::file_store::{FileError, FileInfo, FileStore, ListingStep, RotatingFileStore};
use crate::linux::{LeaseOutcome, open_without_symlinks, probe_read_lease};
use crate::rotation_names::list_possible_originals;
use crate::stream_keys::{build_local_identity, parse_inode};
use crate::watcher::DirectoryWatcher;

const MIN_SCAN_INTERVAL: Duration = Duration::from_millis(500);
/// Limits the scans of a large directory to about 1% of a core.
const SCAN_INTERVAL_PER_FILE: Duration = Duration::from_millis(1);
/// The number of directory entries that are searched for a file's rotations. A later scan finds any others.
const MAX_SIBLING_COUNT: usize = 4096;

pub struct LocalFileStore {
    root: PathBuf,
    watcher: DirectoryWatcher,
    /// `None` between scans.
    scan: Option<DirectoryWalk>,
    scanned_file_count: u32,
    next_scan_time: Instant,
}

impl LocalFileStore {
    /// `root` must be absolute and contain no symbolic link.
    pub fn open(root: PathBuf) -> Result<Self, Diagnostic> {
        check_directory_readable(&root)?;
        Ok(Self {
            watcher: DirectoryWatcher::start(&root),
            root,
            scan: None,
            scanned_file_count: 0,
            next_scan_time: Instant::now(),
        })
    }

    fn start_scan(&self) -> Result<DirectoryWalk, Diagnostic> {
        check_directory_readable(&self.root)?;
        DirectoryWalk::new(self.root.clone()).map_err(|error| build_unreadable_directory_error(&self.root, &error))
    }

    fn build_file_info(&self, absolute_path: &Path, metadata: &Metadata) -> Option<FileInfo> {
        let status_change_time =
            UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Some(FileInfo {
            path: self.to_relative_path(absolute_path)?,
            identity: build_local_identity(metadata),
            version: format!("{}-{}.{}", metadata.len(), metadata.ctime(), metadata.ctime_nsec()),
            size_bytes: metadata.len(),
            // A file that is extracted from an archive can have a modification time in the future.
            modified_time: metadata.modified().ok()?.min(status_change_time),
        })
    }

    fn to_relative_path(&self, absolute_path: &Path) -> Option<PathBuf> {
        absolute_path.strip_prefix(&self.root).ok().map(PathBuf::from)
    }

    /// Fails with [`FileError::Stale`] unless the file at `file.path` still has `file.identity`.
    fn open_file(&self, file: &FileInfo) -> Result<File, FileError> {
        let classify_error = |error| self.classify_io_error(file, error);
        let handle = open_without_symlinks(&self.root.join(&file.path), OFlags::empty()).map_err(classify_error)?;
        let metadata = handle.metadata().map_err(classify_error)?;
        if !metadata.is_file() || build_local_identity(&metadata) != file.identity {
            return Err(FileError::Stale);
        }
        Ok(handle)
    }

    fn classify_io_error(&self, file: &FileInfo, error: io::Error) -> FileError {
        match error.raw_os_error() {
            Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP) => FileError::Stale,
            Some(libc::EACCES | libc::EPERM) => FileError::Unreadable(format!("it cannot be read: {error}")),
            _ => {
                let message = format!("cannot read {}: {error}", self.root.join(&file.path).display());
                ConnectorError::from_transient(build_directory_error(message)).into()
            }
        }
    }
}

impl FileStore for LocalFileStore {
    fn advance_listing(&mut self) -> Result<ListingStep, ConnectorError> {
        if self.scan.is_none() {
            let has_missed_events = self.watcher.take_overflow_flag();
            if !has_missed_events && self.next_scan_time > Instant::now() {
                return Ok(ListingStep::NotDue);
            }
            self.scan = Some(self.start_scan().map_err(ConnectorError::from_transient)?);
        }
        // A subdirectory that cannot be listed is returned like a file, so that it causes a dead letter.
        while let Some((absolute_path, metadata)) = self.scan.as_mut().and_then(Iterator::next) {
            self.scanned_file_count = self.scanned_file_count.saturating_add(1);
            if let Some(file) = self.build_file_info(&absolute_path, &metadata) {
                return Ok(ListingStep::File(file));
            }
        }
        self.next_scan_time = Instant::now() + MIN_SCAN_INTERVAL.max(SCAN_INTERVAL_PER_FILE * self.scanned_file_count);
        self.scanned_file_count = 0;
        self.scan = None;
        Ok(ListingStep::Complete)
    }

    fn poll_changed_file(&mut self, timeout: Duration) -> Option<FileInfo> {
        let deadline = Instant::now() + timeout;
        loop {
            let absolute_path = self.watcher.pop_changed_path(deadline)?;
            match absolute_path.symlink_metadata() {
                Ok(metadata) if metadata.is_file() => return self.build_file_info(&absolute_path, &metadata),
                // No event reports the entries that were added to a new subdirectory before it was watched.
                Ok(metadata) if metadata.is_dir() => {
                    self.watcher
                        .add_changed_paths(list_entries(&absolute_path).map(|entry| entry.path()));
                }
                _ => {}
            }
        }
    }

    fn build_url(&self, path: &Path) -> String {
        Url::from_file_path(self.root.join(path))
            .map(String::from)
            .unwrap_or_default()
    }

    fn read_range(&self, file: &FileInfo, range: Range<u64>) -> Result<Bytes, FileError> {
        let classify_error = |error| self.classify_io_error(file, error);
        let expected_bytes = range.end - range.start;
        let mut handle = self.open_file(file)?;
        handle.seek(io::SeekFrom::Start(range.start)).map_err(classify_error)?;
        let mut buffer = Vec::with_capacity(expected_bytes as usize);
        handle
            .take(expected_bytes)
            .read_to_end(&mut buffer)
            .map_err(classify_error)?;
        if buffer.len() as u64 != expected_bytes {
            return Err(FileError::Stale);
        }
        Ok(buffer.into())
    }

    fn refresh_file(&self, file: FileInfo) -> Option<FileInfo> {
        self.find_file(&file.path)
    }

    fn as_rotating(&self) -> Option<&dyn RotatingFileStore> {
        Some(self)
    }

    fn find_hole_end(&self, file: &FileInfo, offset: u64) -> Result<u64, FileError> {
        match rustix::fs::seek(self.open_file(file)?, SeekFrom::Data(offset)) {
            Ok(data_offset) if data_offset < file.size_bytes => Ok(data_offset),
            _ => Ok(offset),
        }
    }

    fn is_open_for_writing(&self, file: &FileInfo) -> bool {
        let Ok(handle) = self.open_file(file) else { return true };
        match probe_read_lease(handle) {
            LeaseOutcome::Granted => false,
            LeaseOutcome::BlockedByWriter => true,
            LeaseOutcome::Unsupported => self.watcher.is_open_for_writing(&self.root.join(&file.path)),
        }
    }
}

impl RotatingFileStore for LocalFileStore {
    fn find_file(&self, path: &Path) -> Option<FileInfo> {
        let absolute_path = self.root.join(path);
        let metadata = absolute_path.symlink_metadata().ok().filter(Metadata::is_file)?;
        self.build_file_info(&absolute_path, &metadata)
    }

    fn take_deleted_paths(&self) -> Vec<PathBuf> {
        let absolute_paths = self.watcher.take_deleted_paths();
        absolute_paths
            .iter()
            .filter_map(|path| self.to_relative_path(path))
            .collect()
    }

    fn is_deletion_pending(&self, path: &Path) -> Result<bool, ConnectorError> {
        self.watcher
            .is_deletion_pending(&self.root.join(path))
            .map_err(|error| {
                let message = format!("cannot read the notifications of {}: {error}", self.root.display());
                ConnectorError::from_transient(build_directory_error(message))
            })
    }

    fn list_rotations(&self, path: &Path) -> Vec<FileInfo> {
        let absolute_path = self.root.join(path);
        let Some(directory) = absolute_path.parent() else {
            return Vec::new();
        };
        let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
        let mut rotations = Vec::new();
        for entry in list_entries(directory).take(MAX_SIBLING_COUNT) {
            let sibling_name = entry.file_name();
            if !sibling_name.as_encoded_bytes().starts_with(stem) {
                continue;
            }
            let sibling_path = path.with_file_name(sibling_name);
            if list_possible_originals(&sibling_path)
                .iter()
                .any(|original| original == path)
            {
                rotations.extend(self.find_file(&sibling_path));
            }
        }
        rotations.sort_by_key(|file| file.modified_time);
        rotations
    }

    fn contains_file(&self, identity: &str) -> bool {
        let inode = parse_inode(identity);
        let mut unvisited_directories = vec![self.root.clone()];
        while let Some(directory) = unvisited_directories.pop() {
            for entry in list_entries(&directory) {
                if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                    unvisited_directories.push(entry.path());
                } else if Some(entry.ino()) == inode
                    && !is_editor_backup(&entry)
                    && entry
                        .metadata()
                        .is_ok_and(|metadata| build_local_identity(&metadata) == identity)
                {
                    return true;
                }
            }
        }
        false
    }
}

pub fn check_directory_readable(directory: &Path) -> Result<(), Diagnostic> {
    match open_without_symlinks(directory, OFlags::DIRECTORY) {
        Ok(_) => Ok(()),
        Err(error) => Err(build_unreadable_directory_error(directory, &error)),
    }
}

fn build_unreadable_directory_error(directory: &Path, error: &io::Error) -> Diagnostic {
    build_directory_error(format!("cannot read the directory {}: {error}", directory.display()))
}

/// Ignores I/O errors, so a directory that cannot be listed has no entries.
fn list_entries(directory: &Path) -> impl Iterator<Item = DirEntry> {
    fs::read_dir(directory).into_iter().flatten().filter_map(Result::ok)
}

/// An editor saves a file by first renaming it to `name~`, which is not a rotation.
fn is_editor_backup(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().ends_with(b"~")
}
