//! Writes that are repeated with the same `Idempotency-Key`.

use docflume_client::{Database, ErrorCode, Operation, Precondition};
use docflume_tests::{Server, get_http_client};

use super::fixture::{build_put_command, start_server};

/// Sends a request to `path` below the database `Shop`, and returns the reply's status and body.
fn send_with_key(server: &Server, method: &str, path: &str, key: &str, body: &str) -> (u16, String) {
    let url = format!("{}/databases/Shop/{path}", server.url);
    let request = get_http_client().request(method.parse().unwrap(), url);
    let response = request
        .header("Idempotency-Key", key)
        .body(body.to_owned())
        .send()
        .unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

fn count_documents(database: &Database) -> u64 {
    database.get_collection_stats().unwrap().count_of_documents
}

#[test]
fn repeated_put_with_a_generated_id_stores_one_document() {
    let (server, database, _data_directory) = start_server();
    let batch = format!(r#"{{"Commands":[{}]}}"#, build_put_command("users|", "{}"));
    let requests = [
        ("PUT", "docs?id=orders/", "{}"),
        ("PUT", "docs?id=", "{}"),
        ("POST", "bulk_docs", &batch),
    ];
    for (index, (method, path, body)) in requests.into_iter().enumerate() {
        let key = format!("key-{index}");
        let first_reply = send_with_key(&server, method, path, &key, body);
        assert_eq!(first_reply.0, 201, "{first_reply:?}");
        for repeated_key in [key.clone(), format!("\"{key}\"")] {
            assert_eq!(
                send_with_key(&server, method, path, &repeated_key, body),
                first_reply,
                "{path}"
            );
        }
        assert_eq!(count_documents(&database), index as u64 + 1, "{path}");
    }
}

#[test]
fn repeated_delete_leaves_a_document_that_was_created_again() {
    let (server, database, _data_directory) = start_server();
    for is_repeat in [false, true] {
        database.put("a", "{}").unwrap();
        assert_eq!(send_with_key(&server, "DELETE", "docs?id=a", "key", "").0, 204);
        assert_eq!(database.get("a").unwrap().is_some(), is_repeat);
    }
}

#[test]
fn write_once_returns_the_first_results_after_a_crash() {
    let (server, database, data_directory) = start_server();
    let operations = [Operation::put("a", "{}")
        .unwrap()
        .with_precondition(Precondition::from_version(None))];
    let first_results = database.write_once("request-é", &operations).unwrap();
    server.kill();

    let server = Server::start(data_directory.path());
    let database = server.create_client().get_database("Shop");
    assert_eq!(database.write_once("request-é", &operations).unwrap(), first_results);
    let error = database.write_once("other-request", &operations).unwrap_err();
    assert_eq!(error.get_code(), ErrorCode::Conflict, "{error}");
}

#[test]
fn invalid_or_reused_key_is_rejected_and_stores_nothing() {
    let (server, database, _data_directory) = start_server();
    assert_eq!(send_with_key(&server, "PUT", "docs?id=a", "key", "{}").0, 201);
    for key in ["key", "", &"k".repeat(129)] {
        let (status, body) = send_with_key(&server, "PUT", "docs?id=b", key, "{}");
        assert_eq!(status, 400, "{key}: {body}");
    }
    let commands = format!("[{}]", build_put_command("b", "{}"));
    let (status, body) = send_with_key(&server, "POST", "bulk_insert", "bulk-key", &commands);
    assert_eq!(status, 400);
    assert!(body.contains("'Idempotency-Key' on a bulk insert"), "{body}");
    let error = database
        .write_once("line\nbreak", &[Operation::delete("a")])
        .unwrap_err();
    assert!(error.to_string().contains("control character"), "{error}");
    assert_eq!(count_documents(&database), 1);
}
