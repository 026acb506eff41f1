//! A session with the prepared statements of one task, which executes the writes of a batch concurrently.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use docflume_api::{CassandraTask, ErrorCode};
use docflume_connector::{ConnectorContext, ConnectorError, Item};
use futures_util::{StreamExt, stream};
use scylla::client::session::Session;
use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::value::{CqlValue, MaybeUnset};

use crate::lists::build_removal_values;
use crate::mapping::MappingError;
use crate::session::{convert_driver_error, open_session};
use crate::table::{Table, prepare_tables};

const MAX_CONCURRENT_WRITE_COUNT: usize = 256;
/// By default, Cassandra closes the connection on a frame of 16 MiB, which would look like an outage.
const MAX_ROW_BYTES: usize = 15 << 20;

pub struct Connection {
    session: Session,
    tables: Vec<Table>,
    /// The writes that earlier attempts at the current batch have completed.
    completed_writes: HashSet<WriteKey>,
}

/// Identifies a write across attempts at a batch, between which the item indexes change.
#[derive(PartialEq, Eq, Hash)]
struct WriteKey {
    read_at_micros: i64,
    table_index: usize,
}

/// Identifies a write within one attempt at a batch.
#[derive(Clone, Copy)]
struct WriteIndex {
    item_index: usize,
    table_index: usize,
}

#[derive(Default)]
pub struct BatchOutcome {
    /// The writes that need no further attempt.
    completed_writes: Vec<WriteIndex>,
    /// The reason for each rejected item, by its index.
    pub rejections: BTreeMap<usize, String>,
}

