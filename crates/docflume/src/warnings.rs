//! Finds the names in a task that match nothing, and so are probably misspelled.

use std::slice;
use std::sync::Arc;

use docflume_common::{fold_case, is_same_name};
use docflume_connector::{CollectionFilter, find_queue};
use docflume_pipeline::Job;
use docflume_store::CollectionSize;

use crate::error::Result;

/// `jobs` are those of one task.
pub fn find_unmatched_names(jobs: &[Arc<Job>], collections: &[CollectionSize]) -> Result<Vec<String>> {
    let mut warnings = find_unmatched_collections(jobs, collections);
    warnings.extend(find_unmatched_queues(jobs)?);
    Ok(warnings)
}

fn find_unmatched_collections(jobs: &[Arc<Job>], collections: &[CollectionSize]) -> Vec<String> {
    let existing_names: Vec<String> = collections.iter().map(|collection| collection.name.clone()).collect();
    let mut warnings = Vec::new();
    for job in jobs {
        let plan = &job.get_config().context.plan;
        let CollectionFilter::Named(names) = &plan.collections else {
            continue;
        };
        for name in names.iter().filter(|name| !has_match(name, &existing_names)) {
            let suggestion = suggest_name(name, &existing_names);
            warnings.push(format!(
                "script '{}' reads the collection '{name}', which does not exist{suggestion}",
                plan.name
            ));
        }
    }
    warnings
}

fn find_unmatched_queues(jobs: &[Arc<Job>]) -> Result<Vec<String>> {
    let mut topics = Vec::new();
    for job in jobs {
        let Some(script) = job.get_script()? else { continue };
        if script.computes_topics() {
            return Ok(Vec::new());
        }
        topics.extend_from_slice(script.get_topics());
    }
    // All scripts of a task have the same queues.
    let queues = jobs
        .iter()
        .take(1)
        .flat_map(|job| &job.get_config().context.plan.queues);
    let mut warnings = Vec::new();
    for queue in queues {
        if topics
            .iter()
            .any(|topic| find_queue(slice::from_ref(queue), topic).is_some())
        {
            continue;
        }
        let suggestion = suggest_name(&queue.name, &topics);
        warnings.push(format!(
            "'Queues' names the topic '{}', which no script loads to{suggestion}",
            queue.name
        ));
    }
    Ok(warnings)
}

pub fn has_match(name: &str, candidates: &[String]) -> bool {
    candidates.iter().any(|candidate| is_same_name(candidate, name))
}

/// Returns a clause that names the nearest of `candidates`, or an empty string if there are none.
pub fn suggest_name(name: &str, candidates: &[String]) -> String {
    let folded_name = fold_case(name);
    let nearest = candidates
        .iter()
        .min_by_key(|candidate| strsim::damerau_levenshtein(&fold_case(candidate), &folded_name));
    nearest
        .map(|nearest| format!("; the nearest match is '{nearest}'"))
        .unwrap_or_default()
}
