//! The messages between a parent and a child process. Each frame is a little-endian `u64` length and a postcard value.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::compiler::CompiledScript;
use crate::document::Document;
use crate::error::ScriptError;
use crate::output::ScriptResult;
use crate::program::{Program, Role};

/// A process that has this environment variable is a child process. Its value is the parent's process id.
pub const PARENT_ID_VARIABLE: &str = "DOCFLUME_SCRIPT_CHILD";
const LENGTH_PREFIX_BYTES: usize = size_of::<u64>();
const INITIAL_FRAME_CAPACITY_BYTES: usize = 64 << 10;

/// The type parameters let the parent serialize borrowed values, which the child deserializes as owned values.
#[derive(Serialize, Deserialize)]
pub enum Request<Source, Code, Documents> {
    Compile {
        source: Source,
        role: Role,
    },
    Run {
        program: Code,
        documents: Documents,
        captures_log: bool,
    },
}

pub type BorrowedRequest<'a> = Request<&'a str, &'a Program, &'a [&'a Document]>;
pub type OwnedRequest = Request<String, Program, Vec<Document>>;

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The script has called `load()`. The parent responds with an `Option<Document>`, and the request continues.
    LoadDocument {
        id: String,
    },
    Compiled(Box<CompiledScript>),
    CompileFailed(ScriptError),
    RunFinished(RunReply),
}

#[derive(Default, Serialize, Deserialize)]
pub struct RunReply {
    /// The results for a non-empty prefix of the documents.
    pub results: Vec<ScriptResult>,
    /// The lines that `output()` logged for the last of those documents.
    pub log_lines: Vec<String>,
    /// The child process must not be sent another request.
    pub is_final: bool,
}

pub fn send_frame(mut writer: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = Vec::with_capacity(INITIAL_FRAME_CAPACITY_BYTES);
    frame.extend([0; LENGTH_PREFIX_BYTES]);
    postcard::to_extend(message, &mut frame).map_err(io::Error::other)?;
    let payload_bytes = (frame.len() - LENGTH_PREFIX_BYTES) as u64;
    frame[..LENGTH_PREFIX_BYTES].copy_from_slice(&payload_bytes.to_le_bytes());
    writer.write_all(&frame)
}

pub fn receive_frame<T: DeserializeOwned>(mut reader: impl Read) -> io::Result<T> {
    let mut length_prefix = [0; LENGTH_PREFIX_BYTES];
    reader.read_exact(&mut length_prefix)?;
    let mut payload = vec![0; u64::from_le_bytes(length_prefix) as usize];
    reader.read_exact(&mut payload)?;
    postcard::from_bytes(&payload).map_err(io::Error::other)
}
