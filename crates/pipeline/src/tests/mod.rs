//! Runs jobs on an in-memory store, between an in-memory source and a destination with scripted faults.

mod destination;
mod documents;
mod fixture;
mod ordering;
mod records;
mod recovery;
mod source;
mod transactions;
mod versions;
