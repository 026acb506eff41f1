//! The directory of a task, in a form that is equal for all spellings of one directory.

use std::path::{Path, PathBuf};

use docflume_api::ServiceSettings;
use docflume_connector::resolve_symbolic_links;

/// Any endpoint in these domains serves the same buckets as the default endpoint.
const CLOUD_DOMAINS: [&str; 3] = [".amazonaws.com", ".googleapis.com", ".core.windows.net"];

#[derive(PartialEq, Eq)]
pub struct Location {
    /// `None` for the server's file system.
    bucket: Option<BucketIdentity>,
    path: PathBuf,
}

#[derive(PartialEq, Eq)]
struct BucketIdentity {
    address: String,
    /// Empty for the cloud provider's own.
    endpoint: String,
    azure_account: String,
}

impl Location {
    pub fn new(bucket_settings: Option<&ServiceSettings>, directory: &str) -> Self {
        match bucket_settings {
            Some(settings) => Self {
                bucket: Some(BucketIdentity::new(settings)),
                path: Path::new("/").join(directory),
            },
            None => Self {
                bucket: None,
                path: resolve_symbolic_links(Path::new(directory)),
            },
        }
    }

    /// Converts `relative_path` below `self` to a path relative to `directory`. Returns `None` if it is not below that.
    pub fn find_path_in(&self, relative_path: &str, directory: &Self) -> Option<PathBuf> {
        if self.bucket != directory.bucket {
            return None;
        }
        self.path
            .join(relative_path)
            .strip_prefix(&directory.path)
            .ok()
            .map(PathBuf::from)
    }
}

impl BucketIdentity {
    fn new(settings: &ServiceSettings) -> Self {
        let get_option = |key| normalize_address(settings.get_option(key).unwrap_or_default());
        let mut endpoint = get_option("endpoint");
        if CLOUD_DOMAINS.iter().any(|domain| endpoint.ends_with(domain)) {
            endpoint.clear();
        }
        Self {
            address: normalize_address(&settings.address),
            endpoint,
            azure_account: get_option("account_name"),
        }
    }
}

/// Makes the usual spellings of one URL, or of one host and port, equal.
pub fn normalize_address(address: &str) -> String {
    address
        .trim()
        .trim_end_matches('/')
        .to_lowercase()
        .replace("localhost:", "127.0.0.1:")
}
