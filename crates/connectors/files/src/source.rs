//! The source, which reads each file that the scheduler selects and maintains its checkpoint.

use std::path::Path;
use std::time::{Duration, Instant};

use chrono::Utc;
use docflume_api::FilesTask;
use docflume_connector::{ConnectorError, Item, Lag, POLL_TIMEOUT, PositionReader, PositionUpdate, Record, Source};
use encoding_rs::Encoding;

use crate::checkpoint::FileCheckpoint;
use crate::chunk_reader::ChunkReader;
use crate::data_loss::DataLossDetector;
use crate::denials::DenialTracker;
use crate::file_pattern::FilePattern;
use crate::file_store::{FileError, FileInfo, FileStore};
use crate::garbage_collector::GarbageCollector;
use crate::lineage::LineageResolver;
use crate::lines::{LineSplitter, MAX_WHOLE_LINE_BYTES};
use crate::rejected_line::decode_rejected_line;
use crate::scheduler::FileScheduler;
use crate::stream_keys::{PREVIOUS_CONTENT_KEY_PREFIX, START_TIME_KEY, build_path_key};

/// An unreadable file may become readable without changing, as when access is granted or a setting is corrected. So it
/// is retried in the first listing, and then once in this many. [`DenialTracker`] schedules a denied object instead.
const UNREADABLE_RETRY_LISTING_COUNT: u64 = 512;

pub struct FileSource {
    store: Box<dyn FileStore>,
    pattern: FilePattern,
    /// The task's `FinishedAfterSeconds`.
    idle_timeout: Duration,
    chunk_reader: ChunkReader,
    scheduler: FileScheduler,
    garbage_collector: GarbageCollector,
    loss_detector: DataLossDetector,
    denials: DenialTracker,
}

impl FileSource {
    pub fn new(store: Box<dyn FileStore>, task: &FilesTask, encoding: &'static Encoding, pattern: FilePattern) -> Self {
        let splitter = LineSplitter {
            encoding,
            max_line_bytes: task.max_line_bytes as usize,
            max_whole_line_bytes: MAX_WHOLE_LINE_BYTES,
        };
        Self {
            store,
            pattern,
            idle_timeout: Duration::from_secs(task.finished_after_seconds.into()),
            chunk_reader: ChunkReader::new(splitter, task.skip_lines, task.script.is_some()),
            scheduler: FileScheduler::default(),
            garbage_collector: GarbageCollector::new(),
            loss_detector: DataLossDetector::default(),
            denials: DenialTracker::default(),
        }
    }

    /// Records the task's start time during the first listing. Afterwards, collects expired positions.
    fn maintain_positions(&mut self, positions: &dyn PositionReader) -> Result<Vec<Item>, ConnectorError> {
        let listing_index = self.scheduler.get_listing_index();
        if listing_index > 0 {
            return self.garbage_collector.collect_page(positions, |stream, checkpoint| {
                self.loss_detector
                    .record_stored_checkpoint(stream, checkpoint, listing_index);
            });
        }
        if positions.get_position(START_TIME_KEY)?.is_some() {
            return Ok(Vec::new());
        }
        let start_millis = Utc::now().timestamp_millis() as u64;
        Ok(vec![PositionUpdate::new(START_TIME_KEY, start_millis, "").into()])
    }

    fn process_next_file(
        &mut self,
        timeout: Duration,
        positions: &dyn PositionReader,
    ) -> Result<Vec<Item>, ConnectorError> {
        let selected_file = self.scheduler.select_file(&mut *self.store, timeout)?;
        let removals = self.build_path_removals(positions)?;
        if !removals.is_empty() {
            // `positions` reflects the removals only in the next call, and the file may be at one of their paths.
            if let Some(file) = selected_file {
                self.scheduler.requeue_file(file, 0);
            }
            return Ok(removals);
        }
        if let Some(file) = selected_file {
            return self.process_file(&file, positions);
        }
        let listing_index = self.scheduler.get_listing_index();
        self.denials.remove_unlisted_files(listing_index);
        self.loss_detector
            .take_loss_items(listing_index, &*self.store, &self.pattern, positions)
    }

    /// Returns items that remove the path keys of deleted files, so that the next file at each path counts as new
    /// whatever its content.
    fn build_path_removals(&self, positions: &dyn PositionReader) -> Result<Vec<Item>, ConnectorError> {
        let Some(rotating_store) = self.store.as_rotating() else {
            return Ok(Vec::new());
        };
        let mut removals = Vec::new();
        for path in rotating_store.take_deleted_paths() {
            let path_key = build_path_key(&self.store.build_url(&path));
            if positions.get_position(&path_key)?.is_some() {
                removals.push(PositionUpdate::for_removal(path_key).into());
            }
        }
        Ok(removals)
    }

