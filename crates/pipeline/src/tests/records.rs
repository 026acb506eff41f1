//! Jobs that read records.

use std::ops::Range;

use docflume_api::{ErrorCode, ErrorPolicy, Formats, Health};
use docflume_connector::{BatchLimits, Endpoint, ScriptPlan};

use super::destination::CommitBehavior;
use super::fixture::{CURSOR_ID, Fixture};
use super::source::{STREAM, TOPIC};

fn build_plan(max_item_count: usize) -> ScriptPlan {
    ScriptPlan {
        topics: vec![TOPIC.into()],
        batch_limits: BatchLimits {
            max_item_count,
            ..BatchLimits::default()
        },
        ..ScriptPlan::new("main", Endpoint::Connector, Endpoint::Connector, &Formats::default())
    }
}

fn format_numbers(numbers: Range<u64>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}

fn start_fixture(plan: ScriptPlan, values: Vec<String>, behaviors: &[CommitBehavior]) -> Fixture {
    let mut fixture = Fixture::new(plan);
    *fixture.partition.lock() = values;
    fixture.destination.lock().commit_behaviors.extend(behaviors);
    fixture.start_job();
    fixture
}

fn get_confirmed_offset(fixture: &Fixture) -> u64 {
    fixture
        .take_snapshot()
        .get_position(CURSOR_ID, STREAM)
        .unwrap()
        .map_or(0, |position| position.offset)
}

fn wait_for_offset(fixture: &Fixture, offset: u64) {
    fixture.wait_until("the confirmed offset", || get_confirmed_offset(fixture) == offset);
}

#[test]
fn batch_that_commits_and_then_fails_is_not_resent() {
    let fixture = start_fixture(build_plan(10), format_numbers(0..3), &[CommitBehavior::CommitThenFail]);
    wait_for_offset(&fixture, 3);
    assert_eq!(fixture.destination.lock().attempted_batches, [format_numbers(0..3)]);
    assert_eq!(fixture.get_status().last_error.unwrap().code, ErrorCode::ServiceError);
}

#[test]
fn batch_that_fails_before_its_commit_is_resent() {
    let fixture = start_fixture(
        build_plan(10),
        format_numbers(0..3),
        &[CommitBehavior::FailBeforeCommit],
    );
    wait_for_offset(&fixture, 3);
    assert_eq!(fixture.destination.lock().attempted_batches.len(), 2);
    assert_eq!(fixture.list_committed_bodies(), format_numbers(0..3));
    assert_eq!(fixture.list_dead_letters().len(), 0);
}

#[test]
fn hanging_commit_is_cancelled_by_a_shutdown_and_resent_after_a_restart() {
    let mut fixture = start_fixture(build_plan(10), format_numbers(0..3), &[CommitBehavior::Hang]);
    fixture.wait_until("the commit", || fixture.destination.lock().attempted_batches.len() == 1);
    fixture.stop_job();
    assert!(fixture.take_snapshot().get_staged_batch(CURSOR_ID).unwrap().is_some());
    assert_eq!(get_confirmed_offset(&fixture), 0);

    fixture.start_job();
    wait_for_offset(&fixture, 3);
    assert_eq!(fixture.list_committed_bodies(), format_numbers(0..3));
}

#[test]
fn fatal_error_stops_the_job_without_confirming_its_batch() {
    let fixture = start_fixture(build_plan(10), format_numbers(0..3), &[CommitBehavior::FailFatally]);
    fixture.wait_until("the job to stop", || fixture.get_status().health == Health::Stopped);
    assert_eq!(get_confirmed_offset(&fixture), 0);
    assert_eq!(fixture.get_status().next_retry_at, None);
}

#[test]
fn rejected_record_becomes_a_dead_letter_and_is_delivered_by_a_retry() {
    let mut fixture = Fixture::new(build_plan(10));
    *fixture.partition.lock() = format_numbers(0..3);
    fixture.destination.lock().rejected_bodies.insert("1".into());
    fixture.start_job();
    wait_for_offset(&fixture, 3);
    assert_eq!(fixture.list_committed_bodies(), ["0", "2"]);
    let [dead_letter] = &fixture.list_dead_letters()[..] else {
        panic!("expected one dead letter")
    };
    assert_eq!(dead_letter.id, "input/0/1");
    assert_eq!(dead_letter.reason, "scripted rejection");

    fixture.destination.lock().rejected_bodies.clear();
    fixture.store.retry_dead_letters(CURSOR_ID, &[dead_letter.key]).unwrap();
    fixture.wait_until("the retry", || fixture.list_dead_letters().is_empty());
    assert_eq!(fixture.list_committed_bodies(), ["0", "2", "1"]);
}

