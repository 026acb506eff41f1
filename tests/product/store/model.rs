//! A map that tests compare with the contents of a store.

use std::collections::BTreeMap;

use docflume_pipeline::DurableStore;
use docflume_store::{Document, Operation, Result, Snapshot};
use fastrand::Rng;

use super::{build_json, build_put};

/// The JSON of each document, by id. Tests compare two models with `assert!`, because they are too large to print.
pub type Model = BTreeMap<String, String>;

pub fn collect_collection_scan(entries: impl Iterator<Item = Result<(u64, Document)>>) -> Model {
    entries
        .map(Result::unwrap)
        .map(|(_, document)| (document.id, document.json))
        .collect()
}

/// Asserts that the id index and the change order of `snapshot` agree, and returns its documents.
pub fn read_snapshot(snapshot: &Snapshot) -> Model {
    let documents = snapshot.scan_prefix("", None).unwrap().map(Result::unwrap);
    let model_by_id: Model = documents.map(|document| (document.id, document.json)).collect();
    let model_by_etag = collect_collection_scan(snapshot.scan_collection("C", 0..u64::MAX).unwrap());
    assert_eq!(model_by_id, model_by_etag);
    model_by_id
}

pub fn read_store(store: &DurableStore) -> Model {
    read_snapshot(&store.take_snapshot().unwrap())
}

/// Returns random operations, and applies them to `model`.
pub fn generate_operations(rng: &mut Rng, model: &mut Model) -> Vec<Operation> {
    let mut operations = Vec::new();
    for _ in 0..rng.usize(1..6) {
        let id = format!("d/{}", rng.u8(..40));
        if rng.u8(..4) == 0 {
            model.remove(&id);
            operations.push(Operation::delete(id));
        } else {
            let value = format!("\"{}{}\"", rng.u64(..), "x".repeat(rng.usize(..6000)));
            operations.push(build_put(&id, "C", &value));
            model.insert(id, build_json("C", &value));
        }
    }
    operations
}

/// Returns the documents `d/0` to `d/499`, with a value that depends on `round`.
pub fn build_model(round: u32) -> Model {
    let json = build_json("C", format!("\"{}\"", round.to_string().repeat(1000)));
    Model::from_iter((0..500).map(|number| (format!("d/{number}"), json.clone())))
}

pub fn build_puts(round: u32) -> Vec<Operation> {
    build_model(round)
        .iter()
        .map(|(id, json)| Operation::put(id, json).unwrap())
        .collect()
}
