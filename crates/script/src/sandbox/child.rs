//! The entry point of a child process. A worker thread serves requests, and the main thread runs the watchdog.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::OnceLock;
use std::time::Instant;

use super::protocol::{OwnedRequest, PARENT_ID_VARIABLE, Reply, Request, receive_frame, send_frame};
use super::watchdog::{Watchdog, exit_process};
use crate::boa::{DocumentRun, Engine};
use crate::compiler::compile_script;
use crate::document::Document;
use crate::error::ScriptError;
use crate::limits::is_batch_budget_exhausted;
use crate::output::estimate_result_size_bytes;
use crate::program::{Program, Role};

const WORKER_STACK_BYTES: usize = 128 << 20;
/// A larger process is replaced after its request, because the allocator rarely returns freed memory to the system.
const RECYCLE_RESIDENT_BYTES: usize = 96 << 20;
/// A process is also replaced after this many documents, because Boa's heap grows by a few bytes with each one.
const RECYCLE_DOCUMENT_COUNT: usize = 500_000;

static WATCHDOG: OnceLock<Watchdog> = OnceLock::new();

/// Runs before `main` in every process that links this crate. In a child process, it never returns.
#[allow(
    unsafe_code,
    reason = "the macro places a function pointer in the executable's start-up section"
)]
#[ctor::ctor(unsafe)]
fn run_if_child_process() {
    if let Ok(variable) = std::env::var(PARENT_ID_VARIABLE)
        && let Ok(parent_id) = variable.parse()
    {
        match run_child_process(parent_id) {
            Ok(()) => exit_process(libc::EXIT_SUCCESS),
            Err(_) => exit_process(libc::EXIT_FAILURE),
        }
    }
}

fn run_child_process(parent_id: u32) -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let watchdog = Watchdog::new(socket, parent_id)?;
    let watchdog = WATCHDOG.get_or_init(|| watchdog);
    std::thread::Builder::new().stack_size(WORKER_STACK_BYTES).spawn(|| {
        // `serve_requests` returns an error when the parent closes the socket.
        let _ = catch_unwind(AssertUnwindSafe(|| Worker::new(watchdog).serve_requests()));
        exit_process(libc::EXIT_SUCCESS)
    })?;
    watchdog.enforce_limits()
}

struct Worker<'a> {
    watchdog: &'a Watchdog,
    engine: Engine,
    total_document_count: usize,
}

impl<'a> Worker<'a> {
    fn new(watchdog: &'a Watchdog) -> Self {
        Self {
            watchdog,
            engine: Engine::new(load_from_parent),
            total_document_count: 0,
        }
    }

    fn serve_requests(&mut self) -> io::Result<()> {
        loop {
            let request: OwnedRequest = receive_frame(&self.watchdog.socket)?;
            let reply = match request {
                Request::Compile { source, role } => self.compile_source(&source, role),
                Request::Run {
                    program,
                    documents,
                    captures_log,
                } => self.run_documents(&Rc::new(program), documents, captures_log),
            };
            send_frame(&self.watchdog.socket, &reply)?;
        }
    }

    fn compile_source(&mut self, source: &str, role: Role) -> Reply {
        self.watchdog.begin_request();
        let result = catch_panic(|| {
            let compiled = compile_script(source, role)?;
            self.engine
                .validate_program(&Rc::new(compiled.executable.program.clone()))?;
            Ok(compiled)
        });
        self.watchdog.finish_request();
        match result.flatten() {
            Ok(compiled) => Reply::Compiled(Box::new(compiled)),
            Err(error) => Reply::CompileFailed(error),
        }
    }

    fn run_documents(&mut self, program: &Rc<Program>, documents: Vec<Document>, captures_log: bool) -> Reply {
        self.watchdog.begin_request();
        let started_at = Instant::now();
        let mut output_bytes = 0;
        let mut has_panicked = false;
        for document in documents {
            let run = catch_panic(|| self.engine.run_document(program, document, captures_log));
            has_panicked = run.is_err();
            let run = run.unwrap_or_else(DocumentRun::from_error);
            output_bytes += estimate_result_size_bytes(&run.result);
            self.watchdog.record_result(run.result, run.log_lines);
            if has_panicked || is_batch_budget_exhausted(started_at, output_bytes) {
                break;
            }
        }
        let mut reply = self.watchdog.finish_request();
        self.total_document_count += reply.results.len();
        reply.is_final = has_panicked
            || self.total_document_count > RECYCLE_DOCUMENT_COUNT
            || self.watchdog.get_resident_bytes() > RECYCLE_RESIDENT_BYTES;
        Reply::RunFinished(reply)
    }
}

fn catch_panic<T>(operation: impl FnOnce() -> T) -> Result<T, ScriptError> {
    catch_unwind(AssertUnwindSafe(operation)).map_err(|payload| {
        let owned_message = payload.downcast_ref::<String>().map(String::as_str);
        let static_message = payload.downcast_ref::<&str>().copied();
        let message = owned_message.or(static_message).unwrap_or("panic without a message");
        ScriptError::new(format!("the JavaScript engine failed: {message}"))
    })
}

/// Implements `load()`. Exits if the parent has closed the socket.
fn load_from_parent(id: String) -> Option<Document> {
    let watchdog = WATCHDOG.get()?;
    watchdog
        .send_during_request(&Reply::LoadDocument { id })
        .and_then(|()| receive_frame(&watchdog.socket))
        .unwrap_or_else(|_| exit_process(libc::EXIT_SUCCESS))
}
