//! Case-insensitive comparison of document ids, and of the names of collections, tasks, scripts and connection strings.

/// Returns the form in which `name` is compared and indexed.
pub fn fold_case(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // Each character is folded on its own, so that a prefix folds to a prefix. `ς` and `σ` are the same letter.
    name.chars()
        .flat_map(char::to_lowercase)
        .map(|letter| if letter == 'ς' { 'σ' } else { letter })
        .collect()
}

pub fn is_same_name(left: &str, right: &str) -> bool {
    fold_case(left) == fold_case(right)
}
