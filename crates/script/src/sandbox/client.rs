//! Sends requests to child processes, and converts their crashes into script errors.

use super::pool::execute_request;
use super::process::ChildFailure;
use super::protocol::{BorrowedRequest, Reply, RunReply};
use crate::compiler::CompiledScript;
use crate::document::{Document, Loader};
use crate::error::{CompileError, HostError, ScriptError};
use crate::limits::LimitError;
use crate::program::{Program, Role};

/// All documents of a request count toward the memory limit of each run. A request for one document may exceed this.
const MAX_REQUEST_DOCUMENT_BYTES: usize = 32 << 20;

pub fn compile_script(source: &str, role: Role) -> Result<CompiledScript, CompileError> {
    let script_error = match execute_request(&BorrowedRequest::Compile { source, role }, None) {
        Ok(Reply::Compiled(compiled)) => return Ok(*compiled),
        Ok(Reply::CompileFailed(error)) => error,
        // The watchdog reports an exceeded limit in this form for both kinds of request.
        Ok(Reply::RunFinished(mut reply)) => reply.results.remove(0).err().ok_or(HostError::UnexpectedReply)?,
        Ok(Reply::LoadDocument { .. }) => return Err(HostError::UnexpectedReply.into()),
        Err(ChildFailure::StackOverflow) => ScriptError::new(LimitError::SourceDepth),
        Err(ChildFailure::OutOfMemory) => ScriptError::new(LimitError::Memory),
        Err(ChildFailure::Host(error)) => return Err(error.into()),
    };
    Err(script_error.into())
}

/// Runs `program` on a prefix of `documents`, which must not be empty. `captures_log` enables `output()`.
pub fn run_program(
    program: &Program,
    documents: &[&Document],
    captures_log: bool,
    loader: &dyn Loader,
) -> Result<RunReply, HostError> {
    let documents = select_request_prefix(documents);
    let request = BorrowedRequest::Run {
        program,
        documents,
        captures_log,
    };
    let limit_error = match execute_request(&request, Some(loader)) {
        Ok(Reply::RunFinished(reply)) => return Ok(reply),
        Ok(_) => return Err(HostError::UnexpectedReply),
        Err(ChildFailure::Host(error)) => return Err(error),
        Err(_) if documents.len() > 1 => return run_individually(program, documents, captures_log, loader),
        Err(ChildFailure::StackOverflow) => LimitError::StackOverflow,
        Err(ChildFailure::OutOfMemory) => LimitError::Memory,
    };
    Ok(RunReply {
        results: vec![Err(ScriptError::new(limit_error))],
        log_lines: Vec::new(),
        is_final: true,
    })
}

/// Returns the longest prefix of `documents` that is within [`MAX_REQUEST_DOCUMENT_BYTES`], or else the first document.
fn select_request_prefix<'a>(documents: &'a [&'a Document]) -> &'a [&'a Document] {
    let mut total_bytes = 0;
    for (index, document) in documents.iter().enumerate() {
        total_bytes += document.estimate_size_bytes();
        if total_bytes > MAX_REQUEST_DOCUMENT_BYTES {
            return &documents[..index.max(1)];
        }
    }
    documents
}

/// Sends one document per request until a child process terminates, to identify the document that caused a crash.
fn run_individually(
    program: &Program,
    documents: &[&Document],
    captures_log: bool,
    loader: &dyn Loader,
) -> Result<RunReply, HostError> {
    let mut combined_reply = RunReply::default();
    for document in documents {
        let reply = run_program(program, &[document], captures_log, loader)?;
        combined_reply.results.extend(reply.results);
        if reply.is_final {
            break;
        }
    }
    Ok(combined_reply)
}
