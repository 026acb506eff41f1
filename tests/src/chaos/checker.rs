//! Compares the messages of one script with the committed changes, independently of the server and the faults.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::history::{Change, History, Mutation, apply_change};
use super::message::{ChangeInfo, ObservedMessage};
use super::violations::{ViolationKind, Violations};

/// The changes that a script must publish.
#[derive(Debug, Clone, Copy)]
pub enum Coverage {
    EveryVersion,
    /// Any of the changes, as long as each document ends in its last state.
    LatestState,
    /// The state of each document at one etag from `min_etag` to `max_etag`, and every later change.
    Backfill {
        min_etag: u64,
        max_etag: u64,
    },
}

#[derive(Debug, Clone)]
pub struct Expectation {
    pub script_name: String,
    /// The script reads the documents whose IDs start with this.
    pub id_prefix: String,
    /// The number of messages that the script sends for each change.
    pub part_count: u64,
    pub coverage: Coverage,
}

impl Expectation {
    /// `messages` must be in offset order within each partition, and their topic must have no other producer.
    pub fn check_messages(&self, history: &History, messages: &[ObservedMessage], violations: &mut Violations) {
        let mut checker = Checker::new(self, history, messages, violations);
        let mut partition_runs = HashMap::new();
        for message in messages {
            let run: &mut OffsetRun = partition_runs.entry(message.partition).or_default();
            run.advance_to(message.offset);
            checker.check_message(message, run.first_offset);
        }
        match self.coverage {
            Coverage::LatestState => self.check_convergence(history, messages, violations),
            Coverage::EveryVersion | Coverage::Backfill { .. } => checker.check_completeness(),
        }
    }

    fn check_convergence(&self, history: &History, messages: &[ObservedMessage], violations: &mut Violations) {
        let mut states = history.initial_states.clone();
        for message in messages {
            apply_change(&mut states, &message.id, message.etag, message.value);
        }
        history.check_final_states(&self.script_name, &self.id_prefix, &states, violations);
    }
}

/// Consecutive offsets of a partition that all hold a consumed message. A transaction marker occupies an offset, so
/// the messages that a topic's only producer sends to a partition in one transaction form exactly one run.
#[derive(Default)]
struct OffsetRun {
    first_offset: i64,
    next_offset: i64,
}

impl OffsetRun {
    fn advance_to(&mut self, offset: i64) {
        if offset != self.next_offset {
            self.first_offset = offset;
        }
        self.next_offset = offset + 1;
    }
}

struct Checker<'a> {
    expectation: &'a Expectation,
    violations: &'a mut Violations,
    /// By etag.
    expected_changes: BTreeMap<u64, Change>,
    /// The expected changes up to and including this etag are backfill.
    last_backfill_etag: u64,
    /// The etag and the part index of each consumed message.
    consumed_parts: HashSet<(u64, u64)>,
    last_parts_by_id: HashMap<&'a str, (u64, u64)>,
    /// The first offset of the run that holds the messages of a write, by write index and partition.
    run_offsets: HashMap<(usize, i32), i64>,
    transaction_ids_by_write: HashMap<usize, &'a str>,
    write_indexes_by_transaction: HashMap<&'a str, usize>,
}

impl<'a> Checker<'a> {
    fn new(
        expectation: &'a Expectation,
        history: &History,
        messages: &[ObservedMessage],
        violations: &'a mut Violations,
    ) -> Self {
        let mut expected_changes = history.changes.clone();
        let mut last_backfill_etag = 0;
        if let Coverage::Backfill { min_etag, max_etag } = expectation.coverage {
            last_backfill_etag = find_first_live_etag(messages)
                .saturating_sub(1)
                .clamp(min_etag, max_etag);
            expected_changes.retain(|&etag, _| etag > last_backfill_etag);
            expected_changes.extend(list_backfill_changes(history, last_backfill_etag));
        }
        expected_changes.retain(|_, change| change.mutation.id.starts_with(&expectation.id_prefix));
        Self {
            expectation,
            violations,
            expected_changes,
            last_backfill_etag,
            consumed_parts: HashSet::new(),
            last_parts_by_id: HashMap::new(),
            run_offsets: HashMap::new(),
            transaction_ids_by_write: HashMap::new(),
            write_indexes_by_transaction: HashMap::new(),
        }
    }

