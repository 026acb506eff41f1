//! Requests that wait for one database do not block the rest of the server.

use std::io::Write;
use std::thread;

use docflume_tests::{Server, wait_until};

use super::fixture::{get_response_status, start_server_with_environment, store_large_documents};
use super::raw_http::{has_response, read_response, read_until_closed, send_get};
use crate::test_database::build_numbered_order;

/// Waits until a GET of `path` gets no response during several health checks. A handler that blocks the server's only
/// worker thread makes that impossible.
fn wait_until_health_checks_overtake(server: &Server, path: &str) {
    wait_until(&format!("health checks that overtake {path}"), || {
        let mut socket = server.connect();
        // The health checks could also overtake a connection that the server has yet to accept.
        socket
            .write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            .unwrap();
        read_response(&mut socket);
        send_get(&mut socket, path);
        for _ in 0..5 {
            assert_eq!(get_response_status(server, "/health"), 200);
        }
        let has_responded = has_response(&socket);
        let response = read_until_closed(&mut socket);
        assert!(response.starts_with("HTTP/1.1 20"), "{response}");
        if has_responded {
            Err("the response arrived before the health checks")
        } else {
            Ok(())
        }
    });
}

#[test]
fn reads_that_wait_for_compaction_do_not_block_worker_threads() {
    let (server, database, _data_directory) = start_server_with_environment(&[("TOKIO_WORKER_THREADS", "1")]);
    store_large_documents(&database, 8);
    database.put("orders/1", &build_numbered_order(1)).unwrap();
    thread::scope(|scope| {
        let check_thread = scope.spawn(|| {
            for path in ["docs?id=orders/1", "healthcheck"] {
                wait_until_health_checks_overtake(&server, &format!("/databases/Shop/{path}"));
            }
        });
        while !check_thread.is_finished() {
            database.compact().unwrap();
        }
    });
}
