//! Merges the current versions, the superseded versions and the deletions that a cursor has not read into change order.

use std::collections::BTreeMap;

use redb::{AccessGuard, Range, ReadOnlyTable, ReadableTable};

use super::Snapshot;
use crate::codec::decode_history_row;
use crate::error::{Result, build_dangling_index_error};
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CollectionId, VersionKey, build_version_range};
use crate::format::tables::{DELETIONS, HISTORY, SUCCESSORS};

type RowTable = ReadOnlyTable<VersionKey, &'static [u8]>;

/// The tables that hold changes.
pub struct ChangeTables<'a> {
    pub documents: &'a RowTable,
    pub deletions: RowTable,
    pub history: RowTable,
    successors: ReadOnlyTable<VersionKey, u64>,
}

impl<'a> ChangeTables<'a> {
    pub fn open(snapshot: &'a Snapshot) -> Result<Self> {
        Ok(Self {
            documents: &snapshot.documents,
            deletions: snapshot.open_table(DELETIONS)?,
            history: snapshot.open_table(HISTORY)?,
            successors: snapshot.open_table(SUCCESSORS)?,
        })
    }
}

/// The stored row of one change.
pub struct ChangeRow<'a> {
    pub key: VersionKey,
    pub kind: RowKind,
    bytes: AccessGuard<'a, &'static [u8]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    Current,
    Superseded,
    Deletion,
}

impl ChangeRow<'_> {
    /// Returns the encoded `DocumentRow`.
    pub fn get_document_bytes(&self) -> Result<&[u8]> {
        if self.kind != RowKind::Superseded {
            return Ok(self.bytes.value());
        }
        let (_, row_bytes) = decode_history_row(self.bytes.value())?;
        Ok(row_bytes)
    }
}

/// The entries of one table and one collection.
enum Stream<'a> {
    Rows(Range<'a, VersionKey, &'static [u8]>, RowKind),
    Successors(Range<'a, VersionKey, u64>, CollectionCursor),
}

pub struct LiveChanges<'a> {
    tables: &'a ChangeTables<'a>,
    /// Each non-empty stream under the etag of its next entry, with the row of that entry unless the cursor skips it.
    /// Skipped entries take their turn too: searching past them would make the cost of a short read unbounded.
    streams: BTreeMap<u64, (Option<ChangeRow<'a>>, Box<Stream<'a>>)>,
}

impl<'a> LiveChanges<'a> {
    pub fn new(tables: &'a ChangeTables<'a>) -> Self {
        Self {
            tables,
            streams: BTreeMap::new(),
        }
    }

    /// Adds the changes of a collection that are pending for `cursor` and follow `last_read_etag`.
    pub fn add_collection(
        &mut self,
        collection_id: CollectionId,
        cursor: &CollectionCursor,
        last_read_etag: u64,
    ) -> Result<()> {
        if cursor.pending_count == 0 {
            return Ok(());
        }
        let tables = self.tables;
        let build_range = |etag: u64| build_version_range(collection_id, etag.max(last_read_etag), u64::MAX);
        let documents = tables.documents.range(build_range(cursor.confirmed_etag))?;
        self.advance_stream(Box::new(Stream::Rows(documents, RowKind::Current)))?;
        if let Some(position) = cursor.get_deletions_position() {
            let deletions = tables.deletions.range(build_range(position))?;
            self.advance_stream(Box::new(Stream::Rows(deletions, RowKind::Deletion)))?;
        }
        if cursor.reads_every_version() {
            let successors = tables.successors.range(build_range(cursor.confirmed_etag))?;
            self.advance_stream(Box::new(Stream::Successors(successors, *cursor)))?;
        }
        Ok(())
    }

    pub fn read_next(&mut self) -> Result<Option<ChangeRow<'a>>> {
        while let Some((_, (row, stream))) = self.streams.pop_first() {
            self.advance_stream(stream)?;
            if row.is_some() {
                return Ok(row);
            }
        }
        Ok(None)
    }

    /// Reads the next entry of `stream`, and adds the stream to `self.streams` unless it has ended.
    fn advance_stream(&mut self, mut stream: Box<Stream<'a>>) -> Result<()> {
        match &mut *stream {
            Stream::Rows(entries, kind) => {
                let kind = *kind;
                if let Some((key, bytes)) = entries.next().transpose()? {
                    let key = key.value();
                    self.streams
                        .insert(key.etag, (Some(ChangeRow { key, kind, bytes }), stream));
                }
            }
            Stream::Successors(entries, cursor) => {
                if let Some((key, successor_etag)) = entries.next().transpose()? {
                    let row = self.read_superseded_row(cursor, key.value(), successor_etag.value())?;
                    self.streams.insert(key.value().etag, (row, stream));
                }
            }
        }
        Ok(())
    }

    fn read_superseded_row(
        &self,
        cursor: &CollectionCursor,
        key: VersionKey,
        successor_etag: u64,
    ) -> Result<Option<ChangeRow<'a>>> {
        if !cursor.reads_predecessor_of(successor_etag) {
            return Ok(None);
        }
        let bytes = self
            .tables
            .history
            .get(VersionKey::new(key.collection_id, successor_etag))?;
        Ok(Some(ChangeRow {
            key,
            kind: RowKind::Superseded,
            bytes: bytes.ok_or_else(build_dangling_index_error)?,
        }))
    }
}
