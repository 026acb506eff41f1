use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The point at which a source resumes reading one partition, file or shard. Only the source interprets the fields.
///
/// Its postcard encoding is part of the file format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    pub detail: Arc<str>,
}
