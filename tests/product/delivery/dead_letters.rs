//! Documents that a script or Kafka rejects, and retrying or discarding their dead letters.

use docflume::{Changes, ConnectionString, Error, Health, ParkedDocument, ParkedSelection};
use docflume_tests::{ApiKey, Broker, InjectedFault, Proxy};

use crate::test_database::{TestDatabase, build_numbered_order, extract_numbers, extract_sorted_numbers};

fn list_all_dead_letters(database: &TestDatabase, task_id: u64) -> Vec<ParkedDocument> {
    database.list_dead_letters(task_id, None, 0, 1000).unwrap()
}

#[test]
fn script_exception_dead_letters_document_and_discards_its_messages() {
    let mut database = TestDatabase::new();
    database.put_orders(1..=6);
    let script = "loadToTOPIC({ N: this.N });\nif (this.N % 2 == 0 && !load('fixed')) throw new Error('even');";
    let task_id = database.start_etl_task(script);
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(task_id)),
        [1, 3, 5]
    );
    database.reopen();
    assert_eq!(database.wait_until_drained(task_id).health, Health::Impaired);
    let dead_letter = list_all_dead_letters(&database, task_id).remove(0);
    assert_eq!(dead_letter.document_id, "orders/2");
    assert_eq!(dead_letter.error, "Error: even (line 2, column 46)");

    database.put("orders/2", &build_numbered_order(7)).unwrap();
    database.wait_until_drained(task_id);
    assert_eq!(
        database
            .discard_dead_letters(task_id, &ParkedSelection::for_documents(["ORDERS/4"]))
            .unwrap(),
        1
    );
    assert_eq!(
        database
            .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
            .unwrap()
            .count,
        1
    );
    assert_eq!(database.wait_until_drained(task_id).parked, 2);

    database.put("fixed", "{}").unwrap();
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
        .unwrap();
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(task_id)),
        [1, 3, 5, 6, 7]
    );
    let overtaken_selection = ParkedSelection::for_documents(["orders/2"]);
    assert_eq!(database.discard_dead_letters(task_id, &overtaken_selection).unwrap(), 1);
    assert_eq!(database.wait_until_drained(task_id).health, Health::Healthy);
    assert!(database.get("orders/4").unwrap().is_some());
}

#[test]
fn dead_lettered_version_outlives_its_successors_and_is_retried_with_its_content() {
    let mut database = TestDatabase::new();
    let script = "if (this.N == 2 && !load('fixed')) throw new Error('no');
        loadToTOPIC({ N: this.N, Previous: getPrevious()?.N ?? null })";
    let task_id = database.start_etl_task(script);
    for number in 1..=3 {
        database.put("orders/1", &build_numbered_order(number)).unwrap();
    }
    database.delete("orders/1").unwrap();
    database.wait_until_drained(task_id);
    database.reopen();
    let [dead_letter] = &list_all_dead_letters(&database, task_id)[..] else {
        panic!("expected one dead letter")
    };
    assert!(dead_letter.superseded, "{dead_letter:?}");

    database.put("fixed", "{}").unwrap();
    let selection = ParkedSelection::for_documents(["orders/1"]);
    assert_eq!(database.retry_dead_letters(task_id, &selection).unwrap().count, 1);
    let events = database.read_published_events(task_id);
    assert_eq!(extract_numbers(&events), [1, 3, 2]);
    assert_eq!(events[2].parse_json()["Previous"], 1);
    assert_eq!(database.wait_until_drained(task_id).parked, 0);
}

#[test]
fn new_version_removes_dead_letter_of_latest_state_task() {
    let database = TestDatabase::new();
    let task = database.build_etl_task("if (this.N == 1) throw new Error('no'); loadToTOPIC({ N: this.N })");
    let task_id = database.start_task(task.with_changes(Changes::LatestState));
    database.put_orders([1]);
    assert_eq!(database.wait_until_drained(task_id).parked, 1);
    database.put("orders/1", &build_numbered_order(2)).unwrap();
    assert_eq!(extract_numbers(&database.read_published_events(task_id)), [2]);
    assert_eq!(database.wait_until_drained(task_id).parked, 0);
}