/// Every variant but `Transient` rejects the record.
#[derive(Debug, thiserror::Error)]
enum WriteError {
    #[error(transparent)]
    Mapping(#[from] MappingError),
    #[error(transparent)]
    InvalidJson(#[from] serde_json::Error),
    #[error("the row has {size_bytes} bytes; expected at most {MAX_ROW_BYTES}")]
    RowTooLarge { size_bytes: usize },
    #[error("the table '{table}' rejects the row: {message}")]
    InvalidRow { table: String, message: String },
    #[error("the retry of the row failed in the table '{table}': {message}")]
    RetryFailed { table: String, message: String },
    #[error(transparent)]
    Transient(ConnectorError),
}

impl Connection {
    /// Fails with [`ConnectorError::Fatal`] if the task does not match the cluster's schema.
    pub async fn open(context: &ConnectorContext) -> Result<Self, ConnectorError> {
        let task = context.get_definition::<CassandraTask>()?;
        let session = open_session(context.get_service_settings()?, Some(&task.keyspace))
            .await
            .map_err(|error| ConnectorError::new_transient(ErrorCode::ServiceError, error))?;
        let tables = prepare_tables(&session, context).await?;
        Ok(Self {
            session,
            tables,
            completed_writes: HashSet::new(),
        })
    }

    /// Prepares the statements for the current schema, and returns whether any table has changed.
    pub async fn refresh_tables(&mut self, context: &ConnectorContext) -> Result<bool, ConnectorError> {
        self.session
            .refresh_metadata()
            .await
            .map_err(|error| convert_driver_error(&error))?;
        let tables = prepare_tables(&self.session, context).await?;
        let has_changed = tables
            .iter()
            .zip(&self.tables)
            .any(|(table, previous_table)| table.mapping != previous_table.mapping);
        self.tables = tables;
        Ok(has_changed)
    }

    /// Writes each item of `batch` to each table of its topic. With `stops_at_rejection`, no further item starts after
    /// a rejection. The writes in flight still finish, so that the outcome of each is known.
    pub async fn write_batch(&self, batch: &[&Item], stops_at_rejection: bool) -> Result<BatchOutcome, ConnectorError> {
        let is_stopped = AtomicBool::new(false);
        let table_count = self.tables.len();
        let writes = (0..batch.len())
            .take_while(|_| !is_stopped.load(Relaxed))
            .flat_map(|item_index| {
                (0..table_count).map(move |table_index| WriteIndex {
                    item_index,
                    table_index,
                })
            });
        let start_write = |write: WriteIndex| async move {
            let result = self.write_item(batch[write.item_index], write.table_index).await;
            (write, result)
        };
        let mut results = stream::iter(writes)
            .map(start_write)
            .buffer_unordered(MAX_CONCURRENT_WRITE_COUNT);
        let mut outcome = BatchOutcome::default();
        while let Some((write, result)) = results.next().await {
            match result {
                Ok(()) => outcome.completed_writes.push(write),
                Err(WriteError::Transient(error)) => return Err(error),
                Err(error) => {
                    outcome.rejections.insert(write.item_index, error.to_string());
                    if stops_at_rejection && !is_dead_letter_retry(batch[write.item_index]) {
                        is_stopped.store(true, Relaxed);
                    }
                }
            }
        }
        Ok(outcome)
    }

    /// Makes the next attempt at `batch` skip the writes that `outcome` has completed.
    pub fn record_completed_writes(&mut self, batch: &[&Item], outcome: &BatchOutcome) {
        for &WriteIndex {
            item_index,
            table_index,
        } in &outcome.completed_writes
        {
            let item = batch[item_index];
            let is_sent_again = !item.messages.is_empty() && !outcome.rejections.contains_key(&item_index);
            if is_sent_again && let Some(record) = &item.record {
                self.completed_writes.insert(WriteKey {
                    read_at_micros: record.read_at_micros,
                    table_index,
                });
            }
        }
    }

    pub fn clear_completed_writes(&mut self) {
        self.completed_writes.clear();
    }

    async fn write_item(&self, item: &Item, table_index: usize) -> Result<(), WriteError> {
        let Some(record) = &item.record else { return Ok(()) };
        let [message] = &item.messages[..] else { return Ok(()) };
        let table = &self.tables[table_index];
        let read_at_micros = record.read_at_micros;
        if message.topic != table.mapping.statement.topic
            || self.completed_writes.contains(&WriteKey {
                read_at_micros,
                table_index,
            })
        {
            return Ok(());
        }
        match &message.body {
            Some(json) => {
                self.insert_row(table, json, read_at_micros, is_dead_letter_retry(item))
                    .await
            }
            None => {
                let key = message
                    .attributes
                    .as_ref()
                    .and_then(|attributes| attributes.partition_key.as_deref());
                self.delete_row(table, key, read_at_micros).await
            }
        }
    }

    async fn insert_row(
        &self,
        table: &Table,
        json: &[u8],
        timestamp_micros: i64,
        is_retry: bool,
    ) -> Result<(), WriteError> {
        let mapping = &table.mapping;
        let row = mapping.build_row(&String::from_utf8_lossy(json))?;
        check_row_size(row.len())?;
        let ttl = match mapping.statement.ttl_seconds {
            Some(ttl_seconds) => MaybeUnset::Set(CqlValue::Int(ttl_seconds as i32)),
            None => MaybeUnset::Unset,
        };
        if is_retry && let Some(reinsert) = &table.reinsert {
            let mut values = build_removal_values(&mapping.list_columns, &row, timestamp_micros)?;
            values.extend([CqlValue::Text(row), CqlValue::BigInt(timestamp_micros)]);
            check_row_size(values.iter().filter_map(CqlValue::as_text).map(String::len).sum())?;
            let values = Vec::from_iter(values.into_iter().map(MaybeUnset::Set).chain([ttl]));
            self.session
                .execute_unpaged(reinsert, values)
                .await
                .map_err(|error| classify_reinsert_error(table, error))?;
            return Ok(());
        }
        self.session
            .execute_unpaged(&table.insert, (row, timestamp_micros, ttl))
            .await
            .map_err(|error| classify_write_error(table, error))?;
        Ok(())
    }

    async fn delete_row(&self, table: &Table, key: Option<&str>, timestamp_micros: i64) -> Result<(), WriteError> {
        let Some(delete) = &table.delete else { return Ok(()) };
        let key_values = table.mapping.build_key_values(key)?;
        let mut values = vec![CqlValue::BigInt(timestamp_micros)];
        values.extend(key_values.into_iter().map(CqlValue::Text));
        self.session
            .execute_unpaged(delete, values)
            .await
            .map_err(|error| classify_write_error(table, error))?;
        Ok(())
    }
}

fn is_dead_letter_retry(item: &Item) -> bool {
    item.position_update.is_none()
}

fn check_row_size(size_bytes: usize) -> Result<(), WriteError> {
    if size_bytes > MAX_ROW_BYTES {
        return Err(WriteError::RowTooLarge { size_bytes });
    }
    Ok(())
}

fn classify_write_error(table: &Table, error: ExecutionError) -> WriteError {
    match error {
        ExecutionError::LastAttemptError(RequestAttemptError::DbError(
            DbError::Invalid | DbError::FunctionFailure { .. },
            message,
        )) if !is_cluster_guardrail(&message) => WriteError::InvalidRow {
            table: table.mapping.table_name.clone(),
            message,
        },
        _ => WriteError::Transient(convert_driver_error(&error)),
    }
}

/// Only [`Table::reinsert`] requires every replica. So if one fails, the record stays a dead letter and does not block
/// the others. If the write has been applied nevertheless, the next retry removes its list elements.
fn classify_reinsert_error(table: &Table, error: ExecutionError) -> WriteError {
    match error {
        ExecutionError::LastAttemptError(RequestAttemptError::DbError(
            DbError::Unavailable { .. }
            | DbError::ReadTimeout { .. }
            | DbError::WriteTimeout { .. }
            | DbError::ReadFailure { .. }
            | DbError::WriteFailure { .. }
            | DbError::Invalid,
            message,
        )) => WriteError::RetryFailed {
            table: table.mapping.table_name.clone(),
            message,
        },
        _ => classify_write_error(table, error),
    }
}

/// Cassandra reports its guardrails on disk usage and on consistency levels with the error code of an invalid row, so
/// only its `message` distinguishes them.
fn is_cluster_guardrail(message: &str) -> bool {
    message.starts_with("Guardrail") && (message.contains("disk") || message.contains("consistency"))
}
