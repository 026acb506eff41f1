//! What the tasks of a migrated database publish and delete. The transactional IDs and the topics are part of the
//! fixtures, so no two tests may run the same task.

use docflume::{ConnectionString, Health, ParkedSelection, Task};
use docflume_tests::{Broker, wait_until};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;

use super::fixtures::{BACKUP, CLEANUP_FILE, KILLED_FILE, MigratedDatabase};

/// The token in the receipt of the staged batch of the task `committed`.
const STAGED_TOKEN: &str = "1799349172170899/0/c508a9cb939241e8818b6f08c59a2b21";
/// Format 1 stores a token as the metadata of this offset.
const RECEIPT_OFFSET: Offset = Offset::Offset(1 << 62);

/// One task of a migrated database, with its topic on the shared broker.
struct MigratedTask<'a> {
    database: &'a MigratedDatabase,
    task_id: u64,
    topic: &'static str,
}

impl<'a> MigratedTask<'a> {
    /// Creates `topic` with one partition, so that its messages are totally ordered.
    fn new(database: &'a MigratedDatabase, task_name: &str, topic: &'static str) -> Self {
        Broker::get_shared().create_topic(topic, 1, &[]);
        Self {
            database,
            task_id: database.get_task_id(task_name),
            topic,
        }
    }

    /// Makes the script accept the documents and records that have `Bad`.
    fn fix_script(&self) {
        let definition = json!(self.database.get_task(self.task_id).unwrap()).to_string();
        let task: Task = serde_json::from_str(&definition.replace("this.Bad", "false")).unwrap();
        self.database.update_task(self.task_id, task, &[]).unwrap();
    }

    fn enable_task(&self) {
        let connection = ConnectionString::kafka("main", Broker::get_shared().get_address());
        self.database.put_connection_string(connection).unwrap();
        self.database.set_task_enabled(self.task_id, true).unwrap();
    }

    fn retry_dead_letter(&self, id: &str) {
        let selection = ParkedSelection::for_documents([id]);
        let retry = self.database.retry_dead_letters(self.task_id, &selection).unwrap();
        assert_eq!(retry.count, 1);
    }

    /// Waits until nothing is pending, and exactly the documents with `expected_parked_ids` are parked.
    #[track_caller]
    fn wait_until_drained(&self, expected_parked_ids: &[&str]) {
        wait_until(&format!("an empty backlog with {expected_parked_ids:?} parked"), || {
            let dead_letters = self.database.list_dead_letters(self.task_id, None, 0, 100).unwrap();
            let parked_ids = Vec::from_iter(dead_letters.iter().map(|dead_letter| &dead_letter.document_id));
            let scripts = self.database.task_status(self.task_id).unwrap().scripts;
            let is_drained = scripts
                .iter()
                .all(|script| script.pending == 0 && matches!(script.health, Health::Healthy | Health::Impaired));
            if is_drained && parked_ids == expected_parked_ids {
                return Ok(());
            }
            Err((dead_letters, scripts))
        });
    }

    /// Returns the property `N` of each message in the topic.
    fn read_numbers(&self) -> Vec<i64> {
        let events = Broker::get_shared().read_events(self.topic);
        Vec::from_iter(events.iter().map(|event| event.parse_json()["N"].as_i64().unwrap()))
    }
}

/// Replaces the document `id` with a version that has `number` as `N`, the same `Key`, and no `Bad`.
fn overwrite_document(database: &MigratedDatabase, id: &str, number: i64) {
    let mut document: serde_json::Value = serde_json::from_str(&database.get(id).unwrap().unwrap().json).unwrap();
    document["N"] = json!(number);
    document["Bad"] = json!(false);
    database.put(id, &document.to_string()).unwrap();
}

fn list_ids(database: &MigratedDatabase, prefix: &str) -> Vec<String> {
    let snapshot = database.take_snapshot().unwrap();
    let documents = snapshot.scan_prefix(prefix, None).unwrap();
    documents.map(|document| document.unwrap().id).collect()
}

