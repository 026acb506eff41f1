//! A TCP proxy between a Kafka client and a broker, which injects a network fault at a chosen request.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::broker::Broker;
use crate::wait::wait_until;

const LENGTH_PREFIX_BYTES: usize = 4;
/// In a request, the correlation ID follows the API key and the API version. A response starts with it.
const REQUEST_CORRELATION_ID_OFFSET: usize = 4;
/// No request type has this key.
const UNUSED_API_KEY: u16 = 30_000;

type CorrelationId = [u8; 4];

/// Request types of the Kafka protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ApiKey {
    Produce = 0,
    Metadata = 3,
    FindCoordinator = 10,
    ApiVersions = 18,
    InitProducerId = 22,
    EndTxn = 26,
    TxnOffsetCommit = 28,
    DescribeTransactions = 65,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InjectedFault {
    /// Drops the next request of this type, and then all traffic.
    DropRequest(ApiKey),
    /// Forwards the next request of this type, drops its response, and then drops all traffic.
    DropResponse(ApiKey),
    /// Drops every `DescribeTopics` call, and forwards all other requests.
    DropTopicDescriptions,
}

#[derive(Default)]
struct ProxyState {
    fault: Option<InjectedFault>,
    /// While set, all traffic is dropped, as in a network partition.
    is_fault_triggered: bool,
    /// Applies to the requests of each connection separately.
    max_bytes_per_second: Option<u32>,
    hidden_api_key: Option<ApiKey>,
    commit_start_shift_millis: i64,
    sockets: Vec<TcpStream>,
    is_closed: bool,
}

pub struct Proxy {
    port: u16,
    state: Arc<Mutex<ProxyState>>,
}

impl Proxy {
    pub fn start(broker: &Broker) -> Self {
        Self::start_for_port(broker.get_port())
    }

    /// Starts a proxy for the listener of a broker on `broker_port`, which must not use TLS.
    pub fn start_for_port(broker_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            state: Arc::default(),
        };
        let state = proxy.state.clone();
        std::thread::spawn(move || accept_connections(&listener, broker_port, &state));
        proxy
    }

    pub fn get_address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The fault stays in effect until [`Proxy::clear_fault`].
    pub fn inject_fault(&self, fault: InjectedFault) {
        self.state.lock().unwrap().fault = Some(fault);
    }

    /// Delays each request by the time that its transfer would take at `bytes_per_second`.
    pub fn limit_request_rate(&self, bytes_per_second: u32) {
        self.state.lock().unwrap().max_bytes_per_second = Some(bytes_per_second);
    }

    /// Makes new connections see a broker that does not support `api_key`, whose lowest version must be 0.
    pub fn hide_api(&self, api_key: ApiKey) {
        self.state.lock().unwrap().hidden_api_key = Some(api_key);
    }

    /// Adds `shift_millis` to the start time that `DescribeTransactions` reports for a committed transaction.
    pub fn shift_commit_start_times(&self, shift_millis: i64) {
        self.state.lock().unwrap().commit_start_shift_millis = shift_millis;
    }

    pub fn is_fault_triggered(&self) -> bool {
        self.state.lock().unwrap().is_fault_triggered
    }

    pub fn wait_for_fault(&self) {
        wait_until("the injected fault to trigger", || {
            if self.is_fault_triggered() {
                Ok(())
            } else {
                Err("no matching request")
            }
        });
    }

    /// Closes all open connections, and forwards new ones normally.
    pub fn clear_fault(&self) {
        let mut state = self.state.lock().unwrap();
        for socket in state.sockets.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
        state.fault = None;
        state.is_fault_triggered = false;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.clear_fault();
        self.state.lock().unwrap().is_closed = true;
        // The connection wakes the thread that is blocked in `accept`.
        let _ = TcpStream::connect(self.get_address());
    }
}

fn accept_connections(listener: &TcpListener, broker_port: u16, state: &Arc<Mutex<ProxyState>>) {
    let proxy_port = listener.local_addr().unwrap().port();
    for client_socket in listener.incoming().flatten() {
        if state.lock().unwrap().is_closed {
            return;
        }
        if let Ok(broker_socket) = TcpStream::connect(("127.0.0.1", broker_port)) {
            let connection = Connection {
                state: state.clone(),
                proxy_port,
                broker_port,
                response_to_drop: Mutex::new(None),
                api_versions_response: Mutex::new(None),
            };
            connection.start_forwarding(&client_socket, &broker_socket);
        }
    }
}

struct Connection {
    state: Arc<Mutex<ProxyState>>,
    proxy_port: u16,
    broker_port: u16,
    response_to_drop: Mutex<Option<CorrelationId>>,
    api_versions_response: Mutex<Option<CorrelationId>>,
}

/// Inspects and possibly edits a frame. Returns `false` to drop it.
type FrameFilter = fn(&Connection, &mut [u8]) -> bool;

impl Connection {
    fn start_forwarding(self, client_socket: &TcpStream, broker_socket: &TcpStream) {
        let sockets = [client_socket, broker_socket].map(|socket| socket.try_clone().unwrap());
        self.state.lock().unwrap().sockets.extend(sockets);
        let connection = Arc::new(self);
        connection
            .clone()
            .spawn_forwarder(client_socket, broker_socket, Self::filter_request);
        connection.spawn_forwarder(broker_socket, client_socket, Self::filter_response);
    }

