//! The bare producer, with Docflume's headers.

use std::sync::mpsc;

use docflume_benches::{
    BareProducer, EVENT_HEADERS, KeyedMessage, LatencyPercentiles, Measurements, format_order_id, measure_latency,
    write_at_fixed_rate,
};
use docflume_tests::{WAIT_TIMEOUT, compute_order_total, generate_topic_name};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};

use crate::context::{Context, MessageCheck, check_order_total, check_whole_document};
use crate::system::System;

const WARM_UP_ROUND_COUNT: usize = 3;

/// Where a transaction records that it has committed.
#[derive(Clone, Copy)]
enum ReceiptLocation {
    None,
    GroupOffset,
    ProgressTopic,
}

/// Makes the broker's JVM compile the code for small transactions before any system is timed.
pub fn warm_up_transactions(context: &Context) {
    for _ in 0..WARM_UP_ROUND_COUNT {
        measure_transaction_latency(context, ReceiptLocation::GroupOffset);
    }
}

pub struct BareProducerSystem<'a> {
    context: &'a Context,
    totals: Vec<KeyedMessage>,
    documents: Vec<KeyedMessage>,
}

impl<'a> BareProducerSystem<'a> {
    pub fn new(context: &'a Context) -> Self {
        let build_total = |(key, json): (String, &String)| KeyedMessage {
            value: compute_order_total(&key, json).to_string(),
            key,
        };
        let build_document = |(key, json): (String, &String)| KeyedMessage {
            key,
            value: json.clone(),
        };
        Self {
            context,
            totals: context.orders.iter().map(build_total).collect(),
            documents: context.orders.iter().map(build_document).collect(),
        }
    }
}

impl System for BareProducerSystem<'_> {
    fn run_round(&self, measurements: &mut Measurements) {
        let context = self.context;
        let workloads: [(&str, &[KeyedMessage], MessageCheck); 2] = [
            ("order totals", &self.totals, check_order_total),
            ("whole documents", &self.documents, check_whole_document),
        ];
        for (name, messages, check_message) in workloads {
            let producer = BareProducer::new(&context.broker, &EVENT_HEADERS);
            measurements.add_sample(
                &format!("Bare producer: {name} (/s)"),
                producer.measure_backfill(messages),
            );
            context.verify_and_delete_topic(&producer.topic, messages.len(), check_message);
        }
        for (name, receipt_location) in [
            ("Bare producer", ReceiptLocation::None),
            ("Bare producer with a group offset", ReceiptLocation::GroupOffset),
            ("Bare producer with a progress topic", ReceiptLocation::ProgressTopic),
        ] {
            measure_transaction_latency(context, receipt_location).add_to(measurements, name);
        }
    }
}

/// Each transaction contains all messages that became due during the previous one.
fn measure_transaction_latency(context: &Context, receipt_location: ReceiptLocation) -> LatencyPercentiles {
    let bare_producer = &BareProducer::new(&context.broker, &EVENT_HEADERS);
    let BareProducer { producer, topic, .. } = bare_producer;
    let progress_topic = generate_topic_name("Progress");
    context
        .broker
        .create_topic(&progress_topic, 1, &[("cleanup.policy", "compact")]);
    let consumer: BaseConsumer = context
        .broker
        .build_client_config()
        .set("group.id", topic)
        .create()
        .unwrap();
    let group_metadata = consumer.group_metadata().unwrap();
    drop(consumer);
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(topic, 0, Offset::Offset(1)).unwrap();
    let write_receipt = || match receipt_location {
        ReceiptLocation::None => {}
        ReceiptLocation::GroupOffset => {
            producer
                .send_offsets_to_transaction(&offsets, &group_metadata, WAIT_TIMEOUT)
                .unwrap();
        }
        ReceiptLocation::ProgressTopic => {
            producer
                .send(BaseRecord::to(&progress_topic).key("k").payload("receipt"))
                .unwrap();
        }
    };

    let write_count = context.get_latency_write_count();
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while let Ok(first_message) = receiver.recv() {
                let mut batch = vec![first_message];
                batch.extend(receiver.try_iter());
                bare_producer.send_transaction(&batch, write_receipt);
            }
        });
        let write_order = move |index: usize, json: &str| {
            sender
                .send(KeyedMessage {
                    key: format_order_id(index),
                    value: json.into(),
                })
                .unwrap();
        };
        measure_latency(context.open_reader(topic), write_count, || {
            write_at_fixed_rate(vec![write_order], write_count);
        })
    })
}
