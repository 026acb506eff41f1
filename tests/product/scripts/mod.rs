//! The behaviour of scripts on both execution tiers, without a database or a broker.

mod changes;
mod differential;
mod generator;
mod language;
mod limits;
mod messages;
mod numbers;
mod output_validity;
mod partition_keys;
mod ravendb;
mod runtime_errors;
mod support;
mod writes;
