//! Attributes failed deliveries to the items of a batch.
//!
//! A broker rejects a whole record batch, and the producer then purges its other messages. So a message is rejected for
//! its size only if it was alone in its record batch. Otherwise the batch is resent in smaller record batches.

use std::collections::{BTreeMap, BTreeSet};

use docflume_connector::{Item, Rejection};
use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use super::encoder::Encoder;
use crate::error::FailedDelivery;

/// The most by which the framing of two records can differ.
const FRAMING_MARGIN_BYTES: usize = 64;

#[derive(Debug, Default)]
pub struct RejectedMessages {
    reasons_by_item_index: BTreeMap<usize, String>,
    /// The size limit of record batches for the next attempt, if it must be lower.
    pub reduced_record_batch_bytes: Option<usize>,
}

struct SentMessage<'a> {
    item_index: usize,
    item_id: &'a str,
    topic: &'a str,
    size_bytes: usize,
}

impl RejectedMessages {
    pub fn into_rejections(self) -> Vec<Rejection> {
        self.reasons_by_item_index
            .into_iter()
            .map(|(item_index, reason)| Rejection { item_index, reason })
            .collect()
    }

    fn reject_illegal_topic(&mut self, batch: &[&Item], topic: &str) {
        for (item_index, item) in batch.iter().enumerate() {
            if item.messages.iter().any(|message| message.topic == topic) {
                self.reasons_by_item_index
                    .insert(item_index, describe_illegal_topic(&item.id, topic));
            }
        }
    }

    fn reject_invalid_message(&mut self, message: &SentMessage) {
        let reason = format!(
            "the topic '{}' rejects the message of '{}' ({} bytes) as invalid",
            message.topic, message.item_id, message.size_bytes
        );
        self.reasons_by_item_index.insert(message.item_index, reason);
    }

    fn reject_oversized_message(&mut self, message: &SentMessage) {
        let reason = describe_oversized_message(message.item_id, message.topic, message.size_bytes);
        self.reasons_by_item_index.insert(message.item_index, reason);
    }

    fn reduce_record_batches(&mut self, rejected_bytes: usize) {
        let current_limit = self.reduced_record_batch_bytes.unwrap_or(usize::MAX);
        self.reduced_record_batch_bytes = Some(current_limit.min(rejected_bytes / 2).max(1));
    }
}

pub fn describe_oversized_message(item_id: &str, topic: &str, size_bytes: usize) -> String {
    format!("the message of '{item_id}' is too large for the topic '{topic}': it has {size_bytes} bytes")
}

pub fn describe_illegal_topic(item_id: &str, topic: &str) -> String {
    format!(
        "Kafka rejects the topic '{topic}' of '{item_id}': it is internal, or its name collides with another topic's"
    )
}

/// Returns `None` if no item of `batch` has caused `failed_deliveries`.
pub fn classify_delivery_errors(
    batch: &[&Item],
    encoder: &Encoder,
    failed_deliveries: &[FailedDelivery],
    record_batch_bytes: usize,
    uses_compression: bool,
) -> Option<RejectedMessages> {
    let sent_messages = list_sent_messages(batch, encoder)?;
    let mut rejected = RejectedMessages::default();
    let mut oversized_by_partition: BTreeMap<(&str, i32), Vec<&SentMessage>> = BTreeMap::new();
    let mut illegal_topics = BTreeSet::new();
    for delivery in failed_deliveries {
        let message = &sent_messages[delivery.message_index];
        match delivery.code {
            KafkaCode::MessageSizeTooLarge | KafkaCode::MessageBatchTooLarge => {
                let partition = (message.topic, delivery.partition);
                oversized_by_partition.entry(partition).or_default().push(message);
            }
            KafkaCode::InvalidTopic if !illegal_topics.contains(message.topic) => {
                illegal_topics.insert(message.topic);
                rejected.reject_illegal_topic(batch, message.topic);
            }
            // The broker identifies the invalid records. The others in their record batch have another code.
            KafkaCode::InvalidRecord => rejected.reject_invalid_message(message),
            _ => {}
        }
    }
    for messages in oversized_by_partition.values() {
        let (unbatched_messages, batched_messages): (Vec<&SentMessage>, Vec<&SentMessage>) = messages
            .iter()
            .partition(|message| messages.len() == 1 || message.size_bytes >= record_batch_bytes);
        if !batched_messages.is_empty() {
            let total_bytes: usize = batched_messages.iter().map(|message| message.size_bytes).sum();
            rejected.reduce_record_batches(total_bytes.min(record_batch_bytes));
        }
        for message in &unbatched_messages {
            rejected.reject_oversized_message(message);
        }
        // Every larger message for the same topic is too large as well, unless it may compress better.
        if !uses_compression && let Some(smallest) = unbatched_messages.iter().min_by_key(|message| message.size_bytes)
        {
            for message in &sent_messages {
                if message.topic == smallest.topic && message.size_bytes > smallest.size_bytes + FRAMING_MARGIN_BYTES {
                    rejected.reject_oversized_message(message);
                }
            }
        }
    }
    let has_effect = !rejected.reasons_by_item_index.is_empty() || rejected.reduced_record_batch_bytes.is_some();
    has_effect.then_some(rejected)
}

/// Encodes `batch` again, because the producer has consumed its records. The result is in the order of sending.
fn list_sent_messages<'a>(batch: &[&'a Item], encoder: &Encoder) -> Option<Vec<SentMessage<'a>>> {
    let mut messages = Vec::new();
    for (item_index, item) in batch.iter().enumerate() {
        for record in encoder.encode_item(item).ok()? {
            messages.push(SentMessage {
                item_index,
                item_id: &item.id,
                topic: record.topic,
                size_bytes: record.get_size_bytes(),
            });
        }
    }
    Some(messages)
}
