//! A dead letter blocks later documents that have the same Kafka key.

use docflume::{Changes, EtlTask, ParkedSelection};
use docflume_tests::Broker;

use crate::test_database::{TestDatabase, build_numbered_order, extract_numbers};

const SCRIPT: &str = "if (this.Bad && !load('fixed')) throw new Error('bad');
    loadToTOPIC({ N: this.N, Pad: this.Pad }, { PartitionKey: this.Key });";
const BAD_MEMBER: &str = r#""Bad":true,"#;

/// `extra_members` is empty, or JSON members with a trailing comma.
fn put_keyed_order(database: &TestDatabase, number: u64, key: &str, extra_members: &str) {
    let json = build_numbered_order(number).replacen('{', &format!(r#"{{"Key":"{key}",{extra_members}"#), 1);
    database.put(&format!("orders/{number}"), &json).unwrap();
}

/// Orders 1 to 3 have the key `a`, and order 4 has the key `b`. Order 2 also has `bad_members`.
fn create_database(bad_members: &str) -> TestDatabase {
    let database = TestDatabase::new();
    Broker::get_shared().create_topic(&database.topic, 1, &[("max.message.bytes", "3000")]);
    put_keyed_order(&database, 1, "a", "");
    put_keyed_order(&database, 2, "a", bad_members);
    put_keyed_order(&database, 3, "a", "");
    put_keyed_order(&database, 4, "b", "");
    database
}

/// Waits until the task is drained and has `dead_letter_count` dead letters. Returns the numbers in topic order.
#[track_caller]
fn wait_for_published_numbers(database: &TestDatabase, task_id: u64, dead_letter_count: u64) -> Vec<u64> {
    database.wait_for_status(task_id, "an empty backlog", |status| {
        status.pending == 0 && status.parked == dead_letter_count
    });
    extract_numbers(&Broker::get_shared().read_events(&database.topic))
}

/// Blocks orders 3 and 5 behind the dead letter of order 2, and calls `resolve_dead_letter` with the task's ID. Returns
/// the numbers in topic order once `remaining_count` dead letters are left.
fn publish_after_resolution(
    changes: Changes,
    remaining_count: u64,
    resolve_dead_letter: impl FnOnce(&TestDatabase, u64),
) -> Vec<u64> {
    let mut database = create_database(BAD_MEMBER);
    let task_id = database.start_task(database.build_outbox_task(SCRIPT).with_changes(changes));
    assert_eq!(wait_for_published_numbers(&database, task_id, 2), [1, 4]);
    let reason = database.list_dead_letters(task_id, None, 1, 1).unwrap().remove(0).error;
    assert!(reason.contains("behind the parked document 'orders/2'"), "{reason}");

    database.reopen();
    put_keyed_order(&database, 5, "a", "");
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_documents(["orders/3"]))
        .unwrap();
    assert_eq!(wait_for_published_numbers(&database, task_id, 3), [1, 4]);

    resolve_dead_letter(&database, task_id);
    let numbers = wait_for_published_numbers(&database, task_id, remaining_count);
    assert_eq!(database.get("orders/3").unwrap(), None);
    numbers
}

#[test]
fn retrying_dead_letter_unblocks_its_key() {
    let numbers = publish_after_resolution(Changes::EveryVersion, 0, |database, task_id| {
        database.put("fixed", "{}").unwrap();
        database
            .retry_dead_letters(task_id, &ParkedSelection::for_documents(["orders/2"]))
            .unwrap();
    });
    assert_eq!(numbers, [1, 4, 2, 3, 5]);
}

#[test]
fn overwriting_dead_lettered_document_unblocks_its_key() {
    for (changes, remaining_count) in [(Changes::EveryVersion, 1), (Changes::LatestState, 0)] {
        let numbers = publish_after_resolution(changes, remaining_count, |database, _| {
            put_keyed_order(database, 2, "a", "")
        });
        assert_eq!(numbers, [1, 4, 2, 3, 5], "{changes:?}");
    }
}

#[test]
fn discarding_dead_letter_unblocks_its_key() {
    let numbers = publish_after_resolution(Changes::EveryVersion, 0, |database, task_id| {
        database
            .discard_dead_letters(task_id, &ParkedSelection::for_documents(["orders/2"]))
            .unwrap();
    });
    assert_eq!(numbers, [1, 4, 3, 5]);
}

#[test]
fn deleting_dead_lettered_document_unblocks_its_key() {
    for (changes, remaining_count) in [(Changes::EveryVersion, 1), (Changes::LatestState, 0)] {
        let numbers = publish_after_resolution(changes, remaining_count, |database, _| {
            database.delete("orders/2").unwrap();
        });
        assert_eq!(numbers, [1, 4, 3, 5], "{changes:?}");
    }
}

#[test]
fn message_rejected_by_kafka_blocks_its_key() {
    let padding: String = std::iter::repeat_with(fastrand::alphanumeric).take(9000).collect();
    let database = create_database(&format!(r#""Pad":"{padding}","#));
    let task_id = database.start_task(database.build_outbox_task(SCRIPT));
    assert_eq!(wait_for_published_numbers(&database, task_id, 2), [1, 4]);
    put_keyed_order(&database, 2, "a", "");
    assert_eq!(wait_for_published_numbers(&database, task_id, 1), [1, 4, 2, 3]);
}

#[test]
fn key_of_failed_version_is_evaluated_with_its_previous_version() {
    let database = TestDatabase::new();
    Broker::get_shared().create_topic(&database.topic, 1, &[]);
    let script = "if (this.Bad) throw new Error('bad');
        loadToTOPIC({ N: this.N }, { PartitionKey: getPrevious()?.Key ?? this.Key });";
    let task_id = database.start_task(EtlTask {
        keep_key_order: Some(true),
        ..database.build_etl_task(script)
    });
    put_keyed_order(&database, 1, "a", "");
    put_keyed_order(&database, 1, "b", BAD_MEMBER);
    put_keyed_order(&database, 2, "a", "");
    put_keyed_order(&database, 3, "b", "");
    assert_eq!(wait_for_published_numbers(&database, task_id, 2), [1, 3]);
}

#[test]
fn unknown_key_blocks_all_keys_until_key_order_is_disabled() {
    let script = "var event = JSON.parse(this.Bad ? 'x' : JSON.stringify(this));
        event.Key += '';
        loadToTOPIC({ N: event.N }, { PartitionKey: event.Key });";
    let database = create_database(BAD_MEMBER);
    let task_id = database.start_task(database.build_outbox_task(script));
    assert_eq!(wait_for_published_numbers(&database, task_id, 3), [1]);

    let unordered_task = EtlTask {
        keep_key_order: Some(false),
        ..database.build_outbox_task(script)
    };
    database.update_task(task_id, unordered_task, &[]).unwrap();
    assert_eq!(wait_for_published_numbers(&database, task_id, 1), [1, 3, 4]);
}

#[test]
fn task_without_deletes_blocks_keys_only_if_key_order_is_enabled() {
    for (keep_key_order, dead_letter_count, expected) in [(None, 1, vec![1, 3, 4]), (Some(true), 2, vec![1, 4])] {
        let database = create_database(BAD_MEMBER);
        let task_id = database.start_task(EtlTask {
            keep_key_order,
            ..database.build_etl_task(SCRIPT)
        });
        assert_eq!(
            wait_for_published_numbers(&database, task_id, dead_letter_count),
            expected
        );
    }
}

#[test]
fn random_failures_and_retries_preserve_key_order() {
    const DOCUMENT_COUNT: u64 = 600;
    const BATCH_SIZE: u64 = 20;
    const KEY_COUNT: u64 = 5;
    let mut random = fastrand::Rng::with_seed(5);
    let database = TestDatabase::new();
    Broker::get_shared().create_topic(&database.topic, 1, &[]);
    let script = format!(
        "if (this.N > load('limit').N && this.N % 7 == 0) throw new Error('bad');
        loadToTOPIC({{ N: this.N }}, {{ PartitionKey: 'k' + this.N % {KEY_COUNT} }});"
    );
    let put_limit = |limit: u64| database.put("limit", &format!(r#"{{"N":{limit}}}"#)).unwrap();
    put_limit(0);
    let task_id = database.start_task(database.build_outbox_task(&script));
    for start_number in (0..DOCUMENT_COUNT).step_by(BATCH_SIZE as usize) {
        let end_number = start_number + BATCH_SIZE;
        database.put_orders(start_number..end_number);
        put_limit(random.u64(..end_number));
        let ids: Vec<_> = (0..10)
            .map(|_| format!("orders/{}", random.u64(..end_number)))
            .collect();
        let selection = if random.bool() {
            ParkedSelection::for_documents(ids)
        } else {
            ParkedSelection::for_all_documents()
        };
        database.retry_dead_letters(task_id, &selection).unwrap();
        database.wait_until_drained(task_id);
    }
    put_limit(DOCUMENT_COUNT);
    database.wait_until_drained(task_id);
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
        .unwrap();

    // The sort is stable, so it groups the numbers by key without changing their order within a key.
    let mut actual = wait_for_published_numbers(&database, task_id, 0);
    let mut expected = Vec::from_iter(0..DOCUMENT_COUNT);
    actual.sort_by_key(|number| number % KEY_COUNT);
    expected.sort_by_key(|number| number % KEY_COUNT);
    assert_eq!(actual, expected);
}
