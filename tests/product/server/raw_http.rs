//! HTTP/1.1 on a bare socket, for requests that pause or stall.

use std::io::{Read, Write};
use std::net::TcpStream;

/// The end of a chunked body that was not aborted.
pub const LAST_CHUNK: &str = "\r\n0\r\n\r\n";

/// Sends the head of a request with a chunked body, and returns once the handler has begun to read that body.
pub fn begin_upload(socket: &mut (impl Read + Write), method: &str, path: &str) {
    let headers = "Host: localhost\r\nConnection: close\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue";
    write!(socket, "{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    assert_eq!(read_response_head(socket), "HTTP/1.1 100 Continue\r\n\r\n");
}

/// An empty `text` ends the body.
pub fn encode_chunk(text: &str) -> Vec<u8> {
    format!("{:x}\r\n{text}\r\n", text.len()).into_bytes()
}

pub fn send_get(socket: &mut impl Write, path: &str) {
    write!(
        socket,
        "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    )
    .unwrap();
}

pub fn read_response_head(socket: &mut impl Read) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        let mut byte = [0];
        socket.read_exact(&mut byte).unwrap();
        head.push(byte[0].into());
    }
    head
}

/// Reads one response that has a `Content-Length`, and returns its head and body.
pub fn read_response(socket: &mut impl Read) -> String {
    let head = read_response_head(socket);
    let content_length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))
        .unwrap();
    let mut body = vec![0; content_length.parse().unwrap()];
    socket.read_exact(&mut body).unwrap();
    head + str::from_utf8(&body).unwrap()
}

/// Panics if the socket's read timeout expires before the server closes the connection.
pub fn read_until_closed(socket: &mut impl Read) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = socket.read_to_end(&mut bytes) {
        assert_ne!(
            error.kind(),
            std::io::ErrorKind::WouldBlock,
            "the server did not close the connection"
        );
    }
    String::from_utf8(bytes).unwrap()
}

pub fn has_response(socket: &TcpStream) -> bool {
    socket.set_nonblocking(true).unwrap();
    let has_data = socket.peek(&mut [0]).is_ok();
    socket.set_nonblocking(false).unwrap();
    has_data
}
