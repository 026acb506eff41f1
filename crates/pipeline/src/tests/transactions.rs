//! The messages of one transaction of the store are committed in one batch.

use std::collections::HashMap;
use std::time::Duration;

use docflume_connector::{BatchLimits, ScriptPlan};

use super::destination::{CommitBehavior, Step};
use super::fixture::{CURSOR_ID, Fixture};
use super::versions::{Version, build_version_plan};

/// More versions than the reader reads from one snapshot.
const LARGE_TRANSACTION_SIZE: u64 = 2500;

fn create_fixture(max_item_count: usize) -> Fixture {
    Fixture::new(ScriptPlan {
        batch_limits: BatchLimits {
            max_item_count,
            ..BatchLimits::default()
        },
        ..build_version_plan()
    })
}

fn write_large_transaction(fixture: &Fixture) {
    let build_version = |number: u64| Version::new(number, &number.to_string(), "key");
    fixture.write_transaction(&Vec::from_iter((0..LARGE_TRANSACTION_SIZE).map(build_version)));
}

#[test]
fn transaction_that_exceeds_the_batch_limits_is_one_batch() {
    let mut fixture = create_fixture(10);
    write_large_transaction(&fixture);
    fixture.start_job();
    fixture.wait_for_numbers(0);
    fixture.put_version(LARGE_TRANSACTION_SIZE, "last", "key");
    fixture.wait_for_numbers(0);
    let expected = [Vec::from_iter(0..LARGE_TRANSACTION_SIZE), vec![LARGE_TRANSACTION_SIZE]];
    assert_eq!(fixture.list_number_batches(), expected);
}

#[test]
fn retried_versions_of_one_transaction_are_one_batch() {
    let mut fixture = create_fixture(10);
    write_large_transaction(&fixture);
    (0..LARGE_TRANSACTION_SIZE).for_each(|number| fixture.reject_number(number));
    fixture.start_job();
    fixture.wait_for_numbers(LARGE_TRANSACTION_SIZE);
    fixture.stop_job();

    fixture.destination.lock().rejected_bodies.clear();
    let keys: Vec<_> = fixture.list_dead_letters().iter().map(|entry| entry.key).collect();
    fixture.store.retry_dead_letters(CURSOR_ID, &keys).unwrap();
    fixture.start_job();
    fixture.wait_for_numbers(0);
    assert_eq!(
        fixture.list_number_batches(),
        [Vec::from_iter(0..LARGE_TRANSACTION_SIZE)]
    );
}

/// Some transactions exceed the byte limit of the reader's chunks. Each updates a few documents repeatedly.
fn generate_transactions(random: &mut fastrand::Rng) -> Vec<Vec<Version>> {
    let mut numbers = 0..;
    let mut transactions = Vec::new();
    for _ in 0..25 {
        let version_count = if random.u8(..12) == 0 { 80 } else { random.usize(1..6) };
        let build_version = |number| Version {
            padding_bytes: random.usize(1..60_000),
            ..Version::new(number, &random.u8(..10).to_string(), "key")
        };
        transactions.push(numbers.by_ref().take(version_count).map(build_version).collect());
    }
    transactions
}

fn script_random_faults(fixture: &Fixture, random: &mut fastrand::Rng) {
    const BEHAVIORS: [CommitBehavior; 3] = [
        CommitBehavior::Succeed,
        CommitBehavior::FailBeforeCommit,
        CommitBehavior::CommitThenFail,
    ];
    const STEPS: [Step; 4] = [Step::Prepare, Step::Send, Step::Connect, Step::Start];
    let mut destination = fixture.destination.lock();
    destination.commit_behaviors = (0..8).filter_map(|_| random.choice(BEHAVIORS)).collect();
    destination.failing_steps = (0..4).filter_map(|_| random.choice(STEPS)).collect();
    destination.late_staging_cycle = (0..3).map(|_| random.bool()).collect();
    // Every delivery counts as slow, so that batches are divided into parts of the minimum size.
    destination.batch_timeout = Some(Duration::from_nanos(1));
}

#[test]
fn no_batch_splits_a_transaction_under_small_limits_and_random_faults() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut fixture = create_fixture(random.usize(1..8));
        script_random_faults(&fixture, &mut random);
        let transactions = generate_transactions(&mut random);
        let numbers = transactions.iter().flatten().map(|version| version.number);
        let (rejected, accepted): (Vec<_>, Vec<_>) = numbers.partition(|_| random.u8(..15) == 0);
        rejected.iter().for_each(|&number| fixture.reject_number(number));
        for transaction in &transactions {
            fixture.write_transaction(transaction);
            if random.u8(..10) == 0 {
                fixture.start_job();
            }
        }
        fixture.start_job();
        assert_eq!(fixture.wait_for_numbers(rejected.len() as u64), accepted, "seed {seed}");

        let mut batch_indexes = HashMap::new();
        for (batch_index, numbers) in fixture.list_number_batches().into_iter().enumerate() {
            batch_indexes.extend(numbers.into_iter().map(|number| (number, batch_index)));
        }
        for transaction in &transactions {
            let find_batch = |version: &Version| batch_indexes.get(&version.number);
            let indexes: Vec<_> = transaction.iter().filter_map(find_batch).collect();
            assert_eq!(indexes.first(), indexes.last(), "seed {seed}");
        }
        assert!(fixture.list_number_batches().len() > 1, "seed {seed}");
    }
}
