//! Encodes and decodes rows, and reads them from tables.

use redb::ReadableTable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};
use crate::format::rows::{DocumentRow, DocumentRowPrefix, HistoryHeader, Lineage};

/// An upper bound on the bytes of an encoded [`DocumentRow`] and its checksum, excluding the id and the JSON.
const DOCUMENT_OVERHEAD_BYTES: usize = 64;

pub fn encode_row(row: &impl Serialize) -> Result<Vec<u8>> {
    Ok(postcard::to_vec(row)?)
}

/// Ignores any bytes after the fields of `T`, so `T` may be a prefix of the stored type.
pub fn decode_row<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    Ok(postcard::from_bytes(bytes)?)
}

pub fn read_row<K: redb::Key + 'static, T: DeserializeOwned>(
    table: &impl ReadableTable<K, &'static [u8]>,
    key: K::SelfType<'_>,
) -> Result<Option<T>> {
    table.get(key)?.map(|bytes| decode_row(bytes.value())).transpose()
}

pub fn read_all_rows<K, T: DeserializeOwned>(table: &impl ReadableTable<K, &'static [u8]>) -> Result<Vec<(K, T)>>
where
    K: for<'a> redb::Key<SelfType<'a> = K> + 'static,
{
    let mut rows = Vec::new();
    for entry in table.iter()? {
        let (key, bytes) = entry?;
        rows.push((key.value(), decode_row(bytes.value())?));
    }
    Ok(rows)
}

/// Returns 0 if the counter `name` has no row.
pub fn read_counter(counters: &impl ReadableTable<&'static str, u64>, name: &str) -> Result<u64> {
    Ok(counters.get(name)?.map_or(0, |counter| counter.value()))
}

/// Encodes `row`, followed by its checksum.
pub fn encode_document(row: &DocumentRow) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(row.id.len() + row.json.len() + DOCUMENT_OVERHEAD_BYTES);
    postcard::to_extend(row, &mut bytes)?;
    if row.lineage != Lineage::default() {
        postcard::to_extend(&row.lineage, &mut bytes)?;
    }
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    Ok(bytes)
}

/// Fails with [`Error::Corrupted`] if the checksum does not match.
pub fn decode_document(bytes: &[u8]) -> Result<DocumentRow<'_>> {
    if let Some((row_bytes, checksum)) = bytes.split_last_chunk()
        && xxh3_64(row_bytes).to_le_bytes() == *checksum
    {
        let (mut row, lineage_bytes): (DocumentRow, _) = postcard::take_from_bytes(row_bytes)?;
        if !lineage_bytes.is_empty() {
            row.lineage = decode_row(lineage_bytes)?;
        }
        return Ok(row);
    }
    let cause = match decode_unverified_id(bytes) {
        Some(id) => format!("document '{id}' fails its checksum"),
        None => "a document fails its checksum".into(),
    };
    Err(Error::Corrupted(cause))
}

/// Decodes the id of an encoded document without verifying the checksum, so the result may be corrupted.
pub fn decode_unverified_id(bytes: &[u8]) -> Option<&str> {
    let prefix: DocumentRowPrefix = postcard::from_bytes(bytes).ok()?;
    Some(prefix.id)
}

/// `row_bytes` is an encoded document. The header has a fixed width, so that a corrupted one still decodes, and cannot
/// block the removal of its row.
pub fn encode_history_row(header: HistoryHeader, row_bytes: &[u8]) -> Vec<u8> {
    let flag = [u8::from(header.is_successor_deletion)];
    [
        &header.etag.to_le_bytes()[..],
        &header.offset.to_le_bytes(),
        &flag,
        row_bytes,
    ]
    .concat()
}

/// The inverse of [`encode_history_row`].
pub fn decode_history_row(bytes: &[u8]) -> Result<(HistoryHeader, &[u8])> {
    if let Some((etag, bytes)) = bytes.split_first_chunk()
        && let Some((offset, bytes)) = bytes.split_first_chunk()
        && let Some((flag, row_bytes)) = bytes.split_first()
    {
        let header = HistoryHeader {
            etag: u64::from_le_bytes(*etag),
            offset: u64::from_le_bytes(*offset),
            is_successor_deletion: *flag != 0,
        };
        return Ok((header, row_bytes));
    }
    Err(Error::Corrupted("a retained version is shorter than its header".into()))
}
