//! The memory budget that requests and replies share.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use docflume_tests::{Server, wait_until};
use serde_json::Value;

use super::fixture::{
    build_bulk_requests, build_document, build_put_command, start_server_with_environment, store_large_documents,
};
use super::raw_http::{begin_upload, encode_chunk, has_response, read_response_head, read_until_closed, send_get};

const SMALL_BUDGET: (&str, &str) = ("DOCFLUME_REQUEST_MEMORY", "2");
/// Exactly what one export reserves.
const EXPORT_BUDGET: (&str, &str) = ("DOCFLUME_REQUEST_MEMORY", "34");
const EXPORT_PATH: &str = "/databases/Shop/export/docs";

/// Returns a socket from which only the head of the response has been read.
fn begin_download(server: &Server, path: &str) -> TcpStream {
    let mut socket = server.connect();
    send_get(&mut socket, path);
    assert!(read_response_head(&mut socket).starts_with("HTTP/1.1 200"));
    socket
}

#[test]
fn unread_replies_delay_large_reads_but_not_small_requests() {
    let (server, database, _data_directory) = start_server_with_environment(&[SMALL_BUDGET]);
    store_large_documents(&database, 12);
    let mut sockets: [TcpStream; 6] = std::array::from_fn(|_| server.connect());
    for socket in &mut sockets {
        send_get(socket, "/databases/Shop/docs?startsWith=large/");
    }
    wait_until("the first reply", || {
        sockets.iter().find(|socket| has_response(socket)).ok_or("no reply")
    });
    for index in 0..20 {
        let id = format!("small/{index}");
        database.put(&id, "{}").unwrap();
        assert!(database.get(&id).unwrap().is_some());
    }
    assert_eq!(sockets.iter().filter(|socket| has_response(socket)).count(), 1);

    let readers = sockets.map(|mut socket| thread::spawn(move || read_until_closed(&mut socket)));
    for reader in readers {
        let response = reader.join().unwrap();
        let (_head, body) = response.split_once("\r\n\r\n").unwrap();
        let reply: Value = serde_json::from_str(body).unwrap();
        assert_eq!(reply["Results"].as_array().unwrap().len(), 12);
    }
}

#[test]
fn concurrent_writes_that_each_exceed_the_budget_all_complete() {
    let (server, database, _data_directory) = start_server_with_environment(&[SMALL_BUDGET]);
    let document = build_document(2 << 20);
    thread::scope(|scope| {
        for _ in 0..5 {
            for (path, body) in build_bulk_requests(&build_put_command("documents/", &document)) {
                scope.spawn(|| server.request_json("POST", path, body));
            }
        }
    });
    assert_eq!(database.export_documents(None).unwrap().map(Result::unwrap).count(), 10);
}

#[test]
fn memory_wait_timeout_rejects_the_request_with_503() {
    let (server, database, _data_directory) =
        start_server_with_environment(&[SMALL_BUDGET, ("DOCFLUME_IDLE_TIMEOUT", "4")]);
    let mut slow_upload = server.connect();
    begin_upload(&mut slow_upload, "PUT", "/databases/Shop/docs?id=slow");
    // This exceeds the socket buffers, so the server has read more than the budget when the call returns.
    slow_upload.write_all(&encode_chunk(&" ".repeat(14 << 20))).unwrap();

    let document = build_document(8 << 20);
    let (status, reply) = thread::scope(|scope| {
        let request = scope.spawn(|| server.send_request("PUT", "/databases/Shop/docs?id=large", &document));
        while !request.is_finished() {
            slow_upload.write_all(&encode_chunk(" ")).unwrap();
            thread::sleep(Duration::from_millis(100));
        }
        request.join().unwrap()
    });
    assert_eq!(status, 503, "{reply}");
    assert!(reply.contains("--request-memory"), "{reply}");
    assert!(reply.contains(r#""Code":"Unavailable""#), "{reply}");
    assert_eq!(database.get("large").unwrap(), None);

    drop(slow_upload);
    database.put("large", &document).unwrap();
}

#[test]
fn download_releases_the_overcommit_permit_once_the_budget_is_free() {
    for path in [EXPORT_PATH, "/databases/Shop/docs?startsWith=large/"] {
        let (server, database, _data_directory) = start_server_with_environment(&[EXPORT_BUDGET]);
        store_large_documents(&database, 32);
        let budget_holder = begin_download(&server, EXPORT_PATH);
        let mut overcommit_holder = begin_download(&server, path);
        drop(budget_holder);

        thread::scope(|scope| {
            let oversized_write = scope.spawn(|| database.put("oversized", &build_document(12 << 20)).unwrap());
            let mut buffer = vec![0; 128 << 10];
            let mut received_bytes = 0;
            while !oversized_write.is_finished() {
                assert!(
                    received_bytes < 20 << 20,
                    "{path}: the write waits for the end of the download"
                );
                overcommit_holder.read_exact(&mut buffer).unwrap();
                received_bytes += buffer.len();
                thread::sleep(Duration::from_millis(100));
            }
        });
    }
}

#[test]
fn writes_with_a_content_length_complete_without_the_overcommit_permit() {
    let (server, database, _data_directory) = start_server_with_environment(&[EXPORT_BUDGET]);
    store_large_documents(&database, 16);
    let budget_holder = begin_download(&server, EXPORT_PATH);
    let mut overcommit_holder = server.connect();
    begin_upload(&mut overcommit_holder, "PUT", "/databases/Shop/docs?id=slow");
    overcommit_holder
        .write_all(&encode_chunk(&" ".repeat(32 << 20)))
        .unwrap();
    drop(budget_holder);

    let document = build_document(10 << 20);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let (status, reply) = server.send_request("PUT", "/databases/Shop/docs?id=written/", &document);
                assert_eq!(status, 201, "{reply}");
            });
        }
    });
}

#[test]
fn read_waits_only_for_the_memory_that_it_requires() {
    let (server, database, _data_directory) = start_server_with_environment(&[EXPORT_BUDGET]);
    store_large_documents(&database, 16);
    let budget_holder = begin_download(&server, EXPORT_PATH);
    let _overcommit_holder = begin_download(&server, EXPORT_PATH);
    let mut reader = server.connect();
    send_get(&mut reader, "/databases/Shop/docs?id=large/0");
    thread::sleep(Duration::from_millis(500));
    assert!(!has_response(&reader));

    drop(budget_holder);
    let head = read_response_head(&mut reader);
    assert!(head.starts_with("HTTP/1.1 200"), "{head}");
}
