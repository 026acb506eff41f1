//! A TCP socket whose blocking calls time out and can be cancelled, and the length prefix of Kafka's messages.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use docflume_connector::ShutdownSignal;

use crate::client::producer::PROGRESS_TIMEOUT;

const SHUTDOWN_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Far above the size of any expected message. It limits the allocation for a peer that uses another protocol.
const MAX_FRAME_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Copy)]
pub struct ConnectOptions {
    /// For each address of a host.
    pub timeout: Duration,
    pub allows_ipv4: bool,
    pub allows_ipv6: bool,
}

pub struct Socket {
    stream: TcpStream,
    shutdown: ShutdownSignal,
}

impl Socket {
    /// Name resolution and `connect` cannot be cancelled, so they run on a detached thread.
    pub fn connect(host: &str, port: u16, options: ConnectOptions, shutdown: &ShutdownSignal) -> io::Result<Self> {
        check_shutdown(shutdown)?;
        let host = host.to_owned();
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new()
            .name("kafka-connect".into())
            .spawn(move || _ = sender.send(connect_stream(&host, port, options)))?;
        loop {
            match receiver.recv_timeout(SHUTDOWN_POLL_INTERVAL) {
                Ok(result) => return Self::new(result?, shutdown),
                Err(RecvTimeoutError::Timeout) => check_shutdown(shutdown)?,
                Err(error) => return Err(io::Error::other(error)),
            }
        }
    }

    pub fn new(stream: TcpStream, shutdown: &ShutdownSignal) -> io::Result<Self> {
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(SHUTDOWN_POLL_INTERVAL))?;
        stream.set_write_timeout(Some(SHUTDOWN_POLL_INTERVAL))?;
        let shutdown = shutdown.clone();
        Ok(Self { stream, shutdown })
    }

    fn wait_for_transfer(
        &mut self,
        mut transfer: impl FnMut(&mut TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let started_at = Instant::now();
        while started_at.elapsed() < PROGRESS_TIMEOUT {
            match transfer(&mut self.stream) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                result => return result,
            }
            check_shutdown(&self.shutdown)?;
        }
        let message = format!("no reply within {} s", PROGRESS_TIMEOUT.as_secs());
        Err(io::Error::new(ErrorKind::TimedOut, message))
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait_for_transfer(|stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.wait_for_transfer(|stream| stream.write(buffer))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Tries each address of `host` that `options` allow.
fn connect_stream(host: &str, port: u16, options: ConnectOptions) -> io::Result<TcpStream> {
    let mut last_error = ErrorKind::AddrNotAvailable.into();
    let addresses = (host, port).to_socket_addrs()?;
    for address in addresses.filter(|address| {
        if address.is_ipv4() {
            options.allows_ipv4
        } else {
            options.allows_ipv6
        }
    }) {
        match TcpStream::connect_timeout(&address, options.timeout) {
            Ok(stream) => return Ok(stream),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

fn check_shutdown(shutdown: &ShutdownSignal) -> io::Result<()> {
    if shutdown.is_grace_period_expired() {
        return Err(ErrorKind::ConnectionAborted.into());
    }
    Ok(())
}

pub fn write_frame(stream: &mut impl Write, payload: &[u8]) -> io::Result<()> {
    let length_prefix = (payload.len() as u32).to_be_bytes();
    stream.write_all(&[&length_prefix, payload].concat())
}

pub fn read_frame(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length_prefix = [0; size_of::<u32>()];
    stream.read_exact(&mut length_prefix)?;
    let payload_bytes = u32::from_be_bytes(length_prefix) as usize;
    if payload_bytes > MAX_FRAME_BYTES {
        let message = format!("a message has {payload_bytes} bytes; expected at most {MAX_FRAME_BYTES}");
        return Err(io::Error::new(ErrorKind::InvalidData, message));
    }
    let mut payload = vec![0; payload_bytes];
    stream.read_exact(&mut payload)?;
    Ok(payload)
}
