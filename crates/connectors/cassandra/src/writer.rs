//! The destination, which writes each batch and reports the records that Cassandra rejects.
//!
//! The timestamp of a write is its record's `read_at_micros`, which increases with each record. Cassandra keeps the
//! write with the latest timestamp, so the order within a key holds in whatever order the writes arrive. The database
//! stores a high-water mark of the timestamps before they are used, so they also increase after a restart.
//!
//! A second insert with the same timestamp would duplicate the elements of a list. Each cause of a repeat avoids that:
//!
//! - After a crash or an outage, the records are read again and have later timestamps.
//! - The driver does not retry an insert into a table with lists.
//! - When a batch is sent again after a rejection, its completed writes are skipped.
//! - A dead letter keeps its timestamp, and is written with [`Table::reinsert`](crate::table::Table::reinsert).

use docflume_api::{CassandraTask, ErrorPolicy};
use docflume_connector::{
    ConnectorContext, ConnectorError, ConnectorRuntime, Destination, Item, Receipts, RecoveryOutcome, Rejection,
};

use crate::connection::Connection;

pub struct Writer {
    context: ConnectorContext,
    runtime: ConnectorRuntime,
    connection: Option<Connection>,
}

impl Writer {
    pub fn new(context: ConnectorContext, runtime: ConnectorRuntime) -> Self {
        Self {
            context,
            runtime,
            connection: None,
        }
    }
}

impl Destination for Writer {
    fn connect(&mut self, _receipts: &Receipts) -> Result<RecoveryOutcome, ConnectorError> {
        let connection = self
            .runtime
            .block_on(Connection::open(&self.context))?
            .map_err(make_transient)?;
        self.connection = Some(connection);
        Ok(RecoveryOutcome::Aborted)
    }

    fn send_batch(&mut self, batch: &[&Item], _receipt: Option<&str>) -> Result<(), ConnectorError> {
        let connection = self.connection.as_mut().ok_or(ConnectorError::Cancelled)?;
        let stops_at_rejection = self.context.get_definition::<CassandraTask>()?.error_policy != ErrorPolicy::Park;
        let mut outcome = self
            .runtime
            .block_on(connection.write_batch(batch, stops_at_rejection))??;
        if outcome.rejections.is_empty() {
            connection.clear_completed_writes();
            return Ok(());
        }
        // A rejection under an outdated schema is not the fault of the record, which is therefore sent again.
        let has_schema_changed = self
            .runtime
            .block_on(connection.refresh_tables(&self.context))?
            .map_err(make_transient)?;
        if has_schema_changed {
            outcome.rejections.clear();
        }
        connection.record_completed_writes(batch, &outcome);
        let rejections = outcome
            .rejections
            .into_iter()
            .map(|(item_index, reason)| Rejection { item_index, reason });
        Err(ConnectorError::Rejected(rejections.collect()))
    }

    fn commit_batch(&mut self) -> Result<(), ConnectorError> {
        Ok(())
    }

    fn disconnect(&mut self) {
        self.connection = None;
    }

    /// An interrupted batch is read again like any other input, since its writes are repeatable.
    fn can_commit_partially(&self) -> bool {
        false
    }
}

/// Makes a fatal `error` transient. While a task runs, a table that has been dropped or altered may be restored.
fn make_transient(error: ConnectorError) -> ConnectorError {
    match error {
        ConnectorError::Fatal(diagnostic) => ConnectorError::from_transient(diagnostic),
        _ => error,
    }
}
