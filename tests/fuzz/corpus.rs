//! Replays the seed inputs of each fuzz target, and the inputs with which the fuzzer has found a bug.

use std::path::Path;

#[test]
fn every_input_in_the_corpus_passes_its_check() {
    for (name, check) in docflume_fuzz::TARGETS {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
        let paths = Vec::from_iter(directory.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        assert!(!paths.is_empty(), "{name} has no inputs");
        for path in paths {
            println!("checking {}", path.display());
            check(&std::fs::read(path).unwrap());
        }
    }
}