    fn spawn_forwarder(self: Arc<Self>, source: &TcpStream, destination: &TcpStream, filter: FrameFilter) {
        let source = source.try_clone().unwrap();
        let destination = destination.try_clone().unwrap();
        std::thread::spawn(move || {
            let _ = self.forward_frames(&source, &destination, filter);
            let _ = destination.shutdown(Shutdown::Both);
        });
    }

    fn forward_frames(
        &self,
        mut source: &TcpStream,
        mut destination: &TcpStream,
        filter: FrameFilter,
    ) -> io::Result<()> {
        destination.set_nodelay(true)?;
        loop {
            let mut length_prefix = [0; LENGTH_PREFIX_BYTES];
            source.read_exact(&mut length_prefix)?;
            let mut frame = length_prefix.to_vec();
            frame.resize(LENGTH_PREFIX_BYTES + u32::from_be_bytes(length_prefix) as usize, 0);
            let payload = &mut frame[LENGTH_PREFIX_BYTES..];
            source.read_exact(payload)?;
            if filter(self, payload) {
                destination.write_all(&frame)?;
            }
        }
    }

    fn filter_request(&self, request: &mut [u8]) -> bool {
        let max_bytes_per_second = self.state.lock().unwrap().max_bytes_per_second;
        if let Some(rate) = max_bytes_per_second {
            std::thread::sleep(Duration::from_secs(request.len() as u64) / rate);
        }
        let correlation_id = request[REQUEST_CORRELATION_ID_OFFSET..].first_chunk().copied();
        if has_api_key(request, ApiKey::ApiVersions) {
            *self.api_versions_response.lock().unwrap() = correlation_id;
        }
        let mut state = self.state.lock().unwrap();
        match state.fault {
            Some(InjectedFault::DropTopicDescriptions) if is_topic_description(request) => return false,
            Some(InjectedFault::DropRequest(api_key)) if has_api_key(request, api_key) => {
                state.is_fault_triggered = true;
            }
            Some(InjectedFault::DropResponse(api_key)) if has_api_key(request, api_key) => {
                *self.response_to_drop.lock().unwrap() = correlation_id;
            }
            _ => {}
        }
        !state.is_fault_triggered
    }

    fn filter_response(&self, response: &mut [u8]) -> bool {
        self.replace_advertised_port(response);
        let mut state = self.state.lock().unwrap();
        let correlation_id = response.first_chunk().copied();
        if let Some(api_key) = state.hidden_api_key
            && *self.api_versions_response.lock().unwrap() == correlation_id
        {
            replace_supported_api_key(response, api_key);
        }
        if state.commit_start_shift_millis != 0 {
            shift_commit_start_time(response, state.commit_start_shift_millis);
        }
        if state.fault.is_some() && *self.response_to_drop.lock().unwrap() == correlation_id {
            state.is_fault_triggered = true;
        }
        !state.is_fault_triggered
    }

    /// Replaces the broker's advertised port with the proxy's, so that the client does not bypass the proxy.
    fn replace_advertised_port(&self, response: &mut [u8]) {
        let encode_address = |port: u16| [b"127.0.0.1".as_slice(), &u32::from(port).to_be_bytes()].concat();
        let broker_address = encode_address(self.broker_port);
        let address_bytes = broker_address.len();
        while let Some(offset) = response
            .windows(address_bytes)
            .position(|window| window == broker_address)
        {
            response[offset..offset + address_bytes].copy_from_slice(&encode_address(self.proxy_port));
        }
    }
}

/// An `ApiVersions` response lists each key with its lowest and its highest version. The search runs backwards,
/// because the correlation ID and the length of the list can look like an entry.
fn replace_supported_api_key(response: &mut [u8], api_key: ApiKey) {
    let [high_byte, low_byte] = (api_key as u16).to_be_bytes();
    let entry_start = [high_byte, low_byte, 0, 0];
    if let Some(offset) = response.array_windows().rposition(|window| *window == entry_start) {
        response[offset..][..size_of::<u16>()].copy_from_slice(&UNUSED_API_KEY.to_be_bytes());
    }
}

/// In a `DescribeTransactions` response, the name of the state precedes the timeout and the start time.
fn shift_commit_start_time(response: &mut [u8], shift_millis: i64) {
    for state_name in [b"PrepareCommit".as_slice(), b"CompleteCommit"] {
        if let Some(offset) = response
            .windows(state_name.len())
            .position(|window| window == state_name)
        {
            let start_offset = offset + state_name.len() + size_of::<i32>();
            let start_bytes = response[start_offset..].first_chunk_mut().unwrap();
            *start_bytes = (i64::from_be_bytes(*start_bytes) + shift_millis).to_be_bytes();
        }
    }
}

fn has_api_key(request: &[u8], api_key: ApiKey) -> bool {
    request.starts_with(&(api_key as u16).to_be_bytes())
}

/// librdkafka describes topics with a metadata request, which ends with `include_topic_authorized_operations` set and
/// an empty list of tagged fields.
fn is_topic_description(request: &[u8]) -> bool {
    has_api_key(request, ApiKey::Metadata) && request.ends_with(&[1, 0])
}
