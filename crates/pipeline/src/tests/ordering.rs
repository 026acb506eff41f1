//! The order of versions that wait behind a dead letter, or for a topic.

use std::collections::HashMap;

use docflume_common::Position;
use docflume_connector::ScriptPlan;
use docflume_store::{DeadLetterKey, Progress};

use super::destination::REJECTION_REASON;
use super::fixture::{CURSOR_ID, Fixture};
use super::versions::{Version, build_version_plan};
use crate::cursor_owner::CursorOwner;

fn create_ordered_fixture() -> Fixture {
    Fixture::new(ScriptPlan {
        keeps_key_order: true,
        ..build_version_plan()
    })
}

/// Starts a job in which the version 1, of the document `failed`, blocks the key `k`.
fn start_blocked_fixture() -> Fixture {
    let mut fixture = create_ordered_fixture();
    fixture.reject_number(1);
    fixture.put_version(1, "failed", "k");
    fixture.start_job();
    fixture.wait_for_numbers(1);
    fixture
}

/// Discards the dead letters of the versions that the destination has rejected, and restarts the job.
fn discard_rejected_versions(fixture: &mut Fixture) {
    fixture.stop_job();
    let mut dead_letters = fixture.list_dead_letters();
    dead_letters.retain(|dead_letter| dead_letter.reason == REJECTION_REASON);
    let keys: Vec<_> = dead_letters.iter().map(|dead_letter| dead_letter.key).collect();
    fixture.store.discard_dead_letters(CURSOR_ID, &keys).unwrap();
    fixture.start_job();
}

#[test]
fn all_versions_of_a_held_document_are_released_in_commit_order() {
    let mut fixture = start_blocked_fixture();
    fixture.put_version(2, "held", "k");
    fixture.put_version(3, "other", "k");
    fixture.put_version(4, "held", "k");
    fixture.put_version(5, "held", "unblocked");
    fixture.put_version(6, "free", "free");
    assert_eq!(fixture.wait_for_numbers(5), [6]);
    discard_rejected_versions(&mut fixture);
    assert_eq!(fixture.wait_for_numbers(0), [6, 2, 3, 4, 5]);
}

#[test]
fn corrected_version_takes_over_the_position_of_the_failed_one() {
    let mut fixture = start_blocked_fixture();
    fixture.put_version(2, "held", "k");
    fixture.reject_number(3);
    fixture.put_version(3, "failed", "k");
    assert_eq!(fixture.wait_for_numbers(3), [0; 0]);
    fixture.start_job();
    fixture.put_version(4, "failed", "k");
    assert_eq!(fixture.wait_for_numbers(2), [4, 2]);
    let dead_letters = fixture.list_dead_letters();
    assert!(
        dead_letters
            .iter()
            .all(|entry| entry.id == "failed" && entry.is_superseded)
    );
}

#[test]
fn replaced_version_that_fails_again_does_not_block_its_key() {
    let fixture = start_blocked_fixture();
    fixture.put_version(2, "failed", "k");
    assert_eq!(fixture.wait_for_numbers(1), [2]);
    let key = fixture.list_dead_letters()[0].key;
    fixture.store.retry_dead_letters(CURSOR_ID, &[key]).unwrap();
    fixture.wait_for_numbers(1);
    fixture.put_version(3, "other", "k");
    assert_eq!(fixture.wait_for_numbers(1), [2, 3]);
}

#[test]
fn entry_of_format_1_keeps_its_position() {
    let mut fixture = create_ordered_fixture();
    fixture.put_version(0, "first", "first");
    fixture.put_version(1, "held", "k");
    fixture.put_version(2, "failed", "k");
    fixture.reject_number(1);
    fixture.reject_number(2);
    fixture.start_job();
    fixture.wait_for_numbers(2);
    fixture.stop_job();

    // The failed version has taken over the sequence number 1, which format 1 also uses as the name of its stream.
    let mut progress = Progress::default();
    for (dead_letter, sequence) in fixture.list_dead_letters().into_iter().zip([2, 1]) {
        let DeadLetterKey::Document(key) = dead_letter.key else {
            panic!("expected a document, got {dead_letter:?}")
        };
        let (id, collection_id, etag) = (dead_letter.id, key.collection_id, key.etag);
        let detail = format!(
            r#"{{"id":"{id}","version":[{collection_id},{etag}],"is_deletion":false,"keys":["k"],"is_held":{}}}"#,
            id == "held"
        );
        let position = Position {
            offset: sequence,
            detail: detail.into(),
        };
        let positions = &mut progress.records.positions;
        positions.insert(etag.to_string().into(), None);
        positions.insert(sequence.to_string().into(), Some(position));
    }
    let mut owner = CursorOwner::claim_cursor(&fixture.store, CURSOR_ID).unwrap();
    let batch = owner.create_batch(None, progress);
    let batch_id = batch.id;
    owner.stage_batch(batch).wait().unwrap();
    owner.confirm_batch(batch_id).wait().unwrap();

    fixture.destination.lock().rejected_bodies.clear();
    fixture.put_version(3, "later", "k");
    fixture.start_job();
    assert_eq!(fixture.wait_for_numbers(3), [0]);
    fixture.put_version(4, "failed", "k");
    assert_eq!(fixture.wait_for_numbers(1), [0, 4, 1, 3]);
    assert_eq!(fixture.take_snapshot().list_streams(CURSOR_ID, "", 9).unwrap(), [""; 0]);
}

