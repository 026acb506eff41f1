//! Uploads batches so that each record is in exactly one object.
//!
//! Records that a [`Manifest`] shows to be stored are omitted, and objects are only created, never replaced. A batch's
//! receipt lists its objects and is durable before the first upload. After a crash or a failed upload, the pipeline
//! builds the same batch again and the missing objects get the same keys, so an upload that is still in flight cannot
//! store their records a second time.

use std::collections::HashSet;

use docflume_api::ErrorCode;
use docflume_connector::{ConnectorError, ConnectorRuntime, Destination, Item, Receipts, RecoveryOutcome};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use crate::bucket::Bucket;
use crate::creator::ObjectCreator;
use crate::layout::{GroupEntry, ObjectLayout, RecordGroup};
use crate::manifest::{Manifest, ObjectState, find_stored_fingerprints};
use crate::object_key::get_extension;
use crate::receipt::{ObjectRecords, ReceiptEntry};

const MAX_CONCURRENT_REQUEST_COUNT: usize = 8;

pub struct Uploader {
    bucket: Bucket,
    creator: ObjectCreator,
    layout: ObjectLayout,
    runtime: ConnectorRuntime,
    batch: BatchState,
}

#[derive(Default)]
struct BatchState {
    /// The objects that earlier attempts at this batch have stored, followed by those of `uploads`.
    receipt: Vec<ReceiptEntry>,
    /// The keys of the objects that the previous attempt planned but did not store.
    reserved_keys: HashSet<String>,
    stored_fingerprints: HashSet<u64>,
    uploads: Vec<Upload>,
}

struct Upload {
    manifest_key: String,
    manifest_json: Vec<u8>,
    object_key: String,
    content: Vec<u8>,
}

/// The state of an object that a staged receipt lists.
struct InspectedObject {
    state: ObjectState,
    /// Empty if the object has no manifest.
    fingerprints: Vec<u64>,
}

impl BatchState {
    fn is_stored(&self, entry: &GroupEntry) -> bool {
        let is_in_offset_ranges = |object: &ReceiptEntry| match &object.records {
            ObjectRecords::Offsets(ranges) => ranges.contains_record(entry.item, entry.record),
            ObjectRecords::Manifest { .. } => false,
        };
        self.stored_fingerprints.contains(&entry.fingerprint) || self.receipt.iter().any(is_in_offset_ranges)
    }

    fn add_upload(&mut self, upload: Upload) {
        self.receipt.push(ReceiptEntry {
            object_key: upload.object_key.clone(),
            records: ObjectRecords::Manifest {
                manifest_key: upload.manifest_key.clone(),
            },
        });
        self.uploads.push(upload);
    }
}

impl Uploader {
    pub fn new(bucket: Bucket, layout: ObjectLayout, runtime: ConnectorRuntime) -> Self {
        Self {
            bucket,
            creator: ObjectCreator::default(),
            layout,
            runtime,
            batch: BatchState::default(),
        }
    }

    /// Runs `send_request` concurrently for each of `inputs`, and returns the results in order.
    fn run_requests<I, T, F>(
        &self,
        inputs: Vec<I>,
        send_request: impl Fn(I) -> F + Send,
    ) -> Result<Vec<T>, ConnectorError>
    where
        I: Send,
        T: Send,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let responses = stream::iter(inputs)
            .map(send_request)
            .buffered(MAX_CONCURRENT_REQUEST_COUNT)
            .try_collect();
        self.runtime
            .block_on(responses)?
            .map_err(|error| self.bucket.convert_error(&error))
    }

    /// Removes from `groups` the records that are already in an object, and then the groups that are empty.
    fn remove_stored_records(&mut self, groups: &mut Vec<RecordGroup>) -> Result<(), ConnectorError> {
        let bucket = &self.bucket;
        let fingerprint_lists = self.run_requests(Vec::from_iter(groups.iter()), |group| async move {
            find_stored_fingerprints(bucket, &group.manifest_directory, &group.get_sorted_offsets()).await
        })?;
        self.batch
            .stored_fingerprints
            .extend(fingerprint_lists.into_iter().flatten());
        for group in groups.iter_mut() {
            group.entries.retain(|entry| !self.batch.is_stored(entry));
        }
        groups.retain(|group| !group.entries.is_empty());
        Ok(())
    }

    /// Returns, for each of `groups`, the first of `<stem>`, `<stem>-2` and so on that is reserved or unused.
    fn choose_object_keys(&self, groups: &[RecordGroup]) -> Result<Vec<String>, ConnectorError> {
        let bucket = &self.bucket;
        let reserved_keys = &self.batch.reserved_keys;
        let extension = get_extension(self.layout.format);
        let stems = groups
            .iter()
            .map(|group| self.layout.build_stem(group.entries[0].record));
        self.run_requests(stems.collect(), |stem: String| async move {
            let mut object_key = format!("{stem}.{extension}");
            let mut suffix_number = 1;
            while !reserved_keys.contains(&object_key) && bucket.has_object(&object_key).await? {
                suffix_number += 1;
                object_key = format!("{stem}-{suffix_number}.{extension}");
            }
            Ok(object_key)
        })
    }

    fn build_upload(&mut self, group: &RecordGroup, object_key: String) -> Result<Upload, ConnectorError> {
        let content = self.layout.encode_group(group)?;
        let fingerprints = group.entries.iter().map(|entry| entry.fingerprint).collect();
        let manifest = Manifest::new(object_key, &content, fingerprints);
        let offsets = group.get_sorted_offsets();
        Ok(Upload {
            manifest_key: manifest.build_key(&group.manifest_directory, offsets[0]..=offsets[offsets.len() - 1]),
            manifest_json: serde_json::to_vec(&manifest).map_err(build_encoding_error)?,
            object_key: manifest.object_key,
            content,
        })
    }
}

