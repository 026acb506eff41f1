//! Sink tasks: what a script receives, dead letters, concurrent writes and the consumer group.

use std::collections::BTreeMap;

use docflume::{
    EtlTask, Health, Operation, ParkedSelection, Precondition, RecordTest, SinkScript, SinkTask, Tier, Transform,
};
use docflume_tests::{Broker, OutgoingMessage, WAIT_TIMEOUT, block_on, generate_topic_name, wait_until};
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};

use super::decode_record_value;
use crate::test_database::TestDatabase;

/// Counts the messages in the document `total`.
pub const COUNT_SCRIPT: &str = "const total = load('total') ?? { Count: 0 }; total.Count++; put('total', total);";
/// Keeps one document for each key of a compacted topic.
pub const MIRROR_SCRIPT: &str = "wasDeleted() ? del(getMessage().Key) : put(getMessage().Key, this)";

pub fn build_sink_task(database: &TestDatabase, script: &str) -> SinkTask {
    SinkTask::new("main").script(SinkScript::on([&database.topic], script))
}

pub fn start_sink_task(database: &TestDatabase, script: &str) -> u64 {
    database.start_task(build_sink_task(database, script))
}

/// A `value` of `None` is a tombstone.
pub fn build_keyed_message(key: &str, value: Option<&str>) -> OutgoingMessage {
    OutgoingMessage {
        key: Some(key.into()),
        value: value.map(Into::into),
        ..OutgoingMessage::default()
    }
}

/// Sends an empty object to each of `partitions` of the database's topic.
pub fn send_to_partitions(database: &TestDatabase, partitions: &[i32]) {
    let messages = partitions.iter().map(|&partition| OutgoingMessage {
        partition: Some(partition),
        ..OutgoingMessage::from_value("{}")
    });
    Broker::get_shared().send_messages(&database.topic, messages);
}

pub fn create_group_consumer(group: &str) -> BaseConsumer {
    Broker::get_shared()
        .build_client_config()
        .set("group.id", group)
        .create()
        .unwrap()
}

/// Returns `offset` in partition 0 of the database's topic.
pub fn build_offset_list(database: &TestDatabase, offset: i64) -> TopicPartitionList {
    let mut offsets = TopicPartitionList::new();
    offsets
        .add_partition_offset(&database.topic, 0, Offset::Offset(offset))
        .unwrap();
    offsets
}

/// Waits until `group` has committed `expected_offset` in partition 0 of the database's topic.
pub fn wait_for_group_offset(database: &TestDatabase, group: &str, expected_offset: i64) {
    let consumer = create_group_consumer(group);
    wait_until(&format!("the committed offset {expected_offset}"), || {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition(&database.topic, 0);
        let offset = consumer.committed_offsets(partitions, WAIT_TIMEOUT).unwrap().elements()[0].offset();
        if offset == Offset::Offset(expected_offset) {
            Ok(())
        } else {
            Err(offset)
        }
    });
}

/// Deletes the records below `offset` in partition 0 of the database's topic.
pub fn delete_records_before(database: &TestDatabase, offset: i64) {
    let admin_client = Broker::get_shared().create_admin_client();
    block_on(admin_client.delete_records(&build_offset_list(database, offset), &AdminOptions::new())).unwrap();
}

pub fn increase_partition_count(database: &TestDatabase, partition_count: usize) {
    let admin_client = Broker::get_shared().create_admin_client();
    let request = NewPartitions::new(&database.topic, partition_count);
    block_on(admin_client.create_partitions([&request], &AdminOptions::new())).unwrap();
}

pub fn list_document_ids(database: &TestDatabase, prefix: &str) -> Vec<String> {
    let snapshot = database.take_snapshot().unwrap();
    let documents = snapshot.scan_prefix(prefix, None).unwrap();
    documents.map(|document| document.unwrap().id).collect()
}

#[test]
fn script_receives_the_whole_message_and_preserves_its_digits() {
    let database = TestDatabase::new().with_single_partition();
    let message = OutgoingMessage {
        key: Some("k1".into()),
        headers: vec![("ce_type", "order.paid"), ("trace", "t1")],
        ..OutgoingMessage::from_value("{ \"N\": 9007199254740993 }")
    };
    Broker::get_shared().send_messages(&database.topic, [OutgoingMessage::from_value("{}"), message]);
    let script = "const message = getMessage();
        put('m/' + message.Offset, {
            N: this.N, Key: message.Key, Trace: message.Headers.trace, Type: message.Attributes.type,
            Origin: message.Topic + message.Partition
        })";
    let status = database.wait_for_records(start_sink_task(&database, script), 2);
    let expected_json = format!(
        r#"{{"N":9007199254740993,"Key":"k1","Trace":"t1","Type":"order.paid","Origin":"{}0"}}"#,
        database.topic
    );
    assert_eq!(database.get("m/1").unwrap().unwrap().json, expected_json);
    assert_eq!(status.tier, Some(Tier::Native));
}

