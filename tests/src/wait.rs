//! Blocks a test until a condition holds or a future completes.

use std::fmt::Debug;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use docflume_connector::ConnectorRuntime;

/// Default timeout of [`wait_until`].
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Polls `condition` until it returns `Ok`. Panics with its last error after `WAIT_TIMEOUT`.
#[track_caller]
pub fn wait_until<T, E: Debug>(description: &str, condition: impl FnMut() -> Result<T, E>) -> T {
    wait_until_with_timeout(WAIT_TIMEOUT, description, condition)
}

/// Polls `condition` until it returns `Ok`. Panics with its last error after `timeout`.
#[track_caller]
pub fn wait_until_with_timeout<T, E: Debug>(
    timeout: Duration,
    description: &str,
    mut condition: impl FnMut() -> Result<T, E>,
) -> T {
    let start_time = Instant::now();
    loop {
        match condition() {
            Ok(value) => return value,
            Err(last_error) if start_time.elapsed() > timeout => {
                panic!("timed out after {timeout:?} waiting for {description}; last error: {last_error:#?}")
            }
            Err(_) => std::thread::sleep(POLL_INTERVAL),
        }
    }
}

/// Runs `future` to completion on the runtime that all tests share.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<ConnectorRuntime> = LazyLock::new(ConnectorRuntime::default);
    RUNTIME.block_on(future).unwrap()
}
