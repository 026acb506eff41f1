//! Tests of the state machine, which apply commands directly on an in-memory backend with a fixed context.

mod backfill;
mod batches;
mod cleanup;
mod dead_letters;
mod determinism;
mod every_version_model;
mod format;
mod garbage_collection;
mod latest_state_model;
mod preconditions;
mod requests;
mod test_store;
mod versions;