#[test]
fn structured_cloud_event_exposes_its_attributes() {
    let database = TestDatabase::new().with_single_partition();
    let event = r#"{"specversion":"1.0","id":"e1","type":"order.paid","source":"/shop","subject":null,
        "sequence":9007199254740993,"sampled":true,"datacontenttype":"application/json","data":{"N":7}}"#;
    let content_types = [
        "application/cloudevents+json",
        "Application/CloudEvents+JSON; charset=UTF-8",
        "application/json",
    ];
    let messages = content_types.map(|content_type| OutgoingMessage {
        headers: vec![("content-type", content_type)],
        ..OutgoingMessage::from_value(event)
    });
    Broker::get_shared().send_messages(&database.topic, messages);
    let script = "put('m/' + getMessage().Offset, { N: this.data.N, Attributes: getMessage().Attributes })";
    database.wait_for_records(start_sink_task(&database, script), 3);
    let expected_attributes = json!({
        "specversion": "1.0", "id": "e1", "type": "order.paid", "source": "/shop",
        "sequence": "9007199254740993", "sampled": "true", "datacontenttype": "application/json",
    });
    assert_eq!(
        database.get_document_json("m/0"),
        json!({ "N": 7, "Attributes": expected_attributes })
    );
    assert_eq!(database.get_document_json("m/1"), database.get_document_json("m/0"));
    assert_eq!(
        database.get_document_json("m/2")["Attributes"],
        json!({ "datacontenttype": "application/json" })
    );
}

#[test]
fn invalid_message_is_dead_lettered_with_its_bytes_and_none_of_its_writes_is_applied() {
    // The first script reads no document, and so runs ahead of the store. The second runs on Boa.
    for script_prefix in ["", "load('none'); new Date();"] {
        let mut database = TestDatabase::new().with_single_partition();
        database
            .put("existing", r#"{"@metadata":{"@collection":"Other"}}"#)
            .unwrap();
        database.send_values([
            &br#"{"Id":"a"}"#[..],
            b"\xff{",
            br#"{"Id":"b","IsInvalid":true}"#,
            br#"{"Id":"existing"}"#,
            br#"{"Id":"c"}"#,
        ]);
        let script = format!(
            "{script_prefix} put('processed/' + this.Id, {{}}); put(this.Id, this);
            if (this.IsInvalid) throw new Error('invalid message');"
        );
        let task_id = start_sink_task(&database, &script);
        let dead_letters = database.wait_for_dead_letters(task_id, &["not JSON", "invalid message", "cannot move"]);
        assert_eq!(dead_letters[0].document_id, format!("{}/0/1", database.topic));
        assert_eq!(decode_record_value(&dead_letters[0]), b"\xff{");
        assert_eq!(
            list_document_ids(&database, "processed/"),
            ["processed/a", "processed/c"]
        );

        database.reopen();
        let renamed_task = SinkTask::new("main").script(SinkScript::on([&database.topic], &script).with_name("other"));
        let error = database.update_task(task_id, renamed_task, &[]).unwrap_err();
        assert!(error.to_string().contains("has parked records"), "{error}");
        let corrected_task = build_sink_task(&database, "put('processed/' + this.Id, {})");
        database.update_task(task_id, corrected_task, &[]).unwrap();
        let retried_count = database
            .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
            .unwrap()
            .count;
        assert_eq!(retried_count, 3);
        let remaining_dead_letters = database.wait_for_dead_letters(task_id, &["not JSON"]);
        assert_eq!(
            list_document_ids(&database, "processed/"),
            ["processed/a", "processed/b", "processed/c", "processed/existing"]
        );
        let selection = ParkedSelection::for_documents([&remaining_dead_letters[0].document_id]);
        database.discard_dead_letters(task_id, &selection).unwrap();
        assert_eq!(database.wait_until_drained(task_id).health, Health::Healthy);
    }
}

#[test]
fn concurrent_increments_by_a_client_and_a_sink_lose_no_update() {
    const BATCH_COUNT: u64 = 30;
    const BATCH_SIZE: usize = 300;
    const MESSAGE_COUNT: u64 = BATCH_COUNT * BATCH_SIZE as u64;
    let database = TestDatabase::new().with_single_partition();
    database.put("total", r#"{"Count":0}"#).unwrap();
    let task_id = start_sink_task(&database, COUNT_SCRIPT);
    let mut client_increment_count = 0;
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            for _ in 0..BATCH_COUNT {
                database.send_values(["{}"; BATCH_SIZE]);
            }
        });
        while !sender.is_finished() {
            let document = database.get("total").unwrap().unwrap();
            let count = serde_json::from_str::<Value>(&document.json).unwrap()["Count"]
                .as_u64()
                .unwrap();
            let operation = Operation::put("total", &json!({ "Count": count + 1 }).to_string())
                .unwrap()
                .with_precondition(Precondition::Matches(document.change_vector));
            if database.write(vec![operation]).wait().is_ok() {
                client_increment_count += 1;
            }
        }
    });
    database.wait_for_records(task_id, MESSAGE_COUNT);
    assert!(client_increment_count > BATCH_COUNT, "{client_increment_count}");
    assert_eq!(
        database.get_document_json("total")["Count"],
        MESSAGE_COUNT + client_increment_count
    );
}

