//! Connections that are idle, stalled or reused.

use std::io::Write;

use super::fixture::{
    build_put_command, get_response_status, start_server, start_server_with_environment, store_large_documents,
};
use super::raw_http::{
    LAST_CHUNK, begin_upload, encode_chunk, read_response, read_response_head, read_until_closed, send_get,
};

const SHORT_IDLE_TIMEOUT: (&str, &str) = ("DOCFLUME_IDLE_TIMEOUT", "3");

#[test]
fn connections_without_a_complete_request_head_are_closed() {
    let (server, _database, _data_directory) = start_server_with_environment(&[SHORT_IDLE_TIMEOUT]);
    let mut idle_socket = server.connect();
    let mut incomplete_socket = server.connect();
    let mut keep_alive_socket = server.connect();
    incomplete_socket
        .write_all(b"GET /health HTTP/1.1\r\nHost: loc")
        .unwrap();
    keep_alive_socket
        .write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .unwrap();
    assert_eq!(read_until_closed(&mut idle_socket), "");
    assert_eq!(read_until_closed(&mut incomplete_socket), "");
    assert!(read_until_closed(&mut keep_alive_socket).ends_with("ok\n"));
}

#[test]
fn connection_is_reusable_after_a_reply_that_precedes_the_end_of_the_body() {
    let (server, _database, _data_directory) = start_server();
    let mut socket = server.connect();
    for (path, expected_status) in [
        ("Shop/queries", 400),
        ("Missing/bulk_docs", 503),
        ("Shop/bulk_insert", 200),
    ] {
        write!(
            socket,
            "POST /databases/{path} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        .unwrap();
        socket.write_all(&encode_chunk("[]")).unwrap();
        let response = read_response(&mut socket);
        assert!(
            response.starts_with(&format!("HTTP/1.1 {expected_status}")),
            "{path}: {response}"
        );
        socket.write_all(&encode_chunk(&" ".repeat(1 << 20))).unwrap();
        socket.write_all(&encode_chunk("")).unwrap();
    }
    send_get(&mut socket, "/health");
    assert!(read_response(&mut socket).ends_with("ok\n"));
}

#[test]
fn stalled_request_bodies_time_out() {
    let (server, database, _data_directory) = start_server_with_environment(&[SHORT_IDLE_TIMEOUT]);
    let mut put_socket = server.connect();
    begin_upload(&mut put_socket, "PUT", "/databases/Shop/docs?id=put");
    put_socket.write_all(&encode_chunk("{}")).unwrap();
    let mut bulk_socket = server.connect();
    begin_upload(&mut bulk_socket, "POST", "/databases/Shop/bulk_insert");
    bulk_socket
        .write_all(&encode_chunk(&format!("[{}", build_put_command("inserted", "{}"))))
        .unwrap();

    let response = read_response(&mut put_socket);
    assert!(response.starts_with("HTTP/1.1 408"), "{response}");
    assert!(response.contains(r#""Code":"Timeout""#), "{response}");
    assert_eq!(database.get("put").unwrap(), None);
    let response = read_response(&mut bulk_socket);
    assert!(response.starts_with("HTTP/1.1 408"), "{response}");
    assert!(response.contains(r#""Stored":1"#), "{response}");
    assert!(database.get("inserted").unwrap().is_some());
}

#[test]
fn stalled_export_is_aborted_and_releases_its_snapshot() {
    let (server, database, _data_directory) = start_server_with_environment(&[SHORT_IDLE_TIMEOUT]);
    store_large_documents(&database, 24);
    let mut export_socket = server.connect();
    send_get(&mut export_socket, "/databases/Shop/export/docs");
    assert!(read_response_head(&mut export_socket).starts_with("HTTP/1.1 200"));

    // Compaction waits for open snapshots.
    database.compact().unwrap();
    let body = read_until_closed(&mut export_socket);
    assert!(body.len() < 24 << 20);
    assert!(!body.ends_with(LAST_CHUNK));
}

#[test]
fn idle_bulk_inserts_do_not_exhaust_the_blocking_thread_pool() {
    const TOKIO_MAX_BLOCKING_THREADS: usize = 512;
    let (server, _database, _data_directory) = start_server();
    let mut sockets = Vec::new();
    for _ in 0..=TOKIO_MAX_BLOCKING_THREADS {
        let mut socket = server.connect();
        begin_upload(&mut socket, "POST", "/databases/Shop/bulk_insert");
        sockets.push(socket);
    }
    assert_eq!(get_response_status(&server, "/ready"), 200);
}
