//! Determines where reading resumes in a file, whose content may come from another file that has been read.
//!
//! | Event | Evidence |
//! |---|---|
//! | Renamed | The identity is the same |
//! | Replaced by a longer copy | The path is the same, the old file no longer exists, and the checksum matches |
//! | Copied to `name.1`, then truncated | The name is derived from the original's, and the samples match |
//! | Written and rotated between listings | The name is another file's, followed by a number or a date |

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use docflume_connector::{Item, PositionReader, PositionUpdate};

use crate::checkpoint::{BoundarySamples, FileCheckpoint, SAMPLE_BYTES};
use crate::checksum::Checksum;
use crate::data_loss::build_loss_item;
use crate::file_pattern::FilePattern;
use crate::file_store::{FileError, FileInfo, FileStore, RotatingFileStore};
use crate::rotation_names::{list_possible_originals, list_probable_originals};
use crate::stream_keys::{START_TIME_KEY, build_path_key, build_previous_content_key};

/// The maximum time between the copy of a log and the last read of the original before its truncation.
const MAX_COPY_TRUNCATE_SECONDS: u64 = 60;

#[expect(
    clippy::large_enum_variant,
    reason = "a value is returned and matched at once, and never stored"
)]
enum Lineage {
    /// The file is not related to any that has been read.
    New,
    /// Reading resumes at this checkpoint.
    Resumable(FileCheckpoint),
    /// The file may be an incomplete rewrite, or the copy of a file that is about to be truncated.
    Undetermined,
    /// The file is a backup of one that is being read.
    Backup,
}

/// The checkpoint of content that a file no longer has, with the key of its stream.
struct PreviousContent {
    stream: String,
    checkpoint: FileCheckpoint,
}

/// In each method, `items` receives the position updates and the dead letters that result from the decision.
pub struct LineageResolver<'a> {
    pub file: &'a FileInfo,
    pub store: &'a dyn FileStore,
    pub positions: &'a dyn PositionReader,
    pub pattern: &'a FilePattern,
    /// Whether `file` has been unchanged for the task's `FinishedAfterSeconds`.
    pub is_idle: bool,
    /// Whether the rotations of `file` have been read directly before it.
    pub are_rotations_read: bool,
}

