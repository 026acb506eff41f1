//! The broker that the benchmarks publish to.

use docflume_tests::{Broker, WAIT_TIMEOUT, wait_until};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::bare_producer::{BareProducer, EVENT_HEADERS, KeyedMessage};
use crate::orders::Orders;

const MAX_WARM_UP_ORDER_COUNT: usize = 500_000;
const WARM_UP_ROUND_COUNT: usize = 3;

/// Starts a broker, and publishes to it until the JVM has compiled its hot paths. The warm-up is shorter if the
/// benchmark has a small `record_count`.
pub fn start_warmed_up_broker(record_count: usize) -> Broker {
    // The benchmarks delete each topic after verifying it, and the broker must free its pages immediately: in a virtual
    // machine, the first use of a page can cost more than all of the broker's other work.
    let broker = Broker::start_with("log.segment.delete.delay.ms=0", &["-Xmx1g"], &[]);
    wait_for_group_coordinator(&broker);
    let messages: Vec<_> = Orders::generate(MAX_WARM_UP_ORDER_COUNT.min(record_count))
        .iter()
        .map(|(key, json)| KeyedMessage {
            key,
            value: json.clone(),
        })
        .collect();
    for _ in 0..WARM_UP_ROUND_COUNT {
        let producer = BareProducer::new(&broker, &EVENT_HEADERS);
        producer.measure_backfill(&messages);
        broker.delete_topic(&producer.topic);
    }
    broker
}

/// The first lookup of a group's coordinator makes the broker create its offsets topic. If the lookup is that of
/// `send_offsets_to_transaction`, librdkafka can exhaust its retries meanwhile, and then blocks indefinitely.
fn wait_for_group_coordinator(broker: &Broker) {
    let consumer: BaseConsumer = broker
        .build_client_config()
        .set("group.id", "warm-up")
        .create()
        .unwrap();
    wait_until("the group coordinator", || {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition("warm-up", 0);
        consumer.committed_offsets(partitions, WAIT_TIMEOUT)
    });
}
