//! Scanners that find the structure of JSON text without parsing its values, and functions that write JSON text.
//!
//! - [`Splitter`] divides a stream of unvalidated input into values.
//! - [`push_compact`] and [`to_compact`] remove the whitespace from valid JSON.
//! - [`iterate_entries`] and the functions that rewrite escapes require valid, compact JSON, or they may panic.

mod compact;
mod entries;
mod escape;
mod skip;
mod splitter;

pub use compact::{DepthLimitError, push_compact, push_name, push_separator, to_compact};
pub use entries::{Entries, iterate_entries};
pub use escape::{
    needs_escaping, normalize_escapes, push_string, push_utf16, replace_unpaired_surrogates, strip_quotes, unescape,
    unescape_lossy, unescape_utf16,
};
pub use splitter::Splitter;