impl Destination for Uploader {
    fn connect(&mut self, receipts: &Receipts) -> Result<RecoveryOutcome, ConnectorError> {
        let Some(receipt) = &receipts.staged else {
            return Ok(RecoveryOutcome::Aborted);
        };
        let entries: Vec<ReceiptEntry> = serde_json::from_str(receipt).map_err(|error| {
            ConnectorError::new_fatal(
                ErrorCode::Corrupted,
                format!("cannot decode the staged receipt: {error}"),
            )
        })?;
        let bucket = &self.bucket;
        let objects = self.run_requests(entries.iter().collect(), |entry| inspect_object(bucket, entry))?;
        for (entry, object) in entries.into_iter().zip(objects) {
            bucket.remove_staging_file(&entry.object_key);
            match object.state {
                ObjectState::Stored => {
                    self.batch.stored_fingerprints.extend(object.fingerprints);
                    self.batch.receipt.push(entry);
                }
                ObjectState::Missing => {
                    self.batch.reserved_keys.insert(entry.object_key);
                }
                ObjectState::Conflicting => {}
            }
        }
        Ok(RecoveryOutcome::Partial)
    }

    fn prepare_batch(&mut self, batch: &[&Item]) -> Result<Option<String>, ConnectorError> {
        let mut groups = self.layout.group_records(batch);
        self.remove_stored_records(&mut groups)?;
        let object_keys = self.choose_object_keys(&groups)?;
        for (group, object_key) in groups.iter().zip(object_keys) {
            let upload = self.build_upload(group, object_key)?;
            self.batch.add_upload(upload);
        }
        let receipt = serde_json::to_string(&self.batch.receipt).map_err(build_encoding_error)?;
        Ok(Some(receipt))
    }

    /// An object is visible as soon as it is uploaded, so all uploads happen in `commit_batch`.
    fn send_batch(&mut self, _batch: &[&Item], _receipt: Option<&str>) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Fails if another writer has taken a key. The next `connect` then finds that object to be conflicting.
    fn commit_batch(&mut self) -> Result<(), ConnectorError> {
        let uploads = std::mem::take(&mut self.batch).uploads;
        let bucket = &self.bucket;
        let creator = &self.creator;
        self.run_requests(uploads, |upload| upload_object(bucket, creator, upload))?;
        Ok(())
    }

    fn disconnect(&mut self) {
        self.batch = BatchState::default();
    }

    fn can_commit_partially(&self) -> bool {
        true
    }
}

fn build_encoding_error(error: serde_json::Error) -> ConnectorError {
    ConnectorError::new_fatal(
        ErrorCode::Internal,
        format!("cannot encode a manifest or a receipt: {error}"),
    )
}

async fn inspect_object(bucket: &Bucket, entry: &ReceiptEntry) -> object_store::Result<InspectedObject> {
    let state = match &entry.records {
        ObjectRecords::Manifest { manifest_key } => {
            match Manifest::load(bucket, &bucket.build_path(manifest_key)).await? {
                Some(manifest) => {
                    let state = manifest.get_object_state(bucket).await?;
                    return Ok(InspectedObject {
                        state,
                        fingerprints: manifest.fingerprints,
                    });
                }
                // The upload has not started, so any object with that key is another writer's.
                None => ObjectState::Conflicting,
            }
        }
        ObjectRecords::Offsets(_) if bucket.has_object(&entry.object_key).await? => ObjectState::Stored,
        ObjectRecords::Offsets(_) => ObjectState::Missing,
    };
    Ok(InspectedObject {
        state,
        fingerprints: Vec::new(),
    })
}

/// Writes the manifest, and then creates the object.
async fn upload_object(bucket: &Bucket, creator: &ObjectCreator, upload: Upload) -> object_store::Result<()> {
    let manifest_path = bucket.build_path(&upload.manifest_key);
    bucket.store.put(&manifest_path, upload.manifest_json.into()).await?;
    creator
        .create_object(bucket, &upload.object_key, upload.content.into())
        .await
}
