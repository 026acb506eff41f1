//! Writes the output file of an export, which may be a regular file, a pipe, a device or a file descriptor.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::Result;

const MAX_SYMBOLIC_LINK_DEPTH: usize = 40;
const STANDARD_OUTPUT_DESCRIPTOR: u32 = 1;

/// Calls `write_content` with the file to write. A regular file at `path` is replaced only if that call succeeds.
pub fn write_output_file<T>(path: &Path, write_content: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    match open_stream(path)? {
        Some(stream) => write_content(&stream),
        None => replace_file(path, write_content),
    }
}

/// Opens `path` if it is a pipe, a device or an inherited file descriptor, none of which may be replaced or truncated.
fn open_stream(path: &Path) -> io::Result<Option<File>> {
    match find_descriptor_number(path) {
        // A duplicate shares its offset with the shell's descriptor.
        Some(STANDARD_OUTPUT_DESCRIPTOR) => Ok(Some(io::stdout().as_fd().try_clone_to_owned()?.into())),
        None if path.is_file() || !path.exists() => Ok(None),
        _ => File::options().append(true).open(path).map(Some),
    }
}

/// Returns `N` if `path` is `/dev/fd/N` or a symbolic link to it, as `/dev/stdout` is.
fn find_descriptor_number(path: &Path) -> Option<u32> {
    let descriptor_directory = Path::new("/dev/fd").canonicalize().ok()?;
    let is_descriptor = |path: &PathBuf| {
        path.with_file_name(".")
            .canonicalize()
            .is_ok_and(|parent| parent == descriptor_directory)
    };
    let follow_link = |link: &PathBuf| Some(link.with_file_name(link.read_link().ok()?));
    let mut paths = std::iter::successors(Some(path.to_owned()), follow_link).take(MAX_SYMBOLIC_LINK_DEPTH);
    let descriptor_path = paths.find(is_descriptor)?;
    descriptor_path.file_name()?.to_str()?.parse().ok()
}

/// Writes a temporary file, and renames it to `path` or to the target of that symbolic link.
fn replace_file<T>(path: &Path, write_content: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let path = if path.exists() {
        path.canonicalize()?
    } else {
        std::path::absolute(path)?
    };
    let directory = path.with_file_name("");
    let temporary_file = tempfile::Builder::new()
        .prefix(".docflume-export-")
        .suffix(".partial")
        .tempfile_in(&directory)?;
    let result = write_content(temporary_file.as_file())?;
    temporary_file.as_file().sync_all()?;
    temporary_file.persist(&path)?;
    File::open(directory)?.sync_all()?;
    Ok(result)
}