#[test]
fn only_oversized_messages_are_dead_lettered_for_any_topic_limit() {
    let broker = Broker::get_shared();
    for (max_message_bytes, codec) in [(3000, "none"), (1_048_588, "none"), (3000, "lz4")] {
        let connection_string = ConnectionString::kafka("main", broker.get_address());
        let database = TestDatabase::with_connection_string(connection_string.with_option("compression.type", codec));
        broker.create_topic(
            &database.topic,
            2,
            &[("max.message.bytes", &max_message_bytes.to_string())],
        );
        let mut random = fastrand::Rng::with_seed(1);
        let mut expected_numbers = Vec::new();
        for number in 0..200 {
            let padding_bytes = match number % 50 {
                7 => max_message_bytes * 2,
                8 => max_message_bytes * 8 / 10,
                _ => 1000,
            };
            let padding: String = (0..padding_bytes).map(|_| random.alphanumeric()).collect();
            let json = build_numbered_order(number).replacen('{', &format!(r#"{{"Pad":"{padding}","#), 1);
            database.put(&format!("orders/{number}"), &json).unwrap();
            if padding_bytes < max_message_bytes {
                expected_numbers.extend([number, number]);
            }
        }

        let task_id = database.start_etl_task("loadToTOPIC({ N: this.N }); loadToTOPIC(this)");
        let numbers = extract_sorted_numbers(&database.read_published_events(task_id));
        assert_eq!(
            numbers, expected_numbers,
            "max.message.bytes={max_message_bytes}, compression.type={codec}"
        );
        let dead_letter = list_all_dead_letters(&database, task_id).remove(0);
        assert_eq!(dead_letter.document_id, "orders/7");
        for expected_fragment in ["orders/7", &database.topic, "bytes"] {
            assert!(dead_letter.error.contains(expected_fragment), "{dead_letter:?}");
        }
    }
}

#[test]
fn invalid_topic_name_dead_letters_only_its_document() {
    let database = TestDatabase::new();
    // Kafka refuses to create `TOPIC_a` while `TOPIC.a` exists, because their metric names would collide.
    Broker::get_shared().create_topic(&format!("{}.a", database.topic), 1, &[]);
    database.put_orders(0..4);
    let script = "loadTo(['TOPIC', 'a b', '__consumer_offsets', 'TOPIC_a'][this.N], { N: this.N })";
    let task_id = database.start_etl_task(script);
    assert_eq!(extract_sorted_numbers(&database.read_published_events(task_id)), [0]);
    let dead_letters = list_all_dead_letters(&database, task_id);
    assert_eq!(dead_letters.len(), 3, "{dead_letters:?}");
    for (dead_letter, expected_fragment) in dead_letters.iter().zip(["a b", "__consumer_offsets", "_a"]) {
        assert!(dead_letter.error.contains(expected_fragment), "{dead_letter:?}");
    }
}

#[test]
fn message_larger_than_log_segment_is_dead_lettered() {
    let database = TestDatabase::new();
    let topic_settings = [("max.message.bytes", "9000000"), ("segment.bytes", "1048576")];
    Broker::get_shared().create_topic(&database.topic, 1, &topic_settings);
    database.put_orders(0..500);
    let task_id = database.start_etl_task("loadToTOPIC({ N: this.N, Pad: this.N == 9 ? 'x'.repeat(2e6) : '' })");
    let expected_numbers: Vec<_> = (0..500).filter(|&number| number != 9).collect();
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(task_id)),
        expected_numbers
    );
    let dead_letter = list_all_dead_letters(&database, task_id).remove(0);
    assert!(dead_letter.error.contains("too large"), "{dead_letter:?}");
}

#[test]
fn discard_cancels_queued_retry_but_conflicts_with_staged_retry() {
    let proxy = Proxy::start(Broker::get_shared());
    let database = TestDatabase::with_broker_address(&proxy.get_address());
    let script = "if (!load('fixed')) throw new Error('no'); loadToTOPIC({ N: this.N })";
    database.put_orders(1..=2);
    let task_id = database.start_task(database.build_outbox_task(script));
    database.wait_until_drained(task_id);
    database.put("fixed", "{}").unwrap();

    let staged_selection = ParkedSelection::for_documents(["orders/1"]);
    let queued_selection = ParkedSelection::for_documents(["orders/2"]);
    proxy.inject_fault(InjectedFault::DropResponse(ApiKey::EndTxn));
    database.retry_dead_letters(task_id, &staged_selection).unwrap();
    proxy.wait_for_fault();
    database.retry_dead_letters(task_id, &queued_selection).unwrap();
    assert_eq!(database.discard_dead_letters(task_id, &queued_selection).unwrap(), 1);
    assert!(matches!(
        database.discard_dead_letters(task_id, &staged_selection),
        Err(Error::Conflict(_))
    ));

    proxy.clear_fault();
    assert_eq!(extract_sorted_numbers(&database.read_published_events(task_id)), [1]);
    assert!(database.get("orders/1").unwrap().is_none());
    assert!(database.get("orders/2").unwrap().is_some());
}

#[test]
fn discard_excludes_dead_letters_created_after_the_count() {
    let database = TestDatabase::new();
    let task_id = database.start_etl_task("throw new Error('no'); loadToTOPIC({})");
    database.put_orders(1..=2);
    database.wait_until_drained(task_id);
    let mut selection = ParkedSelection::for_all_documents();
    let count_result = database.count_dead_letters(task_id, &selection).unwrap();
    assert_eq!(count_result.count, 2);
    database.put_orders([3]);
    database.wait_until_drained(task_id);

    selection.parked_until = Some(count_result.parked_until);
    assert_eq!(database.discard_dead_letters(task_id, &selection).unwrap(), 2);
    assert_eq!(list_all_dead_letters(&database, task_id)[0].document_id, "orders/3");
}
