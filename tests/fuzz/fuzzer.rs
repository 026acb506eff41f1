//! Runs libFuzzer on the target that `FUZZ_TARGET` names.
#![no_main]

use std::sync::LazyLock;

use docflume_fuzz::{Check, TARGETS};

static CHECK: LazyLock<Check> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is not set: use scripts/fuzz");
    let target = TARGETS.iter().find(|(target_name, _)| *target_name == name);
    target.unwrap_or_else(|| panic!("there is no fuzz target '{name}'")).1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHECK(input));
