//! Status reporting and recovery during broker and network failures.

use std::time::Duration;

use docflume::{ConnectionFailure, ConnectionString, ErrorCode, Guarantee, Health, ScriptStatus, SinkScript, SinkTask};
use docflume_tests::{ApiKey, Broker, InjectedFault, Proxy, WAIT_TIMEOUT, wait_until};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{Offset, TopicPartitionList};

use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, extract_sorted_numbers};

#[test]
fn lost_commit_response_causes_no_duplicates() {
    let proxy = Proxy::start(Broker::get_shared());
    let database = TestDatabase::with_broker_address(&proxy.get_address());
    proxy.inject_fault(InjectedFault::DropResponse(ApiKey::EndTxn));
    database.put_orders(0..10);
    let task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
    proxy.wait_for_fault();
    database.put_orders(10..20);
    let status = database.wait_for_status(task_id, "a stall", |status| status.health >= Health::Stalled);
    assert_eq!(status.pending, 20);
    assert!(status.oldest_pending_seconds.unwrap() >= 5.0, "{status:?}");

    database.wait_for_failure(task_id, ErrorCode::KafkaUnreachable, "no reply to a commit");
    proxy.clear_fault();
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(task_id)),
        Vec::from_iter(0..20)
    );
}

/// Returns a producer whose open transaction has an offset of `topic` for the consumer group `group_id`.
fn begin_offset_transaction(broker: &Broker, group_id: &str, topic: &str) -> BaseProducer {
    let consumer: BaseConsumer = broker.build_client_config().set("group.id", group_id).create().unwrap();
    let producer: BaseProducer = broker
        .build_client_config()
        .set("transactional.id", topic)
        .create()
        .unwrap();
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(topic, 0, Offset::Offset(0)).unwrap();
    producer.init_transactions(WAIT_TIMEOUT).unwrap();
    producer.begin_transaction().unwrap();
    producer
        .send_offsets_to_transaction(&offsets, &consumer.group_metadata().unwrap(), WAIT_TIMEOUT)
        .unwrap();
    producer
}

/// Another producer's open transaction simulates a transaction whose markers the broker has lost.
#[test]
fn hanging_transaction_in_receipt_group_is_reported() {
    let broker = Broker::get_shared();
    let proxy = Proxy::start(broker);
    proxy.hide_api(ApiKey::DescribeTransactions);
    let database = TestDatabase::with_broker_address(&proxy.get_address());
    proxy.inject_fault(InjectedFault::DropRequest(ApiKey::EndTxn));
    database.put_orders(0..10);
    let saved_task = database.add_task(database.build_etl_task(COPY_NUMBER_SCRIPT)).unwrap();
    let task_id = saved_task.task_id;
    proxy.wait_for_fault();
    database.set_task_enabled(task_id, false).unwrap();

    let producer = begin_offset_transaction(broker, &saved_task.scripts[0].transactional_id, &database.topic);
    proxy.clear_fault();
    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_failure(task_id, ErrorCode::KafkaError, "kafka-transactions find-hanging");
    producer.abort_transaction(WAIT_TIMEOUT).unwrap();
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(task_id)),
        Vec::from_iter(0..10)
    );
}

fn wait_for_transactional_id_expiration(broker: &Broker, transactional_id: &str) {
    let arguments = ["--bootstrap-server", &broker.get_address(), "list"];
    wait_until("the idle transactional ID to expire", || {
        let listing = broker.run_tool("org.apache.kafka.tools.TransactionsCommand", &arguments);
        if listing.contains(transactional_id) {
            Err(listing)
        } else {
            Ok(())
        }
    });
}

