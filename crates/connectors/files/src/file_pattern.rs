//! The `Pattern` setting of a text-files task.

use std::fmt::Display;
use std::path::Path;

use docflume_api::Diagnostic;
use globset::{GlobBuilder, GlobMatcher};

pub struct FilePattern {
    matcher: GlobMatcher,
    /// Hidden files and directories are mostly snapshots and temporary files, so they match only a pattern that has a
    /// segment with a leading dot.
    includes_hidden_files: bool,
}

impl FilePattern {
    /// A pattern without `/` matches file names at any depth. A blank pattern means `*`.
    pub fn parse(pattern: &str) -> Result<Self, Diagnostic> {
        let pattern = match pattern.trim() {
            "" => "*",
            trimmed_pattern => trimmed_pattern,
        };
        let is_pattern_list =
            !pattern.contains('{') && pattern.matches('*').count() > 1 && pattern.contains([',', ';']);
        if is_pattern_list {
            return Err(build_pattern_error("several patterns are written as '{*.csv,*.txt}'"));
        }
        let path_pattern = if pattern.contains('/') {
            pattern.trim_start_matches("./").trim_start_matches('/').into()
        } else {
            format!("**/{pattern}")
        };
        let glob = GlobBuilder::new(&path_pattern)
            .case_insensitive(true)
            .literal_separator(true)
            .build()
            .map_err(|error| build_pattern_error(error.kind()))?;
        Ok(Self {
            matcher: glob.compile_matcher(),
            includes_hidden_files: path_pattern.split('/').any(|segment| segment.starts_with('.')),
        })
    }

    /// `path` is relative to the task's directory.
    pub fn matches_path(&self, path: &Path) -> bool {
        let is_hidden = path.iter().any(|segment| segment.as_encoded_bytes().starts_with(b"."));
        (self.includes_hidden_files || !is_hidden) && self.matcher.is_match(path)
    }
}

fn build_pattern_error(cause: impl Display) -> Diagnostic {
    Diagnostic::new_invalid(format!("in 'Pattern': {cause}")).with_setting("Pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_follow_shell_glob_rules() {
        let paths = ["a.CSV", "b.txt", "s/c.csv", "s/t/d.csv", ".git/e.csv", "s/.f.csv"];
        let cases: [(&str, &[&str]); _] = [
            ("", &["a.CSV", "b.txt", "s/c.csv", "s/t/d.csv"]),
            ("*.csv", &["a.CSV", "s/c.csv", "s/t/d.csv"]),
            ("**/*.csv", &["a.CSV", "s/c.csv", "s/t/d.csv"]),
            ("./*.csv", &["a.CSV"]),
            ("/s/*.csv", &["s/c.csv"]),
            ("[ab].{csv,txt}", &["a.CSV", "b.txt"]),
            (".*", &["s/.f.csv"]),
        ];
        for (text, expected_paths) in cases {
            let pattern = FilePattern::parse(text).unwrap();
            let matching_paths = Vec::from_iter(paths.into_iter().filter(|path| pattern.matches_path(Path::new(path))));
            assert_eq!(matching_paths, expected_paths, "{text}");
        }
    }

    #[test]
    fn invalid_pattern_is_rejected_with_its_setting() {
        for text in ["*.csv,*.txt", "[a"] {
            let error = FilePattern::parse(text).err().unwrap();
            assert_eq!(error.setting.as_deref(), Some("Pattern"), "{text}");
        }
    }
}
