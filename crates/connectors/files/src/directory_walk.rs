//! Traverses a local directory tree in name order, with memory that does not grow with the number of files.

use std::collections::BinaryHeap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::path::PathBuf;

/// A directory with more entries is read again for each page.
const MAX_PAGE_ENTRY_COUNT: usize = if cfg!(test) { 3 } else { 65_536 };

/// Yields each regular file, and each directory that cannot be listed. Symbolic links are not followed.
pub struct DirectoryWalk {
    /// The current page of each directory from the root to the one being visited.
    page_stack: Vec<DirectoryPage>,
}

struct DirectoryPage {
    directory: PathBuf,
    names: std::vec::IntoIter<OsString>,
    /// The last name of a full page. `None` if no page follows.
    continuation_name: Option<OsString>,
}

impl DirectoryPage {
    fn read_first(directory: PathBuf) -> io::Result<Self> {
        Self::read_after(directory, OsStr::new(""))
    }

    /// Reads the smallest names in `directory` that sort after `previous_name`.
    fn read_after(directory: PathBuf, previous_name: &OsStr) -> io::Result<Self> {
        let mut smallest_names = BinaryHeap::new();
        for entry in fs::read_dir(&directory)? {
            let name = entry?.file_name();
            if name.as_os_str() > previous_name {
                smallest_names.push(name);
            }
            if smallest_names.len() > MAX_PAGE_ENTRY_COUNT {
                smallest_names.pop();
            }
        }
        let is_full = smallest_names.len() == MAX_PAGE_ENTRY_COUNT;
        let continuation_name = if is_full { smallest_names.peek().cloned() } else { None };
        Ok(Self {
            directory,
            names: smallest_names.into_sorted_vec().into_iter(),
            continuation_name,
        })
    }

    /// Returns `None` after the last page, or if the directory can no longer be listed.
    fn into_next_page(self) -> Option<Self> {
        Self::read_after(self.directory, &self.continuation_name?).ok()
    }
}

impl DirectoryWalk {
    pub fn new(root: PathBuf) -> io::Result<Self> {
        Ok(Self {
            page_stack: vec![DirectoryPage::read_first(root)?],
        })
    }
}

impl Iterator for DirectoryWalk {
    type Item = (PathBuf, Metadata);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let page = self.page_stack.last_mut()?;
            let Some(name) = page.names.next() else {
                let finished_page = self.page_stack.pop()?;
                self.page_stack.extend(finished_page.into_next_page());
                continue;
            };
            let path = page.directory.join(name);
            match path.symlink_metadata() {
                Ok(metadata) if metadata.is_file() => return Some((path, metadata)),
                Ok(metadata) if metadata.is_dir() => match DirectoryPage::read_first(path.clone()) {
                    Ok(page) => self.page_stack.push(page),
                    Err(_) => return Some((path, metadata)),
                },
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn walk_yields_each_file_once_in_order_across_page_boundaries() {
        for directory_count in 0..8 {
            let root = tempfile::tempdir().unwrap();
            let mut expected_paths = Vec::new();
            for directory_index in 0..directory_count {
                for file_index in 0..directory_index {
                    expected_paths.push(root.path().join(format!("{directory_index}/{file_index}")));
                }
            }
            for path in expected_paths.iter().rev() {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, "").unwrap();
            }
            let walk = DirectoryWalk::new(root.path().into()).unwrap();
            assert_eq!(Vec::from_iter(walk.map(|(path, _)| path)), expected_paths);
        }
    }
}
