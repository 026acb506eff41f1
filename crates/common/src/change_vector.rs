//! Document versions, and the conditions that a write can place on them.

use std::fmt;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

const TYPICAL_LENGTH_BYTES: usize = 40;

/// Identifies one version of one document. Its text is never empty, and clients treat it as opaque.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ChangeVector(String);

impl ChangeVector {
    /// `incarnation_id` is random for each opening of the database file. The `etag` alone would repeat after an older
    /// backup is restored.
    pub fn new(etag: u64, incarnation_id: &Uuid) -> Self {
        let mut text = String::with_capacity(TYPICAL_LENGTH_BYTES);
        text.extend(["A:", itoa::Buffer::new().format(etag), "-"]);
        BASE64_STANDARD_NO_PAD.encode_string(incarnation_id, &mut text);
        Self(text)
    }

    /// Identifies the version that the operation at `operation_index` of an uncommitted write set creates. It equals
    /// no committed version.
    pub fn for_uncommitted_write(operation_index: usize) -> Self {
        Self(format!("uncommitted:{operation_index}"))
    }

    /// Returns `None` if `text` is empty. Any other text is accepted, because a client may hold a change vector from
    /// another database.
    pub fn parse(text: impl Into<String>) -> Option<Self> {
        let text = text.into();
        (!text.is_empty()).then_some(Self(text))
    }

    pub fn has_etag(&self, etag: u64) -> bool {
        self.0.starts_with(&format!("A:{etag}-"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ChangeVector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl From<ChangeVector> for String {
    fn from(change_vector: ChangeVector) -> Self {
        change_vector.0
    }
}

/// The state that a document must be in for a write to be applied.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precondition {
    /// The write is unconditional.
    #[default]
    Any,
    /// The document must not exist.
    Absent,
    /// The document must exist at this version.
    Matches(ChangeVector),
}

impl Precondition {
    /// Returns the precondition that holds only while the document stays at `version`, where `None` means absent.
    pub fn from_version(version: Option<ChangeVector>) -> Self {
        version.map_or(Self::Absent, Self::Matches)
    }

    /// Parses the expected change vector of RavenDB's HTTP and script APIs, where an empty string means absent.
    pub fn from_wire_format(text: Option<&str>) -> Self {
        text.map_or(Self::Any, |text| Self::from_version(ChangeVector::parse(text)))
    }

    /// The inverse of [`Precondition::from_wire_format`].
    pub fn to_wire_format(&self) -> Option<&str> {
        match self {
            Self::Any => None,
            Self::Absent => Some(""),
            Self::Matches(change_vector) => Some(change_vector.as_str()),
        }
    }

    /// `current` is `None` if the document does not exist.
    pub fn is_satisfied_by(&self, current: Option<&ChangeVector>) -> bool {
        match self {
            Self::Any => true,
            Self::Absent => current.is_none(),
            Self::Matches(expected) => current == Some(expected),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn change_vector_has_the_documented_format() {
        let change_vector = ChangeVector::new(12, &Uuid::max());
        assert_eq!(change_vector.as_str(), "A:12-/////////////////////w");
        assert!(change_vector.has_etag(12));
        assert!(!change_vector.has_etag(1));
    }

    #[test]
    fn precondition_round_trips_and_accepts_only_the_expected_state() {
        let current = ChangeVector::parse("A:1-x");
        let cases = [
            (None, true, true),
            (Some(""), true, false),
            (Some("A:1-x"), false, true),
            (Some("A:2-x"), false, false),
        ];
        for (text, accepts_absent, accepts_current) in cases {
            let precondition = Precondition::from_wire_format(text);
            assert_eq!(precondition.to_wire_format(), text);
            assert_eq!(precondition.is_satisfied_by(None), accepts_absent, "{text:?}");
            assert_eq!(
                precondition.is_satisfied_by(current.as_ref()),
                accepts_current,
                "{text:?}"
            );
        }
    }
}
