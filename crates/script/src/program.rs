//! The JavaScript that the compiler generates for Boa, and what the engine must know to run it.

use serde::{Deserialize, Serialize};

/// Determines which output functions a script may call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The script calls `loadTo` and `tombstoneTo`.
    Publish,
    /// The script calls `put` and `del`.
    Store,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Program {
    /// The body of a function.
    pub code: String,
    /// The `loadTo...` and `tombstoneTo...` functions that `code` refers to.
    pub emit_function_names: Vec<String>,
    pub reachable_fields: ReachableFields,
    pub reads_metadata: bool,
    pub role: Role,
}

/// The fields of a document, at any depth, that a script can observe.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ReachableFields {
    All,
    Named(Vec<(String, FieldUsage)>),
}

/// The variants are ordered by how much of a number's text must be preserved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FieldUsage {
    /// The field is only an operand of arithmetic or of a comparison. It is never copied or assigned.
    Operand,
    /// The field can be copied to the output, so a number must keep its exact text.
    Exact,
}
