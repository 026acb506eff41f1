//! A transactional destination in memory, whose calls fail as a test scripts them.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use docflume_api::{Diagnostic, ErrorCode};
use docflume_connector::{
    ConnectorError, ConnectorRuntime, Destination, Item, Receipts, RecoveryOutcome, Rejection, ShutdownSignal,
    UnavailableCause, UnavailableTopic,
};
use docflume_store::CursorId;
use parking_lot::Mutex;

use crate::durable_store::DurableStore;

pub const REJECTION_REASON: &str = "scripted rejection";
pub const UNKNOWN_OUTCOME_REASON: &str = "scripted unknown outcome";
const LATE_RECEIPT_PREFIX: &str = "late-";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommitBehavior {
    Succeed,
    FailBeforeCommit,
    CommitThenFail,
    /// Commits and fails, and makes the next `connect` report an unknown outcome.
    CommitWithoutEvidence,
    /// Commits nothing, and blocks until the grace period of a shutdown has expired.
    Hang,
    /// Fails, and makes the next `connect` report a partial commit.
    CommitPartially,
    FailFatally,
}

/// A call before the commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Connect,
    Start,
    Prepare,
    Send,
    TakeLateReceipt,
}

/// The script of the faults, and everything that the destination has received. It outlives jobs.
#[derive(Default)]
pub struct DestinationState {
    /// One for each of the next commits. Later commits succeed.
    pub commit_behaviors: VecDeque<CommitBehavior>,
    /// The first of these fails when it is called next, and is then removed.
    pub failing_steps: VecDeque<Step>,
    /// An item with one of these message bodies is rejected.
    pub rejected_bodies: HashSet<String>,
    pub missing_topics: BTreeSet<String>,
    /// Whether each batch is staged after it is sent. The list repeats, and an empty one means that none is.
    pub late_staging_cycle: Vec<bool>,
    pub can_commit_partially: bool,
    pub batch_timeout: Option<Duration>,
    /// The bodies of each committed batch.
    pub committed_batches: Vec<Vec<String>>,
    /// The bodies of each batch whose commit was attempted.
    pub attempted_batches: Vec<Vec<String>>,
    pub connect_count: usize,
    /// The calls that the pipeline has made before the store was in the state that [`Destination`] promises.
    pub contract_violations: Vec<String>,
    committed_receipts: HashSet<String>,
    /// Overrides the outcome of a staged batch whose receipt is not in `committed_receipts`.
    scripted_outcome: Option<RecoveryOutcome>,
    batch_count: usize,
}

pub struct ScriptedDestination {
    state: Arc<Mutex<DestinationState>>,
    store: Arc<DurableStore>,
    cursor_id: CursorId,
    shutdown: ShutdownSignal,
    is_started: bool,
    is_staged_after_send: bool,
    uncommitted_bodies: Vec<String>,
    uncommitted_receipt: Option<String>,
}

impl ScriptedDestination {
    pub fn new(
        state: Arc<Mutex<DestinationState>>,
        store: Arc<DurableStore>,
        cursor_id: CursorId,
        shutdown: ShutdownSignal,
    ) -> Self {
        Self {
            state,
            store,
            cursor_id,
            shutdown,
            is_started: false,
            is_staged_after_send: false,
            uncommitted_bodies: Vec::new(),
            uncommitted_receipt: None,
        }
    }

    fn run_step(&self, step: Step) -> Result<(), ConnectorError> {
        match self.state.lock().failing_steps.pop_front_if(|next| *next == step) {
            Some(step) => Err(build_transient_error(format!("scripted fault: {step:?}"))),
            None => Ok(()),
        }
    }

    fn check_contract(&self, is_satisfied: bool, violation: &str) {
        if !is_satisfied {
            self.state.lock().contract_violations.push(violation.into());
        }
    }

    fn read_staged_receipt(&self) -> Option<String> {
        let snapshot = self.store.take_snapshot().unwrap();
        snapshot.get_staged_batch(self.cursor_id).unwrap()?.receipt
    }

    fn apply_commit(&mut self) {
        let mut state = self.state.lock();
        state
            .committed_batches
            .push(std::mem::take(&mut self.uncommitted_bodies));
        state.committed_receipts.extend(self.uncommitted_receipt.take());
        state.scripted_outcome = None;
    }
}

impl Destination for ScriptedDestination {
    fn connect(&mut self, receipts: &Receipts) -> Result<RecoveryOutcome, ConnectorError> {
        self.run_step(Step::Connect)?;
        let mut state = self.state.lock();
        state.connect_count += 1;
        Ok(match &receipts.staged {
            Some(receipt) if state.committed_receipts.contains(receipt) => RecoveryOutcome::Committed,
            Some(_) => state.scripted_outcome.clone().unwrap_or(RecoveryOutcome::Aborted),
            None => RecoveryOutcome::Aborted,
        })
    }

    fn start(&mut self) -> Result<(), ConnectorError> {
        let is_resolved = self.can_commit_partially() || self.read_staged_receipt().is_none();
        self.check_contract(is_resolved, "started before the recovery outcome was durable");
        self.run_step(Step::Start)?;
        self.is_started = true;
        Ok(())
    }

