//! The error for a local directory that a task cannot use.

use docflume_api::{Diagnostic, ErrorCode};

/// The JSON key of a task's directory.
pub const DIRECTORY_SETTING: &str = "Folder";

pub fn build_directory_error(message: impl ToString) -> Diagnostic {
    Diagnostic::new(ErrorCode::DirectoryError, message).with_setting(DIRECTORY_SETTING)
}
