//! Generates the id of a put whose id ends in `/` or `|`.

use std::collections::HashSet;

use docflume_common::fold_case;

use super::state::Transaction;
use crate::error::Result;
use crate::operation::Operation;

/// Limits how far one stored id can advance the search for an unused number, so that a counter cannot overflow.
const MAX_SEARCH_STEP: u64 = 1 << 24;

impl Transaction<'_> {
    /// Returns an id that is neither stored nor among the case-folded `reserved_ids`.
    pub fn generate_id(&mut self, prefix: &str, reserved_ids: &HashSet<String>) -> Result<String> {
        let is_used = |id: String| -> Result<bool> {
            let folded_id = fold_case(&id);
            Ok(reserved_ids.contains(&folded_id) || self.find_version_key(&folded_id)?.is_some())
        };
        if let Some(name) = prefix.strip_suffix('|') {
            let format_id = |number: u64| format!("{name}/{number}");
            let counter_name = fold_case(prefix);
            let first_number = self.add_to_counter(&counter_name, 1)?;
            let number = find_unused_number(first_number, |number| is_used(format_id(number)))?;
            if number > first_number {
                self.add_to_counter(&counter_name, (number - first_number).cast_signed())?;
            }
            return Ok(format_id(number));
        }
        let format_id = |etag: u64| format!("{prefix}{etag:019}-A");
        let etag = find_unused_number(self.catalog.last_etag + 1, |etag| is_used(format_id(etag)))?;
        // The put allocates the next etag, which must be the one in its id.
        self.catalog.last_etag = etag - 1;
        Ok(format_id(etag))
    }
}

/// Returns the case-folded ids that `operations` names, if it also generates ids. Validation does not see generated
/// ids, so they must differ from all of these.
pub fn collect_reserved_ids(operations: &[Operation]) -> HashSet<String> {
    if !operations.iter().any(Operation::has_id_prefix) {
        return HashSet::new();
    }
    operations
        .iter()
        .filter(|operation| !operation.has_id_prefix())
        .map(|operation| fold_case(&operation.id))
        .collect()
}

/// Returns `first_number` if it is unused, and otherwise a greater unused number that directly follows a used one.
/// It is an exponential search, because an import can leave millions of consecutive numbers in use.
fn find_unused_number(first_number: u64, is_used: impl Fn(u64) -> Result<bool>) -> Result<u64> {
    if !is_used(first_number)? {
        return Ok(first_number);
    }
    let mut used_number = first_number;
    let mut step = 1;
    while is_used(used_number + step)? {
        used_number += step;
        step = MAX_SEARCH_STEP.min(step * 2);
    }
    let mut unused_number = used_number + step;
    while unused_number - used_number > 1 {
        let middle_number = used_number.midpoint(unused_number);
        if is_used(middle_number)? {
            used_number = middle_number;
        } else {
            unused_number = middle_number;
        }
    }
    Ok(unused_number)
}
