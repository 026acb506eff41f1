//! Recovery after the server is killed during a batch.

use docflume::{ConnectionString, Guarantee};
use docflume_client::Database;
use docflume_tests::{ApiKey, Broker, InjectedFault, Proxy, Server, generate_topic_name, wait_until};
use tempfile::TempDir;

use crate::test_database::{COPY_NUMBER_SCRIPT, build_etl_task, build_numbered_order, extract_numbers};

fn wait_until_drained(database: &Database) {
    wait_until("an empty backlog", || {
        let status = database.list_task_statuses().unwrap().remove(0).scripts.remove(0);
        if status.pending == 0 {
            Ok(())
        } else {
            Err(Box::new(status))
        }
    });
}

/// Writes three orders, and kills the server after `fault` has interrupted the delivery of the second. Returns the
/// numbers in the topic after a restart.
fn publish_with_crash(fault: InjectedFault, guarantee: Guarantee) -> Vec<u64> {
    let broker = Broker::get_shared();
    let proxy = Proxy::start(broker);
    let topic = generate_topic_name("Crash");
    broker.create_topic(&topic, 1, &[]);
    let data_directory = TempDir::new().unwrap();
    let server = Server::start(data_directory.path());
    let database = server.create_database("Shop");
    database
        .put_connection_string(ConnectionString::kafka("main", proxy.get_address()))
        .unwrap();
    database
        .add_task(build_etl_task(&topic, COPY_NUMBER_SCRIPT).with_guarantee(guarantee))
        .unwrap();
    database.put("orders/1", &build_numbered_order(1)).unwrap();
    wait_until_drained(&database);

    proxy.inject_fault(fault);
    database.put("orders/2", &build_numbered_order(2)).unwrap();
    proxy.wait_for_fault();
    let progress = server.request_json("GET", "/databases/Shop/etl/progress", "");
    assert_eq!(
        progress["Results"][0]["ProcessesProgress"][0]["NumberOfDocumentsToProcess"],
        1
    );
    database.put("orders/3", &build_numbered_order(3)).unwrap();
    server.kill();
    proxy.clear_fault();

    let server = Server::start(data_directory.path());
    wait_until_drained(&server.create_client().get_database("Shop"));
    extract_numbers(&broker.read_events(&topic))
}

#[test]
fn crash_between_kafka_commit_and_checkpoint_causes_no_duplicates() {
    let numbers = publish_with_crash(InjectedFault::DropResponse(ApiKey::EndTxn), Guarantee::ExactlyOnce);
    assert_eq!(numbers, [1, 2, 3]);
}

#[test]
fn crash_before_kafka_commit_causes_no_loss() {
    for fault in [
        InjectedFault::DropRequest(ApiKey::EndTxn),
        InjectedFault::DropResponse(ApiKey::Produce),
    ] {
        assert_eq!(
            publish_with_crash(fault, Guarantee::ExactlyOnce),
            [1, 2, 3],
            "{fault:?}"
        );
    }
}

#[test]
fn crash_with_at_least_once_guarantee_causes_a_duplicate() {
    let numbers = publish_with_crash(InjectedFault::DropResponse(ApiKey::EndTxn), Guarantee::AtLeastOnce);
    assert_eq!(numbers, [1, 2, 2, 3]);
}
