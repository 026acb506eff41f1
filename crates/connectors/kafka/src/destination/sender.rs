//! Encodes the items of a batch, and passes their messages to the producer.

use docflume_connector::{Item, Rejection};

use super::encoder::Encoder;
use super::rejection::describe_oversized_message;
use crate::client::producer::Producer;
use crate::client::record::OutgoingRecord;
use crate::error::ClientError;
use crate::settings::RecordBatchLimits;

/// The number of items that are encoded together. Their records stay in the CPU cache until they are enqueued.
const CHUNK_ITEM_COUNT: usize = 128;

pub struct BatchSender<'a> {
    pub producer: &'a Producer,
    pub encoder: &'a Encoder,
    pub record_batch_limits: RecordBatchLimits,
    /// The number of partitions in all topics that `producer` has used.
    pub partition_count: usize,
}

impl BatchSender<'_> {
    /// Returns the items that the encoder or the producer rejects. If there are none, it also flushes the messages.
    pub fn send_items(&self, batch: &[&Item]) -> Result<Vec<Rejection>, ClientError> {
        let mut rejections = Vec::new();
        let mut message_count = 0;
        let mut payload_bytes = 0;
        for (chunk_index, items) in batch.chunks(CHUNK_ITEM_COUNT).enumerate() {
            let mut records = Vec::with_capacity(items.len());
            let mut item_indexes = Vec::with_capacity(items.len());
            for (item_index, item) in (chunk_index * CHUNK_ITEM_COUNT..).zip(items) {
                for message_index in 0..item.messages.len() {
                    match self.encoder.encode_message(item, message_index) {
                        Ok(record) => {
                            records.push(record);
                            item_indexes.push(item_index);
                        }
                        Err(error) => rejections.push(Rejection {
                            item_index,
                            reason: error.to_string(),
                        }),
                    }
                }
            }
            for oversized_index in self.producer.send_records(&mut records, message_count)? {
                let item_index = item_indexes[oversized_index];
                let record = &records[oversized_index];
                let reason = describe_oversized_message(&batch[item_index].id, record.topic, record.get_size_bytes());
                rejections.push(Rejection { item_index, reason });
            }
            message_count += records.len();
            payload_bytes += records.iter().map(OutgoingRecord::get_payload_bytes).sum::<usize>();
        }
        if rejections.is_empty() {
            let lingering_count = self.estimate_lingering_count(message_count, payload_bytes);
            self.producer.wait_for_full_record_batches(lingering_count);
            self.producer.flush()?;
        }
        Ok(rejections)
    }

    /// Estimates how many messages of a batch can be queued without any partition having a full record batch.
    fn estimate_lingering_count(&self, message_count: usize, payload_bytes: usize) -> usize {
        let limits = self.record_batch_limits;
        let count_within_size_limit = limits.max_bytes.saturating_mul(message_count) / payload_bytes.max(1);
        self.partition_count * count_within_size_limit.min(limits.max_message_count)
    }
}