#[test]
fn stop_policy_delivers_exactly_the_records_before_a_bad_one() {
    let plan = ScriptPlan {
        error_policy: ErrorPolicy::Stop,
        ..build_plan(10)
    };
    let fixture = start_fixture(plan, vec!["0".into(), "not JSON".into(), "2".into()], &[]);
    fixture.wait_until("the job to stop", || fixture.get_status().health == Health::Stopped);
    assert_eq!(fixture.list_committed_bodies(), ["0"]);
    assert_eq!(get_confirmed_offset(&fixture), 1);
    assert_eq!(fixture.get_status().last_error.unwrap().code, ErrorCode::BadRecord);
}

#[test]
fn partially_committed_batch_is_replayed_without_later_records() {
    let mut fixture = Fixture::new(build_plan(10));
    *fixture.partition.lock() = format_numbers(0..3);
    fixture.destination.lock().can_commit_partially = true;
    fixture
        .destination
        .lock()
        .commit_behaviors
        .extend([CommitBehavior::CommitPartially, CommitBehavior::FailFatally]);
    fixture.start_job();
    fixture.wait_until("the job to stop", || fixture.get_status().health == Health::Stopped);

    *fixture.partition.lock() = format_numbers(0..5);
    fixture.start_job();
    wait_for_offset(&fixture, 5);
    let replayed_batch = format_numbers(0..3);
    let expected = [
        replayed_batch.clone(),
        replayed_batch.clone(),
        replayed_batch,
        format_numbers(3..5),
    ];
    assert_eq!(fixture.destination.lock().attempted_batches, expected);
}

#[test]
fn random_faults_deliver_each_record_once_and_in_order() {
    const RECORD_COUNT: u64 = 60;
    const BEHAVIORS: [CommitBehavior; 3] = [
        CommitBehavior::Succeed,
        CommitBehavior::FailBeforeCommit,
        CommitBehavior::CommitThenFail,
    ];
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut fixture = Fixture::new(build_plan(random.usize(1..10)));
        let values = format_numbers(0..RECORD_COUNT);
        let (rejected, accepted): (Vec<_>, Vec<_>) = values.iter().cloned().partition(|_| random.u8(..10) == 0);
        *fixture.partition.lock() = values;
        fixture.destination.lock().rejected_bodies.extend(rejected.clone());
        fixture
            .destination
            .lock()
            .commit_behaviors
            .extend((0..40).filter_map(|_| random.choice(BEHAVIORS)));
        fixture.start_job();

        wait_for_offset(&fixture, RECORD_COUNT);
        assert_eq!(fixture.list_committed_bodies(), accepted, "seed {seed}");
        let dead_letter_ids: Vec<_> = fixture.list_dead_letters().into_iter().map(|entry| entry.id).collect();
        let rejected_ids: Vec<_> = rejected.iter().map(|offset| format!("{STREAM}/{offset}")).collect();
        assert_eq!(dead_letter_ids, rejected_ids, "seed {seed}");
    }
}

#[test]
fn sink_script_sees_the_writes_of_earlier_records() {
    let script = "const total = load('total'); put('total', { Sum: (total ? total.Sum : 0) + this.Amount });";
    let plan = ScriptPlan {
        script_source: Some(script.into()),
        output: Endpoint::Documents,
        ..build_plan(4)
    };
    let values = (1..=10).map(|amount| format!(r#"{{"Amount":{amount}}}"#)).collect();
    let fixture = start_fixture(plan, values, &[]);
    wait_for_offset(&fixture, 10);
    assert_eq!(
        fixture.take_snapshot().get_document("total").unwrap().unwrap().json,
        r#"{"Sum":55}"#
    );
    // Each put is a version, however the records are grouped into commits.
    assert_eq!(fixture.take_snapshot().get_last_etag().unwrap(), 10);
}

#[test]
fn undeclared_partial_commit_stops_the_job() {
    let fixture = start_fixture(build_plan(10), format_numbers(0..3), &[CommitBehavior::CommitPartially]);
    fixture.wait_until("the job to stop", || fixture.get_status().health == Health::Stopped);
    assert_eq!(fixture.get_status().last_error.unwrap().code, ErrorCode::Internal);
    assert_eq!(fixture.destination.lock().attempted_batches.len(), 1);
}
