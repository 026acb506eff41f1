//! Durable directory operations, and temporary directories that are removed even after a crash.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;

const TEMPORARY_PREFIX: &str = ".docflume-tmp-";
/// Database files and backups contain secrets.
const PRIVATE_MODE: u32 = 0o700;

/// Prevents one thread from removing a directory that another has created but not yet locked.
static CREATION_LOCK: Mutex<()> = Mutex::new(());

/// Creates `path` and its missing ancestors, durably and accessible only to their owner.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing_count = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    DirBuilder::new().recursive(true).mode(PRIVATE_MODE).create(&path)?;
    for parent in path.ancestors().skip(1).take(missing_count) {
        sync_directory(parent)?;
    }
    Ok(())
}

/// Makes the entries of the directory `path` durable.
pub fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// A private directory that is removed on drop. If its process is killed, the next one that is created in the same
/// parent removes it, as does [`TemporaryDirectory::remove_abandoned`].
pub struct TemporaryDirectory {
    directory: TempDir,
    /// An exclusive lock on `directory`, which shows that its process is alive.
    _lock: File,
}

impl TemporaryDirectory {
    /// Creates a temporary directory in the parent directory of `sibling_path`.
    pub fn create_beside(sibling_path: &Path) -> io::Result<Self> {
        let parent = get_parent(sibling_path)?;
        Self::remove_abandoned(&parent);
        let _creation_guard = CREATION_LOCK.lock();
        let directory = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .permissions(Permissions::from_mode(PRIVATE_MODE))
            .tempdir_in(parent)?;
        let lock = File::open(directory.path())?;
        lock.lock()?;
        Ok(Self { directory, _lock: lock })
    }

    pub fn get_path(&self) -> &Path {
        self.directory.path()
    }

    /// Durably renames the directory to `target_path`, which must not exist or be an empty directory.
    pub fn persist(mut self, target_path: &Path) -> io::Result<()> {
        sync_directory(self.get_path())?;
        fs::rename(self.get_path(), target_path)?;
        self.directory.disable_cleanup(true);
        sync_directory(&get_parent(target_path)?)
    }

    /// Removes the directory as a drop does, but returns the error.
    pub fn remove(self) -> io::Result<()> {
        self.directory.close()
    }

    /// Removes the temporary directories in `parent` whose process has ended. Failures are logged.
    pub fn remove_abandoned(parent: &Path) {
        let _creation_guard = CREATION_LOCK.lock();
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let is_temporary = entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX);
            if is_temporary
                && entry.file_type().is_ok_and(|file_type| file_type.is_dir())
                && let Err(error) = remove_unless_locked(&entry.path())
            {
                tracing::warn!(
                    "cannot remove the temporary directory {}: {error}",
                    entry.path().display()
                );
            }
        }
    }
}

fn remove_unless_locked(path: &Path) -> io::Result<()> {
    let lock = File::open(path)?;
    match lock.try_lock() {
        Ok(()) => fs::remove_dir_all(path),
        Err(TryLockError::WouldBlock) => Ok(()),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn get_parent(path: &Path) -> io::Result<PathBuf> {
    let mut parent = std::path::absolute(path)?;
    parent.pop();
    Ok(parent)
}
