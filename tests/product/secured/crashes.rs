//! Kills, restored backups and copies of a database whose principal has only WRITE grants.

use docflume::{Database, ErrorCode, Guarantee};
use docflume_tests::{ApiKey, InjectedFault, Server, generate_topic_name, wait_until};
use tempfile::TempDir;

use super::broker::{SECURED, WRITER_USER};
use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, build_etl_task, build_numbered_order, extract_numbers};

fn wait_until_drained_without_errors(server: &Server) {
    let database = server.create_client().get_database("Shop");
    let status = wait_until("an empty backlog", || {
        let status = database.list_task_statuses().unwrap().remove(0).scripts.remove(0);
        if status.pending == 0 {
            Ok(status)
        } else {
            Err(Box::new(status))
        }
    });
    assert_eq!(status.guarantee, Guarantee::ExactlyOnce);
    assert_eq!(status.last_error, None);
}

#[test]
fn kills_during_a_batch_and_during_its_recovery_cause_no_loss_and_no_duplicates() {
    use ApiKey::{DescribeTransactions, EndTxn, InitProducerId, Produce};
    use InjectedFault::{DropRequest, DropResponse};
    // The first fault of each list interrupts a batch, and the second its recovery.
    let fault_lists: [&[InjectedFault]; 6] = [
        &[DropResponse(EndTxn), DropResponse(DescribeTransactions)],
        &[DropResponse(EndTxn), DropResponse(InitProducerId)],
        &[DropRequest(EndTxn), DropResponse(InitProducerId)],
        &[DropRequest(EndTxn), DropRequest(Produce)],
        &[DropResponse(Produce)],
        &[DropResponse(DescribeTransactions)],
    ];
    let (proxy, connection_string) = SECURED.start_proxy(WRITER_USER);
    let topic = generate_topic_name("Crash");
    SECURED.broker.create_topic(&topic, 1, &[]);
    let data_directory = TempDir::new().unwrap();
    let mut server = Server::start(data_directory.path());
    let database = server.create_database("Shop");
    database.put_connection_string(connection_string).unwrap();
    database.add_task(build_etl_task(&topic, COPY_NUMBER_SCRIPT)).unwrap();

    let mut order_count = 0;
    let mut put_next_order = |server: &Server| {
        let database = server.create_client().get_database("Shop");
        database.put("orders/1", &build_numbered_order(order_count)).unwrap();
        order_count += 1;
    };
    for faults in fault_lists {
        println!("faults: {faults:?}");
        put_next_order(&server);
        wait_until_drained_without_errors(&server);
        proxy.inject_fault(faults[0]);
        put_next_order(&server);
        for index in 0..faults.len() {
            proxy.wait_for_fault();
            server.kill();
            proxy.clear_fault();
            if let Some(next_fault) = faults.get(index + 1) {
                proxy.inject_fault(*next_fault);
            }
            server = Server::start(data_directory.path());
        }
        wait_until_drained_without_errors(&server);
    }
    let numbers = extract_numbers(&SECURED.broker.read_events(&topic));
    assert_eq!(numbers, Vec::from_iter(0..order_count));
}

#[test]
fn closed_coordinator_connection_is_reopened_without_an_error() {
    let (proxy, connection_string) = SECURED.start_proxy(WRITER_USER);
    let database = TestDatabase::with_connection_string(connection_string);
    let task_id = SECURED.start_publishing(&database);
    database.wait_until_drained(task_id);
    proxy.clear_fault();
    database.put_orders([10]);
    assert_eq!(database.wait_until_drained(task_id).delivery_errors, 0);
    assert_eq!(SECURED.read_sorted_numbers(&database.topic), Vec::from_iter(0..11));
}

/// The staged batch in the backup is aborted, and the original then commits a transaction of its own.
#[test]
fn restored_backup_resends_its_staged_batch_and_reports_the_unknown_outcome() {
    let (proxy, connection_string) = SECURED.start_proxy(WRITER_USER);
    let mut database = TestDatabase::with_connection_string(connection_string);
    SECURED.broker.create_topic(&database.topic, 1, &[]);
    proxy.inject_fault(InjectedFault::DropRequest(ApiKey::EndTxn));
    database.put_orders([1]);
    let task_id = database.start_task(database.build_outbox_task(COPY_NUMBER_SCRIPT));
    proxy.wait_for_fault();
    let backup_path = database.directory.path().join("backup");
    database.back_up(&backup_path).unwrap();
    database.close();
    proxy.clear_fault();
    database.reopen();
    database.wait_until_drained(task_id);
    database.close();

    database.database = Database::restore(&backup_path, database.directory.path().join("Restored")).unwrap();
    database.set_task_enabled(task_id, true).unwrap();
    let last_error = database.wait_until_drained(task_id).last_error.unwrap();
    assert!(last_error.message.contains("another producer"), "{last_error:?}");
    let events = SECURED.broker.read_events(&database.topic);
    assert_eq!(extract_numbers(&events), [1, 1]);
    assert_eq!(events[0].get_header("ce_id"), events[1].get_header("ce_id"));
}

#[test]
fn copy_waits_for_the_active_original() {
    let original = SECURED.create_database(WRITER_USER);
    let task_id = SECURED.start_publishing(&original);
    original.wait_until_drained(task_id);
    let backup_path = original.directory.path().join("backup");
    original.back_up(&backup_path).unwrap();
    let mut copy = SECURED.create_database(WRITER_USER);
    copy.close();
    copy.database = Database::restore(&backup_path, copy.directory.path().join("Restored")).unwrap();

    original.put_orders([10]);
    original.wait_until_drained(task_id);
    copy.set_task_enabled(task_id, true).unwrap();
    copy.wait_for_failure(task_id, ErrorCode::KafkaProducerFenced, "another copy of this database");
    original.put_orders([11]);
    assert_eq!(original.wait_until_drained(task_id).delivery_errors, 0);
    assert_eq!(SECURED.read_sorted_numbers(&original.topic), Vec::from_iter(0..12));
}
