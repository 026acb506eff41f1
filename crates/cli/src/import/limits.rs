//! Size limits that the readers of all text formats share.

/// The length of the prefix from which a file's format and layout are inferred.
pub const SAMPLE_BYTES: usize = 256 << 10;
/// The maximum length of a row in the file. It exceeds the maximum document size, to allow for indentation.
pub const MAX_ROW_BYTES: usize = 64 << 20;
