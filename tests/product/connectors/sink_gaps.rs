//! Changes to a Kafka log that could make a sink skip messages without an error.

use std::fs::File;
use std::time::Duration;

use docflume::{ConnectionString, ErrorCode, SinkScript, SinkTask};
use docflume_tests::{ApiKey, Broker, InjectedFault, OutgoingMessage, Proxy, Server, generate_topic_name, wait_until};
use serde_json::Value;

use super::sink::{
    COUNT_SCRIPT, MIRROR_SCRIPT, build_keyed_message, delete_records_before, start_sink_task, wait_for_group_offset,
};
use crate::test_database::TestDatabase;

fn send_empty_objects(broker: &Broker, topic: &str, message_count: usize) {
    broker.send_messages(topic, (0..message_count).map(|_| OutgoingMessage::from_value("{}")));
}

/// Waits until `get_total`, which returns the JSON of the document of `COUNT_SCRIPT`, shows `expected_count`.
#[track_caller]
fn wait_for_total(expected_count: u64, get_total: impl Fn() -> Option<String>) {
    wait_until(&format!("the count {expected_count}"), || {
        match get_total().map(|json| serde_json::from_str::<Value>(&json).unwrap()) {
            Some(total) if total["Count"] == expected_count => Ok(()),
            total => Err(total),
        }
    });
}

#[track_caller]
fn wait_for_count(database: &TestDatabase, expected_count: u64) {
    wait_for_total(expected_count, || {
        database.get("total").unwrap().map(|document| document.json)
    });
}

#[test]
fn deleted_records_and_a_replaced_topic_create_dead_letters() {
    let database = TestDatabase::new();
    let task_id = start_sink_task(&database, COUNT_SCRIPT);
    database.wait_for_failure(task_id, ErrorCode::KafkaTopicMissing, "does not exist");
    let database = database.with_single_partition();
    database.send_values(["{}"; 2]);
    database.wait_for_records(task_id, 2);

    database.set_task_enabled(task_id, false).unwrap();
    database.send_values(["{}"; 4]);
    delete_records_before(&database, 5);
    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_dead_letters(task_id, &["deleted the offsets 2 to 4"]);
    database.wait_for_records(task_id, 4);

    database.set_task_enabled(task_id, false).unwrap();
    Broker::get_shared().delete_topic(&database.topic);
    let database = database.with_single_partition();
    database.send_values(["{}"; 10]);
    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_dead_letters(task_id, &["deleted", "was replaced"]);
    database.wait_for_records(task_id, 15);
    assert_eq!(database.get_document_json("total")["Count"], 13);
}

#[test]
fn deletion_of_the_first_records_of_a_partition_is_detected() {
    let database = TestDatabase::new().with_single_partition();
    let task_id = start_sink_task(&database, COUNT_SCRIPT);
    let group = database.get_script_status(task_id).consumer_group.unwrap();
    wait_for_group_offset(&database, &group, 0);
    database.set_task_enabled(task_id, false).unwrap();
    database.send_values(["{}"; 3]);
    delete_records_before(&database, 2);
    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_dead_letters(task_id, &["deleted the offsets 0 to 1"]);
}

/// The server is suspended during the replacement, so that it never observes the topic as missing or too short.
#[test]
fn topic_replaced_under_a_running_sink_is_read_once_from_its_beginning() {
    let broker = Broker::get_shared();
    let topic = generate_topic_name("Replaced");
    let create_filled_topic = |message_count| {
        broker.create_topic(&topic, 1, &[]);
        send_empty_objects(broker, &topic, message_count);
    };
    let data_directory = tempfile::tempdir().unwrap();
    let server = Server::start(data_directory.path());
    let database = server.create_database("Shop");
    let get_total = || database.get("total").unwrap().map(|document| document.json);
    database
        .put_connection_string(ConnectionString::kafka("main", broker.get_address()))
        .unwrap();
    create_filled_topic(10);
    let task = SinkTask::new("main").script(SinkScript::on([&topic], COUNT_SCRIPT));
    let task_id = database.add_task(task).unwrap().task_id;
    wait_for_total(10, get_total);

    server.process.send_signal(libc::SIGSTOP);
    // A fetch that is still in flight would report the deletion.
    std::thread::sleep(Duration::from_millis(300));
    broker.delete_topic(&topic);
    create_filled_topic(30);
    server.process.send_signal(libc::SIGCONT);
    wait_for_total(40, get_total);
    let error = database.list_dead_letters(task_id, None, 0, 9).unwrap().remove(0).error;
    assert!(
        error.contains("replaced after this partition had been read up to offset 10"),
        "{error}"
    );
}

#[test]
fn topic_lookup_timeout_is_a_transient_error_and_does_not_hide_a_replacement() {
    let proxy = Proxy::start(Broker::get_shared());
    let database = TestDatabase::with_broker_address(&proxy.get_address()).with_single_partition();
    database.send_values(["{}"; 2]);
    let task_id = start_sink_task(&database, COUNT_SCRIPT);
    database.wait_for_records(task_id, 2);

    database.set_task_enabled(task_id, false).unwrap();
    Broker::get_shared().delete_topic(&database.topic);
    let database = database.with_single_partition();
    database.send_values(["{}"; 10]);
    proxy.inject_fault(InjectedFault::DropTopicDescriptions);
    database.set_task_enabled(task_id, true).unwrap();
    let status = database.wait_for_status(task_id, "a delivery attempt", |status| {
        status.delivery_errors + status.documents_processed > 2
    });
    assert_eq!(status.documents_processed, 2);
    assert_eq!(status.parked, 0);
    let error = status.last_error.unwrap();
    assert!(error.message.contains("DescribeTopics"), "{error:?}");
    assert_eq!(error.code, ErrorCode::KafkaUnreachable);

    proxy.clear_fault();
    database.wait_for_dead_letters(task_id, &["was replaced"]);
    wait_for_count(&database, 12);
}