    fn process_file(&mut self, file: &FileInfo, positions: &dyn PositionReader) -> Result<Vec<Item>, ConnectorError> {
        let listing_index = self.scheduler.get_listing_index();
        let stored_checkpoint = FileCheckpoint::load(positions, &file.identity)?;
        self.denials.record_listing(&file.identity, listing_index);
        let is_read_due = self.is_read_due(file, stored_checkpoint.as_ref());
        if let Some(checkpoint) = &stored_checkpoint {
            self.loss_detector
                .record_file(&file.identity, checkpoint, listing_index);
            if !is_read_due || !self.may_have_input(file, checkpoint) {
                let renewal = checkpoint
                    .is_renewal_due()
                    .then(|| checkpoint.to_position_update(&file.identity).into());
                return Ok(Vec::from_iter(renewal));
            }
        } else if !is_read_due {
            return Ok(Vec::new());
        }

        // Any other file is read only to find out whether it is a rotation, so its errors are not reported.
        let is_task_input = stored_checkpoint.is_some() || self.pattern.matches_path(&file.path);
        let has_dead_letter = has_dead_letter(file, stored_checkpoint.as_ref());
        let read_result = self.read_file(file, stored_checkpoint.as_ref(), positions);
        if !matches!(read_result, Err(FileError::Denied(_))) {
            self.denials.remove_file(&file.identity);
        }
        let mut items = Vec::new();
        match read_result {
            Ok(read_items) => {
                if is_task_input && !read_items.is_empty() {
                    self.denials.record_success();
                }
                items = read_items;
            }
            Err(FileError::Denied(reason)) if is_task_input => {
                let should_report = self
                    .denials
                    .record_denial(&file.identity, listing_index, has_dead_letter);
                if should_report {
                    items.push(self.build_unreadable_item(file, stored_checkpoint, &reason));
                }
            }
            Err(FileError::Unreadable(reason)) if is_task_input && !has_dead_letter => {
                items.push(self.build_unreadable_item(file, stored_checkpoint, &reason));
            }
            Err(FileError::Rotated) => self.scheduler.requeue_after_rotations(file.clone(), &*self.store),
            Err(FileError::Stale | FileError::Unreadable(_) | FileError::Denied(_)) => {}
            Err(FileError::Connector(error)) => return Err(error),
        }
        Ok(items)
    }

    /// Returns false while a denied or unreadable `file` waits for its next retry.
    fn is_read_due(&self, file: &FileInfo, stored_checkpoint: Option<&FileCheckpoint>) -> bool {
        if let Some(retry_time) = self.denials.get_retry_time(&file.identity) {
            return retry_time <= Instant::now();
        }
        !has_dead_letter(file, stored_checkpoint)
            || self
                .scheduler
                .get_listing_index()
                .is_multiple_of(UNREADABLE_RETRY_LISTING_COUNT)
    }

    /// A file whose earlier path matches the pattern is still read after a rotation has renamed it.
    fn may_have_input(&self, file: &FileInfo, checkpoint: &FileCheckpoint) -> bool {
        let is_fully_read = checkpoint.version == file.version && checkpoint.offset >= file.size_bytes;
        !is_fully_read
            && (self.pattern.matches_path(&file.path) || self.pattern.matches_path(Path::new(&checkpoint.matched_path)))
    }

    fn build_unreadable_item(&self, file: &FileInfo, stored_checkpoint: Option<FileCheckpoint>, cause: &str) -> Item {
        let url = self.store.build_url(&file.path);
        let reason = format!("the file {url} was skipped: {cause}");
        let checkpoint = FileCheckpoint {
            unreadable_version: Some(file.version.clone()),
            ..stored_checkpoint.unwrap_or_default()
        };
        Item::for_missing_input(url, reason, checkpoint.to_position_update(&file.identity))
    }

