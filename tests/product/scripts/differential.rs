//! Differential testing of the native tier against Boa, on generated scripts and documents.

use super::generator::{generate_input, generate_script};
use super::support::{compile_etl_script, run_on_document};

const DEFAULT_SCRIPT_COUNT: u64 = 1500;
const DOCUMENTS_PER_SCRIPT: usize = 6;

/// The environment variable `DOCFLUME_SCRIPTS` overrides the number of scripts.
#[test]
fn native_tier_and_boa_produce_identical_output_and_errors() {
    let script_count = std::env::var("DOCFLUME_SCRIPTS").map_or(DEFAULT_SCRIPT_COUNT, |count| count.parse().unwrap());
    let mut run_count = 0;
    let mut native_run_count = 0;
    for seed in 0..script_count {
        let mut random = fastrand::Rng::with_seed(seed);
        let source = generate_script(&mut random);
        let script = compile_etl_script(&source);
        let boa_script = compile_etl_script(&source).force_boa();
        for _ in 0..DOCUMENTS_PER_SCRIPT {
            let document = generate_input(&mut random);
            let previous_boa_run_count = script.get_boa_run_count();
            let result = run_on_document(&script, &document);
            run_count += 1;
            if script.get_boa_run_count() == previous_boa_run_count {
                native_run_count += 1;
                assert_eq!(
                    result,
                    run_on_document(&boa_script, &document),
                    "seed {seed}\n{source}\n{document:?}"
                );
            }
        }
    }
    assert!(
        native_run_count * 2 > run_count,
        "only {native_run_count} of {run_count} runs used the native tier; expected more than half"
    );
}