/// The broker loses the end of its log, as in a power failure. The topic of `intact_database` loses nothing.
#[test]
fn truncated_log_creates_a_dead_letter_and_is_read_from_the_divergence() {
    let mut broker = Broker::start("");
    let proxy = Proxy::start(&broker);
    let running_database = TestDatabase::with_broker_address(&proxy.get_address());
    let disabled_database = TestDatabase::with_broker_address(&broker.get_address());
    let intact_database = TestDatabase::with_broker_address(&broker.get_address());
    let databases = [&running_database, &disabled_database, &intact_database];
    let send_to_all_topics = |broker: &Broker, message_count| {
        for database in databases {
            send_empty_objects(broker, &database.topic, message_count);
        }
    };
    let [running_task_id, disabled_task_id, intact_task_id] = databases.map(|database| {
        broker.create_topic(&database.topic, 1, &[]);
        start_sink_task(database, COUNT_SCRIPT)
    });
    send_to_all_topics(&broker, 80);
    let segment_paths =
        [&running_database, &disabled_database].map(|database| broker.get_segment_path(&database.topic));
    let durable_sizes = segment_paths.each_ref().map(|path| path.metadata().unwrap().len());
    send_to_all_topics(&broker, 20);
    for database in databases {
        wait_for_count(database, 100);
    }

    disabled_database.set_task_enabled(disabled_task_id, false).unwrap();
    intact_database.set_task_enabled(intact_task_id, false).unwrap();
    // The running sink must not observe the log while it is shorter than the sink's position.
    proxy.inject_fault(InjectedFault::DropRequest(ApiKey::Metadata));
    proxy.wait_for_fault();
    broker.kill();
    for (path, size_bytes) in segment_paths.iter().zip(durable_sizes) {
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_len(size_bytes)
            .unwrap();
    }
    broker.restart();
    send_to_all_topics(&broker, 30);
    proxy.clear_fault();
    disabled_database.set_task_enabled(disabled_task_id, true).unwrap();
    intact_database.set_task_enabled(intact_task_id, true).unwrap();

    for database in databases {
        wait_for_count(database, 130);
    }
    running_database.wait_for_dead_letters(running_task_id, &["lost the offsets 80 to 99"]);
    disabled_database.wait_for_dead_letters(disabled_task_id, &["lost the offsets 80 to 99"]);
    assert_eq!(intact_database.wait_until_drained(intact_task_id).parked, 0);
}

/// Disables a sink, deletes a key, and enables the sink once compaction has left `expected_record_count` records of
/// that key. Returns the sink's ID.
fn compact_while_disabled(
    database: &TestDatabase,
    script: &str,
    delete_retention_ms: &str,
    expected_record_count: usize,
) -> u64 {
    let broker = Broker::get_shared();
    let topic_settings = [
        ("cleanup.policy", "compact"),
        ("delete.retention.ms", delete_retention_ms),
        ("segment.ms", "1"),
        ("min.cleanable.dirty.ratio", "0"),
    ];
    broker.create_topic(&database.topic, 1, &topic_settings);
    let send_message = |key, value| broker.send_messages(&database.topic, [build_keyed_message(key, value)]);
    send_message("deleted", Some("{}"));
    let task_id = start_sink_task(database, script);
    database.wait_for_records(task_id, 1);
    database.set_task_enabled(task_id, false).unwrap();
    send_message("deleted", Some("{}"));
    send_message("deleted", None);
    wait_until("the compaction", || {
        send_message("other", Some("{}"));
        let events = broker.read_events(&database.topic);
        let record_count = events.iter().filter(|event| event.key == "deleted").count();
        if record_count == expected_record_count {
            Ok(())
        } else {
            Err(record_count)
        }
    });
    database.set_task_enabled(task_id, true).unwrap();
    wait_until("the last message", || {
        database.get("other").unwrap().ok_or("no document")
    });
    task_id
}

#[test]
fn tombstones_that_may_have_expired_unread_create_one_dead_letter() {
    let database = TestDatabase::new();
    let task_id = compact_while_disabled(&database, MIRROR_SCRIPT, "100", 0);
    assert_eq!(database.wait_until_drained(task_id).parked, 1);
    database.wait_for_dead_letters(task_id, &["may have removed tombstones from offset 1"]);
}

#[test]
fn compaction_within_the_tombstone_retention_creates_no_dead_letter() {
    let database = TestDatabase::new();
    let task_id = compact_while_disabled(&database, MIRROR_SCRIPT, "86400000", 1);
    assert_eq!(database.wait_until_drained(task_id).parked, 0);
    assert_eq!(database.get("deleted").unwrap(), None);
}

#[test]
fn expired_tombstones_create_no_dead_letter_if_the_script_ignores_deletes() {
    let database = TestDatabase::new();
    let task_id = compact_while_disabled(&database, "put(getMessage().Key, this)", "100", 0);
    assert_eq!(database.wait_until_drained(task_id).parked, 0);
}