#[test]
fn version_for_an_existing_topic_waits_behind_one_for_a_missing_topic() {
    let mut fixture = Fixture::new(build_version_plan());
    fixture.destination.lock().missing_topics.insert("Missing".into());
    fixture.write_transaction(&[Version::new(1, "a", "k").with_topic("Missing")]);
    fixture.put_version(2, "A", "k");
    fixture.put_version(3, "b", "k");
    fixture.start_job();
    assert_eq!(fixture.wait_for_numbers(2), [3]);
    fixture.start_job();
    fixture.put_version(4, "a", "k");
    assert_eq!(fixture.wait_for_numbers(3), [3]);
    fixture.destination.lock().missing_topics.clear();
    assert_eq!(fixture.wait_for_numbers(0), [3, 1, 2, 4]);
}

/// Asserts that the `numbers` of each group of `versions` ascend. A version's number is its index.
fn assert_ascending_by(numbers: &[u64], versions: &[Version], get_group: fn(&Version) -> &str, seed: u64) {
    let mut last_numbers = HashMap::new();
    for &number in numbers {
        let group = get_group(&versions[number as usize]);
        let last_number = last_numbers.insert(group, number);
        assert!(last_number < Some(number), "seed {seed}, group {group}: {numbers:?}");
    }
}

/// With an odd `seed` some versions are rejected. Their successors take over their positions, and so overtake other
/// documents with the same key.
fn check_order_of_random_versions(seed: u64) {
    const TOPICS: [&str; 6] = ["Events", "Events", "Events", "Events", "First", "Second"];
    let mut random = fastrand::Rng::with_seed(seed);
    let mut fixture = create_ordered_fixture();
    fixture.destination.lock().missing_topics = ["First".into(), "Second".into()].into();
    fixture.start_job();
    let has_rejections = seed % 2 == 1;
    let mut versions = Vec::new();
    let mut accepted_numbers = Vec::new();
    for number in 0..60 {
        if has_rejections && random.u8(..8) == 0 {
            fixture.reject_number(number);
        } else {
            accepted_numbers.push(number);
        }
        let version = Version::new(number, &random.u8(..12).to_string(), &random.u8(..8).to_string());
        versions.push(version.with_topic(random.choice(TOPICS).unwrap()));
        fixture.write_transaction(&versions[versions.len() - 1..]);
    }
    fixture.wait_until("an empty backlog", || fixture.get_status().pending == 0);
    fixture.destination.lock().missing_topics.remove("Second");
    fixture.wait_until("the retries for the second topic", || {
        let dead_letters = fixture.list_dead_letters();
        dead_letters.iter().all(|entry| !entry.reason.contains("'Second'"))
    });
    fixture.destination.lock().missing_topics.clear();
    while fixture.get_status().parked > 0 {
        discard_rejected_versions(&mut fixture);
        fixture.wait_until("a rejection or no dead letters", || {
            let dead_letters = fixture.list_dead_letters();
            let is_blocked = dead_letters.iter().any(|entry| entry.reason == REJECTION_REASON);
            dead_letters.is_empty() || (is_blocked && fixture.get_status().pending == 0)
        });
    }

    let mut numbers = fixture.wait_for_numbers(0);
    assert_ascending_by(&numbers, &versions, |version| &version.id, seed);
    if !has_rejections {
        assert_ascending_by(&numbers, &versions, |version| &version.key, seed);
    }
    numbers.sort();
    assert_eq!(numbers, accepted_numbers, "seed {seed}");
}

#[test]
fn automatic_retries_deliver_every_version_in_commit_order() {
    // Each run is idle for most of the time, until the next check for topics.
    std::thread::scope(|scope| {
        for seed in 0..12 {
            scope.spawn(move || check_order_of_random_versions(seed));
        }
    });
}