/// Leaves the receipt that the transaction of the staged batch would have left.
fn commit_staged_receipt(task: &MigratedTask) {
    let status = task.database.task_status(task.task_id).unwrap();
    let mut config = Broker::get_shared().build_client_config();
    config.set("group.id", &status.scripts[0].transactional_id);
    let consumer: BaseConsumer = config.create().unwrap();
    let mut offsets = TopicPartitionList::new();
    let mut entry = offsets.add_partition(task.topic, 0);
    entry.set_offset(RECEIPT_OFFSET).unwrap();
    entry.set_metadata(STAGED_TOKEN);
    wait_until("the commit of the receipt", || {
        consumer.commit(&offsets, CommitMode::Sync)
    });
}

#[test]
fn staged_batch_that_kafka_has_committed_is_confirmed_and_not_resent() {
    let database = MigratedDatabase::open_file(KILLED_FILE);
    overwrite_document(&database, "committed/5", 50);
    let task = MigratedTask::new(&database, "committed", "MigratedCommitted");
    commit_staged_receipt(&task);
    task.enable_task();
    task.wait_until_drained(&["committed/3"]);
    assert_eq!(task.read_numbers(), [40, 6, 50]);
    assert_eq!(list_ids(&database, "committed/"), ["committed/3"]);
}

#[test]
fn staged_batch_that_kafka_has_not_committed_is_resent() {
    let database = MigratedDatabase::open_file(KILLED_FILE);
    overwrite_document(&database, "aborted/5", 50);
    let first_change_vector = database.get("aborted/2").unwrap().unwrap().change_vector.to_string();
    let task = MigratedTask::new(&database, "aborted", "MigratedAborted");
    task.enable_task();
    task.wait_until_drained(&["aborted/3"]);
    assert_eq!(task.read_numbers(), [2, 5, 40, 6, 50]);
    let first_event = Broker::get_shared().read_events(task.topic).remove(0);
    assert_eq!(first_event.get_header("ce_id"), Some(&*first_change_vector));
    assert_eq!(list_ids(&database, "aborted/"), ["aborted/3"]);
}

#[test]
fn restored_backup_resends_its_staged_batch_and_publishes_every_later_version() {
    let database = MigratedDatabase::restore_backup(BACKUP);
    overwrite_document(&database, "restored/6", 60);
    let task = MigratedTask::new(&database, "restored", "MigratedRestored");
    task.enable_task();
    task.wait_until_drained(&["restored/3"]);
    assert_eq!(task.read_numbers(), [2, 5, 40, 6, 60]);
    assert_eq!(list_ids(&database, "restored/"), ["restored/3"]);
}

#[test]
fn pending_and_parked_versions_survive_an_overwrite() {
    let mut database = MigratedDatabase::open_file(KILLED_FILE);
    overwrite_document(&database, "pending/8", 80);
    overwrite_document(&database, "pending/3", 30);
    overwrite_document(&database, "pending/4", 40);
    database.reopen();
    let task = MigratedTask::new(&database, "pending", "MigratedPending");
    task.fix_script();
    task.enable_task();
    task.wait_until_drained(&["pending/3", "pending/5"]);
    assert_eq!(task.read_numbers(), [4, 11, -2, 7, 8, 80, 30, 40]);
    let dead_letters = database.list_dead_letters(task.task_id, None, 0, 9).unwrap();
    assert!(dead_letters[0].superseded);
    assert!(!dead_letters[1].superseded);

    task.retry_dead_letter("pending/3");
    task.wait_until_drained(&["pending/5"]);
    assert_eq!(task.read_numbers(), [4, 11, -2, 7, 8, 80, 30, 40, 3]);
}

