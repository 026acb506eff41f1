//! Exactly once from the state of the transaction coordinator, which requires only DESCRIBE on the transactional ID.
//!
//! The coordinator reports the state of the latest transaction only. So a batch is staged with the identity of its
//! transaction after all its messages have been acknowledged, and is committed only after that. Nothing replaces the
//! coordinator's state until the outcome is durable in the store: neither the next transaction, nor a new producer.

use std::time::{Duration, Instant};

use docflume_connector::{Receipts, RecoveryOutcome};
use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use super::other_producer::is_recent;
use super::transaction_receipt::{TransactionReceipt, build_unknown_outcome};
use crate::coordinator::{Coordinator, ProducerSession, Transaction, TransactionState};
use crate::error::ClientError;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long the coordinator may take to record an abort. It is at most the grace period of a shutdown.
const FENCING_TIMEOUT: Duration = Duration::from_secs(2);
/// How long other brokers are queried while the coordinator's state is older than a staged receipt.
const STALE_STATE_TIMEOUT: Duration = Duration::from_secs(5);
const STALE_STATE_RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// How long an unidentified open transaction is observed. One that a crash has left open does not change.
const OBSERVATION_PERIOD: Duration = Duration::from_millis(300);
/// librdkafka's fixed delay after the first message of a transaction has met the pending markers of the previous one.
const PENDING_MARKER_BACKOFF: Duration = Duration::from_millis(20);
const MARKER_POLL_INTERVAL: Duration = Duration::from_micros(500);

pub struct TransactionTracker {
    coordinator: Coordinator,
    /// The session of the destination's latest producer. It outlives a disconnection.
    session: Option<ProducerSession>,
    committed_at: Option<Instant>,
    start_time_check: StartTimeCheck,
}

/// Checks once for each session that a receipt still identifies its transaction after the commit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StartTimeCheck {
    AwaitingReceipt,
    AwaitingCommit(TransactionReceipt),
    Due(TransactionReceipt),
    Passed,
    /// This state outlives the session.
    Failed,
}

impl TransactionTracker {
    pub fn new(coordinator: Coordinator) -> Self {
        Self {
            coordinator,
            session: None,
            committed_at: None,
            start_time_check: StartTimeCheck::AwaitingReceipt,
        }
    }

    pub fn disconnect(&mut self) {
        self.coordinator.disconnect();
    }

    /// Returns whether the broker can describe transactions, and has not failed [`Self::check_start_time`].
    pub fn is_supported(&mut self) -> Result<bool, ClientError> {
        Ok(self.start_time_check != StartTimeCheck::Failed && self.coordinator.can_describe_transactions()?)
    }

    /// Returns `false` if a commit has changed the start time of a transaction. Call it between transactions. It sends
    /// a request only after the first commit of a session.
    pub fn check_start_time(&mut self) -> Result<bool, ClientError> {
        if let StartTimeCheck::Due(receipt) = self.start_time_check {
            self.start_time_check = match self.coordinator.describe_transaction()? {
                Some(latest) if receipt.has_changed_start_time(&latest) => StartTimeCheck::Failed,
                _ => StartTimeCheck::Passed,
            };
        }
        Ok(self.start_time_check != StartTimeCheck::Failed)
    }

    /// Call it between `init_transactions` and the producer's first message.
    ///
    /// If another producer has initialized the ID in between, this records that producer's session. But then Kafka
    /// rejects the messages of this one, so no receipt is ever created with that session.
    pub fn record_session(&mut self) -> Result<(), ClientError> {
        if self.start_time_check != StartTimeCheck::Failed {
            self.start_time_check = StartTimeCheck::AwaitingReceipt;
        }
        let latest = self.coordinator.describe_transaction()?;
        self.session = latest.map(|transaction| transaction.session);
        Ok(())
    }

    /// Identifies the producer's open transaction, whose messages have all been acknowledged.
    pub fn fetch_receipt(&mut self) -> Result<TransactionReceipt, ClientError> {
        match self.coordinator.describe_transaction()? {
            Some(Transaction {
                session,
                start_millis,
                state: TransactionState::Open,
                ..
            }) if self.session == Some(session) => {
                let receipt = TransactionReceipt { session, start_millis };
                if self.start_time_check == StartTimeCheck::AwaitingReceipt {
                    self.start_time_check = StartTimeCheck::AwaitingCommit(receipt);
                }
                Ok(receipt)
            }
            latest => {
                let message = format!("the coordinator reports {latest:?}; expected the open transaction");
                Err(ClientError::Kafka(KafkaCode::ProducerFenced, message))
            }
        }
    }

