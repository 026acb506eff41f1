//! The result of a campaign.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::violations::Violations;

#[derive(Debug, Default)]
pub struct Report {
    pub fault_count: usize,
    /// The faults that interrupted scripts that have only RavenDB's two grants.
    pub restricted_fault_count: usize,
    /// The faults that also cut a request or a reply of the recovery of such a script.
    pub interrupted_recovery_count: usize,
    /// The number of faults of each kind, and of the events that overlapped them, by description.
    pub event_counts: BTreeMap<String, usize>,
    pub acknowledged_write_count: usize,
    /// The writes that received no reply, most of them because the server was down.
    pub unacknowledged_write_count: usize,
    pub message_count: usize,
    pub violations: Violations,
    /// The longest time from the end of a fault until every enabled script had committed again.
    pub max_recovery_time: Duration,
}

impl Report {
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    pub(super) fn record_event(&mut self, description: impl Into<String>) {
        *self.event_counts.entry(description.into()).or_default() += 1;
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.fault_count += other.fault_count;
        self.restricted_fault_count += other.restricted_fault_count;
        self.interrupted_recovery_count += other.interrupted_recovery_count;
        for (description, count) in other.event_counts {
            *self.event_counts.entry(description).or_default() += count;
        }
        self.acknowledged_write_count += other.acknowledged_write_count;
        self.unacknowledged_write_count += other.unacknowledged_write_count;
        self.message_count += other.message_count;
        self.violations.merge(other.violations);
        self.max_recovery_time = self.max_recovery_time.max(other.max_recovery_time);
    }

    pub(super) fn format_summary(&self) -> String {
        format!(
            "{} faults ({} under the two grants), {} acknowledged writes, {} messages, {}",
            self.fault_count,
            self.restricted_fault_count,
            self.acknowledged_write_count,
            self.message_count,
            self.violations
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (description, count) in &self.event_counts {
            writeln!(formatter, "{count:>6}  {description}")?;
        }
        writeln!(formatter, "Interrupted recoveries: {}", self.interrupted_recovery_count)?;
        writeln!(formatter, "Writes without a reply: {}", self.unacknowledged_write_count)?;
        writeln!(formatter, "Longest recovery: {:.1?}", self.max_recovery_time)?;
        write!(formatter, "{}", self.format_summary())
    }
}
