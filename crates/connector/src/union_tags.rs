//! Removable tags: the names of Avro records, in JSON for a destination that stores values without them.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Deserializer;

/// The JSON member that names the branch of an Avro union.
pub const UNION_TYPE_MEMBER: &str = "@type";

/// The start of a record whose first member is a removable [`UNION_TYPE_MEMBER`]. A parser reads the key as
/// `@type`, but no serializer of data escapes `@`, so the text differs from that of a map entry with the same key.
pub const REMOVABLE_TAG_PREFIX: &str = r#"{"\u0040type":"#;

/// Returns `json` without its removable tags, at any depth.
pub fn remove_union_tags(json: &str) -> Cow<'_, str> {
    let Some((start, remainder)) = json.split_once(REMOVABLE_TAG_PREFIX) else {
        return json.into();
    };
    let mut untagged = String::from(start);
    for segment in remainder.split(REMOVABLE_TAG_PREFIX) {
        let mut values = Deserializer::from_str(segment).into_iter::<IgnoredAny>();
        let _type_name = values.next();
        untagged.push('{');
        untagged.push_str(segment[values.byte_offset()..].trim_start_matches(','));
    }
    untagged.into()
}
