//! Applies one entry of the log.
//!
//! Garbage collection, cleanup and eviction run at the end of each entry. The state therefore depends only on the
//! sequence of entries, and not on how many of them share a redb transaction.

use std::collections::HashSet;

use chrono::SubsecRound;
use redb::{ReadableTable, WriteTransaction};
use uuid::Uuid;

use super::catalog::Catalog;
use super::documents::Atomicity;
use super::state::Transaction;
use crate::codec::read_counter;
use crate::command::{Command, Entry, Reply};
use crate::error::Result;
use crate::format::keys::CursorId;
use crate::format::tables::{COUNTERS, DATABASE_ID, TIMESTAMP_MARK_COUNTER};
use crate::operation::STORED_SUBSECOND_DIGITS;

pub struct AppliedEntry {
    /// The result of each command, in order.
    pub results: Vec<Result<Reply>>,
    /// The cursors that have gained changes or retries.
    pub notified_cursor_ids: HashSet<CursorId>,
}

/// `catalog` must hold the state of `write_transaction`. `index` is stored as the applied index. After an error, which
/// is never the rejection of a command, the caller must abort the redb transaction and drop the catalog.
pub fn apply_entry(
    write_transaction: &WriteTransaction,
    catalog: &mut Catalog,
    index: u64,
    entry: &Entry,
) -> Result<AppliedEntry> {
    let mut context = entry.context;
    context.now = context.now.trunc_subsecs(STORED_SUBSECOND_DIGITS);
    catalog.applied_index = index;
    let mut transaction = Transaction::open(write_transaction, catalog, context)?;
    let mut results = Vec::with_capacity(entry.commands.len());
    for command in &entry.commands {
        match transaction.apply_command(command) {
            Err(error) if !error.is_rejection() => return Err(error),
            result => results.push(result),
        }
    }
    Ok(AppliedEntry {
        results,
        notified_cursor_ids: transaction.finish_entry()?,
    })
}

impl Transaction<'_> {
    fn apply_command(&mut self, command: &Command) -> Result<Reply> {
        let mut reply = Reply::default();
        match command {
            Command::AssignId(id) => self.assign_database_id(*id)?,
            Command::Write(operations) => reply.write_results = self.apply_write(operations, Atomicity::Batch)?,
            Command::WriteOnce { request_id, operations } => {
                reply.write_results = self.apply_write_once(request_id, operations)?;
            }
            Command::Import(operations) => reply.write_results = self.apply_write(operations, Atomicity::Operation)?,
            Command::Configure(configuration) => self.apply_configuration(configuration)?,
            Command::ContinueCleanup => {}
            Command::Claim(cursor_id) => reply.epoch = self.start_epoch(*cursor_id)?,
            Command::Ingest {
                lease,
                read_set,
                operations,
                progress,
            } => {
                let cursor_id = self.check_lease(*lease)?;
                self.validate_read_set(read_set)?;
                self.apply_write(operations, Atomicity::Batch)?;
                self.apply_record_progress(cursor_id, progress)?;
            }
            Command::Stage(lease, batch) => self.stage_batch(self.check_lease(*lease)?, batch)?,
            Command::Restage(lease, batch) => self.save_staged_batch(self.check_lease(*lease)?, batch)?,
            Command::Confirm(lease, batch_id) => self.confirm_batch(self.check_lease(*lease)?, *batch_id)?,
            Command::Discard(lease, batch_id) => {
                self.take_staged_batch(self.check_lease(*lease)?, *batch_id)?;
            }
            Command::RetryDeadLetters(cursor_id, keys) => {
                reply.affected_count = self.retry_dead_letters(*cursor_id, keys)?;
            }
            Command::DiscardDeadLetters(cursor_id, keys) => {
                reply.affected_count = self.discard_dead_letters(*cursor_id, keys)?;
            }
            Command::Backfill(cursor_id, keys) => reply.affected_count = self.enqueue_backfill(*cursor_id, keys)?,
            Command::RaiseTimestampMark(micros) => self.raise_timestamp_mark(*micros)?,
        }
        Ok(reply)
    }

    fn assign_database_id(&self, id: Uuid) -> Result<()> {
        let mut table = self.open_table(DATABASE_ID)?;
        if table.get(())?.is_none() {
            table.insert((), id.as_u128())?;
        }
        Ok(())
    }

    fn raise_timestamp_mark(&self, micros: i64) -> Result<()> {
        let mut counters = self.open_table(COUNTERS)?;
        let mark = read_counter(&counters, TIMESTAMP_MARK_COUNTER)?.cast_signed();
        counters.insert(TIMESTAMP_MARK_COUNTER, mark.max(micros).cast_unsigned())?;
        Ok(())
    }

    /// Removes obsolete rows and saves the catalog. Returns the cursors that have gained changes or retries.
    fn finish_entry(mut self) -> Result<HashSet<CursorId>> {
        match self.catalog.cleanup_jobs.take() {
            Some(jobs) => self.run_cleanup_step(jobs)?,
            None => self.collect_new_garbage()?,
        }
        self.evict_history()?;
        self.remove_expired_requests()?;
        self.catalog.save(self.write_transaction)?;
        for &collection_id in &self.appended_collection_ids {
            let cursors = &self.catalog.get_collection(collection_id).cursors;
            self.notified_cursor_ids
                .extend(cursors.iter().map(|cursor| cursor.cursor_id));
        }
        Ok(self.notified_cursor_ids)
    }
}
