//! The keys of the streams in which the source stores its state. They are part of the file format.
//!
//! | Key | Position |
//! |---|---|
//! | A file's identity: `file:...` or `object:<URL>` | The checkpoint of the file |
//! | `named:<URL>` | The detail is the identity of the file that was last read at the URL |
//! | `former:<URL>` | The checkpoint of the content that the URL had before it was truncated or overwritten |
//! | `started` | The offset is the time of the task's first read, in milliseconds since 1970 |

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

pub const PATH_KEY_PREFIX: &str = "named:";
pub const PREVIOUS_CONTENT_KEY_PREFIX: &str = "former:";
pub const START_TIME_KEY: &str = "started";
const LOCAL_IDENTITY_PREFIX: &str = "file:";
const OBJECT_IDENTITY_PREFIX: &str = "object:";

pub fn build_path_key(url: &str) -> String {
    format!("{PATH_KEY_PREFIX}{url}")
}

pub fn build_previous_content_key(url: &str) -> String {
    format!("{PREVIOUS_CONTENT_KEY_PREFIX}{url}")
}

pub fn build_object_identity(url: &str) -> String {
    format!("{OBJECT_IDENTITY_PREFIX}{url}")
}

/// The inode of a deleted file is soon reused, so the identity includes the birth time if the file system has one.
pub fn build_local_identity(metadata: &Metadata) -> String {
    let inode = metadata.ino();
    match metadata
        .created()
        .map(|birth_time| birth_time.duration_since(UNIX_EPOCH))
    {
        Ok(Ok(time_since_epoch)) => format!("{LOCAL_IDENTITY_PREFIX}{inode}:{}", time_since_epoch.as_nanos()),
        _ => format!("{LOCAL_IDENTITY_PREFIX}{inode}:device {}", metadata.dev()),
    }
}

/// Extracts the inode from a result of [`build_local_identity`].
pub fn parse_inode(identity: &str) -> Option<u64> {
    let (inode, _) = identity.strip_prefix(LOCAL_IDENTITY_PREFIX)?.split_once(':')?;
    inode.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_have_their_stored_spelling() {
        assert_eq!(build_path_key("file:///a"), "named:file:///a");
        assert_eq!(build_previous_content_key("file:///a"), "former:file:///a");
        assert_eq!(build_object_identity("s3://b/a"), "object:s3://b/a");

        let metadata = tempfile::tempfile().unwrap().metadata().unwrap();
        let identity = build_local_identity(&metadata);
        assert!(identity.starts_with(&format!("file:{}:", metadata.ino())), "{identity}");
        assert_eq!(parse_inode(&identity), Some(metadata.ino()));
    }
}
