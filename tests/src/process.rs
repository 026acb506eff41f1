//! Child processes that never outlive the test process.
#![allow(unsafe_code)]

use std::net::TcpListener;
use std::ops::Range;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{LazyLock, mpsc};

/// Below the ephemeral port range, so that no outgoing connection takes a port while its server restarts.
const SERVER_PORTS: Range<u16> = 20_000..32_000;

/// Linux sends the parent-death signal when the spawning thread exits, so one thread that never exits spawns every
/// child.
static SPAWN_QUEUE: LazyLock<mpsc::Sender<SpawnRequest>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel::<SpawnRequest>();
    std::thread::spawn(move || {
        for mut request in receiver {
            match request.command.spawn() {
                Ok(child) => request.reply_sender.send(child).unwrap(),
                Err(error) => panic!("cannot spawn {:?}: {error}", request.command),
            }
        }
    });
    sender
});

struct SpawnRequest {
    command: Command,
    reply_sender: mpsc::Sender<Child>,
}

/// A child process that is killed on drop and, on Linux, when the test process dies.
pub struct Process {
    pub child: Child,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        #[cfg(target_os = "linux")]
        // SAFETY: `prctl` is safe to call between fork and exec.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let (reply_sender, reply_receiver) = mpsc::channel();
        SPAWN_QUEUE.send(SpawnRequest { command, reply_sender }).unwrap();
        Self {
            child: reply_receiver.recv().unwrap(),
        }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn send_signal(&self, signal: i32) {
        // SAFETY: the child has not been reaped, so its process ID cannot have been reused.
        let result = unsafe { libc::kill(self.child.id() as i32, signal) };
        assert_eq!(result, 0, "cannot send signal {signal} to process {}", self.child.id());
    }

    /// Sends `SIGKILL`, and waits for the process to exit.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn find_free_port() -> u16 {
    loop {
        let port = fastrand::u16(SERVER_PORTS);
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