    fn check_message(&mut self, message: &'a ObservedMessage, run_offset: i64) {
        let Some(change) = self.find_expected_change(message).cloned() else {
            return self.record_violation(ViolationKind::Unexpected, message);
        };
        let part = (message.etag, message.part_index);
        if !self.consumed_parts.insert(part) {
            return self.record_violation(ViolationKind::Duplicate, message);
        }
        if self.last_parts_by_id.insert(&message.id, part) > Some(part) {
            self.record_violation(ViolationKind::OutOfOrder, message);
        }
        if let Some(write_index) = change.write_index
            && !matches!(self.expectation.coverage, Coverage::LatestState)
            && *self
                .run_offsets
                .entry((write_index, message.partition))
                .or_insert(run_offset)
                != run_offset
        {
            self.record_violation(ViolationKind::SplitTransaction, message);
        }
        let Some(change_info) = &message.change_info else {
            return;
        };
        if change_info.previous_value != change.previous_value {
            self.record_violation(ViolationKind::WrongPrevious, message);
        }
        if !self.check_change_info(change_info, message.etag, &change) {
            self.record_violation(ViolationKind::WrongChangeInfo, message);
        }
    }

    fn find_expected_change(&self, message: &ObservedMessage) -> Option<&Change> {
        let change = self.expected_changes.get(&message.etag)?;
        let is_match = change.mutation.id == message.id
            && change.mutation.value == message.value
            && message.part_index < self.expectation.part_count;
        is_match.then_some(change)
    }

    /// Returns whether `change_info` describes `change`.
    fn check_change_info(&mut self, change_info: &'a ChangeInfo, etag: u64, change: &Change) -> bool {
        let expected_operation = match (change.previous_value, change.mutation.value) {
            (_, None) => "Delete",
            (None, Some(_)) => "Insert",
            (Some(_), Some(_)) => "Update",
        };
        let is_backfill = etag <= self.last_backfill_etag;
        let is_transaction_id_correct = match (&change_info.transaction_id, change.write_index) {
            (None, _) => is_backfill,
            (Some(_), None) => !is_backfill,
            (Some(transaction_id), Some(write_index)) => self.bind_transaction_id(transaction_id, write_index),
        };
        change_info.operation == expected_operation
            && change_info.is_backfill == is_backfill
            && is_transaction_id_correct
    }

    /// Returns whether transaction IDs and writes still correspond one to one.
    fn bind_transaction_id(&mut self, transaction_id: &'a str, write_index: usize) -> bool {
        let bound_id = *self
            .transaction_ids_by_write
            .entry(write_index)
            .or_insert(transaction_id);
        let bound_index = *self
            .write_indexes_by_transaction
            .entry(transaction_id)
            .or_insert(write_index);
        bound_id == transaction_id && bound_index == write_index
    }

    fn check_completeness(self) {
        let consumed_write_indexes: HashSet<_> = self.run_offsets.keys().map(|&(index, _)| index).collect();
        for (&etag, change) in &self.expected_changes {
            for part_index in 0..self.expectation.part_count {
                if self.consumed_parts.contains(&(etag, part_index)) {
                    continue;
                }
                let script_name = &self.expectation.script_name;
                let example = format!("{script_name}: part {part_index} of etag {etag}, {change:?}");
                if change
                    .write_index
                    .is_some_and(|index| consumed_write_indexes.contains(&index))
                {
                    self.violations.record(ViolationKind::Torn, example.clone());
                }
                self.violations.record(ViolationKind::Lost, example);
            }
        }
    }

    fn record_violation(&mut self, kind: ViolationKind, message: &ObservedMessage) {
        let expected_change = self.expected_changes.get(&message.etag);
        let script_name = &self.expectation.script_name;
        let example = format!("{script_name}: {message:?}; the change with that etag: {expected_change:?}");
        self.violations.record(kind, example);
    }
}

/// Returns `u64::MAX` if all of `messages` are backfill.
fn find_first_live_etag(messages: &[ObservedMessage]) -> u64 {
    messages
        .iter()
        .filter(|message| message.change_info.as_ref().is_some_and(|info| !info.is_backfill))
        .map(|message| message.etag)
        .min()
        .unwrap_or(u64::MAX)
}

fn list_backfill_changes(history: &History, last_etag: u64) -> impl Iterator<Item = (u64, Change)> {
    history.get_states_at(last_etag).into_iter().map(|(id, version)| {
        let mutation = Mutation {
            id,
            value: Some(version.value),
        };
        let change = Change {
            mutation,
            previous_value: None,
            write_index: None,
        };
        (version.etag, change)
    })
}