    pub fn record_commit(&mut self) {
        self.committed_at = Some(Instant::now());
        if let StartTimeCheck::AwaitingCommit(receipt) = self.start_time_check {
            self.start_time_check = StartTimeCheck::Due(receipt);
        }
    }

    /// Waits for the markers of a transaction that was just committed, to avoid [`PENDING_MARKER_BACKOFF`].
    pub fn wait_for_markers(&mut self) {
        let Some(committed_at) = self.committed_at.take() else {
            return;
        };
        while committed_at.elapsed() < PENDING_MARKER_BACKOFF
            && self.coordinator.is_connected()
            && let Ok(Some(latest)) = self.coordinator.describe_transaction()
            && latest.has_pending_markers
        {
            std::thread::sleep(MARKER_POLL_INTERVAL);
        }
    }

    /// Aborts the transaction of `staged` if it is open, and returns its outcome. Repeating this has the same result.
    pub fn settle_receipt(&mut self, staged: &TransactionReceipt) -> Result<RecoveryOutcome, ClientError> {
        let started_at = Instant::now();
        loop {
            let latest = match self.coordinator.describe_transaction() {
                Err(ClientError::Kafka(KafkaCode::UnsupportedFeature, _)) => {
                    return Ok(build_unknown_outcome("the broker cannot describe transactions"));
                }
                result => result?,
            };
            let is_stale = latest.is_some_and(|latest| staged.is_newer_than(&latest));
            if is_stale && started_at.elapsed() < STALE_STATE_TIMEOUT {
                self.coordinator.disconnect();
                std::thread::sleep(STALE_STATE_RETRY_INTERVAL);
                continue;
            }
            if let Some(outcome) = staged.find_outcome(latest.as_ref()) {
                return Ok(outcome);
            }
            if started_at.elapsed() > FENCING_TIMEOUT {
                let message = "the transaction of the last batch is still open; the task resumes when it has ended";
                return Err(ClientError::Kafka(KafkaCode::ConcurrentTransactions, message.into()));
            }
            if let Some(latest) = &latest {
                self.coordinator.fence_open_transaction(latest)?;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Whether a producer that `receipts` do not account for has committed recently, or is making progress.
    pub fn has_other_active_producer(&mut self, receipts: &Receipts, was_fenced: bool) -> Result<bool, ClientError> {
        let confirmed = receipts.confirmed.as_deref().and_then(TransactionReceipt::parse);
        let staged = receipts.staged.as_deref().and_then(TransactionReceipt::parse);
        if confirmed.is_none() && !was_fenced {
            return Ok(false);
        }
        let Some(latest) = self.coordinator.describe_transaction()? else {
            return Ok(false);
        };
        let has_receipt = confirmed
            .iter()
            .chain(&staged)
            .any(|receipt| receipt.identifies(&latest));
        if has_receipt || self.session == Some(latest.session) {
            return Ok(false);
        }
        match latest.state {
            TransactionState::Committed => Ok(is_recent(latest.start_millis.saturating_mul(1000))),
            TransactionState::Open => Ok(was_fenced || self.observe_progress(&latest)?),
            TransactionState::Aborted | TransactionState::Other => Ok(false),
        }
    }

    /// Returns whether `open_transaction` is committed or replaced within [`OBSERVATION_PERIOD`].
    fn observe_progress(&mut self, open_transaction: &Transaction) -> Result<bool, ClientError> {
        let started_at = Instant::now();
        while started_at.elapsed() < OBSERVATION_PERIOD {
            std::thread::sleep(POLL_INTERVAL);
            match self.coordinator.describe_transaction()? {
                Some(latest) if latest == *open_transaction => {}
                latest => return Ok(latest.is_some_and(|latest| latest.state != TransactionState::Aborted)),
            }
        }
        Ok(false)
    }
}
