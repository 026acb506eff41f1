//! Derives the paths that a file may have had before log rotation renamed or copied it.

use std::path::{Path, PathBuf};

const SUFFIX_SEPARATORS: [char; 3] = ['.', '-', '_'];

/// Returns each possible original of `path`. For example, `app.log` is one for `app.log.1`, `app.log-old`, `app.1.log`
/// and `old/app.log.1`.
pub fn list_possible_originals(path: &Path) -> Vec<PathBuf> {
    let file_name = get_file_name(path);
    let mut originals = Vec::new();
    for (prefix, _) in split_at_separators(file_name) {
        originals.extend(build_candidate_paths(path, prefix));
    }
    if let Some((stem, extension)) = file_name.rsplit_once('.') {
        for prefix in strip_numeric_suffixes(stem) {
            originals.extend(build_candidate_paths(path, &format!("{prefix}.{extension}")));
        }
    }
    originals
}

/// Returns the paths that result from removing a trailing number or date from the file name of `path`.
pub fn list_probable_originals(path: &Path) -> impl Iterator<Item = PathBuf> {
    strip_numeric_suffixes(get_file_name(path)).flat_map(|prefix| build_candidate_paths(path, prefix))
}

/// Returns an empty string if the name is not UTF-8.
fn get_file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Yields the non-empty prefix and the suffix around each separator in `name`, from the last separator to the first.
fn split_at_separators(name: &str) -> impl Iterator<Item = (&str, &str)> {
    name.rmatch_indices(SUFFIX_SEPARATORS)
        .filter(|(index, _)| *index > 0)
        .map(|(index, _)| (&name[..index], &name[index + 1..]))
}

/// Yields each prefix of `name` that is followed by a separator and a number or a date.
fn strip_numeric_suffixes(name: &str) -> impl Iterator<Item = &str> {
    split_at_separators(name)
        .filter(|(_, suffix)| is_number_or_date(suffix))
        .map(|(prefix, _)| prefix)
}

fn is_number_or_date(text: &str) -> bool {
    text.starts_with(|character: char| character.is_ascii_digit())
        && text.bytes().all(|byte| b"0123456789.-_:T".contains(&byte))
}

/// Yields `file_name` in the directory of `path`, and in the parent of that directory.
fn build_candidate_paths(path: &Path, file_name: &str) -> impl Iterator<Item = PathBuf> {
    path.ancestors()
        .skip(1)
        .take(2)
        .map(move |directory| directory.join(file_name))
}
