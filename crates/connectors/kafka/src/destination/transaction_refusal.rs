//! Distinguishes a cluster that refuses transactions from one that has an outage.

use docflume_api::ConnectionFailure;
use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use crate::error::ClientError;

/// `error` is from `init_transactions`. A cluster that cannot create its transaction log only times out, so a timeout
/// counts as a refusal unless `has_initialized_transactions` shows that the log exists.
pub fn is_transaction_refusal(error: &ClientError, has_initialized_transactions: bool) -> bool {
    match error {
        ClientError::Kafka(code, _) => matches!(
            code,
            KafkaCode::TransactionalIdAuthorizationFailed
                | KafkaCode::ClusterAuthorizationFailed
                | KafkaCode::InvalidTransactionTimeout
                | KafkaCode::UnsupportedFeature
                | KafkaCode::UnsupportedForMessageFormat
                | KafkaCode::UnsupportedVersion
        ),
        ClientError::Connection { failure, .. } => {
            *failure == ConnectionFailure::NoTransactions && !has_initialized_transactions
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::producer::build_no_transactions_error;

    #[test]
    fn outage_is_not_a_refusal() {
        let is_refusal = |code| is_transaction_refusal(&ClientError::Kafka(code, String::new()), true);
        assert!(is_refusal(KafkaCode::TransactionalIdAuthorizationFailed));
        assert!(is_refusal(KafkaCode::UnsupportedFeature));
        assert!(!is_refusal(KafkaCode::CoordinatorNotAvailable));
        assert!(!is_refusal(KafkaCode::ProducerFenced));
        assert!(is_transaction_refusal(&build_no_transactions_error(), false));
        assert!(!is_transaction_refusal(&build_no_transactions_error(), true));
    }
}