impl LineageResolver<'_> {
    /// Returns the checkpoint at which to read the file, or `None` if it is not to be read now. `stored_checkpoint` is
    /// the one under the file's own identity.
    pub fn resolve_checkpoint(
        &self,
        stored_checkpoint: Option<&FileCheckpoint>,
        items: &mut Vec<Item>,
    ) -> Result<Option<FileCheckpoint>, FileError> {
        let Self { file, store, .. } = *self;
        if let Some(checkpoint) = stored_checkpoint
            && checkpoint.offset > 0
        {
            if checkpoint.version == file.version || checkpoint.is_prefix_of(file, store)? {
                return Ok(Some(checkpoint.clone()));
            }
            if self.is_being_rewritten(checkpoint)? {
                return Ok(None);
            }
            self.require_rotations_read()?;
            self.move_to_previous_content(checkpoint, items)?;
        }
        if file.size_bytes == 0 {
            return Ok(None);
        }
        let lineage = match self.find_predecessor(items)? {
            Lineage::New => self.classify_new_file(stored_checkpoint)?,
            lineage => lineage,
        };
        match lineage {
            Lineage::Resumable(checkpoint) => Ok(Some(checkpoint)),
            Lineage::Backup => {
                // Without a stored checkpoint, it would look like a rotation once its original has been rotated.
                items.push(FileCheckpoint::default().to_position_update(&file.identity).into());
                Ok(None)
            }
            Lineage::New | Lineage::Undetermined => Ok(None),
        }
    }

    fn require_rotations_read(&self) -> Result<(), FileError> {
        if self.are_rotations_read {
            Ok(())
        } else {
            Err(FileError::Rotated)
        }
    }

    /// Moves the `checkpoint` of a truncated or overwritten file from its identity to the previous-content key of its
    /// path. Any unread bytes of the checkpoint that this replaces are reported as lost.
    fn move_to_previous_content(&self, checkpoint: &FileCheckpoint, items: &mut Vec<Item>) -> Result<(), FileError> {
        let stream = build_previous_content_key(&self.store.build_url(&self.file.path));
        items.extend(build_loss_item(&stream, self.store, self.pattern, self.positions)?);
        items.push(checkpoint.to_position_update(&stream).into());
        items.push(PositionUpdate::for_removal(&*self.file.identity).into());
        Ok(())
    }

    /// Returns whether the file may be an incomplete new copy of the content of `checkpoint`. `cp` and editors start
    /// from an empty file, and may have closed it by the time of the check for a writer.
    fn is_being_rewritten(&self, checkpoint: &FileCheckpoint) -> Result<bool, FileError> {
        let Self { file, store, .. } = *self;
        Ok(!self.is_idle
            && checkpoint.is_possible_extension_of(file, store)?
            && (store.is_open_for_writing(file) || store.has_changed(file)))
    }

    /// Searches for a file that this one has replaced, or of which it is a copy.
    fn find_predecessor(&self, items: &mut Vec<Item>) -> Result<Lineage, FileError> {
        let Some(rotating_store) = self.store.as_rotating() else {
            return Ok(Lineage::New);
        };
        if let Some(lineage) = self.match_replaced_file(rotating_store, items)? {
            return Ok(lineage);
        }
        for original_path in list_possible_originals(&self.file.path) {
            if let Some(original) = rotating_store.find_file(&original_path)
                && let Some(lineage) = self.match_original(&original, rotating_store, items)?
            {
                return Ok(lineage);
            }
        }
        Ok(Lineage::New)
    }

    /// Compares the file with the one that was last read at its path. Returns `None` if they are unrelated.
    fn match_replaced_file(
        &self,
        rotating_store: &dyn RotatingFileStore,
        items: &mut Vec<Item>,
    ) -> Result<Option<Lineage>, FileError> {
        let Self {
            file, store, positions, ..
        } = *self;
        let Some(path_position) = positions.get_position(&build_path_key(&store.build_url(&file.path)))? else {
            return Ok(None);
        };
        self.require_rotations_read()?;
        let replaced_identity = &*path_position.detail;
        let Some(checkpoint) = FileCheckpoint::load(positions, replaced_identity)? else {
            return Ok(None);
        };
        let is_deleted = || !rotating_store.contains_file(replaced_identity);
        if checkpoint.matches_samples(file, store)? && is_deleted() && checkpoint.checksum.matches_file(file, store)? {
            // A listing can find the file before the notification that its predecessor was deleted, and not replaced.
            if rotating_store.is_deletion_pending(&file.path)? {
                return Err(FileError::Stale);
            }
            return Ok(Some(inherit_checkpoint(replaced_identity, checkpoint, u64::MAX, items)));
        }
        if self.is_being_rewritten(&checkpoint)? && is_deleted() {
            return Ok(Some(Lineage::Undetermined));
        }
        Ok(None)
    }

    /// Tests whether the file is a copy of `original`. Returns `None` if it is not.
    fn match_original(
        &self,
        original: &FileInfo,
        rotating_store: &dyn RotatingFileStore,
        items: &mut Vec<Item>,
    ) -> Result<Option<Lineage>, FileError> {
        let Self { file, store, .. } = *self;
        for PreviousContent { stream, checkpoint } in self.list_previous_contents(original)? {
            if checkpoint.matches_samples(file, store)? {
                return Ok(Some(inherit_checkpoint(&stream, checkpoint, file.size_bytes, items)));
            }
            if self.is_partial_copy(&checkpoint, original, rotating_store)? {
                if store.has_changed(file) {
                    return Ok(Some(Lineage::Undetermined));
                }
                return Ok(Some(Lineage::Resumable(truncate_checkpoint(
                    checkpoint,
                    file.size_bytes,
                ))));
            }
        }
        // `original` may have been truncated since it was compared with its checkpoint.
        let is_possible_copy = !self.is_idle && (is_prefix_copy(file, original, store)? || store.has_changed(original));
        Ok(is_possible_copy.then_some(Lineage::Undetermined))
    }

    /// Returns the partly or fully read contents that `original` had before a truncation, newest first.
    fn list_previous_contents(&self, original: &FileInfo) -> Result<Vec<PreviousContent>, FileError> {
        let mut contents = Vec::new();
        // A truncation that the source has not processed yet leaves the checkpoint under the identity.
        if let Some(checkpoint) = FileCheckpoint::load(self.positions, &original.identity)?
            && !checkpoint.matches_samples(original, self.store)?
        {
            contents.push(PreviousContent {
                stream: original.identity.clone(),
                checkpoint,
            });
        }
        let stream = build_previous_content_key(&self.store.build_url(&original.path));
        if let Some(checkpoint) = FileCheckpoint::load(self.positions, &stream)? {
            contents.push(PreviousContent { stream, checkpoint });
        }
        contents.retain(|content| content.checkpoint.offset > 0);
        Ok(contents)
    }

    /// Returns whether the file is a copy of `original` that ends before `checkpoint`. That happens when lines are
    /// written and read between the copy and the truncation.
    fn is_partial_copy(
        &self,
        checkpoint: &FileCheckpoint,
        original: &FileInfo,
        rotating_store: &dyn RotatingFileStore,
    ) -> Result<bool, FileError> {
        let Self { file, store, .. } = *self;
        let copy_seconds = file
            .modified_time
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let is_candidate = file.size_bytes < checkpoint.samples.tail.range.end
            && copy_seconds.abs_diff(checkpoint.last_seen_seconds as u64) < MAX_COPY_TRUNCATE_SECONDS
            && checkpoint.samples.head.matches_file(file, store)?;
        if !is_candidate {
            return Ok(false);
        }
        // Files may share a long header, so the head sample decides only if no other copy matches both samples.
        let sibling_path = file.path.with_file_name(original.path.file_name().unwrap_or_default());
        let copies = rotating_store.list_rotations(&sibling_path);
        Ok(!copies
            .iter()
            .any(|copy| checkpoint.matches_samples(copy, store).unwrap_or(false)))
    }

    /// Decides whether to read a file that has no predecessor.
    fn classify_new_file(&self, stored_checkpoint: Option<&FileCheckpoint>) -> Result<Lineage, FileError> {
        match stored_checkpoint {
            Some(checkpoint) if checkpoint.offset == 0 => {
                Ok(Lineage::Resumable(FileCheckpoint::new(&checkpoint.matched_path)))
            }
            _ if self.pattern.matches_path(&self.file.path) => Ok(Lineage::Resumable(FileCheckpoint::default())),
            _ => self.classify_unmatched_file(),
        }
    }

    /// Decides whether a file that the pattern excludes had a matching path before a rotation that no listing saw.
    fn classify_unmatched_file(&self) -> Result<Lineage, FileError> {
        let Self {
            file,
            store,
            positions,
            pattern,
            ..
        } = *self;
        let Some(rotating_store) = store.as_rotating() else {
            return Ok(Lineage::New);
        };
        let has_been_read = |path: &Path| {
            let path_position = positions.get_position(&build_path_key(&store.build_url(path)));
            matches!(path_position, Ok(Some(_)))
        };
        let original_path = list_probable_originals(&file.path).find(|path| {
            pattern.matches_path(path) && (rotating_store.find_file(path).is_some() || has_been_read(path))
        });
        let Some(original_path) = original_path else {
            return Ok(Lineage::New);
        };
        if self.is_older_than_task()? {
            return Ok(Lineage::New);
        }
        match rotating_store.find_file(&original_path) {
            Some(original) if is_prefix_copy(file, &original, store)? => Ok(Lineage::Backup),
            _ => Ok(Lineage::Resumable(FileCheckpoint::new(
                &original_path.to_string_lossy(),
            ))),
        }
    }

    fn is_older_than_task(&self) -> Result<bool, FileError> {
        let Some(start_position) = self.positions.get_position(START_TIME_KEY)? else {
            return Ok(true);
        };
        Ok(self.file.modified_time < UNIX_EPOCH + Duration::from_millis(start_position.offset))
    }
}

