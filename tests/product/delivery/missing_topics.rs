//! Documents that name a topic which does not exist and cannot be created.

use docflume::{ErrorCode, FilesTask, Health, ParkedSelection};
use docflume_tests::{Broker, generate_topic_name};

use crate::test_database::{TestDatabase, build_numbered_order, extract_numbers, extract_sorted_numbers};

#[test]
fn missing_topic_dead_letters_only_its_documents_until_it_is_created() {
    let broker = Broker::get_shared_without_auto_creation();
    let mut database = TestDatabase::with_broker_address(&broker.get_address());
    let first_topic = format!("{}First", database.topic);
    let second_topic = format!("{}Second", database.topic);
    broker.create_topic(&database.topic, 1, &[]);
    database.put_orders(0..9);
    let task_id = database.start_etl_task("loadTo('TOPIC' + ['', 'First', 'Second'][this.N % 3], { N: this.N })");
    database.wait_until_drained(task_id);
    let status = database.wait_for_status(task_id, "an error that names the second topic", |status| {
        status
            .last_error
            .as_ref()
            .is_some_and(|error| error.message.contains(&second_topic))
    });
    assert_eq!(status.health, Health::Impaired);
    assert_eq!(status.parked, 6);
    assert_eq!(extract_sorted_numbers(&broker.read_events(&database.topic)), [0, 3, 6]);

    let dead_letter = database.list_dead_letters(task_id, None, 0, 9).unwrap().remove(0);
    assert_eq!(dead_letter.document_id, "orders/1");
    assert!(
        dead_letter
            .error
            .contains(&format!("the topic '{first_topic}' does not exist")),
        "{dead_letter:?}"
    );
    let last_error = status.last_error.unwrap();
    assert_eq!(last_error.code, ErrorCode::KafkaTopicMissing);
    assert!(last_error.message.contains("'orders/2'"), "{last_error:?}");

    let task_test = database.test_task(task_id).unwrap();
    assert!(!task_test.success, "{task_test:?}");
    assert!(task_test.problems[0].contains("'orders/1'"), "{task_test:?}");
    assert_eq!(task_test.problems[1], last_error.message);

    database
        .discard_dead_letters(task_id, &ParkedSelection::for_documents(["orders/4"]))
        .unwrap();
    broker.create_topic(&first_topic, 1, &[]);
    assert_eq!(extract_sorted_numbers(&broker.wait_for_events(&first_topic, 2)), [1, 7]);

    database.reopen();
    assert_eq!(database.wait_until_drained(task_id).parked, 3);
    broker.create_topic(&second_topic, 1, &[]);
    database.wait_for_status(task_id, "the retries to succeed", |status| {
        status.health == Health::Healthy && status.pending == 0
    });
    assert_eq!(extract_sorted_numbers(&broker.read_events(&second_topic)), [2, 5, 8]);
    assert_eq!(extract_sorted_numbers(&broker.read_events(&database.topic)), [0, 3, 6]);
}

#[test]
fn file_line_for_missing_topic_is_dead_lettered_until_topic_is_created() {
    let broker = Broker::get_shared_without_auto_creation();
    let database = TestDatabase::with_broker_address(&broker.get_address());
    let existing_topic = &database.topic;
    let missing_topic = generate_topic_name("Missing");
    broker.create_topic(existing_topic, 1, &[]);
    std::fs::write(database.get_files_directory().join("lines.txt"), "1\n2\n3\n").unwrap();
    let script = format!(
        "if (this.Text == '2') loadTo{missing_topic}({{ N: 2 }}); else loadTo{existing_topic}({{ N: +this.Text }});"
    );
    let task_id = database.start_task(FilesTask {
        directory: database.get_files_directory().display().to_string(),
        script: Some(script),
        ..FilesTask::new("main")
    });
    database.wait_for_status(task_id, "a dead letter", |status| status.parked == 1);
    assert_eq!(
        extract_sorted_numbers(&broker.wait_for_events(existing_topic, 2)),
        [1, 3]
    );

    broker.create_topic(&missing_topic, 1, &[]);
    assert_eq!(extract_sorted_numbers(&broker.wait_for_events(&missing_topic, 1)), [2]);
    database.wait_for_status(task_id, "no dead letters", |status| status.parked == 0);
}

#[test]
fn documents_that_waited_for_a_topic_precede_later_documents() {
    let broker = Broker::get_shared_without_auto_creation();
    let database = TestDatabase::with_broker_address(&broker.get_address());
    database.put_orders([1]);
    let script = "loadTo('TOPIC' + (this.Suffix ?? ''), { N: this.N }, { PartitionKey: 'key' })";
    let task_id = database.start_etl_task(script);
    database.wait_for_status(task_id, "a dead letter", |status| status.parked == 1);
    broker.create_topic(&database.topic, 1, &[]);
    database.put_orders([2]);
    assert_eq!(extract_numbers(&broker.wait_for_events(&database.topic, 2)), [1, 2]);
}

#[test]
fn all_versions_arrive_if_the_first_one_waits_for_another_topic() {
    let broker = Broker::get_shared_without_auto_creation();
    let database = TestDatabase::with_broker_address(&broker.get_address());
    let missing_topic = format!("{}First", database.topic);
    broker.create_topic(&database.topic, 1, &[]);
    let script = "loadToTOPIC({ N: this.N }); if (this.N == 1) loadTo('TOPIC' + 'First', { N: this.N })";
    let task_id = database.start_etl_task(script);
    for number in 1..=3 {
        database.put("orders/1", &build_numbered_order(number)).unwrap();
    }
    database.put_orders([4]);
    assert_eq!(database.wait_until_drained(task_id).parked, 3);

    broker.create_topic(&missing_topic, 1, &[]);
    assert_eq!(
        extract_numbers(&broker.wait_for_events(&database.topic, 4)),
        [4, 1, 2, 3]
    );
    assert_eq!(extract_numbers(&broker.read_events(&missing_topic)), [1]);
}

#[test]
fn dismissing_the_version_that_waits_for_a_topic_releases_its_successors() {
    let broker = Broker::get_shared_without_auto_creation();
    let database = TestDatabase::with_broker_address(&broker.get_address());
    broker.create_topic(&database.topic, 1, &[]);
    let script = "loadToTOPIC({ N: this.N }); if (this.N == 1) loadTo('TOPIC' + 'Mistyped', { N: this.N })";
    let task_id = database.start_etl_task(script);
    let first_version = database.put("orders/1", &build_numbered_order(1)).unwrap();
    database.put("orders/1", &build_numbered_order(2)).unwrap();
    assert_eq!(database.wait_until_drained(task_id).parked, 2);

    let selection = ParkedSelection {
        change_vectors: Some(vec![first_version.get_change_vector().unwrap().to_string()]),
        ..ParkedSelection::default()
    };
    assert_eq!(database.discard_dead_letters(task_id, &selection).unwrap(), 1);
    assert_eq!(extract_numbers(&broker.wait_for_events(&database.topic, 1)), [2]);
}
