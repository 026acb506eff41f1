//! Enforces the time and memory limits of a child process, and terminates it when its parent has exited.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::protocol::{Reply, RunReply, send_frame};
use crate::error::ScriptError;
use crate::limits::{LimitError, MAX_CPU_TIME, MAX_MEMORY_BYTES};
use crate::output::ScriptResult;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Makes a single huge allocation fail at once, before the next poll could detect it.
const MAX_ADDRESS_SPACE_BYTES: u64 = 4 << 30;
const STATM_BUFFER_BYTES: usize = 128;
/// The index of the resident page count among the fields of `/proc/self/statm`.
const STATM_RESIDENT_INDEX: usize = 1;

pub struct Watchdog {
    pub socket: UnixStream,
    parent_id: u32,
    statm_file: File,
    /// `None` while the process is idle. During a request, the lock also serializes writes to `socket`.
    active_request: Mutex<Option<ActiveRequest>>,
    request_started: Condvar,
}

#[derive(Default)]
struct ActiveRequest {
    /// The results so far, which the watchdog sends itself if the next document exceeds a limit.
    reply: RunReply,
    /// The CPU time at the first poll during the current document.
    document_start_cpu_time: Option<Duration>,
}

impl Watchdog {
    /// Also lowers the resource limits of the process.
    pub fn new(socket: UnixStream, parent_id: u32) -> io::Result<Self> {
        let statm_file = File::open("/proc/self/statm")?;
        // Boa has no API that opens a file or a socket. These limits enforce the same for the whole process.
        lower_resource_limit(Resource::Nofile, 0)?;
        lower_resource_limit(Resource::Fsize, 0)?;
        lower_resource_limit(Resource::Core, 0)?;
        lower_resource_limit(Resource::As, MAX_ADDRESS_SPACE_BYTES)?;
        Ok(Self {
            socket,
            parent_id,
            statm_file,
            active_request: Mutex::default(),
            request_started: Condvar::new(),
        })
    }

    pub fn begin_request(&self) {
        *self.active_request.lock() = Some(ActiveRequest::default());
        self.request_started.notify_one();
    }

    /// Records the result of the current document, and restarts the time limit for the next one.
    pub fn record_result(&self, result: ScriptResult, log_lines: Vec<String>) {
        if let Some(request) = &mut *self.active_request.lock() {
            request.reply.results.push(result);
            request.reply.log_lines = log_lines;
            request.document_start_cpu_time = None;
        }
    }

    /// Returns the results that have been recorded since [`Watchdog::begin_request`].
    pub fn finish_request(&self) -> RunReply {
        self.active_request.lock().take().unwrap_or_default().reply
    }

    /// Sends `reply` without interleaving it with the watchdog's own final reply.
    pub fn send_during_request(&self, reply: &Reply) -> io::Result<()> {
        let _guard = self.active_request.lock();
        send_frame(&self.socket, reply)
    }

    /// Returns 0 if the size cannot be read.
    pub fn get_resident_bytes(&self) -> usize {
        let mut buffer = [0; STATM_BUFFER_BYTES];
        let length = self.statm_file.read_at(&mut buffer, 0).unwrap_or(0);
        let line = String::from_utf8_lossy(&buffer[..length]);
        let page_count_text = line.split(' ').nth(STATM_RESIDENT_INDEX).unwrap_or_default();
        page_count_text.parse().unwrap_or(0) * rustix::param::page_size()
    }

    /// Polls during each request, and returns if the parent has exited. An idle process needs no polling, because its
    /// worker thread reads the end of the socket when the parent exits.
    pub fn enforce_limits(&self) -> io::Result<()> {
        let mut active_request = self.active_request.lock();
        while std::os::unix::process::parent_id() == self.parent_id {
            self.request_started
                .wait_while(&mut active_request, |request| request.is_none());
            MutexGuard::unlocked(&mut active_request, || std::thread::sleep(POLL_INTERVAL));
            if let Some(request) = active_request.as_mut()
                && let Err(limit_error) = self.check_limits(request)
            {
                let mut reply = std::mem::take(&mut request.reply);
                reply.results.push(Err(ScriptError::new(limit_error)));
                reply.is_final = true;
                send_frame(&self.socket, &Reply::RunFinished(reply))?;
                // The lock is never released, so the worker thread cannot send another frame.
                exit_process(libc::EXIT_SUCCESS);
            }
        }
        Ok(())
    }

    fn check_limits(&self, request: &mut ActiveRequest) -> Result<(), LimitError> {
        let cpu_time = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
        let start_cpu_time = *request.document_start_cpu_time.get_or_insert(cpu_time);
        if cpu_time - start_cpu_time > MAX_CPU_TIME {
            return Err(LimitError::CpuTime);
        }
        if self.get_resident_bytes() > MAX_MEMORY_BYTES {
            return Err(LimitError::Memory);
        }
        Ok(())
    }
}

/// Sets the soft and the hard limit of `resource` to `maximum`, or to the current soft limit if that is lower.
fn lower_resource_limit(resource: Resource, maximum: u64) -> io::Result<()> {
    let value = getrlimit(resource).current.unwrap_or(u64::MAX).min(maximum);
    let limit = Rlimit {
        current: Some(value),
        maximum: Some(value),
    };
    Ok(setrlimit(resource, limit)?)
}

/// Exits without running the exit handlers of the host program, whose `main` has never run.
#[allow(unsafe_code, reason = "the standard library has no equivalent of `_exit`")]
pub fn exit_process(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}