/// Resumes at `checkpoint`, which is stored under `stream`, in a copy of `copy_bytes`. The stored checkpoint is updated
/// so that the unread bytes that the copy contains are not reported as lost.
fn inherit_checkpoint(stream: &str, checkpoint: FileCheckpoint, copy_bytes: u64, items: &mut Vec<Item>) -> Lineage {
    if checkpoint.get_unread_bytes() > 0 {
        let updated_checkpoint = if copy_bytes < checkpoint.size_bytes {
            FileCheckpoint {
                offset: copy_bytes,
                ..checkpoint.clone()
            }
        } else {
            checkpoint.to_fully_read()
        };
        items.push(updated_checkpoint.to_position_update(stream).into());
    }
    Lineage::Resumable(checkpoint)
}

/// Adapts `checkpoint` to a copy that has only the first `copy_bytes`, for which only the head sample is valid.
fn truncate_checkpoint(checkpoint: FileCheckpoint, copy_bytes: u64) -> FileCheckpoint {
    let head = checkpoint.samples.head.clone();
    FileCheckpoint {
        offset: checkpoint.offset.min(copy_bytes),
        samples: BoundarySamples {
            tail: head.clone(),
            head,
        },
        checksum: Checksum::default(),
        ..checkpoint
    }
}

/// Returns whether `original` starts with the content of `copy`, comparing only the first and the last bytes of `copy`.
fn is_prefix_copy(copy: &FileInfo, original: &FileInfo, store: &dyn FileStore) -> Result<bool, FileError> {
    let is_range_equal = |range: Range<u64>| -> Result<bool, FileError> {
        Ok(store.read_range(copy, range.clone())? == store.read_range(original, range)?)
    };
    Ok(copy.size_bytes <= original.size_bytes
        && is_range_equal(0..copy.size_bytes.min(SAMPLE_BYTES))?
        && is_range_equal(copy.size_bytes.saturating_sub(SAMPLE_BYTES)..copy.size_bytes)?)
}
