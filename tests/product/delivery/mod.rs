//! Delivery of documents to Kafka by ETL tasks, with and without faults.

mod atomic_batches;
mod backfill;
mod changes;
mod chaos;
mod chaos_checker;
mod copies;
mod crashes;
mod dead_letters;
mod events;
mod key_order;
mod lifecycle;
mod missing_topics;
mod outages;
mod outbox;
mod previews;
mod resource_limits;
mod retention;
mod tail;
mod versions;
