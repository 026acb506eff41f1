//! HTTP write load for both Docflume and RavenDB. It shares the cores with the server, so it does minimal work.

use std::io::{self, Cursor, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use reqwest::blocking::{Body, Client, RequestBuilder};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::measurements::measure_rate;
use crate::orders::{ORDER_ID_PREFIX, Orders};

const CONNECTION_COUNT: usize = 64;
const RESPONSE_BUFFER_BYTES: usize = 1024;
const LAST_CHUNK: &[u8] = b"\r\n0\r\n\r\n";

/// Inserts each ID and JSON in `documents`, and returns documents per second. Building the request is not timed.
pub fn measure_bulk_insert(database_url: &str, documents: impl Iterator<Item = (String, impl AsRef<str>)>) -> f64 {
    let mut body = Vec::new();
    let document_count = write_bulk_insert_body(&mut body, documents).unwrap();
    let request = build_bulk_insert_request(database_url, Body::new(Cursor::new(body)));
    measure_rate(document_count, || {
        request.send().unwrap().error_for_status().unwrap();
    })
}

/// Returns the number of documents.
pub(crate) fn write_bulk_insert_body(
    mut writer: impl Write,
    documents: impl Iterator<Item = (String, impl AsRef<str>)>,
) -> io::Result<usize> {
    let mut document_count = 0;
    for (id, json) in documents {
        let delimiter = if document_count == 0 { '[' } else { ',' };
        write!(
            writer,
            r#"{delimiter}{{"Id":"{id}","Type":"PUT","Document":{}}}"#,
            json.as_ref()
        )?;
        document_count += 1;
    }
    writer.write_all(b"]")?;
    Ok(document_count)
}

pub(crate) fn build_bulk_insert_request(database_url: &str, body: Body) -> RequestBuilder {
    let client = Client::builder().no_proxy().timeout(None).build().unwrap();
    let operation_id = fastrand::u32(..);
    client
        .post(format!(
            "{database_url}/bulk_insert?id={operation_id}&skipOverwriteIfUnchanged=false"
        ))
        .header("content-type", "application/json")
        .body(body)
}

/// Like [`send_single_writes`], but all writes must be acknowledged. Returns writes per second.
pub fn measure_single_writes(database_url: &str, orders: &Orders, indexes: Range<usize>) -> f64 {
    let write_count = indexes.len();
    measure_rate(write_count, || {
        let acknowledged_count = send_single_writes(database_url, orders, indexes);
        assert_eq!(acknowledged_count, write_count, "a connection to {database_url} failed");
    })
}

/// Puts the orders with `indexes`, one per request, on `CONNECTION_COUNT` connections and on the calling thread. A
/// connection that fails is not replaced. Returns the number of acknowledged writes.
pub(crate) fn send_single_writes(database_url: &str, orders: &Orders, indexes: Range<usize>) -> usize {
    let (host, path) = database_url.trim_start_matches("http://").split_once('/').unwrap();
    let load = Arc::new(SingleWriteLoad {
        host: host.into(),
        path: path.into(),
        orders: orders.clone(),
        unsent_indexes: Mutex::new(indexes),
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()
        .unwrap();
    runtime.block_on(async {
        let connections: JoinSet<_> = (0..CONNECTION_COUNT).map(|_| load.clone().run_connection()).collect();
        connections.join_all().await.into_iter().sum()
    })
}

struct SingleWriteLoad {
    host: String,
    path: String,
    orders: Orders,
    /// Shared, so that all connections stay busy until the end.
    unsent_indexes: Mutex<Range<usize>>,
}

impl SingleWriteLoad {
    /// Returns the number of acknowledged writes.
    async fn run_connection(self: Arc<Self>) -> usize {
        let Ok(mut socket) = TcpStream::connect(&self.host).await else {
            return 0;
        };
        socket.set_nodelay(true).unwrap();
        let mut buffer = Vec::with_capacity(RESPONSE_BUFFER_BYTES);
        let mut acknowledged_count = 0;
        while let Some(index) = self.take_index()
            && self.put_order(&mut socket, &mut buffer, index).await.is_ok()
        {
            acknowledged_count += 1;
        }
        acknowledged_count
    }

    fn take_index(&self) -> Option<usize> {
        self.unsent_indexes.lock().unwrap().next()
    }

    async fn put_order(&self, socket: &mut TcpStream, buffer: &mut Vec<u8>, index: usize) -> io::Result<()> {
        let Self { host, path, .. } = self;
        let json = self.orders.get_json_at(index);
        let body_bytes = json.len();
        buffer.clear();
        write!(buffer, "PUT /{path}/docs?id={ORDER_ID_PREFIX}{index} HTTP/1.1\r\n")?;
        write!(buffer, "Host: {host}\r\nContent-Length: {body_bytes}\r\n\r\n{json}")?;
        socket.write_all(buffer).await?;
        buffer.clear();
        while !is_response_complete(buffer) {
            if socket.read_buf(buffer).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        assert!(buffer.starts_with(b"HTTP/1.1 201"), "{}", buffer.escape_ascii());
        Ok(())
    }
}

/// The body is a flat JSON object. It directly follows the head unless the response is chunked, as RavenDB's is.
fn is_response_complete(response: &[u8]) -> bool {
    let has_unchunked_body = || response.array_windows().rev().any(|window| window == b"\r\n\r\n{");
    response.ends_with(LAST_CHUNK) || (response.ends_with(b"}") && has_unchunked_body())
}
