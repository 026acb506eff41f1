//! The blocking HTTP client of a Docflume server. Its types and method names are those of the embedded API.
//!
//! ```no_run
//! use docflume_client::{Client, ConnectionString, EtlTask, Transform};
//!
//! # fn main() -> docflume_client::Result<()> {
//! let database = Client::new("http://127.0.0.1:8080")?.create_database("Shop")?;
//! database.put("orders/1", r#"{"Total": 12.50, "@metadata": {"@collection": "Orders"}}"#)?;
//! database.put_connection_string(ConnectionString::kafka("main", "127.0.0.1:9092"))?;
//! database.add_task(EtlTask::new("main").script(Transform::on(["Orders"], "loadToOrders(this);")))?;
//! # Ok(())
//! # }
//! ```

mod client;
mod connections;
mod database;
mod documents;
mod error;
mod operation;
mod tasks;
mod transport;

pub use client::Client;
pub use database::Database;
pub use docflume_api::*;
pub use docflume_common::{ChangeVector, Precondition};
pub use documents::Document;
pub use error::{Error, Result};
pub use operation::Operation;
pub use transport::Tls;
