//! Stores rows in atomic batches on a second thread, and records the outcome of each row in the report.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use docflume_client::{Database, Error as ClientError, Operation};

use super::operation_builder::{OperationBuilder, RowFlags, RowOperation};
use super::report::{ImportReport, RowLocation};

const BATCH_BYTES: usize = 2 << 20;
/// The estimated size of a command without its document.
const COMMAND_OVERHEAD_BYTES: usize = 128;
/// Bad Request, Conflict and Content Too Large: the HTTP statuses that a single row can cause.
const ROW_ERROR_STATUSES: [u16; 3] = [400, 409, 413];
/// A request that fails with a lower HTTP status has changed nothing.
const MIN_SERVER_ERROR_STATUS: u16 = 500;

struct QueuedRow {
    location: RowLocation,
    conversion_result: Result<RowOperation>,
}

type Batch = Vec<QueuedRow>;

/// Stores the rows that `read_rows` passes to the sink.
pub fn store_rows(
    database: &Database,
    operation_builder: OperationBuilder,
    read_rows: impl FnOnce(&mut RowSink) -> Result<()>,
) -> ImportReport {
    let (sender, receiver) = mpsc::sync_channel(1);
    let report = Mutex::default();
    let writer = BatchWriter {
        database,
        report: &report,
        id_hashes: HashSet::new(),
    };
    let read_result = std::thread::scope(|scope| {
        scope.spawn(move || writer.write_batches(receiver));
        let mut sink = RowSink {
            operation_builder,
            batch: Vec::new(),
            batch_bytes: 0,
            sender,
            report: &report,
        };
        let read_result = read_rows(&mut sink);
        let flush_result = sink.flush();
        read_result.and(flush_result)
    });
    let mut report = report.into_inner().unwrap_or_else(PoisonError::into_inner);
    // A write error concerns an earlier row than a read error does, so it takes precedence.
    if let Err(error) = read_result
        && report.fatal_error.is_none()
    {
        report.fatal_error = Some(format!("{error:#}. Nothing from there on was imported"));
    }
    report
}

fn lock_report(report: &Mutex<ImportReport>) -> MutexGuard<'_, ImportReport> {
    report.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Collects rows into batches, and sends each batch to the writer thread.
pub struct RowSink<'a> {
    operation_builder: OperationBuilder,
    batch: Batch,
    batch_bytes: usize,
    sender: SyncSender<Batch>,
    report: &'a Mutex<ImportReport>,
}

impl RowSink<'_> {
    /// Queues a row's document, or the reason why the row has none. Fails only if the import cannot continue.
    pub fn push_row(&mut self, location: RowLocation, json_result: Result<impl AsRef<str>>) -> Result<()> {
        let json_bytes = json_result.as_ref().map_or(0, |json| json.as_ref().len());
        let conversion_result = json_result.and_then(|json| self.operation_builder.build_operation(json.as_ref()));
        self.batch.push(QueuedRow {
            location,
            conversion_result,
        });
        self.batch_bytes += COMMAND_OVERHEAD_BYTES + json_bytes;
        if self.batch_bytes >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    pub fn lock_report(&self) -> MutexGuard<'_, ImportReport> {
        lock_report(self.report)
    }

    fn flush(&mut self) -> Result<()> {
        self.batch_bytes = 0;
        self.sender
            .send(std::mem::take(&mut self.batch))
            .map_err(|_| anyhow!("a write to the server failed"))
    }
}

/// A failed request that ends the import.
#[derive(Debug, thiserror::Error)]
enum WriteError {
    #[error("{cause}. Nothing from {first_row} on was imported")]
    NotApplied { cause: ClientError, first_row: RowLocation },
    #[error("{cause}. The rows from {first_row} to {last_row} are either all imported or none, and no later row is")]
    UnknownOutcome {
        cause: ClientError,
        first_row: RowLocation,
        last_row: RowLocation,
    },
}

struct RowMetadata {
    location: RowLocation,
    flags: RowFlags,
}

struct BatchWriter<'a> {
    database: &'a Database,
    report: &'a Mutex<ImportReport>,
    /// The hashes of the stored ids that have `RowFlags::can_repeat_id`.
    id_hashes: HashSet<u64>,
}

impl BatchWriter<'_> {
    /// Returns at the first `WriteError`. That drops `receiver`, which makes the sink's next flush fail.
    fn write_batches(mut self, receiver: Receiver<Batch>) {
        for batch in receiver {
            if let Err(error) = self.write_batch(batch) {
                lock_report(self.report).fatal_error = Some(error.to_string());
                return;
            }
        }
    }

    fn write_batch(&mut self, batch: Batch) -> Result<(), WriteError> {
        let mut rows = Vec::new();
        let mut operations = Vec::new();
        for row in batch {
            let location = row.location;
            match row.conversion_result {
                Ok(RowOperation { operation, flags }) => {
                    rows.push(RowMetadata { location, flags });
                    operations.push(operation);
                }
                Err(error) => lock_report(self.report).record_rejected_row(location, format!("{error:#}")),
            }
        }
        self.write_with_bisection(&rows, &operations)
    }

    /// The server rejects a batch as a whole, so bisection finds the invalid rows. `rows` describes `operations`.
    fn write_with_bisection(&mut self, rows: &[RowMetadata], operations: &[Operation]) -> Result<(), WriteError> {
        if rows.is_empty() {
            return Ok(());
        }
        let cause = match self.database.write_preserving_last_modified(operations) {
            Ok(results) => {
                for (row, result) in rows.iter().zip(results) {
                    self.record_stored_row(row, &result.id);
                }
                return Ok(());
            }
            Err(error) => error,
        };
        let first_row = rows[0].location;
        match cause {
            ClientError::Rejected { status, .. } if ROW_ERROR_STATUSES.contains(&status) => {
                if rows.len() == 1 {
                    lock_report(self.report).record_rejected_row(first_row, cause.to_string());
                    return Ok(());
                }
                let middle_index = rows.len() / 2;
                self.write_with_bisection(&rows[..middle_index], &operations[..middle_index])?;
                self.write_with_bisection(&rows[middle_index..], &operations[middle_index..])
            }
            ClientError::Rejected { status, .. } if status < MIN_SERVER_ERROR_STATUS => {
                Err(WriteError::NotApplied { cause, first_row })
            }
            _ => Err(WriteError::UnknownOutcome {
                cause,
                first_row,
                last_row: rows[rows.len() - 1].location,
            }),
        }
    }

    /// `stored_id` has the letter case of the id's first write, so ids that differ only in case have one hash.
    fn record_stored_row(&mut self, row: &RowMetadata, stored_id: &str) {
        let mut report = lock_report(self.report);
        if row.flags.can_repeat_id {
            let id_hash = self.id_hashes.hasher().hash_one(stored_id);
            let is_new = self.id_hashes.insert(id_hash);
            if !is_new {
                report.record_repeated_id(row.location, stored_id);
                return;
            }
        }
        report.imported_count += 1;
        report.without_collection_count += u64::from(row.flags.is_missing_collection);
    }
}
