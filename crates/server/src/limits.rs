//! The configurable limits of a server.

use std::time::Duration;

const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_REQUEST_MEMORY_BYTES: usize = 512 << 20;
const MAX_HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_MEMORY_WAIT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// How long a client may pause while it sends a request body or reads a reply.
    pub idle_timeout: Duration,
    /// The memory that the bodies of all requests and replies share.
    pub request_memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            idle_timeout: DEFAULT_IDLE_TIMEOUT,
            request_memory_bytes: DEFAULT_REQUEST_MEMORY_BYTES,
        }
    }
}

impl Limits {
    pub(crate) fn get_header_timeout(self) -> Duration {
        self.idle_timeout.min(MAX_HEADER_TIMEOUT)
    }

    pub(crate) fn get_memory_wait_timeout(self) -> Duration {
        self.idle_timeout.min(MAX_MEMORY_WAIT_TIMEOUT)
    }
}
