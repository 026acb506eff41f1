//! Remembers the replies of recent requests, so that a repeated request is applied once.

use chrono::TimeDelta;
use redb::ReadableTable;
use xxhash_rust::xxh3::Xxh3;

use super::catalog::find_next_request_expiry;
use super::documents::Atomicity;
use super::state::Transaction;
use crate::codec::{decode_row, encode_row};
use crate::error::{Error, Result};
use crate::format::tables::{REQUEST_EXPIRIES, REQUESTS};
use crate::operation::{Operation, WriteResult};

const MAX_REQUEST_ID_BYTES: usize = 128;
const REQUEST_LIFETIME: TimeDelta = TimeDelta::hours(1);
const MAX_REMOVALS_PER_ENTRY: usize = 2048;

impl Transaction<'_> {
    /// A rejected write is not remembered, so its repetition is validated again.
    pub fn apply_write_once(&mut self, request_id: &str, operations: &[Operation]) -> Result<Vec<WriteResult>> {
        if !(1..=MAX_REQUEST_ID_BYTES).contains(&request_id.len()) {
            return Err(Error::Invalid(format!(
                "the request id has {} bytes; it must have 1 to {MAX_REQUEST_ID_BYTES}",
                request_id.len()
            )));
        }
        let operations_hash = hash_operations(operations)?;
        let mut requests = self.open_table(REQUESTS)?;
        if let Some(row) = requests.get(request_id)? {
            let (stored_hash, results_bytes) = row.value();
            if stored_hash != operations_hash {
                return Err(Error::Invalid(format!(
                    "the request id '{request_id}' has already been used for a different write"
                )));
            }
            return decode_row(results_bytes);
        }
        let results = self.apply_write(operations, Atomicity::Batch)?;
        requests.insert(request_id, (operations_hash, encode_row(&results)?.as_slice()))?;
        let mut expiries = self.open_table(REQUEST_EXPIRIES)?;
        let expiry = (self.context.now + REQUEST_LIFETIME).timestamp_micros();
        expiries.insert((expiry, request_id), ())?;
        self.catalog.next_request_expiry = find_next_request_expiry(&expiries)?;
        Ok(results)
    }

    pub fn remove_expired_requests(&mut self) -> Result<()> {
        let now_micros = self.context.now.timestamp_micros();
        if self
            .catalog
            .next_request_expiry
            .is_none_or(|expiry| expiry >= now_micros)
        {
            return Ok(());
        }
        let mut requests = self.open_table(REQUESTS)?;
        let mut expiries = self.open_table(REQUEST_EXPIRIES)?;
        let expired_entries = expiries.extract_if((i64::MIN, "")..(now_micros, ""), |_, _| true)?;
        for entry in expired_entries.take(MAX_REMOVALS_PER_ENTRY) {
            let (key, _) = entry?;
            let (_, request_id) = key.value();
            requests.remove(request_id)?;
        }
        self.catalog.next_request_expiry = find_next_request_expiry(&expiries)?;
        Ok(())
    }
}

fn hash_operations(operations: &[Operation]) -> Result<u64> {
    let mut hasher = Xxh3::new();
    for operation in operations {
        let requested_id = (!operation.is_id_random).then_some(&operation.id);
        hasher.update(&encode_row(&(requested_id, &operation.body, &operation.precondition))?);
    }
    Ok(hasher.digest())
}
