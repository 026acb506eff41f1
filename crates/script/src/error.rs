//! The errors of compiling and running a script.

use std::fmt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

/// An error caused by the script or the document. Running the script again would fail again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct ScriptError {
    pub message: String,
    pub position: Option<SourcePosition>,
}

impl ScriptError {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            position: None,
        }
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        if let Some(SourcePosition { line, column }) = self.position {
            write!(formatter, " (line {line}, column {column})")?;
        }
        Ok(())
    }
}

/// A 1-based position in the script's source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourcePosition {
    pub line: u32,
    pub column: u32,
}

/// A failure of the environment, which neither the script nor a document has caused. A retry may succeed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    /// A [`Loader`](crate::Loader) could not read a document.
    #[error("{0}")]
    Load(String),
    /// The document that a [`Loader`](crate::Loader) has read fails its checksum.
    #[error("{0}")]
    CorruptedDocument(String),
    /// A child process could not be started, or its socket failed or timed out.
    #[error("the script process failed: {0}")]
    ProcessIo(String),
    #[error("the script process failed: it terminated with {0}")]
    ProcessTerminated(ExitStatus),
    #[error("the script process sent a reply that does not match the request")]
    UnexpectedReply,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    #[error(transparent)]
    Script(#[from] ScriptError),
    #[error(transparent)]
    Host(#[from] HostError),
}
