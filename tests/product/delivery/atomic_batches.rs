//! The messages that a script makes from one atomic batch are in one Kafka transaction.

use docflume_tests::{ApiKey, Broker, Event, InjectedFault, Proxy};

use crate::test_database::{TestDatabase, extract_numbers};

/// The versions and the messages of such a batch exceed the limits of a read, and of a Kafka transaction.
const LARGE_BATCH_SIZE: u64 = 2500;
const FAILING_NUMBER: u64 = 2222;

fn get_transaction_id(event: &Event) -> String {
    event.parse_json()["TransactionId"].to_string()
}

#[test]
fn atomic_batch_is_committed_in_one_transaction_without_its_failed_version() {
    let proxy = Proxy::start(Broker::get_shared());
    let database = TestDatabase::with_broker_address(&proxy.get_address());
    Broker::get_shared().create_topic(&database.topic, 1, &[]);
    let script = format!(
        "if (this.N == {FAILING_NUMBER}) throw new Error('no');
        loadToTOPIC({{ N: this.N, TransactionId: getChange().TransactionId, Pad: '{}' }})",
        "x".repeat(3000)
    );
    let task_id = database.start_task(database.build_etl_task(&script).into_disabled());
    database.put_orders(0..LARGE_BATCH_SIZE);
    database.put_orders(LARGE_BATCH_SIZE..LARGE_BATCH_SIZE + 3);
    let expected_numbers: Vec<_> = (0..LARGE_BATCH_SIZE + 3)
        .filter(|&number| number != FAILING_NUMBER)
        .collect();
    let first_batch_count = LARGE_BATCH_SIZE as usize - 1;

    // Kafka commits the first transaction, and then receives nothing more.
    proxy.inject_fault(InjectedFault::DropResponse(ApiKey::EndTxn));
    database.set_task_enabled(task_id, true).unwrap();
    proxy.wait_for_fault();
    let first_events = Broker::get_shared().read_events(&database.topic);
    assert_eq!(extract_numbers(&first_events), expected_numbers[..first_batch_count]);

    proxy.clear_fault();
    let events = database.read_published_events(task_id);
    assert_eq!(extract_numbers(&events), expected_numbers);
    assert_eq!(database.wait_until_drained(task_id).parked, 1);
    let transaction_ids: Vec<_> = events.iter().map(get_transaction_id).collect();
    let batch_sizes: Vec<_> = transaction_ids.chunk_by(PartialEq::eq).map(<[_]>::len).collect();
    assert_eq!(batch_sizes, [first_batch_count, 3]);
}