#[test]
fn only_committed_messages_are_read_and_the_group_offset_follows_the_position() {
    let database = TestDatabase::new().with_single_partition();
    let saved_task = database.add_task(build_sink_task(&database, COUNT_SCRIPT)).unwrap();
    let task_id = saved_task.task_id;
    let mut config = Broker::get_shared().build_client_config();
    let producer: BaseProducer = config.set("transactional.id", &database.topic).create().unwrap();
    producer.init_transactions(WAIT_TIMEOUT).unwrap();
    let send_in_transaction = || {
        producer.begin_transaction().unwrap();
        producer
            .send(BaseRecord::<(), _>::to(&database.topic).payload("{}"))
            .unwrap();
        producer.flush(WAIT_TIMEOUT).unwrap();
    };
    send_in_transaction();
    producer.commit_transaction(WAIT_TIMEOUT).unwrap();
    send_in_transaction();
    producer.abort_transaction(WAIT_TIMEOUT).unwrap();
    // Each transaction has one message and one marker.
    wait_for_group_offset(&database, saved_task.scripts[0].consumer_group.as_ref().unwrap(), 4);
    database.wait_for_records(task_id, 1);

    increase_partition_count(&database, 2);
    send_to_partitions(&database, &[1]);
    database.wait_for_records(task_id, 2);
    database.reset_task(task_id, None).unwrap();
    database.wait_for_records(task_id, 4);
    assert_eq!(database.get_document_json("total")["Count"], 4);
}

#[test]
fn tombstones_are_passed_only_to_a_script_that_handles_deletes() {
    let database = TestDatabase::new().with_single_partition();
    let messages = [build_keyed_message("a", Some("{}")), build_keyed_message("a", None)];
    Broker::get_shared().send_messages(&database.topic, messages);
    database.wait_for_records(start_sink_task(&database, "put('kept', this)"), 2);
    database.wait_for_records(start_sink_task(&database, MIRROR_SCRIPT), 2);
    assert!(database.get("kept").unwrap().is_some());
    assert!(database.get("a").unwrap().is_none());
}

#[test]
fn sink_and_etl_task_together_publish_every_running_sum() {
    let database = TestDatabase::new().with_single_partition();
    let sums_topic = generate_topic_name("Sums");
    database.send_values((1..=1000).map(|number| json!({ "Key": number % 2, "N": number }).to_string()));
    let sink_script =
        "const id = 'sums/' + this.Key, sum = load(id) ?? { Sum: 0, '@metadata': { '@collection': 'Sums' } };
        sum.Sum += this.N; put(id, sum);";
    let transform = Transform::on(["Sums"], format!("loadTo{sums_topic}({{ Sum: this.Sum }})"));
    let etl_task_id = database.start_task(EtlTask::new("main").script(transform));
    database.wait_for_records(start_sink_task(&database, sink_script), 1000);
    database.wait_until_drained(etl_task_id);
    let events = Broker::get_shared().read_events(&sums_topic);
    let mut sums: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
    for event in &events {
        let sum = event.parse_json()["Sum"].as_u64().unwrap();
        sums.entry(&event.key).or_default().push(sum);
    }
    // The first n even numbers add up to n * (n + 1), and the first n odd numbers to n * n.
    let expected_sums = BTreeMap::from([
        ("sums/0", Vec::from_iter((1..=500).map(|count| count * (count + 1)))),
        ("sums/1", Vec::from_iter((1..=500).map(|count| count * count))),
    ]);
    assert_eq!(sums, expected_sums);
}

#[test]
fn dry_run_returns_the_writes_without_applying_them() {
    let database = TestDatabase::new();
    database.put("old", "{}").unwrap();
    let task = build_sink_task(&database, "output(del('old')); put('new', this)");
    let result = database
        .dry_run_record(RecordTest::new(task, r#"{"N": 1.10}"#))
        .unwrap();
    assert_eq!(result.actions.put_document[0].data.get(), r#"{"N":1.10}"#);
    assert_eq!(result.actions.delete_document, ["old"]);
    assert_eq!(result.debug_output, ["True"]);
    assert_eq!(database.take_snapshot().unwrap().get_document_count().unwrap(), 1);
}

#[test]
fn script_without_source_or_topics_is_rejected() {
    let database = TestDatabase::new();
    database.assert_task_rejected(build_sink_task(&database, " "), "is empty");
    let task_without_topics = SinkTask::new("main").script(SinkScript::on::<&str>([], "put('a', this)"));
    let diagnostic = database.assert_task_rejected(task_without_topics, "at least one topic");
    assert_eq!(diagnostic.setting.as_deref(), Some("Queues"));
}