    fn prepare_batch(&mut self, batch: &[&Item]) -> Result<Option<String>, ConnectorError> {
        self.check_contract(self.is_started, "prepared a batch before the start");
        self.run_step(Step::Prepare)?;
        let mut state = self.state.lock();
        reject_items(batch, |item| {
            let mut topics = item.messages.iter().map(|message| &message.topic);
            let topic = topics.find(|topic| state.missing_topics.contains(*topic))?;
            let cause = UnavailableCause::Missing;
            Some(UnavailableTopic { topic, cause }.to_stored_reason())
        })?;
        let mut late_stagings = state.late_staging_cycle.iter().cycle();
        self.is_staged_after_send = late_stagings.nth(state.batch_count) == Some(&true);
        state.batch_count += 1;
        Ok((!self.is_staged_after_send).then(|| state.batch_count.to_string()))
    }

    fn is_staged_after_send(&self) -> bool {
        self.is_staged_after_send
    }

    fn send_batch(&mut self, batch: &[&Item], receipt: Option<&str>) -> Result<(), ConnectorError> {
        let may_be_staged = |staged: String| !self.is_staged_after_send && !staged.starts_with(LATE_RECEIPT_PREFIX);
        let is_confirmed = self.read_staged_receipt().is_none_or(may_be_staged);
        self.check_contract(is_confirmed, "sent a batch before the last confirmation was durable");
        self.run_step(Step::Send)?;
        let state = self.state.lock();
        reject_items(batch, |item| {
            let is_rejected = list_bodies(item).any(|body| state.rejected_bodies.contains(&body));
            is_rejected.then(|| REJECTION_REASON.into())
        })?;
        self.uncommitted_bodies = batch.iter().flat_map(|item| list_bodies(item)).collect();
        self.uncommitted_receipt = receipt.map(String::from);
        Ok(())
    }

    fn take_late_receipt(&mut self) -> Result<Option<String>, ConnectorError> {
        self.run_step(Step::TakeLateReceipt)?;
        self.uncommitted_receipt = Some(format!("{LATE_RECEIPT_PREFIX}{}", self.state.lock().batch_count));
        Ok(self.uncommitted_receipt.clone())
    }

    fn commit_batch(&mut self) -> Result<(), ConnectorError> {
        let is_staged = self.read_staged_receipt() == self.uncommitted_receipt;
        self.check_contract(is_staged, "committed a batch before its receipt was durable");
        let mut state = self.state.lock();
        let behavior = state.commit_behaviors.pop_front().unwrap_or(CommitBehavior::Succeed);
        state.attempted_batches.push(self.uncommitted_bodies.clone());
        drop(state);
        let message = format!("scripted fault: {behavior:?}");
        match behavior {
            CommitBehavior::Succeed => {
                self.apply_commit();
                return Ok(());
            }
            CommitBehavior::FailBeforeCommit => {}
            CommitBehavior::CommitThenFail => self.apply_commit(),
            CommitBehavior::CommitWithoutEvidence => {
                self.uncommitted_receipt = None;
                self.apply_commit();
                let reason = UNKNOWN_OUTCOME_REASON.into();
                self.state.lock().scripted_outcome = Some(RecoveryOutcome::Unknown { reason });
            }
            CommitBehavior::Hang => {
                let runtime = ConnectorRuntime::default().with_shutdown(self.shutdown.clone());
                return runtime.block_on(std::future::pending());
            }
            CommitBehavior::CommitPartially => self.state.lock().scripted_outcome = Some(RecoveryOutcome::Partial),
            CommitBehavior::FailFatally => return Err(ConnectorError::new_fatal(ErrorCode::ServiceError, message)),
        }
        Err(build_transient_error(message))
    }

    fn disconnect(&mut self) {
        self.is_started = false;
        self.uncommitted_bodies.clear();
    }

    fn can_commit_partially(&self) -> bool {
        self.state.lock().can_commit_partially
    }

    fn find_available_topics(&mut self, topics: &BTreeSet<String>) -> Result<BTreeSet<String>, ConnectorError> {
        Ok(topics - &self.state.lock().missing_topics)
    }

    fn get_batch_timeout(&self) -> Option<Duration> {
        self.state.lock().batch_timeout
    }
}

fn build_transient_error(message: String) -> ConnectorError {
    ConnectorError::Transient {
        diagnostic: Diagnostic::new(ErrorCode::ServiceError, message),
        retry_after: Some(Duration::ZERO),
    }
}

/// Fails if `find_reason` returns a reason for any item of `batch`.
fn reject_items(batch: &[&Item], find_reason: impl Fn(&Item) -> Option<String>) -> Result<(), ConnectorError> {
    let mut rejections = Vec::new();
    for (item_index, item) in batch.iter().enumerate() {
        rejections.extend(find_reason(item).map(|reason| Rejection { item_index, reason }));
    }
    if rejections.is_empty() {
        return Ok(());
    }
    Err(ConnectorError::Rejected(rejections))
}

fn list_bodies(item: &Item) -> impl Iterator<Item = String> {
    let bodies = item.messages.iter().filter_map(|message| message.body.as_deref());
    bodies.map(|body| String::from_utf8_lossy(body).into())
}
