//! Checks that several connectors apply to their definitions. Each `setting` is a JSON key, such as `BatchSize`.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use docflume_api::{Diagnostic, Format, Formats};
use docflume_common::{check_topic, fold_case, is_same_name};

const MAX_NAME_BYTES: usize = 256;

pub fn check_range(setting: &str, value: u32, range: RangeInclusive<u32>) -> Result<(), Diagnostic> {
    if range.contains(&value) {
        return Ok(());
    }
    let message = format!("'{setting}' is {value}; expected {} to {}", range.start(), range.end());
    Err(Diagnostic::new_invalid(message).with_setting(setting))
}

/// `subject` is the owner of the name, such as `a task`.
pub fn check_name(subject: &str, name: &str) -> Result<(), Diagnostic> {
    if name.trim().is_empty() {
        return Err(Diagnostic::new_invalid(format!("{subject} needs a name")));
    }
    if name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(Diagnostic::new_invalid(format!(
            "the name of {subject} may have at most {MAX_NAME_BYTES} bytes, and no control character"
        )));
    }
    Ok(())
}

/// Checks that no two `names` are equal, ignoring case. `plural_subject` is their owners, such as `scripts`.
pub fn check_distinct_names<'a>(
    plural_subject: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<(), Diagnostic> {
    let mut folded_names = HashSet::new();
    for name in names {
        if !folded_names.insert(fold_case(name)) {
            return Err(Diagnostic::new_invalid(format!(
                "two {plural_subject} are named '{name}'"
            )));
        }
    }
    Ok(())
}

/// Replaces the blank ones among the script `names` in `setting`, and checks all of them. A generated name depends only
/// on its index and the other names, so saving the same scripts again gives the same names.
pub fn assign_script_names(setting: &str, mut names: Vec<&mut String>) -> Result<(), Diagnostic> {
    if names.is_empty() {
        let message = format!("a task needs at least one script in '{setting}'");
        return Err(Diagnostic::new_invalid(message).with_setting(setting));
    }
    for index in 0..names.len() {
        if names[index].trim().is_empty() {
            let mut candidates = (index + 1..).map(|number| format!("Script_{number}"));
            let unused_name = candidates.find(|candidate| !names.iter().any(|name| is_same_name(name, candidate)));
            *names[index] = unused_name.unwrap_or_default();
        }
        check_name("a script", names[index])?;
    }
    check_distinct_names("scripts", names.iter().map(|name| name.as_str()))
}

pub fn check_topic_setting(setting: &str, topic: &str) -> Result<(), Diagnostic> {
    check_topic(topic)
        .map_err(|error| Diagnostic::new_invalid(format!("in '{setting}': {error}")).with_setting(setting))
}

/// Checks that `topics` is not empty, and that each name is valid.
pub fn check_topic_list(setting: &str, topics: &[String]) -> Result<(), Diagnostic> {
    if topics.is_empty() {
        return Err(Diagnostic::new_invalid(format!("'{setting}' needs at least one topic")).with_setting(setting));
    }
    topics.iter().try_for_each(|topic| check_topic_setting(setting, topic))
}

/// Checks that exactly one of the settings `Topic` and `Script` is set. It first sets a blank `script` to `None`.
pub fn check_topic_or_script(topic: &str, script: &mut Option<String>) -> Result<(), Diagnostic> {
    if script.as_ref().is_some_and(|source| source.trim().is_empty()) {
        *script = None;
    }
    match (topic.is_empty(), script.is_some()) {
        (true, true) => Ok(()),
        (false, false) => check_topic_setting("Topic", topic),
        _ => {
            let message = "the task needs either a 'Topic', or a 'Script' that names its topics itself, not both";
            Err(Diagnostic::new_invalid(message).with_setting("Topic"))
        }
    }
}

/// Rejects `Format.Output` in a task whose destination always receives JSON.
pub fn check_json_output(formats: &Formats) -> Result<(), Diagnostic> {
    match formats.output {
        None | Some(Format::Json) => Ok(()),
        Some(_) => Err(build_format_error("Output", "'Output' does not apply to this task")),
    }
}

/// `key` is that of the invalid member of `Format`.
pub fn build_format_error(key: &str, message: &str) -> Diagnostic {
    Diagnostic::new_invalid(format!("in 'Format': {message}")).with_setting(format!("Format.{key}"))
}
