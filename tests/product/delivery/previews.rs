//! Previews of the effects of destructive changes to tasks.

use docflume::{ChangePreview, Changes, EtlStartFrom, EtlTask, Task, TaskChange};
use docflume_tests::generate_topic_name;

use crate::test_database::{
    COPY_NUMBER_SCRIPT, TestDatabase, UNREACHABLE_ADDRESS, build_etl_task, extract_sorted_numbers,
};

fn preview_update(database: &TestDatabase, task_id: u64, task: EtlTask) -> ChangePreview {
    let change = TaskChange::Save {
        task_id: Some(task_id),
        task: Task::from(task).into(),
        reset: Vec::new(),
    };
    database.preview_change(&change).unwrap()
}

fn count_documents(database: &TestDatabase) -> u64 {
    database.take_snapshot().unwrap().get_document_count().unwrap()
}

#[test]
fn preview_counts_deleted_documents_and_cancelled_deletes() {
    for cancels_deletes in [false, true] {
        let database = TestDatabase::new();
        let disabled_task = build_etl_task(&generate_topic_name("Other"), COPY_NUMBER_SCRIPT).into_disabled();
        let disabled_task_id = database.start_task(disabled_task);
        let outbox_task_id = database.start_task(database.build_outbox_task(COPY_NUMBER_SCRIPT));
        database.put_orders(1..=3);
        database.wait_until_drained(outbox_task_id);
        if cancels_deletes {
            let task_without_deletes = database.build_etl_task(COPY_NUMBER_SCRIPT);
            let preview = preview_update(&database, outbox_task_id, task_without_deletes.clone());
            assert_eq!(preview.cancelled_deletes, 3);
            assert_eq!(preview.deleted_documents, 0);
            database.update_task(outbox_task_id, task_without_deletes, &[]).unwrap();
        }

        let expected_deleted_count = if cancels_deletes { 0 } else { 3 };
        let preview = database
            .preview_change(&TaskChange::Delete {
                task_id: disabled_task_id,
            })
            .unwrap();
        assert_eq!(preview.deleted_documents, expected_deleted_count);
        assert_eq!(preview.needs_confirmation, !cancels_deletes);
        assert_eq!(preview.scripts[0].discarded_changes, 3);
        assert_eq!(count_documents(&database), 3);
        database.delete_task(disabled_task_id).unwrap();
        assert_eq!(count_documents(&database), 3 - expected_deleted_count);
    }
}

#[test]
fn preview_counts_resent_documents_and_discarded_dead_letters() {
    let database = TestDatabase::new();
    let script = "if (this.N == 2) throw new Error('no'); loadToTOPIC({ N: this.N })";
    database.put_orders(1..=3);
    let task_id = database.start_etl_task(script);
    database.wait_until_drained(task_id);
    let preview = preview_update(&database, task_id, database.build_etl_task(COPY_NUMBER_SCRIPT));
    assert_eq!(preview, ChangePreview::default());
    let preview = database
        .preview_change(&TaskChange::Reset { task_id, script: None })
        .unwrap();
    assert_eq!(preview.notices, ["The script 'Script_1' will resend 2 documents."]);

    let mut invoices_task = database.build_etl_task(script);
    invoices_task.transforms[0].collections = vec!["Invoices".into()];
    let preview = preview_update(&database, task_id, invoices_task.clone());
    assert_eq!(preview.notices, ["The script 'Script_1' will discard 1 parked entry."]);
    assert!(preview.needs_confirmation);

    database.update_task(task_id, invoices_task, &[]).unwrap();
    let preview = preview_update(&database, task_id, database.build_etl_task(script));
    assert_eq!(
        preview.notices,
        ["The script 'Script_1' will send 3 existing documents."]
    );
}

#[test]
fn preview_counts_pending_deletions_that_new_script_does_not_handle() {
    let database = TestDatabase::new();
    database.put_orders(1..=2);
    let task = database.build_etl_task("if (wasDeleted()) tombstoneToTOPIC(); else loadToTOPIC({})");
    let task_id = database.start_task(task.into_disabled());
    database.delete("orders/1").unwrap();
    let preview = preview_update(&database, task_id, database.build_etl_task(COPY_NUMBER_SCRIPT));
    assert_eq!(
        preview.notices,
        ["The script 'Script_1' will never send 1 pending change."]
    );
}

#[test]
fn preview_counts_the_versions_that_latest_state_merges() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    let task = database.build_etl_task(COPY_NUMBER_SCRIPT).into_disabled();
    let task_id = database.start_task(task.clone());
    let merging_task = task.clone().with_changes(Changes::LatestState);
    database.put_orders(1..=2);
    assert_eq!(
        preview_update(&database, task_id, merging_task.clone()),
        ChangePreview::default()
    );

    database.put_orders([1]);
    database.put_orders([1]);
    let preview = preview_update(&database, task_id, merging_task.clone());
    assert_eq!(
        preview.notices[0],
        "The script 'Script_1' will never send 2 pending changes."
    );
    assert!(preview.notices[1].starts_with("With LatestState"), "{preview:?}");
    assert!(preview.needs_confirmation);
    assert_eq!(database.get_script_status(task_id).pending, 4);

    database.update_task(task_id, merging_task, &[]).unwrap();
    assert_eq!(database.get_script_status(task_id).pending, 2);
    let preview = preview_update(&database, task_id, task.with_changes(Changes::EveryVersion));
    assert_eq!(preview, ChangePreview::default());
}

#[test]
fn preview_counts_the_documents_that_start_from_now_skips() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    database.put_orders(1..=3);
    let mut task = database
        .build_etl_task(COPY_NUMBER_SCRIPT)
        .with_start_from(EtlStartFrom::Now)
        .into_disabled();
    let change = TaskChange::Save {
        task_id: None,
        task: Task::from(task.clone()).into(),
        reset: Vec::new(),
    };
    let preview = database.preview_change(&change).unwrap();
    assert_eq!(
        preview.notices,
        ["The script 'Script_1' will skip 3 existing documents."]
    );
    let task_id = database.start_task(task.clone());
    assert_eq!(database.get_script_status(task_id).pending, 0);
    assert_eq!(
        preview_update(&database, task_id, task.clone()),
        ChangePreview::default()
    );

    database.put_orders([4]);
    task.transforms[0].name = "renamed".into();
    let preview = preview_update(&database, task_id, task);
    let expected_notices = [
        "The script 'renamed' will skip 4 existing documents.",
        "The script 'Script_1' will never send 1 pending change.",
    ];
    assert_eq!(preview.notices, expected_notices);
    assert!(preview.needs_confirmation);
}

#[test]
fn reset_backfills_and_keeps_pending_versions_as_previewed() {
    let database = TestDatabase::new();
    database.put_orders(1..=3);
    let task = database
        .build_etl_task(COPY_NUMBER_SCRIPT)
        .with_start_from(EtlStartFrom::Now);
    let task_id = database.start_task(task.into_disabled());
    database.put_orders([4]);
    database.put_orders([4]);
    let preview = database
        .preview_change(&TaskChange::Reset { task_id, script: None })
        .unwrap();
    let expected_notices = [
        "The script 'Script_1' will resend 3 documents.",
        "The reset keeps 2 pending changes of the script 'Script_1'.",
    ];
    assert_eq!(preview.notices, expected_notices);

    database.reset_task(task_id, None).unwrap();
    database.set_task_enabled(task_id, true).unwrap();
    assert_eq!(
        extract_sorted_numbers(&database.read_published_events(task_id)),
        [1, 2, 3, 4, 4]
    );
}
