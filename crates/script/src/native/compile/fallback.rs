//! The reason why a script has no plan, which users see as the explanation of its tier.

use boa_engine::ast::Spanned;
use serde::{Deserialize, Serialize};

use crate::syntax::get_source_position;

pub type Result<T> = std::result::Result<T, FallbackReason>;

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum FallbackReason {
    #[error("{construct} (line {line})")]
    UnsupportedOnLine { construct: String, line: u32 },
    /// For a construct whose position the syntax tree does not record.
    #[error("{0}")]
    Unsupported(String),
    #[error("the native tier is disabled")]
    Forced,
}

pub fn reject_node<T>(construct: impl Into<String>, node: &impl Spanned) -> Result<T> {
    Err(FallbackReason::UnsupportedOnLine {
        construct: construct.into(),
        line: get_source_position(node).line,
    })
}

pub fn reject_construct<T>(construct: impl Into<String>) -> Result<T> {
    Err(FallbackReason::Unsupported(construct.into()))
}