/// The faults share one test because starting a broker is slow.
#[test]
fn task_recovers_from_each_broker_fault() {
    let mut broker = Broker::start(
        "auto.create.topics.enable=false
        transactional.id.expiration.ms=3000
        transaction.remove.expired.transaction.cleanup.interval.ms=500
        transaction.abort.timed.out.transaction.cleanup.interval.ms=500",
    );
    let proxy = Proxy::start(&broker);
    let build_connection_string = |timeout_millis: &str| {
        ConnectionString::kafka("main", proxy.get_address()).with_option("transaction.timeout.ms", timeout_millis)
    };
    // If a transaction times out while Kafka 4.4's only broker is starting, the broker skips its markers and it hangs.
    let database = TestDatabase::with_connection_string(build_connection_string("600000"));

    // The broker is down.
    broker.kill();
    let task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
    database.put_orders(0..10);
    let status = database.wait_for_failure(task_id, ErrorCode::KafkaUnreachable, "unreachable");
    assert_eq!(status.pending, 10);
    assert!(
        status.oldest_pending_seconds.is_some() && status.next_retry_at.is_some(),
        "{status:?}"
    );
    broker.restart();

    // The topic is missing.
    let expected_fragment = format!("the topic '{}' does not exist", database.topic);
    database.wait_for_failure(task_id, ErrorCode::KafkaTopicMissing, &expected_fragment);
    broker.create_topic(&database.topic, 2, &[]);
    database.wait_until_drained(task_id);

    // The broker restarts during a transaction.
    proxy.inject_fault(InjectedFault::DropRequest(ApiKey::EndTxn));
    database.put_orders(10..20);
    proxy.wait_for_fault();
    broker.restart();
    proxy.clear_fault();
    database.wait_until_drained(task_id);

    // The broker is suspended for longer than the transaction timeout.
    database.put_connection_string(build_connection_string("3000")).unwrap();
    database.wait_until_drained(task_id);
    proxy.inject_fault(InjectedFault::DropRequest(ApiKey::EndTxn));
    database.put_orders(20..30);
    proxy.wait_for_fault();
    broker.get_process().send_signal(libc::SIGSTOP);
    database.put_orders(30..40);
    std::thread::sleep(Duration::from_secs(5));
    broker.get_process().send_signal(libc::SIGCONT);
    proxy.clear_fault();
    let status = database.wait_until_drained(task_id);

    wait_for_transactional_id_expiration(&broker, &status.transactional_id);
    database.put_orders(40..50);
    let status = database.wait_until_drained(task_id);
    assert_eq!(status.parked, 0);
    assert_eq!(status.next_retry_at, None);
    assert_eq!(
        extract_sorted_numbers(&broker.read_events(&database.topic)),
        Vec::from_iter(0..50)
    );

    // The transactional ID expires between a commit and its confirmation.
    proxy.inject_fault(InjectedFault::DropResponse(ApiKey::EndTxn));
    database.put_orders([50]);
    proxy.wait_for_fault();
    database.set_task_enabled(task_id, false).unwrap();
    wait_for_transactional_id_expiration(&broker, &status.transactional_id);
    proxy.clear_fault();
    database.set_task_enabled(task_id, true).unwrap();
    let last_error = database.wait_until_drained(task_id).last_error.unwrap();
    assert!(last_error.message.contains("has expired"), "{last_error:?}");
    let mut events = broker.read_events(&database.topic);
    events.retain(|event| event.key == "orders/50");
    assert_eq!(events.len(), 2);
    assert_eq!(events[0].get_header("ce_id"), events[1].get_header("ce_id"));
}

#[test]
fn cluster_without_transactions_is_reported_and_supports_at_least_once() {
    let broker = Broker::start("transaction.state.log.replication.factor=3\ntransaction.state.log.min.isr=2");
    let database = TestDatabase::with_broker_address(&broker.get_address());
    let connection_test = database
        .test_connection(database.get_connection_string("main").unwrap())
        .unwrap();
    assert_eq!(
        connection_test.failure,
        Some(ConnectionFailure::NoTransactions),
        "{connection_test:?}"
    );
    let message = connection_test.error.unwrap();
    assert!(
        message.contains("transaction.state.log.replication.factor=1"),
        "{message}"
    );

    database.put_orders(0..10);
    let exactly_once_task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
    let task_id = database.start_task(
        database
            .build_etl_task(COPY_NUMBER_SCRIPT)
            .with_guarantee(Guarantee::AtLeastOnce),
    );
    database.wait_for_failure(exactly_once_task_id, ErrorCode::KafkaError, "cannot start transactions");
    assert_eq!(database.wait_until_drained(task_id).guarantee, Guarantee::AtLeastOnce);
    assert_eq!(
        extract_sorted_numbers(&broker.read_events(&database.topic)),
        Vec::from_iter(0..10)
    );
}

/// Returns the time from the last error to the next retry, rounded down to a multiple of 100 ms.
fn get_backoff_millis(status: &ScriptStatus) -> i64 {
    let backoff = status.next_retry_at.unwrap() - status.last_error.as_ref().unwrap().at;
    backoff.num_milliseconds() / 100 * 100
}

/// A missing topic fails a sink immediately, so the interval between its attempts is only the backoff.
#[test]
fn backoff_doubles_up_to_eight_seconds_and_resets_after_success() {
    let database = TestDatabase::new();
    let broker = Broker::get_shared();
    let task_id =
        database.start_task(SinkTask::new("main").script(SinkScript::on([&database.topic], "put(null, this)")));
    let wait_for_errors = |error_count: u64| {
        database.wait_for_status(task_id, "a delivery error", |status| {
            status.delivery_errors >= error_count
        })
    };
    for (error_count, expected_backoff_millis) in [(7, 6400), (8, 8000)] {
        let status = wait_for_errors(error_count);
        assert_eq!(status.delivery_errors, error_count);
        assert_eq!(get_backoff_millis(&status), expected_backoff_millis);
        assert_eq!(status.last_error.unwrap().code, ErrorCode::KafkaTopicMissing);
    }

    broker.create_topic(&database.topic, 1, &[]);
    database.wait_until_drained(task_id);
    broker.delete_topic(&database.topic);
    let status = wait_for_errors(9);
    let doubling_count = status.delivery_errors - 9;
    assert_eq!(get_backoff_millis(&status), 100 << doubling_count);
}
