//! Determines which members of a document must become JavaScript properties.

use boa_engine::property::PropertyKey;

use super::value::unescape_string;
use crate::program::{FieldUsage, ReachableFields};

const BUCKET_COUNT: usize = 256;
const HASH_MULTIPLIER: usize = 31;

pub struct FieldTable {
    /// Most names map to an empty bucket, which is much cheaper to detect than a miss in a `HashMap`.
    buckets: Vec<Vec<(String, Field)>>,
    includes_all_fields: bool,
}

#[derive(Clone)]
pub struct Field {
    pub key: PropertyKey,
    pub usage: FieldUsage,
}

impl Field {
    fn new(escaped_name: &str, usage: FieldUsage) -> Self {
        Self {
            key: unescape_string(escaped_name).into(),
            usage,
        }
    }
}

impl FieldTable {
    pub fn new(reachable_fields: &ReachableFields) -> Self {
        let mut buckets = vec![Vec::new(); BUCKET_COUNT];
        if let ReachableFields::Named(fields) = reachable_fields {
            for (name, usage) in fields.iter().filter(|(name, _)| !name.contains('\\')) {
                buckets[compute_bucket_index(name)].push((name.clone(), Field::new(name, *usage)));
            }
        }
        Self {
            buckets,
            includes_all_fields: matches!(reachable_fields, ReachableFields::All),
        }
    }

    /// Returns `None` if the script cannot observe the member.
    pub fn find_field(&self, escaped_name: &str) -> Option<Field> {
        let bucket = &self.buckets[compute_bucket_index(escaped_name)];
        if let Some((_, field)) = bucket.iter().find(|(name, _)| name == escaped_name) {
            return Some(field.clone());
        }
        // A computed numeric index can select any member whose name is a number.
        let may_be_numeric = matches!(escaped_name.as_bytes(), [b'0'..=b'9' | b'-', ..]);
        // The table has unescaped names, so it cannot exclude a name that contains an escape.
        let is_reachable = self.includes_all_fields || may_be_numeric || escaped_name.bytes().any(|byte| byte == b'\\');
        is_reachable.then(|| Field::new(escaped_name, FieldUsage::Exact))
    }
}

/// Hashes only the length and the first byte of `name`.
fn compute_bucket_index(name: &str) -> usize {
    let first_byte = name.bytes().next().unwrap_or(0);
    (name.len() * HASH_MULTIPLIER + usize::from(first_byte)) % BUCKET_COUNT
}
