//! Adds records to the queue of librdkafka's producer.

use std::ffi::CString;
use std::ptr;

use rdkafka::bindings as native;
use rdkafka::error::RDKafkaErrorCode as KafkaCode;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::RDKafkaRespErr;

use super::callbacks::Callbacks;
use super::record::OutgoingRecord;

/// Lets the partitioner choose the partition from the key.
const UNASSIGNED_PARTITION: i32 = -1;

/// Enqueues a prefix of `records`, and returns the result of each record in that prefix. No record is enqueued after
/// one that finds the queue full. Delivery reports number the records from `first_message_index`.
pub fn enqueue_records(
    producer: &BaseProducer<Callbacks>,
    records: &mut [OutgoingRecord],
    first_message_index: usize,
) -> Vec<KafkaCode> {
    if let Some(topic) = records.first().map(|record| record.topic)
        && records
            .iter()
            .all(|record| record.headers.is_none() && record.topic == topic)
    {
        enqueue_as_batch(producer, topic, records, first_message_index)
    } else {
        enqueue_individually(producer, records, first_message_index)
    }
}

fn enqueue_individually(
    producer: &BaseProducer<Callbacks>,
    records: &mut [OutgoingRecord],
    first_message_index: usize,
) -> Vec<KafkaCode> {
    let timestamp_millis = chrono::Utc::now().timestamp_millis();
    let mut codes = Vec::with_capacity(records.len());
    for (record, message_index) in records.iter_mut().zip(first_message_index..) {
        let mut message = BaseRecord::with_opaque_to(record.topic, message_index)
            .key(record.key)
            .timestamp(timestamp_millis);
        message.payload = record.value;
        message.headers = record.headers.take();
        if let Err((error, message)) = producer.send(message) {
            // The caller may enqueue the record again.
            record.headers = message.headers;
            codes.push(error.rdkafka_error_code().unwrap_or(KafkaCode::InvalidArgument));
            break;
        }
        codes.push(KafkaCode::NoError);
    }
    codes
}

/// `rd_kafka_produce_batch`, which rdkafka does not wrap, saves a topic lookup and several locks for each message. It
/// does not support headers.
#[allow(unsafe_code)]
fn enqueue_as_batch(
    producer: &BaseProducer<Callbacks>,
    topic: &str,
    records: &[OutgoingRecord],
    first_message_index: usize,
) -> Vec<KafkaCode> {
    let mut messages: Vec<_> = records
        .iter()
        .zip(first_message_index..)
        .map(|(record, message_index)| build_native_message(record, message_index))
        .collect();
    let topic_name = CString::new(topic).unwrap_or_default();
    // SAFETY: `producer`, `topic_name` and `records` outlive the calls, and librdkafka copies the keys and values.
    unsafe {
        let topic = native::rd_kafka_topic_new(producer.client().native_ptr(), topic_name.as_ptr(), ptr::null_mut());
        if !topic.is_null() {
            native::rd_kafka_produce_batch(
                topic,
                UNASSIGNED_PARTITION,
                native::RD_KAFKA_MSG_F_COPY,
                messages.as_mut_ptr(),
                messages.len() as i32,
            );
            native::rd_kafka_topic_destroy(topic);
        }
    }
    messages.iter().map(|message| message.err.into()).collect()
}

fn build_native_message(record: &OutgoingRecord, message_index: usize) -> native::rd_kafka_message_t {
    native::rd_kafka_message_t {
        key: record.key.as_ptr().cast_mut().cast(),
        key_len: record.key.len(),
        payload: record.value.map_or(ptr::null(), <[u8]>::as_ptr).cast_mut().cast(),
        len: record.value.map_or(0, <[u8]>::len),
        // rdkafka encodes a delivery opaque of the type `usize` in the same way.
        _private: ptr::without_provenance_mut(message_index),
        // librdkafka overwrites this with the result of enqueuing the message.
        err: RDKafkaRespErr::RD_KAFKA_RESP_ERR__INVALID_ARG,
        rkt: ptr::null_mut(),
        partition: UNASSIGNED_PARTITION,
        offset: 0,
    }
}
