//! A transactional producer that sends prebuilt messages, as an upper bound on throughput.

use std::time::Duration;

use docflume_tests::{Broker, WAIT_TIMEOUT, generate_topic_name, wait_until};
use rdkafka::bindings::rd_kafka_flush;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::RDKafkaRespErr;

use crate::measurements::measure_rate;

const PARTITION_COUNT: usize = 3;
// The limits of a record batch are the same as Docflume's.
const MAX_RECORD_BATCH_BYTES: usize = 256 << 10;
const MAX_RECORD_BATCH_MESSAGES: usize = 1000;
const MESSAGES_PER_TRANSACTION: usize = 30_000;
const IN_FLIGHT_POLL_INTERVAL: Duration = Duration::from_micros(200);
const FLUSH_TIMEOUT_MILLIS: i32 = 10;

/// Headers of the same size as Docflume's default CloudEvents headers.
pub const EVENT_HEADERS: [(&str, &str); 6] = [
    ("ce_specversion", "1.0"),
    ("ce_id", "A:123456-pGhdUiCUvUSUirYwcoDePQ"),
    ("ce_type", "docflume.etl.put"),
    ("ce_source", "/Shop12345x1/Queue%20ETL%20to%20main/Script_1"),
    ("content-type", "application/json"),
    ("ce_time", "2026-03-04T10:15:30.123456Z"),
];

pub struct KeyedMessage {
    pub key: String,
    pub value: String,
}

pub struct BareProducer {
    pub producer: BaseProducer,
    pub topic: String,
    headers: &'static [(&'static str, &'static str)],
}

impl BareProducer {
    /// Creates a topic, and a producer that adds `headers` to each message.
    pub fn new(broker: &Broker, headers: &'static [(&str, &str)]) -> Self {
        let topic = generate_topic_name("Bare");
        broker.create_topic(&topic, PARTITION_COUNT as i32, &[]);
        let producer: BaseProducer = broker
            .build_client_config()
            .set("transactional.id", &topic)
            .set("linger.ms", "50")
            .set("batch.size", MAX_RECORD_BATCH_BYTES.to_string())
            .set("batch.num.messages", MAX_RECORD_BATCH_MESSAGES.to_string())
            .set("retry.backoff.ms", "1")
            .set("delivery.report.only.error", "true")
            .create()
            .unwrap();
        producer.init_transactions(WAIT_TIMEOUT).unwrap();
        // Without a connection to the broker itself, `send_offsets_to_transaction` can block indefinitely.
        wait_until("a connection to the broker", || {
            producer.client().fetch_watermarks(&topic, 0, WAIT_TIMEOUT)
        });
        Self {
            producer,
            topic,
            headers,
        }
    }

    /// Commits `messages` in one transaction. `on_begin` runs in that transaction, before the first message is sent.
    pub fn send_transaction(&self, messages: &[KeyedMessage], on_begin: impl FnOnce()) {
        self.producer.begin_transaction().unwrap();
        on_begin();
        let mut total_bytes = 0;
        for KeyedMessage { key, value } in messages {
            total_bytes += key.len() + value.len();
            let mut record = BaseRecord::to(&self.topic).key(key).payload(value);
            record.headers = self.build_headers();
            self.producer.send(record).unwrap();
        }
        // Like Docflume, wait for the full record batches without flushing, because librdkafka spins during a flush.
        let messages_per_batch =
            MAX_RECORD_BATCH_MESSAGES.min(MAX_RECORD_BATCH_BYTES * messages.len() / total_bytes.max(1));
        while self.producer.in_flight_count() as usize > PARTITION_COUNT * messages_per_batch {
            std::thread::sleep(IN_FLIGHT_POLL_INTERVAL);
        }
        self.flush();
        self.producer.commit_transaction(WAIT_TIMEOUT).unwrap();
    }

    /// Returns messages per second.
    pub fn measure_backfill(&self, messages: &[KeyedMessage]) -> f64 {
        measure_rate(messages.len(), || {
            for chunk in messages.chunks(MESSAGES_PER_TRANSACTION) {
                self.send_transaction(chunk, || {});
            }
        })
    }

    fn build_headers(&self) -> Option<OwnedHeaders> {
        if self.headers.is_empty() {
            return None;
        }
        let mut headers = OwnedHeaders::new_with_capacity(self.headers.len());
        for &(key, value) in self.headers {
            headers = headers.insert(Header {
                key,
                value: Some(value),
            });
        }
        Some(headers)
    }

    /// Calls librdkafka directly, because rdkafka's `flush` sleeps in steps of 100 ms.
    #[allow(unsafe_code)]
    fn flush(&self) {
        loop {
            // SAFETY: the pointer is valid for as long as `self.producer` exists.
            let result = unsafe { rd_kafka_flush(self.producer.client().native_ptr(), FLUSH_TIMEOUT_MILLIS) };
            if result == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
                return;
            }
            self.producer.poll(Duration::ZERO);
        }
    }
}
