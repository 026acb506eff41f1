//! What the transaction coordinator reports about a transactional ID.

use kafka_protocol::messages::describe_transactions_response::TransactionState as StateMessage;

/// One initialization of a transactional ID. It stays the same for all transactions of a librdkafka producer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProducerSession {
    pub producer_id: i64,
    pub epoch: i16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TransactionState {
    Open,
    Committed,
    Aborted,
    /// The session has not begun a transaction, or the broker's name for the state is unknown.
    Other,
}

/// The latest transaction of a transactional ID. The coordinator keeps no earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Transaction {
    /// When the coordinator itself aborts a transaction, it increments the epoch.
    pub session: ProducerSession,
    /// Milliseconds since 1970, by the coordinator's clock.
    pub start_millis: i64,
    pub timeout_millis: i32,
    pub state: TransactionState,
    /// Whether the outcome is durable, but not yet written to all partitions. No new transaction can begin until it is.
    pub has_pending_markers: bool,
}

impl From<&StateMessage> for Transaction {
    fn from(message: &StateMessage) -> Self {
        Self {
            session: ProducerSession {
                producer_id: message.producer_id.0,
                epoch: message.producer_epoch,
            },
            start_millis: message.transaction_start_time_ms,
            timeout_millis: message.transaction_timeout_ms,
            has_pending_markers: message.transaction_state.starts_with("Prepare"),
            state: match message.transaction_state.as_str() {
                "Ongoing" | "PrepareEpochFence" => TransactionState::Open,
                "PrepareCommit" | "CompleteCommit" => TransactionState::Committed,
                "PrepareAbort" | "CompleteAbort" => TransactionState::Aborted,
                _ => TransactionState::Other,
            },
        }
    }
}
