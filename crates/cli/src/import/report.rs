//! The counts, notes and errors that an import prints when it ends.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::{Serialize, Serializer};

/// Limits each list of a report. The counts stay exact.
const MAX_LIST_LENGTH: usize = 1000;

/// The position of a row in its file, counted from 1.
#[derive(Debug, Clone, Copy)]
pub enum RowLocation {
    Line(u64),
    Document(u64),
}

impl fmt::Display for RowLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(formatter, "line {number}"),
            Self::Document(number) => write!(formatter, "document {number}"),
        }
    }
}

struct RejectedRow {
    location: RowLocation,
    reason: String,
}

/// In the output of `--json`, a rejected row is an array of two strings.
impl Serialize for RejectedRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [&self.location.to_string(), &self.reason].serialize(serializer)
    }
}

#[derive(Default, Serialize)]
pub struct ImportReport {
    #[serde(rename = "Imported")]
    pub imported_count: u64,
    /// The number of imported documents that are in no collection, except those exported without one.
    #[serde(rename = "WithoutCollection")]
    pub without_collection_count: u64,
    #[serde(rename = "Refused")]
    rejected_count: u64,
    #[serde(rename = "RefusedRows")]
    rejected_rows: Vec<RejectedRow>,
    /// The number of rows that a later row with the same id replaced.
    #[serde(rename = "Replaced")]
    replaced_count: u64,
    /// For each kind of dump entry, the number that was not imported.
    #[serde(rename = "Dropped")]
    dropped_counts: BTreeMap<String, u64>,
    /// The error that ended the import before the end of the file.
    #[serde(rename = "Stopped")]
    pub fatal_error: Option<String>,
    #[serde(rename = "Notes")]
    notes: Vec<String>,
}

impl ImportReport {
    pub fn is_complete(&self) -> bool {
        self.get_skipped_count() == 0 && self.fatal_error.is_none()
    }

    pub fn add_note(&mut self, note: String) {
        if self.notes.len() < MAX_LIST_LENGTH {
            self.notes.push(note);
        }
    }

    pub fn record_rejected_row(&mut self, location: RowLocation, reason: String) {
        self.rejected_count += 1;
        if self.rejected_rows.len() < MAX_LIST_LENGTH {
            self.rejected_rows.push(RejectedRow { location, reason });
        }
    }

    pub fn record_repeated_id(&mut self, location: RowLocation, id: &str) {
        self.replaced_count += 1;
        self.add_note(format!(
            "Id '{id}' is repeated at {location}, which replaced the earlier row."
        ));
    }

    pub fn record_dropped_entries(&mut self, kind: &str, entry_count: u64) {
        let kind = if self.dropped_counts.len() < MAX_LIST_LENGTH {
            format!("{kind:.64}")
        } else {
            "Other".into()
        };
        *self.dropped_counts.entry(kind).or_default() += entry_count;
    }

    /// Records the result of saving a definition: a note, or an error that counts as one dropped entry of `kind`.
    pub fn record_definition(&mut self, description: &str, kind: &str, result: Result<String>) {
        match result {
            Ok(note) => self.add_note(note),
            Err(error) => {
                self.add_note(format!("Not imported: {description}: {error:#}."));
                self.record_dropped_entries(kind, 1);
            }
        }
    }

    fn get_skipped_count(&self) -> u64 {
        self.rejected_count + self.replaced_count + self.dropped_counts.values().sum::<u64>()
    }
}

impl fmt::Display for ImportReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for note in &self.notes {
            writeln!(formatter, "{note}")?;
        }
        if self.without_collection_count > 0 {
            writeln!(
                formatter,
                "{} document(s) are in no collection: --collection names one.",
                self.without_collection_count
            )?;
        }
        for (kind, entry_count) in &self.dropped_counts {
            writeln!(formatter, "Left out {entry_count} of '{kind}'.")?;
        }
        for RejectedRow { location, reason } in &self.rejected_rows {
            writeln!(formatter, "Left out {location}: {reason}")?;
        }
        if let Some(error) = &self.fatal_error {
            writeln!(formatter, "Stopped: {error}.")?;
        }
        write!(
            formatter,
            "Imported {} document(s), and left out {}.",
            self.imported_count,
            self.get_skipped_count()
        )
    }
}
