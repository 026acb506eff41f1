//! Requests that are in progress when the caller's access ends.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use docflume_client::{ConnectionString, Database, ErrorCode};
use docflume_tests::{Broker, OutgoingMessage, generate_topic_name};
use reqwest::blocking::Response;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use super::fixture::{build_bulk_requests, build_put_command, store_large_documents};
use super::raw_http::{
    LAST_CHUNK, begin_upload, encode_chunk, read_response, read_response_head, read_until_closed, send_get,
};
use super::secured_server::{SecuredServer, split_cookie_header};

/// A secured server with the database `Shop` and the client `user`, who administers it.
struct Fixture {
    secured: SecuredServer,
    /// Accessed as `admin`.
    database: Database,
}

/// One way in which the access of `user` can end.
struct Termination {
    end_access: fn(&Fixture),
    expected_code: ErrorCode,
    /// A fragment of the error message.
    expected_reason: &'static str,
}

const TERMINATIONS: [Termination; 4] = [
    Termination {
        end_access: |fixture| fixture.secured.revoke_certificate("user"),
        expected_code: ErrorCode::Forbidden,
        expected_reason: "revoked",
    },
    Termination {
        end_access: |fixture| fixture.set_user_field("Roles", json!({ "Other": "admin" })),
        expected_code: ErrorCode::Forbidden,
        expected_reason: "lacks the role",
    },
    Termination {
        end_access: |fixture| fixture.set_user_field("ExpiresAt", json!(chrono::Utc::now())),
        expected_code: ErrorCode::Forbidden,
        expected_reason: "expired",
    },
    Termination {
        end_access: Fixture::recreate_database,
        expected_code: ErrorCode::DatabaseNotFound,
        expected_reason: "deleted",
    },
];

impl Fixture {
    fn start() -> Self {
        let secured = SecuredServer::start();
        let database = secured.create_client("admin").create_database("Shop").unwrap();
        secured.issue_certificate("user", "Shop=admin");
        Self { secured, database }
    }

    fn set_user_field(&self, name: &str, value: Value) {
        let mut clients: Value = serde_json::from_slice(&self.secured.read_file("certificates/clients.json")).unwrap();
        let user = clients
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .find(|client| client["Name"] == "user")
            .unwrap();
        user[name] = value;
        let data_directory = self.secured.data_directory.path();
        let temporary_path = data_directory.join("clients.json");
        std::fs::write(&temporary_path, clients.to_string()).unwrap();
        std::fs::rename(temporary_path, data_directory.join("certificates/clients.json")).unwrap();
    }

    fn recreate_database(&self) {
        let admin = self.secured.create_client("admin");
        admin.delete_database("Shop", true).unwrap();
        admin.create_database("Shop").unwrap();
    }

    fn connect_as_user(&self) -> StreamOwned<ClientConnection, TcpStream> {
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(&self.secured.read_server_certificate()).unwrap())
            .unwrap();
        let pem = self.secured.read_file("user.pem");
        let chain = vec![CertificateDer::from_pem_slice(&pem).unwrap()];
        let config = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(&pem).unwrap())
            .unwrap();
        let connection = ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
        StreamOwned::new(connection, self.secured.server.connect())
    }

    /// Signs `user` in, and returns the session cookie.
    fn sign_in(&self) -> String {
        let login_link = self.secured.create_login_link("user");
        let response = self.secured.create_anonymous_client().get(login_link).send().unwrap();
        split_cookie_header(&response).remove(0)
    }

    fn post_with_cookie(&self, path: &str, cookie: &str, body: Value) -> Response {
        let request = self
            .secured
            .create_anonymous_client()
            .post(format!("{}{path}", self.secured.server.url));
        request.header("cookie", cookie).json(&body).send().unwrap()
    }

    /// Opens a tail in a browser session, calls `end_access`, publishes a record, and checks how the tail ends.
    fn assert_tail_ends(&self, end_access: impl FnOnce(&str), expected_code: ErrorCode, expected_reason: &str) {
        let broker = Broker::get_shared();
        let topic = generate_topic_name("Tail");
        broker.create_topic(&topic, 1, &[]);
        broker.send_messages(&topic, [OutgoingMessage::from_value("before")]);
        self.database
            .put_connection_string(ConnectionString::kafka("main", broker.get_address()))
            .unwrap();
        let cookie = self.sign_in();
        let request = json!({ "ConnectionStringName": "main", "Topics": [topic], "Last": 1 });
        let tail = self.post_with_cookie("/databases/Shop/admin/etl/tail", &cookie, request);
        let mut lines = BufReader::new(tail)
            .lines()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        assert_eq!(lines.next().unwrap()["Value"], "before");

        end_access(&cookie);
        broker.send_messages(&topic, [OutgoingMessage::from_value("after")]);
        let last_line = lines.next().unwrap();
        assert_eq!(last_line["Code"], json!(expected_code), "{last_line}");
        assert!(
            last_line["Error"].as_str().unwrap().contains(expected_reason),
            "{last_line}"
        );
        assert_eq!(lines.next(), None);
    }
}

