//! Fails each write, sync and resize of the data file and of the log in turn, and restarts on what has survived.

use docflume_pipeline::DurableStore;
use fastrand::Rng;

use super::commit_write;
use super::model::{Model, generate_operations, read_store};
use crate::faulty_disk::FaultyStorage;

/// The contents that a restart may find.
#[derive(Default)]
struct Outcome {
    acknowledged_model: Model,
    /// Includes the write that has failed, if any.
    attempted_model: Model,
}

/// Opens the database twice, and writes enough for a checkpoint each time. Stops at the first error.
fn run_workload(storage: &FaultyStorage, rng: &mut Rng, outcome: &mut Outcome) -> docflume_store::Result<()> {
    for _ in 0..2 {
        let store = storage.open_store()?;
        for _ in 0..4 {
            store
                .write(generate_operations(rng, &mut outcome.attempted_model))
                .wait()?;
            outcome.acknowledged_model = outcome.attempted_model.clone();
        }
    }
    Ok(())
}

/// Asserts that a write to `store` and its contents survive a power loss.
fn assert_durable(store: &DurableStore, storage: &FaultyStorage, rng: &mut Rng, context: &str) {
    let mut expected = read_store(store);
    commit_write(store, generate_operations(rng, &mut expected));
    let restarted_store = storage.simulate_power_loss(rng).open_store().unwrap();
    assert!(read_store(&restarted_store) == expected, "{context}");
}

#[test]
fn crash_at_any_write_or_sync_keeps_the_acknowledged_writes_and_a_prefix_of_the_others() {
    for operation_count in 0.. {
        let context = format!("operation_count {operation_count}");
        let mut storage = FaultyStorage::create();
        storage.policy.max_log_bytes = 15_000;
        storage.fail_after(operation_count);
        let mut outcome = Outcome::default();
        let result = run_workload(&storage, &mut Rng::with_seed(1), &mut outcome);
        storage.clear_faults();

        let mut rng = Rng::with_seed(operation_count);
        // After a restart of only the process, the page cache still has the writes whose sync has failed.
        for restarted_storage in [storage.simulate_power_loss(&mut rng), storage] {
            let store = restarted_storage
                .open_store()
                .unwrap_or_else(|error| panic!("{context}: {error}"));
            let actual = read_store(&store);
            assert!(
                actual == outcome.acknowledged_model || actual == outcome.attempted_model,
                "{context}"
            );
            assert_durable(&store, &restarted_storage, &mut rng, &context);
        }
        if result.is_ok() {
            assert!(operation_count > 50, "{context}");
            return;
        }
    }
}
