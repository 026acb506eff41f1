//! The outcome that a Kafka destination reports for a staged batch, in each state of its transaction.

use docflume::ConnectionString;
use docflume_connector::RecoveryOutcome;
use docflume_tests::{ApiKey, Broker, InjectedFault, Proxy};

use super::broker::{SECURED, WRITER_USER};
use super::publisher::Publisher;

#[track_caller]
fn assert_unknown(outcome: RecoveryOutcome, expected_fragment: &str) {
    assert!(
        matches!(&outcome, RecoveryOutcome::Unknown { reason } if reason.contains(expected_fragment)),
        "{outcome:?}"
    );
}

/// Each recovery is repeated, as it is after a crash before its outcome was stored.
pub fn check_committed_and_open_transactions(publisher: &Publisher) {
    let mut destination = publisher.start_destination();
    let receipt = publisher.commit_number(&mut *destination, 1);
    assert_eq!(publisher.recover_batch(&receipt), RecoveryOutcome::Committed);
    assert_eq!(publisher.recover_batch(&receipt), RecoveryOutcome::Committed);

    let receipt = publisher.stage_number(&mut *destination, 2);
    assert_eq!(publisher.recover_batch(&receipt), RecoveryOutcome::Aborted);
    destination.commit_batch().unwrap_err();
    assert_eq!(publisher.recover_batch(&receipt), RecoveryOutcome::Aborted);
    assert_eq!(publisher.read_numbers(), [1]);
}

fn check_transaction_aborted_by_its_producer(publisher: &Publisher) {
    let receipt = publisher.stage_number(&mut *publisher.start_destination(), 1);
    assert!(publisher.read_numbers().is_empty());
    assert_eq!(publisher.recover_batch(&receipt), RecoveryOutcome::Aborted);
}

fn check_timed_out_transaction(broker: &Broker, connection_string: &ConnectionString) {
    let connection_string = connection_string.clone().with_option("transaction.timeout.ms", "3000");
    let publisher = Publisher::new(broker, &connection_string);
    let mut destination = publisher.start_destination();
    let receipt = publisher.stage_number(&mut *destination, 1);
    assert!(publisher.read_numbers().is_empty());
    assert_eq!(publisher.recover_batch(&receipt), RecoveryOutcome::Aborted);
}

/// A copy of the database holds an old receipt of a producer that is still running.
fn check_old_receipt_of_running_producer(publisher: &Publisher) {
    let mut original = publisher.start_destination();
    let old_receipt = publisher.commit_number(&mut *original, 1);
    publisher.stage_number(&mut *original, 2);
    assert_unknown(publisher.recover_batch(&old_receipt), "another producer");
    original.commit_batch().unwrap();
    assert_unknown(publisher.recover_batch(&old_receipt), "another producer");
    assert_eq!(publisher.read_numbers(), [1, 2]);
}

fn check_fenced_producer(publisher: &Publisher) {
    let mut first = publisher.start_destination();
    let aborted_receipt = publisher.stage_number(&mut *first, 1);
    let mut second = publisher.start_destination();
    assert_unknown(publisher.recover_batch(&aborted_receipt), "another producer");
    publisher.commit_number(&mut *second, 2);
    assert_unknown(publisher.recover_batch(&aborted_receipt), "another producer");

    // The open transaction is that of `third`, so `second` must not stage its batch with it.
    publisher.send_number(&mut *second, 3);
    let mut third = publisher.start_destination();
    publisher.stage_number(&mut *third, 4);
    second.take_late_receipt().unwrap_err();
    third.commit_batch().unwrap();
    assert_eq!(publisher.read_numbers(), [2, 4]);
}

/// The commit completes after the recovery has seen the open transaction, and before its request to abort it arrives.
fn check_delayed_commit(broker: &Broker, proxy: &Proxy, connection_string: &ConnectionString) {
    let publisher = Publisher::new(broker, connection_string);
    let without_proxy = publisher.with_connection_string(&ConnectionString::kafka("main", broker.get_address()));
    let mut destination = without_proxy.start_destination();
    let receipt = without_proxy.stage_number(&mut *destination, 1);
    proxy.inject_fault(InjectedFault::DropRequest(ApiKey::InitProducerId));
    std::thread::scope(|scope| {
        let recovery = scope.spawn(|| publisher.recover_batch(&receipt));
        proxy.wait_for_fault();
        destination.commit_batch().unwrap();
        assert_eq!(publisher.read_numbers(), [1]);
        // The recovery sends the dropped request again, on a new connection.
        proxy.clear_fault();
        assert_eq!(recovery.join().unwrap(), RecoveryOutcome::Committed);
    });
}