#[test]
fn tail_ends_with_the_reason_when_access_ends() {
    for termination in TERMINATIONS {
        let fixture = Fixture::start();
        let end_access = |_cookie: &str| (termination.end_access)(&fixture);
        fixture.assert_tail_ends(end_access, termination.expected_code, termination.expected_reason);
    }
}

#[test]
fn tail_appends_no_error_to_a_partial_line() {
    let fixture = Fixture::start();
    let broker = Broker::get_shared();
    let topic = generate_topic_name("Tail");
    broker.create_topic(&topic, 1, &[]);
    // Each control character takes 6 bytes in JSON, so that the lines exceed the socket buffers.
    broker.send_messages(
        &topic,
        [(); 6].map(|()| OutgoingMessage::from_value("\u{1}".repeat(600_000))),
    );
    fixture
        .database
        .put_connection_string(ConnectionString::kafka("main", broker.get_address()))
        .unwrap();
    let request = json!({ "ConnectionStringName": "main", "Topics": [topic], "Last": 6 });
    let mut tail = fixture.post_with_cookie("/databases/Shop/admin/etl/tail", &fixture.sign_in(), request);
    let mut body = vec![0];
    tail.read_exact(&mut body).unwrap();
    // The server continues until the socket buffers are full, which leaves it inside a line.
    std::thread::sleep(std::time::Duration::from_secs(3));

    fixture.secured.revoke_certificate("user");
    let is_aborted = tail.read_to_end(&mut body).is_err();
    let body = String::from_utf8(body).unwrap();
    let last_line = body.lines().next_back().unwrap();
    assert!(
        is_aborted || last_line.starts_with(r#"{"Error":"#),
        "the last line starts with {last_line:.80}"
    );
}

#[test]
fn signing_out_ends_the_session_and_its_tail() {
    let fixture = Fixture::start();
    let sign_out = |cookie: &str| {
        assert_eq!(fixture.post_with_cookie("/logout", cookie, json!({})).status(), 204);
        let response = fixture.post_with_cookie("/databases/Shop/docs", cookie, json!({ "Ids": [] }));
        assert_eq!(response.status(), 403);
    };
    fixture.assert_tail_ends(sign_out, ErrorCode::Forbidden, "session has ended");
}

#[test]
fn exports_and_large_replies_are_aborted_when_access_ends() {
    for termination in TERMINATIONS {
        let reason = termination.expected_reason;
        let fixture = Fixture::start();
        store_large_documents(&fixture.database, 16);
        let sockets = ["/databases/Shop/export/docs", "/databases/Shop/docs?startsWith=large/"].map(|path| {
            let mut socket = fixture.connect_as_user();
            send_get(&mut socket, path);
            assert!(read_response_head(&mut socket).starts_with("HTTP/1.1 200"));
            socket.read_exact(&mut [0]).unwrap();
            socket
        });
        (termination.end_access)(&fixture);
        for mut socket in sockets {
            let body = read_until_closed(&mut socket);
            assert!(body.len() < 15 << 20, "{reason}: received {} bytes", body.len());
            assert!(!body.ends_with(LAST_CHUNK), "{reason}: the response ended normally");
        }
    }
}

#[test]
fn uploads_store_nothing_that_arrives_after_access_ends() {
    for termination in TERMINATIONS {
        let fixture = Fixture::start();
        let expected_reason = termination.expected_reason;
        let uploads = build_bulk_requests(&build_put_command("late", "{}")).map(|(path, body)| {
            let mut socket = fixture.connect_as_user();
            begin_upload(&mut socket, "POST", path);
            (socket, body)
        });
        let mut idle_upload = fixture.connect_as_user();
        begin_upload(&mut idle_upload, "POST", "/databases/Shop/bulk_insert");

        (termination.end_access)(&fixture);
        for (mut socket, body) in uploads {
            // The write fails if the server has already closed the connection.
            let _ = socket.write_all(&[encode_chunk(&body), encode_chunk("")].concat());
            let response = read_response(&mut socket);
            assert!(response.contains(expected_reason), "{response}");
        }
        assert_eq!(fixture.database.get("late").unwrap(), None, "{expected_reason}");
        let response = read_response(&mut idle_upload);
        assert!(response.contains(expected_reason), "{response}");
    }
}
