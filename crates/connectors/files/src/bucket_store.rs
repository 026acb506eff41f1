//! A directory in a bucket, in which changes are detected by periodic listings.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use docflume_api::FilesTask;
use docflume_connector::{Bytes, ConnectorError, ConnectorRuntime, format_error_chain};
use docflume_object_storage::{Bucket, find_http_error};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use object_store::path::Path as ObjectPath;
use object_store::{Error, GetOptions, ObjectMeta, RetryError};

use crate::file_store::{FileError, FileInfo, FileStore, ListingStep};
use crate::stream_keys::build_object_identity;

const BAD_REQUEST_STATUS: u16 = 400;
/// The error code in S3's response, with status 403, to the download of an archived object.
const S3_ARCHIVED_OBJECT_CODE: &str = "InvalidObjectState";

pub struct BucketFileStore {
    bucket: Bucket,
    runtime: ConnectorRuntime,
    poll_interval: Duration,
    /// `None` between listings.
    listing: Option<BoxStream<'static, object_store::Result<ObjectMeta>>>,
    next_listing_time: Instant,
}

impl BucketFileStore {
    pub fn new(bucket: Bucket, task: &FilesTask, runtime: ConnectorRuntime) -> Self {
        Self {
            bucket,
            runtime,
            poll_interval: Duration::from_secs(task.poll_seconds.into()),
            listing: None,
            next_listing_time: Instant::now(),
        }
    }

    fn build_file_info(&self, object: &ObjectMeta) -> FileInfo {
        let full_path = Path::new(object.location.as_ref());
        let path = full_path
            .strip_prefix(self.bucket.directory.as_ref())
            .unwrap_or(full_path);
        FileInfo {
            path: path.into(),
            identity: build_object_identity(&self.build_url(path)),
            version: build_version(object),
            size_bytes: object.size,
            modified_time: object.last_modified.into(),
        }
    }

    /// Returns `None` if the object no longer has `expected_version`.
    async fn download_range(
        bucket: &Bucket,
        location: &ObjectPath,
        expected_version: &str,
        range: Range<u64>,
    ) -> object_store::Result<Option<Bytes>> {
        let options = GetOptions {
            range: Some(range.into()),
            ..GetOptions::default()
        };
        let object = bucket.store.get_opts(location, options).await?;
        let is_expected_version = build_version(&object.meta) == expected_version;
        let bytes = object.bytes().await?;
        Ok(is_expected_version.then_some(bytes))
    }

    /// Distinguishes an `error` that affects only `file` from an outage.
    fn classify_download_error(&self, file: &FileInfo, error: &Error) -> FileError {
        let reason = match error {
            Error::NotFound { .. } => format!(
                "'{}' is listed but not found. Either it was deleted before it was read, or its key cannot be \
                 requested: it has a control character, or a segment that is empty, '.' or '..' (shown with ∅)",
                file.path.display()
            ),
            _ if is_object_error(error) => format!("the download failed: {}", self.bucket.format_error(error)),
            _ => return self.bucket.convert_error(error).into(),
        };
        // Expired credentials and a deleted bucket cause the same statuses, but fail a listing too.
        match self.bucket.check_access(&self.runtime) {
            Ok(_) if is_access_denied(error) => FileError::Denied(reason),
            Ok(_) => FileError::Unreadable(reason),
            Err(listing_error) => listing_error.into(),
        }
    }
}

impl FileStore for BucketFileStore {
    fn advance_listing(&mut self) -> Result<ListingStep, ConnectorError> {
        if self.next_listing_time > Instant::now() {
            return Ok(ListingStep::NotDue);
        }
        let listing = self
            .listing
            .get_or_insert_with(|| self.bucket.store.list(Some(&self.bucket.directory)));
        match self.runtime.block_on(listing.next())? {
            Some(Ok(object)) => Ok(ListingStep::File(self.build_file_info(&object))),
            Some(Err(error)) => Err(self.bucket.convert_error(&error)),
            None => {
                self.listing = None;
                self.next_listing_time = Instant::now() + self.poll_interval;
                Ok(ListingStep::Complete)
            }
        }
    }

    /// A bucket sends no notifications.
    fn poll_changed_file(&mut self, timeout: Duration) -> Option<FileInfo> {
        self.runtime.get_shutdown().sleep(timeout);
        None
    }

    fn build_url(&self, path: &Path) -> String {
        let path = path.to_string_lossy();
        let segments = self.bucket.directory.as_ref().split('/').chain(path.split('/'));
        let mut url = self.bucket.url.clone();
        if let Ok(mut url_path) = url.path_segments_mut() {
            url_path.clear().extend(segments.filter(|segment| !segment.is_empty()));
        }
        url.into()
    }

    fn read_range(&self, file: &FileInfo, range: Range<u64>) -> Result<Bytes, FileError> {
        let key = format!("{}/{}", self.bucket.directory, file.path.display());
        let location = ObjectPath::parse(key).map_err(|error| FileError::Unreadable(error.to_string()))?;
        let download = Self::download_range(&self.bucket, &location, &file.version, range);
        match self.runtime.block_on(download)? {
            Ok(Some(bytes)) => Ok(bytes),
            Ok(None) => Err(FileError::Stale),
            Err(error) => Err(self.classify_download_error(file, &error)),
        }
    }
}

fn build_version(object: &ObjectMeta) -> String {
    match &object.e_tag {
        // Azure quotes an entity tag in a download but not in a listing.
        Some(entity_tag) => format!("{}-{}", object.size, entity_tag.trim_matches('"')),
        None => format!("{}-{}", object.size, object.last_modified.timestamp()),
    }
}

/// Returns whether a property of the object itself can cause `error`. Archive tiers cause status 403 or 409, and
/// encryption with a customer's key causes status 400.
fn is_object_error(error: &Error) -> bool {
    let status = find_http_error(error).and_then(RetryError::status);
    matches!(error, Error::PermissionDenied { .. } | Error::AlreadyExists { .. })
        || status.is_some_and(|status| status.as_u16() == BAD_REQUEST_STATUS)
        || is_unusable_response(error)
}

/// Returns whether the server has ignored the range, as one does that decompresses the object, or has sent metadata
/// that is not ASCII. The types of these errors are private to `object_store`, so this matches their messages.
fn is_unusable_response(error: &Error) -> bool {
    let message = format_error_chain(error);
    message.contains("non-partial response") || message.contains("contained non UTF-8 characters")
}

fn is_access_denied(error: &Error) -> bool {
    let response_body = find_http_error(error).and_then(RetryError::body).unwrap_or_default();
    matches!(error, Error::PermissionDenied { .. }) && !response_body.contains(S3_ARCHIVED_OBJECT_CODE)
}
