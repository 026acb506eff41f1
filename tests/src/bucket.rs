//! Blocking access to the objects in a bucket or a local directory.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::TryStreamExt;
use object_store::path::Path as ObjectPath;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use walkdir::WalkDir;

use crate::names::generate_topic_name;
use crate::services::Service;
use crate::wait::block_on;

/// A directory in a service's bucket that no other test uses.
pub struct Bucket {
    pub store: Arc<dyn ObjectStore>,
    pub directory: ObjectPath,
}

impl Bucket {
    pub fn open(service: &Service) -> Self {
        let settings = service.build_connection_string().service;
        let directory = generate_topic_name("directory");
        let bucket = docflume_object_storage::Bucket::open(&settings, &directory, false).unwrap();
        Self {
            store: bucket.store,
            directory: bucket.directory,
        }
    }

    pub fn get_directory(&self) -> String {
        self.directory.to_string()
    }

    pub fn put_object(&self, relative_key: &str, content: impl Into<Vec<u8>>) {
        let path = ObjectPath::parse(format!("{}/{relative_key}", self.directory)).unwrap();
        block_on(self.store.put(&path, content.into().into())).unwrap();
    }

    /// Returns the content of each object by its relative key, excluding the manifests of object-storage tasks.
    pub fn read_objects(&self) -> BTreeMap<String, Vec<u8>> {
        let key_prefix = format!("{}/", self.directory);
        let listing: Vec<ObjectMeta> = block_on(self.store.list(Some(&self.directory)).try_collect()).unwrap();
        let mut objects = BTreeMap::new();
        for metadata in listing {
            let relative_key = metadata.location.as_ref().strip_prefix(&key_prefix).unwrap();
            if is_manifest(relative_key) {
                continue;
            }
            let response = block_on(self.store.get(&metadata.location)).unwrap();
            let content = block_on(response.bytes()).unwrap();
            objects.insert(relative_key.to_owned(), content.into());
        }
        objects
    }
}

/// Returns the content of each file below `directory` by its relative path, excluding the manifests of object-storage
/// tasks.
pub fn read_output_files(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(directory).into_iter().flatten() {
        let Some(relative_path) = entry.path().strip_prefix(directory).unwrap().to_str() else {
            continue;
        };
        if !entry.file_type().is_file() || is_manifest(relative_path) {
            continue;
        }
        // A running task can rename a temporary file after it has been listed.
        if let Ok(content) = std::fs::read(entry.path()) {
            files.insert(relative_path.to_owned(), content);
        }
    }
    files
}

fn is_manifest(relative_path: &str) -> bool {
    relative_path.split('/').any(|segment| segment == ".docflume")
}
