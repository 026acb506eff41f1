//! Tasks that delete documents after publishing them.

use docflume::Queue;
use docflume_tests::{ApiKey, Broker, InjectedFault, Proxy, generate_topic_name};

use crate::test_database::{
    COPY_NUMBER_SCRIPT, TestDatabase, build_etl_task, build_numbered_order, extract_sorted_numbers,
};

fn list_document_ids(database: &TestDatabase) -> Vec<String> {
    let snapshot = database.take_snapshot().unwrap();
    snapshot
        .scan_prefix("", None)
        .unwrap()
        .map(|document| document.unwrap().id)
        .collect()
}

#[test]
fn update_that_races_with_delete_after_push_is_published() {
    let proxy = Proxy::start(Broker::get_shared());
    let database = TestDatabase::with_broker_address(&proxy.get_address());
    proxy.inject_fault(InjectedFault::DropResponse(ApiKey::EndTxn));
    database.put_orders([1]);
    let task_id = database.start_task(database.build_outbox_task(COPY_NUMBER_SCRIPT));
    proxy.wait_for_fault();
    database.put("orders/1", &build_numbered_order(2)).unwrap();
    proxy.clear_fault();
    assert_eq!(extract_sorted_numbers(&database.read_published_events(task_id)), [1, 2]);
    assert_eq!(list_document_ids(&database), Vec::<String>::new());
}

#[test]
fn document_is_deleted_only_after_every_script_has_processed_it() {
    let database = TestDatabase::new();
    let other_topic = generate_topic_name("Other");
    let other_script = "if (this.N == 2) throw new Error('no');
        if (wasDeleted()) tombstoneToTOPIC();
        loadToTOPIC({ N: this.N })";
    let other_task_id = database.start_task(build_etl_task(&other_topic, other_script).into_disabled());
    database.put_orders(1..=3);
    let outbox_task_id = database.start_task(database.build_outbox_task("if (this.N < 3) loadToTOPIC({ N: this.N })"));
    database.wait_until_drained(outbox_task_id);
    assert_eq!(list_document_ids(&database).len(), 3);

    database.set_task_enabled(other_task_id, true).unwrap();
    database.wait_until_drained(other_task_id);
    // Order 2 is a dead letter of the other task, and order 3 sent no message to the outbox topic.
    assert_eq!(list_document_ids(&database), ["orders/2", "orders/3"]);
    assert_eq!(
        extract_sorted_numbers(&Broker::get_shared().read_events(&other_topic)),
        [1, 3]
    );
}

#[test]
fn topic_pattern_deletes_documents_sent_to_computed_topics() {
    let database = TestDatabase::new();
    let topic = &database.topic;
    let script = "loadTo('TOPIC' + ['.Eu', '.us', '.audit', 'Other'][this.N], { N: this.N })";
    let mut task = database
        .build_etl_task(script)
        .delete_after_push(format!("{}.*", topic.to_lowercase()));
    task.queues.push(Queue {
        name: format!("{topic}.Audit"),
        delete_processed_documents: false,
    });
    let task_id = database.start_task(task);
    database.put_orders(0..4);
    database.wait_until_drained(task_id);
    assert_eq!(list_document_ids(&database), ["orders/2", "orders/3"]);
    for (number, suffix) in (0..).zip([".Eu", ".us", ".Audit", "Other"]) {
        let events = Broker::get_shared().read_events(&format!("{topic}{suffix}"));
        assert_eq!(extract_sorted_numbers(&events), [number], "{suffix}");
    }
}

#[test]
fn database_file_size_is_bounded() {
    const BATCH_SIZE: u64 = 1000;
    let database = TestDatabase::new();
    let task_id = database.start_task(database.build_outbox_task(COPY_NUMBER_SCRIPT));
    let mut file_sizes = Vec::new();
    for batch_index in 0..60 {
        database.put_orders(batch_index * BATCH_SIZE..(batch_index + 1) * BATCH_SIZE);
        database.wait_until_drained(task_id);
        file_sizes.push(database.get_file_bytes().unwrap());
    }
    let (early_sizes, later_sizes) = file_sizes.split_at(10);
    let max_early_bytes = early_sizes.iter().max().unwrap();
    assert!(
        later_sizes.iter().all(|&file_bytes| file_bytes <= 2 * max_early_bytes),
        "{file_sizes:?}"
    );
    assert_eq!(database.wait_until_drained(task_id).messages_published, 60 * BATCH_SIZE);
    assert_eq!(list_document_ids(&database).len(), 0);
}
