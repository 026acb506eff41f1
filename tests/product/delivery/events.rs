//! The keys, values, headers and partitions of published events.

use std::collections::HashMap;
use std::time::Duration;

use chrono::SecondsFormat;
use docflume::ConnectionString;
use docflume_tests::{Broker, Event, ORDER_TOTAL_SCRIPT, assert_order_total, generate_order, generate_topic_name};

use crate::test_database::{
    COPY_NUMBER_SCRIPT, TestDatabase, build_etl_task, build_numbered_order, extract_sorted_numbers,
};

fn format_headers(event: &Event) -> String {
    let headers: Vec<_> = event
        .headers
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    headers.join(" ")
}

fn map_keys_to_partitions(events: Vec<Event>) -> HashMap<String, i32> {
    events.into_iter().map(|event| (event.key, event.partition)).collect()
}

#[test]
fn published_order_totals_match_reference_implementation() {
    let database = TestDatabase::new();
    let mut bulk_insert = database.start_bulk_insert();
    for number in 0..3000 {
        bulk_insert
            .put(format!("orders/{number}"), &generate_order(number))
            .unwrap();
    }
    bulk_insert.flush().unwrap();
    database
        .put("companies/1", r#"{"@metadata":{"@collection":"Companies"}}"#)
        .unwrap();
    let task_id = database.start_etl_task(&ORDER_TOTAL_SCRIPT.replace("loadToOrders", "loadToTOPIC"));
    database.wait_until_drained(task_id);
    database.put("orders/3000", &generate_order(3000)).unwrap();

    let events = database.read_published_events(task_id);
    let events_by_key: HashMap<_, _> = events.iter().map(|event| (&event.key, event)).collect();
    assert_eq!(events_by_key.len(), 3001);
    assert_eq!(database.wait_until_drained(task_id).messages_published, 3001);
    for number in 0..=3000 {
        let id = format!("orders/{number}");
        assert_order_total(&id, &generate_order(number), &events_by_key[&id].parse_json());
    }
}

#[test]
fn events_have_default_attributes_unless_script_overrides_them() {
    let database = TestDatabase::new();
    database.put_orders([1]);
    let document = database.get("orders/1").unwrap().unwrap();
    std::thread::sleep(Duration::from_millis(5));
    let script = "loadToTOPIC({});
        loadToTOPIC({});
        loadToTOPIC({}, { Id: 'e', Type: 't', Source: 'urn:s', Subject: 'u', Time: new Date(0),
            DataSchema: 'https://example.com', Extensions: { x1: 2 }, Headers: { traceparent: 'p' } })";
    let task_id = database.start_task(database.build_etl_task(script).with_name("a/b é"));
    let events = database.read_published_events(task_id);

    let change_vector = &document.change_vector;
    let time = document.modified.to_rfc3339_opts(SecondsFormat::AutoSi, true);
    let defaults = format!(
        "ce_type=docflume.etl.put ce_source=/Shop/a%2Fb%20%C3%A9/Script_1 content-type=application/json ce_time={time}"
    );
    assert_eq!(
        format_headers(&events[0]),
        format!("ce_specversion=1.0 ce_id={change_vector} {defaults}")
    );
    assert_eq!(
        format_headers(&events[1]),
        format!("ce_specversion=1.0 ce_id={change_vector}-2 {defaults}")
    );
    assert_eq!(
        format_headers(&events[2]),
        "ce_specversion=1.0 ce_id=e ce_type=t ce_source=urn:s content-type=application/json ce_subject=u \
         ce_time=1970-01-01T00:00:00Z ce_dataschema=https://example.com ce_x1=2 traceparent=p"
    );
    for event in events {
        assert_eq!(event.key, "orders/1");
        assert!(event.timestamp_millis > document.modified.timestamp_millis());
    }
}

#[test]
fn partitioner_matches_java_client() {
    let database = TestDatabase::new();
    let broker = Broker::get_shared();
    let java_topic = generate_topic_name("Java");
    broker.create_topic(&database.topic, 7, &[]);
    broker.create_topic(&java_topic, 7, &[]);
    let keys: Vec<_> = (0..40)
        .map(|number| format!("orders/{}é{number}", "x".repeat(number % 5)))
        .collect();
    for key in &keys {
        database.put(key, &build_numbered_order(1)).unwrap();
    }
    let input: String = keys.iter().map(|key| format!("{key}\t{{}}\n")).collect();
    let address = broker.get_address();
    let arguments = [
        "--bootstrap-server",
        &address,
        "--topic",
        &java_topic,
        "--reader-property",
        "parse.key=true",
    ];
    broker.run_tool_with_input("org.apache.kafka.tools.ConsoleProducer", &arguments, &input);

    let task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
    assert_eq!(
        map_keys_to_partitions(database.read_published_events(task_id)),
        map_keys_to_partitions(broker.wait_for_events(&java_topic, keys.len()))
    );
}

#[test]
fn deletions_reach_only_scripts_that_handle_them_and_are_then_purged() {
    let database = TestDatabase::new();
    let tombstone_task_id = database.start_etl_task(
        "var key = { PartitionKey: 'n' + this.N };
        if (wasDeleted()) tombstoneToTOPIC(key); else loadToTOPIC({ N: this.N }, key)",
    );
    let other_task_id = database.start_task(build_etl_task(&generate_topic_name("Other"), COPY_NUMBER_SCRIPT));
    database.put_orders([5]);
    database.wait_until_drained(tombstone_task_id);
    database.wait_until_drained(other_task_id);
    database.delete("ORDERS/5").unwrap();

    let events = database.read_published_events(tombstone_task_id);
    let [put_event, tombstone] = &events[..] else {
        panic!("expected two events, got {events:?}");
    };
    assert_eq!(put_event.key, "n5");
    assert_eq!(tombstone.key, "n5");
    assert_eq!(tombstone.value, None);
    assert_eq!(tombstone.get_header("ce_type"), Some("docflume.etl.delete"));
    assert_eq!(tombstone.get_header("content-type"), None);
    assert_eq!(database.wait_until_drained(other_task_id).messages_published, 1);
    assert_eq!(database.take_snapshot().unwrap().get_deletion_count().unwrap(), 0);
}

#[test]
fn events_are_published_with_every_compression_codec() {
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let connection_string = ConnectionString::kafka("main", Broker::get_shared().get_address());
        let database = TestDatabase::with_connection_string(connection_string.with_option("compression.type", codec));
        database.put_orders(0..100);
        let task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
        let events = database.read_published_events(task_id);
        assert_eq!(extract_sorted_numbers(&events), Vec::from_iter(0..100), "{codec}");
    }
}
