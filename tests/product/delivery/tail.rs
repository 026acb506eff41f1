//! Tailing the newest records of topics.

use std::ops::Range;
use std::time::Duration;

use docflume::{Tail, TailRequest};
use docflume_tests::{Broker, OutgoingMessage, WAIT_TIMEOUT, generate_topic_name, wait_until};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::test_database::TestDatabase;

const POLL_TIMEOUT: Duration = Duration::from_millis(100);

fn open_tail(database: &TestDatabase, topics: &[&str], history_count: u32) -> Box<dyn Tail> {
    let request = TailRequest {
        connection_string_name: "main".into(),
        topics: topics.iter().map(ToString::to_string).collect(),
        last: history_count,
    };
    database.tail(&request).unwrap()
}

fn read_numbers(tail: &mut dyn Tail, event_count: usize) -> Vec<i64> {
    let mut numbers = Vec::new();
    for _ in 0..event_count {
        let event = wait_until("an event", || tail.poll_event(POLL_TIMEOUT).unwrap().ok_or("no event"));
        numbers.push(event.value.unwrap().parse().unwrap());
    }
    numbers
}

#[test]
fn tail_starts_with_newest_records_of_all_partitions_in_timestamp_order() {
    const PARTITION_COUNT: i32 = 6;
    let database = TestDatabase::new();
    let broker = Broker::get_shared();
    let other_topic = generate_topic_name("Other");
    let topics = [database.topic.as_str(), &other_topic];
    let first_timestamp_millis = chrono::Utc::now().timestamp_millis() - 10_000;
    let mut random = fastrand::Rng::with_seed(1);
    for (first_number, topic) in (0..).zip(topics) {
        broker.create_topic(topic, PARTITION_COUNT, &[]);
        let build_message = |number: i64| OutgoingMessage {
            // The minimum of two random numbers makes the partitions differ in size.
            partition: Some(random.i32(0..PARTITION_COUNT).min(random.i32(0..PARTITION_COUNT))),
            timestamp_millis: Some(first_timestamp_millis + number),
            ..OutgoingMessage::from_value(number.to_string())
        };
        broker.send_messages(topic, (first_number..1200).step_by(topics.len()).map(build_message));
    }
    assert_eq!(
        read_numbers(&mut *open_tail(&database, &topics, u32::MAX), 1200),
        Vec::from_iter(0..1200)
    );

    let mut tail = open_tail(&database, &topics, 200);
    let mut tail_without_history = open_tail(&database, &topics, 0);
    assert_eq!(read_numbers(&mut *tail, 200), Vec::from_iter(1000..1200));
    broker.send_messages(&database.topic, [OutgoingMessage::from_value("1200")]);
    assert_eq!(read_numbers(&mut *tail, 1), [1200]);
    assert_eq!(read_numbers(&mut *tail_without_history, 1), [1200]);
}

#[test]
fn tail_does_not_count_transaction_markers_or_aborted_records() {
    let database = TestDatabase::new();
    let broker = Broker::get_shared();
    let topic = &database.topic;
    broker.create_topic(topic, 1, &[]);
    let producer: BaseProducer = broker
        .build_client_config()
        .set("transactional.id", topic)
        .create()
        .unwrap();
    producer.init_transactions(WAIT_TIMEOUT).unwrap();
    let send_in_new_transaction = |numbers: Range<u32>| {
        producer.begin_transaction().unwrap();
        for number in numbers {
            producer
                .send(BaseRecord::<(), _>::to(topic).payload(&number.to_string()))
                .unwrap();
        }
        producer.flush(WAIT_TIMEOUT).unwrap();
    };
    send_in_new_transaction(0..3);
    producer.commit_transaction(WAIT_TIMEOUT).unwrap();
    send_in_new_transaction(3..4);
    producer.commit_transaction(WAIT_TIMEOUT).unwrap();
    send_in_new_transaction(4..50);
    producer.abort_transaction(WAIT_TIMEOUT).unwrap();

    assert_eq!(broker.read_events(topic).len(), 4);
    assert_eq!(read_numbers(&mut *open_tail(&database, &[topic], 3), 3), [1, 2, 3]);
}
