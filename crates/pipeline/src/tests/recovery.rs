//! Late staging, the recovery of a staged batch, and leases.

use docflume_api::{ErrorCode, Health};

use super::destination::{CommitBehavior, Step, UNKNOWN_OUTCOME_REASON};
use super::fixture::{CURSOR_ID, Fixture};
use super::versions::build_version_plan;

/// Creates a fixture whose batches are staged after they are sent, and in which the version 1 is pending.
fn create_fixture() -> Fixture {
    let fixture = Fixture::new(build_version_plan());
    fixture.destination.lock().late_staging_cycle = vec![true];
    fixture.put_version(1, "a", "key");
    fixture
}

fn wait_for_deposition(fixture: &Fixture) {
    fixture.wait_until("the job to stop", || fixture.get_status().health == Health::Stopped);
    assert_eq!(fixture.get_status().last_error.unwrap().code, ErrorCode::Conflict);
}

#[test]
fn late_staged_batch_is_delivered_once_whichever_step_fails() {
    let steps = [
        Step::Connect,
        Step::Start,
        Step::Prepare,
        Step::Send,
        Step::TakeLateReceipt,
    ];
    for step in steps {
        for behavior in [CommitBehavior::FailBeforeCommit, CommitBehavior::CommitThenFail] {
            let mut fixture = create_fixture();
            // The first job leaves a staged batch, so that `Connect` and `Start` fail during a recovery.
            fixture.destination.lock().commit_behaviors = [CommitBehavior::FailFatally, behavior].into();
            fixture.start_job();
            fixture.wait_until("the job to stop", || fixture.get_status().health == Health::Stopped);

            fixture.destination.lock().failing_steps.push_back(step);
            fixture.start_job();
            fixture.wait_for_numbers(0);
            fixture.put_version(2, "a", "key");
            assert_eq!(fixture.wait_for_numbers(0), [1, 2], "{step:?}, {behavior:?}");
            assert_eq!(fixture.get_status().delivery_errors, 2, "{step:?}, {behavior:?}");
        }
    }
}

#[test]
fn staged_batch_is_kept_until_the_destination_reports_its_outcome() {
    let mut fixture = create_fixture();
    fixture.start_job();
    fixture.wait_for_numbers(0);

    fixture.destination.lock().commit_behaviors = [CommitBehavior::CommitThenFail].into();
    fixture.destination.lock().failing_steps = [Step::Connect; 3].into();
    fixture.put_version(2, "a", "key");
    assert_eq!(fixture.wait_for_numbers(0), [1, 2]);
    assert_eq!(fixture.destination.lock().attempted_batches.len(), 2);
    assert!(fixture.destination.lock().failing_steps.is_empty());
}

#[test]
fn batch_with_an_unknown_outcome_is_resent_and_reported() {
    let mut fixture = create_fixture();
    fixture.destination.lock().commit_behaviors = [CommitBehavior::CommitWithoutEvidence].into();
    fixture.start_job();
    assert_eq!(fixture.wait_for_numbers(0), [1, 1]);
    assert_eq!(fixture.get_status().last_error.unwrap().message, UNKNOWN_OUTCOME_REASON);
}

#[test]
fn runner_claims_its_cursor_once() {
    let mut fixture = create_fixture();
    let earlier_lease = fixture.store.claim_cursor(CURSOR_ID).unwrap();
    fixture.destination.lock().failing_steps = [Step::Connect, Step::Send].into();
    fixture.start_job();
    assert_eq!(fixture.wait_for_numbers(0), [1]);
    let later_lease = fixture.store.claim_cursor(CURSOR_ID).unwrap();
    assert_eq!(later_lease.epoch, earlier_lease.epoch + 2);
}

#[test]
fn deposed_runner_commits_nothing_and_does_not_reclaim_its_cursor() {
    for is_staged_after_send in [false, true] {
        let mut fixture = create_fixture();
        fixture.destination.lock().late_staging_cycle = vec![is_staged_after_send];
        fixture.start_job();
        fixture.wait_for_numbers(0);
        let new_lease = fixture.store.claim_cursor(CURSOR_ID).unwrap();
        fixture.put_version(2, "a", "key");
        wait_for_deposition(&fixture);
        assert_eq!(fixture.destination.lock().attempted_batches.len(), 1);
        fixture.take_snapshot().check_lease(new_lease).unwrap();

        fixture.start_job();
        assert_eq!(fixture.wait_for_numbers(0), [1, 2]);
    }
}

#[test]
fn deposed_runner_does_not_reconnect() {
    let mut fixture = create_fixture();
    fixture.start_job();
    fixture.wait_for_numbers(0);
    fixture.store.claim_cursor(CURSOR_ID).unwrap();
    fixture.destination.lock().failing_steps = [Step::Prepare].into();
    fixture.put_version(2, "a", "key");
    wait_for_deposition(&fixture);
    assert_eq!(fixture.destination.lock().connect_count, 1);
}
