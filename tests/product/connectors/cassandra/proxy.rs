//! A CQL proxy that presents the shared node as a cluster, and can lose the reply to a write.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use docflume::{ConnectionString, ConnectionType};
use docflume_tests::{CASSANDRA, Keyspace, wait_until};

const HEADER_BYTES: usize = 9;
const FLAGS_INDEX: usize = 1;
const OPCODE_INDEX: usize = 4;
const ERROR_OPCODE: u8 = 0x00;
const QUERY_OPCODE: u8 = 0x07;
const PREPARE_OPCODE: u8 = 0x09;
/// How the column `id` appears in the JSON of a row.
const ROW_MARKER: &[u8] = br#"\"id\""#;

/// The address of the contact point, as a CQL term.
pub const CONTACT_POINT_ADDRESS: &str = "'127.0.0.1'";
/// The IPv4-mapped form of 127.0.0.1: it reaches the proxy, but differs from the contact point.
pub const MAPPED_ADDRESS: &str = "blobAsInet(0x00000000000000000000ffff7f000001)";
/// The datacenter of the shared node.
pub const LOCAL_DATACENTER: &str = "datacenter1";

/// What happens to the reply to a write that Cassandra has applied.
#[derive(Clone, Copy)]
pub enum ReplyFault {
    Disconnect,
    Discard,
    /// An error frame replaces the reply. `details` are the fields that follow the message for this `code`.
    Error {
        code: u32,
        message: &'static str,
        details: &'static [u8],
    },
}

#[derive(Default)]
struct ProxyState {
    next_fault: Option<ReplyFault>,
    triggered_fault_count: usize,
    /// The indexes of the connections that have carried a write.
    write_connections: HashSet<usize>,
}

pub struct CqlProxy {
    port: u16,
    state: Arc<Mutex<ProxyState>>,
}

impl CqlProxy {
    /// Each of `peers` is the datacenter and the address of one more node. The driver reads them from a table in
    /// `keyspace` in place of `system.peers`, and connects to each at the port of the proxy.
    pub fn start(keyspace: &Keyspace, peers: &[(&str, &str)]) -> Self {
        keyspace.execute_statement(
            "CREATE TABLE IF NOT EXISTS KS.peers \
             (host_id uuid PRIMARY KEY, rpc_address inet, data_center text, rack text, tokens set<text>)",
        );
        for (index, (datacenter, address)) in peers.iter().enumerate() {
            keyspace.execute_statement(&format!(
                "INSERT INTO KS.peers (host_id, rpc_address, data_center, rack, tokens) \
                 VALUES (00000000-0000-4000-8000-{index:012}, {address}, '{datacenter}', 'rack1', {{'{index}'}})"
            ));
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            state: Arc::default(),
        };
        let state = proxy.state.clone();
        let peers_table = format!("{}.peers", keyspace.name);
        thread::spawn(move || {
            for (index, client) in listener.incoming().flatten().enumerate() {
                let connection = ProxiedConnection {
                    index,
                    client,
                    server: TcpStream::connect(("127.0.0.1", CASSANDRA.port)).unwrap(),
                    peers_table: peers_table.clone(),
                    state: state.clone(),
                    pending_fault: Mutex::default(),
                };
                thread::spawn(move || connection.forward_frames());
            }
        });
        proxy
    }

    pub fn build_connection_string(&self) -> ConnectionString {
        ConnectionString::for_service("other", ConnectionType::Cassandra, format!("127.0.0.1:{}", self.port))
    }

    /// Runs `start_write`, and waits until `fault` has been applied to the reply to the next write.
    pub fn inject_fault(&self, fault: ReplyFault, start_write: impl FnOnce()) {
        let get_fault_count = || self.state.lock().unwrap().triggered_fault_count;
        let initial_count = get_fault_count();
        self.state.lock().unwrap().next_fault = Some(fault);
        start_write();
        wait_until("the injected fault", || {
            if get_fault_count() > initial_count {
                Ok(())
            } else {
                Err("no write")
            }
        });
    }

    pub fn count_write_connections(&self) -> usize {
        self.state.lock().unwrap().write_connections.len()
    }
}

struct ProxiedConnection {
    index: usize,
    client: TcpStream,
    server: TcpStream,
    peers_table: String,
    state: Arc<Mutex<ProxyState>>,
    pending_fault: Mutex<Option<ReplyFault>>,
}

impl ProxiedConnection {
    fn forward_frames(&self) {
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = self.forward_requests();
                let _ = self.server.shutdown(Shutdown::Both);
            });
            let _ = self.forward_replies();
            let _ = self.client.shutdown(Shutdown::Both);
        });
    }

    fn forward_requests(&self) -> io::Result<()> {
        loop {
            let (header, mut body) = read_frame(&self.client)?;
            if matches!(header[OPCODE_INDEX], QUERY_OPCODE | PREPARE_OPCODE) {
                body = self.replace_peers_table(&body);
            } else if body.windows(ROW_MARKER.len()).any(|window| window == ROW_MARKER) {
                let mut state = self.state.lock().unwrap();
                state.write_connections.insert(self.index);
                *self.pending_fault.lock().unwrap() = state.next_fault.take();
            }
            write_frame(&self.server, header, &body)?;
        }
    }

    fn forward_replies(&self) -> io::Result<()> {
        loop {
            let (mut header, body) = read_frame(&self.server)?;
            let Some(fault) = self.pending_fault.lock().unwrap().take() else {
                write_frame(&self.client, header, &body)?;
                continue;
            };
            self.state.lock().unwrap().triggered_fault_count += 1;
            match fault {
                ReplyFault::Disconnect => return Ok(()),
                ReplyFault::Discard => {}
                ReplyFault::Error { code, message, details } => {
                    // The flags announce parts of the original body.
                    header[FLAGS_INDEX] = 0;
                    header[OPCODE_INDEX] = ERROR_OPCODE;
                    let message_length = (message.len() as u16).to_be_bytes();
                    let body = [&code.to_be_bytes()[..], &message_length, message.as_bytes(), details].concat();
                    write_frame(&self.client, header, &body)?;
                }
            }
        }
    }

    /// `body` starts with the length and the text of a statement.
    fn replace_peers_table(&self, body: &[u8]) -> Vec<u8> {
        let (length, remainder) = body.split_first_chunk().unwrap();
        let (statement, parameters) = remainder.split_at(u32::from_be_bytes(*length) as usize);
        let statement = str::from_utf8(statement)
            .unwrap()
            .replace("system.peers", &self.peers_table);
        [
            &(statement.len() as u32).to_be_bytes()[..],
            statement.as_bytes(),
            parameters,
        ]
        .concat()
    }
}

fn read_frame(mut socket: &TcpStream) -> io::Result<([u8; HEADER_BYTES], Vec<u8>)> {
    let mut header = [0; HEADER_BYTES];
    socket.read_exact(&mut header)?;
    let mut body = vec![0; u32::from_be_bytes(*header.last_chunk().unwrap()) as usize];
    socket.read_exact(&mut body)?;
    Ok((header, body))
}

fn write_frame(mut socket: &TcpStream, mut header: [u8; HEADER_BYTES], body: &[u8]) -> io::Result<()> {
    *header.last_chunk_mut().unwrap() = (body.len() as u32).to_be_bytes();
    socket.write_all(&[&header[..], body].concat())
}
