//! Runs a script on a JSON document and returns its output.
//!
//! ```text
//!                      ┌─ plan ────▶ native tier: in this process, on the stored bytes
//! source ─▶ compiler ──┤                │ fallback, for one document
//!     (child process)  └─ program ─▶ Boa tier: in a child process, under resource limits
//! ```
//!
//! The Boa tier defines the semantics. The native tier returns identical output or falls back to Boa.

mod attributes;
mod boa;
mod compiler;
mod decimal;
mod document;
mod emit_function;
mod emitter;
mod error;
mod limits;
mod metadata;
mod native;
mod number;
mod output;
mod parallel;
mod program;
mod sandbox;
mod script;
mod syntax;
mod time;

pub use document::{ChangeInfo, ChangeOperation, Document, Loader};
pub use error::{CompileError, HostError, ScriptError, SourcePosition};
pub use output::{Message, Output, ScriptResult, Write};
pub use program::Role;
pub use script::{Script, Tier};

/// TypeScript declarations of the script API, for editors.
pub const TYPE_DECLARATIONS: &str = include_str!("../docflume.d.ts");