#[test]
fn held_documents_follow_the_parked_document_of_their_key() {
    let database = MigratedDatabase::open_file(KILLED_FILE);
    overwrite_document(&database, "parked/8", 80);
    let task = MigratedTask::new(&database, "parked", "MigratedParked");
    task.fix_script();
    task.enable_task();
    task.wait_until_drained(&["parked/1", "parked/2", "parked/7", "parked/8", "parked/8"]);
    assert_eq!(task.read_numbers(), [3, 4]);

    task.retry_dead_letter("parked/7");
    task.wait_until_drained(&["parked/1", "parked/2"]);
    assert_eq!(task.read_numbers(), [3, 4, 7, 8, 80]);

    let selection = ParkedSelection::for_documents(["parked/1"]);
    database.discard_dead_letters(task.task_id, &selection).unwrap();
    task.wait_until_drained(&[]);
    assert_eq!(task.read_numbers(), [3, 4, 7, 8, 80, 2]);
    assert_eq!(list_ids(&database, "parked/"), ["parked/1", "parked/6"]);
}

#[test]
fn waiting_deletes_remove_only_the_published_versions() {
    let database = MigratedDatabase::open_file(KILLED_FILE);
    overwrite_document(&database, "waiting/2", 20);
    assert_eq!(list_ids(&database, "waiting/"), ["waiting/1", "waiting/2", "waiting/3"]);
    let unstarted_task = MigratedTask::new(&database, "unstarted", "MigratedUnstarted");
    unstarted_task.enable_task();
    unstarted_task.wait_until_drained(&[]);
    assert_eq!(unstarted_task.read_numbers(), [1, 2, 3, 20]);
    assert_eq!(list_ids(&database, "waiting/"), ["waiting/2"]);

    let outbox_task = MigratedTask::new(&database, "waiting", "MigratedWaiting");
    outbox_task.enable_task();
    outbox_task.wait_until_drained(&[]);
    assert_eq!(outbox_task.read_numbers(), [20]);
    assert_eq!(list_ids(&database, "waiting/"), [""; 0]);
}

#[test]
fn parked_and_pending_deletions_are_published_and_then_removed() {
    let database = MigratedDatabase::open_file(KILLED_FILE);
    let get_deletion_count = || database.take_snapshot().unwrap().get_deletion_count().unwrap();
    assert_eq!(get_deletion_count(), 4);
    let task = MigratedTask::new(&database, "deleted", "MigratedDeleted");
    task.fix_script();
    task.enable_task();
    task.wait_until_drained(&["deleted/2"]);
    assert_eq!(task.read_numbers(), [-1, -3]);
    task.retry_dead_letter("deleted/2");
    task.wait_until_drained(&[]);
    assert_eq!(task.read_numbers(), [-1, -3, -2]);
    // The task `pending` still needs the deletion of `pending/2`.
    assert_eq!(get_deletion_count(), 1);
}

#[test]
fn parked_records_are_stored_by_their_retries() {
    let database = MigratedDatabase::open_file(KILLED_FILE);
    let task = MigratedTask::new(&database, "sink", "MigratedInput");
    let wait_for_document = |id| wait_until(id, || database.get(id).unwrap().ok_or("no document"));
    task.fix_script();
    task.enable_task();
    assert_eq!(wait_for_document("stored/2").json, r#"{"N":2}"#);
    assert_eq!(list_ids(&database, "stored/"), ["stored/1", "stored/2"]);
    task.retry_dead_letter("MigratedInput/0/2");
    assert_eq!(wait_for_document("stored/3").json, r#"{"N":3}"#);
}

#[test]
fn interrupted_cleanup_completes_its_reset_and_its_cancellation_of_deletes() {
    let database = MigratedDatabase::open_file(CLEANUP_FILE);
    let blocking_task = MigratedTask::new(&database, "blocker", "MigratedBlocker");
    blocking_task.enable_task();
    blocking_task.wait_until_drained(&[]);
    assert_eq!(blocking_task.read_numbers(), [1, 2, 3]);

    let task = MigratedTask::new(&database, "kept", "MigratedReset");
    task.enable_task();
    task.wait_until_drained(&[]);
    let events = Broker::get_shared().read_events(task.topic);
    let published_ids = Vec::from_iter(events.into_iter().map(|event| event.key));
    assert_eq!(
        published_ids,
        Vec::from_iter((0..2100).map(|number| format!("r/{number}")))
    );
    assert_eq!(list_ids(&database, "kept/"), ["kept/1", "kept/2", "kept/3"]);
}
