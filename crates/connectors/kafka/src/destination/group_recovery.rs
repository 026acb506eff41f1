//! Reads the receipts in a consumer group's offsets when a destination connects.

use docflume_connector::{Receipts, RecoveryOutcome};
use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use super::group_receipt::{GroupReceipt, fetch_tokens, parse_creation_micros};
use super::other_producer::is_recent;
use super::transaction_receipt::build_unknown_outcome;
use crate::client::group::{GroupClient, IsolationLevel, is_group_denial};
use crate::error::ClientError;
use crate::settings::Settings;

/// Whether `group` has a recent token that is not in `receipts`, and is newer than the confirmed one.
pub fn has_other_active_producer(group: &GroupClient, script_topics: &[String], receipts: &Receipts) -> bool {
    let confirmed = receipts.confirmed.as_deref().map(GroupReceipt::parse);
    let staged = receipts.staged.as_deref().map(GroupReceipt::parse);
    let own_receipts: Vec<&GroupReceipt> = confirmed.iter().chain(&staged).collect();
    let receipt_topics = own_receipts.iter().flat_map(|receipt| &receipt.topics);
    let topics = receipt_topics.chain(script_topics).cloned().collect();
    let confirmed_micros = confirmed
        .as_ref()
        .and_then(|receipt| parse_creation_micros(&receipt.token))
        .unwrap_or(0);
    let tokens = fetch_tokens(group, &topics).unwrap_or_default();
    tokens
        .iter()
        .filter(|token| own_receipts.iter().all(|receipt| receipt.token != **token))
        .filter_map(|token| parse_creation_micros(token))
        .any(|micros| micros > confirmed_micros && is_recent(micros))
}

/// Looks up the token of `staged`. The producer that sent it must have been fenced.
pub fn settle_group_receipt(
    settings: &Settings,
    transactional_id: &str,
    staged: &GroupReceipt,
) -> Result<RecoveryOutcome, ClientError> {
    let group = GroupClient::open(settings, transactional_id, IsolationLevel::ReadCommitted)?;
    let error = match fetch_tokens(&group, &staged.topics) {
        Ok(tokens) if tokens.contains(&staged.token) => return Ok(RecoveryOutcome::Committed),
        Ok(_) => return Ok(RecoveryOutcome::Aborted),
        Err(error) if is_group_denial(&error) => {
            let cause = format!("Kafka denies READ on Group '{transactional_id}', which holds its receipt");
            return Ok(build_unknown_outcome(cause));
        }
        Err(error) => error,
    };
    if matches!(error, ClientError::Kafka(KafkaCode::OperationTimedOut, _)) {
        // If a read that does not wait for open transactions succeeds, an open transaction has caused the timeout.
        let group = GroupClient::open(settings, transactional_id, IsolationLevel::ReadUncommitted)?;
        if fetch_tokens(&group, &staged.topics).is_ok() {
            return Err(build_open_transaction_error(transactional_id));
        }
    }
    Err(error)
}

fn build_open_transaction_error(group: &str) -> ClientError {
    let message = format!(
        "a transaction with offsets of the group '{group}' is still open, so the outcome of the last batch is unknown. \
         If this persists, the broker has lost the transaction's markers: run 'kafka-transactions find-hanging', and \
         'kafka-transactions abort' for each partition that it lists"
    );
    ClientError::Kafka(KafkaCode::UnstableOffsetCommit, message)
}