/// `connection_string` refers to `proxy`.
fn check_all_outcomes(broker: &Broker, proxy: &Proxy, connection_string: &ConnectionString) {
    let create_publisher = || Publisher::new(broker, connection_string);
    check_committed_and_open_transactions(&create_publisher());
    check_transaction_aborted_by_its_producer(&create_publisher());
    check_timed_out_transaction(broker, connection_string);
    check_old_receipt_of_running_producer(&create_publisher());
    check_fenced_producer(&create_publisher());
    check_delayed_commit(broker, proxy, connection_string);
}

#[test]
fn outcomes_are_correct_with_only_write_grants() {
    let (proxy, connection_string) = SECURED.start_proxy(WRITER_USER);
    check_all_outcomes(&SECURED.broker, &proxy, &connection_string);
}

/// The other brokers use transaction version 2.
#[test]
fn outcomes_are_correct_with_transaction_version_1_and_after_a_coordinator_restart() {
    let mut broker = Broker::start_with(
        "transaction.abort.timed.out.transaction.cleanup.interval.ms=500",
        &Broker::LIGHT_JAVA_OPTIONS,
        &["--feature", "transaction.version=1"],
    );
    let proxy = Proxy::start(&broker);
    let connection_string =
        ConnectionString::kafka("main", proxy.get_address()).with_option("transaction.timeout.ms", "600000");
    check_all_outcomes(&broker, &proxy, &connection_string);

    let [committed, open] = [(); 2].map(|()| Publisher::new(&broker, &connection_string));
    let committed_receipt = committed.commit_number(&mut *committed.start_destination(), 1);
    assert_eq!(committed.read_numbers(), [1]);
    let mut destination = open.start_destination();
    let open_receipt = open.stage_number(&mut *destination, 1);
    broker.restart();
    assert_eq!(committed.recover_batch(&committed_receipt), RecoveryOutcome::Committed);
    assert_eq!(open.recover_batch(&open_receipt), RecoveryOutcome::Aborted);
    assert!(open.read_numbers().is_empty());
}

#[test]
fn group_receipts_are_settled_on_any_broker_unless_their_grant_is_missing() {
    let proxy = Proxy::start(&SECURED.broker);
    proxy.hide_api(ApiKey::DescribeTransactions);
    let on_old_broker = Publisher::new(&SECURED.broker, &ConnectionString::kafka("main", proxy.get_address()));
    let on_new_broker =
        on_old_broker.with_connection_string(&ConnectionString::kafka("main", SECURED.broker.get_address()));
    let without_grant = on_old_broker.with_connection_string(&SECURED.build_password_connection("PLAIN", WRITER_USER));

    let committed_receipt = on_old_broker.commit_number(&mut *on_old_broker.start_destination(), 1);
    let mut destination = on_old_broker.start_destination();
    let open_receipt = on_old_broker.stage_number(&mut *destination, 2);
    for publisher in [&on_new_broker, &on_old_broker] {
        assert_eq!(publisher.recover_batch(&open_receipt), RecoveryOutcome::Aborted);
        assert_eq!(publisher.recover_batch(&committed_receipt), RecoveryOutcome::Committed);
    }
    assert_unknown(without_grant.recover_batch(&committed_receipt), "READ on Group");
    assert_eq!(on_new_broker.read_numbers(), [1]);
}

#[test]
fn broker_that_changes_start_times_gets_group_receipts_after_the_first_commit() {
    let proxy = Proxy::start(&SECURED.broker);
    proxy.shift_commit_start_times(1);
    let publisher = Publisher::new(&SECURED.broker, &ConnectionString::kafka("main", proxy.get_address()));
    let mut destination = publisher.start_destination();
    let first_receipt = publisher.commit_number(&mut *destination, 1);
    assert_unknown(publisher.recover_batch(&first_receipt), "start times");
    let second_receipt = publisher.commit_number(&mut *destination, 2);
    assert_eq!(publisher.recover_batch(&second_receipt), RecoveryOutcome::Committed);
    assert_eq!(publisher.read_numbers(), [1, 2]);
}

#[test]
fn stale_coordinator_state_is_not_attributed_to_another_producer() {
    let proxy = Proxy::start(&SECURED.broker);
    let publisher = Publisher::new(&SECURED.broker, &ConnectionString::kafka("main", proxy.get_address()));
    let receipt = publisher.commit_number(&mut *publisher.start_destination(), 1);
    proxy.shift_commit_start_times(-1);
    assert_unknown(publisher.recover_batch(&receipt), "only an earlier transaction");
    proxy.shift_commit_start_times(0);
    assert_eq!(publisher.recover_batch(&receipt), RecoveryOutcome::Committed);
}
