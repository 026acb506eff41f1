//! An embedded document database that publishes its changes to Kafka, exactly once.
//!
//! ```
//! use docflume::{ConnectionString, Database, EtlTask, Transform};
//!
//! # fn main() -> docflume::Result<()> {
//! # let directory = tempfile::tempdir().unwrap();
//! let shop = Database::open(directory.path().join("Shop"))?;
//! shop.put("orders/1", r#"{"Total": 12.50, "@metadata": {"@collection": "Orders"}}"#)?;
//!
//! shop.put_connection_string(ConnectionString::kafka("main", "127.0.0.1:9092"))?;
//! let script = Transform::on(["Orders"], "loadToOrders({ Id: id(this), Total: this.Total });");
//! let task = EtlTask::new("main").script(script);
//! # let task = task.into_disabled();
//! let saved = shop.add_task(task)?;
//! println!("grant Kafka's ACLs to {}", saved.scripts[0].transactional_id);
//! # Ok(())
//! # }
//! ```

mod backfill;
mod bulk_insert;
mod connections;
mod database;
mod dead_letter_selection;
mod dead_letters;
mod definitions;
mod dry_run;
mod error;
mod location;
mod location_conflicts;
mod maintenance;
mod notices;
mod options;
mod planner;
mod preview;
mod scheduler;
mod secrets;
mod snapshot;
mod task_editor;
mod task_inspection;
mod tasks;
mod thread;
mod validation;
mod warnings;

pub use bulk_insert::BulkInsert;
pub use connections::test_kafka_connection;
pub use database::Database;
pub use docflume_api::*;
pub use docflume_common::{ChangeVector, Precondition};
pub use docflume_connector::{ConnectorRegistry, Tail};
pub use docflume_kafka::Identity;
pub use docflume_pipeline::CommitHandle;
pub use docflume_script::TYPE_DECLARATIONS as SCRIPT_TYPE_DECLARATIONS;
pub use docflume_store::{
    CollectionSize, DEFAULT_MAX_RETAINED_BYTES, Document, Error as StoreError, MAX_DEPTH, MAX_DOCUMENT_BYTES,
    MAX_ID_BYTES, Operation, WriteResult,
};
pub use error::{Error, Result};
pub use options::Options;
pub use snapshot::Snapshot;
