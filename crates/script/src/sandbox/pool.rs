//! The process-wide pool of child processes.

use std::io;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::process::{ChildFailure, ChildProcess};
use super::protocol::{BorrowedRequest, Reply, RunReply};
use crate::document::Loader;
use crate::limits::CORE_COUNT;

const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// There are more processes than cores, so that a few scripts in infinite loops do not block all others.
const PROCESSES_PER_CORE: usize = 2;
const EXTRA_PROCESS_COUNT: usize = 4;

static POOL: Mutex<Pool> = Mutex::new(Pool {
    idle_processes: Vec::new(),
    permit_count: 0,
    is_reaper_running: false,
});
static PERMIT_RELEASED: Condvar = Condvar::new();

struct Pool {
    /// The most recently used process is last.
    idle_processes: Vec<IdleProcess>,
    permit_count: usize,
    is_reaper_running: bool,
}

struct IdleProcess {
    process: ChildProcess,
    idle_since: Instant,
}

/// Executes `request` in an idle or new child process. Blocks while the maximum number of processes is busy.
pub fn execute_request(request: &BorrowedRequest, loader: Option<&dyn Loader>) -> Result<Reply, ChildFailure> {
    let _permit = ProcessPermit::acquire();
    let mut process = acquire_process()?;
    let reply = process.execute_request(request, loader)?;
    if !matches!(reply, Reply::RunFinished(RunReply { is_final: true, .. })) {
        release_process(process);
    }
    Ok(reply)
}

/// The right to use one child process.
struct ProcessPermit;

impl ProcessPermit {
    fn acquire() -> Self {
        let max_permit_count = PROCESSES_PER_CORE * *CORE_COUNT + EXTRA_PROCESS_COUNT;
        let mut pool = POOL.lock();
        PERMIT_RELEASED.wait_while(&mut pool, |pool| pool.permit_count >= max_permit_count);
        pool.permit_count += 1;
        Self
    }
}

impl Drop for ProcessPermit {
    fn drop(&mut self) {
        POOL.lock().permit_count -= 1;
        PERMIT_RELEASED.notify_one();
    }
}

fn acquire_process() -> io::Result<ChildProcess> {
    loop {
        let idle_process = POOL.lock().idle_processes.pop();
        let Some(IdleProcess { mut process, .. }) = idle_process else {
            return ChildProcess::spawn();
        };
        if process.is_running() {
            return Ok(process);
        }
    }
}

fn release_process(process: ChildProcess) {
    let mut pool = POOL.lock();
    pool.idle_processes.push(IdleProcess {
        process,
        idle_since: Instant::now(),
    });
    if !pool.is_reaper_running {
        let builder = std::thread::Builder::new().name("script-reaper".into());
        pool.is_reaper_running = builder.spawn(reap_idle_processes).is_ok();
    }
}

/// Kills the processes that have been idle for [`IDLE_TIMEOUT`], and returns once no idle process remains.
fn reap_idle_processes() {
    loop {
        std::thread::sleep(IDLE_TIMEOUT / 2);
        let mut pool = POOL.lock();
        pool.idle_processes
            .retain(|idle| idle.idle_since.elapsed() < IDLE_TIMEOUT);
        if pool.idle_processes.is_empty() {
            pool.is_reaper_running = false;
            return;
        }
    }
}
