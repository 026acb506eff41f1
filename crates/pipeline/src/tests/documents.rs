//! Jobs that read documents.

use docflume_api::{Formats, Queue};
use docflume_connector::{CollectionFilter, Endpoint, ScriptPlan};
use docflume_store::Operation;

use super::destination::CommitBehavior;
use super::fixture::{CURSOR_ID, Fixture};

/// Each message has the document's `Key` as its partition key, and the document is deleted after the push.
fn create_outbox() -> Fixture {
    Fixture::new(ScriptPlan {
        script_source: Some("loadToEvents({ Id: id(this) }, { PartitionKey: this.Key });".into()),
        collections: CollectionFilter::All,
        queues: vec![Queue {
            name: "Events".into(),
            delete_processed_documents: true,
        }],
        keeps_key_order: true,
        ..ScriptPlan::new("main", Endpoint::Documents, Endpoint::Connector, &Formats::default())
    })
}

fn put_event(fixture: &Fixture, id: &str, key: &str) {
    let operation = Operation::put(id, &format!(r#"{{"Key":"{key}"}}"#)).unwrap();
    fixture.store.write(vec![operation]).wait().unwrap();
}

fn format_body(id: &str) -> String {
    format!(r#"{{"Id":"{id}"}}"#)
}

fn wait_for_document_count(fixture: &Fixture, count: u64) {
    fixture.wait_until("the deletes", || {
        fixture.take_snapshot().get_document_count().unwrap() == count
    });
}

#[test]
fn document_is_deleted_only_after_its_batch_has_committed() {
    let mut fixture = create_outbox();
    put_event(&fixture, "a", "1");
    fixture
        .destination
        .lock()
        .commit_behaviors
        .extend([CommitBehavior::Hang, CommitBehavior::CommitThenFail]);
    fixture.start_job();
    fixture.wait_until("the commit", || fixture.destination.lock().attempted_batches.len() == 1);
    fixture.stop_job();
    assert!(fixture.take_snapshot().get_document("a").unwrap().is_some());

    fixture.start_job();
    wait_for_document_count(&fixture, 0);
    assert_eq!(fixture.list_committed_bodies(), [format_body("a")]);
}

#[test]
fn rejected_document_holds_later_documents_with_its_key_until_it_is_delivered() {
    let mut fixture = create_outbox();
    put_event(&fixture, "a", "1");
    put_event(&fixture, "b", "1");
    put_event(&fixture, "c", "2");
    fixture.destination.lock().rejected_bodies.insert(format_body("a"));
    fixture.start_job();
    wait_for_document_count(&fixture, 2);
    assert_eq!(fixture.list_committed_bodies(), [format_body("c")]);
    let [rejected, held] = &fixture.list_dead_letters()[..] else {
        panic!("expected two dead letters")
    };
    assert_eq!(rejected.id, "a");
    assert_eq!(held.id, "b");

    fixture.destination.lock().rejected_bodies.clear();
    fixture.store.retry_dead_letters(CURSOR_ID, &[rejected.key]).unwrap();
    wait_for_document_count(&fixture, 0);
    assert_eq!(fixture.list_committed_bodies(), ["c", "a", "b"].map(format_body));
}