    /// Returns the items of the next chunk of `file`, together with the position updates that it requires.
    fn read_file(
        &mut self,
        file: &FileInfo,
        stored_checkpoint: Option<&FileCheckpoint>,
        positions: &dyn PositionReader,
    ) -> Result<Vec<Item>, FileError> {
        let is_idle = file
            .modified_time
            .elapsed()
            .is_ok_and(|idle_time| idle_time >= self.idle_timeout);
        let resolver = LineageResolver {
            file,
            store: &*self.store,
            positions,
            pattern: &self.pattern,
            is_idle,
            are_rotations_read: self.scheduler.is_reading_rotation_queue(),
        };
        let mut items = Vec::new();
        let resolved_checkpoint = resolver.resolve_checkpoint(stored_checkpoint, &mut items)?;
        if let Some(checkpoint) = stored_checkpoint {
            self.track_previous_content(&items, checkpoint);
        }
        let Some(mut checkpoint) = resolved_checkpoint else {
            return Ok(items);
        };
        checkpoint.version = file.version.clone();
        checkpoint.size_bytes = file.size_bytes;
        checkpoint.unreadable_version = None;
        if self.pattern.matches_path(&file.path) {
            checkpoint.matched_path = file.path.to_string_lossy().into();
        }

        let start_offset = checkpoint.offset;
        let store = &*self.store;
        let is_finished = || is_idle && !store.is_open_for_writing(file);
        let line_items = self
            .chunk_reader
            .read_chunk(file, &mut checkpoint, store, is_finished)?;
        if stored_checkpoint.is_some_and(|stored| stored.offset == start_offset && self.is_rewritten(file, stored)) {
            return Err(FileError::Stale);
        }
        items.extend(self.build_path_update(file, positions)?);

        if checkpoint.offset > start_offset && checkpoint.offset < file.size_bytes {
            let mean_line_bytes = (checkpoint.offset - start_offset) / line_items.len().max(1) as u64;
            let unread_line_count = checkpoint.get_unread_bytes() / mean_line_bytes;
            self.scheduler.requeue_file(file.clone(), unread_line_count.max(1));
        }
        self.loss_detector
            .record_file(&file.identity, &checkpoint, self.scheduler.get_listing_index());

        let is_stored_by_last_line = get_last_offset(&line_items) == Some(checkpoint.offset);
        items.extend(line_items);
        if !is_stored_by_last_line
            && stored_checkpoint.is_none_or(|stored| *stored != checkpoint || stored.is_renewal_due())
        {
            items.push(checkpoint.to_position_update(&file.identity).into());
        }
        Ok(items)
    }

    /// Tracks the unread bytes of `checkpoint` under each previous-content key that `items` update.
    fn track_previous_content(&mut self, items: &[Item], checkpoint: &FileCheckpoint) {
        for update in items.iter().filter_map(|item| item.position_update.as_ref()) {
            if update.stream.starts_with(PREVIOUS_CONTENT_KEY_PREFIX) {
                self.loss_detector
                    .record_file(&update.stream, checkpoint, self.scheduler.get_listing_index());
            }
        }
    }

    /// Returns whether `file` has been overwritten since it was compared with `checkpoint`. The bytes that were read
    /// after that comparison may then be new content, and not a continuation of the old.
    fn is_rewritten(&self, file: &FileInfo, checkpoint: &FileCheckpoint) -> bool {
        let Some(current_file) = self.store.refresh_file(file.clone()) else {
            return false;
        };
        current_file.identity == file.identity
            && current_file.version != file.version
            && !checkpoint.matches_samples(&current_file, &*self.store).unwrap_or(false)
    }

    /// Returns an item that points the path key of `file` at its identity, unless it does so already.
    fn build_path_update(
        &self,
        file: &FileInfo,
        positions: &dyn PositionReader,
    ) -> Result<Option<Item>, ConnectorError> {
        if self.store.as_rotating().is_none() {
            return Ok(None);
        }
        let path_key = build_path_key(&self.store.build_url(&file.path));
        match positions.get_position(&path_key)? {
            Some(position) if *position.detail == file.identity => Ok(None),
            _ => Ok(Some(PositionUpdate::new(path_key, 0, &*file.identity).into())),
        }
    }
}

impl Source for FileSource {
    fn read_items(&mut self, positions: &dyn PositionReader) -> Result<Vec<Item>, ConnectorError> {
        let mut items = self.maintain_positions(positions)?;
        let deadline = Instant::now() + POLL_TIMEOUT;
        // One call returns the items of at most one file, because `positions` reflects only those of earlier calls.
        while items.is_empty()
            && let Some(timeout) = deadline.checked_duration_since(Instant::now())
        {
            items = self.process_next_file(timeout, positions)?;
        }
        Ok(items)
    }

    fn get_lag(&self) -> Lag {
        Lag {
            record_count: self.scheduler.estimate_unread_line_count() + u64::from(self.denials.has_unreported_file()),
            age: None,
        }
    }

    fn prepare_retry(&self, record: &mut Record) {
        decode_rejected_line(record, self.chunk_reader.get_task_splitter());
    }
}

/// Returns whether the current version of `file` has been reported as unreadable.
fn has_dead_letter(file: &FileInfo, stored_checkpoint: Option<&FileCheckpoint>) -> bool {
    stored_checkpoint.is_some_and(|checkpoint| checkpoint.unreadable_version.as_ref() == Some(&file.version))
}

fn get_last_offset(items: &[Item]) -> Option<u64> {
    let update = items.last()?.position_update.as_ref()?;
    Some(update.position.as_ref()?.offset)
}
