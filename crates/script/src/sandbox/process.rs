//! The parent's handle to one child process.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::protocol::{BorrowedRequest, PARENT_ID_VARIABLE, Reply, receive_frame, send_frame};
use crate::document::Loader;
use crate::error::HostError;

/// The watchdog ends a script long before this, so it expires only if the child process gets no CPU time. That is a
/// [`HostError`], which fails no document.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(120);

pub enum ChildFailure {
    StackOverflow,
    OutOfMemory,
    Host(HostError),
}

impl From<io::Error> for ChildFailure {
    fn from(error: io::Error) -> Self {
        Self::Host(HostError::ProcessIo(error.to_string()))
    }
}

/// Dropping it kills the process.
pub struct ChildProcess {
    process: Child,
    socket: UnixStream,
}

impl ChildProcess {
    pub fn spawn() -> io::Result<Self> {
        let (socket, child_socket) = UnixStream::pair()?;
        socket.set_read_timeout(Some(RESPONSE_TIMEOUT))?;
        socket.set_write_timeout(Some(RESPONSE_TIMEOUT))?;
        // This link remains valid after an upgrade has replaced the executable file.
        let process = Command::new("/proc/self/exe")
            .arg0("docflume-script")
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"))
            .env(PARENT_ID_VARIABLE, std::process::id().to_string())
            .stdin(OwnedFd::from(child_socket))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // A separate process group keeps Ctrl-C from reaching the child process.
            .process_group(0)
            .spawn()?;
        Ok(Self { process, socket })
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Sends `request`, serves the script's `load()` calls from `loader`, and returns the reply that ends the request.
    pub fn execute_request(
        &mut self,
        request: &BorrowedRequest,
        loader: Option<&dyn Loader>,
    ) -> Result<Reply, ChildFailure> {
        send_frame(&self.socket, request)?;
        loop {
            let reply = receive_frame(&self.socket).map_err(|error| self.classify_receive_error(error))?;
            let (Reply::LoadDocument { id }, Some(loader)) = (&reply, loader) else {
                return Ok(reply);
            };
            let document = loader.load_document(id).map_err(ChildFailure::Host)?;
            // The send fails if the watchdog has just ended the process, whose final reply can still be received.
            let _ = send_frame(&self.socket, &document);
        }
    }

    fn classify_receive_error(&mut self, error: io::Error) -> ChildFailure {
        if !matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) {
            return error.into();
        }
        let status = match self.process.wait() {
            Ok(status) => status,
            Err(wait_error) => return wait_error.into(),
        };
        match status.signal() {
            Some(libc::SIGSEGV | libc::SIGBUS) => ChildFailure::StackOverflow,
            // Rust aborts when an allocation fails.
            Some(libc::SIGABRT) => ChildFailure::OutOfMemory,
            _ => ChildFailure::Host(HostError::ProcessTerminated(status)),
        }
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
