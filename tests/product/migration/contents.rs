//! A migrated database reports what the format 1 release has reported.

use chrono::{DateTime, Utc};
use docflume::{ConnectionType, Database, Task};
use serde_json::{Value, json};

use super::fixtures::{
    BACKUP, EARLY_DOCUMENTS_BACKUP, EARLY_RECORDS_BACKUP, KILLED_FILE, MigratedDatabase, RECORDED_CONTENTS,
};

/// Asserts that each of `actual_objects` has the members of the recorded object at its index. It may have others.
#[track_caller]
fn assert_recorded_members(actual_objects: &[Value], recorded_objects: &Value) {
    let recorded_objects = recorded_objects.as_array().unwrap();
    assert_eq!(actual_objects.len(), recorded_objects.len(), "{actual_objects:#?}");
    for (actual, recorded) in actual_objects.iter().zip(recorded_objects) {
        for (name, recorded_value) in recorded.as_object().unwrap() {
            assert_eq!(&actual[name], recorded_value, "'{name}' of {recorded}");
        }
    }
}

fn assert_recorded_documents(database: &Database, recorded: &Value) {
    let snapshot = database.take_snapshot().unwrap();
    assert_eq!(snapshot.get_last_etag().unwrap(), recorded["LastEtag"]);
    let recorded_documents = recorded["Documents"].as_array().unwrap();
    assert_eq!(snapshot.get_document_count().unwrap(), recorded_documents.len() as u64);
    assert_eq!(
        snapshot.scan_prefix("", None).unwrap().count(),
        recorded_documents.len()
    );
    for expected in recorded_documents {
        let document = snapshot
            .get_document(expected["Id"].as_str().unwrap())
            .unwrap()
            .unwrap();
        let expected_modified: DateTime<Utc> = expected["Modified"].as_str().unwrap().parse().unwrap();
        assert_eq!(document.change_vector.to_string(), expected["ChangeVector"]);
        assert_eq!(document.modified, expected_modified);
        assert_eq!(serde_json::from_str::<Value>(&document.json).unwrap(), expected["Json"]);
    }
}

fn assert_recorded_tasks(database: &Database, recorded: &Value) {
    let recorded_tasks: Vec<Task> = serde_json::from_str(&recorded["Tasks"].to_string()).unwrap();
    assert_eq!(database.list_tasks().unwrap(), recorded_tasks);
    let mut scripts = Vec::new();
    let mut dead_letters = Vec::new();
    for status in database.list_task_statuses().unwrap() {
        let mut script = json!(status.scripts[0]);
        script["Task"] = json!(status.name);
        scripts.push(script);
        let task_dead_letters = database.list_dead_letters(status.task_id, None, 0, 100).unwrap();
        dead_letters.extend(task_dead_letters.iter().map(|dead_letter| json!(dead_letter)));
    }
    assert_recorded_members(&scripts, &recorded["Scripts"]);
    assert_recorded_members(&dead_letters, &recorded["Parked"]);
}

fn assert_recorded_contents(database: &Database) {
    let recorded: Value = serde_json::from_str(RECORDED_CONTENTS).unwrap();
    assert_eq!(database.get_id().to_string(), recorded["DatabaseId"]);
    assert_recorded_documents(database, &recorded);
    assert_recorded_tasks(database, &recorded);
}

#[test]
fn killed_file_and_its_backup_keep_their_contents_also_when_reopened() {
    for mut database in [
        MigratedDatabase::open_file(KILLED_FILE),
        MigratedDatabase::restore_backup(BACKUP),
    ] {
        assert_recorded_contents(&database);
        database.reopen();
        assert_recorded_contents(&database);
    }
}

#[test]
fn early_backup_keeps_its_record_dead_letters_and_connector_tasks() {
    let database = MigratedDatabase::restore_backup(EARLY_RECORDS_BACKUP);
    let sink_task_id = database.get_task_id("s");
    let dead_letter = database.list_dead_letters(sink_task_id, None, 0, 9).unwrap().remove(0);
    assert_eq!(dead_letter.document_id, "in/0/1");
    let expected_record = json!({ "KeyBase64": "aw==", "ValueBase64": "/3s=", "Headers": [["h", "v"]] });
    assert_eq!(json!(dead_letter.record), expected_record);
    let cassandra_task = database.get_task_by_name("c").unwrap();
    assert_eq!(
        cassandra_task.get_service_connection(),
        Some((ConnectionType::Cassandra, "cluster"))
    );
    assert_eq!(
        database.get_connection_string("cluster").unwrap().get_options()["username"],
        "u"
    );
}

#[test]
fn early_backup_keeps_its_documents_tasks_and_backlog() {
    let database = MigratedDatabase::restore_backup(EARLY_DOCUMENTS_BACKUP);
    let document = database.get("ORDERS/1").unwrap().unwrap();
    assert_eq!(document.json, r#"{"N":1.10,"@metadata":{"@collection":"Orders"}}"#);
    assert_eq!(
        database.get_connection_string("main").unwrap().kafka.options["linger.ms"],
        "1"
    );
    let task_id = database.get_task_id("t");
    let script = database.task_status(task_id).unwrap().scripts.remove(0);
    assert!(script.transactional_id.starts_with("docflume.Shop."));
    assert!(script.transactional_id.ends_with(".t.Script_1.2"));
    // One new document and one deletion are pending, and one document is a dead letter.
    assert_eq!(script.pending, 2);
    assert_eq!(script.total_documents, 3);
    assert_eq!(
        database.list_dead_letters(task_id, None, 0, 9).unwrap()[0].document_id,
        "orders/2"
    );
}
