//! Creates objects without replacing any, with a conditional write if the store supports one.

use std::error::Error as StdError;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use object_store::{Error, ObjectStoreExt, PutMode, PutPayload, Result};
use rustix::io::Errno;

use crate::bucket::{Bucket, find_http_error};

const NOT_IMPLEMENTED_STATUS: u16 = 501;
/// The error code in an S3 response to an unsupported header, whatever its status.
const NOT_IMPLEMENTED_CODE: &str = "<Code>NotImplemented</Code>";
/// The errors of `link` on a file system without hard links.
const UNSUPPORTED_LINK_ERRORS: [Errno; 3] = [Errno::PERM, Errno::OPNOTSUPP, Errno::NOSYS];

#[derive(Default)]
pub struct ObjectCreator {
    /// Set once the store has rejected a conditional write as unsupported, and has accepted an unconditional one.
    lacks_conditional_writes: AtomicBool,
}

impl ObjectCreator {
    /// Fails with [`Error::AlreadyExists`] if `object_key` is in use. Without conditional writes, that check is a
    /// separate request, and misses an object that is created between the two.
    pub async fn create_object(&self, bucket: &Bucket, object_key: &str, content: PutPayload) -> Result<()> {
        let path = bucket.build_path(object_key);
        if !self.lacks_conditional_writes.load(Relaxed) {
            match bucket
                .store
                .put_opts(&path, content.clone(), PutMode::Create.into())
                .await
            {
                Ok(_) => return Ok(()),
                Err(error) if is_condition_unsupported(&error) => {}
                Err(error) => return Err(error),
            }
        }
        if bucket.has_object(object_key).await? {
            return Err(Error::AlreadyExists {
                path: path.into(),
                source: "another writer has created it".into(),
            });
        }
        bucket.store.put(&path, content).await?;
        if !self.lacks_conditional_writes.swap(true, Relaxed) {
            tracing::warn!(
                url = %bucket.url,
                "the store does not support conditional writes, so a concurrent writer's object could be replaced"
            );
        }
        Ok(())
    }
}

/// A local directory implements a conditional write with a hard link.
fn is_condition_unsupported(error: &Error) -> bool {
    if let Some(http_error) = find_http_error(error) {
        return http_error
            .status()
            .is_some_and(|status| status == NOT_IMPLEMENTED_STATUS)
            || http_error
                .body()
                .is_some_and(|body| body.contains(NOT_IMPLEMENTED_CODE));
    }
    std::iter::successors(error.source(), |cause| StdError::source(*cause))
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .filter_map(Errno::from_io_error)
        .any(|errno| UNSUPPORTED_LINK_ERRORS.contains(&errno))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_system_without_hard_links_lacks_conditional_writes() {
        for (errno, is_expected) in [
            (Errno::PERM, true),
            (Errno::OPNOTSUPP, true),
            (Errno::NOSYS, true),
            (Errno::ACCESS, false),
            (Errno::NOSPC, false),
            (Errno::EXIST, false),
        ] {
            let error = Error::Generic {
                store: "LocalFileSystem",
                source: io::Error::from(errno).into(),
            };
            assert_eq!(is_condition_unsupported(&error), is_expected, "{errno}");
        }
    }
}
