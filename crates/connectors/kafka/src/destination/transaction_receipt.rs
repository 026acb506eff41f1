//! The identity of the transaction that holds a batch, and the outcome that the coordinator's state proves for it.

use std::fmt;

use docflume_connector::RecoveryOutcome;

use crate::coordinator::{ProducerSession, Transaction, TransactionState};

const STORED_PREFIX: &str = "transaction/";

/// Its stored form is `transaction/<producer ID>/<epoch>/<start time>`.
///
/// The session alone is not sufficient. A deposed coordinator that has not yet learned of its successor can still
/// report the commit of the session's previous transaction, and another cluster can assign the same producer ID.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TransactionReceipt {
    pub session: ProducerSession,
    pub start_millis: i64,
}

impl TransactionReceipt {
    /// Returns `None` if `text` is another kind of receipt.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.strip_prefix(STORED_PREFIX)?.split('/');
        Some(Self {
            session: ProducerSession {
                producer_id: fields.next()?.parse().ok()?,
                epoch: fields.next()?.parse().ok()?,
            },
            start_millis: fields.next()?.parse().ok()?,
        })
    }

    /// The epoch is not compared, because it increases when the coordinator aborts the transaction.
    pub fn identifies(&self, transaction: &Transaction) -> bool {
        transaction.session.producer_id == self.session.producer_id && transaction.start_millis == self.start_millis
    }

    /// Whether `transaction` precedes this one. A deposed coordinator reports such a transaction as the latest.
    pub fn is_newer_than(&self, transaction: &Transaction) -> bool {
        transaction.session.producer_id == self.session.producer_id
            && (transaction.session.epoch, transaction.start_millis) < (self.session.epoch, self.start_millis)
    }

    /// Whether `latest` reports the commit of this transaction with a later start time, as Redpanda does. The session
    /// must not have begun another transaction.
    pub fn has_changed_start_time(&self, latest: &Transaction) -> bool {
        latest.session == self.session
            && latest.state == TransactionState::Committed
            && latest.start_millis > self.start_millis
    }

    /// `latest` is the coordinator's latest transaction. Returns `None` while that is this one, and is open.
    pub fn find_outcome(&self, latest: Option<&Transaction>) -> Option<RecoveryOutcome> {
        let Some(latest) = latest else {
            return Some(build_unknown_outcome(
                "Kafka has no record of the transactional ID, which has expired or belongs to another cluster",
            ));
        };
        match latest.state {
            TransactionState::Open if self.identifies(latest) => None,
            TransactionState::Aborted if self.identifies(latest) => Some(RecoveryOutcome::Aborted),
            TransactionState::Committed if self.identifies(latest) && latest.session == self.session => {
                Some(RecoveryOutcome::Committed)
            }
            _ if self.is_newer_than(latest) => Some(build_unknown_outcome(
                "the coordinator reports only an earlier transaction of the transactional ID",
            )),
            _ if self.has_changed_start_time(latest) => Some(build_unknown_outcome(
                "either another producer, such as a copy of this database, has since used the transactional ID, or the \
                 broker does not preserve the start times of transactions",
            )),
            _ => Some(build_unknown_outcome(
                "another producer, such as a copy of this database, has since used the transactional ID",
            )),
        }
    }
}

impl fmt::Display for TransactionReceipt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ProducerSession { producer_id, epoch } = self.session;
        write!(formatter, "{STORED_PREFIX}{producer_id}/{epoch}/{}", self.start_millis)
    }
}

pub fn build_unknown_outcome(cause: impl fmt::Display) -> RecoveryOutcome {
    let reason = format!(
        "the outcome of an interrupted batch is unknown: {cause}. The batch is sent again, so its messages may repeat"
    );
    RecoveryOutcome::Unknown { reason }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECEIPT: TransactionReceipt = TransactionReceipt {
        session: ProducerSession {
            producer_id: 7,
            epoch: 3,
        },
        start_millis: 1000,
    };

    #[test]
    fn stored_form_is_pinned_and_differs_from_that_of_a_group_receipt() {
        assert_eq!(RECEIPT.to_string(), "transaction/7/3/1000");
        assert_eq!(TransactionReceipt::parse("transaction/7/3/1000"), Some(RECEIPT));
        assert_eq!(TransactionReceipt::parse("1700000000000000/0/1 transaction"), None);
    }

    fn build_committed_transaction(producer_id: i64, epoch: i16, start_millis: i64) -> Transaction {
        Transaction {
            session: ProducerSession { producer_id, epoch },
            start_millis,
            timeout_millis: 60_000,
            state: TransactionState::Committed,
            has_pending_markers: false,
        }
    }

    #[test]
    fn stale_reply_and_changed_start_time_are_distinguished_from_another_producer() {
        let cases = [
            ((7, 3, 1000), false, false),
            ((7, 3, 999), true, false),
            ((7, 2, 1001), true, false),
            ((7, 3, 1001), false, true),
            ((7, 4, 999), false, false),
            ((7, 4, 1001), false, false),
            ((8, 2, 999), false, false),
            ((8, 3, 1001), false, false),
        ];
        for ((producer_id, epoch, start_millis), is_stale, has_changed) in cases {
            let latest = build_committed_transaction(producer_id, epoch, start_millis);
            assert_eq!(RECEIPT.is_newer_than(&latest), is_stale, "{latest:?}");
            assert_eq!(RECEIPT.has_changed_start_time(&latest), has_changed, "{latest:?}");
        }
    }

    #[test]
    fn commit_of_any_other_transaction_is_not_trusted() {
        let find_outcome = |producer_id, epoch, start_millis| {
            RECEIPT.find_outcome(Some(&build_committed_transaction(producer_id, epoch, start_millis)))
        };
        assert_eq!(find_outcome(7, 3, 1000), Some(RecoveryOutcome::Committed));
        for (producer_id, epoch, start_millis) in [(8, 3, 1000), (7, 4, 1000), (7, 3, 999), (7, 3, 1001)] {
            let outcome = find_outcome(producer_id, epoch, start_millis);
            assert!(matches!(outcome, Some(RecoveryOutcome::Unknown { .. })), "{outcome:?}");
        }
    }
}
