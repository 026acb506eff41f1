//! The kinds of violation that a campaign detects, and their counts.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ViolationKind {
    /// A message of a committed change was not consumed.
    Lost,
    Duplicate,
    /// A message was consumed after a later one of the same document.
    OutOfOrder,
    /// A message matches no change that its script should publish.
    Unexpected,
    /// Only some of the changes or messages of an atomic write exist.
    Torn,
    /// A transaction marker separates two messages of an atomic write.
    SplitTransaction,
    /// `getPrevious()` did not return the preceding version.
    WrongPrevious,
    /// `getChange()` returned a wrong operation, backfill flag or transaction ID.
    WrongChangeInfo,
    /// The last state of a document, as stored or as published, is not the result of its last change.
    Diverged,
    /// Two acknowledged changes have the same etag.
    ReusedEtag,
    /// A script's status reported another guarantee than the configured one.
    WrongGuarantee,
    UndeletedOutboxDocument,
    DeadLetter,
    /// A document's count or sum differs from that of the values that were written.
    WrongTotal,
}

#[derive(Debug)]
struct Tally {
    count: usize,
    first_example: String,
}

#[derive(Debug, Default)]
pub struct Violations(BTreeMap<ViolationKind, Tally>);

impl Violations {
    pub fn list_kinds(&self) -> Vec<ViolationKind> {
        self.0.keys().copied().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn record(&mut self, kind: ViolationKind, example: String) {
        let tally = Tally {
            count: 1,
            first_example: example,
        };
        self.add_tally(kind, tally);
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (kind, tally) in other.0 {
            self.add_tally(kind, tally);
        }
    }

    fn add_tally(&mut self, kind: ViolationKind, tally: Tally) {
        let count = tally.count;
        self.0
            .entry(kind)
            .and_modify(|existing| existing.count += count)
            .or_insert(tally);
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return write!(formatter, "no violations");
        }
        write!(formatter, "VIOLATIONS")?;
        for (kind, Tally { count, first_example }) in &self.0 {
            write!(formatter, "\n  {kind:?}: {count}, first: {first_example}")?;
        }
        Ok(())
    }
}
