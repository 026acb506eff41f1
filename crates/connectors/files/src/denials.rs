//! Schedules the retries of files whose reads are denied, and decides which of them get a dead letter.

use std::collections::HashMap;
use std::time::{Duration, Instant};

const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);

struct Denial {
    start_time: Instant,
    retry_time: Instant,
    /// The index of the last listing that contained the file.
    listing_index: u64,
    has_dead_letter: bool,
}

#[derive(Default)]
pub struct DenialTracker {
    denials_by_identity: HashMap<String, Denial>,
    last_success_time: Option<Instant>,
    has_reported_since_success: bool,
}

impl DenialTracker {
    pub fn record_listing(&mut self, identity: &str, listing_index: u64) {
        if let Some(denial) = self.denials_by_identity.get_mut(identity) {
            denial.listing_index = listing_index;
        }
    }

    /// Returns `None` unless the last read of the file was denied.
    pub fn get_retry_time(&self, identity: &str) -> Option<Instant> {
        self.denials_by_identity.get(identity).map(|denial| denial.retry_time)
    }

    /// Schedules a retry after as long as the denial has lasted, and returns whether to create a dead letter now.
    ///
    /// A file gets one if it is denied both before and after another file is read. Until then the denial may concern
    /// the whole bucket, and only one dead letter reports it.
    pub fn record_denial(&mut self, identity: &str, listing_index: u64, has_dead_letter: bool) -> bool {
        let now = Instant::now();
        let start_time = self
            .denials_by_identity
            .get(identity)
            .map_or(now, |denial| denial.start_time);
        let retry_time = now + (now - start_time).min(MAX_RETRY_DELAY);
        let is_file_specific = self
            .last_success_time
            .is_some_and(|success_time| success_time > start_time);
        let should_report = !has_dead_letter && (is_file_specific || !self.has_reported_since_success);
        self.has_reported_since_success |= should_report;
        let denial = Denial {
            start_time,
            retry_time,
            listing_index,
            has_dead_letter: has_dead_letter || should_report,
        };
        self.denials_by_identity.insert(identity.into(), denial);
        should_report
    }

    pub fn record_success(&mut self) {
        self.last_success_time = Some(Instant::now());
        self.has_reported_since_success = false;
    }

    pub fn remove_file(&mut self, identity: &str) {
        self.denials_by_identity.remove(identity);
    }

    /// Removes the files that the last complete listing did not contain. `listing_index` is that of the current one.
    pub fn remove_unlisted_files(&mut self, listing_index: u64) {
        self.denials_by_identity
            .retain(|_, denial| denial.listing_index + 1 >= listing_index);
    }

    /// Returns whether a denied file has no dead letter.
    pub fn has_unreported_file(&self) -> bool {
        self.denials_by_identity.values().any(|denial| !denial.has_dead_letter)
    }
}
